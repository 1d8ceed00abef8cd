package scene

import (
	"fmt"

	"github.com/minikcm/minikcm/test/lab"
)

// A View computes a value from the cluster, for what a JSONPath template cannot say. Values are compared as text.
type View func() any

// Same is nil if two values print alike.
func Same(got, want any) error {
	return lab.Want(fmt.Sprint(got) == fmt.Sprint(want), "%q", fmt.Sprint(got))
}

// Eventually waits until a check holds.
func (s Scene) Eventually(what string, check func() error) {
	s.T.Helper()
	lab.Eventually(s.T, what, check)
}

// ExpectValue requires a value to be as wanted. The scenario goes on if it is not.
func (s Scene) ExpectValue(what string, want, got any) {
	s.T.Helper()
	if err := Same(got, want); err != nil {
		s.T.Errorf("%s should be %q: %v", what, fmt.Sprint(want), err)
	}
}

// AwaitValue waits until a view gives what is wanted.
func (s Scene) AwaitValue(what string, want any, view View) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("%s is %q", what, fmt.Sprint(want)), func() error { return Same(view(), want) })
}

// KeepValue requires a view to give what is wanted, now and for a while.
func (s Scene) KeepValue(what string, want any, view View) {
	s.T.Helper()
	lab.Stays(s.T, lab.Quiet, fmt.Sprintf("%s is %q", what, fmt.Sprint(want)), func() error { return Same(view(), want) })
}

// SettleValue is AwaitValue and then KeepValue.
func (s Scene) SettleValue(what string, want any, view View) {
	s.T.Helper()
	s.AwaitValue(what, want, view)
	s.KeepValue(what, want, view)
}
