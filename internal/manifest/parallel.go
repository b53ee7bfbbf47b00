package manifest

import (
	"runtime"

	"github.com/tenure-project/tenure/internal/badinput"
)

// decoding decodes objects on every core, and hands them on in their order, on its caller's goroutine.
type decoding struct {
	use func(Object, typed) error
	// filling is the batch that has not been started, and size the length of its JSON.
	filling []Object
	size    int
	started []chan []decoded
	// err is the first fault, after which nothing is handed on.
	err error
}

type decoded struct {
	raw Object
	// object is nil for a pool, and for a kind that does not matter.
	object typed
	err    error
}

func (d *decoding) add(raw Object) error {
	// More cores than this would only wait for the one that splits the text.
	const mostAtOnce = 8
	if d.filling, d.size = append(d.filling, raw), d.size+len(raw.JSON); d.size >= batchSize {
		d.start()
		d.await(min(2*runtime.GOMAXPROCS(0), mostAtOnce))
	}
	return d.err
}

// finish hands on all that is left, and returns the first fault.
func (d *decoding) finish() error {
	d.start()
	d.await(0)
	return d.err
}

func (d *decoding) start() {
	batch, done := d.filling, make(chan []decoded, 1)
	d.filling, d.size, d.started = nil, 0, append(d.started, done)
	go func() {
		results := make([]decoded, len(batch))
		for i, raw := range batch {
			object, err := decode(raw)
			results[i] = decoded{raw, object, err}
		}
		done <- results
	}()
}

// await hands on the oldest batches, until no more than left are under way.
func (d *decoding) await(left int) {
	for ; len(d.started) > left; d.started = d.started[1:] {
		for _, result := range <-d.started[0] {
			switch {
			case d.err != nil:
			case result.err != nil:
				d.err = badinput.In(result.raw.String(), result.err)
			default:
				d.err = d.use(result.raw, result.object)
			}
		}
	}
}
