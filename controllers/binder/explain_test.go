package binder

import (
	"testing"

	"github.com/minikcm/minikcm/loop/looptest"
)

func TestExplain(t *testing.T) {
	row := func(name, reference string, objects []string, want ...string) looptest.Row {
		return looptest.Row{Name: name, Check: func(w *looptest.World) {
			w.Stop()
			w.Add(objects...)
			w.ExpectFindings(reference, want...)
		}}
	}
	looptest.Run(t, spec, []looptest.Row{
		row("a class that does not exist is named", pvcRef, []string{looptest.With(pendingPVC, `{spec: {storageClassName: fsat}}`)},
			"no volume fits, and its storage class fsat does not exist"),
		row("another's volume is told of if the PVC names it", pvcRef,
			[]string{looptest.With(pendingPVC, namesPV), looptest.With(freePV, namesOther)},
			"it asks for the volume disk*", "*belongs to the PVC default/other"),
		row("a PVC is lost", pvcRef, []string{looptest.With(pendingPVC, namesPV, `{status: {phase: Lost}}`)}, "it is Lost: its volume disk*"),
		row("a PV has failed", "persistentvolume/disk", []string{looptest.With(freePV, `{status: {phase: Failed, message: no plugin}}`)},
			"it could not be reclaimed: no plugin"),
		row("a PV is released", "persistentvolume/disk", []string{looptest.With(freePV, namesOther, `{status: {phase: Released}}`)},
			"its PVC is gone*"),
	})
}
