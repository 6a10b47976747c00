// Package local keeps a table in a folder of a file system.
package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/trace"
)

// Store implements store.Store. It holds no descriptor between calls, so it needs no closing.
type Store struct {
	Traffic *trace.Traffic // may be set before the first call

	root string
	mode atomic.Int32 // a readMode
}

// New returns the store of a folder, which need not exist yet. A relative path is fixed now.
func New(folder string) (*Store, error) {
	if strings.ContainsRune(folder, 0) {
		return nil, errs.Invalid.Errorf("the path %q holds a NUL character", folder)
	}
	root, err := filepath.Abs(folder)
	if err != nil {
		return nil, failure("resolve", folder, err)
	}
	return &Store{root: root}, nil
}

// Locate implements store.Store.
func (s *Store) Locate(path string) string {
	if path == "" {
		return s.root
	}
	return strings.TrimSuffix(s.root, "/") + "/" + path
}

// Remote implements store.Store.
func (s *Store) Remote() bool { return false }

// ReadAll implements store.Store.
func (s *Store) ReadAll(ctx context.Context, path string) ([]byte, error) {
	file, err := s.Open(ctx, path, store.UnknownSize)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if file.Size() > largestSmallFile {
		return nil, errs.Damaged(s.Locate(path), "%d bytes are too many for it", file.Size())
	}
	data := make([]byte, file.Size())
	return data, file.Read(ctx, store.Range{Into: data})
}

// No protobuf message is longer.
const largestSmallFile = 2 << 30

// Names implements store.Store.
func (s *Store) Names(ctx context.Context, folder string) (names []string, err error) {
	err = blocking(ctx, func() (err error) {
		if names, err = fileNames(s.Locate(folder)); err != nil && !missing(err) {
			return failure("list", s.Locate(folder), err)
		}
		return nil
	})
	s.Traffic.CountRequest(ctx, 1, 0)
	return names, err
}

// Subfolders lists the folders directly inside the store's, and the links, which may lead to one.
func (s *Store) Subfolders(ctx context.Context) (names []string, err error) {
	err = blocking(ctx, func() error {
		children, err := os.ReadDir(s.root)
		if err != nil && !missing(err) {
			return failure("list", s.root, err)
		}
		for _, child := range children {
			if child.IsDir() || child.Type() == fs.ModeSymlink {
				names = append(names, child.Name())
			}
		}
		return nil
	})
	return names, err
}

// Walk implements store.Store. It follows a link only if that is the folder itself.
func (s *Store) Walk(ctx context.Context, folder string) (entries []store.Entry, err error) {
	err = blocking(ctx, func() error { return s.walk(ctx, folder, &entries) })
	return entries, err
}

func (s *Store) walk(ctx context.Context, folder string, entries *[]store.Entry) error {
	children, err := os.ReadDir(s.Locate(folder))
	if err != nil && !missing(err) {
		return failure("list", s.Locate(folder), err)
	}
	for _, child := range children {
		path := filepath.Join(folder, child.Name())
		if err := ctx.Err(); err != nil {
			return err
		}
		if child.IsDir() {
			if err := s.walk(ctx, path, entries); err != nil {
				return err
			}
		} else if info, err := child.Info(); err == nil {
			*entries = append(*entries, store.Entry{Path: path, Size: info.Size(), Modified: info.ModTime()})
		} else if !missing(err) {
			return failure("inspect", s.Locate(path), err)
		}
	}
	return nil
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, path string) error {
	return blocking(ctx, func() error {
		if err := unlink(s.Locate(path)); err != nil && !missing(err) {
			return failure("remove", s.Locate(path), err)
		}
		return nil
	})
}

// Prune implements store.Store.
func (s *Store) Prune(ctx context.Context, folder string) error {
	return blocking(ctx, func() error {
		prune(s.Locate(folder))
		return nil
	})
}

// prune ignores errors: a folder that cannot be removed is in use, and an empty one does no harm.
func prune(folder string) {
	children, _ := os.ReadDir(folder)
	for _, child := range children {
		if child.IsDir() {
			prune(filepath.Join(folder, child.Name()))
		}
	}
	_ = unix.Rmdir(folder)
}

func blocking(ctx context.Context, call func() error) error {
	return sched.IO(ctx, sched.LocalIODepth, 1, func(context.Context, int) error { return call() })
}

func uninterrupted[T any](call func() (T, error)) (T, error) {
	for {
		if result, err := call(); !errors.Is(err, unix.EINTR) {
			return result, err
		}
	}
}

// repeated is for calls that network and FUSE file systems interrupt, although our signals ask for a restart.
func repeated(call func() error) error {
	_, err := uninterrupted(func() (struct{}, error) { return struct{}{}, call() })
	return err
}

func unlink(path string) error { return repeated(func() error { return unix.Unlink(path) }) }

func open(path string, flags int) (int, error) {
	return uninterrupted(func() (int, error) { return unix.Open(path, flags|unix.O_CLOEXEC, 0o666) })
}

func missing(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }

func failure(verb, path string, err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	kind := errs.IO
	switch {
	case errors.Is(err, unix.ENOENT):
		kind = errs.NotFound
	case errors.Is(err, unix.EEXIST):
		kind = errs.Exists
	}
	return errs.InFile(path, kind.Errorf("cannot %s %s: %w", verb, path, err))
}
