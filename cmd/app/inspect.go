package app

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/minikcm/minikcm/internal/inspect"
	"github.com/minikcm/minikcm/loop"
)

// errChanges is plan's way to exit with status 2.
var errChanges = errors.New("there are changes")

func (c *command) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [flags]",
		Short: "Print the writes that the loops would make now, and send none",
		Long: "It also takes every flag of the manager, so a unit's arguments can be pasted in.\n" +
			"The exit status is 0 if there is nothing to do, 2 if there are changes, and 1 after an error.",
		Args: refuseArguments,
	}
	v := newViewer(cmd, "Show only this namespace")
	diff := cmd.Flags().Bool("diff", false, "Show the fields that each write changes")
	c.shareFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		plan, err := show(cmd, v, c.flags, func(cluster *inspect.Cluster, _ string) (*inspect.Plan, error) {
			return cluster.Plan(cmd.Context(), v.overrides.Context.Namespace, *diff)
		})
		switch {
		case err != nil:
			return err
		case len(plan.Errors) > 0:
			return fmt.Errorf("the plan is incomplete: %s", plan.Errors[0])
		case len(plan.Changes) > 0:
			return errChanges
		}
		return nil
	}
	return cmd
}

func (c *command) explainCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "explain KIND/NAME [flags]", Short: "Say why an object is stuck, and what to do next"}
	v := newViewer(cmd, "Namespace of the object, in place of the context's")
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		kind, _, slash := strings.Cut(typed, "/")
		switch {
		case len(args) == 1 && !strings.Contains(args[0], "/"):
			return v.complete(cmd, args[0]), cobra.ShellCompDirectiveNoFileComp
		case len(args) > 0:
			return nil, cobra.ShellCompDirectiveNoFileComp
		case !slash:
			return v.complete(cmd, ""), cobra.ShellCompDirectiveNoFileComp
		}
		names := v.complete(cmd, kind)
		for i := range names {
			names[i] = kind + "/" + names[i]
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			args = strings.SplitN(args[0], "/", 2)
		}
		if len(args) != 2 || slices.Contains(args, "") {
			return errors.New("name one object, as in: minikcm explain deployment/web")
		}
		_, err := show(cmd, v, c.flags, func(cluster *inspect.Cluster, namespace string) (*inspect.Explanation, error) {
			return cluster.Explain(cmd.Context(), args[0], loop.Key{Namespace: namespace, Name: args[1]})
		})
		return err
	}
	return cmd
}

func (c *command) statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status [flags]", Short: "Say who leads, and what in the cluster is stuck", Args: refuseArguments}
	v := newViewer(cmd, "Look only at this namespace")
	var port inspect.Port
	lease := cmd.Flags().String("lease", "kube-system/kube-controller-manager", "The managers' Lease, as NAMESPACE/NAME")
	cmd.Flags().StringVar(&port.Address, "manager", "", "A manager's secure port, such as https://127.0.0.1:10257, to add each loop's state")
	cmd.Flags().StringVar(&port.CAFile, "manager-ca-file", "", "CA of that port's certificate, in place of the cluster's")
	cmd.Flags().BoolVar(&port.Insecure, "insecure-skip-tls-verify", false,
		"Do not check that port's certificate. Only a client certificate is then shown to it, never a token or a password")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		namespace, name, ok := strings.Cut(*lease, "/")
		if !ok {
			return fmt.Errorf("--lease=%s: write NAMESPACE/NAME", *lease)
		}
		if err := port.Check(); err != nil {
			return err
		}
		_, err := show(cmd, v, c.flags, func(cluster *inspect.Cluster, _ string) (*inspect.Status, error) {
			return cluster.Status(cmd.Context(), v.overrides.Context.Namespace, loop.Key{Namespace: namespace, Name: name}, port)
		})
		return err
	}
	return cmd
}
