package autoscaler

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	v2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	custommetrics "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	externalmetrics "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	resourcemetrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/minikcm/minikcm/loop"
)

// patience is how long the API server is asked to wait for a metrics API.
const patience = "20s"

var errNoValue = errors.New("the metrics API has no value for it")

// source asks the metrics APIs about one target.
type source struct {
	pass      *loop.Pass
	catalog   *loop.Catalog
	namespace string
	selector  labels.Selector
	custom    *customVersion
}

func (s source) ownPods() url.Values { return url.Values{"labelSelector": {s.selector.String()}} }

func get[T any](s source, api schema.GroupVersion, query url.Values, segments ...string) (*T, error) {
	for _, segment := range segments {
		if segment == "" || len(content.IsPathSegmentName(segment)) > 0 {
			return nil, fmt.Errorf("%q is not a valid name", segment)
		}
	}
	query.Set("timeout", patience)
	answer, err := loop.GetJSON[T](s.pass, fmt.Sprintf("/apis/%s/namespaces/%s/%s", api, s.namespace, strings.Join(segments, "/")), query)
	if err != nil {
		return nil, fmt.Errorf("asking %s: %w", api.Group, err)
	}
	return answer, nil
}

// usage returns by pod what one container uses or, for "", all. A pod with a figure missing or below zero has no sample.
func (s source) usage(name corev1.ResourceName, container string) (map[string]sample, error) {
	list, err := get[resourcemetrics.PodMetricsList](s, resourcemetrics.SchemeGroupVersion, s.ownPods(), "pods")
	if err != nil {
		return nil, err
	}
	samples := map[string]sample{}
	for _, item := range list.Items {
		total, found, sound := 0.0, false, true
		for _, c := range item.Containers {
			if amount, given := c.Usage[name]; container == "" || c.Name == container {
				total += milli(amount)
				found = true
				sound = sound && given && amount.Sign() >= 0
			}
		}
		if found && sound {
			samples[item.Name] = sample{total, item.Timestamp.Time, item.Window.Duration}
		}
	}
	return samples, nil
}

func (s source) podValues(metric v2.MetricIdentifier) (map[string]sample, error) {
	values, err := s.customValues(metric, s.ownPods(), "pods", "*")
	samples := map[string]sample{}
	for _, v := range values {
		if v.Value.Sign() >= 0 {
			samples[v.DescribedObject.Name] = sample{value: milli(v.Value)}
		}
	}
	return samples, err
}

func (s source) objectValue(object v2.CrossVersionObjectReference, metric v2.MetricIdentifier) (float64, error) {
	kind := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind()
	offer, served := s.catalog.Find(kind)
	if !served {
		return 0, fmt.Errorf("the API server has no kind %s", kind)
	}
	path := []string{offer.GroupResource().String(), object.Name}
	if offer.GroupKind() == (schema.GroupKind{Kind: "Namespace"}) {
		path = []string{"metrics"} // That means the HPA's own namespace, whichever one the reference names.
	}
	values, err := s.customValues(metric, url.Values{}, path...)
	if err != nil {
		return 0, err
	}
	if len(values) != 1 {
		return 0, fmt.Errorf("the metrics API has %d values for it, not one", len(values))
	}
	return milli(values[0].Value), nil
}

// customValues asks in the version that discovery prefers, and after a 404 in the other. Their answers have the same form in all that is read here.
func (s source) customValues(metric v2.MetricIdentifier, query url.Values, path ...string) ([]custommetrics.MetricValue, error) {
	if err := selectBy(query, "metricLabelSelector", metric); err != nil {
		return nil, err
	}
	api, path := custommetrics.SchemeGroupVersion, append(path, metric.Name)
	var otherVersion string
	api.Version, otherVersion = s.custom.inOrder(s.pass)
	list, err := get[custommetrics.MetricValueList](s, api, query, path...)
	if apierrors.IsNotFound(err) {
		api.Version = otherVersion
		other, otherErr := get[custommetrics.MetricValueList](s, api, query, path...)
		if otherErr == nil || loop.Postponed(otherErr) {
			list, err = other, otherErr
		}
	}
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// customVersion remembers for a minute which version of the custom metrics API discovery prefers.
type customVersion struct {
	mu        sync.Mutex
	preferred string
	expires   time.Time
}

func (c *customVersion) inOrder(p *loop.Pass) (first, second string) {
	const older, newer = "v1beta1", "v1beta2"
	c.mu.Lock()
	defer c.mu.Unlock()
	if !p.Now().Before(c.expires) {
		c.expires = p.Now().Add(time.Minute)
		// The API server answers this itself. After an error, the request for the metric gives the cause.
		if group, err := loop.GetJSON[metav1.APIGroup](p, "/apis/"+custommetrics.GroupName, nil); err == nil {
			c.preferred = group.PreferredVersion.Version
		}
	}
	if c.preferred == older {
		return older, newer
	}
	return newer, older
}

// externalValue asks in lower case, since adapters have never been asked in any other.
func (s source) externalValue(metric v2.MetricIdentifier) (total float64, err error) {
	query := url.Values{}
	if err := selectBy(query, "labelSelector", metric); err != nil {
		return 0, err
	}
	list, err := get[externalmetrics.ExternalMetricValueList](s, externalmetrics.SchemeGroupVersion, query, strings.ToLower(metric.Name))
	if err != nil {
		return 0, err
	}
	if len(list.Items) == 0 {
		return 0, errNoValue
	}
	for _, item := range list.Items {
		total += milli(item.Value)
	}
	return total, nil
}

func selectBy(query url.Values, parameter string, metric v2.MetricIdentifier) error {
	selector, err := metav1.LabelSelectorAsSelector(metric.Selector)
	if err != nil {
		return fmt.Errorf("its selector: %w", err)
	}
	if text := selector.String(); text != "" {
		query.Set(parameter, text)
	}
	return nil
}
