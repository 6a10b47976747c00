// Package sched decides who may compute and who may wait for I/O.
//
// Computing takes a token, and there is one token a core. The token travels in the context, so code
// below Compute, Each or a Pipeline just passes ctx on. It must not block while it holds one: it
// wraps whatever blocks in Wait or IO, which lend the token to other work meanwhile. A context that
// carries a token belongs to one goroutine; Go starts another without it.
package sched

import (
	"runtime"
	"sync/atomic"
	"time"
)

// Default I/O limits.
const (
	LocalIODepth          = 8
	RemoteIODepth         = 64
	DefaultProcessIOLimit = 128
)

// Settings sizes the pools of the whole process.
type Settings struct {
	CPUThreads     int // compute tokens; 0 means one a usable core
	IOThreads      int // reads or writes in flight for one operation; 0 means the store's default
	ProcessIOLimit int // reads and writes in flight in the process; 0 means no limit
}

// pools is replaced whole by Configure. Work under way finishes on the pools it began with.
type pools struct {
	Settings
	tokens    chan struct{} // holds one element a token in use
	waiters   atomic.Int32
	processIO chan struct{} // nil without a limit
}

var current atomic.Pointer[pools]

// The runtime's own default already follows CPU affinity and the cgroup quota.
var usableCores = runtime.GOMAXPROCS(0)

func init() { Configure(Settings{ProcessIOLimit: DefaultProcessIOLimit}) }

// Configure applies settings to all work that starts from now on, and returns the previous ones.
func Configure(settings Settings) (previous Settings) {
	if settings.CPUThreads == 0 {
		settings.CPUThreads = usableCores
	}
	// Work under way would not count against the limits of new pools.
	if old := current.Load(); old != nil && old.Settings == settings {
		return settings
	}
	next := &pools{Settings: settings, tokens: make(chan struct{}, settings.CPUThreads)}
	if settings.ProcessIOLimit > 0 {
		next.processIO = make(chan struct{}, settings.ProcessIOLimit)
	}
	if old := current.Swap(next); old != nil {
		return old.Settings
	}
	return Settings{}
}

// Threads is the number of compute tokens.
func Threads() int { return current.Load().CPUThreads }

func (p *pools) tryAcquire() bool {
	select {
	case p.tokens <- struct{}{}:
		return true
	default:
		return false
	}
}

// acquire queues for a token. Holders pass theirs on between steps, so the wait is short.
func (p *pools) acquire() {
	if !p.tryAcquire() {
		p.waiters.Add(1)
		p.tokens <- struct{}{}
		p.waiters.Add(-1)
	}
}

func (p *pools) release() { <-p.tokens }

// Passing a token on costs two thread switches, so short work finishes first.
const turn = time.Millisecond

// takeTurns goes to the back of the queue, if there has been one for a whole turn since `noticed`.
func (p *pools) takeTurns(noticed *time.Time) {
	switch {
	case p.waiters.Load() == 0:
		*noticed = time.Time{}
	case noticed.IsZero():
		*noticed = time.Now()
	case time.Since(*noticed) >= turn:
		p.release()
		p.acquire()
		*noticed = time.Time{}
	}
}
