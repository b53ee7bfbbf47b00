package manual

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/sdk"
)

// session is what a reader does in one shell: a page, or one command's examples.
type session struct {
	name  string
	steps []step
}

// step saves a file or runs a script.
type step struct {
	block
	// file is where to save content, if anywhere.
	file, content string
	script        string
	// shown is the output that the page shows for the script, if it shows any.
	shown string
	// aside marks a check of the test's own, on which no later step depends.
	aside bool
}

// readSessions fails on any block that nothing runs. The help comes last, since its examples wreck the cluster.
func readSessions(t *testing.T) []session {
	var pages, help []session
	for _, p := range readPages(t) {
		whole := session{name: strings.TrimSuffix(filepath.Base(p.path), ".md")}
		for i, b := range p.blocks {
			if p.path == helpPage {
				_, examples, _ := strings.Cut(b.text, "Examples:\n")
				help = append(help, session{b.section, []step{{block: b, script: examples}}})
				continue
			}
			steps, err := stepsOf(b, p.blocks[i+1:])
			assert.NoError(t, err, "%s", b)
			whole.steps = append(whole.steps, steps...)
		}
		pages = append(pages, whole)
	}
	return slices.DeleteFunc(append(pages, help...), func(s session) bool { return len(s.steps) == 0 })
}

func isShell(b block) bool { return b.language == "sh" || b.language == "console" }

func stepsOf(b block, later []block) (steps []step, err error) {
	if b.has("file") {
		steps = []step{{block: b, file: b.options["file"], content: b.text}}
	}
	switch {
	case b.has("from"):
		return steps, isQuoted(b)
	case b.language == "sh":
		return []step{{block: b, script: b.text}}, nil
	case b.language == "console":
		return transcript(b)
	case b.language == "yaml":
		checks, err := yamlSteps(b)
		return append(steps, checks...), err
	case b.language == "rego" && strings.Contains(b.text, "input.reads"):
		// With no grant every call would fail, so it is only loaded. Cases can give it its reads.
		return append(steps, check(b, "shown.rego", b.text, "tenure plugin inspect ./shown.rego")), nil
	case b.language == "rego":
		return append(steps, check(b, "shown.rego", b.text, "tenure plugin eval ./shown.rego "+sample+` -f "$READER/pool.yaml"`)), nil
	case b.language == "csv":
		return append(steps, check(b, "shown.csv", b.text, ""), check(b, "shown.yaml", tracedJob, "tenure simulate shown.yaml")), nil
	case b.language == "json":
		return steps, isPluginJSON(b.text)
	case b.language == "text" && b.has("diagram"), b.has("file") && slices.ContainsFunc(later, isShell):
		return steps, nil
	case b.language == "wat":
		return steps, lengthsFit(b.text)
	}
	return nil, errors.New("nothing runs this block: see CONTRIBUTING.md for the kinds that are run")
}

const (
	// elision, as a line of its own, stands for any lines.
	elision   = "..."
	sample    = `-f "$READER/cluster.json"`
	tracedJob = "{duration: 3h, pools: [{name: batch, launch: {}}], workloads: [{name: job, kind: Job, cpu: 1, runFor: 10m, trace: shown.csv}]}"
	poolHead  = "apiVersion: tenure.sh/v1alpha1\nkind: TenurePool\nmetadata: {name: shown}\nspec: "
)

func check(b block, file, content, script string) step {
	return step{block: b, file: file, content: content, script: script, aside: true}
}

// transcript splits a console block into its commands, each with the output below it.
func transcript(b block) (steps []step, err error) {
	for line := range strings.Lines(b.text) {
		command, isCommand := strings.CutPrefix(line, "$ ")
		switch last := len(steps) - 1; {
		case isCommand:
			steps = append(steps, step{block: b, script: command})
		case last < 0:
			return nil, errors.New("a console block starts with a command, after a $")
		case steps[last].shown == "" && strings.HasSuffix(steps[last].script, "\\\n"):
			steps[last].script += line
		default:
			steps[last].shown += line
		}
	}
	return steps, nil
}

// yamlSteps knows a block by its keys.
func yamlSteps(b block) ([]step, error) {
	var fields map[string]json.RawMessage
	if err := yaml.Unmarshal([]byte(b.text), &fields); err != nil {
		return nil, err
	}
	has := func(keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return fields[key] != nil })
	}
	plan, apply := "tenure plan --config tenure.yaml "+sample+" -f shown.yaml", "kubectl apply --dry-run=server -f shown.yaml"
	// The sandbox has a pool general, and a pool keeps its provider.
	content, scripts := strings.Replace(b.text, "{name: general}", "{name: shown}", 1), []string{plan, apply}
	switch {
	case b.has("values"):
		scripts = []string{"helm template tenure deploy/chart --set image.repository=registry.example.com/tenure -f shown.yaml"}
	case string(fields["kind"]) == `"TenurePool"`:
	case has("kind"):
		scripts = []string{apply}
	case has("plugins", "providers"):
		scripts = []string{"tenure plugin lock --config shown.yaml && rm tenure.lock"}
	case has("cases"):
		scripts = []string{"tenure plugin test shown.rego shown.yaml"}
	case has("pools", "nodes", "workloads", "events"):
		scripts = []string{"tenure simulate shown.yaml --config tenure.yaml"}
	case has("alternatives"):
		content, scripts = "duration: 1h\npools: [{name: batch, launch: {}}]\n"+content, []string{"tenure simulate shown.yaml --compare"}
	default:
		spec := map[string]json.RawMessage{"provider": []byte(`"sim"`), "nodeSelector": []byte(`{"matchLabels": {"group": "shown"}}`)}
		if err := yaml.Unmarshal([]byte(b.text), &spec); err != nil {
			return nil, err
		}
		text, err := json.Marshal(spec)
		if err != nil {
			return nil, err
		}
		content = poolHead + string(text)
	}
	var steps []step
	for _, script := range scripts {
		steps = append(steps, check(b, "shown.yaml", content, script))
	}
	return steps, nil
}

func isPluginJSON(text string) error {
	asInput := textfile.DecodeStrict([]byte(text), &sdk.Input{})
	asManifest := textfile.DecodeStrict([]byte(text), &sdk.Manifest{})
	if asInput != nil && asManifest != nil {
		return fmt.Errorf("it is neither a hook's input (%w) nor a manifest (%w)", asInput, asManifest)
	}
	return nil
}

// isQuoted checks that each line of the block is in the file that it is from, in that order.
func isQuoted(b block) error {
	source, err := os.ReadFile(filepath.Join(checkout, b.options["from"]))
	rest, found := string(source), false
	for line := range strings.Lines(b.text) {
		if _, rest, found = strings.Cut(rest, strings.TrimPrefix(strings.TrimSpace(line), elision)); !found {
			return errors.Join(err, fmt.Errorf("%s lacks the line %q", b.options["from"], line))
		}
	}
	return err
}
