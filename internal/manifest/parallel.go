package manifest

import "runtime"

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
