package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenure-project/tenure/internal/textfile"
)

var errNoObject = errors.New("this is not a Kubernetes object: give the output of kubectl get -o yaml or -o json, or a pool")

// header is the part that all objects and lists have.
type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
}

func (h header) object(data []byte) Object {
	return Object{APIVersion: h.APIVersion, Kind: h.Kind, Namespace: h.Metadata.Namespace, Name: h.Metadata.Name, JSON: data}
}

// list is a document whose items are being read.
type list struct {
	header
	opened bool
	count  int
	// repeated is how many of the next items have been visited already.
	repeated int
	// kindless wait for the list's kind, which comes after them when keys are sorted.
	kindless []Object
}

func (l *list) adopt(item Object) (Object, bool) {
	kind, isList := strings.CutSuffix(l.Kind, "List")
	item.Kind, item.APIVersion = kind, cmp.Or(item.APIVersion, l.APIVersion)
	return item, isList && kind != "" && item.APIVersion != ""
}

// window keeps a decoder from buffering more than one object's worth of input.
type window struct {
	source  io.Reader
	decoder *jsontext.Decoder
	read    int64
	// err is the source's, which says where it is by itself.
	err error
}

func (w *window) Read(p []byte) (int, error) {
	if w.read-w.decoder.InputOffset() > textfile.MaxSize {
		return 0, errTooLarge
	}
	n, err := w.source.Read(p)
	w.read += int64(n)
	if !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

func (w *walker) streamJSON(r io.Reader) error {
	input := &window{source: r}
	decoder := jsontext.NewDecoder(input)
	input.decoder = decoder
	for {
		err := w.value(decoder, &list{})
		switch {
		case err == nil:
			continue
		case err == io.EOF: //nolint:errorlint // only a bare one is a clean end
			return nil
		case errors.Is(err, errTooLarge):
			err = errTooLarge // Without the decoder's words around it.
		case input.err != nil:
			return input.err
		}
		offset := decoder.InputOffset()
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			offset = syntax.ByteOffset
		}
		return fmt.Errorf("near byte %d: %w", offset, textfile.JSONError(err))
	}
}

func (w *walker) document(data []byte, l *list) error {
	return w.value(jsontext.NewDecoder(bytes.NewBuffer(data)), l)
}

// value reads one document: an object, a list, or a bare array as jq prints it.
func (w *walker) value(decoder *jsontext.Decoder, l *list) error {
	switch decoder.PeekKind() {
	case '[':
		if err := w.items(decoder, l); err != nil {
			return err
		}
		return w.endList(l)
	case '{':
		return w.members(decoder, l)
	}
	if _, err := decoder.ReadValue(); err != nil || w.lenient {
		return err
	}
	return errNoObject
}

func (w *walker) members(decoder *jsontext.Decoder, l *list) error {
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	rest := []byte{'{'} // The object without its items.
	for decoder.PeekKind() != '}' {
		name, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		if name = name.Clone(); string(name) == `"items"` && decoder.PeekKind() == '[' {
			if err := errors.Join(readHeader(closed(rest), &l.header), w.items(decoder, l)); err != nil {
				return err
			}
			continue
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		if rest = append(append(append(append(rest, name...), ':'), value...), ','); len(rest) > textfile.MaxSize {
			return errTooLarge
		}
	}
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	data := closed(rest)
	if err := readHeader(data, &l.header); err != nil {
		return err
	}
	switch {
	case l.opened, strings.HasSuffix(l.Kind, "List") && l.Metadata.Name == "": // An empty list may have "items": null.
		return w.endList(l)
	case l.Kind != "":
		return w.emit(l.object(data))
	case l.APIVersion != "":
		return errors.New("the object has no kind: add one, such as kind: TenurePool")
	case w.lenient:
		return nil
	}
	return errNoObject
}

func closed(members []byte) []byte {
	return append(bytes.Clone(bytes.TrimSuffix(members, []byte{','})), '}')
}

func (w *walker) items(decoder *jsontext.Decoder, l *list) error {
	l.opened = true
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	for decoder.PeekKind() != ']' {
		item, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		if l.repeated > 0 {
			l.repeated--
		} else if err := w.item(item.Clone(), l); err != nil {
			return err
		}
	}
	_, err := decoder.ReadToken()
	return err
}

func (w *walker) item(data []byte, l *list) error {
	l.count++
	if len(data) > textfile.MaxSize {
		return errTooLarge
	}
	if data[0] != '{' {
		if w.lenient || data[0] == 'n' {
			return nil
		}
		return fmt.Errorf("item %d: %w", l.count, errNoObject)
	}
	h, err := w.itemHeader(data)
	if err != nil {
		return fmt.Errorf("item %d: %w", l.count, err)
	}
	object := h.object(data)
	if strings.HasSuffix(h.Kind, "List") && h.Metadata.Name == "" {
		return w.nested(data)
	}
	if h.Kind != "" {
		return w.emit(object)
	}
	if adopted, ok := l.adopt(object); ok {
		return w.emit(adopted)
	}
	// One without a name could never be used, and is cheap to write by the million.
	if object.Name == "" {
		if w.lenient {
			return nil
		}
		return fmt.Errorf("item %d has no kind and no name: %w", l.count, errNoObject)
	}
	l.kindless = append(l.kindless, object)
	return nil
}

// nested opens a list within a list, as jq --slurp makes of several dumps.
func (w *walker) nested(data []byte) error {
	if w.depth >= maxListDepth {
		return fmt.Errorf("lists are nested deeper than the limit of %d", maxListDepth)
	}
	w.depth++
	defer func() { w.depth-- }()
	return w.document(data, &list{})
}

func (w *walker) endList(l *list) error {
	w.info.noteList(l.Kind, l.count)
	for _, item := range l.kindless {
		adopted, ok := l.adopt(item)
		if !ok && w.lenient && l.Kind == "" {
			return nil
		}
		if !ok {
			return fmt.Errorf("the item %.80q has no kind, and its list gives none: add one", item.Name)
		}
		if err := w.emit(adopted); err != nil {
			return err
		}
	}
	return nil
}
