// Tenure decides when a Kubernetes node's time is up, and retires it safely.
package main

import (
	"os"

	"github.com/tenure-project/tenure/cmd/tenure/internal/cli"
)

func main() { os.Exit(cli.Main()) }
