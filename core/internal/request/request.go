// Package request reads and writes the annotations with which people ask for a node to be replaced or rebooted.
// They are annotations, and not labels, because no launch copies those from an old node to a new one.
package request

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/internal/duration"
)

// Keys are all the annotations of a request.
var Keys = append([]string{v1alpha1.AnnotationRetire, v1alpha1.AnnotationKeep}, rebootKeys...)

// rebootKeys are those that a request for a reboot may have.
var rebootKeys = []string{v1alpha1.AnnotationReboot, v1alpha1.AnnotationRebootFrom, v1alpha1.AnnotationRetireBy, v1alpha1.AnnotationRoll, v1alpha1.AnnotationRequestedBy}

// Request is what is asked of one node.
type Request struct {
	// Mode is empty if nothing is asked.
	Mode v1alpha1.Mode
	// By is when the instance must have been told to terminate, or to reboot. It is zero for no date.
	By time.Time
	// Roll means that the node is one of several that go in turn. A date or a reboot implies it.
	Roll bool
	// RebootFrom is the boot ID that a reboot must end, and empty if the node is to be replaced.
	RebootFrom string
	// Keep is how long the drained instance is to be kept, or nil to leave that as it is. Only Patch reads it.
	Keep *time.Duration
	// User is who asks, if that is known. Only Patch reads it.
	User string
}

// Action is what the request does to the node.
func (r Request) Action() v1alpha1.Action {
	if r.RebootFrom != "" {
		return v1alpha1.Reboot
	}
	return v1alpha1.Replace
}

// Of reads a node's annotations. A replacement takes the place of a reboot. faults name what was passed over.
func Of(annotations map[string]string) (r Request, faults []string) {
	passOver := func(key, remedy string) {
		faults = append(faults, fmt.Sprintf("annotation %s: %.60q is passed over: %s", key, annotations[key], remedy))
	}
	modeOf := func(key string) v1alpha1.Mode {
		value, asked := annotations[key]
		if at := slices.IndexFunc(decision.Modes, func(mode v1alpha1.Mode) bool { return strings.EqualFold(string(mode), value) }); at >= 0 {
			return decision.Modes[at]
		} else if asked {
			passOver(key, "give Graceful, Eventual or Forceful")
		}
		return ""
	}
	if r.Mode = modeOf(v1alpha1.AnnotationRetire); r.Mode == "" {
		if r.Mode = modeOf(v1alpha1.AnnotationReboot); r.Mode == "" {
			if _, dated := annotations[v1alpha1.AnnotationRetireBy]; dated {
				passOver(v1alpha1.AnnotationRetireBy, "it needs "+v1alpha1.AnnotationRetire+" or "+v1alpha1.AnnotationReboot+" beside it")
			}
			return Request{}, faults
		}
		if r.RebootFrom = annotations[v1alpha1.AnnotationRebootFrom]; r.RebootFrom == "" {
			passOver(v1alpha1.AnnotationReboot, "give the node's boot ID in "+v1alpha1.AnnotationRebootFrom)
			return Request{}, faults
		}
	}
	if text, dated := annotations[v1alpha1.AnnotationRetireBy]; dated {
		if by, err := time.Parse(time.RFC3339, text); err == nil && by.Year() >= 2000 {
			r.By = by.UTC().Truncate(time.Second)
		} else {
			passOver(v1alpha1.AnnotationRetireBy, "give a time in RFC 3339, such as 2026-03-02T12:00:00Z")
		}
	}
	r.Roll = annotations[v1alpha1.AnnotationRoll] == "true" || !r.By.IsZero() || r.RebootFrom != ""
	return r, faults
}

// Patch returns the merge patch that adds the request to a node with these annotations. A nil value removes its key.
// If the same action is asked for already, its date stands unless this request has one. A reboot never takes
// the place of a replacement, so then the patch is nil.
func (r Request) Patch(annotations map[string]string) map[string]*string {
	old, _ := Of(annotations)
	if old.Mode != "" && old.RebootFrom == "" && r.RebootFrom != "" {
		return nil
	}
	if old.RebootFrom == r.RebootFrom {
		r.By, r.Roll = cmp.Or(r.By, old.By), r.Roll || old.Roll
	}
	patch := map[string]*string{}
	for _, key := range rebootKeys {
		patch[key] = nil
	}
	if r.RebootFrom == "" {
		patch[v1alpha1.AnnotationRetire] = new(string(r.Mode))
	} else {
		patch[v1alpha1.AnnotationReboot], patch[v1alpha1.AnnotationRebootFrom] = new(string(r.Mode)), &r.RebootFrom
	}
	if !r.By.IsZero() {
		patch[v1alpha1.AnnotationRetireBy] = new(r.By.UTC().Format(time.RFC3339))
	} else if r.Roll && r.RebootFrom == "" {
		patch[v1alpha1.AnnotationRoll] = new("true")
	}
	if r.User != "" {
		patch[v1alpha1.AnnotationRequestedBy] = &r.User
	}
	if r.Keep != nil {
		patch[v1alpha1.AnnotationKeep] = new(duration.Format(*r.Keep))
	}
	return patch
}

// Withdrawal returns the merge patch that removes a node's request. It is empty if there is none.
func Withdrawal(annotations map[string]string) map[string]*string {
	patch := map[string]*string{}
	for _, key := range Keys {
		if _, found := annotations[key]; found {
			patch[key] = nil
		}
	}
	return patch
}

// DropReboot removes the request for a reboot from that boot. Any other request is a newer one, and stays.
func DropReboot(annotations map[string]string, from string) {
	if r, _ := Of(annotations); r.RebootFrom == from {
		for _, key := range rebootKeys {
			delete(annotations, key)
		}
	}
}
