// Package builtin holds the policies that ship with Tenure. They are loaded
// like any operator's folder of Rego.
package builtin

import "embed"

// Files are the policies and their tests.
//
//go:embed *.rego
var Files embed.FS
