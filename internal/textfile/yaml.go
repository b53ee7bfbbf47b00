package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	yamltree "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

const (
	// maxAliased is how many bytes YAML aliases may add to one text.
	maxAliased      = 4 << 20
	maxShortEntries = 250_000
)

// yamlDocuments splits and converts YAML with the libraries that kubectl uses,
// so that a pool means the same in a file as it does once applied.
func yamlDocuments(text []byte, skipped int) ([]Document, error) {
	if tooDense(text) {
		return nil, fmt.Errorf("more than the limit of %d very short YAML entries", maxShortEntries)
	}
	var documents []Document
	v := vetter{names: map[string]string{}}
	// The library can lose a last line that has no line feed.
	text = append(bytes.TrimSuffix(text, []byte("\n")), '\n')
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for {
		part, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, fmt.Errorf("after line %d: %.300w: put --- on a line of its own", skipped, err)
		}
		document, err := v.convert(part)
		if err != nil {
			return nil, yamlError(err, part, skipped)
		}
		if document.Line += skipped; document.JSON != nil {
			documents = append(documents, document)
		}
		skipped += bytes.Count(part, []byte("\n")) + 1
	}
}

// tooDense finds text such as [a,a,a,…] before the YAML library spends hundreds
// of bytes on each two. What people and kubectl write has far longer entries.
func tooDense(text []byte) bool {
	entries := 0
	for _, start := range []string{",", "\n", "- ", "? ", "[", "{"} {
		entries += bytes.Count(text, []byte(start))
	}
	return entries > maxShortEntries && entries > len(text)/8
}

var lineOfError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// yamlError gives the line in the whole file, and the remedy for a common slip.
func yamlError(err error, part []byte, skipped int) error {
	found := lineOfError.FindStringSubmatch(err.Error())
	place, message := fmt.Sprint("in the document from line ", skipped+1), found[2]
	if line, err := strconv.Atoi(found[1]); err == nil {
		place = fmt.Sprint("line ", skipped+line)
	}
	switch {
	case errors.As(err, new(refusal)):
		return fmt.Errorf("%s: %s", place, message)
	case strings.Contains(message, "exceeded max depth"):
		return fmt.Errorf("%s: %w", place, errTooDeep)
	case bytes.HasPrefix(part, []byte("```")):
		message = "remove the ``` lines around the text"
	case bytes.HasPrefix(part, []byte("%")):
		message = "remove the % line before ---, which kubectl does not take either"
	case bytes.HasPrefix(part, []byte("//")), bytes.Contains(part, []byte("\n//")):
		message += " (a comment starts with #, not //)"
	case bytes.Contains(part, []byte("\u00A0")):
		message += " (the text has no-break spaces: replace them with plain ones)"
	case strings.Contains(message, "cannot start any token"), strings.Contains(message, "tab character"):
		message += " (indent with spaces, not tabs; quote a value that starts with @, % or `)"
	case strings.Contains(message, "excessive aliasing"):
		message += " (write some of the aliases out)"
	}
	return fmt.Errorf("not valid YAML: %s: %.300s", place, message)
}

// vetter refuses what kubectl's library would silently drop, or expand without bound.
// That library's strict mode will not do: it takes a key that overrides a merged one for a duplicate.
type vetter struct {
	// inAlias counts the aliases being followed, and aliased the bytes that they have added.
	inAlias, aliased int
	sawBareWord      bool
	// names holds what keyName has asked the library, which aliases would have it ask again and again.
	names map[string]string
}

// refusal is a fault in YAML that is well formed.
type refusal struct{ error }

func refuse(node *yamltree.Node, err error) error {
	return refusal{fmt.Errorf("line %d: %w", node.Line, err)}
}

// convert vets and converts the text between two separators. An empty document has no JSON.
func (v *vetter) convert(part []byte) (Document, error) {
	if string(part) == "---\n" {
		return Document{}, nil // Starting a parser for each would make a flood of these slow to refuse.
	}
	var root, next yamltree.Node
	decoder := yamltree.NewDecoder(bytes.NewReader(part))
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return Document{}, nil
	} else if err != nil {
		return Document{}, err
	}
	tree := root.Content[0]
	v.sawBareWord = false
	if !errors.Is(decoder.Decode(&next), io.EOF) {
		return Document{}, refuse(tree, errors.New("more text follows the document that starts here: indent its keys alike, and put --- between documents"))
	}
	if err := v.value(tree, 0, nil); err != nil {
		return Document{}, err
	}
	document := Document{Line: tree.Line}
	if v.sawBareWord {
		document.tree = tree
	}
	data, err := yaml.YAMLToJSON(part)
	if err == nil && string(data) != "null" {
		// This undoes the escaping of <, > and &, which a message would show.
		document.JSON, err = jsontext.AppendFormat(nil, data)
	}
	return document, err
}

// value vets a node. If "<<" merges it, above holds the keys that come before the "<<".
func (v *vetter) value(node *yamltree.Node, depth int, above []sets.Set[string]) error {
	v.sawBareWord = v.sawBareWord || bareWord(node)
	if v.inAlias > 0 {
		v.aliased += len(node.Value) + 4
	}
	switch {
	case depth > maxDepth:
		return refuse(node, errTooDeep)
	case v.aliased > maxAliased:
		return refuse(node, fmt.Errorf("aliases expand past the limit of %s", Size(maxAliased)))
	case node.Tag == "!!float" && strings.ContainsAny(node.Value, "nN"):
		return refuse(node, fmt.Errorf("%.40q is not a finite number: put it in quotes if it is text", node.Value))
	case node.Kind == yamltree.AliasNode:
		v.inAlias++
		defer func() { v.inAlias-- }()
		return v.value(node.Alias, depth, above)
	case node.Kind == yamltree.MappingNode:
		return v.members(node, depth+1, above)
	}
	for _, item := range node.Content {
		if err := v.value(item, depth+1, above); err != nil {
			return err
		}
	}
	return nil
}

func (v *vetter) members(node *yamltree.Node, depth int, above []sets.Set[string]) error {
	seen := sets.New[string]()
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if err := v.value(key, depth, nil); err != nil {
			return err
		}
		var aboveValue []sets.Set[string]
		switch name, ok := v.keyName(key); {
		case key.Tag == "!!merge":
			aboveValue = append(slices.Clip(above), seen)
		case !ok:
			return refuse(key, errors.New("a key must be text: put it in quotes, or fill it in if this is a template"))
		case seen.Has(name) && name != key.Value:
			return refuse(key, fmt.Errorf("the key %.80s is read as %.80q, which is given twice: put it in quotes", key.Value, name))
		case seen.Has(name):
			return refuse(key, duplicateKey(name))
		case slices.ContainsFunc(above, func(keys sets.Set[string]) bool { return keys.Has(name) }):
			return refuse(key, fmt.Errorf("<< would replace the key %.80q above it: put << first in its map", name))
		default:
			seen.Insert(name)
		}
		if err := v.value(pair[1], depth, aboveValue); err != nil {
			return err
		}
	}
	return nil
}

// keyName is what a key becomes in JSON, where on is "true" and 1.10 is "1.1".
func (v *vetter) keyName(key *yamltree.Node) (name string, ok bool) {
	if key.Kind == yamltree.AliasNode {
		key = key.Alias
	}
	if key.Kind != yamltree.ScalarNode || key.Style != 0 || key.Tag == "!!str" && !bareWord(key) {
		return key.Value, key.Kind == yamltree.ScalarNode
	}
	if _, asked := v.names[key.Value]; !asked {
		var read map[string]any
		_ = yaml.Unmarshal([]byte(key.Value+":"), &read) // A key that it refuses leaves the map empty.
		for name := range read {
			v.names[key.Value] = name
		}
	}
	name, ok = v.names[key.Value]
	return name, ok
}
