package local

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/trace"
)

var skipSyncs atomic.Bool

// SetSyncing says, for the whole process, whether writes wait for the disk. They do by default.
// Without it a commit is still atomic and survives a kill, but not a power cut.
func SetSyncing(on bool) { skipSyncs.Store(!on) }

const writebackStep = 4 << 20

type writer struct {
	traffic   *trace.Traffic
	path      string
	fd        int
	durable   bool
	written   int64
	flushing  int64 // writeback has been started up to here
	committed bool
}

// Create implements store.Store. The file gets its final name at once: no manifest names it yet.
func (s *Store) Create(ctx context.Context, path string) (store.Writer, error) {
	var w *writer
	err := blocking(ctx, func() (err error) {
		w, err = create(s.Locate(path), !skipSyncs.Load())
		return err
	})
	if err != nil {
		return nil, err
	}
	w.traffic = s.Traffic
	return w, nil
}

func create(path string, durable bool) (*writer, error) {
	const flags = unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL
	fd, err := open(path, flags)
	if errors.Is(err, unix.ENOENT) {
		if err := makeFolder(filepath.Dir(path)); err != nil {
			return nil, err
		}
		fd, err = open(path, flags)
	}
	if err != nil {
		return nil, failure("create", path, err)
	}
	return &writer{path: path, fd: fd, durable: durable}, nil
}

// makeFolder syncs even for a file that need not be durable, since later files will rely on the folder.
func makeFolder(path string) error {
	parent := filepath.Dir(path)
	mkdir := func() error { return unix.Mkdir(path, 0o777) }
	err := repeated(mkdir)
	if errors.Is(err, unix.ENOENT) && parent != path {
		if err := makeFolder(parent); err != nil {
			return err
		}
		err = repeated(mkdir)
	}
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return failure("create the folder", path, err)
	}
	if skipSyncs.Load() {
		return nil
	}
	return syncFolder(parent)
}

func syncFolder(path string) error {
	fd, err := open(path, unix.O_RDONLY|unix.O_DIRECTORY)
	if err == nil {
		err = repeated(func() error { return unix.Fsync(fd) })
		_ = unix.Close(fd)
	}
	// Some network file systems cannot sync a folder, and one that we may not list cannot be opened.
	if err != nil && !unsupported(err) && !errors.Is(err, unix.EACCES) {
		return failure("sync the folder", path, err)
	}
	return nil
}

// Sync makes the removals from a folder durable.
func (s *Store) Sync(ctx context.Context, folder string) error {
	if skipSyncs.Load() {
		return nil
	}
	return blocking(ctx, func() error { return syncFolder(s.Locate(folder)) })
}

func unsupported(err error) bool {
	return errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported)
}

func (w *writer) Write(ctx context.Context, parts ...[]byte) error {
	w.traffic.CountWrite(parts...)
	return blocking(ctx, func() error { return w.write(parts...) })
}

func (w *writer) write(parts ...[]byte) error {
	for len(parts) > 0 {
		done, err := uninterrupted(func() (int, error) { return writeSome(w.fd, parts) })
		if err != nil {
			return failure("write", w.path, err)
		}
		w.written += int64(done)
		for len(parts) > 0 && done >= len(parts[0]) {
			done, parts = done-len(parts[0]), parts[1:]
		}
		if done > 0 {
			parts = slices.Clone(parts)
			parts[0] = parts[0][done:]
		}
	}
	if w.durable && w.written-w.flushing >= writebackStep {
		startWriteback(w.fd, w.flushing, w.written-w.flushing)
		w.flushing = w.written
	}
	return nil
}

func (w *writer) Commit(ctx context.Context) error {
	return blocking(ctx, func() error {
		err := w.finish()
		if err == nil && w.durable {
			err = syncFolder(filepath.Dir(w.path))
		}
		w.committed = err == nil
		return err
	})
}

func (w *writer) finish() error {
	if w.durable {
		if err := repeated(func() error { return syncData(w.fd) }); err != nil && !unsupported(err) {
			return failure("sync", w.path, err)
		}
	}
	if err := w.close(); err != nil {
		return failure("write", w.path, err)
	}
	return nil
}

func (w *writer) close() error {
	fd := w.fd
	w.fd = closed
	return unix.Close(fd)
}

func (w *writer) Abort() {
	if w.fd != closed {
		_ = w.close()
	}
	if !w.committed {
		_ = unlink(w.path)
	}
}

// Put implements store.Store. It writes a temporary file, which pylance knows to ignore, and then names it.
func (s *Store) Put(ctx context.Context, path string, data []byte, mode store.PutMode) error {
	final := s.Locate(path)
	folder := filepath.Dir(final)
	s.Traffic.CountWrite(data)
	return blocking(ctx, func() error {
		w, err := create(folder+"/.tmp_"+rand.Text(), mode != store.Hint && !skipSyncs.Load())
		if err != nil {
			return err
		}
		if err := w.publish(data, final, mode); err != nil {
			w.Abort()
			return err
		}
		if w.durable {
			if err := syncFolder(folder); err != nil {
				return errs.IO.Errorf("%s is %w: %w", final, store.ErrNotDurable, err)
			}
		}
		return nil
	})
}

func (w *writer) publish(data []byte, final string, mode store.PutMode) error {
	if err := w.write(data); err != nil {
		return err
	}
	if err := w.finish(); err != nil {
		return err
	}
	rename := unix.Rename
	if mode == store.Exclusive {
		rename = claim
	}
	if err := repeated(func() error { return rename(w.path, final) }); err != nil {
		return failure("create", final, err)
	}
	return nil
}

// claim renames a file unless the name is taken. A hard link does that even on NFS.
func claim(from, to string) error {
	err := unix.Link(from, to)
	switch {
	case err == nil:
		_ = unlink(from)
	case unsupported(err) || errors.Is(err, unix.EPERM):
		return renameExclusive(from, to)
	}
	return err
}
