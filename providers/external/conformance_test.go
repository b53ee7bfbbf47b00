package external

import (
	"context"
	"os"
	"testing"

	"github.com/tenure-project/tenure/internal/test/simtest"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/conformance"
	"github.com/tenure-project/tenure/providers/sim"
)

func subjectOn(t *testing.T, wrap func(*rig) providers.Provider) conformance.Subject {
	cloud := sim.New(sim.Options{})
	r := newRig(t, cloud)
	return simtest.Subject(t, cloud, func() providers.Provider { return wrap(r.start()) })
}

func TestConformance(t *testing.T) {
	conformance.Run(t, func(t *testing.T) conformance.Subject {
		return subjectOn(t, func(r *rig) providers.Provider { return r.Provider })
	})
}

func TestConformanceWhenKilledMidCall(t *testing.T) {
	conformance.Run(t, func(t *testing.T) conformance.Subject {
		killed, turn := map[string]bool{}, make(chan struct{}, 1)
		return subjectOn(t, func(r *rig) providers.Provider { return &unlucky{r, killed, turn} })
	})
}

// unlucky has its program killed in the first call of each method, after the
// cloud has acted, and then goes on as the engine would.
type unlucky struct {
	*rig
	killed map[string]bool
	turn   chan struct{}
}

// killOnce reports whether the call was cut short.
func (u *unlucky) killOnce(method string, call func() error) (bool, error) {
	u.turn <- struct{}{}
	defer func() { <-u.turn }()
	if u.killed[method] {
		return false, call()
	}
	u.killed[method] = true
	u.during(method, (*os.Process).Kill)
	assertUnknown(u.t, call())
	u.process()
	return true, nil
}

func again[T any](u *unlucky, method string, call func() (T, error)) (result T, err error) {
	for cut := true; cut; {
		cut, err = u.killOnce(method, func() error { result, err = call(); return err })
	}
	return result, err
}

func (u *unlucky) Launch(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	return again(u, "Launch", func() (providers.Instance, error) { return u.rig.Launch(ctx, request) })
}

func (u *unlucky) Find(ctx context.Context, request providers.LaunchRequest) (providers.Instance, error) {
	return again(u, "Find", func() (providers.Instance, error) { return u.rig.Find(ctx, request) })
}

func (u *unlucky) Instances(ctx context.Context, pool providers.Pool, nodes []providers.Node) ([]providers.Instance, error) {
	return again(u, "Instances", func() ([]providers.Instance, error) { return u.rig.Instances(ctx, pool, nodes) })
}

func (u *unlucky) Terminate(ctx context.Context, request providers.TerminateRequest) error {
	_, err := again(u, "Terminate", func() (struct{}, error) { return struct{}{}, u.rig.Terminate(ctx, request) })
	return err
}

// Reboot is never asked again, so the suite's count shows that nothing below repeats it either.
func (u *unlucky) Reboot(ctx context.Context, pool providers.Pool, node providers.Node) error {
	_, err := u.killOnce("Reboot", func() error { return u.rig.Reboot(ctx, pool, node) })
	return err
}
