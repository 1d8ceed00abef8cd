package options

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/minikcm/minikcm/internal/base/pemfile"
)

// readKubeconfig reads one file, and never falls back on the environment or on a default server:
// a manager must not act on a cluster that nobody named.
func readKubeconfig(file, master string) (*rest.Config, error) {
	data, err := pemfile.Read(file)
	if err != nil {
		return nil, err
	}
	config, err := parseKubeconfig(data, filepath.Dir(file), master)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return config, nil
}

// quotable matches the parts of a decoding error that locate the fault. The rest may hold tokens and keys.
var quotable = regexp.MustCompile(`yaml: line \d+: [^:]+|duplicate name "[^"]*"|cannot unmarshal \w+ into Go struct field \S+|illegal base64 data|no kind "\w+"`)

// Redact rewords client-go's error about a kubeconfig that does not decode, which can quote the file's secrets.
func Redact(err error) error {
	return fmt.Errorf("it is not a kubeconfig: %s", cmp.Or(quotable.FindString(err.Error()), "it must be YAML or JSON with kind: Config"))
}

func parseKubeconfig(data []byte, dir, master string) (*rest.Config, error) {
	file, err := clientcmd.Load(data)
	if err != nil {
		return nil, Redact(err)
	}
	if err := checkContext(file, master); err != nil {
		return nil, err
	}
	dir, err = filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := clientcmd.ResolvePaths(clientcmd.GetConfigFileReferences(file), dir); err != nil {
		return nil, err
	}
	overrides := &clientcmd.ConfigOverrides{ClusterInfo: clientcmdapi.Cluster{Server: master}}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", overrides, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	if _, _, err := rest.DefaultServerUrlFor(config); err != nil {
		return nil, err
	}
	if _, err := config.TransportConfig(); err != nil {
		return nil, err
	}
	return config, PrepareTLS(&config.TLSClientConfig)
}

// checkContext finds the gaps that client-go reports as "no configuration", or fills with an anonymous user.
func checkContext(file *clientcmdapi.Config, master string) error {
	context := file.Contexts[file.CurrentContext]
	switch {
	case context == nil && file.CurrentContext == "":
		return errors.New("it has no current-context: set one with kubectl config use-context")
	case context == nil:
		return fmt.Errorf("its current-context %q is not among its contexts", file.CurrentContext)
	case context.AuthInfo != "" && file.AuthInfos[context.AuthInfo] == nil:
		return fmt.Errorf("the user %q of its current context is not among its users", context.AuthInfo)
	case master == "" && file.Clusters[context.Cluster] == nil:
		return fmt.Errorf("the cluster %q of its current context is not among its clusters", context.Cluster)
	}
	return nil
}

// PrepareTLS makes keys and certificates readable for client-go, and checks them now, not at the first request.
func PrepareTLS(c *rest.TLSClientConfig) error {
	ca, caErr := cleanPEM(&c.CAFile, &c.CAData)
	certificate, certificateErr := cleanPEM(&c.CertFile, &c.CertData)
	key, keyErr := cleanPEM(&c.KeyFile, &c.KeyData)
	if err := errors.Join(caErr, certificateErr, keyErr); err != nil {
		return err
	}
	if c.CAFile != "" || len(ca) > 0 {
		if c.Insecure {
			return errors.New("it has both a certificate-authority and insecure-skip-tls-verify")
		}
		if _, err := pemfile.Certificates(ca); err != nil {
			return fmt.Errorf("certificate-authority: %w", err)
		}
	}
	if c.CertFile != "" || len(certificate) > 0 {
		if _, err := tls.X509KeyPair(certificate, key); err != nil {
			return fmt.Errorf("client-certificate and client-key: %w", err)
		}
	}
	return nil
}

// cleanPEM returns the text that a file or data holds, or nil if there is neither.
// A file that needs no cleaning stays a file, so that client-go follows its renewals.
func cleanPEM(file *string, data *[]byte) ([]byte, error) {
	saved := *data
	if len(saved) == 0 {
		if *file == "" {
			return nil, nil
		}
		var err error
		saved, err = os.ReadFile(*file)
		if err != nil {
			return nil, err
		}
	}
	clean := pemfile.Text(saved)
	if len(clean) > 0 && !bytes.Equal(clean, saved) {
		*file, *data = "", clean
	}
	return clean, nil
}
