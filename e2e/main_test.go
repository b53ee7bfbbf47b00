//go:build e2e

// Package e2e tests the built tenure binary against a real control plane.
package e2e

import (
	"testing"

	"github.com/tenure-project/tenure/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
