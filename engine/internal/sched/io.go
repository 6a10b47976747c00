package sched

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// operation limits the I/O in flight for one scan, take, index load or write.
type operation struct {
	once    sync.Once
	slots   chan struct{}
	remote  atomic.Bool
	guessed atomic.Int64
}

type operationKey struct{}

// WithOperation makes all I/O under ctx share one limit, unless it already does.
func WithOperation(ctx context.Context) context.Context {
	if ctx.Value(operationKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, operationKey{}, &operation{})
}

// Reading ahead speeds up an operation's start. One that goes on keeps enough requests in flight without it.
const mostGuessedBytes = 16 << 20

// Speculate reports whether the operation may read so many bytes more that it is not sure to need.
func Speculate(ctx context.Context, bytes int) bool {
	op, ok := ctx.Value(operationKey{}).(*operation)
	if !ok {
		return false
	}
	if op.guessed.Add(int64(bytes)) > mostGuessedBytes {
		op.guessed.Add(-int64(bytes))
		return false
	}
	return true
}

func markRemote(ctx context.Context) {
	if op, ok := ctx.Value(operationKey{}).(*operation); ok {
		op.remote.Store(true)
	}
}

func isRemote(ctx context.Context) bool {
	op, ok := ctx.Value(operationKey{}).(*operation)
	return ok && op.remote.Load()
}

// Too short for a timer, which an idle runtime rounds up to a millisecond.
const lingering = 100 * time.Microsecond

// Linger lets the steps beside this one run as far as their own reads, so that a remote store can
// merge them. It returns at once if there are none.
func Linger(ctx context.Context) {
	if t := holder(ctx); t != nil && t.group != nil {
		markRemote(ctx)
		_ = Wait(ctx, func() error {
			for start := time.Now(); time.Since(start) < lingering; {
				runtime.Gosched()
			}
			return nil
		})
	}
}

// IODepth is how many calls one operation may have in flight on a store whose default is storeDepth.
func IODepth(storeDepth int) int {
	if depth := current.Load().IOThreads; depth > 0 {
		return depth
	}
	return storeDepth
}

// IO runs n blocking reads or writes side by side, within the operation's limit and the process's.
// storeDepth is LocalIODepth or RemoteIODepth. Only stores call it, and a step must not call it again.
func IO(ctx context.Context, storeDepth, n int, step Step) error {
	if n == 0 {
		return nil
	}
	depth := IODepth(storeDepth)
	var slots chan struct{}
	if op, ok := ctx.Value(operationKey{}).(*operation); ok {
		op.once.Do(func() { op.slots = make(chan struct{}, depth) })
		slots = op.slots
	}
	processSlots := current.Load().processIO
	calls := newSteps(n, func(ctx context.Context, i int) error {
		// Both queues are first come, first served, and an operation has at most its depth in the
		// second, so a small take does not wait behind all of a large scan.
		return holding(ctx, slots, func() error {
			return holding(ctx, processSlots, func() error { return step(ctx, i) })
		})
	})
	if storeDepth == RemoteIODepth {
		markRemote(ctx)
	}
	t := holder(ctx)
	if t != nil && t.group != nil {
		t.group.addWorker(depth)
	}
	detached := Detach(ctx)
	drain := func() {
		for calls.runOne(detached) {
		}
	}
	return t.lend(func() error {
		for range min(n, depth) - 1 {
			go drain()
		}
		drain()
		<-calls.done
		return calls.failure.err
	})
}

func holding(ctx context.Context, slots chan struct{}, call func() error) error {
	if slots == nil {
		return call()
	}
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
		return call()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// SpareIO lets a step of IO make one more call beside its own, if both limits have room for it now.
func SpareIO(ctx context.Context) (release func(), ok bool) {
	limits := []chan struct{}{current.Load().processIO}
	if op, ok := ctx.Value(operationKey{}).(*operation); ok {
		limits = append(limits, op.slots)
	}
	var held []chan struct{}
	release = func() {
		for _, slots := range held {
			<-slots
		}
	}
	for _, slots := range limits {
		if slots == nil {
			continue
		}
		// A server goes on with a request that was given up. Near a limit, that would take it past the limit.
		const leastFree = 16
		if cap(slots)-len(slots) < leastFree {
			release()
			return nil, false
		}
		select {
		case slots <- struct{}{}:
			held = append(held, slots)
		default:
			release()
			return nil, false
		}
	}
	return release, true
}
