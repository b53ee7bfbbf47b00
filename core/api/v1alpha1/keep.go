package v1alpha1

import (
	"fmt"
	"time"

	"github.com/tenure-project/tenure/internal/duration"
)

// MaxKeep is the longest that a drained instance is kept, since it is paid for all that time.
const MaxKeep = 7 * 24 * time.Hour

// ParseKeep reads a value of AnnotationKeep. Zero means that the instance is not to be kept, whatever a policy says.
func ParseKeep(text string) (time.Duration, error) {
	keep, err := duration.Parse(text)
	if err != nil || keep < 0 || keep > MaxKeep {
		return 0, fmt.Errorf("%q is not a duration of at most 7d, such as 24h", text)
	}
	return keep, nil
}
