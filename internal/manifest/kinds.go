package manifest

import (
	"cmp"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/internal/textfile"
)

// Kinds has the type of each kind that a caller decodes. It tells where an unquoted y or no is text. Of other kinds, only the metadata is known.
type Kinds map[string]reflect.Type

func (kinds Kinds) typeOf(kind string) reflect.Type {
	return cmp.Or(kinds[kind], reflect.TypeFor[metav1.PartialObjectMetadata]())
}

// documentsAfter is textfile.DocumentsAfter for a file of objects.
func (kinds Kinds) documentsAfter(skipped int, text []byte) ([]textfile.Document, error) {
	documents, err := textfile.DocumentsAfter(skipped, text)
	for i := range documents {
		documents[i].JSON = documents[i].ObjectsJSON(kinds.typeOf)
	}
	return documents, err
}
