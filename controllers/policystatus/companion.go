package policystatus

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/minikcm/minikcm/loop"
)

const (
	companionName    = "minikcm-typecheck"
	companionTimeout = 30 * time.Second
)

var errNoCompanion = errors.New("the program " + companionName + " is neither beside the controller manager nor on its PATH")

// A question is what the companion reads from its standard input, as JSON. It needs no credentials, and no network.
type question struct {
	Policy *policy
	Kinds  []loop.API
	// Documents holds OpenAPI v3 documents by their paths, such as "apis/apps/v1".
	Documents map[string]json.RawMessage
}

// A verdict is what the companion writes to its standard output.
type verdict struct {
	Warnings []warning
	// LacksSchema is set if a kind was skipped, because no document describes it.
	LacksSchema bool
}

// A companion answers the question that gather returns. It does not call gather if it cannot check anything.
type companion func(ctx context.Context, gather func() (question, error)) (verdict, error)

func runCompanion(ctx context.Context, gather func() (question, error)) (verdict, error) {
	program, err := findCompanion()
	if err != nil {
		return verdict{}, errNoCompanion
	}
	q, err := gather()
	if err != nil {
		return verdict{}, err
	}
	input, err := json.Marshal(q)
	if err != nil {
		return verdict{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, companionTimeout)
	defer cancel()
	var complaint strings.Builder
	command := exec.CommandContext(ctx, program)
	command.Stdin, command.Stderr, command.Env = bytes.NewReader(input), &complaint, []string{}
	output, err := command.Output()
	if err != nil {
		firstLine, _, _ := strings.Cut(complaint.String(), "\n")
		return verdict{}, fmt.Errorf("running %s: %w: %s", companionName, err, firstLine)
	}
	var v verdict
	if err := json.Unmarshal(output, &v); err != nil {
		return verdict{}, fmt.Errorf("reading the answer of %s: %w", companionName, err)
	}
	return v, nil
}

// findCompanion looks on PATH too, for a program that embeds the loops and is built elsewhere.
func findCompanion() (string, error) {
	if manager, err := os.Executable(); err == nil {
		if beside, err := exec.LookPath(filepath.Join(filepath.Dir(manager), companionName)); err == nil {
			return beside, nil
		}
	}
	return exec.LookPath(companionName)
}
