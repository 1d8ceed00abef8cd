package loop

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/internal/kube"
)

// write sends a request that answers with the object. On failure it returns base, the object as it was read.
func (c *Client[T]) write(p *Pass, request kube.Request, key Key, base Object, w write) (T, error) {
	reply, err := c.send(p, request, key, base, w)
	if err != nil {
		return as[T](base), err
	}
	written, err := c.decode(reply)
	if err != nil {
		if c.informer != nil {
			c.informer.ExpectUnknown(p.pending, key)
		}
		return as[T](base), err
	}
	if c.informer != nil {
		c.informer.ExpectWritten(p.pending, written)
	}
	if w.change != nil && !c.otherWriters && key.Name != "" { // A review has no name, and stores nothing.
		request.Target.Name = key.Name
		c.watchForFight(p, as[T](written), request.Target, w.change)
	}
	return as[T](written), nil
}

func (c *Client[T]) send(p *Pass, request kube.Request, key Key, base Object, w write) (reply kube.Reply, err error) {
	if err := c.loop.cutOff(c.informer); err != nil {
		return reply, err
	}
	if base != nil {
		request.Owner = firstOwner(base)
		w.warn = func(reason, message string) { c.Warn(p, as[T](base), reason, "%s", message) }
	}
	err = p.attempt(w, func() (err error) {
		reply, err = c.loop.asLoop.Do(p.ctx, request)
		return err
	})
	if err != nil && c.informer != nil && key.Name != "" {
		c.informer.ExpectAfterFailure(p.pending, key, base, err)
	}
	if base != nil && kube.TooLarge(err) { // A status that cannot be written cannot tell of it either.
		w.warn("ObjectTooLarge", fmt.Sprint("It cannot be changed, since it would be too large to store. Make it smaller: ", err))
	}
	return reply, err
}

func firstOwner(o Object) types.UID {
	if owners := o.GetOwnerReferences(); len(owners) > 0 {
		return owners[0].UID
	}
	return ""
}
