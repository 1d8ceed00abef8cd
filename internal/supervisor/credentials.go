package supervisor

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/base/telemetry"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/meta"
)

const (
	// refusalPatience is how long the API server may refuse the kubeconfig's credentials before the file is read again.
	refusalPatience = 15 * time.Second
	expiryNotice    = 30 * 24 * time.Hour
)

var errRefused = errors.New("the API server refuses the credentials of --kubeconfig, or its certificate does not pass that file's CA; " +
	"if they have expired or the CA has changed, renew them (kubeadm certs renew controller-manager.conf)")

const stockUser = "system:kube-controller-manager"

var errMissingRights = errors.New(stockUser + " may not write what the loops write: add --use-service-account-credentials")

// awaitRefusal returns errRefused once the credentials have been refused for refusalPatience, or nil when ctx ends.
func (s *session) awaitRefusal(ctx context.Context) error {
	for timing.Sleep(ctx, 5*time.Second) {
		if refusedFor, _ := s.cluster.Refusal(); refusedFor > refusalPatience {
			return errRefused
		}
	}
	return nil
}

// monitorExpiry publishes when the client certificate expires, and warns once a day if that is soon.
func (s *session) monitorExpiry(ctx context.Context) {
	gauge := telemetry.Gauge(s.config.Metrics,
		"minikcm_client_certificate_expiry_timestamp_seconds", "When the kubeconfig's client certificate expires.")
	for hour := 0; ; hour++ {
		if expiry, known := certificateExpiry(s.rest); known {
			gauge.WithLabelValues().Set(float64(expiry.Unix()))
			if s.config.WarnOfExpiry && time.Until(expiry) < expiryNotice && hour%24 == 0 {
				klog.FromContext(ctx).Error(nil, "The client certificate of --kubeconfig expires soon, or has expired: renew it", "expiry", expiry)
			}
		}
		if !timing.Sleep(ctx, time.Hour) {
			return
		}
	}
}

func certificateExpiry(config *rest.Config) (time.Time, bool) {
	data := config.CertData
	if len(data) == 0 && config.CertFile != "" {
		data, _ = os.ReadFile(config.CertFile) // The transport reports a file that is missing.
	}
	chain, err := certutil.ParseCertsPEM(data)
	if err != nil {
		return time.Time{}, false
	}
	return chain[0].NotAfter, true
}

func (s *session) credentialsProblem() error {
	if refusedFor, _ := s.cluster.Refusal(); refusedFor > 0 {
		return errRefused
	}
	if s.missingRights.Load() {
		return errMissingRights
	}
	return nil
}

// monitorRights catches kubeadm's kubeconfig without --use-service-account-credentials. Stock RBAC lets that
// identity read everything and write next to nothing, so the manager would look healthy and do no work.
func (s *session) monitorRights(ctx context.Context) {
	if s.config.UseServiceAccounts || !slices.ContainsFunc(s.config.Loops, func(l loop.Spec) bool { return l.Account != "" }) {
		return
	}
	// The question is asked until the answer is good, because the rights may yet be granted.
	for attempts := 1; ; attempts++ {
		missing, err := lacksLoopRights(ctx, s.cluster.Unfenced("identity"))
		if err == nil && !missing {
			s.missingRights.Store(false)
			return
		}
		if missing && !s.missingRights.Load() {
			s.missingRights.Store(true)
			klog.FromContext(ctx).Error(errMissingRights, "The loops cannot do their work")
		}
		if !timing.Sleep(ctx, timing.Backoff(attempts, time.Second, time.Minute)) {
			return
		}
	}
}

func lacksLoopRights(ctx context.Context, client *kube.Client) (bool, error) {
	whoami := kube.Target{API: meta.API{Group: authenticationv1.GroupName, Version: "v1", Resource: "selfsubjectreviews"}}
	self, err := kube.Exchange(ctx, client, http.MethodPost, whoami, &authenticationv1.SelfSubjectReview{})
	if err != nil || self.Status.UserInfo.Username != stockUser {
		return false, err
	}
	mayI := kube.Target{API: meta.API{Group: authorizationv1.GroupName, Version: "v1", Resource: "selfsubjectaccessreviews"}}
	review, err := kube.Exchange(ctx, client, http.MethodPost, mayI, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "create", Resource: "pods"}},
	})
	if err != nil {
		return false, err
	}
	return !review.Status.Allowed, nil
}
