package scene

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/jsonpath"

	"github.com/minikcm/minikcm/test/lab"
)

// Shows checks what a JSONPath template, as kubectl takes it, prints for the object.
func (o Object) Shows(template, want string) func() error {
	return func() error {
		u, err := o.api.Get(context.Background(), o.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		var text strings.Builder
		path := jsonpath.New("").AllowMissingKeys(true)
		if err := path.Parse(template); err != nil {
			return err
		}
		if err := path.Execute(&text, u.Object); err != nil {
			return err
		}
		return lab.Want(text.String() == want, "%.200q for %s of %s %s, not %.200q", text.String(), template, o.GetKind(), o.GetName(), want)
	}
}
