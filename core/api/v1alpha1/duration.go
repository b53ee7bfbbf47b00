package v1alpha1

import (
	"encoding/json"
	"time"

	"github.com/tenure-project/tenure/internal/duration"
)

// Duration is a length of time in Go's units and d, such as 90s, 2h or 1d12h.
//
// +kubebuilder:validation:Type=""
// +kubebuilder:validation:XIntOrString
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="type(self) == int ? self == 0 : self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h|d))+)$')",message="must be a duration with a unit, such as 90s, 2h or 1d12h"
type Duration string

// UnmarshalJSON keeps any value as text, so that a bare 0 works and Validate
// can name the field of a bare 720.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		text = string(data)
	}
	*d = Duration(text)
	return nil
}

// Or returns the duration, or fallback if it is left out or not valid.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if d == "" {
		return fallback
	}
	value, err := duration.Parse(string(d))
	if err != nil || value < 0 {
		return fallback
	}
	return value
}
