package plugintest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/plugins/internal/contract"
	"github.com/tenure-project/tenure/sdk"
)

// testCase is an input, and one of three outcomes.
type testCase struct {
	Name  string    `json:"name"`
	Hook  sdk.Hook  `json:"hook"`
	Input sdk.Input `json:"input"`
	// Verdicts are all that the hook gives, in any order. A why may be left out.
	Verdicts json.RawMessage `json:"verdicts"`
	// Faults are words that validate must say of the settings.
	Faults []string `json:"faults"`
	// Error is text that the hook's failure must hold.
	Error string `json:"error"`

	want []verdict
}

// verdict is a verdict of any hook, as JSON.
type verdict map[string]any

func readCases(path string) ([]*testCase, error) {
	var file struct {
		Cases []*testCase `json:"cases"`
	}
	if err := textfile.Load(path, &file); err != nil {
		return nil, err
	}
	if len(file.Cases) == 0 {
		return nil, badinput.Errorf("%s: cases: missing: give a list of them", path)
	}
	var faults []error
	for i, c := range file.Cases {
		faults = append(faults, badinput.In(fmt.Sprintf("%s: cases[%d]", path, i), c.check()))
	}
	return file.Cases, errors.Join(faults...)
}

func (c *testCase) check() (err error) {
	if c == nil || c.Name == "" {
		return errors.New("name: missing: say what the case shows")
	}
	if !slices.Contains(contract.NodeHooks, c.Hook) {
		return fmt.Errorf("hook: %.40q is not allowed: choose from repair, expiration, candidate", c.Hook)
	}
	outcomes := []bool{c.Verdicts != nil, len(c.Faults) > 0, c.Error != ""}
	if len(slices.DeleteFunc(outcomes, func(given bool) bool { return !given })) != 1 {
		return errors.New("give exactly one of verdicts (which may be []), faults and error")
	}
	if c.Verdicts == nil {
		return nil
	}
	verdicts, err := contract.ReadVerdicts(c.Hook, c.Verdicts)
	if err != nil {
		return fmt.Errorf("verdicts: %w", err)
	}
	c.want, err = asJSON(verdicts)
	return err
}

func (c *testCase) run(ctx context.Context, plugin plugins.Plugin) error {
	faults, err := plugin.Validate(ctx, c.Hook, c.Input.Settings)
	said := strings.Join(faults, "\n")
	switch {
	case err != nil:
		return err
	case len(c.Faults) > 0:
		if i := slices.IndexFunc(c.Faults, func(word string) bool { return !strings.Contains(said, word) }); i >= 0 {
			return fmt.Errorf("want a fault with %q, but got %q", c.Faults[i], faults)
		}
		return nil
	case len(faults) > 0:
		return fmt.Errorf("the settings are refused:\n%s", said)
	}
	got, err := c.ask(ctx, plugin)
	switch {
	case c.Error != "" && err == nil:
		return fmt.Errorf("want a failure with %q, but got %s", c.Error, text(got))
	case c.Error != "" && strings.Contains(err.Error(), c.Error):
		return nil
	case err != nil:
		return err
	}
	return compare(c.want, got)
}

func (c *testCase) ask(ctx context.Context, plugin plugins.Plugin) ([]verdict, error) {
	var verdicts any
	var err error
	switch c.Hook {
	case sdk.HookRepair:
		verdicts, err = plugin.Repair(ctx, &c.Input)
	case sdk.HookExpiration:
		verdicts, err = plugin.Expiration(ctx, &c.Input)
	default:
		verdicts, err = plugin.Candidate(ctx, &c.Input)
	}
	if err != nil {
		return nil, err
	}
	return asJSON(verdicts)
}

func asJSON(verdicts any) ([]verdict, error) {
	data, err := json.Marshal(verdicts)
	if err != nil {
		return nil, err
	}
	var objects []verdict
	err = json.Unmarshal(data, &objects)
	return objects, err
}

func compare(want, got []verdict) error {
	// Match the verdicts that state a why first, or one without could take their match.
	slices.SortStableFunc(want, func(a, b verdict) int { return len(b) - len(a) })
	var lines []string
	for _, wanted := range want {
		if i := slices.IndexFunc(got, wanted.matches); i >= 0 {
			got = slices.Delete(got, i, i+1)
		} else {
			lines = append(lines, "missing:    "+text(wanted))
		}
	}
	for _, extra := range got {
		lines = append(lines, "unexpected: "+text(extra))
	}
	if len(lines) > 0 {
		return errors.New(strings.Join(lines, "\n"))
	}
	return nil
}

func (v verdict) matches(got verdict) bool {
	if _, stated := v["why"]; !stated {
		got = maps.Clone(got)
		delete(got, "why")
	}
	return reflect.DeepEqual(v, got)
}

func text[T verdict | []verdict](value T) string {
	data, _ := json.Marshal(value) // It was JSON before.
	if string(data) == "null" {
		return "no verdict"
	}
	return string(data)
}
