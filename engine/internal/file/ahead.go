package file

import (
	"context"
	"slices"
	"sync"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/file/checksum"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store"
)

const (
	// Writers put a file of up to this size down a column at a time, so its first and last column lie at its ends.
	largestPlainFile = 8 << 20
	// So much of such an end is read along with the metadata.
	endBytes = 256 << 10
	// Bounds a reader that serves many operations.
	mostHeldBytes = 16 << 20
)

// aheadObject is a remote file that keeps what was read ahead of need until it is closed. A cold read takes three
// steps: the metadata, a page's table of chunks, and the chunks. Guessing at the next step spares it a round trip.
type aheadObject struct {
	store.Object

	mutex     sync.RWMutex
	held      []store.Range
	heldBytes int
}

// find returns the bytes at an offset if all are held. The caller has locked the mutex.
func (o *aheadObject) find(offset int64, size int) []byte {
	for _, held := range o.held {
		if offset >= held.Offset && offset+int64(size) <= held.End() {
			return held.Into[offset-held.Offset:][:size]
		}
	}
	return nil
}

func (o *aheadObject) Read(ctx context.Context, ranges ...store.Range) error {
	o.mutex.RLock()
	if len(o.held) > 0 {
		ranges = slices.DeleteFunc(slices.Clone(ranges), func(r store.Range) bool {
			return copy(r.Into, o.find(r.Offset, len(r.Into))) == len(r.Into)
		})
	}
	o.mutex.RUnlock()
	if len(ranges) == 0 {
		return nil
	}
	return o.Object.Read(ctx, ranges...)
}

// lacking returns the parts of the file that are not held, widened to the blocks that a checked read asks for.
func (o *aheadObject) lacking(parts []encoding.Buffer) (lacking encoding.Extents) {
	o.mutex.RLock()
	defer o.mutex.RUnlock()
	if o.heldBytes > mostHeldBytes {
		return nil
	}
	slices.SortFunc(parts, func(a, b encoding.Buffer) int { return a.Offset - b.Offset })
	for _, part := range parts {
		start := part.Offset &^ (checksum.BlockSize - 1)
		end := min((part.Offset+part.Size+checksum.BlockSize-1)&^(checksum.BlockSize-1), int(o.Size()))
		switch last := len(lacking) - 1; {
		case part.Size == 0 || o.find(int64(start), end-start) != nil:
		case last >= 0 && start <= lacking[last].End:
			lacking[last].End = max(lacking[last].End, end)
		default:
			lacking = append(lacking, encoding.Extent{Start: start, End: end})
		}
	}
	return lacking
}

func (o *aheadObject) hold(ctx context.Context, extents encoding.Extents) error {
	ranges := make([]store.Range, len(extents))
	for i, extent := range extents {
		ranges[i] = store.Range{Offset: int64(extent.Start), Into: make([]byte, extent.End-extent.Start)}
	}
	if err := o.Object.Read(ctx, ranges...); err != nil {
		return err
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.held, o.heldBytes = append(o.held, ranges...), o.heldBytes+extents.Total()
	return nil
}

// holdEnds reads the tail in which the metadata is sought, and with it the ends at which wanted columns may lie.
func (o *aheadObject) holdEnds(ctx context.Context, demand Demand) error {
	size := int(o.Size())
	head, tail := 0, RemoteTail
	if size <= largestPlainFile {
		if demand&FirstColumn != 0 && sched.Speculate(ctx, endBytes) {
			head = endBytes
		}
		if demand&LastColumn != 0 && sched.Speculate(ctx, endBytes) {
			tail = endBytes
		}
	}
	ends := encoding.Extents{{End: head}, {Start: size - tail, End: size}}
	switch {
	case head+tail >= size:
		ends = encoding.Extents{{End: size}}
	case head == 0:
		ends = ends[1:]
	}
	return o.hold(ctx, ends)
}

// ReadAhead implements encoding.File.
func (r *Reader) ReadAhead(ctx context.Context, parts []encoding.Buffer) error {
	if r.ahead == nil {
		return nil
	}
	lacking := r.ahead.lacking(parts)
	if len(lacking) == 0 || !sched.Speculate(ctx, lacking.Total()) {
		return nil
	}
	// A large file's sums are not in its tail, and would be asked for only once the bytes have come.
	return sched.InTurn(ctx, 2, func(ctx context.Context, step int) (err error) {
		if first := int64(lacking[0].Start); step == 0 {
			err = r.ahead.hold(ctx, lacking)
		} else if r.sums != nil && first < r.meta.checksums.Covered {
			_, err = r.sums.SumsFrom(ctx, first/checksum.BlockSize)
		}
		return err
	})
}
