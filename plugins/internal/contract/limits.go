package contract

import (
	"context"
	"fmt"
	"time"

	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/textfile"
)

// Limits bound one call of a plugin.
type Limits struct {
	Timeout time.Duration
	// Output and Memory are in bytes. Memory bounds each instance of a WASM module.
	Output, Memory int64
}

// DefaultLimits hold where tenure.yaml states none.
var DefaultLimits = Limits{Timeout: time.Second, Output: 64 << 10, Memory: 64 << 20}

// Timed runs call with a context that ends at the limit of time. An answer that
// comes later is a failure too, since not everything stops when asked to.
func (l Limits) Timed(ctx context.Context, call func(context.Context) error) error {
	timed, cancel := context.WithTimeout(ctx, l.Timeout)
	defer cancel()
	err := call(timed)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case timed.Err() != nil:
		return fmt.Errorf("it ran past its time limit of %s (limits.timeout in tenure.yaml)", duration.Format(l.Timeout))
	}
	return err
}

// CheckOutput refuses an answer of size bytes if that is past the limit.
func (l Limits) CheckOutput(size int64) error {
	if size > l.Output {
		return fmt.Errorf("its answer of %d bytes is past its output limit of %s (limits.output in tenure.yaml)", size, textfile.Size(l.Output))
	}
	return nil
}
