package controller

import "sync"

// inbox carries work from any goroutine to the loop's. Posting never blocks, so
// a long step stalls no watch and no call.
type inbox struct {
	mutex sync.Mutex
	items []func()
	// rung holds a token whenever items may be waiting.
	rung chan struct{}
}

func newInbox() *inbox { return &inbox{rung: make(chan struct{}, 1)} }

func (b *inbox) post(item func()) {
	b.mutex.Lock()
	b.items = append(b.items, item)
	b.mutex.Unlock()
	select {
	case b.rung <- struct{}{}:
	default:
	}
}

// drain runs what has been posted, in order.
func (b *inbox) drain() {
	b.mutex.Lock()
	items := b.items
	b.items = nil
	b.mutex.Unlock()
	for _, item := range items {
		item()
	}
}

// lane names a queue of a plugin's calls, with workers of its own, so that a slow plugin keeps no other waiting.
type lane struct {
	plugin string
	retry  bool
}

// width is how many of the lane's calls run at once. A plugin that loops for ever costs one core at most.
func (l lane) width() int {
	if l.retry {
		return 1
	}
	return 8
}

// dispatcher runs jobs off the loop: a plugin's in the order given, and the engine's at once, since it caps them itself.
type dispatcher struct {
	mutex   sync.Mutex
	waiting map[lane][]func()
	workers map[lane]int
	running sync.WaitGroup
}

func newDispatcher() *dispatcher {
	return &dispatcher{waiting: map[lane][]func(){}, workers: map[lane]int{}}
}

func (d *dispatcher) add(l lane, job func()) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.waiting[l] = append(d.waiting[l], job)
	if d.workers[l] < l.width() {
		d.workers[l]++
		d.running.Go(func() {
			for job := d.next(l); job != nil; job = d.next(l) {
				job()
			}
		})
	}
}

// next returns nil, and counts the worker out, when the lane is empty.
func (d *dispatcher) next(l lane) func() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	jobs := d.waiting[l]
	if len(jobs) == 0 {
		delete(d.waiting, l)
		d.workers[l]--
		return nil
	}
	job := jobs[0]
	jobs[0], d.waiting[l] = nil, jobs[1:]
	return job
}

// stop drops the jobs that have not begun, and waits for the others.
func (d *dispatcher) stop() {
	d.mutex.Lock()
	clear(d.waiting)
	d.mutex.Unlock()
	d.running.Wait()
}
