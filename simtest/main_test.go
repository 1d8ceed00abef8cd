package simtest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// standIn is the path of testdata/program, built.
var standIn string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "simtest-test-")
	if err == nil {
		standIn = filepath.Join(dir, "minikcm")
		_, err = runGo(context.Background(), ".", buildEnv(), "build", "-o", standIn, "./testdata/program")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expectIn requires a text, or the message of an error, to hold each phrase.
func expectIn(t *testing.T, got any, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(fmt.Sprint(got), phrase) {
			t.Errorf("%q is missing from: %v", phrase, got)
		}
	}
}
