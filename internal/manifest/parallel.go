package manifest

import (
	"cmp"
	"io"
	"runtime"

	"github.com/tenure-project/tenure/internal/badinput"
)

// pipeline does work on every core, and finishes each piece in order, on its caller's goroutine.
type pipeline struct {
	started []chan func() error
	// err is the first fault, after which no piece is finished.
	err error
}

// start runs work, which returns the function that finishes it. It returns the first fault so far.
func (p *pipeline) start(work func() (finish func() error)) error {
	// This bounds memory, and more cores would only wait for the one that splits the text.
	const mostAtOnce = 8
	done := make(chan func() error, 1)
	p.started = append(p.started, done)
	go func() { done <- work() }()
	return p.await(min(2*runtime.GOMAXPROCS(0), mostAtOnce))
}

// await finishes the oldest pieces, until no more than left are under way.
func (p *pipeline) await(left int) error {
	for ; len(p.started) > left; p.started = p.started[1:] {
		if finish := <-p.started[0]; p.err == nil {
			p.err = finish()
		}
	}
	return p.err
}

// WalkDecoded is Walk that runs decode on every core, and passes each result to use in the order of the files.
// progress, unless nil, is called with the share of the files that has been read, where their size is known.
func WalkDecoded[T any](
	paths []string, stdin io.Reader, kinds Kinds, progress func(done float64), decode func(Object) (T, error), use func(Object, T) error,
) (ClusterInfo, error) {
	d := decoding[T]{decode: decode, use: func(raw Object, object T) error {
		if progress != nil && raw.done > 0 {
			progress(raw.done)
		}
		return use(raw, object)
	}}
	var info ClusterInfo
	err := kinds.walk(paths, stdin, &info, d.add)
	// A fault in what was still being decoded comes earlier in the files.
	return info, cmp.Or(d.flush(), d.await(0), err)
}

// decoding decodes objects in batches, and hands them on in their order.
type decoding[T any] struct {
	pipeline
	decode func(Object) (T, error)
	use    func(Object, T) error
	// batch has not been started, and size is the length of its JSON.
	batch []Object
	size  int
}

func (d *decoding[T]) add(raw Object) error {
	if d.batch, d.size = append(d.batch, raw), d.size+len(raw.JSON); d.size < batchSize {
		return nil
	}
	return d.flush()
}

func (d *decoding[T]) flush() error {
	batch := d.batch
	d.batch, d.size = nil, 0
	return d.start(func() func() error {
		objects, faults := make([]T, len(batch)), make([]error, len(batch))
		for i, raw := range batch {
			objects[i], faults[i] = d.decode(raw)
		}
		return func() error {
			for i, raw := range batch {
				if faults[i] != nil {
					return badinput.In(raw.String(), faults[i])
				}
				if err := d.use(raw, objects[i]); err != nil {
					return err
				}
			}
			return nil
		}
	})
}
