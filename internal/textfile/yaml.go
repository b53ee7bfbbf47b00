package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tenure-project/tenure/internal/badinput"
)

// maxAliased is how many bytes YAML aliases may add to one document.
const maxAliased = 4 << 20

func yamlDocuments(text []byte) ([]Document, error) {
	if tooDense(text) {
		return nil, badinput.Errorf("more than the limit of %d very short YAML entries", maxShortEntries)
	}
	if documents, ok := blockDocuments(text); ok {
		return documents, nil
	}
	return libraryDocuments(text)
}

func libraryDocuments(text []byte) ([]Document, error) {
	var documents []Document
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	aliased := 0
	for {
		var root yaml.Node
		err := decoder.Decode(&root)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, yamlError(err, text)
		}
		c := converter{aliased: aliased}
		if err := c.value(root.Content[0], 0); err != nil {
			return nil, badinput.Mark(err)
		}
		aliased = c.aliased
		if string(c.out) != "null" {
			documents = append(documents, Document{Line: root.Content[0].Line, JSON: c.out})
		}
	}
}

const maxShortEntries = 250_000

// tooDense finds text such as [a,a,a,…] before the YAML library spends hundreds
// of bytes on each two. What people and kubectl write has far longer entries.
func tooDense(text []byte) bool {
	entries := bytes.Count(text, []byte(",")) + bytes.Count(text, []byte("\n")) + bytes.Count(text, []byte("- "))
	return entries > maxShortEntries && entries > len(text)/8
}

func yamlError(err error, text []byte) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case strings.Contains(message, "exceeded max depth"):
		return badinput.Mark(errTooDeep)
	case bytes.HasPrefix(text, []byte("```")):
		message = "line 1: remove the ``` lines around the text"
	case bytes.HasPrefix(text, []byte("//")), bytes.Contains(text, []byte("\n//")):
		message += " (a comment starts with #, not //)"
	case bytes.Contains(text, []byte("\u00A0")):
		message += " (the text has no-break spaces: replace them with plain ones)"
	case strings.Contains(message, "cannot start any token"), strings.Contains(message, "tab character"):
		message += " (indent with spaces, not tabs; quote a value that starts with @, % or `)"
	}
	return badinput.Errorf("not valid YAML: %.300s", message)
}

// converter writes YAML nodes as JSON.
type converter struct {
	out []byte
	// inAlias counts the aliases being expanded, and aliased what they have cost.
	inAlias, aliased int
}

func faultAt(node *yaml.Node, err error) error { return fmt.Errorf("line %d: %w", node.Line, err) }

func (c *converter) charge(node *yaml.Node, depth int) error {
	if depth > maxDepth {
		return faultAt(node, errTooDeep)
	}
	if c.inAlias > 0 {
		if c.aliased += len(node.Value) + 4; c.aliased > maxAliased {
			return faultAt(node, fmt.Errorf("aliases expand past the limit of %s", Size(maxAliased)))
		}
	}
	return nil
}

func (c *converter) value(node *yaml.Node, depth int) error {
	if err := c.charge(node, depth); err != nil {
		return err
	}
	switch node.Kind {
	case yaml.AliasNode:
		c.inAlias++
		defer func() { c.inAlias-- }()
		return c.value(node.Alias, depth)
	case yaml.SequenceNode:
		c.out = append(c.out, '[')
		for _, item := range node.Content {
			c.separate()
			if err := c.value(item, depth+1); err != nil {
				return err
			}
		}
		c.out = append(c.out, ']')
		return nil
	case yaml.MappingNode:
		c.out = append(c.out, '{')
		err := c.members(node, map[string]*yaml.Node{}, depth+1)
		c.out = append(c.out, '}')
		return err
	default:
		return c.scalar(node)
	}
}

func (c *converter) separate() {
	if last := c.out[len(c.out)-1]; last != '[' && last != '{' {
		c.out = append(c.out, ',')
	}
}

// members writes a map's own entries, then those that it merges in with "<<".
// seen holds the map that gave each key: the first to give it wins.
func (c *converter) members(node *yaml.Node, seen map[string]*yaml.Node, depth int) error {
	var merged []*yaml.Node
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
			c.aliased += len(key.Value)
		}
		if err := c.charge(key, depth); err != nil {
			return err
		}
		switch {
		case key.Kind != yaml.ScalarNode:
			return faultAt(key, errors.New("a key must be plain text: is this a template that was not filled in?"))
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case seen[key.Value] == node:
			return faultAt(key, duplicateKey(key.Value))
		case seen[key.Value] == nil:
			seen[key.Value] = node
			c.separate()
			c.out = append(appendString(c.out, key.Value), ':')
			if err := c.value(value, depth); err != nil {
				return err
			}
		}
	}
	return c.merge(merged, seen, depth+1)
}

func (c *converter) merge(sources []*yaml.Node, seen map[string]*yaml.Node, depth int) error {
	c.inAlias++
	defer func() { c.inAlias-- }()
	for _, source := range sources {
		if source.Kind == yaml.AliasNode {
			source = source.Alias
		}
		err := c.charge(source, depth)
		switch {
		case err != nil:
		case source.Kind == yaml.SequenceNode:
			err = c.merge(source.Content, seen, depth+1)
		case source.Kind == yaml.MappingNode:
			again := *source // One map may be merged twice, which repeats no key of its own.
			err = c.members(&again, seen, depth)
		default:
			err = faultAt(source, errors.New("<< takes a map, or a list of maps"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// oldBooleans are YAML 1.1's, which kubectl reads: a pool must mean the same
// in a file as it does once applied.
var oldBooleans = map[string]string{
	"yes": "true", "Yes": "true", "YES": "true", "on": "true", "On": "true", "ON": "true",
	"no": "false", "No": "false", "NO": "false", "off": "false", "Off": "false", "OFF": "false",
}

func (c *converter) scalar(node *yaml.Node) error {
	switch node.Tag {
	case "!!null":
		c.out = append(c.out, "null"...)
	case "!!bool", "!!int", "!!float":
		if node.Style == 0 && json.Valid([]byte(node.Value)) {
			c.out = append(c.out, node.Value...)
			return nil
		}
		var value any
		err := node.Decode(&value)
		encoded, encodeErr := json.Marshal(value)
		if err != nil || encodeErr != nil {
			return faultAt(node, fmt.Errorf("%.40q is not a finite number: put it in quotes if it is text", node.Value))
		}
		c.out = append(c.out, encoded...)
	default:
		if value, ok := oldBooleans[node.Value]; ok && node.Style == 0 {
			c.out = append(c.out, value...)
		} else {
			c.out = appendString(c.out, node.Value)
		}
	}
	return nil
}

func appendString[T string | []byte](out []byte, text T) []byte {
	out = append(out, '"')
	written := 0
	for i := range len(text) {
		switch b := text[i]; {
		case b == '"' || b == '\\':
			out, written = append(append(out, text[written:i]...), '\\'), i
		case b < ' ':
			out, written = fmt.Appendf(append(out, text[written:i]...), `\u%04x`, b), i+1
		}
	}
	return append(append(out, text[written:]...), '"')
}
