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
		Use:   "controllers",
		Short: "List the names that --controllers accepts, with their aliases, accounts and defaults",
		Args:  refuseArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "NAME\tALIAS\tACCOUNT\tDEFAULT")
			for _, spec := range flags.Controllers() {
				state := "on"
				if spec.Setup == nil {
					state = "absent"
				} else if spec.OffByDefault {
					state = "off"
				}
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", spec.Name, cmp.Or(spec.Alias, "-"), cmp.Or(spec.Account, "-"), state)
			}
			return table.Flush()
		},
	}
}
