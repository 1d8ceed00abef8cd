package binder

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	pvcRef, pvRef = "persistentvolumeclaim/data", "persistentvolume/disk"

	pendingPVC = `{kind: PersistentVolumeClaim, metadata: {name: data}, spec: {resources: {requests: {storage: 2Gi}}}, status: {phase: Pending}}`
	freePV     = `{kind: PersistentVolume, metadata: {name: disk}, spec: {capacity: {storage: 2Gi}}, status: {phase: Available}}`
	fastClass  = `{kind: StorageClass, metadata: {name: fast}, provisioner: example.com}`

	inFast      = `{spec: {storageClassName: fast}}`
	tooSmall    = `{spec: {capacity: {storage: 1Gi}}}`
	namesPV     = `{spec: {volumeName: disk}}`
	namesPVC    = `{spec: {claimRef: {namespace: default, name: data, uid: persistentvolumeclaim-data}}}`
	namesOther  = `{spec: {claimRef: {namespace: default, name: other}}}`
	isBound     = `{status: {phase: Bound}}`
	isReleased  = `{status: {phase: Released}}`
	isAvailable = `{status: {phase: Available}}`
)

var (
	spec     = loop.Spec{Setup: Config{SyncPeriod: 15 * time.Second, DynamicProvisioning: true}.Setup}
	boundPV  = looptest.With(freePV, namesPVC, isBound)
	boundPVC = looptest.With(pendingPVC, namesPV, isBound, `{metadata: {annotations: {pv.kubernetes.io/bind-completed: "yes"}}}`)
	binding  = []looptest.Call{
		looptest.Update(pvRef).With(namesPVC), looptest.UpdateStatus(pvRef).With(isBound),
		looptest.Update(pvcRef).With(namesPV), looptest.UpdateStatus(pvcRef).With(isBound),
	}
)

func add(objects ...string) func(*looptest.World) {
	return func(w *looptest.World) { w.Add(objects...) }
}

func findings(reference string, want ...string) func(*looptest.World) {
	return func(w *looptest.World) { w.ExpectFindings(reference, want...) }
}

func named(name string) string { return `{metadata: {name: ` + name + `}}` }

func TestBinding(t *testing.T) {
	looptest.Run(t, spec, []looptest.Row{{
		Name:  "a PVC takes the smallest PV that fits",
		Given: []string{pendingPVC, freePV, looptest.With(freePV, named("big"), `{spec: {capacity: {storage: 9Gi}}}`)},
		Want:  binding,
		Check: findings(pvcRef),
	}, {
		Name: "a PVC is told why no PV fits, and is bound as soon as one comes",
		Given: []string{
			pendingPVC, looptest.With(freePV, named("small"), tooSmall), looptest.With(freePV, named("taken"), namesOther),
		},
		Want:  []looptest.Call{looptest.Event(pvcRef, "FailedBinding")},
		Check: findings(pvcRef, "no volume fits, and it has no storage class*", "the volume small (1Gi): it is too small"),
		Then:  []looptest.Step{{Do: add(freePV), Want: binding}},
	}, {
		Name:  "a binding that a crash left half done is completed",
		Given: []string{pendingPVC, boundPV},
		Want:  binding[2:],
	}, {
		Name:  "a PVC that names a PV waits for it",
		Given: []string{looptest.With(pendingPVC, namesPV)},
		Check: findings(pvcRef, "it asks for the volume disk*"),
		Then:  []looptest.Step{{Do: add(freePV), Want: binding}},
	}, {
		Name:  "a PVC does not get a named PV that belongs to another",
		Given: []string{looptest.With(pendingPVC, namesPV), looptest.With(freePV, namesOther)},
		Want:  []looptest.Call{looptest.Warning(pvcRef, "FailedBinding")},
	}, {
		Name:  "a PVC does not get a named PV that is too small",
		Given: []string{looptest.With(pendingPVC, namesPV), looptest.With(freePV, tooSmall)},
		Want:  []looptest.Call{looptest.Warning(pvcRef, "VolumeMismatch")},
	}, {
		Name:  "a PVC that is being deleted gets no PV",
		Given: []string{looptest.With(pendingPVC, `{metadata: {deletionTimestamp: "2000-01-01T00:00:00Z", finalizers: [a/b]}}`), freePV},
	}, {
		Name:  "a PVC whose PV is gone is lost, and recovers when it is back",
		Given: []string{boundPVC},
		Want:  []looptest.Call{looptest.UpdateStatus(pvcRef).With(`{status: {phase: Lost}}`), looptest.Warning(pvcRef, "ClaimLost")},
		Then:  []looptest.Step{{Do: add(boundPV), Want: binding[3:]}},
	}, {
		Name:  "a PVC that names what no PV can be called is lost",
		Given: []string{looptest.With(boundPVC, `{spec: {volumeName: a/b}}`)},
		Want:  []looptest.Call{looptest.UpdateStatus(pvcRef).With(`{status: {phase: Lost}}`), looptest.Warning(pvcRef, "ClaimLost")},
	}, {
		Name: "a PVC whose PV only the cache lacks is not lost",
		Then: []looptest.Step{{For: time.Minute, Do: func(w *looptest.World) {
			w.HoldWatch("persistentvolume")
			w.Add(boundPV, boundPVC)
		}}},
	}})
}

func TestProvisioning(t *testing.T) {
	const annotated = `{metadata: {annotations: {volume.kubernetes.io/storage-provisioner: %s}}}`
	fastPVC := looptest.With(pendingPVC, inFast)
	handOver := []looptest.Call{looptest.Update(pvcRef).With(annotated, "example.com"), looptest.Event(pvcRef, "ExternalProvisioning")}

	looptest.Run(t, spec, []looptest.Row{{
		Name:  "a PVC gets the default class, and is handed to its provisioner",
		Given: []string{pendingPVC, looptest.With(fastClass, `{metadata: {annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`)},
		Want:  append(handOver, looptest.Update(pvcRef).With(inFast)),
		Check: findings(pvcRef, "no volume fits, and it waits for the provisioner example.com"),
	}, {
		Name:  "a PVC waits for a class that is missing",
		Given: []string{fastPVC},
		Want:  []looptest.Call{looptest.Warning(pvcRef, "ProvisioningFailed")},
		Then:  []looptest.Step{{Do: add(fastClass), Want: handOver}},
	}, {
		Name:  "nothing is provisioned if that is turned off",
		Loops: []loop.Spec{{Setup: Config{SyncPeriod: time.Minute}.Setup}},
		Given: []string{fastPVC, fastClass},
	}, {
		Name:  "an in-tree provisioner without a CSI driver provisions nothing",
		Given: []string{fastPVC, looptest.With(fastClass, `{provisioner: kubernetes.io/no-provisioner}`)},
		Want:  []looptest.Call{looptest.Warning(pvcRef, "ProvisioningFailed")},
	}, {
		Name:  "late binding waits for the scheduler, and says so in each sync period",
		Given: []string{fastPVC, looptest.With(fastClass, `{volumeBindingMode: WaitForFirstConsumer}`), looptest.With(freePV, inFast)},
		Want:  []looptest.Call{looptest.Event(pvcRef, "WaitForFirstConsumer")},
		Check: findings(pvcRef, "its class fast binds only when*", "*it would fit"),
		Then: []looptest.Step{{
			Do:  add(`{kind: Pod, metadata: {name: web}, spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}`),
			For: 13 * time.Second,
		}, {
			For: 2 * time.Second, Want: []looptest.Call{looptest.Event(pvcRef, "WaitForPodScheduled")},
		}, {
			Do: func(w *looptest.World) {
				w.Edit(pvcRef, `{metadata: {annotations: {volume.kubernetes.io/selected-node: worker}}}`)
			},
			Want: handOver,
		}},
	}})
}

func TestReleasing(t *testing.T) {
	policy := func(name string) string { return `{spec: {persistentVolumeReclaimPolicy: ` + name + `}}` }
	release, failure := looptest.UpdateStatus(pvRef).With(isReleased), looptest.UpdateStatus(pvRef).With(`{status: {phase: Failed}}`)

	looptest.Run(t, spec, []looptest.Row{{
		Name:  "a PV is released when its PVC goes",
		Given: []string{boundPV, boundPVC},
		Then:  []looptest.Step{{Do: func(w *looptest.World) { w.Delete(pvcRef) }, Want: []looptest.Call{release}}},
	}, {
		Name: "a PV whose PVC only the cache lacks is kept, and is released even if the cache never shows the PVC",
		Then: []looptest.Step{{For: time.Minute, Do: func(w *looptest.World) {
			w.HoldWatch("persistentvolumeclaim")
			w.Add(boundPVC, boundPV)
		}}, {
			Do: func(w *looptest.World) { w.Delete(pvcRef) }, For: 15 * time.Second, Want: []looptest.Call{release},
		}},
	}, {
		Name: "a PV whose PVC took another is free again",
		Given: []string{
			looptest.With(boundPV, `{metadata: {annotations: {pv.kubernetes.io/bound-by-controller: "yes"}}}`),
			looptest.With(pendingPVC, `{spec: {volumeName: another}}`),
		},
		Want: []looptest.Call{looptest.Update(pvRef).With(`{spec: {claimRef: null}}`), looptest.UpdateStatus(pvRef).With(isAvailable)},
	}, {
		Name:  "a PV that its PVC cannot take is reported on both",
		Given: []string{looptest.With(boundPV, tooSmall), pendingPVC},
		Want: []looptest.Call{
			looptest.Warning(pvRef, "VolumeMismatch"), looptest.Warning(pvcRef, "VolumeMismatch"), looptest.Event(pvcRef, "FailedBinding"),
		},
	}, {
		Name:  "a PV whose claimRef can name no PVC is not released",
		Given: []string{looptest.With(boundPV, `{spec: {claimRef: {name: a/b}}}`)},
		Want:  []looptest.Call{looptest.Warning(pvRef, "FailedBinding")},
	}, {
		Name:  "a PV that nobody will delete fails",
		Given: []string{looptest.With(boundPV, policy("Delete"))},
		Want:  []looptest.Call{release, failure, looptest.Warning(pvRef, "VolumeFailedDelete")},
	}, {
		Name: "an in-tree PV is handed to its CSI driver",
		Given: []string{looptest.With(boundPV, isReleased, policy("Delete"),
			`{metadata: {finalizers: [kubernetes.io/pv-controller], annotations: {pv.kubernetes.io/provisioned-by: kubernetes.io/gce-pd}}}`)},
		Want: []looptest.Call{
			looptest.Update(pvRef).With(`{metadata: {finalizers: [], annotations: {pv.kubernetes.io/migrated-to: pd.csi.storage.gke.io}}}`),
		},
	}})
}

func TestPVCsWhoseBindingIsRefusedBackOffAndAreTold(t *testing.T) {
	looptest.Test(t, func(w *looptest.World) {
		w.Add(freePV, pendingPVC, looptest.With(pendingPVC, named("second")))
		w.Refuse(looptest.Write(pvRef))
		w.Start(spec)
		w.Advance(time.Minute)
		w.Expect(
			looptest.Update(pvRef).Failing().Between(5, 24), looptest.Event("persistentvolumeclaim", "FailedBinding").AtLeast(0),
			looptest.Warning(pvcRef, "FailedBinding"), looptest.Warning("persistentvolumeclaim/second", "FailedBinding"),
		)
		w.Heal()
		w.Advance(time.Minute)
		if bound := w.Count(looptest.UpdateStatus("persistentvolumeclaim").With(isBound)); bound != 1 {
			t.Errorf("%d PVCs were bound to the one PV", bound)
		}
		if failed := w.Metric("minikcm_loop_passes_total", "result=error"); failed > 0 {
			t.Errorf("%v passes count as failures of the loop, which would fire its alarm", failed)
		}
	})
}

func TestARefusedBindingKeepsNoOtherPVCWaiting(t *testing.T) {
	for name, c := range map[string]struct {
		others  []string
		refused looptest.Call
	}{
		"for its tenant": {nil, looptest.Update(pvRef).With(`{spec: {claimRef: {namespace: slow}}}`)},
		"for its PV":     {[]string{looptest.With(freePV, named("spare"))}, looptest.Update(pvRef)},
	} {
		t.Run(name, func(t *testing.T) {
			looptest.Test(t, func(w *looptest.World) {
				w.Add(freePV, looptest.With(pendingPVC, `{metadata: {namespace: slow}}`))
				w.Add(c.others...)
				w.Refuse(c.refused)
				w.Start(spec)
				w.Advance(10 * time.Second)
				w.Add(pendingPVC)
				w.Advance(time.Second)
				w.ExpectObject(pvcRef, isBound)
			})
		})
	}
}
