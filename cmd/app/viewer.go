package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/inspect"
	"github.com/minikcm/minikcm/options"
)

// viewer holds the flags that plan, explain and status take from kubectl.
type viewer struct {
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
	output    string
	// lease is NAMESPACE/NAME, or empty for the one that the manager's flags name.
	lease string
}

func newViewer(cmd *cobra.Command, namespaceHelp string) *viewer {
	v := &viewer{rules: clientcmd.NewDefaultClientConfigLoadingRules()}
	v.rules.MigrationRules = nil // Migration would write to the user's files.
	flags := cmd.Flags()
	flags.StringVar(&v.rules.ExplicitPath, "kubeconfig", "", "Kubeconfig to use, in place of KUBECONFIG and ~/.kube/config")
	flags.StringVar(&v.overrides.CurrentContext, "context", "", "Context of the kubeconfig to use")
	flags.StringVar(&v.overrides.ClusterInfo.Server, "master", "", "URL of the API server, in place of the kubeconfig's")
	flags.StringVarP(&v.overrides.Context.Namespace, "namespace", "n", "", namespaceHelp)
	flags.StringVarP(&v.output, "output", "o", "text", "Format: text or json")
	// Registering fails only for a flag that is not declared.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("namespace", func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return v.complete(cmd, "namespaces"), cobra.ShellCompDirectiveNoFileComp
	})
	return v
}

func (v *viewer) checkOutput() error {
	if v.output != "text" && v.output != "json" {
		return fmt.Errorf("--output=%s: it must be text or json", v.output)
	}
	return nil
}

// connect also returns the namespace of the flag or the context.
func (v *viewer) connect(cmd *cobra.Command) (*inspect.Cluster, string, error) {
	if err := v.checkOutput(); err != nil {
		return nil, "", err
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(v.rules, &v.overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errors.New("no cluster is named: give --kubeconfig, or set KUBECONFIG")
	} else if err != nil {
		if strings.Contains(err.Error(), "error loading config file") && !strings.Contains(err.Error(), "permission denied") {
			err = options.Redact(err)
		}
		return nil, "", fmt.Errorf("--kubeconfig: %w", err)
	}
	if err := options.PrepareTLS(&config.TLSClientConfig); err != nil {
		return nil, "", fmt.Errorf("--kubeconfig: %w", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, "", err
	}
	cmd.SetContext(klog.NewContext(cmd.Context(), klog.New(nil))) // The loops' logs would tell of things that a dry run does not do.
	cluster, err := inspect.Connect(cmd.Context(), config)
	return cluster, namespace, err
}

// complete offers the kinds, or the names of one kind. A shell has no place for an error.
func (v *viewer) complete(cmd *cobra.Command, kind string) []string {
	cluster, namespace, err := v.connect(cmd)
	if err != nil {
		return nil
	}
	defer cluster.Close()
	return cluster.Complete(cmd.Context(), kind, namespace)
}

func (v *viewer) print(cmd *cobra.Command, result interface{ Print(*inspect.Screen) }, now time.Time) error {
	out := cmd.OutOrStdout()
	if v.output == "json" {
		encoded, err := json.MarshalIndent(result, "", "  ")
		if err == nil {
			_, err = fmt.Fprintln(out, inspect.PrintableJSON(encoded))
		}
		return err
	}
	file, isFile := out.(*os.File)
	screen := &inspect.Screen{Now: now, Colour: isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == ""}
	result.Print(screen)
	_, err := fmt.Fprint(out, screen)
	return err
}

func (v *viewer) addLeaseFlag(cmd *cobra.Command, flags *options.Flags) {
	usual, _ := flags.Lease()
	cmd.Flags().StringVar(&v.lease, "lease", "", "The managers' Lease as NAMESPACE/NAME, in place of "+usual.String())
}

// followLeader finds out who leads, and takes over that manager's settings unless the command line has some.
func (v *viewer) followLeader(ctx context.Context, cluster *inspect.Cluster, flags *options.Flags) error {
	key, elects := flags.Lease()
	if v.lease != "" {
		key.Namespace, key.Name, _ = strings.Cut(v.lease, "/")
		if key.Namespace == "" || key.Name == "" {
			return fmt.Errorf("--lease=%s: write NAMESPACE/NAME", v.lease)
		}
	}
	leadership := inspect.Leadership{Lease: inspect.LeaseUnused}
	if elects {
		leadership = cluster.FindLeader(ctx, key)
	}
	told := len(flags.Tuning()) > 0
	leadership.Guessed = !told
	if leadership.Args != nil {
		// The error is not shown, since it may quote any part of the leader's command line.
		if idle, err := flags.Follow(leadership.Args); err == nil {
			leadership.Idle, leadership.Guessed = idle, false
		}
	}
	if taken := flags.Tuning(); !told && len(taken) > 0 {
		cluster.Caveats = append(cluster.Caveats, "these flags are taken from the leading manager: "+strings.Join(taken, " "))
	}
	cluster.Leadership = leadership
	return nil
}

// show connects, has ask work out an answer with the loops that the flags choose, and prints it.
func show[T interface{ Print(*inspect.Screen) }](
	cmd *cobra.Command, v *viewer, flags *options.Flags, ask func(cluster *inspect.Cluster, namespace string) (T, error),
) (answer T, err error) {
	cluster, namespace, err := v.connect(cmd)
	if err != nil {
		return answer, err
	}
	defer cluster.Close()
	if err := v.followLeader(cmd.Context(), cluster, flags); err != nil {
		return answer, err
	}
	config, err := flags.ConfigFor(cluster.Config, 0)
	if err != nil {
		return answer, err
	}
	cluster.Loops = config.Loops
	cluster.Caveats = slices.Concat(cluster.Caveats, flags.Omissions(), config.Warnings)
	answer, err = ask(cluster, namespace)
	if err != nil {
		return answer, err
	}
	return answer, v.print(cmd, answer, cluster.Clock.Now())
}
