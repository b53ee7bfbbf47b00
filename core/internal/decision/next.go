package decision

import (
	"regexp"
	"strings"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// UsualNext is what a node waits for as it enters a phase, where that goes without saying.
func UsualNext(phase v1alpha1.Phase) string {
	switch phase {
	case v1alpha1.Draining:
		return "waiting for its pods to go"
	case v1alpha1.Terminating:
		return "waiting for the provider to confirm that the instance is gone"
	default:
		return ""
	}
}

var countOfIts = regexp.MustCompile(`\d+ of its `)

// WithoutCounts turns "waiting for 3 of its pods" into "waiting for its pods", which stays true as they go.
func WithoutCounts(next string) string { return countOfIts.ReplaceAllString(next, "its ") }

// SameWait reports whether two values of Node.Next name the same wait, whatever their counts and the errors that they quote.
func SameWait(a, b string) bool {
	a, _, _ = strings.Cut(a, ": ")
	b, _, _ = strings.Cut(b, ": ")
	return a == b || WithoutCounts(a) == WithoutCounts(b)
}
