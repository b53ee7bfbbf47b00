package v1alpha1

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestValidateGates(t *testing.T) {
	const good = "{name: g, before: Drain, timeout: 1h, onTimeout: Proceed}"
	with := func(old, text string) string { return strings.Replace(good, old, text, 1) }
	assert.NoError(t, poolWith(t, "launch: {}, gates: ["+with("}", ", cronJob: a.b, runOnNode: true, reasons: [Expired]}")+"]").Validate())
	for gates, want := range map[string]string{
		good + ", " + good:               `spec.gates[1].name: "g" is given twice`,
		with("g,", "a/b,"):               `spec.gates[0].name: "a/b" must be`,
		with("before: Drain, ", ""):      "spec.gates[0].before: is missing",
		with("Drain", "Reboot"):          `spec.gates[0].before: "Reboot" is not allowed`,
		with("timeout: 1h, ", ""):        "spec.gates[0].timeout: is missing",
		with("1h", "0"):                  "spec.gates[0].timeout: must be longer than 0",
		with("1h", "30"):                 "spec.gates[0].timeout",
		with(", onTimeout: Proceed", ""): "spec.gates[0].onTimeout: is missing",
		with("}", ", cronJob: ci/hook}"): "in Tenure's own namespace",
		with("}", ", runOnNode: true}"):  "spec.gates[0].runOnNode: is for a Job",
		with("}", ", reasons: [Old]}"):   `spec.gates[0].reasons: "Old"`,
	} {
		assert.ErrorContains(t, poolWith(t, "launch: {}, gates: ["+gates+"]").Validate(), want, gates)
	}
}
