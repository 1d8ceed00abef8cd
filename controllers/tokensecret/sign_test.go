package tokensecret

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestEachCurveSignsWithItsOwnAlgorithm(t *testing.T) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "robot"}}
	for algorithm, curve := range map[string]elliptic.Curve{"ES256": elliptic.P256(), "ES384": elliptic.P384(), "ES512": elliptic.P521(), "": elliptic.P224()} {
		key, err := ecdsa.GenerateKey(curve, rand.Reader)
		if err != nil {
			t.Fatal(err)
		}
		signed, err := sign(key, account, "key")
		if err == nil {
			public := func(*jwt.Token) (any, error) { return key.Public(), nil }
			_, err = jwt.Parse(signed, public, jwt.WithValidMethods([]string{algorithm}), jwt.WithSubject("system:serviceaccount:ns:robot"))
		}
		if (err != nil) != (algorithm == "") {
			t.Errorf("%s: the error %v", curve.Params().Name, err)
		}
	}
}
