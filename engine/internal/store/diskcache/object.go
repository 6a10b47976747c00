package diskcache

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/trace"
)

// Object returns a remote file that reads through the cache. Key names the file in all the world. Open must make no
// request if it is given the size.
func (c *Cache) Object(ctx context.Context, key string, size int64, open func(size int64) (store.Object, error),
) (store.Object, error) {
	if size < 0 {
		size = c.sizeOf(key)
	}
	remote, err := open(size)
	if err != nil {
		return nil, err
	}
	if size < 0 {
		c.saveSize(ctx, key, remote.Size())
	}
	return &object{Object: remote, pages: c.entry(key, remote.Size())}, nil
}

// ReadAll returns a small file from the cache, or else fetches and keeps it.
func (c *Cache) ReadAll(ctx context.Context, key string, fetch func() ([]byte, error)) ([]byte, error) {
	if size := c.sizeOf(key); size >= 0 {
		data := make([]byte, size)
		if len(c.entry(key, size).fill(ctx, runsOf([]store.Range{{Into: data}}))) == 0 {
			countHit(ctx, size)
			return data, nil
		}
	}
	data, err := fetch()
	if err == nil {
		c.entry(key, int64(len(data))).keep(ctx, store.Range{Into: data})
		c.saveSize(ctx, key, int64(len(data)))
	}
	return data, err
}

// sizeOf reads the size of a file, which is the whole content of the entry that has none.
func (c *Cache) sizeOf(key string) int64 {
	e, page := c.entry(key, store.UnknownSize), make([]byte, pageSize)
	defer e.close()
	if !e.load(0, page) {
		return store.UnknownSize
	}
	return int64(binary.LittleEndian.Uint64(page))
}

func (c *Cache) saveSize(ctx context.Context, key string, size int64) {
	c.entry(key, store.UnknownSize).keep(ctx, store.Range{Into: binary.LittleEndian.AppendUint64(nil, uint64(size))})
}

type object struct {
	store.Object
	pages entry
	// first keeps open the segment that was read first, which for most files is the only one.
	first atomic.Pointer[entry]
}

func (o *object) Close() error {
	if first := o.first.Swap(nil); first != nil {
		first.close()
	}
	return o.Object.Close()
}

// KeptOnDisk marks the object for store.IsKeptOnDisk.
func (*object) KeptOnDisk() {}

// run is some neighbouring pages, and the parts of the ranges that lie in them.
type run struct {
	first, end int64
	parts      []store.Range
}

const bytesPerRun = pagesPerRun * payload

func runsOf(ranges []store.Range) (runs []run) {
	parts := make([]store.Range, 0, len(ranges))
	for _, r := range ranges {
		for len(r.Into) > 0 {
			n := min(int64(len(r.Into)), bytesPerRun-r.Offset%bytesPerRun)
			parts = append(parts, store.Range{Offset: r.Offset, Into: r.Into[:n]})
			r = store.Range{Offset: r.Offset + n, Into: r.Into[n:]}
		}
	}
	slices.SortFunc(parts, func(a, b store.Range) int { return cmp.Compare(a.Offset, b.Offset) })
	for i, part := range parts {
		first, end := part.Offset/payload, pagesOf(part.End())
		if n := len(runs); n > 0 && first <= runs[n-1].end && first/pagesPerRun == runs[n-1].first/pagesPerRun {
			last := &runs[n-1]
			last.end, last.parts = max(last.end, end), last.parts[:len(last.parts)+1]
		} else {
			runs = append(runs, run{first, end, parts[i : i+1]})
		}
	}
	return runs
}

// Bounds the memory of a read that misses, and leaves enough for several requests at once.
const mostFetched = 64 << 20

func (o *object) Read(ctx context.Context, ranges ...store.Range) error {
	if store.CheckRanges("", o.Size(), ranges) != nil {
		return o.Object.Read(ctx, ranges...) // It knows the file's name.
	}
	runs := runsOf(ranges)
	wanted := bytesOf(runs)
	missing := o.pages.fill(ctx, o.fillInPlace(runs))
	countHit(ctx, wanted-bytesOf(missing))
	for len(missing) > 0 {
		count, size := 0, int64(0)
		for ; count < len(missing) && size < mostFetched; count++ {
			size += (missing[count].end - missing[count].first) * payload
		}
		if err := o.fetch(ctx, missing[:count], size); err != nil {
			return err
		}
		missing = missing[count:]
	}
	return ctx.Err()
}

func (o *object) fetch(ctx context.Context, runs []run, size int64) error {
	buffer := mem.Alloc(int(size))
	defer mem.Free(buffer)
	wanted, free := make([]store.Range, len(runs)), buffer
	for i, r := range runs {
		n := min(r.end*payload, o.Size()) - r.first*payload
		wanted[i], free = store.Range{Offset: r.first * payload, Into: free[:n]}, free[n:]
	}
	if err := o.Object.Read(ctx, wanted...); err != nil {
		return err
	}
	for i, r := range runs {
		for _, part := range r.parts {
			copy(part.Into, wanted[i].Into[part.Offset-wanted[i].Offset:])
		}
	}
	o.pages.keep(ctx, wanted...)
	return nil
}

func bytesOf(runs []run) (bytes int64) {
	for _, r := range runs {
		for _, part := range r.parts {
			bytes += int64(len(part.Into))
		}
	}
	return bytes
}

func countHit(ctx context.Context, bytes int64) {
	if bytes > 0 {
		counters := trace.CountersOf(ctx)
		counters.DiskCacheHits.Add(1)
		counters.DiskCacheBytes.Add(bytes)
	}
}

func (r run) size() int { return int(r.end-r.first) * pageSize }

// serve fills the run's parts from its pages.
func (r run) serve(pages []byte) {
	for _, part := range r.parts {
		for at, into := part.Offset-r.first*payload, part.Into; len(into) > 0; {
			n := copy(into, pages[at/payload*pageSize:][at%payload:payload])
			at, into = at+int64(n), into[n:]
		}
	}
}

// fillInPlace serves the runs that the system has in memory, many to a call, and returns the others.
func (o *object) fillInPlace(runs []run) (left []run) {
	scratch := mem.Alloc(pagesPerRun * pageSize)
	defer mem.Free(scratch)
	other, reads := o.pages, make([]store.Range, 0, min(len(runs), pagesPerRun))
	defer other.close()
	for ; len(runs) > 0; runs, reads = runs[len(reads):], reads[:0] {
		free, segment := scratch, runs[0].first/pagesPerSegment
		for _, r := range runs {
			if r.size() > len(free) || r.first/pagesPerSegment != segment {
				break
			}
			reads = append(reads, store.Range{Offset: r.first % pagesPerSegment * pageSize, Into: free[:r.size()]})
			clear(free[r.size()-pageSize+payload : r.size()]) // A run that is not read to its end fails its check.
			free = free[r.size():]
		}
		if fd := o.descriptor(segment, &other); fd != noFile {
			o.pages.cache.disk.TryRead(fd, reads)
		}
		for i, read := range reads {
			if o.pages.areSound(runs[i].first, read.Into) {
				runs[i].serve(read.Into)
			} else {
				left = append(left, runs[i])
			}
		}
	}
	return left
}

// descriptor opens a segment: for good if it is the first, and otherwise in the caller's own entry. It may be noFile.
func (o *object) descriptor(segment int64, other *entry) int {
	if first := o.first.Load(); first != nil && first.segment == segment {
		return first.fd
	}
	_, ok := other.seek(segment*pagesPerSegment, unix.O_RDONLY)
	fd := other.fd
	if ok && o.first.Load() == nil && o.first.CompareAndSwap(nil, new(*other)) {
		*other = o.pages
	}
	return fd
}

// fill serves the runs that it can, and returns the others.
func (e entry) fill(ctx context.Context, runs []run) (missing []run) {
	if len(runs) == 0 {
		return nil
	}
	scratch := mem.Alloc(pagesPerRun * pageSize)
	defer mem.Free(scratch)
	defer e.close()
	_ = sched.Wait(ctx, func() error {
		for _, r := range runs {
			if e.load(r.first, scratch[:r.size()]) {
				r.serve(scratch)
			} else {
				missing = append(missing, r)
			}
		}
		return nil
	})
	return missing
}

// keep stores ranges that each start at a page, and end at one or with the file.
func (e entry) keep(ctx context.Context, ranges ...store.Range) {
	scratch := mem.Alloc(pagesPerRun * pageSize)
	defer mem.Free(scratch)
	size := int64(0)
	for _, r := range ranges {
		size += pagesOf(int64(len(r.Into))) * pageSize
	}
	e.cache.write(ctx, size, func() {
		defer e.close()
		for _, r := range ranges {
			e.save(r.Offset/payload, r.Into, scratch)
		}
	})
}
