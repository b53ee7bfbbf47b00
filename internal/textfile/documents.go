package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/tenure-project/tenure/internal/badinput"
)

// MaxDepth is how deeply maps and lists may nest.
const MaxDepth = 100

var errTooDeep = fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth)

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
	decoder := json.NewDecoder(bytes.NewReader(text))
	line, counted := 1, int64(0)
	lineAt := func(offset int64) int {
		offset = min(max(offset, counted), int64(len(text)))
		line += bytes.Count(text[counted:offset], []byte{'\n'})
		counted = offset
		return line
	}
	for {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d: not valid JSON: %w", lineAt(syntax.Offset-1), err)
		}
		if err != nil {
			return nil, errors.New("the JSON ends too early: the file may have been cut short")
		}
		start := decoder.InputOffset() - int64(len(raw))
		if offset, err := checkJSON(raw); err != nil {
			return nil, fmt.Errorf("line %d: %w", lineAt(start+offset), err)
		}
		documents = append(documents, Document{Line: lineAt(start), JSON: raw})
	}
}

// checkJSON finds too much nesting, or a key given twice, in valid JSON.
func checkJSON(data []byte) (offset int64, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = checkJSONValue(decoder, 0)
	return decoder.InputOffset(), err
}

func checkJSONValue(decoder *json.Decoder, depth int) error {
	token, err := decoder.Token()
	opening, nests := token.(json.Delim)
	if err != nil || !nests {
		return err
	}
	if depth >= MaxDepth {
		return errTooDeep
	}
	seen := map[json.Token]bool{}
	for decoder.More() {
		if opening == '{' {
			key, err := decoder.Token()
			if err != nil {
				return err
			}
			if seen[key] {
				return duplicateKey(fmt.Sprint(key))
			}
			seen[key] = true
		}
		if err := checkJSONValue(decoder, depth+1); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}

func duplicateKey(key string) error {
	return fmt.Errorf("the key %.80q is given twice: keep one", key)
}
