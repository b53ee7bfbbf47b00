package decision

import "fmt"

// UncoveredPrefix begins the warning about a condition that node-problem-detector reports and that no repair policy covers.
func UncoveredPrefix(condition string) string {
	return "node-problem-detector reports " + condition + " on "
}

// UncoveredWarning names the nodes, and the rule that would have them repaired.
func UncoveredWarning(condition, nodes string) string {
	return fmt.Sprintf(`%s%s, and no repair policy acts on it: to have such nodes replaced, add {condition: %s, status: "True", after: 10m} `+
		"to settings.rules of the built-in, in the pool's spec.policies.repair", UncoveredPrefix(condition), nodes, condition)
}
