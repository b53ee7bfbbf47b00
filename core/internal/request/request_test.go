package request

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

var (
	friday = time.Date(2026, 3, 6, 0, 0, 0, 0, time.UTC)
	sunday = friday.AddDate(0, 0, 2)
)

func patched(annotations map[string]string, patch map[string]*string) map[string]string {
	after := map[string]string{}
	maps.Copy(after, annotations)
	for key, value := range patch {
		if delete(after, key); value != nil {
			after[key] = *value
		}
	}
	return after
}

func TestASecondRequest(t *testing.T) {
	const graceful, eventual = v1alpha1.Graceful, v1alpha1.Eventual
	replace, reboot := Request{Mode: graceful, By: friday, Roll: true}, Request{Mode: graceful, By: friday, Roll: true, RebootFrom: "a"}
	for name, test := range map[string]struct{ first, second, want Request }{
		"keeps the date":                      {replace, Request{Mode: eventual}, Request{Mode: eventual, By: friday, Roll: true}},
		"moves the date":                      {replace, Request{Mode: graceful, By: sunday}, Request{Mode: graceful, By: sunday, Roll: true}},
		"stays in a roll with no date":        {Request{Mode: graceful, Roll: true}, Request{Mode: eventual}, Request{Mode: eventual, Roll: true}},
		"does not reboot what is to go":       {replace, reboot, replace},
		"replaces without the reboot's date":  {reboot, Request{Mode: graceful}, Request{Mode: graceful}},
		"takes no date from an earlier boot":  {reboot, Request{Mode: graceful, RebootFrom: "b"}, Request{Mode: graceful, Roll: true, RebootFrom: "b"}},
		"keeps the date of the same reboot's": {reboot, Request{Mode: graceful, RebootFrom: "a"}, reboot},
	} {
		annotations := patched(nil, test.first.Patch(nil))
		annotations = patched(annotations, test.second.Patch(annotations))
		got, faults := Of(annotations)
		assert.Equal(t, test.want, got, name)
		assert.Empty(t, faults, name)
		assert.Empty(t, patched(annotations, Withdrawal(annotations)), name)
	}
}

func TestAnnotationsThatArePassedOver(t *testing.T) {
	for name, test := range map[string]struct {
		annotations map[string]string
		want        Request
	}{
		"a date alone":             {map[string]string{v1alpha1.AnnotationRetireBy: "2026-03-06T00:00:00Z"}, Request{}},
		"a reboot with no boot ID": {map[string]string{v1alpha1.AnnotationReboot: "Graceful"}, Request{}},
		"a reboot with no mode":    {map[string]string{v1alpha1.AnnotationReboot: "true", v1alpha1.AnnotationRebootFrom: "a"}, Request{}},
		"a duration for a date":    {map[string]string{v1alpha1.AnnotationRetire: "Graceful", v1alpha1.AnnotationRetireBy: "3d"}, Request{Mode: v1alpha1.Graceful}},
		"a time that was never set": {
			map[string]string{v1alpha1.AnnotationRetire: "Graceful", v1alpha1.AnnotationRetireBy: "1970-01-01T00:00:00Z"}, Request{Mode: v1alpha1.Graceful},
		},
	} {
		got, faults := Of(test.annotations)
		assert.Equal(t, test.want, got, name)
		assert.Len(t, faults, 1, name)
	}
}

func TestDropRebootSparesANewerRequest(t *testing.T) {
	for _, newer := range []Request{{Mode: v1alpha1.Graceful, By: friday}, {Mode: v1alpha1.Graceful, RebootFrom: "b"}} {
		annotations := patched(nil, newer.Patch(nil))
		before := maps.Clone(annotations)
		DropReboot(annotations, "a")
		assert.Equal(t, before, annotations)
	}
}
