package revision

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A template that means something else once it is stored would restart every pod.
func FuzzData(f *testing.F) {
	f.Add([]byte(`{"spec":{"template":{"$patch":"replace","metadata":{"labels":{"a":"<"}},"spec":{"containers":[{"name":"app","args":[]}]}}}}`))
	f.Add([]byte(`{"spec":{"template":{"spec":{"activeDeadlineSeconds":9223372036854775807,"containers":[{"ports":[{"containerPort":1}]}]}}}}`))
	f.Add([]byte(`{"spec":{"template":null}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		template, err := Template(&Revision{Data: runtime.RawExtension{Raw: data}})
		if err != nil {
			return
		}
		stored, err := encode(template, len(data)%2 == 0)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := Template(&Revision{Data: runtime.RawExtension{Raw: stored}}); err != nil || meaningOf("", again) != meaningOf("", template) {
			t.Errorf("%s means something else as %s: %v", data, stored, err)
		}
	})
}

func FuzzName(f *testing.F) {
	f.Add("web", uint8(0))
	f.Add("a.b-c", uint8(240))
	f.Fuzz(func(t *testing.T, owner string, longer uint8) {
		for range longer {
			owner = "x" + owner
		}
		if name := Name(owner, "5d8f7b9c44"); len(validation.IsDNS1123Subdomain(owner)) == 0 && len(validation.IsDNS1123Subdomain(name)) > 0 {
			t.Errorf("%q is no valid name", name)
		}
	})
}
