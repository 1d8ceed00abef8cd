package options

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/minikcm/minikcm/internal/base/spelling"
)

// Explain adds to an error from parsing the given flags what the user probably meant.
func Explain(flags *pflag.FlagSet, err error) error {
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) {
		return err
	}
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	// With one dash, a long name is read as a row of shorthands.
	typed := unknown.GetSpecifiedName()
	if shorthands := unknown.GetSpecifiedShortnames(); shorthands != "" {
		typed, _, _ = strings.Cut(shorthands, "=")
	}
	if name, ok := spelling.Nearest(typed, names); ok {
		return fmt.Errorf("%w: did you mean --%s?", err, name)
	}
	return fmt.Errorf("%w: see --help", err)
}
