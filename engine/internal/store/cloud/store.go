//go:build !nocloud

package cloud

import (
	"bytes"
	"context"
	"strings"

	"gocloud.dev/blob"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/trace"
)

// Store implements store.Store. It shares its connections with others, and needs no closing.
type Store struct {
	location
	traffic *trace.Traffic
	client  *client
}

// Remote implements store.Store.
func (s *Store) Remote() bool { return true }

func (s *Store) checkWritable() error {
	if s.client.readOnly {
		return errs.Unsupported.Errorf("cannot change %s: %s:// is read-only", s.Locate(""), s.scheme)
	}
	return nil
}

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, path string, data []byte, mode store.PutMode) error {
	if err := s.checkWritable(); err != nil {
		return err
	}
	s.traffic.CountWrite(data)
	if mode == store.Exclusive {
		return s.putExclusive(ctx, path, data)
	}
	_, err := s.client.store(ctx, s.prefix+path, data, false)
	return err
}

const contentType = "application/octet-stream"

// store writes an object with one request, which it may have to repeat.
func (c *client) store(ctx context.Context, key string, data []byte, exclusive bool) (attempts int, err error) {
	err = c.do(ctx, request{
		verb: "write", key: key, ofBucket: true, patience: len(data) / firstPartSize,
		attempt: func(ctx context.Context) error {
			attempts++
			return c.put(ctx, key, data, exclusive)
		},
	})
	return attempts, err
}

// No service gives more than this in a page, except Azure.
const pageSize = 1000

// Names implements store.Store.
func (s *Store) Names(ctx context.Context, folder string) ([]string, error) {
	names, _, err := s.names(ctx, folder, 0)
	return names, err
}

// FirstNames lists, in one request if the service can, the files of a folder whose names sort first.
// It returns all of them if there are no more than `most`, or if the service does not sort.
func (s *Store) FirstNames(ctx context.Context, folder string, most int) (names []string, all bool, err error) {
	if s.client.unordered {
		most = 0
	}
	return s.names(ctx, folder, most)
}

func (s *Store) names(ctx context.Context, folder string, most int) (names []string, all bool, err error) {
	all, err = s.list(ctx, folder, "/", most, func(file *blob.ListObject) {
		if isFile(file) {
			names = append(names, file.Key[strings.LastIndexByte(file.Key, '/')+1:])
		}
	})
	return names, all, err
}

// isFile is false for the empty objects too with which consoles mark folders.
func isFile(entry *blob.ListObject) bool { return !entry.IsDir && !strings.HasSuffix(entry.Key, "/") }

// Subfolders lists the folders directly inside the store's.
func (s *Store) Subfolders(ctx context.Context) (names []string, err error) {
	_, err = s.list(ctx, "", "/", 0, func(entry *blob.ListObject) {
		if entry.IsDir {
			names = append(names, strings.TrimSuffix(strings.TrimPrefix(entry.Key, s.prefix), "/"))
		}
	})
	return names, err
}

// Walk implements store.Store.
func (s *Store) Walk(ctx context.Context, folder string) (entries []store.Entry, err error) {
	_, err = s.list(ctx, folder, "", 0, func(file *blob.ListObject) {
		if isFile(file) {
			path := strings.TrimPrefix(file.Key, s.prefix)
			entries = append(entries, store.Entry{Path: path, Size: file.Size, Modified: file.ModTime})
		}
	})
	return entries, err
}

// list stops after a page of `most` entries, unless that is 0. It reports whether it came to the end.
func (s *Store) list(ctx context.Context, folder, delimiter string, most int, found func(*blob.ListObject),
) (bool, error) {
	within := &blob.ListOptions{Prefix: s.prefix, Delimiter: delimiter}
	if folder != "" {
		within.Prefix += folder + "/"
	}
	size := pageSize
	if most > 0 {
		size = min(most, pageSize)
	}
	for token := blob.FirstPageToken; ; {
		var page []*blob.ListObject
		var next []byte
		err := s.client.do(ctx, request{verb: "list", key: within.Prefix, ofBucket: true, attempt: func(ctx context.Context) (err error) {
			page, next, err = s.client.page(ctx, token, size, within)
			return err
		}})
		if err != nil {
			return false, err
		}
		s.traffic.CountRequest(ctx, 1, 0)
		for _, entry := range page {
			if entry.IsDir && delimiter == "" && !s.client.readOnly {
				s.client.hasFolders.Store(true)
			}
			found(entry)
		}
		if bytes.Equal(next, token) {
			return false, errs.IO.Errorf("cannot list %s: the server repeats a page", s.Locate(folder))
		}
		token = next
		if len(token) == 0 || most > 0 {
			return len(token) == 0, nil
		}
	}
}
