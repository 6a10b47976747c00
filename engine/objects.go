package engine

import (
	"context"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/cpu"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/trace"
)

// Objects reaches the files below a place as plain bytes, whatever its store. Paths use slashes.
type Objects struct{ store store.Store }

// Objects returns the files below the place, which need not hold a table.
func (p Place) Objects() Objects { return Objects{p.table.Store} }

func checkObjectPath(path string) error {
	if !fs.ValidPath(path) || path == "." || strings.ContainsRune(path, 0) {
		return errs.Invalid.Errorf("%q is not a path inside the folder", path)
	}
	return nil
}

// List returns the sorted paths of the files at any depth below a folder, or below "" for all.
func (o Objects) List(ctx context.Context, folder string) ([]string, error) {
	if folder != "" {
		if err := checkObjectPath(folder); err != nil {
			return nil, err
		}
	}
	entries, err := o.store.Walk(ctx, folder)
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = entry.Path
	}
	slices.Sort(paths)
	return paths, err
}

func (o Objects) open(ctx context.Context, path string) (store.Object, error) {
	if err := checkObjectPath(path); err != nil {
		return nil, err
	}
	return o.store.Open(ctx, path, store.UnknownSize)
}

// Size returns a file's length, or ErrNotFound.
func (o Objects) Size(ctx context.Context, path string) (int64, error) {
	object, err := o.open(ctx, path)
	if err != nil {
		return 0, err
	}
	return object.Size(), object.Close()
}

// Read returns a range of a file.
func (o Objects) Read(ctx context.Context, path string, offset, length int64) ([]byte, error) {
	object, err := o.open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	if offset < 0 || length < 0 || length > object.Size()-offset {
		return nil, errs.OutOfRange.Errorf("%s has %d bytes, and so not %d from %d on",
			o.store.Locate(path), object.Size(), length, offset)
	}
	data := make([]byte, length)
	return data, object.Read(ctx, store.Range{Offset: offset, Into: data})
}

// Delete removes a file. A missing one is no error.
func (o Objects) Delete(ctx context.Context, path string) error {
	if err := checkObjectPath(path); err != nil {
		return err
	}
	return o.store.Delete(ctx, path)
}

// Create starts a file, in the place of any file of that name. Defer Close.
func (o Objects) Create(ctx context.Context, path string) (*ObjectWriter, error) {
	if err := o.Delete(ctx, path); err != nil {
		return nil, err
	}
	file, err := o.store.Create(ctx, path)
	if err != nil {
		return nil, err
	}
	return &ObjectWriter{file: file}, nil
}

// ObjectWriter appends to a new file. After an error the file is gone.
type ObjectWriter struct {
	mutex sync.Mutex
	file  store.Writer // nil once it has ended
}

// Write appends bytes. With last, it also completes the file and makes it durable.
func (w *ObjectWriter) Write(ctx context.Context, data []byte, last bool) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.file == nil {
		return errs.Invalid.Errorf("the writer is finished, or has failed")
	}
	err := w.file.Write(ctx, data)
	if err == nil && last {
		err = w.file.Commit(ctx)
	}
	if err != nil || last {
		w.file.Abort()
		w.file = nil
	}
	return err
}

// Close removes the file unless it is complete.
func (w *ObjectWriter) Close() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.file != nil {
		w.file.Abort()
		w.file = nil
	}
}

// TotalReads counts the reads of all tables since the process started, and their bytes.
func TotalReads() (reads, bytes int64) { return trace.TotalReads() }

// Kernels names the widest instructions that the engine's loops use here: "avx512", "avx2", "neon" or "none".
func Kernels() string {
	switch {
	case cpu.AVX512:
		return "avx512"
	case cpu.AVX2:
		return "avx2"
	case cpu.NEON:
		return "neon"
	}
	return "none"
}
