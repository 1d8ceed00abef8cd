package tokensecret

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"

	"github.com/golang-jwt/jwt/v5"
	corev1 "k8s.io/api/core/v1"
)

var methodsByCurve = map[string]jwt.SigningMethod{
	"P-256": jwt.SigningMethodES256, "P-384": jwt.SigningMethodES384, "P-521": jwt.SigningMethodES512,
}

// sign makes a token that lasts for as long as its Secret and its account do.
func sign(key crypto.Signer, account *corev1.ServiceAccount, secret string) (string, error) {
	var method jwt.SigningMethod = jwt.SigningMethodRS256
	if elliptic, ok := key.(*ecdsa.PrivateKey); ok {
		method = methodsByCurve[elliptic.Params().Name]
		if method == nil {
			return "", fmt.Errorf("no token can be signed on the curve %s", elliptic.Params().Name)
		}
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return "", err
	}
	const stem = "kubernetes.io/serviceaccount/"
	unsigned := jwt.NewWithClaims(method, jwt.MapClaims{
		"iss":                         "kubernetes/serviceaccount",
		"sub":                         "system:serviceaccount:" + account.Namespace + ":" + account.Name,
		stem + "namespace":            account.Namespace,
		stem + "secret.name":          secret,
		stem + "service-account.name": account.Name,
		stem + "service-account.uid":  account.UID,
	})
	// The API server picks among its keys by this digest.
	digest := sha256.Sum256(public)
	unsigned.Header = map[string]any{"alg": method.Alg(), "kid": base64.RawURLEncoding.EncodeToString(digest[:])}
	return unsigned.SignedString(key)
}
