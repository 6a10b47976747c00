// Package cache is an LRU, bounded by entries and by bytes, that loads each key once.
package cache

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
)

// Unbounded switches one of the two bounds off.
const Unbounded = math.MaxInt

// Key names an entry. Name is a file's location or an index's UUID, never a URI and a version:
// tables get recreated in place.
type Key struct {
	Kind string
	Name string
	Part int64
	// Edition tells apart the things that had one name at different times.
	Edition uint64
}

// Stats describes a cache.
type Stats struct {
	Entries, Bytes, Hits, Misses, Evictions int64
}

// Cache holds immutable values on the Go heap, so an evicted one stays valid for whoever uses it.
type Cache struct {
	maxEntries int
	maxBytes   int64

	hits    atomic.Int64
	mutex   sync.RWMutex
	entries *simplelru.LRU[Key, entry]
	loading map[Key]*load
	stats   Stats
}

type entry struct {
	value any
	bytes int64
}

type load struct {
	done  chan struct{} // made for the first who waits
	value any           // nil if the load failed
}

// New returns an empty cache. With either bound at 0 it keeps nothing.
func New(maxEntries int, maxBytes int64) *Cache {
	entries, _ := simplelru.NewLRU[Key, entry](Unbounded, nil) // It fails only on a size below 1.
	return &Cache{maxEntries: maxEntries, maxBytes: maxBytes, entries: entries, loading: map[Key]*load{}}
}

// Get returns the value of key, and calls fetch for it and its size in bytes if nobody has or is.
// A failed fetch is not remembered: whoever waited for it tries for themselves.
func Get[V any](ctx context.Context, c *Cache, key Key, fetch func() (V, int64, error)) (V, error) {
	for {
		value, pending, ours := c.lookUp(key)
		if ours {
			return fill(ctx, c, key, pending, fetch)
		}
		if pending != nil {
			if err := pending.await(ctx); err != nil {
				return *new(V), err
			}
			value = pending.value
		}
		if value != nil {
			return value.(V), nil
		}
	}
}

// Find returns the value of key if the cache has it now.
func Find[V any](c *Cache, key Key) (value V, ok bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	found, _ := c.entries.Get(key)
	value, ok = found.value.(V)
	return value, ok
}

// HasRoomFor reports whether an entry of that size would push out little else.
func (c *Cache) HasRoomFor(bytes int64) bool {
	const share = 16
	return c.maxEntries >= share && bytes <= c.maxBytes/share
}

func (c *Cache) lookUp(key Key) (value any, pending *load, ours bool) {
	if !c.mutex.TryLock() {
		if found, ok := c.peek(key); ok {
			c.hits.Add(1)
			return found.value, nil, false
		}
		c.mutex.Lock()
	}
	defer c.mutex.Unlock()
	if found, ok := c.entries.Get(key); ok {
		c.hits.Add(1)
		return found.value, nil, false
	}
	if pending, ok := c.loading[key]; ok {
		c.hits.Add(1)
		if pending.done == nil {
			pending.done = make(chan struct{})
		}
		return nil, pending, false
	}
	c.stats.Misses++
	pending = &load{}
	c.loading[key] = pending
	return nil, pending, true
}

// peek does not mark an entry as used, so that many cores can find theirs at once.
func (c *Cache) peek(key Key) (entry, bool) {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	return c.entries.Peek(key)
}

func (l *load) await(ctx context.Context) error {
	return sched.Wait(ctx, func() error {
		select {
		case <-l.done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

func fill[V any](ctx context.Context, c *Cache, key Key, pending *load, fetch func() (V, int64, error)) (value V, err error) {
	var bytes int64
	defer func() { c.finish(ctx, key, pending, bytes) }()
	defer errs.Recover(&err)
	if err := mem.CheckRoom(); err != nil {
		return value, err
	}
	value, bytes, err = fetch()
	if err == nil {
		pending.value = value
	}
	return value, err
}

func (c *Cache) finish(ctx context.Context, key Key, pending *load, bytes int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.loading, key)
	if pending.done != nil {
		close(pending.done)
	}
	if pending.value == nil || bytes > c.maxBytes || c.maxEntries == 0 {
		return
	}
	c.entries.Add(key, entry{pending.value, bytes})
	c.stats.Bytes += bytes
	if own, ok := ctx.Value(ringKey{}).(*ring); ok && own.cache == c {
		own.add(key, bytes)
	}
	for c.entries.Len() > c.maxEntries || c.stats.Bytes > c.maxBytes {
		oldest, _, _ := c.entries.GetOldest()
		c.evict(oldest)
	}
}

func (c *Cache) evict(key Key) {
	if evicted, ok := c.entries.Peek(key); ok {
		c.entries.Remove(key)
		c.stats.Bytes -= evicted.bytes
		c.stats.Evictions++
	}
}

// Forget removes the entries whose keys match. They do not count as evictions, which are for lack of room.
func (c *Cache) Forget(matches func(Key) bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, key := range c.entries.Keys() {
		if matches(key) {
			forgotten, _ := c.entries.Peek(key)
			c.entries.Remove(key)
			c.stats.Bytes -= forgotten.bytes
		}
	}
}

// Stats returns the cache's size and its counts so far.
func (c *Cache) Stats() Stats {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	stats := c.stats
	stats.Entries, stats.Hits = int64(c.entries.Len()), c.hits.Load()
	return stats
}
