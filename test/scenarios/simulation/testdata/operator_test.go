package operator

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/minikcm/minikcm/simtest"
)

func TestDeploy(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	kubeconfig, err := os.ReadFile(os.Getenv("LAB_KUBECONFIG"))
	must(err)
	simulation := simtest.Start(t, kubeconfig)
	client, err := Connect(kubeconfig)
	must(err)
	awaitThree := func(field string) error {
		return wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			count, err := Count(ctx, client, field)
			return count == 3, err
		})
	}

	must(Deploy(t.Context(), client))
	must(awaitThree("readyReplicas"))
	must(simulation.Skip(t.Context(), 11*time.Minute))
	must(awaitThree("availableReplicas"))
	if answer := simulation.Explain(t.Context(), "default", "deployment/web"); !strings.Contains(answer, "3 pods available") {
		t.Errorf("Explain says: %s", answer)
	}
}
