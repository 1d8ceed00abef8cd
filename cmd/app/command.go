package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/logs"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/daemon"
	"github.com/minikcm/minikcm/internal/inspect"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/options"
)

// command is the root command, with the values of its flags.
type command struct {
	*cobra.Command
	flags   *options.Flags
	logging *logging
	version versionFlag
	groups  []options.Group
	plan    planCommand
}

// newCommand builds minikcm's command line. The extra loops run beside the built-in ones.
func newCommand(extra ...loop.Spec) *command {
	c := newManagerCommand(options.New(extra...))
	c.AddCommand(c.simulateCommand())
	return c
}

// newManagerCommand builds a command line that has the built-in loops.
func newManagerCommand(flags *options.Flags, more ...options.Group) *command {
	c := newRoot(flags, more...)
	c.addWhatIf()
	c.AddCommand(installCommand())
	return c
}

// newRoot builds what every program has. It refers to no built-in loop, so that the linker can leave those out.
func newRoot(flags *options.Flags, more ...options.Group) *command {
	c := &command{flags: flags, logging: newLogging(), version: "false"}
	c.Command = &cobra.Command{
		Use:           "minikcm [flags]",
		Short:         "Run Kubernetes' control loops, in place of kube-controller-manager",
		Example:       "  minikcm --kubeconfig /etc/kubernetes/controller-manager.conf --use-service-account-credentials",
		Args:          refuseArguments,
		RunE:          func(cmd *cobra.Command, _ []string) error { return c.run(cmd.Context()) },
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	c.AddCommand(controllersCommand(c.flags), versionCommand())

	general := pflag.NewFlagSet("", pflag.ContinueOnError)
	general.BoolP("help", "h", false, "Print this help")
	general.VarPF(&c.version, "version", "", "Print the version; =raw adds the build's details").NoOptDefVal = "true"
	c.groups = slices.Concat(
		[]options.Group{{Title: "General", Flags: general}},
		[]options.Group{{Title: "Logging", Flags: c.logging.flags}},
		more, c.flags.Groups())
	for _, group := range c.groups {
		c.Flags().AddFlagSet(group.Flags)
	}
	c.plan = c.planCommand()
	c.AddCommand(c.plan.Command, c.explainCommand(), c.statusCommand(), c.whyCommand())
	c.Flags().SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	c.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return options.Explain(cmd.Flags(), err) })
	c.SetHelpFunc(c.help)
	return c
}

// shareFlags lets a command take each of the manager's flags that it does not declare itself.
func (c *command) shareFlags(cmd *cobra.Command) {
	c.Flags().VisitAll(func(flag *pflag.Flag) {
		if cmd.Flags().Lookup(flag.Name) == nil && flag.Name != "help" && flag.Name != "version" {
			cmd.Flags().AddFlag(flag)
		}
	})
	cmd.Flags().SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
}

// execute runs the command, reports any failure in one line, and returns the exit status.
func execute(ctx context.Context, c *command, args []string) int {
	c.SetArgs(args)
	err := refuseComments(args)
	if err == nil {
		err = c.ExecuteContext(ctx)
	}
	switch {
	case err == nil, ctx.Err() != nil && errors.Is(err, context.Canceled):
		return 0
	case errors.Is(err, errChanges), errors.Is(err, errNoLeader):
		return 2
	case c.logging.structured:
		klog.Background().Error(err, "Exiting")
	default:
		c.PrintErrln("minikcm:", inspect.Printable(strings.ReplaceAll(err.Error(), "\n", "; ")))
	}
	return 1
}

func (c *command) run(ctx context.Context) error {
	if c.version.print(c.OutOrStdout()) {
		return nil
	}
	if err := c.logging.start(); err != nil {
		return err
	}
	cfg, err := c.flags.Config()
	if err != nil {
		return err
	}
	if c.version != "false" {
		cfg.Warnings = append(cfg.Warnings, "--version has no effect when it names a release. The version reported is always the true one")
	}
	cfg.Serving.SetVerbosity = logs.GlogSetter
	c.logging.flags.VisitAll(func(flag *pflag.Flag) { cfg.Serving.Settings[flag.Name] = flag.Value.String() })
	go followMemoryLimit(ctx, os.DirFS("/"))
	go trimHeadroom(ctx)
	return daemon.Run(ctx, cfg, newRegistry())
}

// refuseComments recognizes what systemd makes of "--flag \ # comment". It runs before the flags
// are parsed, because the words of the comment may be anything.
func refuseComments(args []string) error {
	for _, arg := range args {
		if word := strings.TrimSpace(arg); word == "#" || strings.HasPrefix(word, `\`) {
			return commentError(arg)
		}
	}
	return nil
}

func commentError(arg string) error {
	return fmt.Errorf("stray argument %#q: in a systemd unit, a comment after a backslash ends the command; move the comments above ExecStart", arg)
}

// refuseArguments lets only empty ones pass, which a quoted variable that is not set leaves behind.
func refuseArguments(cmd *cobra.Command, args []string) error {
	for _, arg := range args {
		_, notBool := strconv.ParseBool(arg)
		switch {
		case arg == "":
		case strings.HasPrefix(strings.TrimSpace(arg), "#"):
			return commentError(arg)
		case notBool == nil:
			return fmt.Errorf("stray argument %q: a switch takes its value after an equals sign, as in --leader-elect=%s", arg, arg)
		default:
			return fmt.Errorf("%q is neither a flag nor a command: see %s --help", arg, cmd.CommandPath())
		}
	}
	return nil
}
