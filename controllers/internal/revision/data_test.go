package revision

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
)

const stored = `{"spec":{"template":{"$patch":"replace","metadata":{"annotations":{"note":"\u003ca\u003e é"}},"spec":{"containers":` +
	`[{"image":"v1","name":"app","resources":{"requests":{"cpu":"500m"}},"securityContext":{"runAsUser":1000000000}}]}}}}`

func parse(data string) (*corev1.PodTemplateSpec, error) {
	return Template(&Revision{Data: runtime.RawExtension{Raw: []byte(data)}})
}

func TestEverySpellingMeansTheSameAndIsWrittenOneWay(t *testing.T) {
	want, _ := parse(stored)
	for _, edit := range [][2]string{
		{`"metadata":{`, `"metadata":{"creationTimestamp":null,`},
		{`"500m"`, `"0.5"`},
		{`"name":"app"`, `"name": "app", "env": []`},
		{`\u003c`, `<`},
	} {
		template, err := parse(strings.Replace(stored, edit[0], edit[1], 1))
		if err != nil {
			t.Fatal(err)
		}
		if data, _ := encode(template, false); string(data) != stored || meaningOf("", template) != meaningOf("", want) {
			t.Errorf("with %s it means something else, or is written as %s", edit[1], data)
		}
	}
	if other, _ := parse(strings.Replace(stored, "v1", "v2", 1)); meaningOf("", other) == meaningOf("", want) {
		t.Error("another image means the same")
	}
}

func TestDataThatIsNoTemplate(t *testing.T) {
	for _, data := range []string{"", "null", "[]", `{"spec":{}}`, `{"spec":{"template":7}}`, `{"spec":{"template":{}}}`} {
		if _, err := parse(data); err == nil {
			t.Errorf("%q parsed", data)
		}
	}
}

func TestALongOwnerStillGivesAValidName(t *testing.T) {
	for _, owner := range []string{strings.Repeat("a", 253), strings.Repeat("a.", 126) + "a"} {
		if problems := validation.IsDNS1123Subdomain(Name(owner, "bcdfghjklm")); len(problems) > 0 {
			t.Error(problems)
		}
	}
}

func TestOlderReleasesGetTheirOwnBytes(t *testing.T) {
	const old = `{"spec":{"template":{"$patch":"replace","metadata":{"creationTimestamp":null,"labels":{"metadata":"x"}},"spec":{` +
		`"containers":[{"name":"app","resources":{}}],` +
		`"volumes":[{"ephemeral":{"volumeClaimTemplate":{"metadata":{"creationTimestamp":null},"spec":{"resources":{}}}},"name":"scratch"}]}}}}`
	template, err := parse(old)
	if err != nil {
		t.Fatal(err)
	}
	if data, err := encode(template, true); string(data) != old {
		t.Errorf("got %s and %v", data, err)
	}
}
