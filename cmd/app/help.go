package app

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	helpWidth  = 120
	flagColumn = 44
)

// help writes without cobra's templates, which would keep the linker from dropping unused methods.
func (c *command) help(cmd *cobra.Command, _ []string) {
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "%s.\n\nUsage:\n  %s\n", cmd.Short, cmd.UseLine())
	if cmd.HasParent() {
		if cmd.Long != "" {
			fmt.Fprintf(out, "\n%s\n", cmd.Long)
		}
		fmt.Fprintf(out, "\nExample:\n%s\n", exampleOf(cmd))
		own := pflag.NewFlagSet("", pflag.ContinueOnError)
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if flag != c.Flags().Lookup(flag.Name) { // The manager's flags have their own help.
				own.AddFlag(flag)
			}
		})
		fmt.Fprintf(out, "\nFlags:\n%s", own.FlagUsages())
		return
	}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			fmt.Fprintf(out, "  %-*s  %s\n", flagColumn, sub.CommandPath(), sub.Short)
		}
	}
	fmt.Fprintf(out, "\nExample:\n%s\n", exampleOf(cmd))
	for _, group := range c.groups {
		fmt.Fprintf(out, "\n%s:\n", group.Title)
		if group.Note != "" {
			fmt.Fprintf(out, "  %s\n", group.Note)
			writeNames(out, group.Flags)
			continue
		}
		group.Flags.VisitAll(func(flag *pflag.Flag) {
			fmt.Fprintf(out, "  %-*s  %s\n", flagColumn, synopsis(flag), flag.Usage)
		})
	}
}

// cobrasExamples are for the commands that cobra adds by itself.
var cobrasExamples = map[string]string{
	"help":       "  minikcm help explain",
	"completion": "  source <(minikcm completion bash)",
	"bash":       "  source <(minikcm completion bash)",
	"zsh":        "  source <(minikcm completion zsh)",
	"fish":       "  minikcm completion fish | source",
	"powershell": "  minikcm completion powershell | Out-String | Invoke-Expression",
}

func exampleOf(cmd *cobra.Command) string { return cmp.Or(cmd.Example, cobrasExamples[cmd.Name()]) }

// synopsis shows a flag with its default, or else with the type of its value.
func synopsis(flag *pflag.Flag) string {
	name := "--" + flag.Name
	if flag.Shorthand != "" {
		name = "-" + flag.Shorthand + ", " + name
	}
	switch flag.DefValue {
	case "false":
		return name
	case "":
		return name + "=" + strings.ToUpper(flag.Value.Type())
	}
	return name + "=" + flag.DefValue
}

func writeNames(out io.Writer, flags *pflag.FlagSet) {
	line := " "
	flags.VisitAll(func(flag *pflag.Flag) {
		name := " --" + flag.Name
		if len(line)+len(name) > helpWidth {
			fmt.Fprintln(out, line)
			line = " "
		}
		line += name
	})
	fmt.Fprintln(out, line)
}
