package storage

import (
	"testing"

	"github.com/minikcm/minikcm/test/scene"
)

const scratch = `volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {metadata: {labels: {team: blue}, annotations: {note: kept}},
	spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 3Gi}}}}}}]`

func TestEphemeralClaimLivesAsLongAsItsPod(t *testing.T) {
	s := scene.Shared(t)
	s.AddPod("a", scene.PodBody{Spec: scratch})
	s.Await("pvc/a-scratch", "{.spec.resources.requests.storage} "+scene.Label("team")+" "+scene.Annotation("note")+" "+scene.Owners,
		"3Gi blue kept Pod a "+s.Read("pod/a", scene.UID)+" true true")
	s.Delete("pod/a")
	s.AwaitGone("pvc/a-scratch")
}
