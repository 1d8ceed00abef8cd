package autoscaler

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func TestRivals(t *testing.T) {
	ps := newPeers()
	aim := func(a *hpa, app string) { ps.noteSelector(a, app, labels.Set{"app": app}.AsSelector()) }
	add := func(name, app string) *hpa {
		a := &hpa{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name)}}
		ps.follow(nil, a)
		aim(a, app)
		return a
	}
	web, twin, db := add("web", "web"), add("twin", "web"), add("db", "db")
	pods := []*pod.Pod{{Meta: &pod.Meta{Namespace: "ns", Labels: labels.Set{"app": "web"}}}}
	expect := func(when, want string) {
		t.Helper()
		if got := fmt.Sprint(ps.rivals(web, pods)); got != want {
			t.Errorf("%s, the rivals are %s, not %s", when, got, want)
		}
	}
	expect("at first", "[twin]")
	aim(db, "web")
	expect("after another target's selector has changed", "[db twin]")
	ps.follow(twin, nil)
	aim(twin, "web")
	expect("after one was deleted during its pass", "[db]")

	before := ps.othersVisited(web)
	ps.noteVisit(db)
	if before || !ps.othersVisited(web) {
		t.Errorf("the others count as visited: %v before their passes, and %v after", before, ps.othersVisited(web))
	}
	for i := range 1000 {
		add(fmt.Sprint(i), "web")
	}
	if found := len(ps.rivals(web, pods)); found != maxRivals+1 {
		t.Errorf("the search went on to %d rivals", found)
	}
}
