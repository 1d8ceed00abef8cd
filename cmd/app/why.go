package app

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/internal/inspect"
	"github.com/minikcm/minikcm/loop"
)

func (c *command) whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why KIND/NAME [flags]",
		Short: "Say why an object is gone or going, from the manager's log",
		Long:  "Without --log it reads the log of the leading manager's pod. With --log it needs no cluster.",
		Example: "  minikcm why pod/web-7d4b9-x2k8f -n shop\n" +
			"  journalctl -u minikcm | minikcm why pvc/data-db-0 -n shop --log -",
	}
	v := newViewer(cmd, "Namespace of the object, in place of the context's")
	path := cmd.Flags().String("log", "", "File with the manager's log, or - for standard input")
	usual, _ := c.flags.Lease()
	lease := cmd.Flags().String("lease", usual.String(), "The managers' Lease, as NAMESPACE/NAME")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kind, name, _ := strings.Cut(strings.Join(args, "/"), "/")
		if kind == "" || name == "" || strings.Contains(name, "/") {
			return errors.New("name one object, as in: minikcm why pod/web -n shop")
		}
		var leaseKey loop.Key
		leaseKey.Namespace, leaseKey.Name, _ = strings.Cut(*lease, "/")
		if leaseKey.Name == "" {
			return fmt.Errorf("--lease=%s: write NAMESPACE/NAME", *lease)
		}
		var log io.Reader
		switch *path {
		case "":
		case "-":
			log = cmd.InOrStdin()
		default:
			file, err := os.Open(*path)
			if err != nil {
				return fmt.Errorf("--log: %w", err)
			}
			defer file.Close()
			log = file
		}
		history, err := askWhy(cmd, v, log, leaseKey, kind, name)
		if err != nil {
			return err
		}
		return v.print(cmd, history, time.Now())
	}
	return cmd
}

// askWhy makes do with the log alone if no cluster can be reached, as after the loss of one.
func askWhy(cmd *cobra.Command, v *viewer, log io.Reader, lease loop.Key, kind, name string) (*inspect.History, error) {
	if err := v.checkOutput(); err != nil {
		return nil, err
	}
	cluster, namespace, err := v.connect(cmd)
	switch {
	case err == nil:
		defer cluster.Close()
		return cluster.Why(cmd.Context(), log, lease, kind, loop.Key{Namespace: namespace, Name: name})
	case log == nil:
		return nil, fmt.Errorf("%w; or give the manager's log with --log", err)
	}
	namespace = cmp.Or(namespace, v.overrides.Context.Namespace, metav1.NamespaceDefault)
	return inspect.Why(log, kind, loop.Key{Namespace: namespace, Name: name})
}
