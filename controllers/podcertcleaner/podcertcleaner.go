// Package podcertcleaner deletes each PodCertificateRequest a quarter of an hour after its creation, whatever became of it.
//
// It reads only their metadata. A kubelet makes a new request for each renewal, so they would pile up until their pod goes.
package podcertcleaner

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/served"
	"github.com/minikcm/minikcm/loop"
)

const lifetime = 15 * time.Minute

var api = loop.API{
	Group: "certificates.k8s.io", Version: "v1", Kind: "PodCertificateRequest", Resource: "podcertificaterequests", Namespaced: true,
}

type request = metav1.PartialObjectMetadata

// Setup watches PodCertificateRequests, and reconciles each one when it appears and when it expires.
func Setup(l *loop.Loop) {
	requests := served.Watch(l, loop.Metadata(api), "v1beta1", "v1alpha1")
	l.ReportWithoutAccount()
	served.Reconcile(l, requests, "pod_certificate_request_cleaner", reconcile)
	served.Explainer(requests, explain)
}

func reconcile(p *loop.Pass, requests *loop.Kind[*request], r *request) error {
	switch {
	case loop.Terminating(r):
		return nil
	case p.Now().Before(expiryOf(r)):
		p.WakeAt(expiryOf(r))
		return nil
	default:
		return requests.Delete(p.Because("Expired", loop.Itself, "it has been kept for as long as such requests are"), r)
	}
}

func expiryOf(r *request) time.Time { return r.CreationTimestamp.Add(lifetime) }
