//go:build e2e

package plugins_test

import (
	"testing"

	"github.com/tenure-project/tenure/internal/test/guestbuild"
)

func TestComplianceExpiryPassesItsCases(t *testing.T) {
	passes(t, guestbuild.Rust(t, "compliance-expiry"), "compliance-expiry/plugin_test.yaml")
}
