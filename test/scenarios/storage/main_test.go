// Package storage covers PVs, PVCs, VolumeAttachments and ResourceClaims.
package storage

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
