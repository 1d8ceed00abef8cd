package simulation

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/podrecord"
)

// TestPodsGoThroughARealKubeletsStatuses runs on the real clock. All its pods run at once, so it lasts as long as a short crash loop.
func TestPodsGoThroughARealKubeletsStatuses(t *testing.T) {
	c := bareCluster(t)
	record := readRecord(t)
	scripts := lab.OK(podrecord.Scripts())(t)
	if len(scripts) != len(record.Pods) {
		t.Fatalf("there are %d pods, and %d in the record: docs/testing.md says how to take a new one", len(scripts), len(record.Pods))
	}
	simulate(t, c)
	namespace := c.Namespace(t)

	var running sync.WaitGroup
	for _, script := range scripts {
		running.Go(func() {
			t.Run(script.Pod.Name, func(t *testing.T) {
				want, recorded := record.Pods[script.Pod.Name]
				if !recorded {
					t.Fatal("the record lacks this pod")
				}
				got, err := replay(t.Context(), c, namespace, script, want)
				if err := errors.Join(err, compare(got, want, record)); err != nil {
					t.Errorf("%v\nThe simulation's history is:\n%s", err, got)
				}
			})
		})
	}
	running.Wait()
}

func readRecord(t *testing.T) (record podrecord.Record) {
	lab.Must(t, yaml.UnmarshalStrict(lab.OK(os.ReadFile("testdata/kubelet.yaml"))(t), &record))
	for name, history := range record.Pods {
		record.Pods[name] = masked(history)
	}
	return record
}

// replay takes a pod through its script, and waits for the status and the warnings with which its record ends.
// An endless pod's history is cut there. Any other pod is watched for a while longer, since it must stay as it is.
func replay(ctx context.Context, c *lab.Cluster, ns string, script podrecord.Script, want podrecord.History) (podrecord.History, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*lab.Patience)
	defer cancel()
	recording, err := podrecord.Play(ctx, c.Client, ns, script)
	if err == nil {
		err = recording.Until(ctx, func() bool {
			got := masked(recording.History)
			return slices.Contains(got.Statuses, want.Last()) && slices.Equal(got.Warnings, want.Warnings)
		})
	}
	if err == nil && !script.Endless {
		err = recording.For(ctx, lab.Quiet)
	}
	got := masked(recording.History)
	if err == nil && script.Endless {
		got.Statuses = got.Statuses[:slices.Index(got.Statuses, want.Last())+1]
	}
	return got, err
}
