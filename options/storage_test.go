package options

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRecyclerTemplates(t *testing.T) {
	const pod = "metadata: {namespace: storage}\nspec:\n  containers: [{name: a}]\n  volumes: [{name: v}]\n"
	for text, want := range map[string]string{
		pod: "",
		"\ufeff" + strings.ReplaceAll(pod, "\n", "\r\n"): "",
		"spec: {containers: [{name: a}]}":                "needs a container and a volume",
		"spec: [":                                        "is not a pod",
	} {
		file := filepath.Join(t.TempDir(), "pod.yaml")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		template, err := readPodTemplate("flag", file)
		if want == "" && (err != nil || template.Namespace != "storage") || want != "" && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}
