// Package csr holds what the loops for CertificateSigningRequests share: reading a request, and each built-in signer's rules.
package csr

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
)

// Request is the API object.
type Request = certv1.CertificateSigningRequest

// Backdate is how long before its issue a built-in signer's certificate is valid, to allow for clocks that are behind.
const Backdate = 5 * time.Minute

// Condition returns a request's condition of a type, if it is true.
func Condition(r *Request, kind certv1.RequestConditionType) (certv1.CertificateSigningRequestCondition, bool) {
	for _, c := range r.Status.Conditions {
		if c.Type == kind && (c.Status == corev1.ConditionTrue || c.Status == "") {
			return c, true
		}
	}
	return certv1.CertificateSigningRequestCondition{}, false
}

// Is reports whether a request has a true condition of one of the types.
func Is(r *Request, kinds ...certv1.RequestConditionType) bool {
	return slices.ContainsFunc(kinds, func(kind certv1.RequestConditionType) bool {
		_, is := Condition(r, kind)
		return is
	})
}

// Parse returns what a request asks for, or why its signer's rules forbid that.
func Parse(r *Request) (*x509.CertificateRequest, error) {
	block, _ := pem.Decode(r.Spec.Request)
	if block == nil || block.Type != "CERTIFICATE REQUEST" {
		return nil, errors.New("the request is not a PEM block of the type CERTIFICATE REQUEST")
	}
	asked, err := x509.ParseCertificateRequest(block.Bytes)
	if err == nil {
		err = asked.CheckSignature()
	}
	if err != nil {
		return nil, fmt.Errorf("the request cannot be used: %w", err)
	}
	for _, check := range rules[r.Spec.SignerName] {
		if err := check(asked, r.Spec.Usages); err != nil {
			return nil, err
		}
	}
	return asked, nil
}

type rule func(*x509.CertificateRequest, []certv1.KeyUsage) error

// The legacy signer has no rules.
var rules = map[string][]rule{
	certv1.KubeAPIServerClientSignerName:        {usedFor(certv1.UsageClientAuth)},
	certv1.KubeAPIServerClientKubeletSignerName: {namesANode, namesNoHost, namesNoPerson, usedFor(certv1.UsageClientAuth, certv1.UsageDigitalSignature)},
	certv1.KubeletServingSignerName:             {namesANode, namesAHost, namesNoPerson, usedFor(certv1.UsageServerAuth, certv1.UsageDigitalSignature)},
}

func unless(holds bool, problem string) error {
	if holds {
		return nil
	}
	return errors.New(problem)
}

func namesANode(r *x509.CertificateRequest, _ []certv1.KeyUsage) error {
	return unless(strings.HasPrefix(r.Subject.CommonName, "system:node:") && slices.Equal(r.Subject.Organization, []string{"system:nodes"}),
		`the subject must have a common name that begins with "system:node:", and the one organization "system:nodes"`)
}

func namesAHost(r *x509.CertificateRequest, _ []certv1.KeyUsage) error {
	return unless(len(r.DNSNames)+len(r.IPAddresses) > 0, "a DNS name or an IP address is required")
}

func namesNoHost(r *x509.CertificateRequest, _ []certv1.KeyUsage) error {
	return unless(len(r.DNSNames)+len(r.IPAddresses) == 0, "DNS names and IP addresses are not allowed")
}

func namesNoPerson(r *x509.CertificateRequest, _ []certv1.KeyUsage) error {
	return unless(len(r.EmailAddresses)+len(r.URIs) == 0, "email addresses and URIs are not allowed")
}

// usedFor requires some usages, and beside them allows only signing and key encipherment.
func usedFor(required ...certv1.KeyUsage) rule {
	return func(_ *x509.CertificateRequest, usages []certv1.KeyUsage) error {
		for _, usage := range required {
			if !slices.Contains(usages, usage) {
				return fmt.Errorf("the usage %q is required", usage)
			}
		}
		for _, usage := range usages {
			if !slices.Contains(required, usage) && usage != certv1.UsageDigitalSignature && usage != certv1.UsageKeyEncipherment {
				return fmt.Errorf("the usage %q is not allowed", usage)
			}
		}
		return nil
	}
}
