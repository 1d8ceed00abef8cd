package protomask

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// resolve returns the struct fields that a path of JSON names leads through.
func resolve(t reflect.Type, path string) ([]reflect.StructField, error) {
	var fields []reflect.StructField
	for name := range strings.SplitSeq(path, ".") {
		t = element(t)
		found := find(t, name)
		if found == nil {
			return nil, fmt.Errorf("the path %q is wrong: %s has no field %q", path, cmp.Or(t.Name(), t.String()), name)
		}
		fields = append(fields, found...)
		t = found[len(found)-1].Type
	}
	return fields, nil
}

// find returns more than one field if the name is in an embedded struct, which JSON inlines and protobuf nests.
func find(t reflect.Type, name string) []reflect.StructField {
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		jsonName, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if jsonName == "" && field.Anonymous {
			if inner := find(element(field.Type), name); inner != nil {
				return append([]reflect.StructField{field}, inner...)
			}
		} else if cmp.Or(jsonName, field.Name) == name {
			return []reflect.StructField{field}
		}
	}
	return nil
}

// element looks through pointers and lists.
func element(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t
}

// numbersOf returns the protobuf numbers of some fields. Encoded is false if one of them exists only in JSON.
func numbersOf(fields []reflect.StructField) (numbers []int, encoded bool) {
	for _, field := range fields {
		number := numberOf(field)
		if number == 0 {
			return nil, false
		}
		numbers = append(numbers, number)
	}
	return numbers, true
}

// numberOf reads a tag such as "bytes,1,opt,name=metadata". It returns 0 for a field that has none.
func numberOf(field reflect.StructField) int {
	_, rest, _ := strings.Cut(field.Tag.Get("protobuf"), ",")
	digits, _, _ := strings.Cut(rest, ",")
	number, _ := strconv.Atoi(digits)
	return number
}
