package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"log"
	"net/http"
	"net/url"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	protobuf   = runtime.ContentTypeProtobuf
	asMetadata = protobuf + ";g=meta.k8s.io;v=v1;as=PartialObjectMetadata"
	magic      = "k8s\x00"
)

type client struct {
	host string
	http *http.Client
}

// An observer is told of an event. The object's bytes are valid only during the call.
type observer func(path, event, name string, object []byte)

func (c *client) send(method, path, accept string, body []byte) io.ReadCloser {
	request := must(http.NewRequest(method, c.host+path, bytes.NewReader(body)))
	request.Header.Set("Accept", accept)
	request.Header.Set("Content-Type", protobuf)
	response := must(c.http.Do(request)) //nolint:bodyclose // The caller closes it.
	if response.StatusCode >= http.StatusBadRequest {
		log.Fatalf("%s %s: %s: %q", method, path, response.Status, must(io.ReadAll(response.Body)))
	}
	return response.Body
}

// write sends an object, unless that is nil, and reads the answer without decoding it.
func (c *client) write(method, path string, object interface{ Marshal() ([]byte, error) }) {
	var body []byte
	if object != nil {
		body = append([]byte(magic), must((&runtime.Unknown{Raw: must(object.Marshal())}).Marshal())...)
	}
	answer := c.send(method, path, protobuf, body)
	defer answer.Close()
	must(io.Copy(io.Discard, answer))
}

// follow lists a path in pages, as a manager does, and then watches it in the background.
func (c *client) follow(path string, onlyMetadata bool, observe observer) {
	listAs, watchAs := protobuf, protobuf
	if onlyMetadata {
		listAs, watchAs = asMetadata+"List", asMetadata
	}
	const resourceVersion, continueToken = 2, 3
	var listMeta []byte
	for first := true; first || len(field(listMeta, continueToken)) > 0; first = false {
		page := c.send(http.MethodGet, path+"?limit=500&continue="+url.QueryEscape(string(field(listMeta, continueToken))), listAs, nil)
		listMeta = readList(bufio.NewReader(page), func(item []byte) { observe(path, "ADDED", nameOf(item), item) })
		check(page.Close())
	}
	go func() {
		// The server ends a watch that falls behind.
		for version := string(field(listMeta, resourceVersion)); ; {
			stream := c.send(http.MethodGet, path+"?watch=true&allowWatchBookmarks=true&resourceVersion="+version, watchAs, nil)
			readEvents(bufio.NewReader(stream), func(event string, object []byte) {
				version = versionOf(object)
				observe(path, event, nameOf(object), object)
			})
			check(stream.Close())
		}
	}()
}

// readList holds one item at a time, and returns the list's metadata.
func readList(r *bufio.Reader, each func(item []byte)) (listMeta []byte) {
	const payload, metadata = 2, 1
	header := func() (protowire.Number, int) {
		number, _ := protowire.DecodeTag(must(binary.ReadUvarint(r)))
		return number, int(must(binary.ReadUvarint(r)))
	}
	must(r.Discard(len(magic)))
	number, left := header()
	for ; number != payload; number, left = header() {
		must(r.Discard(left))
	}
	var value []byte
	for left > 0 {
		number, size := header()
		left -= protowire.SizeTag(number) + protowire.SizeBytes(size)
		value = slices.Grow(value[:0], size)[:size]
		must(io.ReadFull(r, value))
		if number == metadata {
			listMeta = slices.Clone(value)
		} else {
			each(value)
		}
	}
	must(io.Copy(io.Discard, r))
	return listMeta
}

func readEvents(r *bufio.Reader, each func(event string, object []byte)) {
	const eventType, eventObject, raw = 1, 2, 1
	var size [4]byte
	var frame []byte
	for {
		if _, err := io.ReadFull(r, size[:]); err != nil {
			return
		}
		length := int(binary.BigEndian.Uint32(size[:]))
		frame = slices.Grow(frame[:0], length)[:length]
		must(io.ReadFull(r, frame))
		event, object := string(field(frame, eventType)), payloadOf(field(frame, eventObject, raw))
		if event == "ERROR" {
			log.Fatalf("a watch has failed: %q", object)
		}
		each(event, object)
	}
}

func versionOf(object []byte) string { return string(field(object, 1, 6)) }

func payloadOf(envelope []byte) []byte { return field(envelope[len(magic):], 2) }

func nameOf(object []byte) string { return string(field(object, 1, 1)) }

// field follows field numbers down into a message.
func field(message []byte, path ...protowire.Number) []byte {
	for _, number := range path {
		var found []byte
		eachField(message, number, func(value []byte) { found = value })
		message = found
	}
	return message
}

func eachField(message []byte, want protowire.Number, each func([]byte)) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		check(protowire.ParseError(size))
		if number == want && kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			each(value)
		}
		message = message[size:]
	}
}
