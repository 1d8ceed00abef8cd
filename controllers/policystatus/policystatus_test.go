package policystatus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	ref   = "validatingadmissionpolicy/small"
	small = `{kind: ValidatingAdmissionPolicy, metadata: {name: small}, spec: {paramKind: {apiVersion: v1, kind: ConfigMap},
		matchConstraints: {resourceRules: [
			{apiGroups: [apps], apiVersions: [v1, ../../api], resources: [deployments, deployments/scale, absent]},
			{apiGroups: ["*"], apiVersions: [v1], resources: [pods]},
			{apiGroups: [batch], apiVersions: ["*"], resources: [jobs]}]}}}`
)

// answering makes a companion that gives the verdicts in turn, and then the last for ever. A nil one stands for the error.
func answering(err error, verdicts ...*verdict) []loop.Spec {
	var calls atomic.Int32
	ask := func(context.Context, func() (question, error)) (verdict, error) {
		if next := verdicts[min(int(calls.Add(1)), len(verdicts))-1]; next != nil {
			return *next, nil
		}
		return verdict{}, err
	}
	return []loop.Spec{{Setup: func(l *loop.Loop) { setup(l, ask) }}}
}

func status(generation int, warnings string) []looptest.Call {
	const fields = `{status: {observedGeneration: %d, typeChecking: {expressionWarnings: [%s]}}}`
	return []looptest.Call{looptest.PatchStatus(ref).With(fields, generation, warnings)}
}

func TestStatus(t *testing.T) {
	faulty := &verdict{Warnings: []warning{{FieldRef: "spec.validations[0].expression", Warning: "undefined field"}}}
	const unchecked = `{fieldRef: spec, warning: "No type check was made: *"}`

	looptest.Run(t, loop.Spec{}, []looptest.Row{{
		Name: "each generation is checked once", Loops: answering(nil, faulty, &verdict{}), Given: []string{small},
		Want: status(1, `{warning: undefined field}`),
		Check: func(w *looptest.World) {
			w.ExpectFindings(ref, "spec.validations[0].expression does not compile: undefined field")
		},
		Then: []looptest.Step{
			{Do: (*looptest.World).Restart, For: time.Minute},
			{Do: func(w *looptest.World) { w.Edit(ref, `{spec: {failurePolicy: Ignore}}`) }, Want: status(2, "")},
		},
	}, {
		Name: "a missing companion is named once", Loops: answering(errNoCompanion, nil), Given: []string{small},
		For: 5 * time.Minute, Want: status(1, unchecked),
		Check: func(w *looptest.World) {
			w.ExpectFindings(ref, "No type check was made: the program minikcm-typecheck*")
		},
	}, {
		Name: "a check that has failed is made again", Loops: answering(errors.New("killed"), nil, nil, &verdict{}), Given: []string{small},
		For: time.Minute, Want: append(status(1, unchecked), status(1, "")...),
	}, {
		Name: "a missing schema is waited for once", Loops: answering(nil, &verdict{LacksSchema: true}), Given: []string{small},
		For:  schemaDelay - time.Second,
		Then: []looptest.Step{{For: 2 * time.Second, Want: status(1, "")}},
	}})
}

func TestTheQuestionHasOnlyTheKindsThatAreNamedOutright(t *testing.T) {
	looptest.Test(t, func(w *looptest.World) {
		w.Handle("GET /openapi/", func(out http.ResponseWriter, r *http.Request) { fmt.Fprintf(out, "%q", r.URL.Path) })
		w.Add(small)
		asked := make(chan question, 1)
		w.Start(loop.Spec{Setup: func(l *loop.Loop) {
			setup(l, func(_ context.Context, gather func() (question, error)) (verdict, error) {
				q, err := gather()
				asked <- q
				return verdict{}, err
			})
		}})
		q := <-asked
		got := fmt.Sprintf("%v %s", q.Kinds, q.Documents)
		const want = `[{apps v1 Deployment deployments true}] map[api/v1:"/openapi/v3/api/v1" apis/apps/v1:"/openapi/v3/apis/apps/v1"]`
		if got != want {
			w.T.Errorf("got  %s\nwant %s", got, want)
		}
	})
}

func TestRunCompanion(t *testing.T) {
	for script, want := range map[string]string{
		"":                             "neither beside the controller manager nor on its PATH",
		`echo '{"LacksSchema": true}'`: "{[] true} <nil>",
		"echo no memory >&2; exit 3":   "exit status 3: no memory",
		"echo garbage":                 "reading the answer",
	} {
		dir := t.TempDir()
		t.Setenv("PATH", dir)
		if script != "" {
			if err := os.WriteFile(filepath.Join(dir, companionName), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		got := fmt.Sprint(runCompanion(t.Context(), func() (question, error) { return question{}, nil }))
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", script, got, want)
		}
	}
}
