package scalar

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/sched"
)

// entries are some of what a new segment is to hold. Their slices are borrowed.
type entries struct {
	keys keys
	// values, if not nil, stands in for keys that are not words. It has the domain's type.
	values arrow.Array
	codes  []uint32 // the key of each id; nil if ids and keys go in step
	ids    []uint64

	nulls     []uint64 // the ids whose key is null
	nullLists []uint64
}

// code returns where among the keys that of a row is.
func (e *entries) code(row int) int {
	if e.codes == nil {
		return row
	}
	return int(e.codes[row])
}

// piece is a share of a build's input, which one core reads. It can be read again.
type piece func(ctx context.Context, emit func(*entries) error) error

// input is all that goes into a segment.
type input struct {
	domain Domain
	pieces []piece
	rows   int64 // the new ones
}

// read calls emit from many goroutines.
func (in *input) read(ctx context.Context, emit func(ctx context.Context, e *entries) error) error {
	return sched.Each(ctx, len(in.pieces), func(ctx context.Context, i int) error {
		return in.pieces[i](ctx, func(e *entries) error { return emit(ctx, e) })
	})
}

// inputOf returns a job's new rows.
func (t *traits) inputOf(job *index.Job) (*input, error) {
	domain, err := t.domain(job.Field)
	if err != nil {
		return nil, err
	}
	in := &input{domain: domain, rows: job.New.Len()}
	entriesOf := domain.entriesOf
	if t.info.OfLists {
		entriesOf = domain.entriesOfLists
	}
	for i := range job.New.Chunks() {
		in.pieces = append(in.pieces, func(ctx context.Context, emit func(*entries) error) error {
			return job.New.Read(ctx, i, func(chunk index.Chunk) error { return entriesOf(chunk.Values, chunk.IDs, emit) })
		})
	}
	return in, nil
}

func validRows(a arrow.Array) []uint32 {
	valid := column.ValidRows(a)
	defer mem.Free(valid)
	return column.Indices(valid, a.Len(), make([]uint32, 0, a.Len()))
}

func (d Domain) entriesOf(values arrow.Array, ids []uint64, emit func(*entries) error) error {
	e := &entries{ids: ids}
	coded, isCoded := values.(*array.Dictionary)
	if isCoded && coded.Dictionary().NullN() > 0 {
		plain, err := column.Decode(values)
		if err != nil {
			return err
		}
		defer plain.Release()
		values, isCoded = plain, false
	}
	distinct := values
	if isCoded {
		distinct, e.codes = coded.Dictionary(), column.Keys(coded)
		defer mem.FreeOf(e.codes)
	}
	switch {
	case d.inWords():
		e.keys.words = mem.AllocOf[uint64](distinct.Len())
		defer mem.FreeOf(e.keys.words)
		d.fillWords(distinct, e.keys.words)
	case arrow.TypeEqual(distinct.DataType(), d.of):
		e.values = distinct
	default:
		e.keys = d.view(distinct)
	}
	if values.NullN() > 0 {
		e.nulls = index.NullIDs(values, ids)
		e.keep(validRows(values))
	}
	return emit(e)
}

// keep leaves only some of the ids that have keys.
func (e *entries) keep(rows []uint32) {
	if e.ids = pickOf(e.ids, rows); e.codes == nil {
		e.codes = rows
	} else {
		e.codes = pickOf(e.codes, rows)
	}
}

func (d Domain) entriesOfLists(values arrow.Array, ids []uint64, emit func(*entries) error) error {
	lists := values.(array.ListLike)
	var (
		elements          []uint32
		owners, nullLists []uint64
	)
	for row, id := range ids {
		if lists.IsNull(row) {
			nullLists = append(nullLists, id)
			continue
		}
		for element, end := lists.ValueOffsets(row); element < end; element++ {
			elements, owners = append(elements, uint32(element)), append(owners, id)
		}
	}
	labels, err := column.Take(lists.ListValues(), elements)
	if err != nil {
		return err
	}
	defer labels.Release()
	return d.entriesOf(labels, owners, func(e *entries) error {
		e.nullLists = nullLists
		return emit(e)
	})
}

// translate brings the ids of an old B-tree up to date. It overwrites them.
func (e *entries) translate(old index.Old) *entries {
	old.Translate(e.ids)
	old.Translate(e.nulls)
	e.nulls = slices.DeleteFunc(e.nulls, func(id uint64) bool { return id == rowid.Gone })
	if slices.Contains(e.ids, rowid.Gone) {
		e.keep(liveRows(e.ids))
	}
	return e
}

// liveRows returns the positions of the ids that are not gone.
func liveRows(ids []uint64) []uint32 {
	rows, count := make([]uint32, len(ids)), 0
	for row, id := range ids {
		rows[count] = uint32(row)
		if id != rowid.Gone {
			count++
		}
	}
	return rows[:count]
}
