// Package provider is a cloud provider that passes each call on to the test cloud, over loopback.
//
// It keeps no state, so a host can be killed at any point. It is linked into the binaries that the benchmark measures,
// and so imports little beyond the interface that it implements.
package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/api"
)

const (
	// Name is the value of --cloud-provider.
	Name = "testcloud"
	// IDPrefix and an instance's name make its provider ID.
	IDPrefix = Name + "://"
	// Account is the ServiceAccount of the provider's own clientset.
	Account = "testcloud-provider"
)

// Part is an interface that a provider may lack.
type Part string

// The parts. Without InstancesV2, a host has to use the older Instances and Zones.
const (
	InstancesV2  Part = "InstancesV2"
	Instances    Part = "Instances"
	Zones        Part = "Zones"
	LoadBalancer Part = "LoadBalancer"
	Routes       Part = "Routes"
)

// Config is the content of --cloud-config, as JSON.
type Config struct {
	Port    int    // The cloud listens there on loopback.
	Caller  string // It tells one host's calls from another's.
	Without []Part

	NoClusterID   bool
	IgnoreContext bool // A call goes on after its context has ended.
	Echo          bool // The cloud gets the whole Service and Nodes of each call.
	Clientset     bool // Each Service is annotated with its balancer's name, through the clientset from Initialize.
	NodeInformer  bool // Each node is labelled with its UID, as read from the informer from SetInformers.
}

// Register makes the provider known by its Name.
func Register() { cloudprovider.RegisterCloudProvider(Name, fromConfig) }

func fromConfig(file io.Reader) (cloudprovider.Interface, error) {
	if file == nil {
		return nil, errors.New("the test cloud needs a configuration")
	}
	// The transport has no proxy, so calls stay on loopback whatever the environment says.
	p := &provider{http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}}}
	if err := json.NewDecoder(file).Decode(&p.config); err != nil {
		return nil, fmt.Errorf("the test cloud's configuration is malformed: %w", err)
	}
	if p.config.NodeInformer {
		return informerUser{p}, nil
	}
	return p, nil
}

type provider struct {
	config Config
	http   *http.Client
	client kubernetes.Interface
	nodes  corelisters.NodeLister
}

// informerUser is a type of its own, since a host may spare itself the informers of a provider that has no SetInformers.
type informerUser struct{ *provider }

func (p informerUser) SetInformers(factory informers.SharedInformerFactory) {
	p.nodes = factory.Core().V1().Nodes().Lister()
}

func (p *provider) Initialize(builder cloudprovider.ControllerClientBuilder, _ <-chan struct{}) {
	if p.config.Clientset {
		p.client = builder.ClientOrDie(Account)
	}
	_, _ = p.call(context.Background(), Request{Method: Initialize})
}

func (p *provider) has(part Part) bool { return !slices.Contains(p.config.Without, part) }

func (p *provider) LoadBalancer() (cloudprovider.LoadBalancer, bool) {
	return offer[cloudprovider.LoadBalancer](p, p.has(LoadBalancer))
}

func (p *provider) Instances() (cloudprovider.Instances, bool) {
	return offer[cloudprovider.Instances](p, p.has(Instances))
}

func (p *provider) InstancesV2() (cloudprovider.InstancesV2, bool) {
	return offer[cloudprovider.InstancesV2](p, p.has(InstancesV2))
}

func (p *provider) Zones() (cloudprovider.Zones, bool) {
	return offer[cloudprovider.Zones](p, p.has(Zones))
}

func (p *provider) Routes() (cloudprovider.Routes, bool) {
	return offer[cloudprovider.Routes](p, p.has(Routes))
}

func (p *provider) Clusters() (cloudprovider.Clusters, bool) { return nil, false }
func (p *provider) ProviderName() string                     { return Name }
func (p *provider) HasClusterID() bool                       { return !p.config.NoClusterID }

// offer gives nil for a part that is left out, as real providers do.
func offer[T any](part T, has bool) (none T, ok bool) {
	if has {
		return part, true
	}
	return none, false
}

func (p *provider) call(ctx context.Context, request Request) (answer Answer, err error) {
	if p.config.IgnoreContext {
		ctx = context.WithoutCancel(ctx)
	}
	request.Caller = p.config.Caller
	if !p.config.Echo {
		request.Service = nil
		request.Nodes = nil
	}
	body, err := json.Marshal(request)
	if err != nil {
		return answer, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprint("http://127.0.0.1:", p.config.Port), bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	response, err := p.http.Do(post)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer, err
	}
	if answer.Panic {
		panic("the test cloud's provider has a bug in " + string(request.Method))
	}
	return answer, answer.err()
}

func (a Answer) err() error {
	for _, sentinel := range []error{cloudprovider.InstanceNotFound, cloudprovider.NotImplemented, cloudprovider.ImplementedElsewhere} {
		if a.Error == sentinel.Error() {
			return sentinel
		}
	}
	switch {
	case a.RetryAfter > 0:
		return api.NewRetryError(a.Error, a.RetryAfter)
	case a.Error != "":
		return errors.New(a.Error)
	default:
		return nil
	}
}
