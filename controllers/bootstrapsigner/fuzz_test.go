package bootstrapsigner

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

func FuzzToken(f *testing.F) {
	f.Add("abc123", []byte("0123456789abcdef"), "apiVersion: v1")
	f.Add("abc123\n", []byte("x"), "")
	f.Add(`a","b"`, []byte{}, "\xff")
	f.Fuzz(func(t *testing.T, given string, key []byte, content string) {
		s := &corev1.Secret{Data: map[string][]byte{"token-id": []byte(given), "token-secret": key, "usage-bootstrap-signing": []byte("true")}}
		s.Name = "bootstrap-token-" + given
		id, secret, signs := credentials(s)
		if want := len(given) == 6 && strings.Trim(given, "abcdefghijklmnopqrstuvwxyz0123456789") == "" && len(key) > 0; signs != want {
			t.Fatalf("the token %q signs: %v", given, signs)
		}
		if !signs {
			return
		}
		encode := base64.RawURLEncoding.EncodeToString
		header, _ := json.Marshal(map[string]string{"alg": "HS256", "kid": given})
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(encode(header) + "." + encode([]byte(content))))
		if got, err := sign(content, id, secret); err != nil || got != encode(header)+".."+encode(mac.Sum(nil)) || len(validation.IsConfigMapKey(id)) > 0 {
			t.Errorf("the signature of %q is %q: %v", id, got, err)
		}
	})
}
