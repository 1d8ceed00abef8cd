package informer

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	strictjson "sigs.k8s.io/json"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop/meta"
)

// UnknownStatusFields names the fields in statuses that the Go types of the declared caches lack, each with the first object that has it.
// Protobuf has no names for them, so it lists again, as JSON, those kinds in which some unknown field has been seen.
func (f *Factory) UnknownStatusFields(ctx context.Context) (map[meta.Ref][]string, error) {
	found := map[meta.Ref][]string{}
	for _, i := range f.declared {
		if i.source.Partial() || !f.MayLackFields(i.API()) {
			continue
		}
		selection, seen := i.selection, map[string]bool{}
		selection.Accept = kube.JSON
		_, err := f.Reader.List(ctx, selection, 0, func(raw kube.Raw) error {
			o := reflect.New(i.source.wire).Interface().(meta.Object)
			unknown, err := strictjson.UnmarshalStrict(raw.Data, o, strictjson.DisallowUnknownFields)
			for _, problem := range unknown {
				field, ok := errors.AsType[strictjson.FieldError](problem)
				if ok && strings.HasPrefix(field.FieldPath(), "status.") && !seen[field.FieldPath()] {
					seen[field.FieldPath()] = true
					ref := meta.Ref{API: i.API(), Namespace: o.GetNamespace(), Name: o.GetName()}
					found[ref] = append(found[ref], field.FieldPath())
				}
			}
			return err
		})
		if err != nil {
			return found, fmt.Errorf("looking for unknown fields in %s: %w", i.API().GroupResource(), err)
		}
	}
	return found, nil
}
