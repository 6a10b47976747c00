package encoding

import (
	"context"

	"lance_go/engine/internal/mem"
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
	near := r.near
	for _, c := range r.clusters {
		origin := near[0].Start
		for _, extent := range near[:c.extents] {
			c.into = c.into[copy(c.into, c.read[extent.Start-origin:extent.End-origin]):]
		}
		near = near[c.extents:]
	}
	return nil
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
