package loop

import (
	"errors"
	"net/http"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/informer"
)

// Client reads and writes one kind on the API server, as the loop's account. Errors are the server's own, for
// [k8s.io/apimachinery/pkg/api/errors] to classify, except that a webhook's denial is Forbidden whatever its code.
type Client[T Object] struct {
	loop     *Loop
	source   *informer.Source
	informer *informer.Informer // It is nil for a client that belongs to no [Kind].
	// otherWriters is set if others rightly write the same fields, so that an undone write is no fight.
	otherWriters   bool
	predictRefusal func(Whole) error
}

// Connect gives the loop a client with no cache, so no pass waits for its writes. It may be called at any time.
func Connect[T Object](l *Loop, r Resource[T]) *Client[T] {
	l.check(&r.source)
	return &Client[T]{loop: l, source: &r.source}
}

// API says where the kind is served.
func (c *Client[T]) API() API { return c.source.API() }

func (c *Client[T]) request(method string, key Key, subresource string) kube.Request {
	target := kube.Target{API: c.API(), Namespace: key.Namespace, Name: key.Name, Subresource: subresource}
	return kube.Request{Method: method, Target: target, Accept: c.source.Accept()}
}

func (c *Client[T]) decode(reply kube.Reply) (Object, error) {
	raw, err := kube.Open(reply.Body)
	if err != nil {
		return nil, err
	}
	return c.loop.manager.informers.Decode(c.source, raw)
}

var errNoName = errors.New("an object's name may not be empty")

// Live asks the API server for an object. Found is false, with no error, only if the server says that it does not exist.
func (c *Client[T]) Live(p *Pass, key Key) (object T, found bool, err error) {
	if key.Name == "" {
		return object, false, errNoName
	}
	reply, err := c.loop.asLoop.Do(p.ctx, c.request(http.MethodGet, key, ""))
	if kube.Absent(err) {
		return object, false, nil
	}
	if err != nil {
		return object, false, err
	}
	o, err := c.decode(reply)
	return as[T](o), err == nil, err
}

// Filter narrows a live list.
type Filter struct {
	// Namespace is empty for all.
	Namespace string
	// Labels and Fields are selectors, built by the labels and fields packages.
	Labels, Fields string
	// Limit, if it is not 0, is the most objects that are wanted.
	Limit int
	// PageTimeout, if it is not 0, is how long each page of the list may take. Otherwise that is about a minute.
	PageTimeout time.Duration
}

// LiveEach calls each for what is on the API server now, whatever [Resource.Where] says, without holding
// the whole list. Like the caches it uses the kubeconfig's identity, which may list everything.
func (c *Client[T]) LiveEach(p *Pass, f Filter, each func(T)) error {
	selection := kube.Selection{
		API: c.API(), Namespace: f.Namespace, Labels: f.Labels, Fields: f.Fields, Accept: c.source.Accept(), PageTimeout: f.PageTimeout,
	}
	_, err := c.loop.asManager.List(p.ctx, selection, f.Limit, func(raw kube.Raw) error {
		o, err := c.loop.manager.informers.Decode(c.source, raw)
		if err == nil {
			each(as[T](o))
		}
		return err
	})
	return err
}

// LiveList is [Client.LiveEach] into a slice.
func (c *Client[T]) LiveList(p *Pass, f Filter) ([]T, error) {
	var all []T
	if err := c.LiveEach(p, f, func(o T) { all = append(all, o) }); err != nil {
		return nil, err
	}
	return all, nil
}

// LiveVersion returns the resourceVersion that a list of the kind has now.
func (c *Client[T]) LiveVersion(p *Pass) (string, error) {
	return c.loop.asManager.List(p.ctx, kube.Selection{API: c.API(), Accept: kube.Metadata}, 1, func(kube.Raw) error { return nil })
}

// LiveByList is [Client.Live] for a loop whose account may not get the kind. It is slower.
func (c *Client[T]) LiveByList(p *Pass, key Key) (object T, found bool, err error) {
	err = c.LiveEach(p, Filter{Namespace: key.Namespace, Fields: informer.WithName("", key.Name)}, func(o T) {
		if o.GetName() == key.Name { // An aggregated API may ignore the selector.
			object, found = o, true
		}
	})
	return object, found && err == nil, err
}

// GetJSON reads an API path that has no [Client], such as one of a metrics API, as the loop's account.
// The caller makes sure that names in the path are valid.
func GetJSON[T any](p *Pass, path string, query url.Values) (*T, error) {
	reply, err := p.loop.asLoop.Do(p.ctx, kube.Request{Method: http.MethodGet, Path: path, Query: query})
	if err != nil {
		return nil, err
	}
	answer := new(T)
	return answer, json.Unmarshal(reply.Body, answer)
}
