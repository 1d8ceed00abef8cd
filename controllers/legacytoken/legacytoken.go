// Package legacytoken retires the token Secrets that old releases generated for service accounts.
//
// One that lies unused for a period is marked invalid, which a person can undo, and after another period it is deleted.
package legacytoken

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/controllers/internal/token"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Config holds the loop's settings.
type Config struct {
	// Period is how long a token may lie unused, and then how long it stays invalid.
	Period time.Duration
}

const (
	lastUsed     = "kubernetes.io/legacy-token-last-used"
	invalidSince = "kubernetes.io/legacy-token-invalid-since"
	day          = 24 * time.Hour
)

// tracking says since when the API server has been noting the use of tokens.
var tracking = loop.Key{Namespace: metav1.NamespaceSystem, Name: "kube-apiserver-legacy-service-account-token-tracking"}

type cleaner struct {
	Config
	secrets  *loop.Kind[*corev1.Secret]
	accounts *loop.Kind[*corev1.ServiceAccount]
	maps     *loop.Client[*corev1.ConfigMap]
	pods     *loop.Client[*corev1.Pod]
}

// Setup sweeps each namespace once a day, and at its tokens' deadlines. A change to a Secret wakes nothing,
// because someone who removes the mark needs time to use the token.
func (cfg Config) Setup(l *loop.Loop) {
	c := &cleaner{
		Config: cfg, secrets: loop.Watch(l, token.AccountSecrets), accounts: loop.Watch(l, kinds.ServiceAccounts),
		maps: loop.Connect(l, kinds.ConfigMaps), pods: loop.Connect(l, loop.Typed[*corev1.Pod](pod.Resource.API())),
	}
	l.ReportWithoutAccount()
	// Each namespace has its own key, so that the retries of one never sweep another, where a mark may just have been removed.
	namespaces := loop.NewQueue(l, "legacy_token_cleaner", c.sweep)
	loop.NewQueue(l, "legacy_token_cleaner_daily", func(p *loop.Pass, _ struct{}) error {
		p.WakeAfter(day)
		due := sets.New[tenant.Namespace]()
		for _, s := range c.secrets.List("") {
			due.Insert(tenant.Namespace(s.Namespace))
		}
		for namespace := range due {
			namespaces.Add(namespace)
		}
		return nil
	}).Add(struct{}{})
}

func (c *cleaner) sweep(p *loop.Pass, namespace tenant.Namespace) error {
	idle, next := c.idleAmong(c.generated(string(namespace)), p.Now())
	p.WakeAt(next)
	if len(idle) == 0 {
		return nil
	}
	record, found, err := c.maps.Live(p, tracking)
	if !found {
		return err
	}
	// A token counts as unused only for the time in which its use would have been noted.
	since, known := endOf(record.Data["since"])
	if !known {
		return nil
	}
	if due := since.Add(c.Period); p.Now().Before(due) {
		p.WakeAt(due)
		return nil
	}
	return c.retire(p, string(namespace), idle)
}

// generated returns the Secrets of a namespace that their accounts list.
func (c *cleaner) generated(namespace string) (secrets []*corev1.Secret) {
	for _, account := range c.accounts.List(namespace) {
		listed := sets.New[string]()
		for _, ref := range account.Secrets {
			listed.Insert(ref.Name)
		}
		for name := range listed {
			s, exists := c.secrets.Get(namespace, name)
			if exists && token.AccountOf(s).Name == account.Name && token.BelongsTo(s, account) {
				secrets = append(secrets, s)
			}
		}
	}
	return secrets
}

// retire takes the next step for each Secret that no pod refers to.
func (c *cleaner) retire(p *loop.Pass, namespace string, secrets []*corev1.Secret) error {
	used := map[string]bool{}
	if err := c.pods.LiveEach(p, loop.Filter{Namespace: namespace}, func(user *corev1.Pod) { noteSecrets(&user.Spec, used) }); err != nil {
		return fmt.Errorf("looking for pods that use tokens in %s: %w", namespace, err)
	}
	return loop.Parallel(secrets, func(s *corev1.Secret) error {
		if used[s.Name] {
			return nil
		}
		if _, marked := endOf(s.Labels[invalidSince]); marked {
			unused := p.Because("TokenUnused", loop.Itself, "it has been marked as invalid since %s, and no pod uses it", s.Labels[invalidSince])
			return c.secrets.Delete(unused, s, loop.IfUnchanged())
		}
		p.Logger().Info("Marking an unused token as invalid", "secret", loop.KeyOf(s))
		labels := loop.Fields{invalidSince: p.Now().UTC().Format(time.DateOnly)}
		_, err := c.secrets.Patch(p, s, loop.Patch{IfUnchanged: true, Fields: loop.Fields{"metadata": loop.Fields{"labels": labels}}})
		return err
	})
}
