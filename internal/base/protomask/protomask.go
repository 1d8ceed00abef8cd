// Package protomask removes fields from an encoded Kubernetes object, so that what
// a cache does not keep is never decoded either. It also tells whether an object has fields that its Go type lacks.
package protomask

import (
	"reflect"

	"google.golang.org/protobuf/encoding/protowire"
)

// Mask says which fields of a message stay.
type Mask struct {
	fields   []*Mask // by field number; nil where keepRest decides
	keepRest bool
	drop     bool
}

// New makes a mask for the struct type t. Paths are JSON field names joined by dots, and
// reach through lists. With no keep paths, all that is not dropped stays. A path that t lacks is an error.
func New(t reflect.Type, keep, drop []string) (*Mask, error) {
	root := &Mask{keepRest: len(keep) == 0}
	for _, path := range keep {
		fields, err := resolve(t, path)
		if err != nil {
			return nil, err
		}
		if numbers, encoded := numbersOf(fields); encoded {
			root.descend(numbers, false).keepRest = true
		}
	}
	for _, path := range drop {
		fields, err := resolve(t, path)
		if err != nil {
			return nil, err
		}
		if numbers, encoded := numbersOf(fields); encoded {
			root.descend(numbers, true).drop = true
		}
	}
	return root, nil
}

// descend returns the mask at a path, and makes those on the way that are missing.
func (m *Mask) descend(path []int, dropping bool) *Mask {
	for _, number := range path {
		if missing := number + 1 - len(m.fields); missing > 0 {
			m.fields = append(m.fields, make([]*Mask, missing)...)
		}
		if m.fields[number] == nil {
			m.fields[number] = &Mask{keepRest: m.keepRest, drop: dropping && !m.keepRest}
		}
		m = m.fields[number]
	}
	return m
}

// Append appends to out the fields of message that stay.
func (m *Mask) Append(out, message []byte) ([]byte, error) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		field := message[:size]
		message = message[size:]

		var rule *Mask
		if int(number) < len(m.fields) {
			rule = m.fields[number]
		}
		switch {
		case rule == nil && !m.keepRest, rule != nil && rule.drop:
		case rule == nil, rule.fields == nil, kind != protowire.BytesType:
			out = append(out, field...)
		default:
			var err error
			out, err = rule.appendNested(out, field)
			if err != nil {
				return nil, err
			}
		}
	}
	return out, nil
}

// appendNested masks a field that holds a message. The new length is padded to the
// width of the old one, which is never narrower, so nothing has to be moved.
func (m *Mask) appendNested(out, field []byte) ([]byte, error) {
	_, _, tagSize := protowire.ConsumeTag(field)
	_, width := protowire.ConsumeVarint(field[tagSize:])
	out = append(out, field[:tagSize+width]...)
	start := len(out)
	out, err := m.Append(out, field[tagSize+width:])
	if err != nil {
		return nil, err
	}
	length := len(out) - start
	for i := start - width; i < start; i++ {
		out[i] = byte(length&0x7f) | 0x80
		length >>= 7
	}
	out[start-1] &= 0x7f
	return out, nil
}
