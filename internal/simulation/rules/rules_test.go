package rules

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAMalformedRuleNamesItsFieldAndIsIgnored(t *testing.T) {
	for _, row := range []struct {
		carrier    Carrier
		text, want string
	}{
		{Pod, ``, `effect: "" is none of`},
		{Pod, `CrashLoop`, "it must have the form"},
		{Pod, `{effect: Exit`, "it must have the form"},
		{Pod, `{efect: Exit}`, `unknown field "efect"`},
		{Pod, `{effect: Exit, effect: Exit}`, `"effect" already set`},
		{Pod, `{effect: crashloop}`, `effect: "crashloop" is none of`},
		{Pod, `{effect: Silent}`, "that a Pod can have"},
		{Node, `{effect: Exit}`, "which are [Silent]"},
		{Node, `{effect: Silent, selector: a=b}`, "selector: it means nothing"},
		{Claim, `{effect: CannotProvision, image: a}`, "image: it means nothing"},
		{Pod, `{effect: OOMKill, exitCode: 1}`, "exitCode: it means nothing"},
		{Pod, `{effect: NeverReady, after: 1s}`, "after: it means nothing"},
		{Pod, `{effect: Exit, exitCode: 256}`, "exitCode: it must be from 0 to 255"},
		{Pod, `{effect: Exit, exitCode: many}`, "exitCode"},
		{Pod, `{effect: Exit, index: -1}`, "index: it may not be negative"},
		{Pod, `{effect: Exit, after: 5}`, `after: "5" is not a duration`},
		{Pod, `{effect: Exit, after: -5s}`, `after: "-5s" is not a duration`},
		{Pod, `{effect: Exit, image: "*:2"}`, "image: a * may stand only at the end"},
		{Namespace, `{effect: Exit, selector: "a b"}`, "selector: "},
	} {
		annotations := map[string]string{Prefix + "mine": row.text, "example.com/other": "{"}
		problems := Problems(row.carrier, annotations)
		if len(problems) != 1 || !strings.Contains(problems[0].Error(), row.want) || !strings.Contains(problems[0].Error(), Prefix+"mine") {
			t.Errorf("%s: got %v, want one error with %q", row.text, problems, row.want)
		}
		if rules := Of(row.carrier, annotations); len(rules) > 0 {
			t.Errorf("%s is applied", row.text)
		}
	}
}

func TestARuleMeansTheSameHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{
		`{effect: Exit, exitCode: 3}`, `{"effect":"Exit","exitCode":3}`, "effect: Exit\r\nexitCode: 3\r\n", "\ufeffeffect: Exit\nexitCode: 3 # why",
	} {
		if rules := Of(Pod, map[string]string{Prefix + "a": text}); len(rules) != 1 || rules[0].ExitCode != 3 {
			t.Errorf("%q gives %+v", text, rules)
		}
	}
}

func TestWhichContainersARuleIsFor(t *testing.T) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "db", "apps.kubernetes.io/pod-index": "2"}},
		Spec: corev1.PodSpec{
			InitContainers: []corev1.Container{{Name: "init", Image: "db:1"}},
			Containers:     []corev1.Container{{Name: "db", Image: "db:1"}, {Name: "log", Image: "log:1"}},
		},
	}
	for text, want := range map[string]string{
		`{effect: Exit}`:                          "db log",
		`{effect: Exit, image: "db:1"}`:           "db",
		`{effect: Exit, image: db}`:               "",
		`{effect: Exit, image: "l*"}`:             "log",
		`{effect: Exit, container: init}`:         "init",
		`{effect: CannotPull, image: "db:*"}`:     "init db",
		`{effect: Exit, index: 2}`:                "db log",
		`{effect: Exit, index: 0}`:                "",
		`{effect: Exit, selector: "app in (db)"}`: "db log",
		`{effect: Exit, selector: app=web}`:       "",
		`{effect: NeverReady}`:                    "",
	} {
		var got []string
		for _, c := range append(pod.Spec.InitContainers, pod.Spec.Containers...) {
			if _, applies := Of(Namespace, map[string]string{Prefix + "a": text}).ForContainer(pod, &c, Exit, CannotPull); applies {
				got = append(got, c.Name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s applies to %v, want %q", text, got, want)
		}
	}
}

func FuzzRule(f *testing.F) {
	f.Add(`{effect: Exit, exitCode: 3, after: 5s, selector: "a in (b)", image: "c*", index: 1}`)
	f.Fuzz(func(t *testing.T, text string) {
		annotations := map[string]string{Prefix + "a": text}
		if rules, problems := Of(Namespace, annotations), Problems(Namespace, annotations); len(rules)+len(problems) != 1 {
			t.Errorf("it gives %d rules and %d problems", len(rules), len(problems))
		}
	})
}
