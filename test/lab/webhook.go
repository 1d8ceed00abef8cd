package lab

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// Webhook is an admission webhook for the managers' writes in some namespaces. It fails closed. The test's own writes pass it by.
type Webhook struct {
	Namespaces     []string
	Operation      registrationv1.OperationType
	Resource       string // "*/*" is every resource and subresource.
	TimeoutSeconds int32
	Review         Review

	calls, waiting atomic.Int64
}

// Review returns a JSON patch, which may be empty, or the reason for a denial.
// Its context ends when the API server gives up, or when the webhook is removed.
type Review func(context.Context) (patch string, denial error)

// Hang is the review of a webhook that takes connections and never answers.
func Hang(ctx context.Context) (string, error) {
	<-ctx.Done()
	return "", ctx.Err()
}

// Deny is the review of a webhook that refuses everything.
func Deny(context.Context) (string, error) { return "", errors.New("this namespace is frozen") }

// Calls is how many writes the webhook has been asked about.
func (h *Webhook) Calls() int { return int(h.calls.Load()) }

// Waiting is how many writes the webhook has not answered yet.
func (h *Webhook) Waiting() int { return int(h.waiting.Load()) }

const (
	byAManager = `request.userInfo.username == "system:kube-controller-manager" ||
		request.userInfo.username.startsWith("system:serviceaccount:kube-system:")`
	// A namespace selector lets every cluster-scoped object through to the webhook.
	inANamespace = `has(request.namespace) && request.namespace != ""`
	probePath    = "/probe"
)

// Admit serves a webhook on loopback, and returns once each of the cluster's API servers calls it.
func (c *Cluster) Admit(h *Webhook) (remove func()) {
	ctx, cancel := context.WithCancel(c.ctx)
	server := httptest.NewUnstartedServer(http.HandlerFunc(h.serve))
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	server.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(c.CA.Issue("webhook")))}}
	server.StartTLS()
	context.AfterFunc(c.ctx, server.Close)

	name := fmt.Sprint("webhook-", c.serial.Add(1))
	hook := c.registration(name, server.URL, h.Operation, h.Resource)
	hook.TimeoutSeconds = &h.TimeoutSeconds
	hook.MatchConditions = []registrationv1.MatchCondition{
		{Name: "by-a-manager", Expression: byAManager},
		{Name: "in-a-namespace", Expression: inANamespace},
	}
	hook.NamespaceSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: h.Namespaces},
	}}
	// An API server takes up a configuration as a whole, so a second webhook in it shows when the first is in force.
	probe := c.registration(name+"-probe", server.URL+probePath, registrationv1.Create, "configmaps")
	probe.ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"probe": name}}

	configurations := c.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	must(configurations.Create(c.ctx, &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Webhooks: []registrationv1.MutatingWebhook{hook, probe},
	}, metav1.CreateOptions{}))
	c.awaitProbe(name, true)
	return sync.OnceFunc(func() {
		check(configurations.Delete(c.ctx, name, metav1.DeleteOptions{}))
		c.awaitProbe(name, false)
		cancel()
	})
}

func (c *Cluster) registration(name, url string, operation registrationv1.OperationType, resource string) registrationv1.MutatingWebhook {
	return registrationv1.MutatingWebhook{
		Name: name + ".lab.example", AdmissionReviewVersions: []string{"v1"}, SideEffects: ptr.To(registrationv1.SideEffectClassNone),
		ClientConfig: registrationv1.WebhookClientConfig{URL: &url, CABundle: c.CA.CertPEM},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{operation},
			Rule:       registrationv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource}},
		}},
	}
}

// awaitProbe waits until every API server agrees on whether a webhook is in force.
func (c *Cluster) awaitProbe(name string, inForce bool) {
	clients := []kubernetes.Interface{c.Client}
	for _, peer := range c.peers {
		clients = append(clients, peer.client)
	}
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"probe": name}}}
	for _, client := range clients {
		check(Poll(Patience, func() error {
			_, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(c.ctx, probe, metav1.CreateOptions{DryRun: []string{"All"}})
			denied := err != nil && strings.Contains(err.Error(), "denied the request")
			return Want(inForce && denied || !inForce && err == nil, "the probe of %s end with the error %v", name, err)
		}))
	}
}

func (h *Webhook) serve(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	body, err := io.ReadAll(r.Body)
	if err != nil || json.Unmarshal(body, &review) != nil {
		return // The API server has given up.
	}
	judge := Deny
	if r.URL.Path != probePath {
		judge = h.Review
		h.calls.Add(1)
		h.waiting.Add(1)
		defer h.waiting.Add(-1)
	}
	patch, denial := judge(r.Context())
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: denial == nil}
	switch {
	case denial != nil:
		response.Result = &metav1.Status{Code: http.StatusForbidden, Message: denial.Error()}
	case patch != "":
		response.Patch, response.PatchType = []byte(patch), ptr.To(admissionv1.PatchTypeJSONPatch)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}
