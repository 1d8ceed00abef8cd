package loop

import "time"

// A cache can lag, so a loop asks the API server before it destroys something because of what a cache shows.
// If the server disagrees, the loop cannot count on being woken: an informer that has to list again never
// reports what came and went in the meantime. The methods in this file therefore ask for another pass themselves.

// recheckAfter is how soon that pass comes. A loop that needs it sooner calls [Pass.WakeAfter] as well.
const recheckAfter = 30 * time.Second

// Recheck asks for another pass in half a minute. It is for a state that may end without any change that would wake the key.
func (p *Pass) Recheck() { p.WakeAfter(recheckAfter) }

// Confirm gets an object from the API server, and reports whether holds is true of it. Found is false if it does not exist.
// If holds is false, the key gets another pass later.
func (c *Client[T]) Confirm(p *Pass, key Key, holds func(live T, found bool) bool) (bool, error) {
	live, found, err := c.Live(p, key)
	return confirmed(p, err == nil && holds(live, found), err)
}

// ConfirmByList is [Client.Confirm] for a loop whose account may not get the kind. It is slower.
func (c *Client[T]) ConfirmByList(p *Pass, key Key, holds func(live T, found bool) bool) (bool, error) {
	live, found, err := c.LiveByList(p, key)
	return confirmed(p, err == nil && holds(live, found), err)
}

// ConfirmNone lists objects on the API server, and reports whether none of them matches. If one does, the key gets another pass later.
func (c *Client[T]) ConfirmNone(p *Pass, f Filter, matches func(T) bool) (bool, error) {
	none := true
	err := c.LiveEach(p, f, func(o T) { none = none && !matches(o) })
	return confirmed(p, none, err)
}

func confirmed(p *Pass, holds bool, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	if !holds {
		p.Recheck()
	}
	return holds, nil
}
