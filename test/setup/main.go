// Setup installs the programs that the lab runs, if they are missing, and prints their folder.
// With -describe it prints their release instead, and the scenarios that need a newer one.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/minikcm/minikcm/test/programs"
)

func main() {
	describes := flag.Bool("describe", false, "print the release, and the scenarios that need a newer one")
	hosts := flag.Bool("hosts", false, "install kubeadm and the kubelet too")
	kwok := flag.Bool("kwok", false, "install kwok and kwokctl too, and print their folder")
	flag.Parse()
	output, err := programs.Find(context.Background(), os.Stderr)
	if err == nil {
		_, err = programs.FindKine(context.Background(), os.Stderr)
	}
	if err == nil && *hosts {
		err = programs.AddHostPrograms(context.Background(), os.Stderr, output)
	}
	if err == nil && *kwok {
		output, err = programs.FindKwok(context.Background(), os.Stderr)
	}
	if err == nil && *describes {
		output, err = describe()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(output)
}
