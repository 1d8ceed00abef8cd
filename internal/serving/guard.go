package serving

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"
)

// guard stands before every path of the secure port.
type guard struct {
	authenticator *authenticator
	authorizer    *authorizer
	complaints    rate.Sometimes
}

func newGuard(authentication Authentication, authorization Authorization) (*guard, error) {
	authenticator, err := newAuthenticator(authentication)
	if err != nil {
		return nil, err
	}
	authorizer, err := newAuthorizer(authorization)
	if err != nil {
		return nil, err
	}
	return &guard{authenticator: authenticator, authorizer: authorizer, complaints: rate.Sometimes{Interval: time.Minute}}, nil
}

// A disclosure reports whether the caller of a request may read why checks fail. It may have to ask the API server.
type disclosure func() bool

func withholdReasons() bool { return false }

// routes serves a request that has been authorized.
type routes func(http.ResponseWriter, *http.Request, disclosure)

func (g *guard) protect(next routes) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := g.authenticator.identify(r)
		if err != nil {
			g.log(r.Context(), err)
			refuse(w, http.StatusUnauthorized, "Unauthorized")
			return
		}
		verb, path := strings.ToLower(r.Method), r.URL.Path
		switch allowed, err := g.authorizer.allows(r.Context(), caller, verb, path); {
		case err != nil:
			g.log(r.Context(), err)
			refuse(w, http.StatusInternalServerError, "the API server could not be asked whether this is allowed")
		case !allowed:
			refuse(w, http.StatusForbidden, fmt.Sprintf("forbidden: User %q cannot %s path %q", caller.name, verb, path))
		default:
			next(w, r, func() bool { return g.mayReadReasons(r.Context(), caller) })
		}
	})
}

// mayReadReasons protects errors' texts, which name users, rights and addresses. It asks for the right
// to get /metrics, because stock RBAC lets everybody get the probes themselves.
func (g *guard) mayReadReasons(ctx context.Context, caller user) bool {
	if caller.name == anonymousUser {
		return false
	}
	granted, err := g.authorizer.grants(ctx, caller, "get", "/metrics")
	if err != nil {
		g.log(ctx, err)
	}
	return granted
}

// log keeps causes from the caller, and keeps a stranger from filling the log.
func (g *guard) log(ctx context.Context, err error) {
	logger := klog.FromContext(ctx)
	if errors.Is(err, errCannotAsk) {
		g.complaints.Do(func() { logger.Error(err, "Refusing callers of the secure port") })
	}
	logger.V(3).Info("Refused a caller of the secure port", "err", err)
}
