package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/internal/textfile"
)

var lenient = json.JoinOptions(trusted, json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFunc(decodeQuantity), json.UnmarshalFunc(decodeTime))))

// decodeLeniently passes over unknown fields, which a newer cluster's objects have.
func decodeLeniently(data []byte, into typed) error {
	return fieldError(json.Unmarshal(data, into, lenient))
}

func decodeQuantity(data []byte, into *resource.Quantity) error {
	if err := textfile.CheckMagnitude(data); err != nil {
		return err
	}
	if into.UnmarshalJSON(data) != nil {
		return fmt.Errorf("%.40s is not a quantity: write it like 4, 500m or 16Gi", data)
	}
	return nil
}

// decodeTime also takes a space for the T, as YAML libraries write a time that has been through them.
func decodeTime(data []byte, into *metav1.Time) error {
	if into.UnmarshalJSON(data) != nil && into.UnmarshalJSON(bytes.Replace(data, []byte(" "), []byte("T"), 1)) != nil {
		return fmt.Errorf("%.40s is not a time: write it like 2026-03-02T12:00:00Z", data)
	}
	return nil
}

// trusted skips the search for duplicate keys in text that has had it.
var trusted = jsontext.AllowDuplicateNames(true)

func readHeader(data []byte, into *header) error {
	return fieldError(json.Unmarshal(data, into, trusted))
}

// fieldError names the field that has the wrong type, as a path.
func fieldError(err error) error {
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	var path strings.Builder
	for token := range wrong.JSONPointer.Tokens() {
		if strings.Trim(token, "0123456789") == "" {
			fmt.Fprintf(&path, "[%s]", token)
		} else {
			fmt.Fprintf(&path, ".%.80s", token)
		}
	}
	at := strings.TrimPrefix(path.String(), ".")
	if wrong.Err != nil {
		return fmt.Errorf("%s: %.200w", at, wrong.Err)
	}
	found := map[jsontext.Kind]string{'"': "text", '0': "a number", 't': "true", 'f': "false", '{': "a map", '[': "a list"}[wrong.JSONKind]
	return fmt.Errorf("%s: %w", at, textfile.WrongType(found, wrong.GoType))
}
