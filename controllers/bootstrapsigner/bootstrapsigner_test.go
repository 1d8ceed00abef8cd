package bootstrapsigner

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func bootstrapToken(id, signs string) string {
	return looptest.YAML(&corev1.Secret{
		TypeMeta:   metav1.TypeMeta{Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "bootstrap-token-" + id},
		Type:       corev1.SecretTypeBootstrapToken,
		Data: map[string][]byte{
			"token-id": []byte(id), "token-secret": []byte("0123456789abcdef"),
			"usage-bootstrap-signing": []byte(signs), "expiration": []byte(looptest.At(time.Minute)),
		},
	})
}

func TestSignatures(t *testing.T) {
	const info = `{kind: ConfigMap, metadata: {name: cluster-info, namespace: kube-public}, data: {kubeconfig: text, jws-kubeconfig-former: x}}`
	update := looptest.Update("configmap/cluster-info -n kube-public")

	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:  "only a token that may sign has a signature, until it expires",
		Given: []string{info, bootstrapToken("signer", "true"), bootstrapToken("silent", "false")},
		For:   59 * time.Second,
		Want:  []looptest.Call{update.With(`{data: {jws-kubeconfig-signer: "*..*", jws-kubeconfig-silent: null, jws-kubeconfig-former: null}}`)},
		Then:  []looptest.Step{{Want: []looptest.Call{update.With(`{data: {kubeconfig: text, jws-kubeconfig-signer: null}}`)}}},
	}, {
		Name:  "without a kubeconfig, nothing changes",
		Given: []string{looptest.With(info, `{data: {kubeconfig: null}}`), bootstrapToken("signer", "true")},
	}})
}
