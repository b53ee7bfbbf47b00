package sdk

import (
	"embed"
	"io/fs"
)

//go:embed doc.go input.go manifest.go verdict.go rego/sdk.rego schemas/*.json
var files embed.FS

// Files returns the SDK itself: the Rego library under rego/, the JSON Schemas
// under schemas/, the Rust crate under rust/, and the Go sources.
func Files() fs.FS { return files }
