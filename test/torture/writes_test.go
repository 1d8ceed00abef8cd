package torture

import (
	"fmt"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

// TestEveryWrite repeats each flow once for each write of its clean run and each blow.
func TestEveryWrite(t *testing.T) {
	t.Parallel()
	for _, b := range sample("blows", 1, []blow{stop, loseReply, landLate}) {
		t.Run(string(b), func(t *testing.T) {
			t.Parallel()
			strikeEveryWrite(newRig(t), b)
		})
	}
}

func strikeEveryWrite(r *rig, b blow) {
	m, disturb := r.start(lab.Subject()), undisturbed
	if b == stop {
		disturb = func() func(func()) {
			return func(halted func()) {
				halted()
				m.Kill()
				m = r.start(lab.Subject())
			}
		}
	}
	for _, clean := range r.cleanRuns(r.test, sample("flows to strike", 3, flows)) {
		r.test.Run(clean.flow.name, func(t *testing.T) {
			var batch []*run
			for i := range clean.script.written() {
				batch = append(batch, clean.again(fmt.Sprint(i+1), b, i+1))
			}
			batch = sample(t.Name(), 6, batch)
			r.play(t, batch, disturb)
			countBlows(t, batch)
		})
	}
	r.conclude()
}

// countBlows fails a batch that has tested nothing. A run may need fewer writes than the clean one, and so escape.
func countBlows(t *testing.T, batch []*run) {
	played, struck := 0, 0
	for _, u := range batch {
		if u.trial != nil {
			played++
		}
		if u.script.struck() {
			struck++
		}
	}
	if t.Logf("%d of %d runs were struck", struck, played); struck == 0 && played > 1 {
		t.Error("no blow was dealt")
	}
}
