package textfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	yamltree "go.yaml.in/yaml/v3"

	"github.com/tenure-project/tenure/internal/badinput"
)

// maxDepth is how deeply maps and lists may nest.
const maxDepth = 100

var errTooDeep = fmt.Errorf("nested deeper than the limit of %d levels", maxDepth)

// Document is one YAML or JSON document, as JSON.
type Document struct {
	// Line is where it starts, counting from 1.
	Line int
	JSON json.RawMessage
	// tree is kept only if keepWords may need it.
	tree *yamltree.Node
}

var jsonStart = regexp.MustCompile(`^\s*(\[\s*)*\{\s*"`)

// LooksLikeJSON reports whether text starts as a JSON object, or a list of them, does.
func LooksLikeJSON(text []byte) bool { return jsonStart.Match(text) }

// Documents splits YAML, or a sequence of JSON values, into its documents and
// leaves out the empty ones. It refuses a key given twice.
func Documents(text []byte) ([]Document, error) { return DocumentsAfter(0, text) }

// DocumentsAfter is Documents for text that has skipped lines of its file before it.
func DocumentsAfter(skipped int, text []byte) ([]Document, error) {
	text, err := tidy(text, skipped)
	if err != nil {
		return nil, err
	}
	if LooksLikeJSON(text) {
		var documents []Document
		if documents, err = jsonDocuments(text, skipped); err == nil {
			return documents, nil
		}
	}
	// As for kubectl, what only starts as JSON does may be YAML: its flow style, or JSON with comments or "---".
	documents, yamlErr := yamlDocuments(text, skipped)
	if yamlErr != nil {
		return nil, badinput.Mark(cmp.Or(err, yamlErr))
	}
	return documents, nil
}

// Unmarshal reads YAML or JSON text of at most one document, strictly, into a struct.
// A bare word such as n is text where the field is: see keepWords.
func Unmarshal(text []byte, into any) error {
	documents, err := Documents(text)
	switch {
	case err != nil || len(documents) == 0:
		return err
	case len(documents) > 1:
		return badinput.Errorf("line %d: a second document starts here, but the file may hold only one", documents[1].Line)
	}
	return DecodeStrict(documents[0].reread(func(value, spelt any) any { return keepWords(value, spelt, reflect.TypeOf(into)) }), into)
}

func jsonDocuments(text []byte, skipped int) ([]Document, error) {
	var documents []Document
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	line, counted, start := skipped+1, int64(0), int64(0)
	lineAt := func(offset int64) int {
		offset = min(max(offset, counted), int64(len(text)))
		line += bytes.Count(text[counted:offset], []byte{'\n'})
		counted = offset
		return line
	}
	for {
		outside := decoder.StackDepth() == 0
		token, err := decoder.ReadToken()
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return nil, fmt.Errorf("line %d: %w", lineAt(syntax.ByteOffset), JSONError(err))
		}
		end := decoder.InputOffset()
		switch {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, JSONError(err)
		case decoder.StackDepth() > maxDepth:
			return nil, fmt.Errorf("line %d: %w", lineAt(end), errTooDeep)
		case outside && decoder.StackDepth() == 0:
			return nil, fmt.Errorf("line %d: not valid JSON: %.40q stands outside any object", lineAt(end), token)
		case outside:
			start = end - 1
		case decoder.StackDepth() == 0:
			documents = append(documents, Document{Line: lineAt(start), JSON: text[start:end:end]})
		}
	}
}

// JSONError puts an error of a jsontext.Decoder in the user's terms.
func JSONError(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return badinput.Errorf("the JSON ends too early: the file may have been cut short")
	case !ok:
		return err
	case errors.Is(err, jsontext.ErrDuplicateName):
		return badinput.Mark(duplicateKey(syntax.JSONPointer.LastToken()))
	case strings.Contains(err.Error(), "invalid UTF-8"):
		return badinput.Mark(errNotUTF8)
	default:
		return badinput.Errorf("not valid JSON: %w", syntax.Err)
	}
}

func duplicateKey(key string) error {
	return fmt.Errorf("the key %.80q is given twice: keep one", key)
}
