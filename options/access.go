package options

import (
	"fmt"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/internal/base/pemfile"
	"github.com/minikcm/minikcm/internal/serving"
)

func (f *Flags) accessRows() []row {
	s := &f.serving
	who, may := &s.config.Authentication, &s.config.Authorization
	openPath := text.where(func(s string) bool { return !strings.Contains(strings.TrimSuffix(s, "*"), "*") }, "a * may only end a path")
	return append([]row{
		{"authentication-kubeconfig", "", path.into(&s.authenticationKubeconfig), "Cluster that reviews tokens and supplies CAs; without it, the pod's or none"},
		{"authentication-skip-lookup", "false", boolean.into(&who.SkipLookup), "Take no CAs or front proxy settings from the cluster"},
		{"authentication-tolerate-lookup-failure", "false", boolean.into(&who.TolerateLookupFailure), "Carry on without those if they cannot be read"},
		{"authentication-token-webhook-cache-ttl", "10s", delay.into(&who.TokenTTL), "How long a token's review is remembered"},
		{"client-ca-file", "", path.into(&s.clientCA), "CAs of client certificates; without it, the cluster's"},
		{"authorization-kubeconfig", "", path.into(&s.authorizationKubeconfig), "Cluster that decides who may read which path; without it, the pod's or none"},
		{"authorization-always-allow-paths", "/healthz,/readyz,/livez", openPath.listInto(&may.AlwaysAllowPaths), "Paths open to all; a final * makes a prefix"},
		{"authorization-webhook-cache-authorized-ttl", "10s", delay.into(&may.AllowedTTL), "How long a permission is remembered"},
		{"authorization-webhook-cache-unauthorized-ttl", "10s", delay.into(&may.DeniedTTL), "How long a refusal is remembered"},
		{"requestheader-client-ca-file", "", path.into(&s.frontProxyCA), "CAs of proxies that may name the caller; without it, the cluster's"},
		{"requestheader-allowed-names", "", text.listInto(&who.FrontProxy.AllowedNames), "Common names of those proxies; without it, any"},
	}, f.proxyHeaderRows()...)
}

// proxyHeaderRows are the flags that apply only together with --requestheader-client-ca-file.
func (f *Flags) proxyHeaderRows() []row {
	p := &f.serving.config.Authentication.FrontProxy
	return []row{
		{"requestheader-username-headers", "x-remote-user", text.listInto(&p.UsernameHeaders), "Headers that hold the caller's name"},
		{"requestheader-uid-headers", "", text.listInto(&p.UIDHeaders), "Headers that hold the caller's UID"},
		{"requestheader-group-headers", "x-remote-group", text.listInto(&p.GroupHeaders), "Headers that hold the caller's groups"},
		{"requestheader-extra-headers-prefix", "x-remote-extra-", text.listInto(&p.ExtraHeaderPrefixes), "Prefixes of headers that hold other attributes"},
	}
}

func (f *Flags) resolveAccess(cfg *Config) (err error) {
	if cfg.Serving.SecurePort == 0 {
		return nil
	}
	s, who := f.serving, &cfg.Serving.Authentication
	who.IgnoreCertificateUID, who.IgnoreProxyUID = !f.gateIsOn(certificateUIDGate), !f.gateIsOn(proxyUIDGate)
	for _, r := range f.proxyHeaderRows() {
		if s.frontProxyCA == "" && !strings.EqualFold(r.value.String(), r.initial) {
			cfg.warn("--%s has no effect without --requestheader-client-ca-file: the cluster's headers apply", r.name)
		}
	}
	who.ClientCA, err = loadBundle("client-ca-file", s.clientCA)
	if err != nil {
		return err
	}
	who.FrontProxy.CA, err = loadBundle("requestheader-client-ca-file", s.frontProxyCA)
	if err != nil {
		return err
	}
	who.Kubeconfig, err = delegate("authentication-kubeconfig", s.authenticationKubeconfig)
	if err != nil {
		return err
	}
	cfg.Serving.Authorization.Kubeconfig, err = delegate("authorization-kubeconfig", s.authorizationKubeconfig)
	return err
}

func loadBundle(flag, file string) (*pemfile.Bundle, error) {
	if file == "" {
		return nil, nil
	}
	bundle, err := pemfile.NewBundle(file)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return bundle, nil
}

// delegate returns a reader of a kubeconfig that it has tried once. With no file it uses the pod's credentials, or returns nil.
func delegate(flag, file string) (serving.Kubeconfig, error) {
	if file == "" {
		if _, err := rest.InClusterConfig(); err == nil {
			return rest.InClusterConfig, nil
		}
		return nil, nil
	}
	read := func() (*rest.Config, error) {
		config, err := readKubeconfig(file, "")
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", flag, err)
		}
		return config, nil
	}
	_, err := read()
	return read, err
}
