package options

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A kind parses and checks one type of value. pflag adds the flag and the text to its errors.
type kind[T any] struct {
	name  string
	parse func(string) (T, error)
}

var (
	text    = kind[string]{"string", func(s string) (string, error) { return s, nil }}
	path    = kind[string]{"path", text.parse}
	boolean = kind[bool]{"bool", parseBool}
	address = kind[net.IP]{"ip", parseAddress}
	cidr    = kind[netip.Prefix]{"cidr", parseCIDR}

	// A delay may be zero, and a period may not.
	delay  = kind[time.Duration]{"duration", parseDuration}.where(func(d time.Duration) bool { return d >= 0 }, "it must not be negative")
	period = delay.where(func(d time.Duration) bool { return d > 0 }, "it must be longer than 0s")

	count = between(0, math.MaxInt32)
	port  = between(0, math.MaxUint16)
)

// An unfitError says that a value has the flag's type, as upstream declares it, but cannot be used.
type unfitError string

func (e unfitError) Error() string { return string(e) }

// where narrows a kind to the values that are ok.
func (k kind[T]) where(ok func(T) bool, complaint string) kind[T] {
	return kind[T]{k.name, func(s string) (T, error) {
		v, err := k.parse(s)
		if err == nil && !ok(v) {
			err = unfitError(complaint)
		}
		return v, err
	}}
}

// into makes a flag of which the last use counts.
func (k kind[T]) into(target *T) *value {
	return &value{
		kind:  k.name,
		print: func() string { return fmt.Sprint(*target) },
		store: func(s string, _ bool) (err error) {
			*target, err = k.parse(s)
			return err
		},
	}
}

// listInto makes a flag that takes a comma-separated list. Its first use replaces the default, and later ones add.
func (k kind[T]) listInto(target *[]T) *value {
	return &value{
		kind: k.name + ",...",
		print: func() string {
			items := make([]string, len(*target))
			for i, item := range *target {
				items[i] = fmt.Sprint(item)
			}
			return strings.Join(items, ",")
		},
		store: func(s string, again bool) error {
			if !again {
				*target = nil
			}
			items, err := splitList(s)
			if err != nil {
				return err
			}
			for _, item := range items {
				v, err := k.parse(item)
				if err != nil {
					return err
				}
				*target = append(*target, v)
			}
			return nil
		},
	}
}

// unused makes a flag whose value is checked and then read by nothing.
func (k kind[T]) unused() *value { return k.into(new(T)) }

// value is a pflag.Value.
type value struct {
	kind  string
	print func() string
	store func(text string, again bool) error
	given bool
	loops []string // if there are any, nothing else uses the value
	unfit error    // what is wrong with the value, should one of those loops run
}

// of says that only these loops use the value. While they are all off, its range is not enforced.
func (v *value) of(loops ...string) *value {
	v.loops = append(v.loops, loops...)
	return v
}

// rowsOf applies [value.of] to each row.
func rowsOf(rows []row, loops ...string) []row {
	for _, r := range rows {
		r.value.of(loops...)
	}
	return rows
}

func (v *value) Type() string   { return v.kind }
func (v *value) String() string { return v.print() }

func (v *value) Set(s string) error {
	again := v.given
	v.given = true
	v.unfit = nil
	err := v.store(s, again)
	if _, unfit := errors.AsType[unfitError](err); unfit && len(v.loops) > 0 {
		v.unfit = fmt.Errorf("%s: %w", s, err)
		return nil
	}
	return err
}

// splitList reads CSV, as pflag does, so that quotes which no shell removed do no harm.
func splitList(s string) (items []string, err error) {
	reader := csv.NewReader(strings.NewReader(s))
	reader.TrimLeadingSpace, reader.FieldsPerRecord = true, -1
	lines, err := reader.ReadAll()
	if err != nil {
		return nil, errors.New("it has a stray quote")
	}
	for _, item := range slices.Concat(lines...) {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items, nil
}

func oneOf(choices ...string) kind[string] {
	complaint := "it must be " + strings.Join(choices, " or ")
	return text.where(func(s string) bool { return slices.Contains(choices, s) }, complaint)
}

func between[T int | int32](least, most T) kind[T] {
	return kind[T]{"int", func(s string) (T, error) {
		n, err := strconv.ParseInt(s, 0, 32)
		if err == nil && T(n) >= least && T(n) <= most {
			return T(n), nil
		}
		complaint := fmt.Sprintf("it must be a whole number from %d to %d", least, most)
		if err != nil {
			return 0, errors.New(complaint)
		}
		return 0, unfitError(complaint)
	}}
}

func number[T float32 | float64]() kind[T] {
	return kind[T]{"float", func(s string) (T, error) {
		n, err := strconv.ParseFloat(s, 64)
		if err != nil || math.IsNaN(n) || math.Abs(n) > math.MaxFloat32 {
			return 0, errors.New("it must be a number, such as 0.5")
		}
		return T(n), nil
	}}
}

func nonNegative[T float32 | float64]() kind[T] {
	return number[T]().where(func(n T) bool { return n >= 0 }, "it must not be negative")
}

func parseBool(s string) (bool, error) {
	b, err := strconv.ParseBool(s)
	if err != nil {
		return false, errors.New("it must be true or false")
	}
	return b, nil
}

func parseDuration(s string) (time.Duration, error) {
	d, err := time.ParseDuration(s)
	if err == nil {
		return d, nil
	}
	if _, err := strconv.ParseUint(strings.Replace(s, ".", "", 1), 10, 32); err == nil {
		return 0, fmt.Errorf("a duration needs a unit: write %ss", s)
	}
	return 0, errors.New("it must be a duration in ms, s, m or h, such as 1m30s")
}

// parseAddress takes a blank for every interface, as upstream does.
func parseAddress(s string) (net.IP, error) {
	ip := net.ParseIP(cmp.Or(strings.TrimSpace(s), "0.0.0.0"))
	if ip == nil {
		return nil, errors.New("it must be an IP address without a port, such as 127.0.0.1")
	}
	return ip, nil
}

func parseCIDR(s string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(s)
	if err != nil || prefix.Addr().Is4In6() {
		return netip.Prefix{}, unfitError(fmt.Sprintf("%q is not a range such as 10.244.0.0/16 or fd00:244::/56", s))
	}
	return prefix.Masked(), nil
}
