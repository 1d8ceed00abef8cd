// Image writes minikcm's OCI image archive from static Linux binaries, one for each architecture.
// It needs no container engine and no network, and the same binaries give the same bytes.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
)

func main() {
	name := flag.String("name", "", "the image's name and tag, such as example.com/minikcm:1.0")
	zoneinfo := flag.String("zoneinfo", "", "Go's lib/time/zoneinfo.zip")
	output := flag.String("o", "", "the archive to write")
	flag.Parse()
	if err := run(*name, *zoneinfo, *output, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
	fmt.Println(*output)
}

func run(name, zoneinfo, output string, binaries []string) error {
	if name == "" || zoneinfo == "" || output == "" || len(binaries) == 0 {
		return errors.New("usage: image -name NAME:TAG -zoneinfo ZIP -o ARCHIVE BINARY [BINARY]")
	}
	annotations, err := naming(name)
	if err != nil {
		return err
	}
	index, err := assemble(zoneinfo, binaries)
	if err != nil {
		return err
	}
	return writeArchive(output, index, annotations)
}
