package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	discoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

const magic = "k8s\x00"

// synthetic stands in for an API server at sizes that a real one cannot hold on a small machine. It keeps objects
// as protobuf, lists and watches them, and stores what is written without checking it. It takes no patch.
type synthetic struct {
	groups map[string][]discoveryv2.APIResourceDiscovery

	mu      sync.Mutex
	changed *sync.Cond
	version int
	tables  map[string]*table // by resource
}

type table struct {
	objects []*stored // nil where one was deleted
	at      map[string]int
	log     []*stored // changes since the first watch
	watched bool
}

type stored struct {
	namespace, name, event string
	version                int
	meta, rest             []byte // the object's field 1, and its others
}

func newSynthetic() *synthetic {
	s := &synthetic{groups: map[string][]discoveryv2.APIResourceDiscovery{}, tables: map[string]*table{}, version: 1}
	s.changed = sync.NewCond(&s.mu)
	return s
}

// offer puts a namespaced resource of version v1 into discovery. Any other is served too, but not announced.
func (s *synthetic) offer(group, kind string) {
	s.groups[group] = append(s.groups[group], discoveryv2.APIResourceDiscovery{
		Resource: strings.ToLower(kind) + "s", Scope: discoveryv2.ScopeNamespace, Verbs: []string{"get", "list", "watch", "delete"},
		ResponseKind: &metav1.GroupVersionKind{Group: group, Version: "v1", Kind: kind},
	})
}

func (s *synthetic) table(resource string) *table {
	if s.tables[resource] == nil {
		s.tables[resource] = &table{at: map[string]int{}}
	}
	return s.tables[resource]
}

func field(number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

func sealed(payload []byte) []byte { return append([]byte(magic), field(2, payload)...) }

func (s *synthetic) add(resource string, object interface{ Marshal() ([]byte, error) }) {
	s.put(resource, must(object.Marshal()))
}

func (s *synthetic) put(resource string, encoded []byte) *stored {
	_, _, size := protowire.ConsumeField(encoded)
	var partial metav1.PartialObjectMetadata
	check(partial.Unmarshal(encoded[:size]))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	if partial.ResourceVersion = strconv.Itoa(s.version); partial.UID == "" {
		partial.UID = types.UID(fmt.Sprintf("%036d", s.version))
	}
	t, key := s.table(resource), partial.Namespace+"/"+partial.Name
	o := &stored{partial.Namespace, partial.Name, "MODIFIED", s.version, must(partial.Marshal()), encoded[size:]}
	if _, known := t.at[key]; !known {
		t.at[key], t.objects, o.event = len(t.objects), append(t.objects, nil), "ADDED"
	}
	t.objects[t.at[key]] = o
	s.announce(t, o)
	return o
}

func (s *synthetic) announce(t *table, o *stored) {
	if t.watched {
		t.log = append(t.log, o)
		s.changed.Broadcast()
	}
}

// view is the part of a resource that a request is about, and the form in which it wants it.
type view struct {
	resource, namespace, name string
	none, metadata            bool
}

func viewOf(r *http.Request) (v view) {
	path := strings.Split(r.URL.Path, "/")[3:]
	if strings.HasPrefix(r.URL.Path, "/apis/") {
		path = path[1:]
	}
	if len(path) > 2 && path[0] == "namespaces" {
		v.namespace, path = path[1], path[2:]
	}
	if v.resource = path[0]; len(path) > 1 {
		v.name = path[1]
	}
	if selector := r.URL.Query().Get("fieldSelector"); selector != "" {
		name, byName := strings.CutPrefix(selector, "metadata.name=")
		v.name, v.none = name, !byName
	}
	v.metadata = strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata")
	return v
}

// of returns nil for an object that is out of view.
func (v view) of(o *stored) []byte {
	switch {
	case o == nil || v.none || v.namespace != "" && v.namespace != o.namespace || v.name != "" && v.name != o.name:
		return nil
	case v.metadata:
		return o.meta
	default:
		return slices.Concat(o.meta, o.rest)
	}
}

func (s *synthetic) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/api" || r.URL.Path == "/apis" {
		s.discover(w, r.URL.Path == "/api")
		return
	}
	if r.URL.Path == "/version" {
		_, _ = io.WriteString(w, `{"major":"1","minor":"34","gitVersion":"v1.34.3"}`)
		return
	}
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	v := viewOf(r)
	switch body, isObject := bytes.CutPrefix(must(io.ReadAll(r.Body)), []byte(magic)); {
	case r.URL.Query().Has("watch"):
		s.watch(w, r, v)
	case r.URL.Query().Has("limit"):
		s.list(w, r, v)
	case v.resource == "events":
	case isObject:
		var envelope runtime.Unknown
		check(envelope.Unmarshal(body))
		_, _ = w.Write(sealed(view{}.of(s.put(v.resource, envelope.Raw))))
	default:
		s.serveOne(w, r.Method, v)
	}
}

func (s *synthetic) serveOne(w http.ResponseWriter, method string, v view) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, key := s.table(v.resource), v.namespace+"/"+v.name
	i, known := t.at[key]
	if !known || method == http.MethodPatch {
		w.WriteHeader(http.StatusNotImplemented)
		return
	}
	_, _ = w.Write(sealed(v.of(t.objects[i])))
	if method == http.MethodDelete {
		gone := *t.objects[i]
		s.version++
		gone.event, gone.version, t.objects[i] = "DELETED", s.version, nil
		delete(t.at, key)
		s.announce(t, &gone)
	}
}

func (s *synthetic) discover(w http.ResponseWriter, core bool) {
	list := discoveryv2.APIGroupDiscoveryList{TypeMeta: metav1.TypeMeta{Kind: "APIGroupDiscoveryList"}}
	for _, name := range slices.Sorted(maps.Keys(s.groups)) {
		if core == (name == "") {
			list.Items = append(list.Items, discoveryv2.APIGroupDiscovery{
				ObjectMeta: metav1.ObjectMeta{Name: name}, Versions: []discoveryv2.APIVersionDiscovery{{Version: "v1", Resources: s.groups[name]}},
			})
		}
	}
	_ = json.NewEncoder(w).Encode(list)
}

func (s *synthetic) list(w http.ResponseWriter, r *http.Request, v view) {
	limit := must(strconv.Atoi(r.URL.Query().Get("limit")))
	next, _ := strconv.Atoi(r.URL.Query().Get("continue"))
	s.mu.Lock()
	t := s.table(v.resource)
	t.watched = true
	meta, items := metav1.ListMeta{ResourceVersion: strconv.Itoa(s.version)}, []byte{}
	for ; next < len(t.objects) && limit > 0; next++ {
		if item := v.of(t.objects[next]); item != nil {
			items, limit = append(items, field(2, item)...), limit-1
		}
	}
	if next < len(t.objects) {
		meta.Continue = strconv.Itoa(next)
	}
	s.mu.Unlock()
	_, _ = w.Write(sealed(append(field(1, must(meta.Marshal())), items...)))
}

func (s *synthetic) watch(w http.ResponseWriter, r *http.Request, v view) {
	after := must(strconv.Atoi(r.URL.Query().Get("resourceVersion")))
	defer context.AfterFunc(r.Context(), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.changed.Broadcast()
	})()
	for sent := 0; http.NewResponseController(w).Flush() == nil && r.Context().Err() == nil; {
		s.mu.Lock()
		t := s.table(v.resource)
		for sent == len(t.log) && r.Context().Err() == nil {
			s.changed.Wait()
		}
		news := t.log[sent:]
		s.mu.Unlock()
		for _, o := range news {
			if sent++; o.version > after && v.of(o) != nil {
				frame := append(field(1, []byte(o.event)), field(2, field(1, sealed(v.of(o))))...)
				_, _ = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
			}
		}
	}
}
