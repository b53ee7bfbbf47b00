package textfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	yamltree "go.yaml.in/yaml/v3"
)

// kubectl reads YAML 1.1, in which y, no and on are booleans. In YAML 1.2 they are text, so newer tools write them without
// quotes. A document that has such a word is read in both ways, and the type of each field says which reading counts.

// bareWord reports whether kubectl reads a scalar as a boolean although it is not spelt true or false.
func bareWord(node *yamltree.Node) bool {
	_, isWord := boolOf(node.Value)
	return isWord && node.Style == 0 && node.Kind == yamltree.ScalarNode
}

func boolOf(word string) (value, isWord bool) {
	if len(word) > len("yes") {
		return false, false
	}
	word = strings.ToLower(word)
	value = slices.Contains([]string{"y", "yes", "on"}, word)
	return value, value || slices.Contains([]string{"n", "no", "off"}, word)
}

// ObjectsJSON returns the JSON of a document that holds a Kubernetes object, or a list of them, with
// bare words as text where a field can hold nothing else. typeOf gives the type of each kind.
func (d Document) ObjectsJSON(typeOf func(kind string) reflect.Type) json.RawMessage {
	return d.reread(func(value, spelt any) any { return keepWordsInObjects(value, spelt, "", typeOf) })
}

// reread returns the JSON of what choose makes of the document as kubectl reads it, and as it is spelt.
func (d Document) reread(choose func(value, spelt any) any) json.RawMessage {
	var value, spelt any
	if d.tree == nil || d.tree.Decode(&spelt) != nil {
		return d.JSON
	}
	decoder := json.NewDecoder(bytes.NewReader(d.JSON))
	decoder.UseNumber()
	// None of these can fail, since the document is valid JSON.
	_ = decoder.Decode(&value)
	data, _ := json.Marshal(choose(value, spelt))
	data, _ = jsontext.AppendFormat(nil, data)
	return data
}

// keepWordsInObjects is keepWords for an object or a list. kind is for an item that does not give its own.
func keepWordsInObjects(value, spelt any, kind string, typeOf func(kind string) reflect.Type) any {
	switch value := value.(type) {
	case []any:
		items, _ := spelt.([]any)
		for i := range min(len(value), len(items)) {
			keepWordsInObjects(value[i], items[i], kind, typeOf)
		}
	case map[string]any:
		own, _ := value["kind"].(string)
		if items, isList := value["items"].([]any); isList {
			keepWordsInObjects(items, membersOf(spelt)["items"], strings.TrimSuffix(own, "List"), typeOf)
		} else {
			keepWords(value, spelt, typeOf(cmp.Or(own, kind)))
		}
	}
	return value
}

// keepWords puts a bare word back where a field of type t can only hold text, as in "name: n".
// Everywhere else it stays a boolean, so that a plugin's settings read as they do in a pool.
func keepWords(value, spelt any, t reflect.Type) any {
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == nil || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return value
	}
	switch value := value.(type) {
	case bool:
		if word, isText := spelt.(string); isText && t.Kind() == reflect.String {
			return word
		}
	case []any:
		items, _ := spelt.([]any)
		for i := 0; t.Kind() == reflect.Slice && i < min(len(value), len(items)); i++ {
			value[i] = keepWords(value[i], items[i], t.Elem())
		}
	case map[string]any:
		fields := fieldsOf(t)
		for name, member := range membersOf(spelt) {
			field := fields[name]
			if t.Kind() == reflect.Map {
				if field = t.Elem(); field.Kind() == reflect.String {
					keepKey(value, name)
				}
			}
			if _, found := value[name]; found {
				value[name] = keepWords(value[name], member, field)
			}
		}
	}
	return value
}

// keepKey gives a label its key back, if that was read as a boolean. It would otherwise not match a selector that names it as a value.
func keepKey(labels map[string]any, key string) {
	read, isWord := boolOf(key)
	if _, quoted := labels[key]; isWord && !quoted {
		labels[key] = labels[strconv.FormatBool(read)]
		delete(labels, strconv.FormatBool(read))
	}
}

// membersOf returns the members of a map that have text for a key.
func membersOf(spelt any) map[string]any {
	members, allText := spelt.(map[string]any)
	if mixed, isMap := spelt.(map[any]any); isMap && !allText {
		members = map[string]any{}
		for key, member := range mixed {
			if name, isText := key.(string); isText {
				members[name] = member
			}
		}
	}
	return members
}
