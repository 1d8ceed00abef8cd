package kube

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/watch"
)

// frames lends buffers, so that an idle watch holds none.
var frames = sync.Pool{New: func() any { return new([]byte) }}

// Watch calls opened once the server has accepted the watch, and then each for every event
// after version. It returns nil when the server ends the watch, which it is asked to do after timeout.
func (c *Client) Watch(ctx context.Context, s Selection, version string, timeout time.Duration, opened func(), each func(watch.EventType, Raw) error) error {
	request := s.request()
	request.Query.Set("watch", "true")
	request.Query.Set("allowWatchBookmarks", "true")
	request.Query.Set("resourceVersion", version)
	request.Query.Set("timeoutSeconds", strconv.Itoa(int(timeout.Seconds())))
	deliver := func(kind watch.EventType, raw Raw) error {
		if kind != watch.Error {
			return each(kind, raw)
		}
		if err := raw.failure(); err != nil {
			return err
		}
		return errors.New("the watch reported an error that cannot be read")
	}
	return c.stream(ctx, request, timeout+requestTimeout, func(response *http.Response) error {
		opened()
		if isProtobuf(response) {
			return readProtobufEvents(response.Body, deliver)
		}
		return readJSONEvents(response.Body, deliver)
	})
}

func readProtobufEvents(body io.Reader, each func(watch.EventType, Raw) error) error {
	var size [4]byte
	for {
		if _, err := io.ReadFull(body, size[:]); err != nil {
			return unlessEnd(err)
		}
		buffer := frames.Get().(*[]byte)
		var err error
		*buffer, err = readSized(body, *buffer, uint64(binary.BigEndian.Uint32(size[:])))
		if err == nil {
			err = readFrame(*buffer, each)
		}
		frames.Put(buffer)
		if err != nil {
			return err
		}
	}
}

func readFrame(frame []byte, each func(watch.EventType, Raw) error) error {
	const eventType, eventObject, extensionRaw = 1, 2, 1
	kind, typeErr := field(frame, eventType)
	extension, objectErr := field(frame, eventObject)
	object, rawErr := field(extension, extensionRaw)
	raw, err := Open(object)
	if err := errors.Join(typeErr, objectErr, rawErr, err); err != nil {
		return err
	}
	return each(watch.EventType(kind), raw)
}

func readJSONEvents(body io.Reader, each func(watch.EventType, Raw) error) error {
	for decoder := json.NewDecoder(body); ; {
		var event struct {
			Type   watch.EventType `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		if err := decoder.Decode(&event); err != nil {
			return unlessEnd(err)
		}
		if err := each(event.Type, Raw{Data: event.Object}); err != nil {
			return err
		}
	}
}

func unlessEnd(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
