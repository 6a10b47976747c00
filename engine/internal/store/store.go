// Package store is the interface between the engine and wherever a table's files are kept.
package store

import (
	"context"
	"errors"
	"io"
	"time"
)

// UnknownSize asks Open to find the size out.
const UnknownSize = -1

// ErrNotDurable is inside the error of a Put whose file is in place, but might not survive a crash.
var ErrNotDurable = errors.New("written, but not known to be on disk")

// Store is the folder of one table. Paths are relative to it and use slashes.
//
// Methods are safe from many goroutines, with or without a compute token: they block only inside
// sched.IO. Reads count towards the plan in ctx. A missing file is errs.NotFound, and every error
// names the file. That of a read is also marked with errs.InFile.
type Store interface {
	// Open prepares a file for ranged reads. Given its size, it need not touch the file yet.
	Open(ctx context.Context, path string, size int64) (Object, error)
	// ReadAll returns a small file whole, on the Go heap.
	ReadAll(ctx context.Context, path string) ([]byte, error)
	// Names lists the files directly inside a folder, in no order, without asking about each.
	// A missing folder has none.
	Names(ctx context.Context, folder string) ([]string, error)
	// Walk lists the files at any depth below a folder ("" for the whole table), in no order.
	Walk(ctx context.Context, folder string) ([]Entry, error)

	// Create starts a file whose name nobody else uses.
	Create(ctx context.Context, path string) (Writer, error)
	// Put writes a small file, which readers see whole or not at all.
	Put(ctx context.Context, path string, data []byte, mode PutMode) error
	// Delete removes a file. A missing one is no error.
	Delete(ctx context.Context, path string) error
	// Prune removes a folder ("" for the table's own) and those below it, as far as they hold no file.
	Prune(ctx context.Context, folder string) error

	// Locate gives a path as users know it: absolute on local disk, a URI elsewhere. Never a secret.
	Locate(path string) string
	// Remote reports whether a request costs milliseconds, so that few large ones are best.
	Remote() bool
}

// Object is an open file. It is safe from many goroutines.
type Object interface {
	Size() int64
	// Read fills every range, merging or splitting them as suits the store. Ranges in ascending order
	// merge best. One that passes the end of the file is errs.Corrupt.
	Read(ctx context.Context, ranges ...Range) error
	io.Closer
}

// IsKeptOnDisk reports whether a remote file is read through a disk cache. Nothing should then be read on a guess:
// another run would guess otherwise, and make requests for that.
func IsKeptOnDisk(object Object) bool {
	_, kept := object.(interface{ KeptOnDisk() })
	return kept
}

// Range asks for len(Into) bytes from Offset on.
type Range struct {
	Offset int64
	Into   []byte
}

// Writer appends to a new file, from one goroutine at a time. End it with Commit or Abort.
type Writer interface {
	// Write appends the parts in order, and does not keep them.
	Write(ctx context.Context, parts ...[]byte) error
	// Commit completes the file. When it returns, the file and its name are durable.
	Commit(ctx context.Context) error
	// Abort removes what was written. After a successful Commit it does nothing.
	Abort()
}

// PutMode says what Put does about a file of the same name, and about durability.
type PutMode int

const (
	// Exclusive is durable, and fails with errs.Exists if the name is taken. Commits rest on it.
	Exclusive PutMode = iota
	// Replace is durable, and overwrites.
	Replace
	// Hint overwrites, and may be lost in a crash.
	Hint
)

// Entry describes one file.
type Entry struct {
	Path     string
	Size     int64
	Modified time.Time
}
