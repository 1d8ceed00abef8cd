package main

// A safeguard is taken out by replacing text that occurs once in a file.
// One that lies in several files has an entry for each, under the same name. They are taken out together.
type safeguard struct {
	name               string
	file, text, gutted string
	// part is the part of the campaign that should notice, as a pattern for go test's -run.
	part string
}

var safeguards = []safeguard{
	{
		"uid-precondition", "loop/delete.go",
		"metav1.NewUIDPreconditions(string(o.GetUID()))", "&metav1.Preconditions{}",
		"StaleViews/held/^pods$/namesake",
	},
	{
		"wait-for-own-writes", "internal/runtime/informer/expectations.go",
		"if pending.open.Add(-1) == 0 {", "if pending.open.Swap(-1e6) > 0 {",
		"StaleViews/held/^pods$/job",
	},
	{
		"wait-after-lost-reply", "internal/runtime/informer/outcome.go",
		"i.expect(pending, key, doubtPatience, func(meta.Object) bool { return false })", "",
		"StaleViews/lossy/^pods$/second-thoughts",
	},
	{
		"reuse-of-doubtful-names", "loop/names.go",
		"n.begin(s, KeyOf(o), cache)", "",
		"EveryWrite/land-late/^job$",
	},
	{
		"catching-up-after-failover", "loop/loop.go",
		"case <-i.CatchUp(term):", "case <-time.After(time.Duration(len(i.String()))):",
		"Failover/killed",
	},
	{
		"renew-deadline", "leaderelection/term.go",
		"until != nil && now.Before(*until) && now.Round(0).Before(*until) {", "until != nil && !now.IsZero() {",
		"Failover/cut-off/1",
	},
	{
		"live-read-of-owner", "controllers/garbagecollector/owners.go",
		"case found && owner.UID == id.uid:", "case found && owner.UID == \"\":",
		"StaleViews/held/configmaps/young-owner",
	},
	{
		"live-list-of-dependents", "controllers/garbagecollector/live.go",
		"if live.wantsOwnerOf(o) {", "if _, cached := k.Get(o.GetNamespace(), o.GetName()); cached && live.wantsOwnerOf(o) {",
		"StaleViews/held/^secrets$/foreground",
	},
	{
		"wait-for-a-kind-never-listed", "controllers/garbagecollector/unlisted.go",
		"if creationOf(owner).Before(u.blindUntil) {", "if false {",
		"UnlistableKind",
	},
	{
		"record-of-unfinished-orphaning", "controllers/garbagecollector/finalize.go",
		"if live.complete() {", "if true {",
		"UnlistableKind",
	},
	{
		"live-read-before-adopting", "controllers/internal/family/family.go",
		"if !found || live.GetUID() != owner.GetUID() || loop.Terminating(live) {", "if found && live.GetUID() == \"\" {",
		"StaleViews/held/replicasets/late-stray",
	},
	{
		"live-read-of-orphans", "controllers/internal/family/family.go",
		"now == nil || now.UID != ref.UID {", "now != nil && now.UID == \"\" {",
		"StaleViews/(held|lossy)/^pods$/orphan",
	},
	{
		"live-read-before-releasing", "controllers/binder/pv.go",
		"pvc, _, err = b.pvcs.Live(p, loop.Key{Namespace: ref.Namespace, Name: ref.Name}); err != nil", "err != nil",
		"StaleViews/held/persistentvolumeclaims/provisioning",
	},
	{
		"live-list-of-claim-users", "controllers/protection/pvc.go",
		"confirmUnused(p, g.pods, unused, needs)", "unused, error(nil)",
		"StaleViews/held/^pods$/protection",
	},
	{
		"live-read-before-detaching", "controllers/attachdetach/apply.go",
		"\ts.observeNode(n, d, &c.deletedNodes)\n\tnext := c.stepWhereUnneeded(", "\tnext := c.stepWhereUnneeded(",
		"StaleViews/held/^nodes$/late-mount",
	},
	{
		"one-writer", "controllers/attachdetach/plan.go",
		"taken := exclusive && (", "taken := false && (",
		"EveryWrite/stop/attachment",
	},
	{
		"fairness", "internal/kube/seats.go",
		"slowAfter = time.Second", "slowAfter = time.Hour",
		"ManyFaults/1/bystander",
	},
	{
		"fairness", "internal/runtime/queue/pool.go",
		"longSync, shortSync = time.Second, 50 * time.Millisecond", "longSync, shortSync = time.Hour, time.Hour",
		"ManyFaults/1/bystander",
	},
}
