package options

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/controllers"
	"github.com/minikcm/minikcm/loop"
)

var threeLoops = []controllers.Controller{
	{Name: "apple-controller", Alias: "apple"},
	{Name: "berry-controller"},
	{Name: "cherry-controller", Alias: "cherry", OffByDefault: true},
}

// chosen gives the initials of the loops that a list turns on.
func chosen(list string) (initials string, err error) {
	items, err := splitList(list)
	if err != nil {
		return "", err
	}
	choices, err := choose(items, threeLoops)
	for _, spec := range threeLoops {
		if choices[spec.Name] != off {
			initials += spec.Name[:1]
		}
	}
	return initials, err
}

var selections = map[string]string{
	"":                        "",
	"*":                       "ab",
	`"*"`:                     "ab",
	"*,cherry":                "abc",
	"*, -apple ,":             "b",
	"-apple-controller,*":     "b",
	"-apple":                  "",
	"berry-controller,cherry": "bc",
	"berry":                   "b",
	"apple,-apple-controller": "a",
	"-apple,apple,*":          "b",
}

func TestChoose(t *testing.T) {
	for list, want := range selections {
		equal(t, list, must(chosen(list)), want)
	}
	for _, list := range []string{"-", "-*", "--apple", "bery", `"*`, "* apple"} {
		if got, err := chosen(list); err == nil {
			t.Errorf("%q is accepted, as %q", list, got)
		}
	}
}

// FuzzControllers checks choose against the rule as one would say it, loop by loop.
func FuzzControllers(f *testing.F) {
	for list := range selections {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		got, err := chosen(list)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\r\n") {
				t.Errorf("the error %q is not one line", err)
			}
			return
		}
		items, want := must(splitList(list)), ""
		for _, spec := range threeLoops {
			first := slices.IndexFunc(items, func(item string) bool {
				return slices.Contains([]string{spec.Name, spec.Alias, strings.TrimSuffix(spec.Name, "-controller")},
					strings.TrimPrefix(item, "-"))
			})
			if first >= 0 && items[first][0] != '-' || first < 0 && slices.Contains(items, "*") && !spec.OffByDefault {
				want += spec.Name[:1]
			}
		}
		equal(t, list, got, want)
	})
}

func TestEveryNameAndAliasIsAccepted(t *testing.T) {
	for _, spec := range New().Controllers() {
		accepted(t, "--controllers="+spec.Name+","+spec.Alias)
	}
}

func TestSelectedNamesFollowThoseOfTheFlag(t *testing.T) {
	for flags, want := range map[string][]string{
		"":                         {"job-controller", "ttl-controller"},
		"--controllers=-job,podgc": {"pod-garbage-collector-controller", "ttl-controller"},
	} {
		f := New()
		equal(t, "parsing", f.Parse(strings.Fields(flags)), nil)
		equal(t, "selecting", f.Select("job,ttl"), nil)
		var got []string
		for _, spec := range must(f.ConfigFor(&rest.Config{}, 0)).Loops {
			got = append(got, spec.Name)
		}
		equal(t, flags, got, want)
	}
}

func TestWorkersAreOverriddenOnlyWhenGiven(t *testing.T) {
	for line, want := range map[string]int{"": probe.Workers, "--concurrent-job-syncs=7": 7} {
		f, _ := accepted(t, "--controllers=probe "+line)
		f.workers[probe.Name] = f.workers["job-controller"]
		loops := must(f.Config()).Loops
		equal(t, "loops", len(loops), 1)
		equal(t, line, loops[0].Workers, want)
	}
}

func TestLoopsRunOnlyWithWhatTheyNeed(t *testing.T) {
	t.Chdir(t.TempDir())
	writePair(t, "ca", true)
	without, _ := accepted(t, "--enable-garbage-collector=false")
	with, _ := accepted(t, `--allocate-node-cidrs --cluster-cidr=10.244.0.0/16 --service-account-private-key-file=ca.key
		--cluster-signing-cert-file=ca.crt --cluster-signing-key-file=ca.key`)
	var held []string
	for i, c := range without.Controllers() {
		if c.Setup == nil {
			continue
		}
		equal(t, c.Name, with.Controllers()[i].Obstacle(), "")
		if c.Obstacle() != "" {
			held = append(held, c.Alias)
		}
	}
	equal(t, "loops held back", held, []string{"csrsigning", "garbagecollector", "nodeipam", "serviceaccount-token"})
}

func TestAnExtraLoopCannotTakeAName(t *testing.T) {
	_, err := New(loop.Spec{Name: "job"}).Config()
	if err == nil || !strings.Contains(err.Error(), `two loops have the name "job"`) {
		t.Errorf("got the error %v", err)
	}
}
