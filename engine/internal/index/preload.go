package index

import (
	"cmp"
	"context"
	"slices"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store"
)

// A file of this size arrives in about the time of one round trip, and reading it in parts takes three.
const largestPreloaded = 2 << 20

// Preload is for the first search of a segment on a remote store, which would ask for one file after the other. It
// fetches them side by side: small ones whole into the index cache, and the metadata of the others.
func (s *Segment) Preload(ctx context.Context) error {
	if !s.Table.Remote() {
		return nil
	}
	smallestFirst := slices.SortedFunc(slices.Values(s.Entry.Files), func(a, b *pb.IndexEntry_File) int {
		return cmp.Compare(a.Size, b.Size)
	})
	return sched.InTurn(ctx, len(smallestFirst), func(ctx context.Context, i int) error {
		err := s.preload(ctx, smallestFirst[i].Name)
		if kind := errs.KindOf(err); kind == errs.Corrupt || kind == errs.NotFound || kind == errs.Unsupported {
			return nil // The search will say so, if it needs the file.
		}
		return err
	})
}

func (s *Segment) preload(ctx context.Context, name string) error {
	at := s.file(name)
	if at.Size == store.UnknownSize || !at.In.Remote() {
		return nil
	}
	object, err := at.Open(ctx)
	if err != nil {
		return err
	}
	defer object.Close()
	switch {
	case store.IsKeptOnDisk(object):
	case at.Size <= largestPreloaded && s.Cache.HasRoomFor(at.Size) && sched.Speculate(ctx, int(at.Size)):
		_, err = cache.Get(ctx, s.Cache, s.contentKey(name), func() ([]byte, int64, error) {
			content := make([]byte, at.Size)
			return content, at.Size + entryBytes, object.Read(ctx, store.Range{Into: content})
		})
	case s.Table.Cache.HasRoomFor(file.RemoteTail) && sched.Speculate(ctx, file.RemoteTail):
		var reader *file.Reader
		reader, err = s.Open(ctx, name)
		if err == nil {
			reader.Close()
		}
	}
	return err
}

func (s *Segment) contentKey(name string) cache.Key {
	return cache.Key{Kind: "file " + name, Name: cmp.Or(s.Location, s.UUID), Edition: s.Edition}
}

// file finds one of the segment's files, in the cache if it was preloaded.
func (s *Segment) file(name string) store.File {
	at := s.Folder().Child(name)
	at.Size = s.sizeOf(name)
	if s.Cache != nil && at.In.Remote() {
		if content, ok := cache.Find[[]byte](s.Cache, s.contentKey(name)); ok {
			at.In = preloaded{at.In, content}
		}
	}
	return at
}

// preloaded stands in for the store of one file whose bytes are at hand.
type preloaded struct {
	store.Store
	content []byte
}

func (preloaded) Remote() bool { return false }

func (p preloaded) Open(_ context.Context, path string, _ int64) (store.Object, error) {
	return preloadedObject{p.Locate(path), p.content}, nil
}

type preloadedObject struct {
	location string
	content  []byte
}

func (o preloadedObject) Size() int64 { return int64(len(o.content)) }
func (preloadedObject) Close() error  { return nil }

func (o preloadedObject) Read(_ context.Context, ranges ...store.Range) error {
	if err := store.CheckRanges(o.location, o.Size(), ranges); err != nil {
		return err
	}
	for _, r := range ranges {
		copy(r.Into, o.content[r.Offset:])
	}
	return nil
}
