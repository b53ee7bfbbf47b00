package kube

import (
	"testing"

	"go.uber.org/goleak"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

func TestMain(m *testing.M) {
	// One of them sleeps by the real clock, which is years ahead of synctest's.
	utilruntime.ErrorHandlers = nil
	goleak.VerifyTestMain(m)
}
