package textfile

import (
	"bytes"
	"slices"

	"go.yaml.in/yaml/v3"
)

// block reads YAML as kubectl prints it, many times as fast as the library: maps and lists by
// indentation, with a plain value on each line. It hands any other entry to the library. It has no
// errors of its own, but gives up, and the library then reads the whole text.
type block struct {
	converter
	text []byte
	// rest is what has not been read of the line that ends at end, and column is where that starts.
	rest              []byte
	end, line, column int
	// keys are those of the maps that are open.
	keys [][]byte
}

// between is the column of a line that separates documents, and of the end of the text.
const between = -1

func blockDocuments(text []byte) (documents []Document, ok bool) {
	for _, lineBreak := range []string{"\r", "\u0085", "\u2028", "\u2029"} {
		if bytes.Contains(text, []byte(lineBreak)) {
			return nil, false
		}
	}
	b := block{text: text, end: -1, converter: converter{out: make([]byte, 0, len(text))}}
	for b.advance(); b.rest != nil; {
		if b.column == between {
			b.advance()
			continue
		}
		line := b.line
		if !b.collection(0) || b.column != between {
			return nil, false
		}
		documents = append(documents, Document{Line: line, JSON: slices.Clip(b.out)})
		b.out = b.out[len(b.out):]
	}
	return documents, true
}

// advance goes to the next line that is not blank.
func (b *block) advance() {
	for b.end+1 < len(b.text) {
		line := b.text[b.end+1:]
		if length := bytes.IndexByte(line, '\n'); length >= 0 {
			line = line[:length]
		}
		b.end, b.line, b.rest, b.column = b.end+1+len(line), b.line+1, line, 0
		if string(line) == "---" {
			b.column = between
			return
		}
		if b.skip(0); len(b.rest) > 0 {
			return
		}
	}
	b.rest, b.column = nil, between
}

// skip passes over n bytes and the spaces after them.
func (b *block) skip(n int) {
	for n < len(b.rest) && b.rest[n] == ' ' {
		n++
	}
	b.rest, b.column = b.rest[n:], b.column+n
}

func (b *block) atItem() bool { return len(b.rest) > 1 && b.rest[0] == '-' && b.rest[1] == ' ' }

func (b *block) collection(depth int) bool {
	switch {
	case depth >= maxDepth:
		return false
	case b.atItem():
		return b.list(depth + 1)
	default:
		return b.mapping(depth + 1)
	}
}

func (b *block) list(depth int) bool {
	column := b.column
	b.out = append(b.out, '[')
	for b.column == column && b.atItem() {
		b.separate()
		start := b.end - len(b.rest)
		if b.skip(1); keyOf(b.rest) != nil {
			if !b.collection(depth) {
				return false
			}
		} else if !b.leaf(b.rest, start, column, depth) {
			return false
		}
	}
	b.out = append(b.out, ']')
	return b.column <= column
}

func (b *block) mapping(depth int) bool {
	// Each key of a map that is not sorted is compared with all before it.
	const mostUnsortedKeys = 256
	column, first, sorted := b.column, len(b.keys), true
	b.out = append(b.out, '{')
	for b.column == column {
		key, before := keyOf(b.rest), b.keys[first:]
		sorted = sorted && (len(before) == 0 || bytes.Compare(before[len(before)-1], key) < 0)
		if key == nil || !sorted && (len(before) > mostUnsortedKeys || slices.ContainsFunc(before, func(k []byte) bool { return bytes.Equal(k, key) })) {
			return false
		}
		b.keys = append(b.keys, key)
		b.separate()
		if b.out = append(appendString(b.out, key), ':'); !b.entry(len(key), depth) {
			return false
		}
	}
	b.keys, b.out = b.keys[:first], append(b.out, '}')
	return b.column < column
}

// entry reads the value of the key with which the line starts.
func (b *block) entry(keyLength, depth int) bool {
	start, column := b.end-len(b.rest), b.column
	if b.skip(keyLength + 1); len(b.rest) > 0 {
		return b.leaf(b.rest, start, column, depth)
	}
	if b.advance(); b.column > column || b.column == column && b.atItem() {
		return b.collection(depth)
	}
	b.out = append(b.out, "null"...)
	return true
}

// leaf reads the value that starts on this line. Its entry or item starts at that offset and column.
func (b *block) leaf(value []byte, start, column, depth int) bool {
	if b.advance(); b.column <= column && b.simple(value) {
		return true
	}
	for b.column > column {
		b.advance()
	}
	end := len(b.text)
	if b.rest != nil {
		end = b.end - len(b.rest) - max(b.column, 0)
	}
	var root yaml.Node
	alone := append(bytes.Repeat([]byte{' '}, column), b.text[start:end]...)
	if yaml.Unmarshal(alone, &root) != nil {
		return false
	}
	around := root.Content[0]
	if count := len(around.Content); count != 1 && (count != 2 || around.Kind != yaml.MappingNode) {
		return false
	}
	return b.value(around.Content[len(around.Content)-1], depth) == nil
}

// simple writes a value that is all on one line, if it needs no library.
func (b *block) simple(value []byte) bool {
	last := len(value) - 1
	switch {
	case last < 0:
		return false
	case string(value) == "{}" || string(value) == "[]":
		b.out = append(b.out, value...)
	case last > 0 && (value[0] == '"' || value[0] == '\'') && value[last] == value[0]:
		if slices.ContainsFunc(value[1:last], func(c byte) bool { return !printable(c) || c == value[0] || c == '\\' }) {
			return false
		}
		b.out = appendString(b.out, value[1:last])
	case plainLength(value) != len(value) || value[last] == ' ':
		return false
	case surelyText(value):
		b.out = appendString(b.out, value)
	case string(value) == "true" || string(value) == "false" || string(value) == "null" || smallNumber(value):
		b.out = append(b.out, value...)
	default:
		node := yaml.Node{Kind: yaml.ScalarNode, Value: string(value)}
		node.Tag = node.ShortTag()
		return b.scalar(&node) == nil
	}
	return true
}
