package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/minikcm/minikcm/test/lab"
)

// marks matches the start of a test, and a call of lab.Since.
var marks = regexp.MustCompile(`func (Test\w+)|lab\.Since\([\w.]+, (\d+)\)`)

func describe() (string, error) {
	files, err := filepath.Glob(filepath.Join(lab.Root(), "test", "scenarios", "*", "*_test.go"))
	if err != nil {
		return "", err
	}
	var skipped []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		var test string
		for _, mark := range marks.FindAllStringSubmatch(string(source), -1) {
			if mark[1] != "" {
				test = mark[1]
			} else if minor, _ := strconv.Atoi(mark[2]); minor > lab.Minor() {
				skipped = append(skipped, fmt.Sprintf("  1.%d  %s/%s", minor, filepath.Base(filepath.Dir(file)), test))
			}
		}
	}
	lines := []string{fmt.Sprintf("The scenarios run on Kubernetes 1.%d.", lab.Minor())}
	if len(skipped) > 0 {
		lines[0] += " These need a newer release, in whole or in part, which KUBERNETES=1.37 builds:"
	}
	slices.Sort(skipped)
	return strings.Join(append(lines, slices.Compact(skipped)...), "\n"), nil
}
