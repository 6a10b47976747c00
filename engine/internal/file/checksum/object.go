package checksum

import (
	"context"
	"slices"
	"sync"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/store"
)

// Table gives the stored sums from one on: at least that one, and as many more as are at hand.
type Table interface {
	SumsFrom(ctx context.Context, first int64) ([]uint32, error)
	// Location names the file that holds them.
	Location() string
}

// Object checks what is read from a file.
type Object struct {
	store.Object
	Location       string
	Table          Table
	Covered, First int64 // as Layout.Span gives them
	// WholeBlocksOnly leaves the ends of a range unchecked, where it would take more bytes to check them.
	WholeBlocksOnly bool
	// InSteps reads a long range a step at a time, and so checks it while it is in the core's own cache.
	InSteps bool
}

const stepBytes = 128 << 10

// plan is how one call is read. It is pooled.
type plan struct {
	reads []store.Range // whole blocks, unless they lie past those that have sums
	edges []store.Range // pooled blocks, of which only parts are wanted
	parts []edgePart
}

type edgePart struct{ from, into []byte }

var plans = sync.Pool{New: func() any { return new(plan) }}

func (p *plan) free() {
	for _, edge := range p.edges {
		mem.Free(edge.Into)
	}
	clear(p.reads)
	clear(p.edges)
	clear(p.parts)
	*p = plan{p.reads[:0], p.edges[:0], p.parts[:0]}
	plans.Put(p)
}

// Read implements store.Object.
func (o *Object) Read(ctx context.Context, ranges ...store.Range) error {
	if o.WholeBlocksOnly && !slices.ContainsFunc(ranges, func(r store.Range) bool { return len(r.Into) >= BlockSize }) {
		return o.Object.Read(ctx, ranges...)
	}
	if err := store.CheckRanges(o.Location, o.Size(), ranges); err != nil {
		return err
	}
	p := plans.Get().(*plan)
	defer p.free()
	for _, r := range ranges {
		o.add(p, r)
	}
	if o.WholeBlocksOnly {
		return o.readAndCheck(ctx, ranges, p.reads)
	}
	start := 0
	for i, r := range p.reads {
		if i < len(p.reads)-1 && (!o.InSteps || len(r.Into) < stepBytes) {
			continue
		}
		if err := o.readAndCheck(ctx, p.reads[start:i+1], p.reads[start:i+1]); err != nil {
			return err
		}
		start = i + 1
	}
	for _, part := range p.parts {
		copy(part.into, part.from)
	}
	return nil
}

func (o *Object) readAndCheck(ctx context.Context, ranges, blocks []store.Range) error {
	err := o.Object.Read(ctx, ranges...)
	for i := 0; i < len(blocks) && err == nil; i++ {
		if blocks[i].Offset < o.Covered {
			err = o.check(ctx, blocks[i])
		}
	}
	return err
}

// add plans a range. Its whole blocks go straight to their place.
func (o *Object) add(p *plan, r store.Range) {
	for len(r.Into) > 0 && r.Offset < o.Covered {
		start, end := r.Offset&^(BlockSize-1), min(r.End(), o.Covered)
		blockEnd := min(start+BlockSize, o.Covered)
		if r.Offset > start || end < blockEnd {
			end = min(end, blockEnd)
			if !o.WholeBlocksOnly {
				p.parts = append(p.parts, edgePart{p.edge(start, blockEnd)[r.Offset-start:], r.Into[:end-r.Offset]})
			}
		} else {
			if o.InSteps {
				end = min(end, start+stepBytes)
			}
			if end < o.Covered {
				end &^= BlockSize - 1
			}
			p.reads = append(p.reads, store.Range{Offset: start, Into: r.Into[:end-start]})
		}
		r = store.Range{Offset: end, Into: r.Into[end-r.Offset:]}
	}
	if len(r.Into) > 0 {
		p.reads = append(p.reads, r)
	}
}

// edge returns the room for a block, which neighbouring ranges share.
func (p *plan) edge(start, end int64) []byte {
	if len(p.edges) == 0 || p.edges[len(p.edges)-1].Offset != start {
		edge := store.Range{Offset: start, Into: mem.Alloc(int(end - start))}
		p.edges, p.reads = append(p.edges, edge), append(p.reads, edge)
	}
	return p.edges[len(p.edges)-1].Into
}

func (o *Object) check(ctx context.Context, blocks store.Range) (err error) {
	var sums []uint32
	for at, rest := blocks.Offset, blocks.Into; len(rest) > 0; at, sums = at+BlockSize, sums[1:] {
		if len(sums) == 0 {
			sums, err = o.Table.SumsFrom(ctx, o.First+at/BlockSize)
			if err != nil {
				return err
			}
		}
		block := rest[:min(len(rest), BlockSize)]
		if Of(block) != sums[0] {
			return o.mismatch(at, at+int64(len(block)))
		}
		rest = rest[len(block):]
	}
	return nil
}

func (o *Object) mismatch(start, end int64) error {
	where := ""
	if o.Table.Location() != o.Location { // The sum itself may be what has changed.
		where = " in " + o.Table.Location()
	}
	return errs.Damaged(o.Location, "its bytes %d to %d do not match their checksum%s", start, end, where)
}
