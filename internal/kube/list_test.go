package kube

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/minikcm/minikcm/loop/meta"
)

type listReader func(io.Reader, *metav1.ListMeta, func(Raw) error) error

func encodedLists(t testing.TB) (inProtobuf, inJSON []byte) {
	list := &corev1.PodList{
		ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "more"},
		Items:    []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, {ObjectMeta: metav1.ObjectMeta{Name: "b"}}},
	}
	payload, _ := list.Marshal()
	inProtobuf, err := Seal(meta.API{Version: "v1", Kind: "PodList"}, payload)
	if err != nil {
		t.Fatal(err)
	}
	inJSON, _ = json.Marshal(list)
	return inProtobuf, inJSON
}

// A list that is cut off must never pass for a shorter one: its missing objects would count as deleted.
func TestListIsWholeOrAnError(t *testing.T) {
	inProtobuf, inJSON := encodedLists(t)
	for name, c := range map[string]struct {
		body []byte
		read listReader
	}{"protobuf": {inProtobuf, readProtobufList}, "JSON": {inJSON, readJSONList}} {
		for size := range len(c.body) + 1 {
			var meta metav1.ListMeta
			var names []string
			err := c.read(bytes.NewReader(c.body[:size]), &meta, func(raw Raw) error {
				var pod corev1.Pod
				err := raw.Into(&pod)
				names = append(names, pod.Name)
				return err
			})
			whole := slices.Equal(names, []string{"a", "b"}) && meta.ResourceVersion == "7" && meta.Continue == "more"
			if err == nil && !whole || err != nil && size == len(c.body) {
				t.Errorf("%s, %d of %d bytes: got %q, %+v and the error %v", name, size, len(c.body), names, meta, err)
			}
		}
	}
}

func TestWhatIsNotAListIsAnError(t *testing.T) {
	for _, body := range []string{"", "[]", "{}", `{"kind":"Status","status":"Success"}`, "<html>"} {
		if readJSONList(bytes.NewReader([]byte(body)), &metav1.ListMeta{}, func(Raw) error { return nil }) == nil {
			t.Errorf("%q passed for an empty list", body)
		}
	}
}

func TestAnEmptyListNeedsNoItems(t *testing.T) {
	for _, body := range []string{`{"kind":"WidgetList","metadata":{}}`, `{"items":null}`} {
		if err := readJSONList(bytes.NewReader([]byte(body)), &metav1.ListMeta{}, func(Raw) error { return io.EOF }); err != nil {
			t.Errorf("%s gives %v", body, err)
		}
	}
}

func TestAListWhosePagesExpireFailsAndThenComesWhole(t *testing.T) {
	client := clientOf(t, nil, func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case query.Get("limit") == "0":
			_, _ = io.WriteString(w, `{"metadata":{"resourceVersion":"9"},"items":[{},{}]}`)
		case query.Get("continue") == "":
			_, _ = io.WriteString(w, `{"metadata":{"resourceVersion":"7","continue":"empty"},"items":[{}]}`)
		case query.Get("continue") == "empty":
			_, _ = io.WriteString(w, `{"metadata":{"resourceVersion":"7","continue":"late"},"items":[]}`)
		default: // the token that comes with it would go on from another revision
			http.Error(w, `{"kind":"Status","status":"Failure","reason":"Expired","code":410,"metadata":{"continue":"inconsistent"}}`, http.StatusGone)
		}
	})
	for try, want := range []string{"", "9", ""} {
		version, err := client.List(t.Context(), Selection{API: pods}, 0, func(Raw) error { return nil })
		if version != want || apierrors.IsResourceExpired(err) != (want == "") {
			t.Errorf("list %d gives the version %q and %v, want %q", try+1, version, err, want)
		}
	}
}

func FuzzResponses(f *testing.F) {
	inProtobuf, inJSON := encodedLists(f)
	f.Add(inProtobuf)
	f.Add(inJSON)
	f.Fuzz(func(t *testing.T, body []byte) {
		within := func(raw Raw) error {
			if len(raw.Data) > len(body) {
				t.Errorf("an object of %d bytes came out of %d", len(raw.Data), len(body))
			}
			return nil
		}
		_ = readProtobufList(bytes.NewReader(body), &metav1.ListMeta{}, within)
		_ = readJSONList(bytes.NewReader(body), &metav1.ListMeta{}, within)
		_ = readFrame(body, func(_ watch.EventType, raw Raw) error { return within(raw) })
	})
}
