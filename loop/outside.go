package loop

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop/meta"
)

// slowCall is how long a call to another system may hold its pass's worker.
const slowCall = time.Second

// Outside names something in another system than the API server, such as a cloud's load balancer.
//
// Its methods give a call to that system what a request has. A write meets the fence, a dry run shows it and does not make it,
// and a delete is in the record. A slow call gives back its worker, a panic fails only the pass, and a call
// that has failed is not made again before the key's retry is due. Of a call's error, only the text is passed on.
type Outside struct {
	// Kind is one word, which plan and the record show in lower case.
	Kind string
	Key
	// Part tells several things of one name apart, if there are any.
	Part string
}

// Read makes a call that changes nothing. A dry run makes it too.
func (o Outside) Read(p *Pass, call func(context.Context) error) error {
	return p.writer.callOutside(o.id(http.MethodGet), func() error { return invoke(p, call) })
}

// Create makes a call that brings the thing into being.
func (o Outside) Create(p *Pass, call func(context.Context) error) error {
	return o.write(p, change{method: http.MethodPost}, call)
}

// Update makes a call that changes the thing.
func (o Outside) Update(p *Pass, call func(context.Context) error) error {
	return o.write(p, change{method: http.MethodPut}, call)
}

// Delete makes a call that removes the thing. Give the pass a reason with [Pass.Because].
func (o Outside) Delete(p *Pass, call func(context.Context) error) error {
	h := harm{reason: p.why, object: CauseAt(o.api(), o.Key).subject}
	h.action = meta.Delete
	return o.write(p, change{method: http.MethodDelete, harm: h}, call)
}

func (o Outside) write(p *Pass, c change, call func(context.Context) error) error {
	c.outside = true
	c.target = kube.Target{API: o.api(), Namespace: o.Namespace, Name: o.Name, Subresource: o.Part}
	c.send = func() (Object, error) {
		if err := errors.Join(p.ctx.Err(), p.loop.cutOff(), p.loop.asLoop.Fence()); err != nil {
			return nil, err
		}
		return nil, p.writer.callOutside(o.id(c.method), func() error { return invoke(p, call) })
	}
	_, err := p.writer.write(c)
	return err
}

func (o Outside) api() API { return API{Kind: o.Kind, Namespaced: o.Namespace != ""} }

func (o Outside) id(method string) string {
	return strings.Join([]string{method, o.Kind, o.Namespace, o.Name, o.Part}, "/")
}

// invoke leaves each failure in doubt, because nothing tells how much of a failed call the other system has carried out.
func invoke(p *Pass, call func(context.Context) error) error {
	if err := panics.Catch(func() error { return call(p.ctx) }); err != nil {
		return kube.InDoubt(outsideError{err})
	}
	return nil
}

// An outsideError hides its cause. A conflict or a 404 in another system must not be taken for a race that the next pass settles.
type outsideError struct{ cause error }

func (e outsideError) Error() string { return e.cause.Error() }

func (e outsideError) Is(target error) bool {
	return errors.Is(target, panics.Err) && errors.Is(e.cause, panics.Err)
}

func (w liveWriter) callOutside(id string, call func() error) error {
	slow := time.AfterFunc(slowCall, w.pass.turn.Yield)
	defer slow.Stop()
	return w.pass.attempt(write{id: func() string { return id }}, call)
}

func (*dryWriter) callOutside(_ string, call func() error) error { return call() }

// RESTConfig is for code that needs client-go, such as a cloud provider. Under --use-service-account-credentials it acts as
// the given account of kube-system, unless that is empty. Its writes meet the fence, but are in neither plan nor the record.
// It works until the manager starts afresh.
func (l *Loop) RESTConfig(account string) *rest.Config { return l.manager.cluster.RESTConfig(account) }
