package textfile

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	yamltree "go.yaml.in/yaml/v3"
)

// bareWord reports whether kubectl reads a scalar as a boolean although it is not spelt true or false.
func bareWord(node *yamltree.Node) bool {
	return node.Style == 0 && node.Kind == yamltree.ScalarNode && len(node.Value) <= len("yes") &&
		slices.Contains([]string{"y", "n", "yes", "no", "on", "off"}, strings.ToLower(node.Value))
}

// keepWords puts a bare word back where a field of type t can only hold text, as in "name: n".
// Everywhere else it stays a boolean, so that a plugin's settings read as they do in a pool.
func keepWords(value any, node *yamltree.Node, t reflect.Type) any {
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == nil || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return value
	}
	if node.Kind == yamltree.AliasNode {
		node = node.Alias
	}
	switch value := value.(type) {
	case bool:
		if t.Kind() == reflect.String && bareWord(node) {
			return node.Value
		}
	case []any:
		for i := 0; t.Kind() == reflect.Slice && i < min(len(value), len(node.Content)); i++ {
			value[i] = keepWords(value[i], node.Content[i], t.Elem())
		}
	case map[string]any:
		fields := fieldsOf(t)
		for i := 1; i < len(node.Content); i += 2 {
			key := node.Content[i-1]
			name := key.Value
			field := fields[name]
			if t.Kind() == reflect.Map {
				field = t.Elem()
			}
			if member, ok := value[name]; ok && key.Tag == "!!str" && !bareWord(key) {
				value[name] = keepWords(member, node.Content[i], field)
			}
		}
	}
	return value
}
