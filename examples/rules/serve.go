package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/minikcm/minikcm/loop"
)

// route is a valid rule, as a sidecar gets it.
type route struct {
	Name string `json:"name"`
	spec
}

// serve answers sidecars from the cache, which a standby has too.
func serve(ctx context.Context, address string, rules *loop.Kind[*rule]) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/rules/{namespace}", func(w http.ResponseWriter, r *http.Request) {
		if rules.Problem() != nil || !rules.Served() { // an empty list would make a sidecar drop the rules that it has
			http.Error(w, "the rules are not known at the moment", http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(routes(rules.List(r.PathValue("namespace")))) // fails only if the sidecar has gone
	})
	server := &http.Server{Addr: address, Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// routes judges afresh, since a status may be older than its spec. It puts rules in the order in which to try them.
func routes(rules []*rule) []route {
	found, verdicts := []route{}, judge(rules)
	for _, r := range rules {
		if verdicts[r.Name].Verdict == valid {
			found = append(found, route{r.Name, r.Spec})
		}
	}
	slices.SortFunc(found, func(a, b route) int {
		return cmp.Or(cmp.Compare(a.Destination, b.Destination), cmp.Compare(b.Priority, a.Priority))
	})
	return found
}
