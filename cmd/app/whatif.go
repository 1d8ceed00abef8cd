package app

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/internal/inspect"
	"github.com/minikcm/minikcm/loop"
)

// cascades has the values of kubectl's --cascade.
var cascades = map[string]metav1.DeletionPropagation{
	"background": metav1.DeletePropagationBackground,
	"foreground": metav1.DeletePropagationForeground,
	"orphan":     metav1.DeletePropagationOrphan,
}

// addWhatIf gives plan the flag --delete, with which it does another thing than without.
func (c *command) addWhatIf() {
	plan, v := c.plan.Command, c.plan.viewer
	object := plan.Flags().String("delete", "",
		"Show what the deletion of KIND/NAME would bring about, in place of the loops' present writes")
	cascade := plan.Flags().String("cascade", "background", "How --delete treats dependents: background, foreground or orphan")
	plan.Example = strings.TrimPrefix(plan.Example+"\n  minikcm plan --delete statefulset/db -n shop", "\n")
	plain := plan.RunE
	plan.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("delete") {
			if cmd.Flags().Changed("cascade") {
				return errors.New("--cascade needs --delete")
			}
			return plain(cmd, args)
		}
		kind, name, _ := strings.Cut(*object, "/")
		if kind == "" || name == "" {
			return fmt.Errorf("--delete=%s: name one object, as in deployment/web", *object)
		}
		policy, known := cascades[*cascade]
		if !known {
			return fmt.Errorf("--cascade=%s: it must be background, foreground or orphan", *cascade)
		}
		forecast, err := show(cmd, v, c.flags, func(cluster *inspect.Cluster, namespace string) (*inspect.Forecast, error) {
			return cluster.Forecast(cmd.Context(), kind, loop.Key{Namespace: namespace, Name: name}, policy)
		})
		switch {
		case err != nil:
			return err
		case len(forecast.Errors) > 0:
			return fmt.Errorf("the answer is incomplete: %s", forecast.Errors[0])
		default:
			return errChanges
		}
	}
}
