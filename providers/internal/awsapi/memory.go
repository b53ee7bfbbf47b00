package awsapi

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
)

// ConsistencyDelay is how long AWS may take to show what a call changed. Its Describe
// calls are eventually consistent, and its guide says "a few minutes" at worst.
const ConsistencyDelay = 3 * time.Minute

// Memo remembers things for a while. It is safe for concurrent use.
type Memo[V any] struct {
	entries *cache.Expiring
	ttl     time.Duration
}

// NewMemo makes a Memo that forgets an entry ttl after it was last set.
func NewMemo[V any](ttl time.Duration) Memo[V] {
	return Memo[V]{entries: cache.NewExpiring(), ttl: ttl}
}

// Get returns what is remembered under key.
func (m Memo[V]) Get(key string) (V, bool) {
	entry, _ := m.entries.Get(key)
	value, ok := entry.(V)
	return value, ok
}

// Has reports whether anything is remembered under key.
func (m Memo[V]) Has(key string) bool {
	_, ok := m.entries.Get(key)
	return ok
}

// Set remembers value under key.
func (m Memo[V]) Set(key string, value V) { m.entries.Set(key, value, m.ttl) }

// Delete forgets key.
func (m Memo[V]) Delete(key string) { m.entries.Delete(key) }

// Cached is one value that is slow to fetch. The zero value is ready for use.
type Cached[V any] struct {
	mu      sync.Mutex
	value   V
	err     error
	fetched time.Time
}

func (c *Cached[V]) last() V {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.value
}

// Get fetches the value if it is older than maxAge, or its last failure is older
// than retryAfter. Beside an error it gives the last good value, if there was one.
func (c *Cached[V]) Get(ctx context.Context, maxAge, retryAfter time.Duration, fetch func(context.Context) (V, error)) (V, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		maxAge = retryAfter
	}
	if !c.fetched.IsZero() && time.Since(c.fetched) < maxAge {
		return c.value, c.err
	}
	value, err := fetch(ctx)
	if err == nil {
		c.value = value
	}
	c.err, c.fetched = err, time.Now()
	return c.value, err
}
