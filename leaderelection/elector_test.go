package leaderelection

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/internal/kube"
)

func lease(holder, version string, seconds int32) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{ResourceVersion: version},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: &seconds, RenewTime: &metav1.MicroTime{Time: time.Unix(1, 0)}},
	}
}

func TestTheWaitRunsOnOurOwnClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &Elector{config: Config{Identity: "us"}}
		for _, step := range []struct {
			name string
			seen *coordinationv1.Lease
			want time.Duration
		}{
			{"a renewal that looks ancient", lease("rival", "1", 15), 15 * time.Second},
			{"no change", lease("rival", "1", 15), 14 * time.Second},
			{"the holder's own duration", lease("rival", "2", 60), 60 * time.Second},
			{"deleted under its holder", nil, 59 * time.Second},
			{"released", lease("", "3", 1), 0},
			{"ours", lease("us", "4", 15), 0},
		} {
			e.observe(step.seen)
			if max(time.Until(e.freeAt), 0) != step.want {
				t.Errorf("%s: the wait is %v, not %v", step.name, time.Until(e.freeAt), step.want)
			}
			<-time.After(time.Second)
		}
	})
}

func TestTheFenceClosesByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &Elector{}
		before := e.Fence()
		e.writeUntil.Store(new(time.Now().Add(10 * time.Second)))
		during := e.Fence()
		<-time.After(10 * time.Second)
		if after := e.Fence(); before == nil || during != nil || after == nil {
			t.Errorf("before the term %v, during it %v, after it %v", before, during, after)
		}
	})
}

func TestANoteIsTrustedOnlyFromTheLastHolder(t *testing.T) {
	released := lease("", "1", 1)
	released.Annotations = map[string]string{noteKey: stamp(released) + "pods=5"}
	releasedAgain := released.DeepCopy()
	releasedAgain.Spec.RenewTime = &metav1.MicroTime{Time: time.Unix(2, 0)}
	taken := released.DeepCopy()
	taken.Spec.HolderIdentity = new("upstream")
	if a, b, c := noteOf(released), noteOf(releasedAgain), noteOf(taken); a != "pods=5" || b != "" || c != "" {
		t.Errorf("the notes are %q, %q and %q", a, b, c)
	}
}

func TestAVacantLeaseIsLeftForItsPreferredHolder(t *testing.T) {
	for _, row := range []struct {
		coordinated       bool
		holder, preferred string
		want              time.Duration
	}{
		{true, "", "older", preferencePatience},
		{true, "us", "older", preferencePatience},
		{true, "rival", "older", 15*time.Second + preferencePatience},
		{true, "", "us", 0},
		{true, "", "", 0},
		{false, "", "older", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			e, seen := &Elector{config: Config{Identity: "us", Coordinated: row.coordinated}}, lease(row.holder, "1", 15)
			seen.Spec.PreferredHolder = &row.preferred
			e.observe(seen)
			if got := max(time.Until(e.freeAt), 0); got != row.want {
				t.Errorf("%+v: the wait is %v", row, got)
			}
			<-time.After(row.want)
			e.observe(seen)
			if time.Now().Before(e.freeAt) {
				t.Errorf("%+v: the wait began again, though nothing changed", row)
			}
		})
	}
}

func TestOnlyATermThatOutlastsItsLeaseIsOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &Elector{config: Config{LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second}}
		standby := e.Overdue()
		e.writeUntil.Store(new(time.Now().Add(e.config.RenewDeadline)))
		<-time.After(35 * time.Second)
		tolerated := e.Overdue()
		<-time.After(time.Second)
		if late := e.Overdue(); standby != nil || tolerated != nil || late == nil {
			t.Errorf("as a standby %v, after 35 s %v, after 36 s %v", standby, tolerated, late)
		}
	})
}

func TestADescriptionIsTrustedOnlyFromTheHolder(t *testing.T) {
	held := lease("us", "1", 1)
	(&Elector{config: Config{Identity: "us", Description: "minikcm"}}).describe(held)
	taken := held.DeepCopy()
	taken.Spec.HolderIdentity = new("upstream")
	if ours, theirs := DescriptionOf(held), DescriptionOf(taken); ours != "minikcm" || theirs != "" {
		t.Errorf("the descriptions are %q and %q", ours, theirs)
	}
}

func TestATermThatIsRegainedHasANewAcquireTime(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body)
	}))
	defer echo.Close()
	cluster, err := kube.Connect(&rest.Config{Host: echo.URL}, kube.Options{Metrics: prometheus.NewRegistry()})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	config := Config{Namespace: "kube-system", Name: "lease", Identity: "us", RenewDeadline: time.Minute}
	e := New(config, cluster.Unfenced("test"), prometheus.NewRegistry())
	e.lease = lease("us", "1", 15)
	first := time.Unix(1, 0)
	e.lease.Spec.AcquireTime = &metav1.MicroTime{Time: first}
	if err := e.renew(t.Context()); err != nil || !e.lease.Spec.AcquireTime.Time.Equal(first) {
		t.Errorf("a renewal gives %v, and the time %v", err, e.lease.Spec.AcquireTime)
	}
	if err := e.take(t.Context()); err != nil || !e.lease.Spec.AcquireTime.After(first) {
		t.Errorf("a new term gives %v, and the time %v", err, e.lease.Spec.AcquireTime)
	}
}
