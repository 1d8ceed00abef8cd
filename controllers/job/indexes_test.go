package job

import "testing"

func TestIndexes(t *testing.T) {
	for _, tc := range []struct {
		text string
		add  []int
		want string
	}{
		{"", []int{3, 1, 2, 3}, "1-3"},
		{"0,2-4", []int{1, 6, 7}, "0-4,6,7"},
		{"5,8-20,30", nil, "5,8,9"},
		{"x,-1,4-2,7,1-y,2", nil, "2,7"},
	} {
		if got := parseIndexes(tc.text, 10).with(tc.add).String(); got != tc.want {
			t.Errorf("%q with %v: got %q, want %q", tc.text, tc.add, got, tc.want)
		}
	}
	if got := parseIndexes("0-4,8", 10).overlap(parseIndexes("3-9", 10)); got != 3 {
		t.Errorf("an overlap of %d", got)
	}
}
