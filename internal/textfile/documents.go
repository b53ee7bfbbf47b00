package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"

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
}

var jsonStart = regexp.MustCompile(`^\s*(\[\s*)*\{\s*"`)

// LooksLikeJSON reports whether text starts as a JSON object, or a list of them, does.
func LooksLikeJSON(text []byte) bool { return jsonStart.Match(text) }

// Documents splits YAML, or a sequence of JSON values, into its documents and
// leaves out the empty ones. It refuses a key given twice.
func Documents(text []byte) ([]Document, error) {
	if !LooksLikeJSON(text) {
		return yamlDocuments(text)
	}
	documents, err := jsonDocuments(text)
	if err == nil {
		return documents, nil
	}
	// YAML's flow style starts alike, and so does JSON with comments or "---".
	if documents, yamlErr := yamlDocuments(text); yamlErr == nil {
		return documents, nil
	}
	return nil, badinput.Mark(err)
}

// Unmarshal reads YAML or JSON text of at most one document, strictly, into a struct.
func Unmarshal(text []byte, into any) error {
	documents, err := Documents(text)
	switch {
	case err != nil || len(documents) == 0:
		return err
	case len(documents) > 1:
		return badinput.Errorf("line %d: a second document starts here, but the file may hold only one", documents[1].Line)
	}
	return DecodeStrict(documents[0].JSON, into)
}

func jsonDocuments(text []byte) ([]Document, error) {
	var documents []Document
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	line, counted, start := 1, int64(0), int64(0)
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
	default:
		return badinput.Errorf("not valid JSON: %w", syntax.Err)
	}
}

func duplicateKey(key string) error {
	return fmt.Errorf("the key %.80q is given twice: keep one", key)
}
