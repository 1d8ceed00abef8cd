package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/simulation"
	"github.com/minikcm/minikcm/internal/simulation/timeline"
	"github.com/minikcm/minikcm/options"
)

func (c *command) simulateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate --kubeconfig FILE [flags]",
		Short: "Run the loops and simulated nodes beside a test's API server",
		Long: "It prints a line that begins with \"Ready:\" when pods can be run, and ends with the process that started it.\n" +
			"It refuses a cluster that has a live kubelet or a leading manager. It also takes the manager's flags, such as --controllers.",
		Example: "  minikcm simulate --kubeconfig test.kubeconfig &\n" +
			"  kubectl annotate namespace shop simulate.minikcm.io/bad-image='{image: \"shop:2\", effect: CannotPull}'\n" +
			"  minikcm simulate skip 10m --kubeconfig test.kubeconfig",
		Args: refuseArguments,
	}
	var config simulation.Config
	cmd.Flags().IntVar(&config.Nodes, "nodes", 3, "Number of simulated nodes, which take turns among three zones")
	c.shareFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return c.simulate(cmd, config) }
	cmd.AddCommand(c.skipCommand())
	return cmd
}

func (c *command) simulate(cmd *cobra.Command, config simulation.Config) error {
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	go stopWithParent(ctx, os.Getppid(), stop)

	if err := config.Check(); err != nil {
		return fmt.Errorf("--nodes: %w", err)
	}
	if err := c.logging.start(); err != nil {
		return err
	}
	loops, err := c.simulatedLoops(cmd.Flags().Changed("controllers"))
	if err != nil {
		return err
	}
	for _, warning := range loops.Warnings {
		klog.FromContext(ctx).Info("Warning: " + warning)
	}
	loops.Clock, loops.Metrics = clock.RealClock{}, prometheus.NewRegistry()
	running, err := simulation.Start(ctx, loops.Config, config)
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Ready: the simulation is running, with nodes: %d, loops: %d\n", config.Nodes, len(loops.Loops))
	return running.Wait()
}

func (c *command) simulatedLoops(chosenByUser bool) (*options.Config, error) {
	names := slices.Concat(c.flags.Defaults(), simulation.Needs)
	if !chosenByUser {
		names = append(names, "*")
	}
	// That loop tells real kubelets how long to cache, and would write to the Nodes that a test has made by hand.
	names = append(names, "-ttl")
	if err := c.flags.Select(names...); err != nil {
		return nil, err
	}
	c.flags.Simulate(simulation.Lifecycle)
	config, err := c.flags.ConfigForSimulation()
	if err != nil {
		return nil, err
	}
	return config, c.flags.CheckNeeds()
}

// stopWithParent polls, since macOS has no signal for a parent's death, and Linux sends its one when a mere thread of the parent ends.
func stopWithParent(ctx context.Context, parent int, stop func()) {
	for timing.Sleep(ctx, 100*time.Millisecond) {
		if os.Getppid() != parent {
			stop()
		}
	}
}

func (c *command) skipCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "skip DURATION --kubeconfig FILE",
		Short:   "Move a simulation's clock forward",
		Long:    "It stops at each deadline until the loops have done what is due, and returns when the whole time has passed.",
		Example: "  minikcm simulate skip 24h --kubeconfig test.kubeconfig",
	}
	cmd.Flags().AddFlag(c.Flags().Lookup("kubeconfig"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New("name one duration, as in: minikcm simulate skip 10m")
		}
		d, err := timeline.ParseSkip(args[0])
		if err != nil {
			return err
		}
		config, err := c.flags.ConfigForSimulation()
		if err != nil {
			return err
		}
		client, disconnect, err := simulation.Connect(config.Config)
		if err != nil {
			return err
		}
		defer disconnect()
		return timeline.RequestSkip(cmd.Context(), client, d)
	}
	return cmd
}
