package serving

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"time"
)

// The profiles are served here because importing net/http/pprof would publish them, unguarded,
// on the default mux of any program that embeds the manager.
const profilesPath = "/debug/pprof/"

// profile returns the handler for one name under profilesPath, or nil.
func profile(name string) http.Handler {
	switch name {
	case "", "/debug/pprof":
		return http.HandlerFunc(listProfiles)
	case "profile":
		return recording("30", pprof.StartCPUProfile, pprof.StopCPUProfile)
	case "trace":
		return recording("1", trace.Start, trace.Stop)
	}
	if found := pprof.Lookup(name); found != nil {
		return snapshot(found)
	}
	return nil
}

func listProfiles(w http.ResponseWriter, _ *http.Request) {
	for _, p := range pprof.Profiles() {
		fmt.Fprintf(w, "%s%s?debug=1\n", profilesPath, p.Name())
	}
	fmt.Fprintf(w, "%[1]sprofile?seconds=30\n%[1]strace?seconds=1\n", profilesPath)
}

func snapshot(p *pprof.Profile) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if query.Has("seconds") {
			refuse(w, http.StatusBadRequest, "this profile is a snapshot: take two, and compare them with go tool pprof -base")
			return
		}
		if collect, _ := strconv.Atoi(query.Get("gc")); collect > 0 {
			runtime.GC()
		}
		debug, _ := strconv.Atoi(query.Get("debug"))
		if debug == 0 {
			w.Header().Set("Content-Type", "application/octet-stream")
		}
		_ = p.WriteTo(w, debug) // It fails only if the caller has gone.
	}
}

func recording(defaultSeconds string, start func(io.Writer) error, stop func()) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		seconds, err := strconv.ParseFloat(cmp.Or(r.URL.Query().Get("seconds"), defaultSeconds), 64)
		if inRange := seconds > 0 && seconds <= maxRecording.Seconds(); err != nil || !inRange {
			refuse(w, http.StatusBadRequest, fmt.Sprintf("seconds must be above 0 and at most %.0f", maxRecording.Seconds()))
			return
		}
		length := time.Duration(seconds * float64(time.Second))
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(length + replyTimeout))
		w.Header().Set("Content-Type", "application/octet-stream")
		if err := start(w); err != nil {
			refuse(w, http.StatusConflict, err.Error())
			return
		}
		defer stop()
		select {
		case <-time.After(length):
		case <-r.Context().Done():
		}
	}
}
