package legacytoken

import (
	"testing"
	"time"
)

func FuzzDateLabel(f *testing.F) {
	for _, date := range []string{"", "2024-02-29", "2023-02-29", "0000-01-01", "9999-12-31", "2024-1-1"} {
		f.Add(date)
	}
	f.Fuzz(func(t *testing.T, date string) {
		end, valid := endOf(date)
		if valid && (end.Add(-time.Nanosecond).Format(time.DateOnly) != date || end.Format(time.DateOnly) == date) {
			t.Errorf("%q ends at %v", date, end)
		}
	})
}
