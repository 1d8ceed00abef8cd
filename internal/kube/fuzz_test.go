package kube

import (
	"bytes"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/minikcm/minikcm/loop/meta"
)

func FuzzEnvelope(f *testing.F) {
	f.Add("Pod", []byte("\x0a\x03abc"))
	f.Add("", []byte(magic))
	f.Fuzz(func(t *testing.T, kind string, payload []byte) {
		body, err := Seal(meta.API{Version: "v1", Kind: kind}, payload)
		if err != nil {
			t.Fatal(err)
		}
		var reference runtime.Unknown
		if err := reference.Unmarshal(body[len(magic):]); err != nil || reference.Kind != kind || !bytes.Equal(reference.Raw, payload) {
			t.Errorf("apimachinery reads %q as %v: %v", body, reference, err)
		}
		if raw, err := Open(body); err != nil || !raw.Protobuf || !bytes.Equal(raw.Data, payload) {
			t.Errorf("%q opens as %v: %v", body, raw, err)
		}
		if raw, err := Open(append([]byte(magic), payload...)); err == nil && !bytes.Contains(payload, raw.Data) {
			t.Errorf("%q came out of %q", raw.Data, payload)
		}
	})
}
