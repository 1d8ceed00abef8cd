package protomask

import (
	"encoding/json"
	"reflect"

	"google.golang.org/protobuf/encoding/protowire"
)

// Schema is the fields that a Go type has room for, at every depth.
type Schema struct {
	fields []*Schema // by field number; nil for a number that the type lacks
}

// leaf is the schema of a value that is not looked into.
var leaf = &Schema{}

// SchemaOf describes a built-in API type.
func SchemaOf(t reflect.Type) *Schema { return describe(t, map[reflect.Type]*Schema{}) }

func describe(t reflect.Type, known map[reflect.Type]*Schema) *Schema {
	t = element(t)
	if t.Kind() == reflect.Map {
		return &Schema{fields: []*Schema{nil, leaf, describe(t.Elem(), known)}} // Each entry is a message of a key and a value.
	}
	// A type that has its own JSON form, such as a time or a quantity, has its own protobuf form too.
	if t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return leaf
	}
	if s := known[t]; s != nil {
		return s
	}
	s := &Schema{}
	known[t] = s
	for field := range t.Fields() {
		number := numberOf(field)
		if number == 0 {
			continue
		}
		if missing := number + 1 - len(s.fields); missing > 0 {
			s.fields = append(s.fields, make([]*Schema, missing)...)
		}
		s.fields[number] = describe(field.Type, known)
	}
	return s
}

// Covers reports whether decoding a message would keep all of its fields.
func (s *Schema) Covers(message []byte) bool {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 || int(number) >= len(s.fields) || s.fields[number] == nil {
			return false
		}
		if inner := s.fields[number]; inner != leaf && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagSize:])
			if !inner.Covers(value) {
				return false
			}
		}
		message = message[size:]
	}
	return true
}
