package options

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/minikcm/minikcm/internal/base/pemfile"
)

const sharedAuthority = "cluster-signing"

// signers pairs each built-in signer with the stem of its own two flags.
var signers = [...]struct{ stem, name string }{
	{"cluster-signing-kubelet-client", certificatesv1.KubeAPIServerClientKubeletSignerName},
	{"cluster-signing-kubelet-serving", certificatesv1.KubeletServingSignerName},
	{"cluster-signing-kube-apiserver-client", certificatesv1.KubeAPIServerClientSignerName},
	{"cluster-signing-legacy-unknown", "kubernetes.io/legacy-unknown"},
}

type signingFlags struct {
	shared pairFiles
	own    [len(signers)]pairFiles
}

func (f *Flags) signingRows() []row {
	duration := period.into(&f.loops.CSRSigning.Duration).of(signingLoop)
	rows := []row{{"cluster-signing-duration", "8760h", duration, "Longest life of an issued certificate"}}
	add := func(stem string, files *pairFiles, whose string) {
		rows = append(rows,
			row{stem + "-cert-file", "", path.into(&files.cert), "CA of " + whose},
			row{stem + "-key-file", "", path.into(&files.key), "Key of that CA"})
	}
	add(sharedAuthority, &f.signing.shared, "all four signers; it excludes the flags for single signers")
	for i, signer := range signers {
		add(signer.stem, &f.signing.own[i], signer.name)
	}
	return rows
}

// resolveSigning enables each signer that has a CA.
func (f *Flags) resolveSigning(*Config) error {
	if !f.runs(signingLoop) {
		return nil // with an external CA, kubeadm's host has no such key
	}
	shared, err := loadAuthority(sharedAuthority, f.signing.shared)
	if err != nil {
		return err
	}
	enabled := map[string]func() *tls.Certificate{}
	for i, signer := range signers {
		own, err := loadAuthority(signer.stem, f.signing.own[i])
		switch {
		case err != nil:
			return err
		case own != nil && shared != nil:
			return fmt.Errorf("--%s-cert-file cannot be given with --%s-cert-file: give one CA for all signers, or one for each", signer.stem, sharedAuthority)
		case own != nil:
			enabled[signer.name] = own.Current
		case shared != nil:
			enabled[signer.name] = shared.Current
		}
	}
	if len(enabled) > 0 && len(f.keys.signers) > 0 {
		return errors.New("the signing CAs are given both as bytes and by --cluster-signing-* flags")
	}
	maps.Copy(enabled, f.keys.signers)
	f.loops.CSRSigning.Signers = enabled
	return nil
}

func loadAuthority(stem string, files pairFiles) (*pemfile.Pair, error) {
	pair, err := files.load(stem+"-cert-file", stem+"-key-file")
	if pair == nil {
		return nil, err
	}
	if err := checkAuthority(pair.Current()); err != nil {
		return nil, fmt.Errorf("--%s-cert-file: %s: %w", stem, files.cert, err)
	}
	return pair, nil
}

// checkAuthority lets a version 1 certificate pass, since that cannot say what it is, and verifiers accept it as a root.
func checkAuthority(pair *tls.Certificate) error {
	if pair.Leaf.Version >= 3 && !pair.Leaf.IsCA {
		return fmt.Errorf("%q is not a CA, so nobody would trust what it signs", pair.Leaf.Subject)
	}
	return nil
}
