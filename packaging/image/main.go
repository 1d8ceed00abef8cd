// Image writes minikcm's OCI image archive from static Linux binaries, one for each architecture.
// It needs no container engine and no network, and the same binaries give the same bytes.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
)

func main() {
	names := flag.String("name", "", "the image's names and tags, such as example.com/minikcm:v1.37.2, with spaces between them")
	zoneinfo := flag.String("zoneinfo", "", "Go's lib/time/zoneinfo.zip")
	output := flag.String("o", "", "the archive to write")
	flag.Parse()
	if err := run(strings.Fields(*names), *zoneinfo, *output, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
	fmt.Println(*output)
}

func run(names []string, zoneinfo, output string, binaries []string) error {
	if len(names) == 0 || zoneinfo == "" || output == "" || len(binaries) == 0 {
		return errors.New("usage: image -name NAME:TAG -zoneinfo ZIP -o ARCHIVE BINARY [BINARY]")
	}
	var namings []map[string]string
	for _, name := range names {
		annotations, err := naming(name)
		if err != nil {
			return err
		}
		namings = append(namings, annotations)
	}
	index, err := assemble(zoneinfo, binaries)
	if err != nil {
		return err
	}
	return writeArchive(output, index, namings)
}
