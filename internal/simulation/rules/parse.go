package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

// A Carrier is a kind whose annotations can hold rules.
type Carrier string

// The kinds that carry rules.
const (
	Namespace Carrier = "Namespace"
	Pod       Carrier = "Pod"
	Claim     Carrier = "PersistentVolumeClaim"
	Node      Carrier = "Node"
)

var (
	podEffects = []Effect{CannotPull, CrashLoop, OOMKill, Exit, NeverReady, SlowToStop}
	effectsOn  = map[Carrier][]Effect{
		Namespace: append(slices.Clone(podEffects), CannotProvision),
		Pod:       podEffects,
		Claim:     {CannotProvision},
		Node:      {Silent},
	}
)

// written is a rule as its annotation has it.
type written struct {
	Effect    Effect `json:"effect"`
	Selector  string `json:"selector"`
	Image     string `json:"image"`
	Container string `json:"container"`
	Index     *int   `json:"index"`
	ExitCode  *int32 `json:"exitCode"`
	After     string `json:"after"`
}

// Problems returns an error for each malformed rule in an object's annotations.
func Problems(carrier Carrier, annotations map[string]string) (problems []error) {
	for _, name := range names(annotations) {
		if _, err := parse(carrier, name, annotations[name]); err != nil {
			problems = append(problems, fmt.Errorf("the rule %s is ignored: %w", name, err))
		}
	}
	return problems
}

func parse(carrier Carrier, name, text string) (rule Rule, err error) {
	var w written
	if err := yaml.UnmarshalStrict([]byte(text), &w); err != nil {
		return rule, fmt.Errorf("it must have the form {effect: Exit, exitCode: 1}: %w", err)
	}
	if err := w.check(carrier); err != nil {
		return rule, err
	}
	rule = Rule{Name: name, Effect: w.Effect, ExitCode: w.exitCode(), image: w.Image, container: w.Container, index: w.Index}
	rule.selector, err = labels.Parse(w.Selector)
	if err != nil {
		return rule, fmt.Errorf("selector: %w", err)
	}
	if w.After != "" {
		rule.After, err = time.ParseDuration(w.After)
		if err != nil || rule.After < 0 {
			return rule, fmt.Errorf("after: %q is not a duration such as 30s or 5m", w.After)
		}
	}
	return rule, nil
}

func (w written) check(carrier Carrier) error {
	if !slices.Contains(effectsOn[carrier], w.Effect) {
		return fmt.Errorf("effect: %q is none of those that a %s can have, which are %v", w.Effect, carrier, effectsOn[carrier])
	}
	onPods := slices.Contains(podEffects, w.Effect)
	for _, field := range []struct {
		name           string
		given, applies bool
	}{
		{"selector", w.Selector != "", w.Effect != Silent},
		{"index", w.Index != nil, w.Effect != Silent},
		{"image", w.Image != "", onPods},
		{"container", w.Container != "", onPods},
		{"exitCode", w.ExitCode != nil, w.Effect == Exit || w.Effect == CrashLoop},
		{"after", w.After != "", slices.Contains([]Effect{Exit, CrashLoop, OOMKill, SlowToStop}, w.Effect)},
	} {
		if field.given && !field.applies {
			return fmt.Errorf("%s: it means nothing with the effect %s", field.name, w.Effect)
		}
	}
	switch {
	case w.Index != nil && *w.Index < 0:
		return errors.New("index: it may not be negative")
	case w.ExitCode != nil && (*w.ExitCode < 0 || *w.ExitCode > 255):
		return errors.New("exitCode: it must be from 0 to 255")
	case strings.Contains(strings.TrimSuffix(w.Image, "*"), "*"):
		return errors.New("image: a * may stand only at the end")
	default:
		return nil
	}
}

func (w written) exitCode() int32 {
	const killed = 137
	switch {
	case w.ExitCode != nil:
		return *w.ExitCode
	case w.Effect == CrashLoop:
		return 1
	case w.Effect == OOMKill:
		return killed
	default:
		return 0
	}
}
