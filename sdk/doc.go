// Package sdk holds what a policy sees and what it may answer.
//
// A hook is a pure function from one node to a set of verdicts. A policy says
// when; Tenure owns the clock, and calls a hook again only when its input has
// changed. Times are Unix seconds and durations are seconds. Fields are only
// ever added.
package sdk
