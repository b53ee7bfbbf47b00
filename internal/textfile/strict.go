package textfile

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tenure-project/tenure/internal/badinput"
)

// maxFaults keeps the message for a file of the wrong kind readable.
const maxFaults = 20

// DecodeStrict decodes JSON into the struct that into points to. It names each
// unknown field, with the nearest known one, and each value of the wrong type,
// by its path. Names are case-sensitive. No data leaves the struct as it is.
func DecodeStrict(data []byte, into any) error { return DecodeStrictAt("", data, into) }

// DecodeStrictAt is DecodeStrict for a part of a document, such as spec.providerConfig.
func DecodeStrictAt(path string, data []byte, into any) error {
	data = bytes.TrimSpace(data)
	if len(data) == 0 {
		return nil
	}
	var c checker
	c.check(path, data, reflect.TypeOf(into))
	if len(c.faults) > 0 {
		return badinput.Mark(errors.Join(c.faults...))
	}
	return badinput.Mark(json.Unmarshal(data, into))
}

type checker struct{ faults []error }

func (c *checker) fail(path string, err error) {
	if path != "" {
		err = fmt.Errorf("%s: %w", Safe(path), err)
	}
	if len(c.faults) < maxFaults {
		c.faults = append(c.faults, err)
	}
}

func (c *checker) check(path string, data json.RawMessage, t reflect.Type) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if string(data) == "null" || len(c.faults) == maxFaults {
		return
	}
	target := reflect.New(t).Interface()
	switch target.(type) {
	case json.Unmarshaler, encoding.TextUnmarshaler, *[]byte:
		c.checkLeaf(path, data, target)
		return
	}
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		c.checkMembers(path, data, t)
	case reflect.Slice, reflect.Array:
		var items []json.RawMessage
		if json.Unmarshal(data, &items) != nil {
			c.fail(path, mismatch(data, t))
		}
		for i, item := range items {
			c.check(fmt.Sprintf("%s[%d]", path, i), item, t.Elem())
		}
	default:
		c.checkLeaf(path, data, target)
	}
}

func (c *checker) checkLeaf(path string, data json.RawMessage, target any) {
	if _, custom := target.(json.Unmarshaler); custom {
		if err := CheckMagnitude(data); err != nil {
			c.fail(path, err)
			return
		}
	}
	err := json.Unmarshal(data, target)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = mismatch(data, wrong.Type)
	} else if err != nil && !strings.Contains(err.Error(), strings.Trim(string(data), `"`)) {
		err = fmt.Errorf("%s: %w", excerpt(data), err)
	}
	if err != nil {
		c.fail(path, err)
	}
}

var outOfRange = regexp.MustCompile(`^"?\s*[+-]?([\d.]{64}|[\d.]*[eE][+-]?0*[1-9]\d\d+\s*"?$)`)

// CheckMagnitude refuses a JSON number, quoted or not, that would take minutes
// to parse exactly, as Kubernetes' quantities are: 1e-999999999, for one.
func CheckMagnitude(data []byte) error {
	if (len(data) >= 64 || bytes.ContainsAny(data, "eE")) && outOfRange.Match(data) {
		return fmt.Errorf("%s is out of range: give fewer than 64 digits, and an exponent under 100", excerpt(data))
	}
	return nil
}

func (c *checker) checkMembers(path string, data json.RawMessage, t reflect.Type) {
	var members map[string]json.RawMessage
	if json.Unmarshal(data, &members) != nil {
		c.fail(path, mismatch(data, t))
		return
	}
	fields := fieldsOf(t)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		at := strings.TrimPrefix(fmt.Sprintf("%s.%.80s", path, name), ".")
		switch field, known := fields[name]; {
		case t.Kind() == reflect.Map:
			c.check(at, members[name], t.Elem())
		case known:
			c.check(at, members[name], field)
		case name == "true" || name == "false":
			c.fail(at, fmt.Errorf("unknown field, as YAML reads a key such as y, n, on or off: %s", Suggest("", slices.Collect(maps.Keys(fields)))))
		case len(c.faults) < maxFaults:
			c.fail(at, fmt.Errorf("unknown field: %s", Suggest(name, slices.Collect(maps.Keys(fields)))))
		}
	}
}

// knownFields has the answers of fieldsOf, which a dump asks for again and again.
var knownFields sync.Map

// fieldsOf gives a struct's fields by their JSON names, embedded ones included.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields, known := knownFields.Load(t)
	if !known {
		fields, _ = knownFields.LoadOrStore(t, listFields(t))
	}
	return fields.(map[string]reflect.Type)
}

func listFields(t reflect.Type) map[string]reflect.Type {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	fields, embedded := map[string]reflect.Type{}, map[string]reflect.Type{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous:
			maps.Copy(embedded, fieldsOf(field.Type))
		case name == "-" || !field.IsExported():
		case name == "":
			fields[field.Name] = field.Type
		default:
			fields[name] = field.Type
		}
	}
	maps.Copy(embedded, fields)
	return embedded
}

func mismatch(data json.RawMessage, t reflect.Type) error { return WrongType(excerpt(data), t) }

// WrongType says that a field of type t cannot hold what was found.
func WrongType(found string, t reflect.Type) error {
	want, zero := "text", reflect.Zero(t)
	switch kind := t.Kind(); {
	case kind == reflect.Bool:
		want = "true or false"
	case zero.CanInt():
		want = fmt.Sprintf("a whole number of at most %d bits", t.Bits())
	case zero.CanUint():
		want = fmt.Sprintf("a whole number of at most %d bits, 0 or more", t.Bits())
	case zero.CanFloat():
		want = "a number"
	case kind == reflect.Slice || kind == reflect.Array:
		want = "a list"
	case kind == reflect.Struct || kind == reflect.Map:
		want = "a map of names to values"
	case !strings.ContainsAny(found, "{["):
		want = "text: put it in quotes"
	}
	return fmt.Errorf("got %s, but it must be %s", found, want)
}

func excerpt(data json.RawMessage) string {
	const most = 60
	if len(data) > most {
		return Safe(strings.ToValidUTF8(string(data[:most]), "")) + "…"
	}
	return Safe(string(data))
}
