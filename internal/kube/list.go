package kube

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop/meta"
)

const (
	pageSize = 500
	// throttledPages is how often a list that has begun waits out a 429.
	throttledPages = 5
)

// Selection is the part of a resource that is listed or watched.
type Selection struct {
	API            meta.API
	Namespace      string
	Labels, Fields string
	// Accept is the header to send. Metadata turns into MetadataList where that is needed.
	Accept string
	// PageTimeout, if it is not 0, replaces the usual time limit for each page of a list.
	PageTimeout time.Duration
}

func (s Selection) request() Request {
	query := url.Values{}
	if s.Labels != "" {
		query.Set("labelSelector", s.Labels)
	}
	if s.Fields != "" {
		query.Set("fieldSelector", s.Fields)
	}
	return Request{Method: http.MethodGet, Target: Target{API: s.API, Namespace: s.Namespace}, Query: query, Accept: s.Accept}
}

// List calls each for the objects as they arrive, and returns the list's resourceVersion.
// The list is current: it never comes from a cache that lags. It ends after limit objects, unless that is 0.
//
// Pages can be had only until the next compaction. If that overtakes them, the list fails,
// and the same list comes in one piece next time, so that a slow one cannot start over for ever.
func (c *Client) List(ctx context.Context, s Selection, limit int, each func(Raw) error) (string, error) {
	request := s.request()
	if s.Accept == Metadata {
		request.Accept = MetadataList
	}
	for seen, throttled := 0, 0; ; {
		size := pageSize
		if limit > 0 {
			size = min(size, limit-seen)
		} else if _, overtaken := c.cluster.overtaken.LoadAndDelete(s); overtaken {
			size = 0
		}
		request.Query.Set("limit", strconv.Itoa(size))
		var page metav1.ListMeta
		err := c.stream(ctx, request, cmp.Or(s.PageTimeout, requestTimeout), func(response *http.Response) error {
			read := readJSONList
			if isProtobuf(response) {
				read = readProtobufList
			}
			return read(response.Body, &page, func(raw Raw) error { seen++; return each(raw) })
		})
		if limit == 0 && apierrors.IsResourceExpired(err) {
			c.ListInOnePiece(s)
		}
		if seen > 0 && apierrors.IsTooManyRequests(err) && !Uncertain(err) && throttled < throttledPages {
			throttled++ // Starting over would cost the server more than waiting for this page.
			if timing.Sleep(ctx, BackoffAfter(err, throttled, time.Second, maxRetryAfter)) {
				continue
			}
		}
		if err != nil {
			return "", err
		}
		if page.Continue == "" || limit > 0 && seen >= limit {
			return page.ResourceVersion, nil
		}
		request.Query.Set("continue", page.Continue)
	}
}

// ListInOnePiece makes the next list of a selection do without pages.
func (c *Client) ListInOnePiece(s Selection) { c.cluster.overtaken.Store(s, nil) }

// EachItem calls each for the objects of a reply that is a list.
func EachItem(reply Reply, each func(Raw) error) error {
	read := readJSONList
	if bytes.HasPrefix(reply.Body, []byte(magic)) {
		read = readProtobufList
	}
	return read(bytes.NewReader(reply.Body), &metav1.ListMeta{}, each)
}

// HasItems reports whether a reply is a list with something in it.
func HasItems(reply Reply) (some bool) {
	_ = EachItem(reply, func(Raw) error { // The error only ends the reading.
		some = true
		return io.EOF
	})
	return some
}

func isProtobuf(response *http.Response) bool {
	return strings.HasPrefix(response.Header.Get("Content-Type"), Protobuf)
}

// countingReader tells how far into a message the reader is.
type countingReader struct {
	*bufio.Reader
	offset uint64
	buffer []byte
}

func (r *countingReader) ReadByte() (byte, error) {
	r.offset++
	return r.Reader.ReadByte()
}

// header reads the start of a length-delimited field, the only sort that lists and envelopes have.
func (r *countingReader) header() (protowire.Number, uint64, error) {
	tag, err := binary.ReadUvarint(r)
	if err != nil {
		return 0, 0, cutShort(err)
	}
	number, kind := protowire.DecodeTag(tag)
	if kind != protowire.BytesType {
		return 0, 0, fmt.Errorf("field %d of a list has the wire type %d", number, kind)
	}
	size, err := binary.ReadUvarint(r)
	return number, size, cutShort(err)
}

func (r *countingReader) value(size uint64) (_ []byte, err error) {
	r.offset += size
	r.buffer, err = readSized(r.Reader, r.buffer, size)
	return r.buffer, err
}

// readSized reads size bytes, into buffer if they fit.
func readSized(r io.Reader, buffer []byte, size uint64) ([]byte, error) {
	if size > maxBody {
		return nil, fmt.Errorf("an object of %d bytes is too large", size)
	}
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	_, err := io.ReadFull(r, buffer)
	return buffer, cutShort(err)
}

// cutShort makes sure that a list which breaks off is never taken for a short one.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// listReaders read in large pieces, because HTTP/2 answers each read of 4 KiB or more with a write of its own.
var listReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 64<<10) }}

func readProtobufList(body io.Reader, listMeta *metav1.ListMeta, each func(Raw) error) error {
	const metaField, itemField = 1, 2
	r := &countingReader{Reader: listReaders.Get().(*bufio.Reader)}
	r.Reset(body)
	defer func() {
		r.Reset(nil)
		listReaders.Put(r.Reader)
	}()
	if start, err := r.value(uint64(len(magic))); err != nil || string(start) != magic {
		return errors.Join(errors.New("the list does not start as protobuf does"), err)
	}
	var end uint64 // of the payload, once it has begun
	for end == 0 || r.offset < end {
		number, size, err := r.header()
		if err != nil {
			return err
		}
		if end == 0 && number == envelopePayload {
			end = r.offset + size
			continue
		}
		value, err := r.value(size)
		switch {
		case err != nil || end == 0:
		case number == metaField:
			err = listMeta.Unmarshal(value)
		case number == itemField:
			err = each(Raw{Data: value, Protobuf: true})
		}
		if err != nil {
			return err
		}
	}
	_, _ = io.Copy(io.Discard, r) // Reading the envelope's end keeps the connection usable.
	return nil
}

func readJSONList(body io.Reader, listMeta *metav1.ListMeta, each func(Raw) error) error {
	decoder := json.NewDecoder(body)
	if start, err := decoder.Token(); err != nil || start != json.Delim('{') {
		return errors.Join(errors.New("the list is not a JSON object"), cutShort(err))
	}
	var kind string
	sawItems := false
	for decoder.More() {
		name, err := decoder.Token()
		switch {
		case err != nil:
		case name == "kind":
			err = decoder.Decode(&kind)
		case name == "metadata":
			err = decoder.Decode(listMeta)
		case name == "items":
			sawItems, err = true, readJSONItems(decoder, each)
		default:
			err = decoder.Decode(new(json.RawMessage))
		}
		if err != nil {
			return cutShort(err)
		}
	}
	if _, err := decoder.Token(); err != nil {
		return cutShort(err)
	}
	if !sawItems && !strings.HasSuffix(kind, "List") { // An aggregated API may leave out the items of an empty list.
		return errors.New("the answer is not a list")
	}
	return nil
}

func readJSONItems(decoder *json.Decoder, each func(Raw) error) error {
	if start, err := decoder.Token(); err != nil || start == nil {
		return err
	}
	var item json.RawMessage
	for decoder.More() {
		if err := decoder.Decode(&item); err != nil {
			return err
		}
		if err := each(Raw{Data: item}); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}
