// Package bootstrapsigner signs the public cluster-info ConfigMap with each bootstrap token,
// so that a node which has only a token can trust the cluster that it joins.
package bootstrapsigner

import (
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/golang-jwt/jwt/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/minikcm/minikcm/controllers/internal/token"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

var validID = regexp.MustCompile(bootstrapapi.BootstrapTokenIDPattern)

// Setup is the loop.
func Setup(l *loop.Loop) {
	tokens := loop.Watch(l, token.BootstrapSecrets)
	infos := loop.Watch(l, kinds.ConfigMaps.Where(metav1.NamespacePublic, "metadata.name="+bootstrapapi.ConfigMapClusterInfo))
	queue := loop.Reconcile(infos, "bootstrap_signer_queue", func(p *loop.Pass, info *corev1.ConfigMap) error {
		kubeconfig, present := info.Data[bootstrapapi.KubeConfigKey]
		if !present {
			return nil
		}
		data := maps.Clone(info.Data)
		maps.DeleteFunc(data, func(key, _ string) bool { return strings.HasPrefix(key, bootstrapapi.JWSSignatureKeyPrefix) })
		for _, s := range tokens.List("") {
			id, secret, signs := credentials(s)
			expiry, expired := token.Expiry(s, p.Now())
			if !signs || expired {
				continue
			}
			p.WakeAt(expiry)
			signature, err := sign(kubeconfig, id, secret)
			if err != nil {
				return fmt.Errorf("signing with the token %s: %w", id, err)
			}
			data[bootstrapapi.JWSSignatureKeyPrefix+id] = signature
		}
		_, err := infos.Update(p, info, func(info *corev1.ConfigMap) { info.Data = data })
		return err
	})
	loop.Wake(tokens, queue, func(*corev1.Secret) []loop.Key {
		return []loop.Key{{Namespace: metav1.NamespacePublic, Name: bootstrapapi.ConfigMapClusterInfo}}
	})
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
