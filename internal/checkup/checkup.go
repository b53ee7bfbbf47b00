// Package checkup holds the results of `tenure doctor`, which both the command and the providers make.
package checkup

import (
	"context"
	"errors"
	"regexp"
	"strings"
)

// Result is how a check went.
type Result string

// The results.
const (
	OK Result = "ok"
	// Warning deserves a look, but may be intended.
	Warning Result = "warning"
	// Failed is also for a check that could not be made, since that is no assurance.
	Failed Result = "failed"
	// Skipped is for a check that needs what another found to be missing.
	Skipped Result = "skipped"
)

// Check is one line of the report.
type Check struct {
	// Subject is "cluster", "aws", or "pool/" and a pool's name.
	Subject string `json:"subject"`
	Name    string `json:"name"`
	Result  Result `json:"result"`
	Detail  string `json:"detail"`
	Remedy  string `json:"remedy,omitempty"`
}

// Pass makes a check that went well.
func Pass(name, detail string) Check { return Check{Name: name, Result: OK, Detail: detail} }

// Warn makes a Warning.
func Warn(name, detail, remedy string) Check {
	return Check{Name: name, Result: Warning, Detail: detail, Remedy: remedy}
}

// Fail makes a check that Failed.
func Fail(name, detail, remedy string) Check {
	return Check{Name: name, Result: Failed, Detail: detail, Remedy: remedy}
}

// Skip makes a check that was Skipped.
func Skip(name, why string) Check { return Check{Name: name, Result: Skipped, Detail: why} }

// remedyStart finds the order with which Tenure's messages end. They are only text by the time that a pool's condition has them.
var remedyStart = regexp.MustCompile(`[:;] (add|allow|apply|check|correct|delete|give|leave|let|loosen|mend|name|narrow|raise|remove|run|set|switch|use|wait) `)

// FromMessage splits one of Tenure's messages into its cause and its remedy. fallback is the remedy of one that names none.
func FromMessage(name string, result Result, message, fallback string) Check {
	check := Check{Name: name, Result: result, Detail: strings.TrimPrefix(message, "misconfigured: "), Remedy: fallback}
	if at := remedyStart.FindStringSubmatchIndex(check.Detail); at != nil {
		check.Detail, check.Remedy = check.Detail[:at[0]], check.Detail[at[2]:]
	}
	return check
}

// FromError is FromMessage for a check that Failed.
func FromError(name string, err error, fallback string) Check {
	if errors.Is(err, context.DeadlineExceeded) {
		return Fail(name, "no answer came in time", "check the network, or give a longer --timeout")
	}
	return FromMessage(name, Failed, err.Error(), fallback)
}
