package options

import (
	"errors"
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

type clientFlags struct {
	kubeconfig, master string
	contentType        string
	serviceAccounts    bool
	qps                float32
	burst              int
}

func (f *Flags) clientRows() []row {
	c := &f.client
	server := text.where(func(s string) bool {
		_, _, err := rest.DefaultServerUrlFor(&rest.Config{Host: s})
		return err == nil
	}, "it must be a URL such as https://127.0.0.1:6443")
	contentType := oneOf(runtime.ContentTypeProtobuf, runtime.ContentTypeJSON)
	return []row{
		{"kubeconfig", "", path.into(&c.kubeconfig), "The API server and the credentials; without it, those of the pod"},
		{"master", "", server.into(&c.master), "URL of the API server, in place of the kubeconfig's"},
		{"use-service-account-credentials", "false", boolean.into(&c.serviceAccounts), "Let each loop write as its own account, as stock RBAC requires"},
		{"kube-api-qps", "", number[float32]().into(&c.qps), "Requests a second for each loop; no limit unless it is above 0"},
		{"kube-api-burst", "30", between(1, math.MaxInt32).into(&c.burst), "Requests that a loop may send at once under --kube-api-qps"},
		{"kube-api-content-type", runtime.ContentTypeProtobuf, contentType.into(&c.contentType), "Encoding of requests: this or application/json"},
	}
}

func (f *Flags) resolveClient(cfg *Config) error {
	c := f.client
	cfg.UseServiceAccounts = c.serviceAccounts
	if c.qps > 0 {
		cfg.QPS, cfg.Burst = c.qps, c.burst
	} else if f.differs("kube-api-burst") {
		cfg.warn("--kube-api-burst has no effect without --kube-api-qps: there is no rate limit")
	}
	return nil
}

// resolveKubeconfig reads the file once, so that a bad one is refused at the start.
func (f *Flags) resolveKubeconfig(cfg *Config) error {
	cfg.REST = f.client.rest
	cfg.WarnOfExpiry = true
	_, err := cfg.REST()
	return err
}

func (c clientFlags) rest() (*rest.Config, error) {
	config, err := c.locate()
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	config.ContentType = c.contentType
	return config, nil
}

func (c clientFlags) locate() (*rest.Config, error) {
	switch {
	case c.kubeconfig != "":
		return readKubeconfig(c.kubeconfig, c.master)
	case c.master != "":
		return &rest.Config{Host: c.master}, nil
	}
	config, err := rest.InClusterConfig()
	if errors.Is(err, rest.ErrNotInCluster) {
		return nil, errors.New("it is required, unless --master is given or minikcm runs in a pod")
	} else if err != nil {
		return nil, fmt.Errorf("it is not given, and the pod has no credentials: %w", err)
	}
	return config, nil
}
