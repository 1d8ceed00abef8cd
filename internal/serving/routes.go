package serving

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// secureRoutes matches the very string that was authorized. http.ServeMux would
// clean and unescape it by rules of its own.
func secureRoutes(config Config, sources Sources, probes *probes) routes {
	everything := prometheus.Gatherers{probes.metrics}
	if sources.Metrics != nil {
		everything = append(everything, sources.Metrics)
	}
	metrics, slis := expose(everything), expose(prometheus.Gatherers{probes.metrics, startTime()})
	started := time.Now()
	return func(w http.ResponseWriter, r *http.Request, mayReadReasons disclosure) {
		method, path := http.MethodGet, r.URL.Path
		var handler http.Handler
		switch {
		case path == "/metrics":
			handler = metrics
		case path == "/metrics/slis":
			handler = slis
		case path == "/configz":
			handler = settings(config.Settings)
		case path == "/flagz" && config.Flagz:
			handler = flagz(config.component(), config.Settings)
		case path == "/statusz" && config.Statusz:
			handler = statusz(config, started)
		case path == "/debug/flags/v" && config.Profiling && config.SetVerbosity != nil:
			method, handler = http.MethodPut, verbosity(config.SetVerbosity)
		case strings.HasPrefix(path+"/", profilesPath) && config.Profiling:
			handler = profile(strings.TrimPrefix(path, profilesPath))
		case strings.HasPrefix(path, "/debug/controllers/") && sources.Debug != nil:
			handler = sources.Debug(path)
		default:
			handler = probes.handler(path, mayReadReasons)
		}
		dispatch(w, r, method, handler)
	}
}

func plainRoutes(probes *probes) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dispatch(w, r, http.MethodGet, probes.handler(r.URL.Path, withholdReasons))
	})
}

func dispatch(w http.ResponseWriter, r *http.Request, method string, handler http.Handler) {
	switch {
	case handler == nil:
		refuse(w, http.StatusNotFound, "nothing is served at this path")
	case r.Method == method, r.Method == http.MethodHead && method == http.MethodGet:
		handler.ServeHTTP(w, r)
	default:
		w.Header().Set("Allow", method)
		refuse(w, http.StatusMethodNotAllowed, "use "+method)
	}
}

func expose(metrics prometheus.Gatherer) http.Handler {
	// One broken collector must not blind every dashboard.
	return promhttp.HandlerFor(metrics, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

func settings(flags map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, map[string]map[string]string{"flags": flags})
	}
}

func verbosity(set func(string) (string, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		level, err := io.ReadAll(r.Body)
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			refuse(w, http.StatusRequestEntityTooLarge, "the body must be a log level, such as 4")
			return
		}
		var confirmation string
		if err == nil {
			confirmation, err = set(strings.TrimSpace(string(level)))
		}
		if err != nil {
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
		fmt.Fprintln(w, confirmation)
	}
}

var reasons = map[int]metav1.StatusReason{
	http.StatusBadRequest:            metav1.StatusReasonBadRequest,
	http.StatusUnauthorized:          metav1.StatusReasonUnauthorized,
	http.StatusForbidden:             metav1.StatusReasonForbidden,
	http.StatusNotFound:              metav1.StatusReasonNotFound,
	http.StatusMethodNotAllowed:      metav1.StatusReasonMethodNotAllowed,
	http.StatusConflict:              metav1.StatusReasonConflict,
	http.StatusRequestEntityTooLarge: metav1.StatusReasonRequestEntityTooLarge,
	http.StatusInternalServerError:   metav1.StatusReasonInternalError,
}

func refuse(w http.ResponseWriter, code int, message string) {
	writeJSON(w, code, metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reasons[code], Message: message,
	})
}

func writeJSON[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has gone.
}
