package query

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/fragment"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/table"
)

// One job fetches about this much. It should be large, since each job may meet every chunk again.
const fetchBytes = 32 << 20

// A fetch of no more than this needs no share of the budget for reading ahead.
const briefFetchBytes = 1 << 20

// fetchNode reads the columns of its input's rows, in their order.
type fetchNode struct {
	*meter
	reading
	input hitNode
}

func (n *fetchNode) describe() string { return "Take: " + n.reading.describe() }
func (n *fetchNode) children() []node { return []node{n.input} }

func (n *fetchNode) open(ctx context.Context) (operator, error) {
	found, err := hitsOf(ctx, n.input)
	if err != nil {
		return nil, err
	}
	return n.fetchAll(ctx, found)
}

// fetchAll is fetching for a caller that is about to ask for the first batch.
func (r *reading) fetchAll(ctx context.Context, found hits) (operator, error) {
	rows, rowBytes := int64(len(found.addresses)), r.rowBytes(found)
	if rows*max(rowBytes, 8) > min(briefFetchBytes, r.aheadBytes) || r.snapshot.Remote() {
		return r.fetching(ctx, found), nil
	}
	// One job would do all of it, on this goroutine, so it needs no pipeline.
	whole := &piped{schema: r.projection.schema, ctx: sched.Detach(ctx), cleanUp: found.release}
	if rows == 0 {
		return whole, nil
	}
	err := sched.Compute(ctx, func(ctx context.Context) (err error) {
		whole.current, _, err = r.fetchPortion(ctx, found, 0, rows, rowBytes)
		return err
	})
	if err != nil {
		found.release()
		return nil, err
	}
	return whole, nil
}

// rowBytes guesses the size of a hit's row.
func (r *reading) rowBytes(found hits) int64 {
	rowBytes, exact := fixedWidth(r.outputs())
	if !exact && len(found.addresses) > 0 {
		if f := r.find.fragment(uint32(found.addresses[0] >> 32)); f != nil {
			rowBytes = max(rowBytes, 2*storedRowBytes(f))
		}
	}
	return rowBytes
}

// fetching takes over some hits, and gives the projection of their rows.
func (r *reading) fetching(ctx context.Context, found hits) operator {
	rowBytes := r.rowBytes(found)
	step, next := max(r.fetchJobBytes()/max(rowBytes, 8), 1), int64(0)
	if step > r.batchRows {
		step -= step % r.batchRows
	}
	produce := func() (sched.Job[portion], bool) {
		start, end := next, min(next+step, int64(len(found.addresses)))
		next = end
		run := func(ctx context.Context) (portion, int64, error) {
			return r.fetchPortion(ctx, found, start, end, rowBytes)
		}
		return sched.Job[portion]{Bytes: (end - start) * rowBytes, Run: run}, start < end
	}
	pipeline := sched.NewPipeline(ctx, produce, portion.release, r.readAhead())
	return &piped{schema: r.projection.schema, pipeline: pipeline, ctx: sched.Detach(ctx), cleanUp: found.release}
}

func (r *reading) fetchJobBytes() int64 { return min(fetchBytes, r.aheadBytes) }

// fetchPortion is one job, for the hits from start to end.
func (r *reading) fetchPortion(ctx context.Context, found hits, start, end, rowBytes int64) (portion, int64, error) {
	read := func(ctx context.Context, start, end int64) (arrow.RecordBatch, error) {
		return r.fetch(ctx, found, start, end, rowBytes)
	}
	return r.collect(ctx, r.fit(r.outputs(), r.fetchJobBytes()), start, end, end-start, read)
}

// take returns the stored inputs of the projection for some rows.
func (r *reading) take(ctx context.Context, addresses []uint64, rowBytes int64) ([]arrow.Array, error) {
	needsFragment := func(in input) bool {
		isAddress := in.field == fragment.RowID && !r.snapshot.StableRowIDs() && !r.withDeleted
		return !isAddress && in.field != fragment.RowAddress
	}
	if slices.ContainsFunc(r.outputs(), needsFragment) {
		take := fragment.TakeFrom(r.snapshot, r.find.fragment, fieldsOf(r.outputs()), r.options())
		take.RowBytes = rowBytes
		return take.Read(ctx, addresses)
	}
	taken := make([]arrow.Array, len(r.outputs()))
	for i := range taken {
		values := mem.AllocOf[uint64](len(addresses))
		copy(values, addresses)
		taken[i] = (&column.Parts{Type: fragment.RowAddress.Type, Rows: len(values), Values: mem.Bytes(values)}).Array()
	}
	return taken, nil
}

// fetch makes one batch of the hits from start to end.
func (r *reading) fetch(ctx context.Context, found hits, start, end, rowBytes int64) (arrow.RecordBatch, error) {
	addresses := found.addresses[start:end]
	taken, err := r.take(ctx, addresses, rowBytes)
	if err != nil {
		return nil, err
	}
	columns := make([]arrow.Array, len(r.scope.fields))
	defer column.Release(columns)
	for i, in := range r.outputs() {
		columns[in.column] = taken[i]
	}
	for i, scores := range found.columns {
		if len(addresses) == scores.Len() {
			scores.Retain()
		} else {
			scores = array.NewSlice(scores, start, end)
		}
		columns[r.scope.stored()+i] = scores
	}
	batch, err := r.projection.apply(ctx, columns, len(addresses))
	if err != nil {
		homes := make([]*table.Fragment, len(addresses))
		for i, address := range addresses {
			homes[i] = r.find.fragment(uint32(address >> 32))
		}
		return nil, r.blame(err, homes...)
	}
	return batch, nil
}
