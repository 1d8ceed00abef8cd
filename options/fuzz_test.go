package options

import (
	"strings"
	"testing"
)

// Each sort of value reads back what it prints, and refuses the rest in one line.
func FuzzValues(f *testing.F) {
	for _, typed := range []string{"", "true", "0x10", "65536", "1e-46", "NaN", "1h30m", "30", "::1", "10.1.2.3/8, fd00::/56", `"kube:A=1",B = false`, " =true", `",=0"`, "kube:kube:A=true"} {
		f.Add(typed)
	}
	sorts := []func() *value{
		boolean.unused, address.unused, delay.unused, period.unused, count.unused, port.unused, nonNegative[float32]().unused, number[float64]().unused,
		listOf(cidr), listOf(kind[gate]{"gate", parseGate}),
	}
	f.Fuzz(func(t *testing.T, typed string) {
		for _, fresh := range sorts {
			first, second := fresh(), fresh()
			if err := first.Set(typed); err != nil {
				if strings.ContainsAny(err.Error(), "\r\n") {
					t.Errorf("the error %q is not one line", err)
				}
			} else if err := second.Set(first.String()); err != nil || second.String() != first.String() {
				t.Errorf("the %s %q prints as %q, which reads as %q: %v", first.Type(), typed, first, second, err)
			}
		}
	})
}

func listOf[T any](k kind[T]) func() *value { return func() *value { return k.listInto(new([]T)) } }
