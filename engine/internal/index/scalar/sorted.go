package scalar

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/rowid/rowset"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/spill"
)

// keyless collects the ids that have no key.
type keyless struct {
	mutex            sync.Mutex
	nulls, nullLists rowset.Builder
}

func (k *keyless) add(e *entries) {
	var nulls, nullLists rowset.Builder
	nulls.Add(e.nulls)
	nullLists.Add(e.nullLists)
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.nulls.Merge(&nulls)
	k.nullLists.Merge(&nullLists)
}

// rowColumns are those of sorted rows, and of a BTREE's data file.
func (d Domain) rowColumns() *arrow.Schema {
	fields := []arrow.Field{{Name: "values", Type: d.of, Nullable: true}, {Name: "ids", Type: uint64Type}}
	return arrow.NewSchema(fields, nil)
}

// rowsOf makes a batch of keys and borrowed ids. If the keys are fewer, the first rows are null.
func (d Domain) rowsOf(k keys, ids arrow.Array) (arrow.RecordBatch, error) {
	values, err := d.decode(ids.Len()-k.len(), k)
	if err != nil {
		return nil, err
	}
	defer values.Release()
	return array.NewRecordBatch(d.rowColumns(), []arrow.Array{values, ids}, int64(ids.Len())), nil
}

// sortedInput gives an input in key order. Keys that are words come from pairs if those fit in memory, and else from
// shards. Other keys come from the general sorter.
type sortedInput struct {
	keyless
	domain Domain
	pairs  bucket
	shards *shards
	sorter *spill.Sorter
}

var errOverBudget = errors.New("too many rows to sort in memory")

func sortInput(ctx context.Context, in *input) (s *sortedInput, err error) {
	s = &sortedInput{domain: in.domain}
	if in.domain.inWords() {
		err = s.holdPairs(ctx, in)
	} else {
		err = s.feedSorter(ctx, in)
	}
	if errors.Is(err, errOverBudget) {
		s.close()
		s = &sortedInput{domain: in.domain}
		err = s.feedShards(ctx, in)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *sortedInput) close() {
	for _, block := range s.pairs {
		freePairs(block)
	}
	if s.shards != nil {
		s.shards.buckets.Close()
	}
	if s.sorter != nil {
		s.sorter.Close()
	}
}

func (s *sortedInput) holdPairs(ctx context.Context, in *input) error {
	var mutex sync.Mutex
	room := spill.BudgetOf(ctx).All() / pairBytes
	if in.rows > room {
		return errOverBudget
	}
	err := in.read(ctx, func(_ context.Context, e *entries) error {
		s.add(e)
		if len(e.ids) == 0 {
			return nil
		}
		pairs := e.pairs()
		mutex.Lock()
		defer mutex.Unlock()
		s.pairs, room = append(s.pairs, pairs), room-int64(len(pairs))
		if room < 0 {
			return errOverBudget
		}
		return nil
	})
	// Equal keys then have ascending ids, which compress better, whichever core read them first.
	slices.SortFunc(s.pairs, func(a, b []pair) int { return cmp.Compare(a[0].id, b[0].id) })
	return err
}

func (e *entries) pairs() []pair {
	pairs := allocPairs(len(e.ids))
	if e.codes == nil {
		for i, word := range e.keys.words[:len(pairs)] {
			pairs[i] = pair{word, e.ids[i]}
		}
	}
	for i, code := range e.codes {
		pairs[i] = pair{e.keys.words[code], e.ids[i]}
	}
	return pairs
}

func (s *sortedInput) feedShards(ctx context.Context, in *input) (err error) {
	s.shards, err = newShards(ctx, in)
	if err != nil {
		return err
	}
	return in.read(ctx, func(ctx context.Context, e *entries) error {
		s.add(e)
		return s.shards.add(ctx, e)
	})
}

func (s *sortedInput) feedSorter(ctx context.Context, in *input) error {
	var mutex sync.Mutex
	columns, budget := in.domain.rowColumns(), spill.BudgetOf(ctx)
	s.sorter = spill.NewSorter(columns, []spill.Key{{Column: 0}}, spill.SortOptions{Budget: budget.All()})
	return in.read(ctx, func(ctx context.Context, e *entries) error {
		s.add(e)
		return e.eachPart(in.domain, budget.Batch(), func(values arrow.Array, ids []uint64) error {
			held := arrayOf(uint64Type, ids)
			defer held.Release()
			rows := array.NewRecordBatch(columns, []arrow.Array{values, held}, int64(len(ids)))
			defer rows.Release()
			sched.Lock(ctx, &mutex)
			defer mutex.Unlock()
			return s.sorter.Add(ctx, rows)
		})
	})
}

// eachPart lends out a value for each id, in parts of about so many bytes, since many ids may share a long value.
func (e *entries) eachPart(d Domain, bytes int64, use func(values arrow.Array, ids []uint64) error) (err error) {
	if len(e.ids) == 0 {
		return nil
	}
	values := e.values
	if values == nil {
		values, err = d.decode(0, e.keys)
		if err != nil {
			return err
		}
		defer values.Release()
	}
	if e.codes == nil {
		return use(values, e.ids)
	}
	texts := column.TextsOf(values)
	for start, end := 0, 0; start < len(e.ids); start = end {
		for room := bytes; end < len(e.ids) && room > 0; end++ {
			room -= int64(texts.Start(int(e.codes[end])+1) - texts.Start(int(e.codes[end])))
		}
		part, err := column.Take(values, e.codes[start:end])
		if err != nil {
			return err
		}
		err = use(part, e.ids[start:end])
		part.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// drain lends out the rows that have keys, in order, as batches of values and ids.
func (s *sortedInput) drain(ctx context.Context, use func(context.Context, arrow.RecordBatch) error) error {
	switch {
	case s.sorter != nil:
		return s.sorter.Drain(ctx, use)
	case s.shards != nil:
		return s.shards.drain(ctx, drainer{s.domain, use})
	}
	return drainer{s.domain, use}.drain(ctx, s.pairs)
}
