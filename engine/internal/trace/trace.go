// Package trace emits the engine's events as log/slog records, and counts what one plan costs.
package trace

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"
)

// Target names a family of events. It is the message of their records.
type Target string

// The targets, named as in Lance.
const (
	Execution Target = "lance::execution"
	IOEvents  Target = "lance::io_events"
	FileAudit Target = "lance::file_audit"
)

type (
	handlerKey  struct{}
	countersKey struct{}
)

// WithHandler sends the events of all work under ctx to handler. Without one there are no events.
func WithHandler(ctx context.Context, handler slog.Handler) context.Context {
	return context.WithValue(ctx, handlerKey{}, handler)
}

// Enabled reports whether anyone listens, for callers whose attributes are costly to build.
func Enabled(ctx context.Context) bool { return listener(ctx, slog.LevelInfo) != nil }

func listener(ctx context.Context, level slog.Level) slog.Handler {
	if handler, ok := ctx.Value(handlerKey{}).(slog.Handler); ok && handler.Enabled(ctx, level) {
		return handler
	}
	return nil
}

// Emit logs one event at INFO. It works under a cancelled context too.
func Emit(ctx context.Context, target Target, attrs ...slog.Attr) {
	emit(ctx, slog.LevelInfo, target, attrs)
}

// Warn logs one event at WARN.
func Warn(ctx context.Context, target Target, attrs ...slog.Attr) {
	emit(ctx, slog.LevelWarn, target, attrs)
}

func emit(ctx context.Context, level slog.Level, target Target, attrs []slog.Attr) {
	handler := listener(ctx, level)
	if handler == nil {
		return
	}
	record := slog.NewRecord(time.Now(), level, string(target), 0)
	record.AddAttrs(attrs...)
	_ = handler.Handle(ctx, record) // A failing log must not fail a query.
}

// Counters adds up the cost of one plan, from any goroutine.
type Counters struct {
	IOPS             atomic.Int64 // reads made, after merging
	Requests         atomic.Int64 // calls to the store, each of one or more reads
	BytesRead        atomic.Int64
	IndicesLoaded    atomic.Int64
	PartsLoaded      atomic.Int64
	IndexComparisons atomic.Int64
	IndexCacheHits   atomic.Int64
	IndexCacheMisses atomic.Int64
	DiskCacheHits    atomic.Int64 // calls to a remote store that the disk cache served, in whole or in part
	DiskCacheBytes   atomic.Int64
}

// WithCounters charges all work under ctx to counters.
func WithCounters(ctx context.Context, counters *Counters) context.Context {
	return context.WithValue(ctx, countersKey{}, counters)
}

var unread Counters

// CountersOf returns the counters that work under ctx is charged to. It is never nil.
func CountersOf(ctx context.Context) *Counters {
	if counters, ok := ctx.Value(countersKey{}).(*Counters); ok {
		return counters
	}
	return &unread
}

// Traffic adds up what some stores have read and written. A nil one keeps no sums of its own.
type Traffic struct{ Reads, BytesRead, Writes, BytesWritten atomic.Int64 }

// CountWrite records one write to a store.
func (t *Traffic) CountWrite(parts ...[]byte) {
	if t == nil {
		return
	}
	t.Writes.Add(1)
	for _, part := range parts {
		t.BytesWritten.Add(int64(len(part)))
	}
}

// CountRequest records one call that reads from a store, also for the plan in ctx and for the process.
func (t *Traffic) CountRequest(ctx context.Context, reads int, bytes int64) {
	if t != nil {
		t.Reads.Add(int64(reads))
		t.BytesRead.Add(bytes)
	}
	counters := CountersOf(ctx)
	counters.Requests.Add(1)
	counters.IOPS.Add(int64(reads))
	counters.BytesRead.Add(bytes)
	totalReads.Add(int64(reads))
	totalBytes.Add(bytes)
}

var totalReads, totalBytes atomic.Int64

// TotalReads adds up every request since the process started.
func TotalReads() (reads, bytes int64) { return totalReads.Load(), totalBytes.Load() }
