package serving

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
)

// mastersGroup is allowed everything by every API server, whatever its authorizers say.
// Not asking lets an administrator take a profile while the API server is down.
const mastersGroup = "system:masters"

// authorizer decides what a caller may do.
type authorizer struct {
	config    Authorization
	api       *apiServer // nil without a kubeconfig
	decisions *answers[bool]
}

func newAuthorizer(config Authorization) (*authorizer, error) {
	for _, pattern := range config.AlwaysAllowPaths {
		if strings.Contains(strings.TrimSuffix(pattern, "*"), "*") {
			return nil, fmt.Errorf("--authorization-always-allow-paths: in %q, * may only come last", pattern)
		}
	}
	api, err := newAPIServer("--authorization-kubeconfig", config.Kubeconfig)
	if err != nil {
		return nil, err
	}
	return &authorizer{config: config, api: api, decisions: newAnswers[bool]()}, nil
}

func (a *authorizer) allows(ctx context.Context, caller user, verb, path string) (bool, error) {
	if isOpen(path, a.config.AlwaysAllowPaths) {
		return true, nil
	}
	return a.grants(ctx, caller, verb, path)
}

// grants reports whether the cluster gives the caller a right. A path that is open to all gives none.
func (a *authorizer) grants(ctx context.Context, caller user, verb, path string) (bool, error) {
	if slices.Contains(caller.groups, mastersGroup) {
		return true, nil
	}
	if a.api == nil {
		return false, nil
	}
	question := authorizationv1.SubjectAccessReviewSpec{
		User: caller.name, UID: caller.uid, Groups: caller.groups, Extra: map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: verb, Path: path},
	}
	for key, values := range caller.extra {
		question.Extra[key] = values
	}
	key, err := json.Marshal(question)
	if err != nil {
		return false, err
	}
	return a.decisions.get(ctx, string(key), func(ctx context.Context) (bool, time.Duration, error) {
		review, err := ask(ctx, a.api, "/apis/authorization.k8s.io/v1/subjectaccessreviews",
			&authorizationv1.SubjectAccessReview{Spec: question})
		if err != nil || !review.Status.Allowed || review.Status.Denied {
			return false, a.config.DeniedTTL, err
		}
		return true, a.config.AllowedTTL, nil
	})
}

// isOpen reports whether one of the patterns covers path. As upstream, it takes them with or without their first slash.
func isOpen(path string, patterns []string) bool {
	path = strings.TrimPrefix(path, "/")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, wild := strings.CutSuffix(strings.TrimPrefix(pattern, "/"), "*")
		return path == prefix || wild && strings.HasPrefix(path, prefix)
	})
}
