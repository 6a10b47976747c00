package encoding

import (
	"context"

	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store"
)

// CheapGap is how many bytes cost about as much to read in vain as one more call to the page cache.
const CheapGap = 2048

// Reads collects extents of one file's buffers, and reads them in one request. It keeps its room for the next.
type Reads struct {
	// Wanted is the extents that the next Queue takes.
	Wanted Extents

	ranges   []store.Range
	clusters []cluster
	near     Extents // of all clusters
}

// cluster is extents so near each other that they are read as one, and then copied to their place.
type cluster struct {
	extents    int
	read, into []byte
}

// Queue returns a new pooled block, which Run will fill with the wanted extents of a buffer, one after the other.
func (r *Reads) Queue(from Buffer) ([]byte, error) {
	if err := from.Holds(r.Wanted); err != nil {
		return nil, err
	}
	block := mem.Alloc(r.Wanted.Total())
	r.QueueInto(from, block)
	return block, nil
}

// QueueInto is Queue for extents that passed Holds. One that lies alone is read straight to its place.
func (r *Reads) QueueInto(from Buffer, out []byte) {
	for extents := r.Wanted; len(extents) > 0; {
		count := 1
		for count < len(extents) && extents[count].Start-extents[count-1].End <= CheapGap {
			count++
		}
		near, size := extents[:count], extents[:count].Total()
		into := out[:size]
		if count > 1 {
			read := mem.Alloc(near[count-1].End - near[0].Start)
			r.clusters, r.near, into = append(r.clusters, cluster{count, read, into}), append(r.near, near...), read
		}
		r.ranges = append(r.ranges, store.Range{Offset: int64(from.Offset + near[0].Start), Into: into})
		extents, out = extents[count:], out[size:]
	}
	r.Wanted = r.Wanted[:0]
}

// Run reads all that was queued.
func (r *Reads) Run(ctx context.Context, object store.Object) error {
	if len(r.ranges) == 0 {
		return nil
	}
	defer r.Reset()
	if err := object.Read(ctx, r.ranges...); err != nil {
		return err
	}
	r.placeClusters()
	return nil
}

// RunOnCores is Run for a local file, whose large reads are mostly copying. Idle cores share those.
func (r *Reads) RunOnCores(ctx context.Context, object store.Object) error {
	const stepBytes = 2 << 20
	total := 0
	for _, wanted := range r.ranges {
		total += len(wanted.Into)
	}
	if total <= 2*stepBytes {
		return r.Run(ctx, object)
	}
	defer r.Reset()
	steps, filled := make([][]store.Range, 1), 0
	for _, rest := range r.ranges {
		for len(rest.Into) > 0 {
			if filled >= stepBytes {
				steps, filled = append(steps, nil), 0
			}
			// A cut at a round place in the file splits no block that has a checksum.
			size := min(len(rest.Into), int(stepBytes-rest.Offset%stepBytes))
			last := &steps[len(steps)-1]
			*last, filled = append(*last, store.Range{Offset: rest.Offset, Into: rest.Into[:size]}), filled+size
			rest = store.Range{Offset: rest.Offset + int64(size), Into: rest.Into[size:]}
		}
	}
	err := sched.Each(ctx, len(steps), func(ctx context.Context, i int) error { return object.Read(ctx, steps[i]...) })
	if err == nil {
		r.placeClusters()
	}
	return err
}

func (r *Reads) placeClusters() {
	near := r.near
	for _, c := range r.clusters {
		origin := near[0].Start
		for _, extent := range near[:c.extents] {
			c.into = c.into[copy(c.into, c.read[extent.Start-origin:extent.End-origin]):]
		}
		near = near[c.extents:]
	}
}

// Reset forgets what was wanted or queued.
func (r *Reads) Reset() {
	for _, c := range r.clusters {
		mem.Free(c.read)
	}
	clear(r.ranges)
	clear(r.clusters)
	r.Wanted, r.ranges, r.clusters, r.near = r.Wanted[:0], r.ranges[:0], r.clusters[:0], r.near[:0]
}
