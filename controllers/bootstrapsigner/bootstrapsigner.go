// Package bootstrapsigner signs the public cluster-info ConfigMap with each bootstrap token,
// so that a node which has only a token can trust the cluster that it joins.
package bootstrapsigner

import (
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/minikcm/minikcm/controllers/internal/token"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

var validID = regexp.MustCompile(bootstrapapi.BootstrapTokenIDPattern)

// Setup watches bootstrap tokens and cluster-info, which is reconciled when any of them changes or expires.
func Setup(l *loop.Loop) {
	tokens := loop.Watch(l, token.BootstrapSecrets)
	infos := loop.Watch(l, kinds.ConfigMaps.Where(metav1.NamespacePublic, "metadata.name="+bootstrapapi.ConfigMapClusterInfo))
	queue := loop.Reconcile(infos, "bootstrap_signer_queue", func(p *loop.Pass, info *corev1.ConfigMap) error {
		data, nextExpiry, err := withSignatures(info.Data, tokens.List(""), p.Now())
		if err != nil {
			return err
		}
		p.WakeAt(nextExpiry)
		_, err = infos.Update(p, info, func(info *corev1.ConfigMap) { info.Data = data })
		return err
	})
	loop.Wake(tokens, queue, func(*corev1.Secret) []loop.Key {
		return []loop.Key{{Namespace: metav1.NamespacePublic, Name: bootstrapapi.ConfigMapClusterInfo}}
	})
}

// withSignatures returns cluster-info's data with one signature for each token that may sign, and no other.
func withSignatures(stored map[string]string, tokens []*corev1.Secret, now time.Time) (data map[string]string, nextExpiry time.Time, _ error) {
	data = maps.Clone(stored)
	kubeconfig, present := data[bootstrapapi.KubeConfigKey]
	if !present {
		return data, nextExpiry, nil
	}
	maps.DeleteFunc(data, func(key, _ string) bool { return strings.HasPrefix(key, bootstrapapi.JWSSignatureKeyPrefix) })
	for _, s := range tokens {
		id, secret, signs := credentials(s)
		expiry, expired := token.Expiry(s, now)
		if !signs || expired {
			continue
		}
		signature, err := sign(kubeconfig, id, secret)
		if err != nil {
			return nil, nextExpiry, fmt.Errorf("signing with the token %s: %w", id, err)
		}
		data[bootstrapapi.JWSSignatureKeyPrefix+id] = signature
		nextExpiry = timing.Earliest(nextExpiry, expiry)
	}
	return data, nextExpiry, nil
}

// credentials returns a token's two halves, and whether it is well formed and meant for signing.
func credentials(s *corev1.Secret) (id string, secret []byte, signs bool) {
	id, secret = string(s.Data[bootstrapapi.BootstrapTokenIDKey]), s.Data[bootstrapapi.BootstrapTokenSecretKey]
	return id, secret, validID.MatchString(id) && s.Name == bootstrapapi.BootstrapTokenSecretPrefix+id &&
		len(secret) > 0 && string(s.Data[bootstrapapi.BootstrapTokenUsageSigningKey]) == "true"
}

// sign makes a JWS without its payload. kubeadm makes its own and compares the text, so the header must be exactly this.
func sign(content, id string, secret []byte) (string, error) {
	encode := base64.RawURLEncoding.EncodeToString
	header := encode(fmt.Appendf(nil, `{"alg":"HS256","kid":%q}`, id))
	signature, err := jwt.SigningMethodHS256.Sign(header+"."+encode([]byte(content)), secret)
	return header + ".." + encode(signature), err
}
