package main

import "testing"

func TestEachSafeguardIsWhereTheListSays(t *testing.T) {
	for _, s := range safeguards {
		if _, _, err := s.gut(); err != nil {
			t.Errorf("%s: %v", s.name, err)
		}
	}
}
