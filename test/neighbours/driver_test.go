package neighbours

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os/exec"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// A driver is csi-test's mock driver, under the name $NS.example. It keeps its volumes in memory.
type driver struct {
	socket  string
	client  *http.Client
	samples sizes // The driver starts with these volumes.
}

// sizes maps the handles of volumes to their capacities, such as "1Gi".
type sizes map[string]string

func startDriver(s scene.Scene, bin string) *driver {
	s.T.Helper()
	d := &driver{socket: s.Path("csi.sock")}
	cmd := exec.Command(bin, s.Expand("-name=$NS.example"))
	cmd.Env = []string{"CSI_ENDPOINT=" + d.socket}
	launch(s, cmd)

	transport := &http.Transport{
		Protocols: &http.Protocols{},
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, "unix", d.socket)
		},
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	d.client = &http.Client{Transport: transport, Timeout: lab.Patience}
	lab.Within(s.T, lab.Startup, "the CSI driver answers", func() (err error) {
		d.samples, err = d.volumes()
		return err
	})
	return d
}

// holds is a check that the driver has these volumes, and no others than those it started with.
func (d *driver) holds(want sizes) func() error {
	return func() error {
		got, err := d.volumes()
		if err != nil {
			return err
		}
		all := maps.Clone(d.samples)
		maps.Copy(all, want)
		return lab.Want(maps.Equal(got, all), "the volumes %v, not %v", got, all)
	}
}

// A gRPC message follows one byte of flags and four of length.
const frameHeader = 5

// volumes calls CSI's ListVolumes. It speaks gRPC itself, to keep gRPC and CSI out of this module's requirements.
func (d *driver) volumes() (sizes, error) {
	emptyRequest := bytes.NewReader(make([]byte, frameHeader))
	response, err := d.client.Post("http://localhost/csi.v1.Controller/ListVolumes", "application/grpc", emptyRequest)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if response.Trailer.Get("Grpc-Status") != "0" || len(body) < frameHeader {
		return nil, fmt.Errorf("ListVolumes failed, with the header %v and the trailer %v", response.Header, response.Trailer)
	}
	return decodeVolumes(body[frameHeader:]), nil
}

// These are the numbers that the CSI specification gives the fields.
const (
	fieldEntries  protowire.Number = 1 // ListVolumesResponse.entries
	fieldVolume   protowire.Number = 1 // ListVolumesResponse.Entry.volume
	fieldCapacity protowire.Number = 1 // Volume.capacity_bytes
	fieldHandle   protowire.Number = 2 // Volume.volume_id
)

func decodeVolumes(response []byte) sizes {
	found := sizes{}
	for _, entry := range fieldValues(response, fieldEntries) {
		volume := fieldValue(entry, fieldVolume)
		capacity, _ := protowire.ConsumeVarint(fieldValue(volume, fieldCapacity))
		found[string(fieldValue(volume, fieldHandle))] = resource.NewQuantity(int64(capacity), resource.BinarySI).String()
	}
	return found
}

// fieldValue returns the value of a field of a protobuf message, or nil if it is unset.
func fieldValue(message []byte, want protowire.Number) []byte {
	if values := fieldValues(message, want); len(values) > 0 {
		return values[0]
	}
	return nil
}

// fieldValues returns each value of a field of a protobuf message. Strings and messages come without their length.
func fieldValues(message []byte, want protowire.Number) (values [][]byte) {
	for {
		number, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			return values
		}
		value := message[protowire.SizeTag(number):length]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		if number == want {
			values = append(values, value)
		}
		message = message[length:]
	}
}
