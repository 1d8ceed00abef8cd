package csrcleaner

import (
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/controllers/internal/csr"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestCleaning(t *testing.T) {
	const (
		reference = "certificatesigningrequest/node"
		pending   = `{kind: CertificateSigningRequest, metadata: {name: node}}`
	)
	answered := func(condition string, at time.Duration) string {
		return looptest.With(pending, fmt.Sprintf(`{status: {conditions: [{type: %s, status: "True", lastUpdateTime: %q}]}}`, condition, looptest.At(at)))
	}
	issuedAt := func(at time.Duration) string {
		pem := certificate(t, looptest.Epoch.Add(at-csr.Backdate), looptest.Epoch.Add(24*time.Hour))
		return fmt.Sprintf(`{status: {certificate: %s}}`, base64.StdEncoding.EncodeToString(pem))
	}
	deleted := []looptest.Step{{For: 3 * time.Second, Want: []looptest.Call{looptest.Delete(reference)}}}

	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:  "a denied request goes an hour after its answer",
		Given: []string{answered("Denied", -59*time.Minute)},
		For:   59 * time.Second,
		Check: func(w *looptest.World) { w.ExpectFindings(reference, "it will be cleaned up, at the latest") },
		Then:  deleted,
	}, {
		Name:  "a certificate that is issued long after the approval stays for ten minutes, under a new leader too",
		Given: []string{answered("Approved", -2*time.Hour)},
		Then: append([]looptest.Step{
			{Do: func(w *looptest.World) { w.Edit(reference, issuedAt(0)) }, For: 5 * time.Minute},
			{Do: (*looptest.World).Restart, For: 298 * time.Second},
		}, deleted...),
	}, {
		Name:  "a new leader leaves even an old certificate for half a minute, which a plan looks past",
		Given: []string{looptest.With(answered("Approved", -2*time.Hour), issuedAt(-2*time.Hour))},
		For:   29 * time.Second,
		Check: func(w *looptest.World) { w.ExpectPlan(looptest.Delete(reference)) },
		Then:  deleted,
	}})
}
