package scenario

import _ "embed" // The demo needs no file at hand.

// Demo is the text of the scenario that ships in the command.
//
//go:embed demo.yaml
var Demo string
