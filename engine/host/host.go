// Package host has what a binding for another language needs beside package engine. A Go program needs none of it,
// and it changes with the C library that uses it.
package host

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/frames"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/records"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
)

// Errorf makes an error of a kind, such as engine.ErrInvalid.
func Errorf(kind error, format string, args ...any) error {
	return errs.KindOf(kind).Errorf(format, args...)
}

// PythonText is the message of err, with its advice in the words of the Python package.
func PythonText(err error) string { return errs.PythonText(err) }

// Stream is a sequence of batches that hands each one over, and takes a context for each.
type Stream = records.Stream

// StreamOf takes over a reader that the engine returned.
func StreamOf(reader array.RecordReader) Stream { return records.Unwrap(reader) }

// ReaderOf makes a stream the data of a write. The engine calls it with the context of the work that waits for it.
func ReaderOf(ctx context.Context, stream Stream) array.RecordReader {
	return records.ToReader(ctx, stream)
}

// Future is the outcome of work started by Go.
type Future = sched.Future

// Go runs work on a new goroutine. A panic becomes the Future's error.
func Go(ctx context.Context, work func(context.Context) error) *Future { return sched.Go(ctx, work) }

// Guard runs work on this goroutine. A panic becomes its error.
func Guard(work func() error) (err error) {
	defer errs.Recover(&err)
	return work()
}

// Wait runs something that blocks, and lends the engine's core to other work meanwhile. A Stream that the engine
// reads must wait through it.
func Wait(ctx context.Context, block func() error) error { return sched.Wait(ctx, block) }

// BatchBytes is the size of the data that a batch's rows use, however much more its buffers hold.
func BatchBytes(batch arrow.RecordBatch) int64 { return column.BatchBytes(batch) }

// PooledBytes is the size of all pooled buffers in use, in the engine and in unreleased batches.
func PooledBytes() int64 { return mem.Outstanding() }

// CheckFileVersion refuses a name that is not that of a file format which can be written.
func CheckFileVersion(name string) error {
	_, err := schema.ParseFormat(name)
	return err
}

// MapNames are what a map calls its entries, their key and their value.
type MapNames = schema.MapNames

// NamedMap returns a map type whose parts a table stores under these names, where arrow-go's own types all have
// the same. The key must not be nullable.
func NamedMap(key, value arrow.Field, names MapNames, sorted bool) *arrow.MapType {
	return schema.NamedMap(key, value, names, sorted)
}

// ZstdCoder makes and expands whole zstd frames.
type ZstdCoder = frames.Coder

// UseZstd replaces the engine's coders, which are written in Go. Call it before anything else.
func UseZstd(newCoder func() ZstdCoder) { frames.Use(newCoder) }
