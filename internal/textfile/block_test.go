package textfile

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/internal/test/dumptest"
)

// awkward has each form in which kubectl prints a value.
const awkward = `{"folded": "a message that is so long that it goes past the eightieth column, and on to another line of the file",
	"quoted": "key: a message that is so long that it goes past the eightieth column, and on to \"another\" line",
	"script": "#!/bin/sh\n---\n- a: b\n\n", "indented": " a\nb", "accents": "é", "escaped": "a\tb\u0001", "empty": "", "it's": "'",
	"args": ["--port=80", "-v", "- a", "a: b", "1", 1, 1.5, -1, 1e30, "0x10", "yes", "No", true, null, "~", {}, [], [[1]], "*", "10.0.0.1", "5e3", "a\nb"],
	"fieldsV1": {".": {}, "f:spec": {"k:{\"type\":\"Ready\"}": {}}}, "a10": 1, "a9": "2026-03-02T12:00:00Z"}`

func printed(t testing.TB) string {
	text, err := yaml.JSONToYAML([]byte(`{"items": [` + awkward + "," + string(dumptest.Pod(1, 1)) + `]}`))
	require.NoError(t, err)
	return string(text)
}

// readsAsTheLibrary reports whether the quick reader took the text.
func readsAsTheLibrary(t *testing.T, text string) bool {
	quick, taken := blockDocuments([]byte(text))
	if taken {
		documents, err := libraryDocuments([]byte(text))
		require.NoError(t, err, "%q", text)
		require.Equal(t, documents, quick, "%q", text)
	}
	return taken
}

func TestWhatKubectlPrintsIsReadQuickly(t *testing.T) {
	require.True(t, readsAsTheLibrary(t, printed(t)+"---\n---\n"+printed(t)))
}

func TestQuickReadingAgreesWithTheLibrary(t *testing.T) {
	starts := []string{"a: ", "b: ", "c:", "d:", "- ", "- a: ", "- e:", "", "f : ", "1: ", "-", "<<: ", "? "}
	values := strings.Split(`,,,x,x,x y,x ,1,01,0o7,1_0,1e3,1.2.3,-1,.5,.inf,on,null,Null,~,1m,{},[],[a,],"a","a,a",'a',"a\n",|,|+,>-,|2,&a x,&a,*a,!!str 1,x #y,# y,x#y,x:,x: y,- x,---,--- x,...,%x,é,`+"\t,\tx", ",")
	random, taken := rand.New(rand.NewPCG(1, 0)), 0
	for range 60_000 {
		var lines []string
		for range 1 + random.IntN(4) {
			indent := strings.Repeat(" ", []int{0, 0, 0, 1, 2, 2, 4}[random.IntN(7)])
			lines = append(lines, indent+starts[random.IntN(len(starts))]+values[random.IntN(len(values))])
		}
		if readsAsTheLibrary(t, strings.Join(lines, "\n")+"\n"[random.IntN(2):]) {
			taken++
		}
	}
	require.Greater(t, taken, 5_000)
}

func FuzzBlock(f *testing.F) {
	text, err := yaml.JSONToYAML([]byte(awkward))
	require.NoError(f, err)
	f.Add(string(text))
	f.Add("a:\n- b: |\n    c\n  d: 'e'\n---\n- 1\n")
	f.Fuzz(func(t *testing.T, text string) { readsAsTheLibrary(t, text) })
}
