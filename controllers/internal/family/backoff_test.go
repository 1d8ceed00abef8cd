package family

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func TestFailureBackoffDoublesUpToItsLimitAndForgets(t *testing.T) {
	backoff, now := NewFailureBackoff(5*time.Second), time.Unix(1_800_000_000, 0)
	var waits []time.Duration
	for i, ranFor := range []time.Duration{0, 0, 0, 0, 0, time.Minute, 0} {
		now = now.Add(ranFor)
		failed, since := &pod.Pod{UID: types.UID(fmt.Sprint(i)), Meta: &pod.Meta{}}, now
		if ok, at := backoff.Admit("owner", "node", failed, now); !ok {
			now = at
		}
		if ok, _ := backoff.Admit("owner", "node", failed, now); !ok {
			t.Fatalf("pod %d was not admitted when its time came", i)
		}
		waits = append(waits, now.Sub(since))
	}
	if got := fmt.Sprint(waits); got != "[0s 1s 2s 4s 5s 0s 1s]" {
		t.Errorf("waited %s", got)
	}
}

func TestANewLeaderReplacesNoPodSoonerThanTheOldOneWould(t *testing.T) {
	old, now := NewFailureBackoff(time.Minute), time.Unix(1_800_000_000, 500_000_000)
	for failures := range 10 {
		created := metav1.NewTime(now).Rfc3339Copy()
		fresh := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: types.UID(fmt.Sprint(failures)), CreationTimestamp: created}}
		old.Mark(fresh, "owner", "node", now)
		failed := pod.Project(fresh)
		_, want := old.Admit("owner", "node", failed, now)
		_, got := NewFailureBackoff(time.Minute).Admit("owner", "node", failed, now)
		if failures > 1 && (got.Before(want) || got.After(want.Add(time.Second))) {
			t.Errorf("after %d failures the new leader waits until %v, and the old one until %v", failures, got, want)
		}
		if want.After(now) {
			now = want
			old.Admit("owner", "node", failed, now)
		}
	}
}

func TestFailureBackoffIgnoresACountThatIsNone(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	for _, text := range []string{"", "many", "-3", "99999999999999999999"} {
		failed := &pod.Pod{UID: "pod", Created: now, Meta: &pod.Meta{Annotations: map[string]string{pod.FailuresAnnotation: text}}}
		if ok, at := NewFailureBackoff(time.Minute).Admit("owner", "node", failed, now); !ok {
			t.Errorf("%q holds the pod until %v", text, at)
		}
	}
}
