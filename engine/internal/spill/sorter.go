package spill

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
)

// SortOptions are all optional.
type SortOptions struct {
	Limit     int64   // only so many of the first rows are wanted, if not 0
	Cutoff    *Cutoff // to keep up to date under a limit
	BatchRows int     // the most in a batch of the result
	// Budget is the sorter's part of its operation's. Without one it is an operation by itself, and reserves
	// until it is closed: up to MostReserved, if that is not 0.
	Budget, MostReserved int64
}

const (
	defaultBatchRows = 8192
	largestBatch     = 32 << 20
	// A chunk has about this many rows, so that sorting it stays within a core's cache.
	chunkRows = 1 << 16
	// A merge reads this many runs from disk at once, and holds two batches of each.
	fanIn = 32
	// A sort with a limit drops rows when it holds twice as many, and at least these.
	leastToTrim = 1 << 10
)

// Sorter sorts batches stably. Add them all, then call Next until io.EOF, and always Close.
//
// It holds rows as they come, and sorts them on all cores when they end or pass its budget. In that case they become a
// run on disk, and in the end the runs are merged.
type Sorter struct {
	sorting // of the result
	budget  int64
	own     Budget // what it has reserved itself
	cutoff  *Cutoff
	coded   []arrow.Array // for a column of dictionaries, an array whose entries its batches may share

	chunks              []step // all but the last are full
	heldRows, heldBytes int64
	onDisk              []*run // older than the chunks
	output              *output
}

// NewSorter starts a sort of batches with a schema.
func NewSorter(schema *arrow.Schema, keys []Key, options SortOptions) *Sorter {
	s := &Sorter{budget: options.Budget, cutoff: cmp.Or(options.Cutoff, &Cutoff{})}
	if s.budget == 0 {
		s.own = reserve(cmp.Or(options.MostReserved, math.MaxInt64))
		s.budget = s.own.All()
	}
	s.sorting = sorting{
		schema: schema, keys: keys, limit: cmp.Or(options.Limit, math.MaxInt64),
		batchRows: cmp.Or(options.BatchRows, defaultBatchRows), batchBytes: largestBatch,
		// Each core holds a few steps twice over, with their keys.
		stepBytes: min(s.budget/int64(32*sched.Threads()), largestBatch) + 1,
	}
	return s
}

// forRuns is how rows are sorted into a run.
func (s *Sorter) forRuns() sorting {
	how := s.sorting
	how.batchRows, how.batchBytes = defaultBatchRows, s.budget/(4*fanIn)
	return how
}

// Add takes a borrowed batch.
func (s *Sorter) Add(ctx context.Context, batch arrow.RecordBatch) error {
	kept, err := s.withinCutoff(batch)
	if err != nil {
		return err
	}
	kept, err = s.sharingEntries(kept)
	if err != nil {
		return err
	}
	defer kept.Release()
	rows, rowBytes := kept.NumRows(), s.heldRowBytes(kept)
	step := min(s.stepBytes/rowBytes+1, chunkRows)
	for start := int64(0); start < rows && err == nil; start += step {
		end := min(start+step, rows)
		s.hold(kept, start, end, (end-start)*rowBytes)
		err = s.makeRoom(ctx)
	}
	return err
}

// heldRowBytes leaves out the entries that all batches share, unless they are sorted by, which expands them.
func (s *Sorter) heldRowBytes(batch arrow.RecordBatch) int64 {
	size := column.OwnBytes(batch, batch.NumRows())
	for i, first := range s.coded {
		own, isKey := batch.Column(i), slices.ContainsFunc(s.keys, func(key Key) bool { return key.Column == i })
		if first != nil && !isKey && own.Data().Dictionary() == first.Data().Dictionary() {
			size -= column.Share(own) - int64(own.Len()*own.DataType().(*arrow.DictionaryType).BitWidth()/8)
		}
	}
	return size/max(batch.NumRows(), 1) + 1
}

// sharingEntries trades a batch for one whose dictionaries take little room. A column's first is kept, unless it is too
// large, and serves every batch that has an equal one. Others keep only the entries in use.
func (s *Sorter) sharingEntries(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	if !slices.ContainsFunc(batch.Columns(), func(a arrow.Array) bool { return column.HasDictionary(a.DataType()) }) {
		return batch, nil
	}
	defer batch.Release()
	if s.coded == nil {
		s.coded = make([]arrow.Array, batch.NumCols())
		room := s.budget / 16
		for i, a := range batch.Columns() {
			if a.DataType().ID() == arrow.DICTIONARY && column.Bytes(a) <= room {
				a.Retain()
				s.coded[i], room = a, room-column.Bytes(a)
			}
		}
	}
	return column.BuildBatch(batch.Schema(), int(batch.NumRows()), func(i int) (arrow.Array, error) {
		if s.coded[i] != nil {
			if shared := column.WithEntriesOf(batch.Column(i), s.coded[i]); shared != nil {
				return shared, nil
			}
		}
		return column.Trim(batch.Column(i))
	})
}

func (s *Sorter) withinCutoff(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	if s.cutoff.bound.Load() == nil {
		batch.Retain()
		return batch, nil
	}
	values, err := column.Decode(batch.Column(s.keys[0].Column))
	if err != nil {
		return nil, err
	}
	defer values.Release()
	wanted := mem.Zeroed(column.BitmapBytes(values.Len()))
	defer mem.Free(wanted)
	s.cutoff.Admit(values, wanted)
	return column.FilterBatch(batch, wanted)
}

// hold keeps some rows of a borrowed batch.
func (s *Sorter) hold(batch arrow.RecordBatch, from, to, bytes int64) {
	if last := len(s.chunks) - 1; last < 0 || s.chunks[last].rows >= chunkRows || s.chunks[last].bytes >= s.stepBytes {
		s.chunks = append(s.chunks, step{})
	}
	s.chunks[len(s.chunks)-1].add(batch, int(from), int(to), bytes)
	s.heldRows, s.heldBytes = s.heldRows+to-from, s.heldBytes+bytes
}

// makeRoom does whatever the rows that are held now call for.
func (s *Sorter) makeRoom(ctx context.Context) error {
	room := s.budget - s.budget/4 // The rest is for sorting chunks.
	if s.heldRows/2 > s.limit && (s.heldRows > leastToTrim || s.heldBytes > room) {
		if err := s.trim(ctx); err != nil {
			return err
		}
		room /= 2
	}
	if s.heldBytes > room {
		return s.spill(ctx)
	}
	return nil
}

// sortHeld gives up all that is in memory.
func (s *Sorter) sortHeld(ctx context.Context, how sorting) (*output, error) {
	chunks := s.chunks
	s.chunks, s.heldRows, s.heldBytes = nil, 0, 0
	return how.inOrder(ctx, chunks)
}

// eachHeld lends out all that is in memory, in order, and gives it up.
func (s *Sorter) eachHeld(ctx context.Context, use func(arrow.RecordBatch)) error {
	sorted, err := s.sortHeld(ctx, s.forRuns())
	if err != nil {
		return err
	}
	defer sorted.close()
	return column.EachBatch(ctx, sorted, func(batch arrow.RecordBatch) error {
		use(batch)
		return nil
	})
}

// trim keeps only the rows that are within the limit so far, and moves the cutoff to the last of them.
func (s *Sorter) trim(ctx context.Context) error {
	var last arrow.RecordBatch
	err := s.eachHeld(ctx, func(batch arrow.RecordBatch) {
		s.hold(batch, 0, batch.NumRows(), column.OwnBytes(batch, batch.NumRows()))
		last = batch
	})
	if err != nil || len(s.keys) == 0 {
		return err
	}
	return s.cutoff.moveTo(last, s.keys)
}

// spill writes what is held as a run. Whenever fanIn runs have one level, they become one of the next.
func (s *Sorter) spill(ctx context.Context) error {
	sorted, err := s.sortHeld(ctx, s.forRuns())
	if err == nil {
		err = s.write(ctx, sorted, 0)
	}
	for err == nil && len(s.onDisk) >= fanIn && s.onDisk[len(s.onDisk)-fanIn].level == s.onDisk[len(s.onDisk)-1].level {
		err = s.mergeLast(ctx)
	}
	return err
}

func (s *Sorter) mergeLast(ctx context.Context) error {
	first, how := len(s.onDisk)-fanIn, s.forRuns()
	merged, level := &output{sorting: how, steps: how.merge(s.onDisk[first:])}, s.onDisk[first].level+1
	s.onDisk = s.onDisk[:first]
	return s.write(ctx, merged, level)
}

// write takes over some rows, and makes them the last run on disk.
func (s *Sorter) write(ctx context.Context, merged *output, level int) error {
	defer merged.close()
	spool := NewSpool(s.schema, 0)
	s.onDisk = append(s.onDisk, &run{spool: spool, level: level})
	return merged.drain(ctx, spool.Add)
}

// Schema is the schema of the batches.
func (s *Sorter) Schema() *arrow.Schema { return s.schema }

// Next returns the next owned batch of the result, or io.EOF.
func (s *Sorter) Next(ctx context.Context) (arrow.RecordBatch, error) {
	if s.output == nil {
		if err := s.finish(ctx); err != nil {
			return nil, err
		}
	}
	return s.output.Next(ctx)
}

// Drain is Next for all the batches, which it lends to use one at a time, though maybe on other goroutines.
func (s *Sorter) Drain(ctx context.Context, use func(context.Context, arrow.RecordBatch) error) error {
	if err := s.finish(ctx); err != nil {
		return err
	}
	return s.output.drain(ctx, use)
}

func (s *Sorter) finish(ctx context.Context) (err error) {
	if len(s.onDisk) == 0 {
		s.output, err = s.sortHeld(ctx, s.sorting)
		return err
	}
	if s.heldBytes > s.budget/4 { // The runs on disk need room to be read.
		err = s.spill(ctx)
	}
	for err == nil && len(s.onDisk) > fanIn {
		err = s.mergeLast(ctx)
	}
	if err != nil {
		return err
	}
	rest := &run{}
	s.output = &output{sorting: s.sorting, steps: s.merge(append(s.onDisk, rest))}
	s.onDisk = nil
	return s.eachHeld(ctx, func(batch arrow.RecordBatch) {
		batch.Retain()
		rest.held = append(rest.held, batch)
	})
}

// Close frees the sorter's memory and files.
func (s *Sorter) Close() {
	releaseSteps(s.chunks)
	column.Release(s.coded)
	for _, r := range s.onDisk {
		r.close()
	}
	if s.output != nil {
		s.output.close()
	}
	release(s.own)
	*s = Sorter{}
}
