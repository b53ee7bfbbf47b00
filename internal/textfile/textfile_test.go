package textfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/duration"
)

func TestTextReadsAlikeHoweverItWasSaved(t *testing.T) {
	want := strings.Repeat("a: é😀\n\nb: 2\n", 700)
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(want, "\n", "\r\n"))
		require.NoError(t, err)
		return text
	}
	for name, saved := range map[string]string{
		"CRLF":               strings.ReplaceAll(want, "\n", "\r\n"),
		"CR":                 strings.ReplaceAll(want, "\n", "\r"),
		"joined, with marks": strings.ReplaceAll(want, "a:", "\uFEFFa:"),
		"UTF-16LE":           utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":           utf16(unicode.BigEndian, unicode.UseBOM),
	} {
		for _, source := range []io.Reader{strings.NewReader(saved), iotest.OneByteReader(strings.NewReader(saved))} {
			got, err := ReadAll(source, MaxSize)
			require.NoError(t, err, name)
			assert.Equal(t, want, string(got), name)
		}
	}
}

func TestReadNamesTheFileAndTheCause(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.yaml")
	_, err := Read(path, MaxSize)
	assert.EqualError(t, err, path+": no such file or directory")
	assert.ErrorIs(t, err, os.ErrNotExist)
	for text, want := range map[string]string{
		"a: 1\nb: caf\xe9\n":      "line 2 is not UTF-8 text: save the file as UTF-8",
		"a\x00:\x00":              "line 1 is not UTF-8 text: save the file as UTF-8",
		strings.Repeat("a", 1025): "larger than the limit of 1 KiB",
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := Read(path, 1024)
		assert.EqualError(t, err, path+": "+want)
		assert.True(t, badinput.Is(err))
	}
}

func TestDocuments(t *testing.T) {
	for text, want := range map[string]string{
		"---\n# nothing\n---\na: 1\n---\n- b\n---\n":  `4:{"a":1} 6:["b"]`,
		"{\"a\":\t\"\\/\"}\n\n{\"b\": 2}":             "1:{\"a\":\t\"\\/\"} 3:{\"b\": 2}",
		`{"a": b} # flow`:                             `1:{"a":"b"}`,
		"a: [~, 0x10, 1.10, 2026-03-02, <b>]":         `1:{"a":[null,16,1.1,"2026-03-02","<b>"]}`,
		"a: 1\r---\rb: 2\r":                           `1:{"a":1} 3:{"b":2}`,
		"a: 1\n#" + strings.Repeat("x", 4095):         `1:{"a":1}`,
		"a: 1\nb:" + strings.Repeat(" ", 4093) + "2":  `1:{"a":1,"b":2}`,
		"a: &a {x: 1, z: 1}\nb: {<<: [*a, *a], x: 2}": `1:{"a":{"x":1,"z":1},"b":{"x":2,"z":1}}`,
	} {
		documents, err := Documents([]byte(text))
		require.NoError(t, err, text)
		var got []string
		for _, document := range documents {
			got = append(got, fmt.Sprintf("%d:%s", document.Line, document.JSON))
		}
		assert.Equal(t, want, strings.Join(got, " "))
	}
}

// The decoder here is the one with which kubectl reads -f.
func TestWordsAndNumbersMeanWhatTheyDoToKubectl(t *testing.T) {
	for word, want := range map[string]string{
		"y": `{"true":true}`, "Y": `{"true":true}`, "yes": `{"true":true}`, "on": `{"true":true}`, "ON": `{"true":true}`,
		"n": `{"false":false}`, "N": `{"false":false}`, "no": `{"false":false}`, "off": `{"false":false}`,
		"'y'": `{"y":"y"}`, `"on"`: `{"on":"on"}`, "oN": `{"oN":"oN"}`, "1.10": `{"1.1":1.1}`, "010": `{"8":8}`,
	} {
		text := word + ": " + word
		var kubectl json.RawMessage
		require.NoError(t, utilyaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096).Decode(&kubectl))
		documents, err := Documents([]byte(text))
		require.NoError(t, err)
		assert.JSONEq(t, want, string(kubectl), text)
		assert.JSONEq(t, want, string(documents[0].JSON), text)
	}
}

func aliasBomb(level string) string {
	text := "a0: &a0 {x: x}\n"
	for i := range 30 {
		text += fmt.Sprintf("a%d: &a%[1]d "+level+"\n", i+1, i)
	}
	return text
}

func TestDocumentsRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\nb: 2\na: 3":                  `line 3: the key "a" is given twice`,
		"{\"a\": 1,\n\"a\": 2}":             `line 2: the key "a" is given twice`,
		"{\"a\": [1,\n2":                    "cut short",
		"a:\n\tb: 1":                        "not tabs",
		"a: {{ .Values.a }}":                "template",
		"[" + strings.Repeat("a,", 300_000): "very short YAML entries",
		"a:\u00A01\nb: 2":                   "no-break spaces",
		"```yaml\na: 1\n```":                "remove the ``` lines",
		"// note\n{\n\"a\": 1}":             "starts with #",
		"a: 1\n---\non: 1\nyes: 2":          `line 4: the key yes is read as "true", which is given twice`,
		"1.1: a\n'1.1': b":                  `line 2: the key "1.1" is given twice`,
		"a: &a {x: 1}\nb: {x: 2, <<: [*a]}": `<< would replace the key "x" above it`,
		"~: a":                              "line 1: a key must be text",
		"  a: 1\nb: 2":                      "line 1: more text follows",
		"a: 1\n...\nb: 2":                   "more text follows",
		"a: 1\n--- {b: 2}":                  "put --- on a line of its own",
		"a: 1\n---\nb: 1\nc: d: e":          "not valid YAML: line 4: mapping values",
		"{\"a\": \"caf\xe9\"}":              "line 1 is not UTF-8",
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [*a, *a, *a, *a, *a]": "aliases expand past the limit of 4 MiB",
		strings.Repeat("- [[[[]]]]\n", 50_000):                              "very short YAML entries",
		"a: .inf":                                                           "not a finite number",
		"a: &a [*a]":                                                        "nested deeper",
		"a: &a {<<: *a}":                                                    "nested deeper",
		strings.Repeat("[", 20000):                                          "nested deeper",
		strings.Repeat(`{"a":`, 200):                                        "nested deeper",
		aliasBomb("[*a%[2]d, *a%[2]d]"):                                     "aliases expand past the limit of 4 MiB",
		aliasBomb("{<<: [*a%[2]d, *a%[2]d]}"):                               "aliases expand past the limit of 4 MiB",
	} {
		_, err := Documents([]byte(text))
		assert.ErrorContains(t, err, want, "%.40s", text)
		assert.True(t, badinput.Is(err), "%.40s", text)
	}
}

type embedded struct {
	Name string `json:"name"`
}

type sample struct {
	embedded
	Budgets []struct {
		Nodes int32          `json:"nodes"`
		After duration.Value `json:"after"`
	} `json:"budgets"`
	Labels map[string]string `json:"labels"`
	On     *bool             `json:"enabled"`
	Raw    json.RawMessage   `json:"raw"`
}

func TestStrictDecodingNamesEveryFault(t *testing.T) {
	err := Unmarshal([]byte("Name: a\nbudget: []\nbudgets: [{nodes: 1}, {nodes: 1.5, after: 720}]\nlabels: {v: 1.10, w: false}\nenabled: maybe\nzzz: 1\non: 1"), &sample{})
	assert.EqualError(t, err, `Name: unknown field: did you mean "name"?
budget: unknown field: did you mean "budgets"?
budgets[1].after: 720 has no unit: write 720s, 720m, 720h or 720d
budgets[1].nodes: got 1.5, but it must be a whole number of at most 32 bits
enabled: got "maybe", but it must be true or false
labels.v: got 1.1, but it must be text: put it in quotes
labels.w: got false, but it must be text: put it in quotes
true: unknown field, as YAML reads a key such as y, n, on or off: choose from budgets, enabled, labels, name, raw
zzz: unknown field: choose from budgets, enabled, labels, name, raw`)
	assert.True(t, badinput.Is(err))
}

func TestUnmarshal(t *testing.T) {
	var got sample
	require.NoError(t, Unmarshal([]byte("name: a\nraw: {any: thing}\nlabels:\n"), &got))
	assert.Equal(t, sample{embedded: embedded{"a"}, Raw: json.RawMessage(`{"any":"thing"}`)}, got)
	assert.ErrorContains(t, Unmarshal([]byte("name: a\n---\nname: b"), &got), "line 3: a second document")
}

func TestABareWordIsTextOnlyWhereNothingElseFits(t *testing.T) {
	var got sample
	require.NoError(t, Unmarshal([]byte("name: &n n\nlabels: {a: on, b: *n}\nenabled: y\nraw: {a: *n, b: 9007199254740993}"), &got))
	assert.Equal(t, sample{
		embedded: embedded{"n"}, Labels: map[string]string{"a": "on", "b": "n"}, On: new(true),
		Raw: json.RawMessage(`{"a":false,"b":9007199254740993}`),
	}, got)
}

func TestNearest(t *testing.T) {
	known := []string{"labels", "gracePeriod", "at"}
	for typed, want := range map[string]string{"lables": "labels", "grace": "gracePeriod", "zone": "", "x": "", "": ""} {
		assert.Equal(t, want, Nearest(typed, known), typed)
	}
}

func TestSafe(t *testing.T) {
	assert.Equal(t, "naïve 節点 'a'", Safe("naïve 節点 'a'"))
	assert.Equal(t, `a\x1b[2J\n\u202e\u009b`+"\uFFFD", Safe("a\x1b[2J\n\u202e\u009b\xff"))
	assert.Equal(t, "a\\r\nb", SafeLines("a\r\nb"))
}

func FuzzDocuments(f *testing.F) {
	for _, seed := range []string{"name: n\nlabels: {on: y}\nbudgets: [{nodes: no}]", "a: &a [1, {b: *a}]", `{"name": "a"} {}`, "\xff\xfea\x00", "<<: {a: !!binary aGk=}\n---\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, saved []byte) {
		text, err := ReadAll(bytes.NewReader(saved), MaxSize)
		var documents []Document
		if err == nil {
			documents, err = Documents(text)
		}
		for _, document := range documents {
			require.True(t, json.Valid(document.JSON), "%s", document.JSON)
		}
		if err == nil {
			err = Unmarshal(text, &sample{})
		}
		require.True(t, err == nil || badinput.Is(err), err)
	})
}
