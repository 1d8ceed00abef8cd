package inspect

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

type apiService struct {
	Spec struct {
		Service *struct{ Namespace, Name string }
	}
	Status struct{ Conditions []metav1.Condition }
}

// observeAPIs tells of the aggregated APIs that do not answer.
func observeAPIs(l *loop.Loop) {
	everyKind := loop.WatchAll(l, func(*loop.Kind[loop.Object], loop.Object, loop.Object) {})
	aggregated := func(k *loop.Kind[loop.Object], o loop.Object) bool {
		const servedLocally = "kube-aggregator.kubernetes.io/automanaged"
		return k.API().GroupResource().String() == "apiservices.apiregistration.k8s.io" && o.GetLabels()[servedLocally] == ""
	}
	everyKind.Explainer(aggregated, func(e *loop.Explanation, _ *loop.Kind[loop.Object], o loop.Object) error {
		api, err := loop.GetJSON[apiService](e.Pass, "/apis/apiregistration.k8s.io/v1/apiservices/"+o.GetName(), nil)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(api.Status.Conditions, func(c metav1.Condition) bool {
			return c.Type == "Available" && c.Status != metav1.ConditionTrue
		})
		if i < 0 {
			return nil
		}
		down := api.Status.Conditions[i]
		finding := loop.Finding{
			Text: sentence("it is not available, so no namespace can finish its deletion", down.Reason, down.Message), Stuck: true,
			Advice: "bring its server back or, if that is gone for good: kubectl delete apiservice " + o.GetName(),
		}
		if service := api.Spec.Service; service != nil && down.Reason != "ServiceNotFound" {
			finding.Causes = []loop.Ref{{API: kinds.Services.API(), Namespace: service.Namespace, Name: service.Name}}
		}
		e.Add(finding)
		return nil
	})
}
