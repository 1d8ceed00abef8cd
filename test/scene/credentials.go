package scene

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/test/lab"
)

// WithBootstrapLoops turns on the two loops for bootstrap tokens, which are off by default.
const WithBootstrapLoops = "--controllers=*,bootstrapsigner,tokencleaner"

// AddTokenSecret creates an empty token Secret for a ServiceAccount, with more YAML fields.
func (s Scene) AddTokenSecret(name, account, more string) {
	s.T.Helper()
	s.Create("secret/"+name, "type: kubernetes.io/service-account-token, metadata: {annotations: {kubernetes.io/service-account.name: "+account+"}}, "+more)
}

// SecretValue waits for a key of a Secret to be filled in.
func (s Scene) SecretValue(name, key string) (value string) {
	s.T.Helper()
	lab.Eventually(s.T, name+" has "+key, func() error {
		value = string(lab.OK(s.Client.CoreV1().Secrets(s.NS).Get(s.T.Context(), name, metav1.GetOptions{}))(s.T).Data[key])
		return lab.Want(value != "", "nothing")
	})
	return value
}

// AwaitAuthenticates requires the token in a Secret to identify an account to the API server.
func (s Scene) AwaitAuthenticates(secret, account string) {
	s.T.Helper()
	config := rest.AnonymousClientConfig(s.Config)
	config.BearerToken = s.SecretValue(secret, "token")
	lab.Eventually(s.T, "the token authenticates", func() error {
		me, err := kubernetes.NewForConfigOrDie(config).AuthenticationV1().SelfSubjectReviews().Create(s.T.Context(),
			&authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		user := me.Status.UserInfo
		return lab.Want(user.Username == "system:serviceaccount:"+s.NS+":"+account && user.UID == s.Read("sa/"+account, UID), "%+v", user)
	})
}

// AddBootstrapToken creates the Secret of a bootstrap token; more is further data.
func (s Scene) AddBootstrapToken(id, secret, more string) {
	s.T.Helper()
	s.Create("secret/bootstrap-token-"+id,
		fmt.Sprintf("type: bootstrap.kubernetes.io/token, stringData: {token-id: %s, token-secret: %s, %s}", id, secret, more))
}

// ForSigning is the data that lets a bootstrap token sign cluster-info.
const ForSigning = `usage-bootstrap-signing: "true", `

// AwaitSignatures waits until cluster-info carries a valid detached JWS from exactly these tokens, given as "id.secret".
func (s Scene) AwaitSignatures(tokens ...string) {
	s.T.Helper()
	b64 := base64.RawURLEncoding
	lab.Eventually(s.T, fmt.Sprint("cluster-info is signed by ", tokens), func() error {
		data := lab.OK(s.Client.CoreV1().ConfigMaps("kube-public").Get(s.T.Context(), "cluster-info", metav1.GetOptions{}))(s.T).Data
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
