package serving

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/minikcm/minikcm/internal/base/version"
)

// pageHeader begins the structured form of /flagz and /statusz.
type pageHeader struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
}

func newPageHeader(kind, component string) pageHeader {
	return pageHeader{metav1.TypeMeta{APIVersion: "config.k8s.io/v1beta1", Kind: kind}, metav1.ObjectMeta{Name: component}}
}

type flagzPage struct {
	pageHeader `json:",inline"`
	Flags      map[string]string `json:"flags"`
}

func flagz(component string, flags map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		text := component + " flagz\n\n"
		for _, name := range slices.Sorted(maps.Keys(flags)) {
			text += name + "=" + flags[name] + "\n"
		}
		writePage(w, r, text, flagzPage{newPageHeader("Flagz", component), flags})
	}
}

type statuszPage struct {
	pageHeader       `json:",inline"`
	StartTime        metav1.Time `json:"startTime"`
	UptimeSeconds    int64       `json:"uptimeSeconds"`
	GoVersion        string      `json:"goVersion"`
	BinaryVersion    string      `json:"binaryVersion"`
	EmulationVersion string      `json:"emulationVersion"`
	Paths            []string    `json:"paths"`
}

func statusz(config Config, started time.Time) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		uptime := time.Since(started).Truncate(time.Second)
		page := statuszPage{
			pageHeader: newPageHeader("Statusz", config.component()),
			StartTime:  metav1.NewTime(started), UptimeSeconds: int64(uptime.Seconds()),
			GoVersion: runtime.Version(), BinaryVersion: strings.TrimPrefix(version.Kubernetes, "v"),
			EmulationVersion: version.KubernetesMajor + "." + version.KubernetesMinor,
			Paths:            []string{"/configz", "/healthz", "/livez", "/metrics", "/readyz"},
		}
		if config.Flagz {
			page.Paths = slices.Insert(page.Paths, 1, "/flagz")
		}
		text := strings.Join([]string{
			config.component() + " statusz", "",
			"Started: " + started.Format(time.UnixDate),
			fmt.Sprint("Up: ", uptime),
			"Go version: " + page.GoVersion,
			"Binary version: " + page.BinaryVersion,
			"Emulation version: " + page.EmulationVersion,
			"minikcm version: " + version.Number,
			"Paths: " + strings.Join(page.Paths, " "), "",
		}, "\n")
		writePage(w, r, text, page)
	}
}

// writePage answers with text, unless the caller's first choice is JSON or YAML.
func writePage[T any](w http.ResponseWriter, r *http.Request, text string, structured T) {
	switch accepted := r.Header.Get("Accept"); {
	case strings.HasPrefix(accepted, "application/json"):
		writeJSON(w, http.StatusOK, structured)
	case strings.HasPrefix(accepted, "application/yaml"):
		encoded, _ := yaml.Marshal(structured) // These types always encode.
		w.Header().Set("Content-Type", "application/yaml")
		_, _ = w.Write(encoded) // A write fails only if the caller has gone.
	default:
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, text)
	}
}
