package kube

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	"google.golang.org/protobuf/encoding/protowire"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/minikcm/minikcm/loop/meta"
)

// Media types, and Accept headers that fall back on JSON.
const (
	JSON         = "application/json"
	Protobuf     = "application/vnd.kubernetes.protobuf"
	AnyEncoding  = Protobuf + "," + JSON
	Metadata     = Protobuf + asMetadata + "," + JSON + asMetadata + "," + JSON
	MetadataList = Protobuf + asMetadata + "List," + JSON + asMetadata + "List," + JSON

	asMetadata = ";g=meta.k8s.io;v=v1;as=PartialObjectMetadata"
	magic      = "k8s\x00"
	// Field numbers of runtime.Unknown, the envelope around each protobuf object.
	envelopePayload = 2
)

// Message is an API type with a protobuf encoding.
type Message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// Raw is one encoded object. Its bytes are valid only during the call that is given it.
type Raw struct {
	Data     []byte
	Protobuf bool
}

// Open takes an object out of its envelope, if it has one.
func Open(body []byte) (Raw, error) {
	envelope, ok := bytes.CutPrefix(body, []byte(magic))
	if !ok {
		return Raw{Data: body}, nil
	}
	payload, err := field(envelope, envelopePayload)
	return Raw{Data: payload, Protobuf: true}, err
}

// Into decodes the object.
func (r Raw) Into(m Message) error {
	if r.Protobuf {
		return m.Unmarshal(r.Data)
	}
	return json.Unmarshal(r.Data, m)
}

// Seal puts an encoded object into the envelope that names its type.
func Seal(api meta.API, payload []byte) ([]byte, error) {
	envelope := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: api.GroupVersion().String(), Kind: api.Kind}, Raw: payload}
	body := make([]byte, len(magic)+envelope.Size())
	copy(body, magic)
	_, err := envelope.MarshalToSizedBuffer(body[len(magic):])
	return body, err
}

// field returns a message's length-delimited field, or nil if it is absent.
func field(message []byte, want protowire.Number) ([]byte, error) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		if number == want && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagSize:])
			return value, nil
		}
		message = message[size:]
	}
	return nil, nil
}

// decodeStatus returns nil if body is not the Status of a failure.
func decodeStatus(body []byte) *apierrors.StatusError {
	raw, err := Open(body)
	if err != nil {
		return nil
	}
	return raw.failure()
}

func (r Raw) failure() *apierrors.StatusError {
	var status metav1.Status
	if r.Into(&status) != nil || status.Status != metav1.StatusFailure {
		return nil
	}
	return &apierrors.StatusError{ErrStatus: status}
}

// Exchange sends an object as JSON, unless it is nil, and returns the one that comes back.
func Exchange[T any](ctx context.Context, c *Client, method string, target Target, object *T) (*T, error) {
	request := Request{Method: method, Target: target}
	if method != http.MethodGet {
		var err error
		request.Body, err = json.Marshal(object)
		if err != nil {
			return nil, err
		}
	}
	reply, err := c.Do(ctx, request)
	if err != nil {
		return nil, err
	}
	answer := new(T)
	if err := json.Unmarshal(reply.Body, answer); err != nil {
		return nil, uncertainError{fmt.Errorf("reading the answer about %s: %w", target.API.Resource, err)}
	}
	return answer, nil
}
