package job

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func TestOnlyAnObjectionToTheStartTimeKeepsTheOldOne(t *testing.T) {
	for path, want := range map[string]bool{"status.startTime": true, "status.active": false, "": false} {
		err := apierrors.NewInvalid(schema.GroupKind{Kind: "Job"}, "work", field.ErrorList{field.Forbidden(field.NewPath(path), "no")})
		if got := refusesStartTime(err); got != want {
			t.Errorf("a refusal of %q: got %t, want %t", path, got, want)
		}
	}
}
