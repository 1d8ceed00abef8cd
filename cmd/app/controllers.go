package app

import (
	"cmp"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/minikcm/minikcm/options"
)

func controllersCommand(flags *options.Flags) *cobra.Command {
	return &cobra.Command{
		Use:     "controllers",
		Short:   "List the names that --controllers accepts, with their aliases, accounts and defaults",
		Example: "  minikcm controllers | grep node",
		Args:    refuseArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "NAME\tALIAS\tACCOUNT\tDEFAULT")
			for _, c := range flags.Controllers() {
				state := "on"
				if c.Setup == nil {
					state = "absent"
				} else if c.OffByDefault {
					state = "off"
				}
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", c.Name, cmp.Or(c.Alias, "-"), cmp.Or(c.Account, "-"), state)
			}
			return table.Flush()
		},
	}
}
