// Package csrapproving approves a kubelet's request for a client certificate, if RBAC entitles whoever asked.
//
// It never denies: what it does not recognise is left for a person or another approver.
package csrapproving

import (
	"fmt"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/csr"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// A requester may be granted the right later, so the question is put again after half the request's age, within these bounds.
const firstRecheck, maxRecheck = time.Second, 5 * time.Minute

type approver struct {
	requests *loop.Kind[*csr.Request]
	reviews  *loop.Client[*authorizationv1.SubjectAccessReview]
}

// Setup watches CertificateSigningRequests.
func Setup(l *loop.Loop) {
	a := &approver{loop.Watch(l, kinds.CertificateSigningRequests), loop.Connect(l, kinds.SubjectAccessReviews)}
	loop.Reconcile(a.requests, "certificate", a.reconcile)
	loop.Explainer(a.requests, explain)
}

func (a *approver) reconcile(p *loop.Pass, r *csr.Request) error {
	// A request that can never be approved here needs no word, because another approver or a person may take it.
	rights, _ := sufficientRights(r)
	for _, right := range rights {
		allowed, err := a.holds(p, r, right)
		if err != nil {
			return fmt.Errorf("asking whether %q has the right %s: %w", r.Spec.Username, right, err)
		}
		if !allowed {
			continue
		}
		_, err = a.requests.UpdateSubresource(p, r, "approval", func(r *csr.Request) {
			r.Status.Conditions = append(r.Status.Conditions, certv1.CertificateSigningRequestCondition{
				Type: certv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "AutoApproved",
				Message: "The requester may create certificatesigningrequests/" + right,
			})
		})
		return err
	}
	if len(rights) > 0 {
		p.WakeAfter(min(max(p.Now().Sub(r.CreationTimestamp.Time)/2, firstRecheck), maxRecheck))
	}
	return nil
}

// sufficientRights returns the subresources of which the right to create any one gets a request approved.
// If the request is pending and none would, the error says why.
func sufficientRights(r *csr.Request) ([]string, error) {
	if len(r.Status.Certificate) > 0 || csr.Is(r, certv1.CertificateApproved, certv1.CertificateDenied, certv1.CertificateFailed) {
		return nil, nil
	}
	if r.Spec.SignerName != certv1.KubeAPIServerClientKubeletSignerName {
		return nil, fmt.Errorf("requests to the signer %s are never approved automatically", r.Spec.SignerName)
	}
	switch asked, err := csr.Parse(r); {
	case err != nil:
		return nil, err
	case asked.Subject.CommonName == r.Spec.Username:
		return []string{"selfnodeclient", "nodeclient"}, nil
	default:
		return []string{"nodeclient"}, nil
	}
}

func (a *approver) holds(p *loop.Pass, r *csr.Request, right string) (bool, error) {
	question := authorizationv1.SubjectAccessReviewSpec{
		User: r.Spec.Username, UID: r.Spec.UID, Groups: r.Spec.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "create", Group: certv1.GroupName, Version: "*", Resource: "certificatesigningrequests", Subresource: right,
		},
	}
	for key, values := range r.Spec.Extra {
		question.Extra[key] = authorizationv1.ExtraValue(values)
	}
	answer, err := a.reviews.Create(p, &authorizationv1.SubjectAccessReview{Spec: question})
	return err == nil && answer.Status.Allowed, err
}
