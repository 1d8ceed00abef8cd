package kube

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file says what a failed request proves. Much of that shows only in the text of the API server's message.

// uncertainError marks a write that the server may have carried out, or may yet.
type uncertainError struct{ error }

func (e uncertainError) Unwrap() error { return e.error }

// Uncertain reports whether the write that failed with err may have happened all the same.
func Uncertain(err error) bool { return errors.As(err, new(uncertainError)) }

// InDoubt marks the error of a write that may have happened all the same.
func InDoubt(err error) error { return uncertainError{err} }

// Certain returns err without the doubt, for a request that is known not to have been sent again.
func Certain(err error) error {
	if uncertain, ok := errors.AsType[uncertainError](err); ok {
		return uncertain.error
	}
	return err
}

// failure turns a failed response into a StatusError, also where a proxy answered in plain text.
func failure(r Request, response *http.Response, body []byte) error {
	seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32)
	err := decodeStatus(body)
	if err == nil || int(err.ErrStatus.Code) != response.StatusCode {
		text := strings.TrimSpace(string(body[:min(len(body), 256)]))
		err = apierrors.NewGenericServerResponse(response.StatusCode, r.Method, r.Target.API.GroupResource(), r.Target.Name, text, int(seconds), true)
	} else if seconds > 0 {
		err.ErrStatus.Details = cmp.Or(err.ErrStatus.Details, &metav1.StatusDetails{})
		err.ErrStatus.Details.RetryAfterSeconds = int32(seconds)
	}
	status := &err.ErrStatus
	switch {
	case strings.HasPrefix(status.Message, webhookDenial):
		// A webhook may deny with any code. Its 404 or 409 says nothing about the object, nor its 429 or 503 about the server.
		status.Code, status.Reason, status.Details = http.StatusForbidden, metav1.StatusReasonForbidden, nil
	case Refused(err): // Admission comes before storage, so a webhook that cannot be reached leaves no doubt.
	case status.Code >= http.StatusInternalServerError, status.Code == http.StatusRequestTimeout:
		return uncertainError{err}
	}
	return err
}

const (
	webhookDenial  = `admission webhook "`
	webhookFailure = `failed calling webhook "`
	lackOfRights   = `is forbidden: User "`
)

// Refused reports whether admission, validation or a limit on size has turned a write down.
// That is about one object or one namespace, and is no fault of the manager or of the API server.
func Refused(err error) bool {
	if apierrors.IsForbidden(err) {
		return !LacksRights(err)
	}
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || TooLarge(err) ||
		apierrors.IsInternalError(err) && strings.Contains(err.Error(), webhookFailure)
}

// LacksRights tells authorization's Forbidden from admission's.
func LacksRights(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), lackOfRights) && !strings.Contains(err.Error(), webhookDenial)
}

// TooLarge includes the limits of etcd and of its client, which the API server passes on as internal errors.
func TooLarge(err error) bool {
	return apierrors.IsRequestEntityTooLargeError(err) ||
		err != nil && (strings.Contains(err.Error(), "etcdserver: request is too large") || strings.Contains(err.Error(), "message larger than max"))
}

// overloaded reports whether the API server has asked for less. A timeout does not count, since a slow webhook causes those too.
func overloaded(err error) bool { return apierrors.IsTooManyRequests(err) || retryAfter(err) > 0 }

// Absent reports whether err says that an object does not exist. A 404 also comes for a
// resource that is not served, or from a proxy, and that proves nothing about the object.
func Absent(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	return status.ErrStatus.Details != nil && status.ErrStatus.Details.Name != ""
}
