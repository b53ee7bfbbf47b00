package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenure-project/tenure/internal/textfile"
)

// safeguards are the keys that narrow what an entry trusts or is given, each with what leaving it out means.
// Decoding takes an empty one for one that was left out, so commenting out its content would switch it off.
var safeguards = map[string]string{
	"plugins.signature":                       "require no signature",
	"plugins.signature.trustedRoot":           "trust the public Sigstore",
	"plugins.version":                         "allow any version",
	"plugins.reads.namespace":                 "read all namespaces",
	"plugins.reads.selector":                  "read objects with any labels",
	"plugins.reads.selector.matchLabels":      "select without it",
	"plugins.reads.selector.matchExpressions": "select without it",
	"plugins.reads.fields":                    "give whole objects",
	"plugins.reads.join":                      "give every node the whole list",
	"plugins.reads.join.nodeLabel":            "join by the node's name",
	"providers.signature":                     "require no signature",
	"providers.signature.trustedRoot":         "trust the public Sigstore",
	"providers.version":                       "allow any version",
	"registries.mirror":                       "pull from the source itself",
}

// checkBlanks refuses each safeguard in the text of a tenure.yaml that is there, but empty.
func checkBlanks(text []byte) error {
	var document any
	if err := textfile.Unmarshal(text, &document); err != nil {
		return err
	}
	return blanksIn(document, "", "")
}

// blanksIn takes a value's path as a message shows it, and as safeguards has it. Each starts with a dot.
func blanksIn(value any, place, key string) error {
	var faults []error
	blank := value == nil || value == ""
	switch value := value.(type) {
	case []any:
		blank = len(value) == 0
		for i, item := range value {
			faults = append(faults, blanksIn(item, fmt.Sprintf("%s[%d]", place, i), key))
		}
	case map[string]any:
		blank = len(value) == 0
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if value[name] == nil && key == ".plugins.reads.selector.matchLabels" {
				faults = append(faults, fmt.Errorf(`%s.%s: it has no value: give one, or "" for a label that is empty`, place[1:], name))
			}
			faults = append(faults, blanksIn(value[name], place+"."+name, key+"."+name))
		}
	}
	if without, guards := safeguards[strings.TrimPrefix(key, ".")]; guards && blank {
		return fmt.Errorf("%s: it is empty: fill it in, or remove the key to %s", place[1:], without)
	}
	return errors.Join(faults...)
}
