package catalog

import (
	"cmp"
	"context"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/fragment"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/table"
	"lance_go/engine/internal/trace"
)

// RowsOptions says how rows are to come.
type RowsOptions struct {
	Only      *rowid.Selection // if not nil, no other rows come; its own are live
	Addresses bool             // as their ids, even if the table has stable ones
	Codes     bool             // text that is stored as a dictionary may come as one
	Stage     string           // under which to report progress, if any
}

const (
	chunkBytes, mostChunkBytes     = 2 << 20, 32 << 20
	fewestChunkRows, mostChunkRows = 64, 1 << 16
)

// rows implements index.Rows.
type rows struct {
	RowsOptions
	snapshot *table.Snapshot
	top      *schema.Field   // pruned to the one that is wanted
	path     []*schema.Field // the members that lead from there to it
	of       arrow.DataType
	chunks   []chunk
	count    int64
	read     atomic.Int64
}

// chunk is some live rows of a fragment: those that are picked, or else all from start up to end.
type chunk struct {
	fragment   *table.Fragment
	picked     []uint32
	dead       *rowid.Deletions
	start, end uint32
	first      int64 // the rows in the chunks before it
}

func (c *chunk) len() int {
	return len(c.picked) + int(c.end-c.start-c.dead.Before(c.end)+c.dead.Before(c.start))
}

func (c *chunk) offset(row int) uint32 {
	if c.picked != nil {
		return c.picked[row]
	}
	return c.dead.NthLive(c.start - c.dead.Before(c.start) + uint32(row))
}

// RowsOf gives the live rows of a field, which may lie inside structs, in some of a snapshot's fragments.
func RowsOf(ctx context.Context, snapshot *table.Snapshot, field *schema.Field, fragments []*table.Fragment, options RowsOptions) (index.Rows, error) {
	lineage := Lineage(snapshot.Schema.Fields, field.ID)
	r := &rows{RowsOptions: options, snapshot: snapshot, top: field, path: lineage[1:], of: field.Type}
	r.Codes = r.Codes && len(r.path) == 0 && arrow.IsBaseBinary(field.Type.ID())
	for _, parent := range slices.Backward(lineage[:len(r.path)]) {
		var err error
		if r.top, err = prune(parent, r.top); err != nil {
			return nil, err
		}
	}
	if len(fragments) == 0 {
		return r, nil
	}
	step, err := r.chunkRows(ctx, slices.MaxFunc(fragments, func(a, b *table.Fragment) int { return cmp.Compare(a.PhysicalRows, b.PhysicalRows) }))
	if err != nil {
		return nil, err
	}
	if options.Only != nil {
		for _, f := range fragments {
			for picked := range slices.Chunk(options.Only.Offsets(f.ID), int(step)) {
				r.add(chunk{fragment: f, picked: picked})
			}
		}
		return r, nil
	}
	extents, err := Extents(ctx, snapshot.Table, fragments)
	for i, f := range fragments {
		for start := int64(0); start < f.PhysicalRows; start += step {
			r.add(chunk{fragment: f, dead: extents[i].Dead, start: uint32(start), end: uint32(min(start+step, f.PhysicalRows))})
		}
	}
	return r, err
}

func (r *rows) add(c chunk) {
	if c.first = r.count; c.len() > 0 {
		r.chunks, r.count = append(r.chunks, c), r.count+int64(c.len())
	}
}

// prune leaves a struct one member, unless it is stored whole.
func prune(parent, member *schema.Field) (*schema.Field, error) {
	if parent.IsPacked() {
		return parent, nil
	}
	return parent.WithChildren([]*schema.Field{member})
}

// chunkRows returns a power of two, so that chunks do not straddle the containers of Roaring bitmaps.
func (r *rows) chunkRows(ctx context.Context, sample *table.Fragment) (int64, error) {
	width, fixed := schema.FixedBits(r.of)
	rowBytes := int64(width / 8)
	if !fixed {
		reader, err := fragment.Open(ctx, r.snapshot, sample, []*schema.Field{r.top}, fragment.Options{Sparse: true})
		if err != nil {
			return 0, err
		}
		defer reader.Close()
		const compression = 2
		rowBytes = compression * int64(reader.StoredBytes(0)) / max(sample.PhysicalRows, 1)
	}
	fitting := min(max(chunkBytes/max(rowBytes, 1), fewestChunkRows), mostChunkRows)
	return 1 << (bits.Len64(uint64(fitting)) - 1), nil
}

func (r *rows) Len() int64  { return r.count }
func (r *rows) Chunks() int { return len(r.chunks) }

func (r *rows) Read(ctx context.Context, number int, use func(index.Chunk) error) error {
	c := &r.chunks[number]
	offsets, ids := mem.AllocOf[uint32](c.len()), mem.AllocOf[uint64](c.len())
	defer mem.FreeOf(offsets)
	defer mem.FreeOf(ids)
	copy(offsets, c.picked)
	c.dead.AppendLive(offsets[:0], c.start, c.end)
	switch byAddress := r.Addresses || !r.snapshot.StableRowIDs(); {
	case byAddress && int(offsets[len(offsets)-1]-offsets[0]) == len(offsets)-1:
		rowid.Count(ids, rowid.Address(c.fragment.ID, offsets[0]))
	case byAddress:
		rowid.PickAddresses(ids, c.fragment.ID, offsets)
	default:
		sequence, err := c.fragment.RowIDs(ctx)
		if err != nil {
			return err
		}
		sequence.Pick(ids, offsets)
	}
	var fit fragment.Fit
	if _, fixed := schema.FixedBits(r.of); !fixed {
		fit.Bytes = mostChunkBytes
	}
	for start, most := int64(0), int64(len(ids)); start < int64(len(ids)); {
		var values arrow.Array
		rows, next, err := fit.Read(ctx, min(most, int64(len(ids))-start), func(ctx context.Context, rows int64) (err error) {
			values, err = r.values(ctx, c.fragment, offsets[start:][:rows])
			return err
		})
		if err != nil {
			return err
		}
		err = use(index.Chunk{First: c.first + start, Values: values, IDs: ids[start:][:rows]})
		values.Release()
		if err != nil {
			return err
		}
		start, most = start+rows, next
	}
	if r.Stage != "" {
		trace.Progress(ctx, r.Stage, min(r.read.Add(int64(len(ids))), r.count), r.count)
	}
	return nil
}

func (r *rows) values(ctx context.Context, from *table.Fragment, offsets []uint32) (arrow.Array, error) {
	options := fragment.Options{Sparse: int64(len(offsets)) < from.LiveRows}
	reader, err := fragment.Open(ctx, r.snapshot, from, []*schema.Field{r.top}, options)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	top, err := reader.Column(ctx, 0, encoding.Picked(offsets, 0), r.Codes)
	if err != nil {
		return nil, err
	}
	return r.member(top), nil
}

// member trades an owned top-level column for the field that is wanted.
func (r *rows) member(values arrow.Array) arrow.Array {
	for _, field := range r.path {
		parent := values.(*array.Struct)
		i, _ := parent.DataType().(*arrow.StructType).FieldIdx(field.Name)
		values = column.Member(parent, i)
		parent.Release()
	}
	return values
}

func (r *rows) Take(ctx context.Context, positions []int64) (arrow.Array, error) {
	if len(positions) == 0 {
		return column.Nulls(r.of, 0), nil
	}
	addresses, chunks := make([]uint64, len(positions)), r.chunks
	for i, position := range positions {
		for len(chunks) > 1 && position >= chunks[1].first {
			chunks = chunks[1:]
		}
		addresses[i] = rowid.Address(chunks[0].fragment.ID, chunks[0].offset(int(position-chunks[0].first)))
	}
	fragments := make(map[uint32]*table.Fragment)
	for _, c := range r.chunks {
		fragments[c.fragment.ID] = c.fragment
	}
	find := func(id uint32) *table.Fragment { return fragments[id] }
	take := fragment.TakeFrom(r.snapshot, find, []*schema.Field{r.top}, fragment.Options{})
	taken, err := take.Read(ctx, addresses)
	if err != nil {
		return nil, err
	}
	return r.member(taken[0]), nil
}
