package app

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

const companionName = "minikcm-typecheck"

func installCommand() *cobra.Command {
	var withCompanion bool
	cmd := &cobra.Command{
		Use:     "install PATH",
		Short:   "Copy this program to a path, for an init container whose image has no cp",
		Example: "  minikcm install --companion /binaries/kube-controller-manager",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("install takes one argument: the path that the program is to have")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error { return install(args[0], withCompanion) },
	}
	cmd.Flags().BoolVar(&withCompanion, "companion", false, "Put "+companionName+", which type-checks admission policies, beside it")
	return cmd
}

func install(path string, withCompanion bool) error {
	program, err := os.Executable()
	if err != nil {
		return fmt.Errorf("finding this program's file: %w", err)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a folder or a device: name the file that the program is to be", path)
	}
	if withCompanion {
		beside := func(file string) string { return filepath.Join(filepath.Dir(file), companionName) }
		if err := copyProgram(beside(program), beside(path)); err != nil {
			return fmt.Errorf("installing %s: %w", beside(path), err)
		}
	}
	if err := copyProgram(program, path); err != nil {
		return fmt.Errorf("installing %s: %w", path, err)
	}
	return nil
}

// copyProgram renames a finished copy into place. Nobody ever sees half a program, and one that runs from the path runs on.
func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	draft, err := os.CreateTemp(filepath.Dir(to), ".minikcm-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, copyErr := io.Copy(draft, source)
	// Any user may run it, since a host's container seldom has the init container's user.
	if err := errors.Join(copyErr, draft.Chmod(0o755), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), to)
}
