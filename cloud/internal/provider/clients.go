package provider

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/base/version"
	"github.com/minikcm/minikcm/loop"
)

// A provider's clients have upstream's default limits, and its informers upstream's shortest resync period.
const (
	clientQPS, clientBurst = 20, 30
	resyncPeriod           = 12 * time.Hour
)

// clientBuilder gives a provider its clients. The name is that of an account in kube-system.
type clientBuilder struct{ loop *loop.Loop }

func (b clientBuilder) Config(name string) (*rest.Config, error) { return b.ConfigOrDie(name), nil }

func (b clientBuilder) ConfigOrDie(name string) *rest.Config {
	config := b.loop.RESTConfig(name)
	config.QPS, config.Burst = clientQPS, clientBurst
	return config
}

func (b clientBuilder) Client(name string) (kubernetes.Interface, error) {
	return kubernetes.NewForConfig(b.ConfigOrDie(name))
}

func (b clientBuilder) ClientOrDie(name string) kubernetes.Interface {
	return kubernetes.NewForConfigOrDie(b.ConfigOrDie(name))
}

// NewInformers makes a provider's informer factory, which costs nothing until the provider asks it for an informer.
//
// For a dry run it is never started, since a provider's handlers may change the cloud. Its node informer then holds a snapshot.
func NewInformers(config *rest.Config, forDryRun bool) (informers.SharedInformerFactory, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = version.UserAgent(version.CloudManager) + " provider-informers"
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	factory := informers.NewSharedInformerFactoryWithOptions(client, resyncPeriod, informers.WithTransform(trim))
	if forDryRun {
		factory.InformerFor(&corev1.Node{}, func(client kubernetes.Interface, _ time.Duration) cache.SharedIndexInformer {
			return snapshot{coreinformers.NewNodeInformer(client, 0, cache.Indexers{})}
		})
	}
	return factory, nil
}

// trim leaves out of the provider's caches what the loops' own caches lack too.
func trim(object any) (any, error) {
	if o, ok := object.(metav1.Object); ok {
		o.SetManagedFields(nil)
	}
	if node, ok := object.(*corev1.Node); ok {
		node.Status.Images = nil
	}
	return object, nil
}

// A snapshot is an informer that is filled by hand, and so calls no handler.
type snapshot struct{ cache.SharedIndexInformer }

func (snapshot) HasSynced() bool { return true }

func fillSnapshot(factory informers.SharedInformerFactory, nodes []*corev1.Node) error {
	store := factory.Core().V1().Nodes().Informer().GetStore()
	for _, node := range nodes {
		if err := store.Add(node); err != nil {
			return err
		}
	}
	return nil
}

func startInformers(term context.Context, factory informers.SharedInformerFactory) {
	factory.Start(term.Done())
	waiting, cancel := context.WithTimeout(term, informerPatience)
	defer cancel()
	for kind, synced := range factory.WaitForCacheSync(waiting.Done()) {
		if !synced {
			klog.FromContext(term).Info("Going on without waiting for one of the provider's informers", "type", kind.String())
		}
	}
}
