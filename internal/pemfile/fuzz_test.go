package pemfile

import (
	"bytes"
	"encoding/pem"
	"testing"
)

// A bundle reads the same after an editor has been at it, and one that is cut within a block is refused.
func FuzzBundle(f *testing.F) {
	f.Add([]byte("first"), []byte("second"), uint16(40))
	f.Add([]byte{0}, bytes.Repeat([]byte{0xff}, 100), uint16(1))
	f.Fuzz(func(t *testing.T, first, second []byte, cut uint16) {
		const label = "CERTIFICATE"
		last := pem.EncodeToMemory(&pem.Block{Type: label, Bytes: second})
		bundle := append(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: first}), last...)
		edited := append([]byte("\ufeff"), bytes.ReplaceAll(bundle, []byte("\n"), []byte("\r\n  "))...)
		if blocks, err := decode(edited, label); err != nil || len(blocks) != 2 || !bytes.Equal(blocks[0].Bytes, first) || !bytes.Equal(blocks[1].Bytes, second) {
			t.Errorf("%q reads as %v: %v", edited, blocks, err)
		}
		body := len(last) - len("-----BEGIN "+label+"-----\n")
		if short := bundle[:len(bundle)-2-int(cut)%body]; !failsToDecode(short, label) {
			t.Errorf("%q is taken for whole", short)
		}
		if blocks, err := decode(first, label); (err == nil) != (len(blocks) > 0) {
			t.Errorf("%q gives %d blocks, and the error %v", first, len(blocks), err)
		}
	})
}

func failsToDecode(data []byte, label string) bool {
	_, err := decode(data, label)
	return err != nil
}
