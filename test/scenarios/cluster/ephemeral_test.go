package cluster

import (
	"testing"
)

const scratch = `volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {metadata: {labels: {team: blue}, annotations: {note: kept}},
	spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 3Gi}}}}}}]`

func TestStorageEphemeralClaimLivesAsLongAsItsPod(t *testing.T) {
	s := shared(t)
	s.pod("a", pod{spec: scratch})
	s.await("pvc/a-scratch", "{.spec.resources.requests.storage} "+label("team")+" "+annotation("note")+" "+owner, "3Gi blue kept Pod a "+s.read("pod/a", uid)+" true true")
	s.remove("pod/a")
	s.awaitGone("pvc/a-scratch")
}
