package scalar

import (
	"context"
	"errors"
	"io"
	"math/bits"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/sched"
)

// Most rows of a merge are those of one old segment, and in order already. So only the others are sorted, and then
// put among them.

// pieceRows is about how many rows of an old segment are read at a time.
const pieceRows = 1 << 15

// oldRows gives the rows of the largest old segment, from the first page that has no nulls on.
type oldRows struct {
	domain Domain
	later  *sched.Pipeline[*sortedRows] // nil once there are no more
	held   *sortedRows
}

// sortedRows is a batch of values and ids, of which those before `at` have been written.
type sortedRows struct {
	arrow.RecordBatch
	keys keys
	at   int
}

func (d Domain) sorted(rows arrow.RecordBatch) *sortedRows {
	return &sortedRows{RecordBatch: rows, keys: d.view(rows.Column(0))}
}

func (s *sortedRows) left() int { return s.keys.len() - s.at }

// openOld adds to an input all of the old segments that it does not return.
func (b *btree) openOld(ctx context.Context, segments []index.Old, in *input) (_ *oldRows, err error) {
	trees, largest := make([]*tree, len(segments)), 0
	rowsOf := func(t *tree) int64 { return int64(len(t.pages)) * t.pageRows }
	for i, old := range segments {
		if trees[i], err = b.header(ctx, old.Segment); err != nil {
			return nil, err
		}
		if rowsOf(trees[i]) > rowsOf(trees[largest]) {
			largest = i
		}
	}
	o := &oldRows{domain: in.domain}
	for i, old := range segments {
		t := trees[i]
		pages, step := int64(len(t.nulls)), max(pieceRows/t.pageRows, 1)
		unsorted := pages
		for i == largest && unsorted > 0 && t.nulls[unsorted-1] == 0 {
			unsorted--
		}
		for first := int64(0); first < unsorted; first += step {
			in.pieces = append(in.pieces, func(ctx context.Context, emit func(*entries) error) error {
				p, err := b.readPages(ctx, old.Segment, t, first, min(first+step, unsorted))
				if err != nil {
					return old.Blame(err)
				}
				return emit((&entries{keys: p.keys, ids: p.ids[p.nulls:], nulls: p.ids[:p.nulls]}).translate(old))
			})
		}
		if unsorted < pages {
			read := func(ctx context.Context, i int) (*sortedRows, error) {
				first := unsorted + int64(i)*step
				rows, err := b.readInOrder(ctx, old, t, first, min(first+step, pages))
				return rows, old.Blame(err)
			}
			count := int((pages - unsorted + step - 1) / step)
			o.later = inOrder(ctx, count, sched.Threads()+1, read, (*sortedRows).Release)
		}
	}
	return o, nil
}

// readInOrder reads neighbouring pages that have no nulls, and brings their ids up to date.
func (b *btree) readInOrder(ctx context.Context, old index.Old, t *tree, first, end int64) (rows *sortedRows, err error) {
	err = b.withPages(ctx, old.Segment, t, first, end, func(columns []arrow.Array) error {
		values, k := columns[0], t.domain.view(columns[0])
		// The header has checked that the pages' bounds ascend.
		low, hasLow := slices.BinarySearch(t.pages, uint32(first))
		high, hasHigh := slices.BinarySearch(t.pages, uint32(end-1))
		if values.NullN() > 0 || !hasLow || !hasHigh || !k.ascend() ||
			k.at(0).compare(t.least.at(low)) < 0 || k.at(k.len()-1) != t.most.at(high) {
			return errs.Corrupt.Errorf("pages %d to %d are not what %s says of them", first, end-1, lookupFile)
		}
		ids := arrayOf(uint64Type, column.Values[uint64](columns[1]))
		defer ids.Release()
		old.Translate(column.Values[uint64](ids))
		if !arrow.TypeEqual(values.DataType(), t.domain.of) { // The column has become large, or small.
			if values, err = t.domain.decode(0, k); err != nil {
				return err
			}
			defer values.Release()
			k = t.domain.view(values)
		}
		all := array.NewRecordBatch(t.domain.rowColumns(), []arrow.Array{values, ids}, int64(ids.Len()))
		if !slices.Contains(column.Values[uint64](ids), rowid.Gone) {
			rows = &sortedRows{RecordBatch: all, keys: k}
			return nil
		}
		defer all.Release()
		live, err := takeRows(all, liveRows(column.Values[uint64](ids)))
		if err == nil {
			rows = t.domain.sorted(live)
		}
		return err
	})
	return rows, err
}

func takeRows(batch arrow.RecordBatch, rows []uint32) (arrow.RecordBatch, error) {
	return column.BuildBatch(batch.Schema(), len(rows), func(i int) (arrow.Array, error) {
		return column.Take(batch.Column(i), rows)
	})
}

// next returns the batch that has the next old row, or nil.
func (o *oldRows) next(ctx context.Context) (*sortedRows, error) {
	for o.later != nil && (o.held == nil || o.held.left() == 0) {
		rows, err := o.later.Next(ctx)
		switch {
		case errors.Is(err, io.EOF):
			o.close(ctx)
		case err != nil:
			return nil, err
		default:
			o.release()
			o.held = rows
		}
	}
	return o.held, nil
}

func (o *oldRows) release() {
	if o.held != nil {
		o.held.Release()
		o.held = nil
	}
}

func (o *oldRows) close(ctx context.Context) {
	o.release()
	if o.later != nil {
		o.later.Close(ctx)
		o.later = nil
	}
}

// mergeWith lends out the old rows and those of an input that have keys, in order.
func (o *oldRows) mergeWith(ctx context.Context, in *sortedInput, use func(context.Context, arrow.RecordBatch) error,
) error {
	lend := func(ctx context.Context, rows arrow.RecordBatch, err error) error {
		if err != nil {
			return err
		}
		defer rows.Release()
		return use(ctx, rows)
	}
	err := in.drain(ctx, func(ctx context.Context, rows arrow.RecordBatch) error {
		if o.later == nil {
			return use(ctx, rows)
		}
		for others := o.domain.sorted(rows); others.left() > 0; {
			old, err := o.next(ctx)
			if err != nil {
				return err
			}
			if old == nil {
				return lend(ctx, others.rest(), nil)
			}
			merged, err := interleave(old, others)
			if err := lend(ctx, merged, err); err != nil {
				return err
			}
		}
		return nil
	})
	for err == nil {
		var old *sortedRows
		if old, err = o.next(ctx); old == nil {
			break
		}
		err = lend(ctx, old.rest(), nil)
	}
	return err
}

// rest takes the rows that are left.
func (s *sortedRows) rest() arrow.RecordBatch {
	start := s.at
	s.at = s.keys.len()
	return s.NewSlice(int64(start), int64(s.at))
}

// upTo returns where the rows end whose keys are below a bound.
func (s *sortedRows) upTo(bound key) int {
	return s.at + sort.Search(s.left(), func(i int) bool { return s.keys.at(s.at+i).compare(bound) >= 0 })
}

// interleave takes rows of both in order, until one has none left. Of equal keys, the old come first.
func interleave(old, others *sortedRows) (arrow.RecordBatch, error) {
	oldEnd, othersEnd := old.upTo(others.keys.at(others.keys.len()-1).next()), others.keys.len()
	if oldEnd == old.keys.len() {
		othersEnd = others.upTo(old.keys.at(oldEnd - 1))
	}
	parts := []arrow.RecordBatch{
		old.NewSlice(int64(old.at), int64(oldEnd)), others.NewSlice(int64(others.at), int64(othersEnd)),
	}
	defer parts[0].Release()
	defer parts[1].Release()
	order := mem.AllocOf[uint32](oldEnd - old.at + othersEnd - others.at)
	defer mem.FreeOf(order)
	fillOrder(order, old.keys.slice(old.at, oldEnd), others.keys.slice(others.at, othersEnd))
	old.at, others.at = oldEnd, othersEnd
	both, err := column.ConcatBatches(parts)
	if err != nil {
		return nil, err
	}
	defer both.Release()
	return takeRows(both, order)
}

func (k *keys) slice(from, to int) keys {
	if k.offsets == nil {
		return keys{words: k.words[from:to]}
	}
	return keys{offsets: k.offsets[from : to+1], data: k.data}
}

// fillOrder merges two lists of keys. It numbers those of the second after those of the first.
func fillOrder(order []uint32, a, b keys) {
	i, j, sizeA, sizeB := 0, 0, a.len(), b.len()
	for a.offsets == nil && i < sizeA && j < sizeB { // No branch depends on the words.
		_, isB := bits.Sub64(b.words[j], a.words[i], 0)
		order[i+j] = uint32(i + (sizeA+j-i)&-int(isB))
		i, j = i+1-int(isB), j+int(isB)
	}
	for ; i < sizeA && j < sizeB; j++ {
		// Steps that double save comparisons where the first list is much the longer.
		next, end, step := b.at(j).bytes, i, 1
		for ; end+step <= sizeA && a.at(end+step-1).bytes <= next; step *= 2 {
			end += step
		}
		for step /= 2; step > 0; step /= 2 {
			if end+step <= sizeA && a.at(end+step-1).bytes <= next {
				end += step
			}
		}
		for ; i < end; i++ {
			order[i+j] = uint32(i)
		}
		order[i+j] = uint32(sizeA + j)
	}
	for ; i < sizeA; i++ {
		order[i+j] = uint32(i)
	}
	for ; j < sizeB; j++ {
		order[i+j] = uint32(sizeA + j)
	}
}
