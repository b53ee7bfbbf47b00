package manifest

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/internal/textfile"
)

var lenient = json.JoinOptions(trusted, json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFunc(decodeQuantity), json.UnmarshalFunc(decodeTime), bulk)))

// bulk leaves empty the parts that make up most of a dump, and have no bearing on any decision.
var bulk = json.JoinUnmarshalers(
	skip[[]metav1.ManagedFieldsEntry](), skip[[]corev1.ContainerImage](), skip[[]corev1.EnvVar](), skip[[]corev1.EnvFromSource](),
	json.UnmarshalFromFunc(decodeMounts), skip[[]corev1.VolumeMountStatus](), skip[[]corev1.VolumeProjection](), skip[corev1.Probe](),
	skip[corev1.Lifecycle](), skip[corev1.SecurityContext](), skip[corev1.PodSecurityContext](), skip[corev1.ContainerStateTerminated](),
)

func skip[T any]() *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, _ *T) error { return decoder.SkipValue() })
}

// decodeMounts passes over mounts too, unless one has options that need a feature of the node.
func decodeMounts(decoder *jsontext.Decoder, into *[]corev1.VolumeMount) error {
	data, err := decoder.ReadValue()
	if err != nil || !bytes.Contains(data, []byte(`"bindMountOptions"`)) {
		return err
	}
	return json.Unmarshal(data, into, trusted)
}

// Decode reads an object without its bulk. It passes over unknown fields, which a newer cluster's objects have.
func Decode(data []byte, into metav1.Object) error {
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
	// The usual form is common enough to be worth sparing metav1's own JSON decoder.
	if into.Time.UnmarshalJSON(data) == nil {
		if !into.IsZero() {
			into.Time = into.Local()
		}
		return nil
	}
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

// itemHeader is readHeader for an object that is known to be valid. It stops once it has all, which is early in what kubectl prints.
func (w *walker) itemHeader(data []byte) (h header, err error) {
	decoder := &w.headers
	decoder.Reset(bytes.NewBuffer(data), trusted)
	_, err = decoder.ReadToken()
	for missing := 3; err == nil && missing > 0 && decoder.PeekKind() != '}'; missing-- {
		name, _ := decoder.ReadToken()
		switch name.String() {
		case "apiVersion":
			err = json.UnmarshalDecode(decoder, &h.APIVersion)
		case "kind":
			err = json.UnmarshalDecode(decoder, &h.Kind)
		case "metadata":
			err = json.UnmarshalDecode(decoder, &h.Metadata)
		default:
			missing, err = missing+1, decoder.SkipValue()
		}
	}
	return h, fieldError(err)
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
	if inner, ok := errors.AsType[*stdjson.UnmarshalTypeError](wrong.Err); ok {
		return fmt.Errorf("%s: %w", at, textfile.WrongType(fmt.Sprintf("%.60s", strings.TrimPrefix(inner.Value, "number ")), inner.Type))
	}
	if wrong.Err != nil {
		return fmt.Errorf("%s: %.200w", at, wrong.Err)
	}
	found := map[jsontext.Kind]string{'"': "text", '0': "a number", 't': "true", 'f': "false", '{': "a map", '[': "a list"}[wrong.JSONKind]
	return fmt.Errorf("%s: %w", at, textfile.WrongType(found, wrong.GoType))
}
