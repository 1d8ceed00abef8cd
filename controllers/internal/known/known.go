// Package known tells the values of an enumeration that a loop understands from those that a later release may add.
// For any other value the loop sends a warning, and holds back whatever depends on it.
package known

import (
	"fmt"
	"slices"
)

// Reason is that of the warning Event.
const Reason = "UnknownValue"

// Check returns an error that names a field, unless that is unset or has one of the values.
func Check[T ~string](field string, value T, values ...T) error {
	if value == "" || slices.Contains(values, value) {
		return nil
	}
	return fmt.Errorf("%s is %.64q, which this controller manager does not know", field, value)
}
