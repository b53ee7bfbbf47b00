package providers

import "errors"

// A provider wraps one of these, with the cause and the remedy, so that the
// engine can tell what is worth trying again, and when.
var (
	// ErrNoCapacity means that none of the choices can be had now: the zone is
	// out of them, or a group or a limit is at its maximum.
	ErrNoCapacity = errors.New("no capacity")
	// ErrThrottled means that the call was not made, and may be made again soon.
	ErrThrottled = errors.New("throttled")
	// ErrNotFound means that the instance, or the outcome of a launch, does not exist.
	ErrNotFound = errors.New("not found")
	// ErrMisconfigured means that the call fails until a person changes
	// something: a selector, a permission, a quota.
	ErrMisconfigured = errors.New("misconfigured")
	// ErrUnsupported means that the provider's Capabilities rule the call out.
	ErrUnsupported = errors.New("not supported")
)
