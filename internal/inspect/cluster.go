// Package inspect answers minikcm plan, explain and status.
//
// It gives the real loops a dry run over a connection that cannot write, and arranges what they would send and what they
// have to say. It adds only what is no loop's business: who leads, and what kubelets, schedulers and other controllers report.
package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/minikcm/minikcm/internal/base/spelling"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/internal/simulation/timeline"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/meta"
)

// connectTimeout makes an API server that is unreachable fail quickly.
const connectTimeout = 5 * time.Second

// Cluster is a cluster that is only read.
type Cluster struct {
	Config *rest.Config
	// Loops are those of the dry run.
	Loops []loop.Spec
	// Clock is the real one, unless the cluster is a simulation that has skipped time.
	Clock loop.Clock
	// Leadership says whether a manager acts, and how far its settings are those of the dry run.
	Leadership Leadership
	// Caveats say how the flags have shaped the dry run.
	Caveats []string

	connection *kube.Cluster
	reader     *kube.Client
	offers     []loop.Offer
	// unavailable holds the aggregated APIs that do not answer.
	unavailable []schema.GroupVersion
}

// Connect reads what the API server serves.
func Connect(ctx context.Context, config *rest.Config) (*Cluster, error) {
	connection, err := kube.Connect(config, kube.Options{ReadOnly: true, Metrics: prometheus.NewRegistry()})
	if err != nil {
		return nil, err
	}
	c := &Cluster{Config: config, connection: connection, reader: connection.Unfenced("inspect")}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	for _, path := range []string{"/api", "/apis"} {
		document, err := c.reader.Discover(ctx, path, nil)
		if err != nil {
			c.Close()
			if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
				return nil, fmt.Errorf("the API server refuses these credentials: %w", err)
			}
			return nil, fmt.Errorf("cannot reach the API server: %w", err)
		}
		c.offers = append(c.offers, document.Offers...)
		c.unavailable = append(c.unavailable, document.Unavailable...)
	}
	c.Clock = timeline.NewClock(clock.RealClock{}, timeline.Ahead(ctx, c.reader))
	return c, nil
}

// Close ends the connection.
func (c *Cluster) Close() { c.connection.Close() }

func (c *Cluster) dryRun(ctx context.Context, scope host.Scope, extra ...loop.Spec) (*host.Report, error) {
	loops := slices.Concat(c.Loops, extra, []loop.Spec{{Name: "cluster", Setup: observe}})
	config := host.Config{Cluster: c.connection, Clock: c.Clock, Metrics: prometheus.NewRegistry(), DryRun: &scope}
	manager, err := loop.NewManager(ctx, loops, config)
	if err != nil {
		return nil, err
	}
	defer func() { _ = manager.Close() }() // Close can only tell of a restore, which a single list cannot meet.
	return manager.DryRun(ctx)
}

// unreadable names what a dry run could not list. Missing rights take one line between them.
func unreadable(found *host.Report) (lines []string) {
	var forbidden []string
	for resource, err := range found.Unreadable {
		if apierrors.IsForbidden(err) {
			forbidden = append(forbidden, resource.String())
		} else {
			lines = append(lines, fmt.Sprintf("cannot list %s: %v", resource, err))
		}
	}
	// The line may be cut short, so the kinds that matter most come first.
	slices.SortFunc(forbidden, func(a, b string) int {
		return cmp.Or(trueFirst(misledWithout[a] != nil, misledWithout[b] != nil), cmp.Compare(a, b))
	})
	if len(forbidden) > 0 {
		lines = append(lines, "these credentials may not list "+strings.Join(forbidden, ", "))
	}
	slices.Sort(lines)
	return lines
}

// spellings maps all that kubectl takes for a kind to its resource. Where two share one, the first in the catalog has it.
func (c *Cluster) spellings() map[string]meta.API {
	all := map[string]meta.API{}
	for _, offer := range slices.Backward(c.offers) {
		for _, name := range append([]string{offer.Resource, strings.ToLower(offer.Kind)}, offer.Names...) {
			all[name] = offer.API
			if offer.Group != "" {
				all[name+"."+offer.Group] = offer.API
			}
		}
	}
	delete(all, "")
	return all
}

func (c *Cluster) resolve(kind string) (meta.API, error) {
	all := c.spellings()
	if api, ok := all[strings.ToLower(kind)]; ok {
		return api, nil
	}
	if meant, ok := spelling.Nearest(kind, slices.Sorted(maps.Keys(all))); ok {
		return meta.API{}, fmt.Errorf("the API server has no kind %q: did you mean %s?", kind, meant)
	}
	return meta.API{}, fmt.Errorf("the API server has no kind %q: kubectl api-resources lists them", kind)
}

// locate checks that an object exists. Without the right to ask, it takes that on trust.
func (c *Cluster) locate(ctx context.Context, ref meta.Ref) error {
	_, err := c.reader.Do(ctx, kube.Request{Method: http.MethodGet, Target: targetOf(ref), Accept: kube.Metadata})
	switch {
	case err == nil, apierrors.IsForbidden(err):
		return nil
	case !apierrors.IsNotFound(err):
		return err
	}
	if meant, ok := spelling.Nearest(ref.Name, c.names(ctx, ref.API, ref.Namespace)); ok {
		return fmt.Errorf("there is no %s: did you mean %s?", c.objectOf(ref), meant)
	}
	return fmt.Errorf("there is no %s", c.objectOf(ref))
}

// forbidden reports whether the credentials may not get an object.
func (c *Cluster) forbidden(ctx context.Context, ref meta.Ref) bool {
	_, err := c.reader.Do(ctx, kube.Request{Method: http.MethodGet, Target: targetOf(ref), Accept: kube.Metadata})
	return apierrors.IsForbidden(err)
}

func targetOf(ref meta.Ref) kube.Target {
	return kube.Target{API: ref.API, Namespace: ref.Namespace, Name: ref.Name}
}

// names is for suggestions, so it makes do with what it can get.
func (c *Cluster) names(ctx context.Context, api meta.API, namespace string) (names []string) {
	const enough = 5000
	_, _ = c.reader.List(ctx, kube.Selection{API: api, Namespace: namespace, Accept: kube.Metadata}, enough, func(raw kube.Raw) error {
		var object metav1.PartialObjectMetadata
		err := raw.Into(&object)
		names = append(names, object.Name)
		return err
	})
	return names
}

// Complete returns, for a shell, the names of a kind's objects or, for "", the kinds.
func (c *Cluster) Complete(ctx context.Context, kind, namespace string) (words []string) {
	if kind == "" {
		for _, offer := range c.offers {
			words = append(words, strings.ToLower(offer.Kind))
		}
	} else if api, err := c.resolve(kind); err == nil {
		words = c.names(ctx, api, namespace)
	}
	return slices.DeleteFunc(words, func(word string) bool { return Printable(word) != word })
}

// Object names an object as kubectl would take it.
type Object struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// objectOf adds the group to the kind only where the bare word means another.
func (c *Cluster) objectOf(ref meta.Ref) Object {
	kind := strings.ToLower(ref.API.Kind)
	if i := slices.IndexFunc(c.offers, func(o loop.Offer) bool { return o.Kind == ref.API.Kind }); i >= 0 && c.offers[i].Group != ref.API.Group {
		kind += "." + ref.API.Group
	}
	return Object{kind, ref.Namespace, ref.Name}
}

func (o Object) String() string {
	if o.Namespace == "" {
		return o.Kind + "/" + o.Name
	}
	return o.Kind + "/" + o.Name + " -n " + o.Namespace
}

func (o Object) compare(other Object) int {
	return cmp.Or(cmp.Compare(o.Namespace, other.Namespace), cmp.Compare(o.Kind, other.Kind), cmp.Compare(o.Name, other.Name))
}
