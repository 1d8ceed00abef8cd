package revision

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// recorded are the hashes that each release's kube-controller-manager gave testdata/template.json, at first and after two collisions.
var recorded = map[int]struct{ byValue, byData [2]string }{
	31: {[2]string{"6668d98fcd", "5f9477f44d"}, [2]string{"7df64c4d5d", "7df64c4d5b"}},
	32: {[2]string{"69677954", "69549444bd"}, [2]string{"7df64c4d5d", "7df64c4d5b"}},
	33: {[2]string{"67f74f5767", "974c9b7cc"}, [2]string{"7df64c4d5d", "7df64c4d5b"}},
	34: {[2]string{"64b7bbcd5c", "888db7bf5"}, [2]string{"5fc7b44b48", "5fc7b44b4b"}},
	37: {[2]string{"6849b8db4", "645985979d"}, [2]string{"5fc7b44b48", "5fc7b44b4b"}},
	// For these two, the hashes by value were worked out with those releases' k8s.io/api, which encodes a template as 1.34's does.
	35: {[2]string{"b7b7895f4", "6b7789dbb4"}, [2]string{"5fc7b44b48", "5fc7b44b4b"}},
	36: {[2]string{"86d7cfb66c", "6fbf7dfb45"}, [2]string{"5fc7b44b48", "5fc7b44b4b"}},
}

// richTemplate has a value in each struct to which a release has added a field, bar those of alpha features.
func richTemplate(t *testing.T) *corev1.PodTemplateSpec {
	data, err := os.ReadFile("testdata/template.json")
	if err != nil {
		t.Fatal(err)
	}
	template := &corev1.PodTemplateSpec{}
	if err := json.Unmarshal(data, template); err != nil {
		t.Fatal(err)
	}
	return template
}

func TestHashesAreUpstreamsInEveryRelease(t *testing.T) {
	template := richTemplate(t)
	for minor, want := range recorded {
		for i, collisions := range []*int32{nil, new(int32(2))} {
			if got := ByValue.Hash(template, minor, collisions); got != want.byValue[i] {
				t.Errorf("1.%d, by value, case %d: got %s, want %s", minor, i, got, want.byValue[i])
			}
			if got := ByData.Hash(template, minor, collisions); got != want.byData[i] {
				t.Errorf("1.%d, by data, case %d: got %s, want %s", minor, i, got, want.byData[i])
			}
		}
	}
}

func TestPodsMatchTheirOwnTemplateAndNoOther(t *testing.T) {
	template, edited := richTemplate(t), richTemplate(t)
	edited.Spec.Containers[0].Env = edited.Spec.Containers[0].Env[1:]
	check := func(hashing Hashing, hashes [2]string) {
		t.Helper()
		pods := map[string]int{hashes[0]: 3, hashes[1]: 1, "stranger": 5}
		if got := hashing.Matching(template, nil, pods); !slices.Equal(got, []string{hashes[1], hashes[0]}) {
			t.Errorf("of %v, got %v", pods, got)
		}
		if got := hashing.Matching(edited, nil, pods); len(got) > 0 {
			t.Errorf("%v match another template", got)
		}
	}
	for _, hashes := range recorded {
		check(ByValue, hashes.byValue)
		check(ByData, hashes.byData)
	}
	firstRelease := [2]string{"56d669c4f5", "5759d5676f"}
	check(ByValue, firstRelease)
	check(ByData, firstRelease)
}
