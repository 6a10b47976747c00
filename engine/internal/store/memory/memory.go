// Package memory keeps a table on the Go heap. It serves memory:// tables, and tests that inject faults.
package memory

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/trace"
)

// Store implements store.Store.
type Store struct {
	Traffic *trace.Traffic // may be set before the first call

	uri string

	mutex  sync.RWMutex
	files  map[string]file
	inject func(Call) Fault
}

type file struct {
	data     []byte // never changed
	modified time.Time
	durable  bool
}

// New returns an empty store whose files are located under uri.
func New(uri string) *Store {
	return &Store{uri: strings.TrimSuffix(uri, "/"), files: map[string]file{}}
}

// Locate implements store.Store.
func (s *Store) Locate(path string) string {
	if path == "" {
		return s.uri
	}
	return s.uri + "/" + path
}

// Remote implements store.Store.
func (s *Store) Remote() bool { return false }

func (s *Store) content(path string) ([]byte, error) {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	found, ok := s.files[path]
	if !ok {
		return nil, errs.InFile(s.Locate(path), errs.NotFound.Errorf("cannot open %s: no such file", s.Locate(path)))
	}
	return found.data, nil
}

// Open implements store.Store.
func (s *Store) Open(ctx context.Context, path string, size int64) (store.Object, error) {
	o := &object{store: s, path: path, size: size}
	if size >= 0 {
		return o, nil
	}
	err := s.call(ctx, "open", path, func() error {
		data, err := s.content(path)
		o.size = int64(len(data))
		return err
	})
	if err != nil {
		return nil, err
	}
	return o, nil
}

type object struct {
	store *Store
	path  string
	size  int64
}

func (o *object) Size() int64  { return o.size }
func (o *object) Close() error { return nil }

func (o *object) Read(ctx context.Context, ranges ...store.Range) error {
	location := o.store.Locate(o.path)
	if err := store.CheckRanges(location, o.size, ranges); err != nil {
		return err
	}
	return o.store.call(ctx, "read", o.path, func() error {
		data, err := o.store.content(o.path)
		if err != nil {
			return err
		}
		reads, bytes, end := 0, int64(0), int64(-1)
		for _, r := range ranges {
			if len(r.Into) == 0 {
				continue
			}
			if r.End() > int64(len(data)) {
				return store.Truncated(location, o.size)
			}
			if r.Offset != end {
				reads++
			}
			bytes, end = bytes+int64(copy(r.Into, data[r.Offset:])), r.End()
		}
		o.store.Traffic.CountRequest(ctx, reads, bytes)
		return nil
	})
}

// ReadAll implements store.Store.
func (s *Store) ReadAll(ctx context.Context, path string) (data []byte, err error) {
	err = s.call(ctx, "read", path, func() (err error) {
		if data, err = s.content(path); err == nil {
			s.Traffic.CountRequest(ctx, 1, int64(len(data)))
		}
		return err
	})
	return slices.Clone(data), err
}

// Names implements store.Store.
func (s *Store) Names(ctx context.Context, folder string) (names []string, err error) {
	entries, err := s.Walk(ctx, folder)
	for _, entry := range entries {
		if name := entry.Path[len(prefix(folder)):]; !strings.Contains(name, "/") {
			names = append(names, name)
		}
	}
	s.Traffic.CountRequest(ctx, 1, 0)
	return names, err
}

// Walk implements store.Store.
func (s *Store) Walk(ctx context.Context, folder string) (entries []store.Entry, err error) {
	below := prefix(folder)
	err = s.call(ctx, "list", folder, func() error {
		s.mutex.RLock()
		defer s.mutex.RUnlock()
		for path, found := range s.files {
			if strings.HasPrefix(path, below) {
				entries = append(entries, store.Entry{Path: path, Size: int64(len(found.data)), Modified: found.modified})
			}
		}
		return nil
	})
	return entries, err
}

func prefix(folder string) string {
	if folder == "" {
		return ""
	}
	return folder + "/"
}

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, path string, data []byte, mode store.PutMode) error {
	s.Traffic.CountWrite(data)
	return s.call(ctx, "put", path, func() error { return s.put(path, slices.Clone(data), mode) })
}

func (s *Store) put(path string, data []byte, mode store.PutMode) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if _, taken := s.files[path]; taken && mode == store.Exclusive {
		return errs.Exists.Errorf("cannot create %s: file exists", s.Locate(path))
	}
	s.files[path] = file{data: data, modified: time.Now(), durable: mode != store.Hint}
	return nil
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, path string) error {
	return s.call(ctx, "delete", path, func() error {
		s.remove(path)
		return nil
	})
}

func (s *Store) remove(path string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.files, path)
}

// Prune implements store.Store. There are no folders to remove.
func (s *Store) Prune(context.Context, string) error { return nil }

// Create implements store.Store.
func (s *Store) Create(ctx context.Context, path string) (store.Writer, error) {
	if err := s.call(ctx, "create", path, func() error { return nil }); err != nil {
		return nil, err
	}
	return &writer{store: s, path: path}, nil
}

type writer struct {
	store     *Store
	path      string
	parts     [][]byte
	committed bool
}

func (w *writer) Write(ctx context.Context, parts ...[]byte) error {
	w.store.Traffic.CountWrite(parts...)
	return w.store.call(ctx, "write", w.path, func() error {
		w.parts = append(w.parts, slices.Concat(parts...))
		return nil
	})
}

func (w *writer) Commit(ctx context.Context) error {
	err := w.store.call(ctx, "commit", w.path, func() error {
		return w.store.put(w.path, slices.Concat(w.parts...), store.Replace)
	})
	w.parts, w.committed = nil, err == nil
	return err
}

func (w *writer) Abort() {
	w.parts = nil
	if !w.committed {
		w.store.remove(w.path)
	}
}

// AfterCrash returns a new store with what a power cut would leave of this one.
func (s *Store) AfterCrash() *Store {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	left := &Store{uri: s.uri, files: maps.Clone(s.files)}
	maps.DeleteFunc(left.files, func(_ string, f file) bool { return !f.durable })
	return left
}

// Age makes every file that exists older.
func (s *Store) Age(by time.Duration) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for path, found := range s.files {
		found.modified = found.modified.Add(-by)
		s.files[path] = found
	}
}
