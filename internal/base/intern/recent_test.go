package intern

import (
	"errors"
	"runtime"
	"strconv"
	"testing"
)

func TestRecentDecodesAgainOnlyWhatIsNewOrGoneOrHasFailed(t *testing.T) {
	var recent Recent[[4]string]
	calls := 0
	get := func(text string, err error) *[4]string {
		value, _ := recent.Get([]byte(text), func() (*[4]string, error) {
			calls++
			return &[4]string{text}, err
		})
		return value
	}
	if first := get("a", nil); get("a", nil) != first || calls != 1 {
		t.Errorf("a repeat has been decoded again, in %d calls", calls)
	}
	runtime.GC()
	get("a", errors.New("damaged"))
	get("a", nil)
	if calls != 3 {
		t.Errorf("after a collection and a failure there have been %d calls, want 3", calls)
	}
	var kept []*[4]string
	for i := range 10 * len(recent.slots) { // These have to share slots.
		kept = append(kept, get(strconv.Itoa(i), nil))
		if kept[i][0] != strconv.Itoa(i) {
			t.Fatalf("%d has been given the value of %s", i, kept[i][0])
		}
	}
}
