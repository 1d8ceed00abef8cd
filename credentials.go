package minikcm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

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

// watchCredentials warns daily of a certificate that is about to expire. It returns when ctx ends or the credentials are refused.
func (s *session) watchCredentials(ctx context.Context) error {
	const period, periodsPerHour = 5 * time.Second, 720
	gauge := telemetry.Gauge(s.metrics, "minikcm_client_certificate_expiry_timestamp_seconds", "When the kubeconfig's client certificate expires.")
	for tick := 0; ; tick++ {
		if tick%periodsPerHour == 0 {
			if expiry, known := certificateExpiry(s.rest); known {
				gauge.WithLabelValues().Set(float64(expiry.Unix()))
				if !s.guest && time.Until(expiry) < expiryNotice && tick%(24*periodsPerHour) == 0 {
					klog.FromContext(ctx).Error(nil, "The client certificate of --kubeconfig expires soon, or has expired: renew it", "expiry", expiry)
				}
			}
		}
		if lasted, _ := s.cluster.Refusal(); lasted > refusalPatience {
			return errRefused
		}
		if !timing.Sleep(ctx, period) {
			return nil
		}
	}
}

func certificateExpiry(config *rest.Config) (time.Time, bool) {
	data := config.CertData
	if len(data) == 0 && config.CertFile != "" {
		data, _ = os.ReadFile(config.CertFile) // the transport reports a file that is missing
	}
	chain, err := certutil.ParseCertsPEM(data)
	if err != nil {
		return time.Time{}, false
	}
	return chain[0].NotAfter, true
}

func (s *session) credentialsProblem() error {
	if lasted, _ := s.cluster.Refusal(); lasted > 0 {
		return errRefused
	}
	return ptr.Deref(s.misfit.Load(), nil)
}

// checkIdentity catches kubeadm's kubeconfig without --use-service-account-credentials. Stock RBAC lets that
// identity read everything and write next to nothing, so the manager would look healthy and do no work.
func (s *session) checkIdentity(ctx context.Context) {
	if s.config.UseServiceAccounts || !slices.ContainsFunc(s.config.Loops, func(l loop.Spec) bool { return l.Account != "" }) {
		return
	}
	for failures := 1; ; failures++ {
		misfit, err := lacksLoopRights(ctx, s.cluster.Unfenced("identity"))
		if err == nil && misfit == nil {
			s.misfit.Store(nil)
			return
		}
		pause := timing.Backoff(failures, time.Second, time.Minute) // the rights may yet be granted
		if misfit != nil && s.misfit.Swap(&misfit) == nil {
			klog.FromContext(ctx).Error(misfit, "The loops cannot do their work")
		}
		if !timing.Sleep(ctx, pause) {
			return
		}
	}
}

func lacksLoopRights(ctx context.Context, client *kube.Client) (misfit, err error) {
	const stockUser = "system:kube-controller-manager"
	whoami := kube.Target{API: meta.API{Group: authenticationv1.GroupName, Version: "v1", Resource: "selfsubjectreviews"}}
	self, err := kube.Exchange(ctx, client, http.MethodPost, whoami, &authenticationv1.SelfSubjectReview{})
	if err != nil || self.Status.UserInfo.Username != stockUser {
		return nil, err
	}
	mayI := kube.Target{API: meta.API{Group: authorizationv1.GroupName, Version: "v1", Resource: "selfsubjectaccessreviews"}}
	review, err := kube.Exchange(ctx, client, http.MethodPost, mayI, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "create", Resource: "pods"}},
	})
	if err != nil || review.Status.Allowed {
		return nil, err
	}
	return fmt.Errorf("%s may not write what the loops write: add --use-service-account-credentials", stockUser), nil
}
