package binder

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
)

func FuzzSizeAnnotation(f *testing.F) {
	for _, text := range []string{"", "1Gi", "1.5e9", "1Ei", "-1", "1e-999999999", "1234567890123456789012e999999999"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size, ok := parseSize(text)
		if !ok {
			return
		}
		if again, err := resource.ParseQuantity(size.String()); err != nil || again.Cmp(size) != 0 || size.Sign() < 0 {
			t.Errorf("%q is stored as %s, which reads as %s: %v", text, &size, &again, err)
		}
	})
}
