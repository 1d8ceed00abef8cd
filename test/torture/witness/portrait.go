package witness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

// history is what a portrait needs to know of objects that have gone.
type history struct {
	births map[string]int    // by kind and name, or generateName
	hashes map[string]string // the image of the template that each stands for
	stems  map[string]string // of the pods that have had a random name, by that
}

func newHistory() history { return history{map[string]int{}, map[string]string{}, map[string]string{}} }

var imageField = regexp.MustCompile(`"image":"([^"]+)"`)

func (h history) note(c Change) {
	if c.Old != nil {
		return
	}
	h.births[Kind(c.New)+" "+stem(c.New)]++
	switch o := c.New.(type) {
	case *corev1.Pod:
		if stem(o) != o.Name {
			h.stems[o.Name] = stem(o)
		}
	case *appsv1.ReplicaSet:
		h.hashes[o.Labels[appsv1.DefaultDeploymentUniqueLabelKey]] = o.Spec.Template.Spec.Containers[0].Image
	case *appsv1.ControllerRevision:
		if image := imageField.FindSubmatch(o.Data.Raw); image != nil {
			h.hashes[o.Name[strings.LastIndex(o.Name, "-")+1:]] = string(image[1])
		}
	}
	delete(h.hashes, "")
}

// stem is an object's name without its random part.
func stem(o Object) string {
	if service := o.GetLabels()[discoveryv1.LabelServiceName]; service != "" { // Upstream's updates drop a slice's generateName.
		return service + "-*"
	}
	// The API server cuts a long prefix short, to leave room for the random part.
	const longestPrefix, randomPart = 58, 5
	prefix := o.GetGenerateName()
	prefix = prefix[:min(len(prefix), longestPrefix)]
	if prefix != "" && len(o.GetName()) == len(prefix)+randomPart && identity(o) == "" {
		return prefix + "*"
	}
	return o.GetName()
}

// A Portrait is a trial's state, one field to a line, without what is random or depends on the time.
// Two trials that have come to the same have the same portrait. Templates must differ in their first image.
type Portrait []string

var (
	uidText     = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	timeText    = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)
	addressText = regexp.MustCompile(`\b\d+\.\d+\.\d+\.\d+\b`)
	digestText  = regexp.MustCompile(`[0-9a-f]{64}`)
	pemText     = regexp.MustCompile(`LS0tLS1CRUdJTi[\w+/=]+|-----BEGIN[^"]+`)
	// The suffix of the token volume's name, which the API server picks.
	tokenVolumeText = regexp.MustCompile(`kube-api-access-\w{5}`)
)

// Portrait draws a trial. With births, it also says how many objects of each name there have ever been.
func (w *Witness) Portrait(trial string, births bool) Portrait {
	w.mu.Lock()
	r := w.of(trial)
	view, born := maps.Clone(r.view), maps.Clone(r.history.births)
	hashes, stems := maps.Clone(r.history.hashes), maps.Clone(r.history.stems)
	w.mu.Unlock()

	blur := blurrer(view, hashes, stems)
	var lines Portrait
	for _, o := range view {
		if Kind(o) == "IPAddress" {
			continue
		}
		var tree map[string]any
		text, err := json.Marshal(o)
		if err == nil {
			err = json.Unmarshal([]byte(blur(string(text))), &tree)
		}
		if err != nil {
			panic(err)
		}
		delete(tree, "kind") // Whether these two are filled in depends on how the object was stored.
		delete(tree, "apiVersion")
		flatten(blur(describe(o))+" ", tree, o.GetGeneration(), func(line string) { lines = append(lines, line) })
	}
	if births {
		counts := map[string]int{}
		for name, n := range born {
			counts[blur(name)] += n
		}
		for name, n := range counts {
			lines = append(lines, fmt.Sprintf("%s was created %d times", name, n))
		}
	}
	slices.Sort(lines)
	return lines
}

// blurrer replaces what is random by what it stands for. A pod that has gone is
// called so, and its address stands for nothing, so a reference that is left over shows.
func blurrer(view View, hashes, podStems map[string]string) func(string) string {
	var names, templates []string
	pods := map[string]string{}
	for _, o := range view {
		if stem(o) != o.GetName() {
			names = append(names, o.GetName(), stem(o))
		}
		if pod, ok := o.(*corev1.Pod); ok {
			pods[pod.Status.PodIP] = "address of " + pod.Name
		}
	}
	for name, stem := range podStems { // The replacer prefers the pairs above, which are those of the pods that exist.
		names = append(names, name, stem+"(gone)")
	}
	for _, hash := range slices.SortedFunc(maps.Keys(hashes), func(a, b string) int { return len(b) - len(a) }) {
		templates = append(templates, hash, "("+hashes[hash]+")")
	}
	byStem, byImage := strings.NewReplacer(names...), strings.NewReplacer(templates...)
	return func(text string) string {
		text = addressText.ReplaceAllStringFunc(text, func(ip string) string { return cmp.Or(pods[ip], "ADDRESS") })
		for pattern, word := range map[*regexp.Regexp]string{uidText: "UID", timeText: "TIME", digestText: "DIGEST", pemText: "PEM", tokenVolumeText: "TOKEN"} {
			text = pattern.ReplaceAllString(text, word)
		}
		return trialName.ReplaceAllString(byImage.Replace(byStem.Replace(text)), "TRIAL")
	}
}

// flatten names the entries of a list by their type or name, since their order means nothing.
func flatten(path string, value any, generation int64, emit func(string)) {
	switch value := value.(type) {
	case map[string]any:
		for field, inner := range value {
			switch field {
			case "managedFields", "generateName", "resourceVersion", "generation":
			case "observedGeneration":
				emit(fmt.Sprintf("%s.%s is current: %t", path, field, inner == float64(generation)))
			default:
				flatten(path+"."+field, inner, generation, emit)
			}
		}
	case []any:
		for _, inner := range value {
			entry, _ := inner.(map[string]any)
			target, _ := entry["targetRef"].(map[string]any)
			flatten(fmt.Sprintf("%s[%v]", path, cmp.Or[any](entry["type"], entry["name"], entry["key"], target["name"], "")), inner, generation, emit)
		}
	case nil:
	default:
		emit(fmt.Sprintf("%s: %v", path, value))
	}
}

// Without leaves out the lines that match.
func (p Portrait) Without(pattern *regexp.Regexp) Portrait {
	return slices.DeleteFunc(slices.Clone(p), pattern.MatchString)
}

// Against lists the lines that p lacks (-) or has in excess (+), each after its count.
func (p Portrait) Against(want Portrait) (lines []string) {
	excess := map[string]int{}
	for _, line := range p {
		excess[line]++
	}
	for _, line := range want {
		excess[line]--
	}
	for _, line := range slices.Sorted(maps.Keys(excess)) {
		if n := excess[line]; n != 0 {
			lines = append(lines, fmt.Sprintf("%+d %s", n, line))
		}
	}
	return lines
}

// Differs returns nil if p equals want, and otherwise the first lines in which it does not.
func (p Portrait) Differs(want Portrait) error {
	const shown = 25
	lines := p.Against(want)
	if len(lines) == 0 {
		return nil
	}
	return fmt.Errorf("%d lines differ:\n%s", len(lines), strings.Join(lines[:min(shown, len(lines))], "\n"))
}
