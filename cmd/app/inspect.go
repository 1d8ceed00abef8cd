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

// These end the process with status 2, and print nothing.
var (
	errChanges  = errors.New("there are changes")
	errNoLeader = errors.New("no manager leads")
)

const takesManagersFlags = "It goes by the settings of the leading manager. Where it cannot read those, it takes the manager's flags."

// planCommand keeps its viewer, which the what-if shares.
type planCommand struct {
	*cobra.Command
	viewer *viewer
}

func (c *command) planCommand() planCommand {
	cmd := &cobra.Command{
		Use:   "plan [flags]",
		Short: "Print the writes that the loops would make now, and send none",
		Long: "It also takes every flag of the manager, so a unit's arguments can be pasted in.\n" +
			"The exit status is 0 if there is nothing to do, 2 if there are changes, and 1 after an error.",
		Example: "  minikcm plan --diff --controllers='*,bootstrapsigner,tokencleaner' --root-ca-file=ca.crt",
		Args:    refuseArguments,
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
	return planCommand{cmd, v}
}

func (c *command) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "explain KIND/NAME [flags]", Short: "Say why an object is stuck, and what to do next", Long: takesManagersFlags,
		Example: "  minikcm explain deployment/web -n shop\n  minikcm explain node worker-3",
	}
	v := newViewer(cmd, "Namespace of the object, in place of the context's")
	v.addLeaseFlag(cmd, c.flags)
	c.shareFlags(cmd)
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
	cmd := &cobra.Command{
		Use: "status [flags]", Short: "Say who leads, and what in the cluster is stuck", Args: refuseArguments,
		Long: takesManagersFlags + "\n" +
			"The exit status is 2 if no manager leads. For one that runs without a Lease, give --leader-elect=false.",
		Example: "  minikcm status --all\n" +
			"  minikcm status --manager https://127.0.0.1:10257 --manager-ca-file /run/minikcm/kube-controller-manager.crt",
	}
	v := newViewer(cmd, "Look only at this namespace")
	var port inspect.Port
	v.addLeaseFlag(cmd, c.flags)
	all := cmd.Flags().Bool("all", false, "List everything that is stuck, and not only the first ten")
	cmd.Flags().StringVar(&port.Address, "manager", "", "A manager's secure port, such as https://127.0.0.1:10257, to add each loop's state")
	cmd.Flags().StringVar(&port.CAFile, "manager-ca-file", "", "CA of that port's certificate, in place of the cluster's")
	cmd.Flags().BoolVar(&port.Insecure, "insecure-skip-tls-verify", false,
		"Do not check that port's certificate. Only a client certificate is then shown to it, never a token or a password")
	c.shareFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := port.Check(); err != nil {
			return err
		}
		status, err := show(cmd, v, c.flags, func(cluster *inspect.Cluster, _ string) (*inspect.Status, error) {
			status, err := cluster.Status(cmd.Context(), v.overrides.Context.Namespace, port)
			if err == nil {
				status.All = *all
			}
			return status, err
		})
		if err == nil && status.Vacant() {
			return errNoLeader
		}
		return err
	}
	return cmd
}
