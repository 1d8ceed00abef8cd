package cluster

import (
	"crypto"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"

	"github.com/minikcm/minikcm/test/lab"
)

const withBootstrapLoops = "--controllers=*,bootstrapsigner,tokencleaner"

func (s stage) tokenSecret(name, account, more string) {
	s.t.Helper()
	s.create("secret/"+name, "type: kubernetes.io/service-account-token, metadata: {annotations: {kubernetes.io/service-account.name: "+account+"}}, "+more)
}

// secretValue waits for a key of a Secret to be filled in.
func (s stage) secretValue(name, key string) (value string) {
	s.t.Helper()
	lab.Eventually(s.t, name+" has "+key, func() error {
		value = string(lab.OK(s.Client.CoreV1().Secrets(s.ns).Get(s.t.Context(), name, metav1.GetOptions{}))(s.t).Data[key])
		return lab.Want(value != "", "nothing")
	})
	return value
}

// authenticates requires the token in a Secret to identify an account to the API server.
func (s stage) authenticates(secret, account string) {
	s.t.Helper()
	config := rest.AnonymousClientConfig(s.Config)
	config.BearerToken = s.secretValue(secret, "token")
	lab.Eventually(s.t, "the token authenticates", func() error {
		me, err := kubernetes.NewForConfigOrDie(config).AuthenticationV1().SelfSubjectReviews().Create(s.t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		user := me.Status.UserInfo
		return lab.Want(user.Username == "system:serviceaccount:"+s.ns+":"+account && user.UID == s.read("sa/"+account, uid), "%+v", user)
	})
}

func keyFile(t *testing.T, key crypto.PrivateKey) string {
	path := filepath.Join(t.TempDir(), "sa.key")
	if err := os.WriteFile(path, lab.OK(keyutil.MarshalPrivateKeyToPEM(key))(t), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// bootstrapToken creates the Secret of a bootstrap token; more is further data.
func (s stage) bootstrapToken(id, secret, more string) {
	s.t.Helper()
	s.create("secret/bootstrap-token-"+id, fmt.Sprintf("type: bootstrap.kubernetes.io/token, stringData: {token-id: %s, token-secret: %s, %s}", id, secret, more))
}

const signing = `usage-bootstrap-signing: "true", `

// awaitSignatures waits until cluster-info carries a valid detached JWS from exactly these tokens, given as "id.secret".
func (s stage) awaitSignatures(tokens ...string) {
	s.t.Helper()
	b64 := base64.RawURLEncoding
	lab.Eventually(s.t, fmt.Sprint("cluster-info is signed by ", tokens), func() error {
		data := lab.OK(s.Client.CoreV1().ConfigMaps("kube-public").Get(s.t.Context(), "cluster-info", metav1.GetOptions{}))(s.t).Data
		for _, token := range tokens {
			id, secret, _ := strings.Cut(token, ".")
			header, signature, _ := strings.Cut(data["jws-kubeconfig-"+id], "..")
			mac := hmac.New(sha256.New, []byte(secret))
			mac.Write([]byte(header + "." + b64.EncodeToString([]byte(data["kubeconfig"]))))
			// A joining node signs the kubeconfig itself and compares the text, so the header is fixed too.
			want, _ := json.Marshal(map[string]string{"alg": "HS256", "kid": id})
			if header != b64.EncodeToString(want) || signature != b64.EncodeToString(mac.Sum(nil)) {
				return fmt.Errorf("no valid signature by %s in %q", id, data)
			}
		}
		signatures := 0
		for key := range data {
			if strings.HasPrefix(key, "jws-kubeconfig-") {
				signatures++
			}
		}
		return lab.Want(signatures == len(tokens), "%q", data)
	})
}
