// Setup installs the programs that the lab runs, if they are missing, and prints their folder.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/minikcm/minikcm/test/programs"
)

func main() {
	dir, err := programs.Find(context.Background(), os.Stderr)
	if err == nil {
		_, err = programs.FindKine(context.Background(), os.Stderr)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(dir)
}
