package v1alpha1

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/internal/duration"
)

// MaxKeep is the longest that a drained instance is kept, since it is paid for all that time.
const MaxKeep = 7 * 24 * time.Hour

// MaxKept is how many instances a pool keeps at once.
const MaxKept = 3

// KeepRecord is the keeping of a drained node's instance, for a person to look at.
type KeepRecord struct {
	// Seconds is how long was asked for, counted from Since.
	Seconds int64 `json:"seconds"`
	// Requested means that a person asked for it, and not a policy.
	Requested bool `json:"requested,omitempty"`
	// Since is when the node became Kept.
	Since *metav1.Time `json:"since,omitempty"`
	// WhyNot says why the instance is not kept, or was not kept for all of that time.
	WhyNot string `json:"whyNot,omitempty"`
}

// Refusal puts WhyNot in a sentence.
func (k *KeepRecord) Refusal() string {
	if k.Since != nil {
		return "its instance is kept no longer, since " + k.WhyNot
	}
	return "its instance is not kept, since " + k.WhyNot
}

// ParseKeep reads a value of AnnotationKeep. Zero means that the instance is not to be kept, whatever a policy says.
func ParseKeep(text string) (time.Duration, error) {
	keep, err := duration.Parse(text)
	if err != nil || keep < 0 || keep > MaxKeep {
		return 0, fmt.Errorf("%q is not a duration of at most 7d, such as 24h", text)
	}
	return keep, nil
}
