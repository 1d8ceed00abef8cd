package tokencleaner

import (
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestExpiry(t *testing.T) {
	expiring := func(at string) []string {
		return []string{fmt.Sprintf(`{kind: Secret, metadata: {name: token, namespace: kube-system},
			type: bootstrap.kubernetes.io/token, data: {expiration: %q}}`, base64.StdEncoding.EncodeToString([]byte(at)))}
	}
	deleted := []looptest.Call{looptest.Delete("secret/token -n kube-system")}

	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{
		{Name: "a token goes when it expires", Given: expiring(looptest.At(time.Minute)), For: 59 * time.Second, Then: []looptest.Step{{Want: deleted}}},
		{Name: "one whose expiry does not parse goes at once", Given: expiring("soon"), Want: deleted},
		{Name: "one without an expiry stays", Given: expiring(""), For: time.Hour},
		{Name: "a Secret of another type stays", Given: []string{looptest.With(expiring("soon")[0], `{type: Opaque}`)}},
	})
}
