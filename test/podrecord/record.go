package podrecord

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Record holds what one kubelet did with each pod.
type Record struct {
	Kubelet string             `json:"kubelet"`
	Runtime string             `json:"runtime"`
	Pods    map[string]History `json:"pods"`
}

// A History holds a pod's statuses in order, without immediate repeats, and its warning Events as sorted lines of reason and message.
type History struct {
	Statuses []Status `json:"statuses"`
	Warnings []string `json:"warnings"`
}

// Last is the status that the pod was left with.
func (h History) Last() Status { return h.Statuses[len(h.Statuses)-1] }

// String is the record as YAML. It is written by hand, since the encoder would fold and quote the lines of a status.
func (r Record) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "# make kubeadm took this record of test/podrecord/pods.yaml. Do not edit it.\nkubelet: %s\nruntime: %s\npods:\n",
		r.Kubelet, r.Runtime)
	for _, name := range slices.Sorted(maps.Keys(r.Pods)) {
		fmt.Fprintf(&text, "\n  %s:\n%s", name, r.Pods[name])
	}
	return text.String()
}

// String is the history's part of a record.
func (h History) String() string {
	var text strings.Builder
	text.WriteString("    statuses:\n")
	for _, status := range h.Statuses {
		fmt.Fprintf(&text, "    - |-\n      %s\n", strings.ReplaceAll(string(status), "\n", "\n      "))
	}
	if len(h.Warnings) > 0 {
		text.WriteString("    warnings:\n")
	}
	for _, warning := range h.Warnings {
		fmt.Fprintf(&text, "    - |-\n      %s\n", strings.ReplaceAll(warning, "\n", "\n      "))
	}
	return text.String()
}
