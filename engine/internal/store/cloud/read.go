//go:build !nocloud

package cloud

import (
	"bytes"
	"context"
	"io"
	"time"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/store/diskcache"
	"lance_go/engine/internal/trace"
)

// No protobuf message is longer.
const largestSmallFile = 2 << 30

// ReadAll implements store.Store.
func (s *Store) ReadAll(ctx context.Context, path string) ([]byte, error) {
	if s.client.disk != nil && diskcache.Immutable(path, store.UnknownSize) {
		return s.client.disk.ReadAll(ctx, s.cacheKey(path), func() ([]byte, error) { return s.readAll(ctx, path) })
	}
	return s.readAll(ctx, path)
}

func (s *Store) cacheKey(path string) string { return s.client.endpoint + " " + s.Locate(path) }

// readAll starts again after a break, since a tag may have been replaced.
func (s *Store) readAll(ctx context.Context, path string) ([]byte, error) {
	var data bytes.Buffer
	key := s.prefix + path
	err := s.client.do(ctx, request{verb: "read", key: key, attempt: func(ctx context.Context) error {
		body, size, err := s.client.get(hedged(ctx), key, 0, -1)
		if err != nil {
			return err
		}
		defer body.Close()
		if size > largestSmallFile {
			return errs.Damaged(s.Locate(path), "%d bytes are too many for it", size)
		}
		data.Reset()
		data.Grow(int(min(max(size, 0), largestRequest)) + bytes.MinRead)
		_, err = data.ReadFrom(io.LimitReader(body, largestSmallFile))
		return err
	}})
	if err != nil {
		return nil, err
	}
	s.traffic.CountRequest(ctx, 1, int64(data.Len()))
	return data.Bytes(), nil
}

type object struct {
	traffic *trace.Traffic
	client  *client
	key     string
	size    int64
	gatherer
}

// Open implements store.Store.
func (s *Store) Open(ctx context.Context, path string, size int64) (store.Object, error) {
	if s.client.disk != nil && diskcache.Immutable(path, size) {
		open := func(size int64) (store.Object, error) { return s.open(ctx, path, size) }
		return s.client.disk.Object(ctx, s.cacheKey(path), size, open)
	}
	return s.open(ctx, path, size)
}

func (s *Store) open(ctx context.Context, path string, size int64) (store.Object, error) {
	o := &object{client: s.client, traffic: s.traffic, key: s.prefix + path, size: size}
	if size < 0 {
		var err error
		if o.size, err = s.client.sizeOf(ctx, o.key); err != nil {
			return nil, err
		}
	}
	return o, nil
}

func (c *client) sizeOf(ctx context.Context, key string) (size int64, err error) {
	err = c.do(ctx, request{verb: "open", key: key, attempt: func(ctx context.Context) (err error) {
		size, err = c.size(ctx, key)
		return err
	}})
	return size, err
}

func (o *object) Size() int64  { return o.size }
func (o *object) Close() error { return nil }

func (o *object) Read(ctx context.Context, ranges ...store.Range) error {
	if err := store.CheckRanges(o.client.locateKey(o.key), o.size, ranges); err != nil {
		return err
	}
	return o.gather(ctx, ranges, o.readMerged)
}

func (o *object) readMerged(ctx context.Context, ranges []store.Range) error {
	plan := planReads(ranges, o.client.gap)
	if !o.client.fixedGap {
		plan.widen(o.client.pace.reach())
	}
	o.traffic.CountRequest(ctx, len(plan.spans), plan.bytes())
	err := sched.IO(ctx, sched.RemoteIODepth, len(plan.spans), func(ctx context.Context, i int) error {
		return o.fetch(ctx, plan.spans[i])
	})
	if err == nil {
		plan.copyRepeats()
	}
	return err
}

// fetch fills a span with one request. After a break, it asks only for what is still missing.
func (o *object) fetch(ctx context.Context, wanted span) error {
	resumes := 0
	download := request{verb: "read", key: o.key, attempt: func(ctx context.Context) error {
		before := wanted.start()
		err := o.stream(ctx, &wanted)
		if err != nil && wanted.start() > before && resumes < o.client.limits.freeResumes && ctx.Err() == nil {
			resumes++
			return nil
		}
		return err
	}}
	for len(wanted) > 0 {
		if err := o.client.persist(ctx, download); err != nil {
			return err
		}
	}
	return nil
}

// stream reads straight into the ranges, and removes from the span what it has filled.
func (o *object) stream(ctx context.Context, wanted *span) error {
	at, end, asked := wanted.start(), wanted.end(), time.Now()
	length := end - at
	body, size, err := o.client.get(hedged(ctx), o.key, at, length)
	answered := time.Now()
	if err != nil {
		return err
	}
	defer body.Close()
	if size >= 0 && size < end {
		return store.Truncated(o.client.locateKey(o.key), o.size)
	}
	for ; len(*wanted) > 0; *wanted = (*wanted)[1:] {
		next := &(*wanted)[0]
		if err := skip(body, next.Offset-at); err != nil {
			return err
		}
		at = next.End()
		if n, err := io.ReadFull(body, next.Into); err != nil {
			next.Offset, next.Into = next.Offset+int64(n), next.Into[n:]
			return err
		}
	}
	o.client.pace.observe(answered.Sub(asked), time.Since(answered), length)
	return nil
}

// skip takes larger steps than io.Discard, which would make a system call for each 8 KiB.
func skip(body io.Reader, bytes int64) (err error) {
	if bytes == 0 {
		return nil
	}
	const step = 256 << 10
	scratch := mem.Alloc(int(min(bytes, step)))
	defer mem.Free(scratch)
	for ; bytes > 0 && err == nil; bytes -= step {
		_, err = io.ReadFull(body, scratch[:min(bytes, step)])
	}
	return err
}
