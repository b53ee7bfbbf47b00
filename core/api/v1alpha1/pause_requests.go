package v1alpha1

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// PauseNamespace is the Namespace whose annotations pause every pool. Each cluster has it, and it outlasts any pool.
const PauseNamespace = "kube-system"

// MaxPauseReason is the longest reason for a pause, in bytes.
const MaxPauseReason = 256

// untilPrefix comes before the end of a pause, in the value of AnnotationPaused. The end is not an annotation of its own,
// since one that was left behind would cut the next pause short.
const untilPrefix = "until "

// PauseRequest is one user's wish for a pause.
// +kubebuilder:object:generate=false
type PauseRequest struct {
	// Since is when it was made. It is zero for an annotation that was set by hand.
	Since time.Time `json:"since,omitzero"`
	// Until is zero for a pause that lasts until it is resumed.
	Until  time.Time `json:"until,omitzero"`
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason,omitempty"`
	// ClusterWide is set on the request of `tenure pause --all`, and on its copy on each pool.
	ClusterWide bool `json:"clusterWide,omitempty"`
	// Except has the pools that have since been resumed by name. A pool that is made again is a new one.
	Except []types.UID `json:"except,omitempty"`
}

// Outlasts reports whether r ends after other.
func (r PauseRequest) Outlasts(other PauseRequest) bool {
	return !other.Until.IsZero() && (r.Until.IsZero() || r.Until.After(other.Until))
}

func (r PauseRequest) endedBy(now time.Time) bool { return !r.Until.IsZero() && !now.Before(r.Until) }

// PauseRequests are those on a pool, or on PauseNamespace. Each user has their own, so that none can shorten another's.
// +kubebuilder:object:generate=false
type PauseRequests []PauseRequest

// PauseRequestsIn reads an object's annotations. A value that cannot be read is a pause with no end, whose reason says so.
func PauseRequestsIn(annotations map[string]string) PauseRequests {
	value, found := annotations[AnnotationPaused]
	if !found || strings.EqualFold(value, "false") {
		return nil
	}
	var recorded PauseRequests
	// A record that does not add up to the value is of an earlier pause: someone has set the value by hand since.
	if json.Unmarshal([]byte(annotations[AnnotationPauseRequests]), &recorded) == nil && len(recorded) > 0 && recorded.value() == value {
		return recorded
	}
	if strings.EqualFold(value, "true") {
		return PauseRequests{{}}
	}
	if text, timed := strings.CutPrefix(value, untilPrefix); timed {
		if until, err := time.Parse(time.RFC3339, text); err == nil && until.Unix() > 0 {
			return PauseRequests{{Until: until.UTC().Truncate(time.Second)}}
		}
	}
	return PauseRequests{{Reason: fmt.Sprintf(`%s is %.40q, which counts as "true": give "true", "false", or "until" and a time such as 2030-01-31T06:00:00Z`, AnnotationPaused, value)}}
}

// value is that of AnnotationPaused. There must be a request.
func (rs PauseRequests) value() string {
	if last, _ := rs.Longest("", time.Time{}); !last.Until.IsZero() {
		return untilPrefix + last.Until.UTC().Format(time.RFC3339)
	}
	return "true"
}

// Annotations returns the values that store the requests. A nil one is to be removed.
func (rs PauseRequests) Annotations() map[string]*string {
	if len(rs) == 0 {
		return map[string]*string{AnnotationPaused: nil, AnnotationPauseRequests: nil}
	}
	record, _ := json.Marshal(rs) // Only a year beyond 9999 would fail, and value alone then holds the pause.
	return map[string]*string{AnnotationPaused: new(rs.value()), AnnotationPauseRequests: new(string(record))}
}

func (r PauseRequest) holds(pool types.UID, now time.Time) bool {
	return !r.endedBy(now) && !slices.Contains(r.Except, pool)
}

// Longest returns the request that holds the pool now and ends last. Of equals, it is the first. The UID "" stands for a new pool.
func (rs PauseRequests) Longest(pool types.UID, now time.Time) (longest PauseRequest, found bool) {
	for _, r := range rs {
		if r.holds(pool, now) && (!found || r.Outlasts(longest)) {
			longest, found = r, true
		}
	}
	return longest, found
}

// Since is when the oldest request that holds the pool now was made, or now if none says.
func (rs PauseRequests) Since(pool types.UID, now time.Time) time.Time {
	since := now
	for _, r := range rs {
		if r.holds(pool, now) && !r.Since.IsZero() && r.Since.Before(since) {
			since = r.Since
		}
	}
	return since
}

// With adds a request, in place of the same user's earlier one of the same scope. It drops those that have ended.
func (rs PauseRequests) With(added PauseRequest, now time.Time) PauseRequests {
	// A request that extends a pause keeps its start, which the controller may not have seen yet.
	if added.Since = now; !slices.ContainsFunc(rs, func(r PauseRequest) bool { return len(r.Except) > 0 }) {
		added.Since = rs.Since("", now)
	}
	return append(slices.DeleteFunc(slices.Clone(rs), func(r PauseRequest) bool {
		// A request that names nobody may be anyone's, so only one that lasts as long takes its place.
		return r.endedBy(now) || r.By == added.By && r.ClusterWide == added.ClusterWide && (r.By != "" || !r.Outlasts(added))
	}), added)
}

// Excepting has the requests leave the pools out.
func (rs PauseRequests) Excepting(pools ...types.UID) PauseRequests {
	rs = slices.Clone(rs)
	for i := range rs {
		rs[i].Except = slices.Compact(slices.Sorted(slices.Values(slices.Concat(rs[i].Except, pools))))
	}
	return rs
}
