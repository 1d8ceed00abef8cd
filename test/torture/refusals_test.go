package torture

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/torture/witness"
)

// A refusal picks one item out of the many that a manager writes.
type refusal struct {
	name      string
	suits     *regexp.Regexp // the manifests that lead to such a write
	operation admissionv1.Operation
	resource  string
	item      *regexp.Regexp // matches the object's JSON
}

const (
	secondPod  = `"(apps.kubernetes.io/pod-index|batch.kubernetes.io/job-completion-index)":"1"`
	firstImage = `"image":"v1"`
	looseImage = `"image":"` + lab.ImageManual + `"`
	nextImage  = `"image":"v2"`
)

var refusals = []refusal{
	newRefusal("create pod 1", "StatefulSet|Index", admissionv1.Create, "pods", secondPod),
	newRefusal("delete pod 1", "StatefulSet|Index", admissionv1.Delete, "pods", secondPod),
	newRefusal("update pod 1", "StatefulSet|Index", admissionv1.Update, "pods", secondPod),
	newRefusal("create pod for node a", "DaemonSet", admissionv1.Create, "pods", `"values":\["trial\d+-a"\]`),
	newRefusal("delete pod on node a", "DaemonSet", admissionv1.Delete, "pods", `"nodeName":"trial\d+-a"`),
	newRefusal("create pod of v2", "Deployment|Set|Controller", admissionv1.Create, "pods", nextImage),
	newRefusal("update stray pod", ".", admissionv1.Update, "pods", `"app":"stray"`),
	newRefusal("update loose pod", "LoosePod", admissionv1.Update, "pods", looseImage),
	newRefusal("delete loose pod", "LoosePod", admissionv1.Delete, "pods", looseImage),
	newRefusal("create ReplicaSet of v2", "Deployment", admissionv1.Create, "replicasets", nextImage),
	newRefusal("update ReplicaSet of v1", "Deployment", admissionv1.Update, "replicasets", firstImage),
	newRefusal("delete ReplicaSet of v1", "Deployment", admissionv1.Delete, "replicasets", firstImage),
	newRefusal("delete revision of v1", "StatefulSet|DaemonSet", admissionv1.Delete, "controllerrevisions", firstImage),
	newRefusal("delete Job of v1", "CronJob", admissionv1.Delete, "jobs", firstImage),
	newRefusal("create claim 1", "StatefulSet", admissionv1.Create, "persistentvolumeclaims", `"name":"data-[^"]*-1"`),
	newRefusal("update claim 1", "StatefulSet", admissionv1.Update, "persistentvolumeclaims", `"name":"data-[^"]*-1"`),
	newRefusal("create scratch claim", "ScratchPod", admissionv1.Create, "persistentvolumeclaims", `"name":"[^"]*-tmp"`),
	newRefusal("update small volume", "smallVolume", admissionv1.Update, "persistentvolumes", `"name":"trial\d+-small"`),
	newRefusal("create IPv6 slice", "Service", admissionv1.Create, "endpointslices", `"addressType":"IPv6"`),
}

func newRefusal(name, suits string, operation admissionv1.Operation, resource, item string) refusal {
	return refusal{name, regexp.MustCompile(suits), operation, resource, regexp.MustCompile(item)}
}

// A webhook refuses the managers one item in each of some trials. The users' own writes pass.
type webhook struct {
	inForce sync.Map // the refusal of each trial that has one
	struck  sync.Map // the name of the refusal that last struck, by trial
}

func (r *rig) newWebhook() *webhook {
	h := &webhook{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(h.serve))
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{lab.OK(tls.X509KeyPair(r.CA.Issue("webhook")))(r.test)}}
	server.StartTLS()
	r.test.Cleanup(server.Close)

	hook := registrationv1.ValidatingWebhook{
		Name: "one-item.lab.example", AdmissionReviewVersions: []string{"v1"}, SideEffects: ptr.To(registrationv1.SideEffectClassNone),
		TimeoutSeconds: ptr.To[int32](longestHang), ClientConfig: registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: r.CA.CertPEM},
		MatchConditions: []registrationv1.MatchCondition{{Name: "by-a-manager", Expression: `request.userInfo.username.startsWith("system:")`}},
	}
	for _, r := range refusals {
		hook.Rules = append(hook.Rules, registrationv1.RuleWithOperations{
			Operations: []registrationv1.OperationType{registrationv1.OperationType(r.operation)},
			Rule:       registrationv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{r.resource}},
		})
	}
	configuration := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "one-item"}, Webhooks: []registrationv1.ValidatingWebhook{hook}}
	lab.OK(r.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(r.test.Context(), configuration, metav1.CreateOptions{}))(r.test)
	return h
}

// refuse puts a refusal in force in a trial, or with no name lifts it.
func (h *webhook) refuse(trial, name string) error {
	if name == "" {
		h.inForce.Delete(trial)
		return nil
	}
	i := slices.IndexFunc(refusals, func(r refusal) bool { return r.name == name })
	if i < 0 {
		return fmt.Errorf("no refusal is named %q", name)
	}
	h.inForce.Store(trial, refusals[i])
	return nil
}

// refusing returns the name of the refusal that is in force in a trial, once it has struck.
func (h *webhook) refusing(trial string) string {
	r, inForce := h.inForce.Load(trial)
	if name, _ := h.struck.Load(trial); inForce && name == r.(refusal).name {
		return r.(refusal).name
	}
	return ""
}

// lifted reports whether a refusal has struck in a trial, and is no longer in force.
func (h *webhook) lifted(trial string) bool {
	_, struck := h.struck.Load(trial)
	return struck && h.refusing(trial) == ""
}

func (h *webhook) serve(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if json.NewDecoder(r.Body).Decode(&review) != nil {
		return // The API server has given up.
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: h.allows(review.Request)}
	if !response.Allowed {
		response.Result = &metav1.Status{Code: http.StatusForbidden, Message: "not this one"}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

func (h *webhook) allows(request *admissionv1.AdmissionRequest) bool {
	trial := witness.TrialIn([]byte(request.Namespace), []byte(request.Name))
	found, inForce := h.inForce.Load(trial)
	if !inForce {
		return true
	}
	r := found.(refusal)
	if r.operation != request.Operation || r.resource != request.Resource.Resource || !r.item.Match(slices.Concat(request.Object.Raw, request.OldObject.Raw)) {
		return true
	}
	h.struck.Store(trial, r.name)
	return false
}
