// Package loop is the runtime that every minikcm loop is written on.
//
// A loop is a [Spec]. Its Setup declares the kinds that it watches and the queues that their
// changes wake. The runtime then calls the loop's reconcile function with a [Pass] for one key at a time:
//
//	func setup(l *loop.Loop) {
//		namespaces := loop.Watch(l, kinds.Namespaces)
//		accounts := loop.Watch(l, kinds.ServiceAccounts)
//		queue := loop.Reconcile(namespaces, "serviceaccount", func(p *loop.Pass, ns *corev1.Namespace) error {
//			if _, ok := accounts.Get(ns.Name, "default"); ok {
//				return nil
//			}
//			_, err := accounts.Create(p, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: ns.Name, Name: "default"}})
//			return err
//		})
//		loop.Wake(accounts, queue, func(a *corev1.ServiceAccount) []loop.Key { return []loop.Key{{Name: a.Namespace}} })
//	}
//
// The runtime guarantees that:
//
//   - No write leaves a process that is not the leader, or that makes a dry run.
//   - A key's next pass sees what its last one wrote through a [Kind]. That includes a write whose
//     reply was lost, and what a conflict showed to have changed. Other keys may not see it yet.
//   - A pass that returns an error is tried again, for ever, after at most 30 seconds, or later if hundreds of keys fail.
//     A write that has failed is not sent again before that, however often its key is woken.
//   - Namespaces are served in turn, and a slow request delays only the passes that need the same. See [Postponed].
//   - A change that something keeps undoing is repeated slowly.
//   - Each destructive write is logged and counted, with the reason that [Pass.Because] gives.
//   - A panic fails one pass.
//   - No pass starts while one of the loop's caches is cut off from the API server.
//
// In return, a loop decides from the current state alone, never changes an object that
// a cache gave it, takes the time from [Pass.Now], and asks the API server before it destroys
// something because something else is absent ([Client.Confirm]).
//
// Package [github.com/minikcm/minikcm/loop/kinds] describes the built-in kinds, so that a loop shares their informers.
// Package [github.com/minikcm/minikcm/loop/looptest] tests a loop in milliseconds.
package loop
