package family

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/internal/pod"
)

func TestPacerDoublesUpToItsLimitAndForgets(t *testing.T) {
	pacer, now := NewPacer(5*time.Second), time.Unix(1_800_000_000, 0)
	var waits []time.Duration
	for i, ranFor := range []time.Duration{0, 0, 0, 0, 0, time.Minute, 0} {
		now = now.Add(ranFor)
		failed, since := &pod.Pod{UID: types.UID(fmt.Sprint(i))}, now
		if ok, at := pacer.Admit("owner", "node", failed, now); !ok {
			now = at
		}
		if ok, _ := pacer.Admit("owner", "node", failed, now); !ok {
			t.Fatalf("pod %d was not admitted when its time came", i)
		}
		waits = append(waits, now.Sub(since))
	}
	if got := fmt.Sprint(waits); got != "[0s 1s 2s 4s 5s 0s 1s]" {
		t.Errorf("waited %s", got)
	}
}
