package query

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/codec"
	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/fragment"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/sched"
)

// scanner reads one piece.
type scanner struct {
	*cutter
	piece
	reader   fragment.Columns
	each     func(context.Context, int, sched.Step) error // sched.Each or sched.InTurn
	rowBytes int64                                        // what the filter's columns weighed
}

const (
	// A piece this large is worth several cores, even while other pieces are under way.
	hugePieceBytes = 16 << 20
	// A scan leaves only this much in the metadata cache, where chunk tables and dictionaries follow the table's size.
	scanCacheBytes = 8 << 20
)

// pieceJob makes something of a piece, and says how many bytes that holds. It leaves the piece's fragment when it
// has read all the rows.
type pieceJob[T any] func(context.Context, *scanner) (T, int64, error)

// scanPieces runs a job on each piece, in a pipeline.
func scanPieces[T any](ctx context.Context, c *cutter, discard func(T), use pieceJob[T]) *sched.Pipeline[T] {
	produce := func() (sched.Job[T], bool) {
		cut, bytes, ok := c.next()
		if !ok {
			return sched.Job[T]{}, false
		}
		s := &scanner{cutter: c, piece: cut, each: sched.InTurn}
		few := cut.rows()*int64(len(c.reads)) < fragment.BriefValues
		brief := few && (cut.picks != nil || cut.alone) || len(c.reads) == 0
		if bytes > hugePieceBytes || cut.alone && !brief && (cut.options.Sparse || bytes > localPieceBytes/8) {
			s.each = sched.Each
		}
		return sched.Job[T]{Bytes: bytes, Brief: brief, Run: func(ctx context.Context) (T, int64, error) {
			if err := s.countRows(ctx); err != nil {
				return *new(T), 0, c.blame(err, cut.Fragment)
			}
			result, held, err := use(ctx, s)
			return result, held, c.blame(err, cut.Fragment)
		}}, true
	}
	limits := c.readAhead()
	limits.RampUp = c.mayStopEarly
	return sched.NewPipeline(ctx, produce, discard, limits)
}

func (c *cutter) limitCaching(ctx context.Context) context.Context {
	if c.known.any() {
		return ctx
	}
	return cache.WithRing(ctx, c.snapshot.Cache, scanCacheBytes)
}

// sift returns the piece's rows that pass its filter, not yet compacted. The caller frees them, even after an error.
func (s *scanner) sift(ctx context.Context) (left survivors, err error) {
	if err := s.begin(ctx, &left); err != nil {
		return left, err
	}
	left.columns = make([]arrow.Array, len(s.scope.fields))
	for i := 0; i < len(s.stages) && left.count > 0; i++ {
		next := &s.stages[i]
		if decided, err := s.decideByPages(ctx, &left, next); err != nil {
			return left, err
		} else if decided {
			continue
		}
		if left.worthCompacting(next) {
			if err := left.compact(); err != nil {
				return left, err
			}
		}
		if err := s.load(ctx, &left, next.inputs, next.uses); err != nil {
			return left, err
		}
		for _, read := range next.inputs {
			s.rowBytes += column.Share(left.columns[s.reads[read].column]) / int64(left.rows.Len())
		}
		if err := left.narrow(ctx, next.conditions, true); err != nil {
			return left, err
		}
	}
	if left.postponed == nil || left.count == 0 {
		return left, nil
	}
	asWritten := slices.DeleteFunc(s.filter.Conjuncts(), func(e *expr.Expr) bool { return !slices.Contains(left.postponed, e) })
	err = left.narrow(ctx, asWritten, false)
	return left, err
}

// decideByPages runs a stage without reading its column, if it only asks for nulls and the pages have none.
func (s *scanner) decideByPages(ctx context.Context, left *survivors, next *stage) (decided bool, err error) {
	if !next.onlyNulls {
		return false, nil
	}
	if err := s.openReader(ctx); err != nil {
		return false, err
	}
	decided, err = s.reader.(*fragment.Reader).LacksNulls(ctx, next.inputs[0], left.rows)
	if decided && next.conditions[0].Op() == expr.IsNull {
		left.count = 0
	}
	return decided, err
}

// begin finds the piece's physical rows.
func (s *scanner) begin(ctx context.Context, left *survivors) (err error) {
	left.count = int(s.rows())
	if s.picks != nil {
		left.rows = encoding.Picked(s.picks[s.start:s.end], 0)
		return nil
	}
	kept := s.keptRows(make(encoding.Extents, 0, 4))
	left.count = kept.Total()
	if left.count == 0 {
		return nil
	}
	dead, err := s.deletions(ctx)
	if err != nil {
		return err
	}
	physical := func(live encoding.Extent) (first, end uint32) {
		return dead.NthLive(uint32(live.Start)), dead.NthLive(uint32(live.End-1)) + 1
	}
	first, end := physical(encoding.Extent{Start: kept[0].Start, End: kept[len(kept)-1].End})
	left.rows = encoding.Span(int(first), int(end))
	switch {
	case left.rows.Len() == left.count:
	case s.stages == nil || left.rows.Len() > 2*left.count || len(kept) > 1:
		left.picks = mem.AllocOf[uint32](left.count)[:0]
		for _, extent := range kept {
			first, end := physical(extent)
			left.picks = dead.AppendLive(left.picks, first, end)
		}
		left.rows = encoding.Picked(left.picks, 0)
	default: // Testing the dead rows too costs less than picking the live ones twice.
		left.passing = liveBits(dead, int(first), left.rows.Len())
	}
	return nil
}

// deletions returns the rows that the scan leaves out.
func (s *scanner) deletions(ctx context.Context) (*rowid.Deletions, error) {
	if s.withDeleted {
		return nil, nil
	}
	return s.snapshot.Deletions(ctx, s.Wire)
}

func liveBits(dead *rowid.Deletions, first, n int) []byte {
	bitmap, stored := mem.Zeroed(column.BitmapBytes(n)), mem.Bytes(dead.Words())
	column.CopyBits(bitmap, 0, stored, first, min(n, 8*len(stored)-first))
	for i := range bitmap {
		bitmap[i] = ^bitmap[i]
	}
	column.ClearTail(bitmap, n)
	return bitmap
}

func (s *scanner) openReader(ctx context.Context) (err error) {
	s.reader, err = s.Get(ctx, func() (fragment.Columns, error) {
		reader, err := fragment.Open(ctx, s.snapshot, s.Fragment, fieldsOf(s.reads), s.options)
		if err != nil || !s.skips {
			return reader, err
		}
		if err := s.findKept(ctx, reader); err != nil {
			reader.Close()
			return nil, err
		}
		return reader, nil
	})
	return err
}

// load reads some of reading.reads for the survivors' rows. uses is nil, or has one for each.
func (s *scanner) load(ctx context.Context, left *survivors, reads []int, uses []use) error {
	if s.reader == nil && len(reads) > 0 {
		if err := s.openReader(ctx); err != nil {
			return err
		}
	}
	return s.each(ctx, len(reads), func(ctx context.Context, i int) (err error) {
		if uses != nil && uses[i].sought != nil {
			ctx = codec.Seeking(ctx, uses[i].sought)
		}
		left.columns[s.reads[reads[i]].column], err = s.reader.Column(ctx, reads[i], left.rows, uses != nil && uses[i].codes)
		return err
	})
}

// batch reads the piece. It returns nil if no row passes.
func (s *scanner) batch(ctx context.Context) (arrow.RecordBatch, error) {
	left, err := s.sift(ctx)
	defer left.free()
	if err != nil || left.count == 0 {
		return nil, err
	}
	for at, read := range s.filterReads {
		if read >= s.outputReads && left.columns[at] != nil {
			left.columns[at].Release()
			left.columns[at] = nil
		}
	}
	if err := left.compact(); err != nil {
		return nil, err
	}
	missing := make([]int, 0, s.outputReads)
	for read, in := range s.reads[:s.outputReads] {
		if have := left.columns[in.column]; have == nil {
			missing = append(missing, read)
		} else if have.DataType().ID() == arrow.DICTIONARY && in.field.Type.ID() != arrow.DICTIONARY {
			left.columns[in.column], err = column.Decode(have)
			have.Release()
			if err != nil {
				return nil, err
			}
		}
	}
	var uses []use
	if coded := s.projection.codedColumns(); len(coded) > 0 {
		for _, read := range missing {
			uses = append(uses, use{codes: coded[s.reads[read].column]})
		}
	}
	if err := s.load(ctx, &left, missing, uses); err != nil {
		return nil, err
	}
	return s.projection.apply(ctx, left.columns, left.count)
}

func scanBatches(ctx context.Context, s *scanner) (portion, int64, error) {
	last := s.end
	read := func(ctx context.Context, start, end int64) (arrow.RecordBatch, error) {
		s.start, s.end, s.rowBytes = start, end, 0
		batch, err := s.batch(ctx)
		if err != nil {
			return nil, err
		}
		if batch != nil && !s.exact {
			s.rowBytes = max(s.rowBytes, column.OwnBytes(batch, batch.NumRows())/batch.NumRows())
		}
		s.observe(end-start, s.rowBytes)
		if end == last {
			s.Leave()
		}
		return batch, nil
	}
	return s.collect(ctx, s.fit(s.reads, s.pieceBytes()), s.start, s.end, s.rows(), read)
}

// scanMatches returns a job that counts a piece's matches, and lists them if asked to.
func scanMatches(offsets bool) pieceJob[match] {
	return func(ctx context.Context, s *scanner) (found match, _ int64, err error) {
		defer s.Leave()
		found.fragment = s.Fragment
		fit, scanned := s.fit(s.reads, s.pieceBytes()), s.rows()
		for start, last, most := s.start, s.end, scanned; start < last && err == nil; start = s.end {
			_, most, err = fit.Read(ctx, min(most, last-start), func(ctx context.Context, rows int64) error {
				s.start, s.end, s.rowBytes = start, start+rows, 0
				return s.addMatches(ctx, &found, offsets)
			})
		}
		s.observe(scanned, s.rowBytes)
		return found, 4 * int64(len(found.offsets)), err
	}
}

func (s *scanner) addMatches(ctx context.Context, to *match, offsets bool) error {
	left, err := s.sift(ctx)
	defer left.free()
	if err != nil {
		return err
	}
	to.count += int64(left.count)
	if !offsets || left.count == 0 {
		return nil
	}
	column.Release(left.columns)
	left.columns = nil
	if err := left.compact(); err != nil {
		return err
	}
	to.offsets = left.rows.AppendTo(to.offsets)
	return nil
}
