package simulator_test

import (
	"encoding/json"
	"fmt"

	"github.com/tenure-project/tenure/core/internal/simulator/report"
)

// expectFigure holds the summary to a line such as "launches <= 10".
func expectFigure(summary report.Summary, line string) error {
	var name, relation string
	var want, got float64
	if _, err := fmt.Sscan(line, &name, &relation, &want); err != nil {
		return fmt.Errorf("it is not FIGURE RELATION NUMBER: %w", err)
	}
	text, err := json.Marshal(summary)
	if err != nil {
		return err
	}
	var figures map[string]json.RawMessage
	if err := json.Unmarshal(text, &figures); err != nil {
		return err
	}
	if err := json.Unmarshal(figures[name], &got); err != nil {
		return fmt.Errorf("the summary has no figure %s", name)
	}
	if !map[string]bool{"=": got == want, "<=": got <= want, ">=": got >= want}[relation] {
		return fmt.Errorf("it is %v", got)
	}
	return nil
}
