package migrator

import (
	"fmt"

	migrationv1 "k8s.io/api/storagemigration/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/minikcm/minikcm/loop"
)

func (c *controller) explain(e *loop.Explanation, m *migration) error {
	migrations := c.migrations.Newest()
	switch first := inTurn(migrations.List(""), resourceOf(m)); {
	case succeeded(m):
		e.Add(loop.Finding{Text: "it has succeeded"})
	case hasOutcome(m):
		failure := meta.FindStatusCondition(m.Status.Conditions, string(migrationv1.MigrationFailed))
		e.Add(loop.Finding{Text: "it has failed: " + failure.Message, Advice: "mend the cause, and create another migration"})
	case first.UID != m.UID:
		e.Add(loop.Finding{Text: "it waits for another migration of the same resource", Causes: []loop.Ref{migrations.Ref(first)}})
	default:
		e.Add(loop.Finding{Text: fmt.Sprintf("it stores every object of %s again, up to %d a second", resourceOf(m), batchSize)})
	}
	return nil
}
