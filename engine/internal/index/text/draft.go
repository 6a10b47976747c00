package text

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"lance_go/engine/internal/index"
	"lance_go/engine/internal/index/text/posting"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
)

// draft is a partition in the making: old partitions, whose lists are still in their files, and then runs.
type draft struct {
	withPositions bool
	olds          []*oldPartition
	inverters     []*inverter
	bytes         atomic.Int64
	documents     *documents
	ids           []uint64 // of the documents, which get them when they are arranged

	// arrange sets these.
	tokens      []string // ascending
	runs        []*run
	bases       []uint32 // the first document of each run
	pieces      []piece  // by token, then by run; a view of block
	block       []byte   // from mem
	firstPiece  []int64  // of each token, and one more; from mem
	occurrences []int64  // of each token; for an old partition, the documents that hold it; from mem
}

func newDraft(withPositions bool) *draft {
	return &draft{withPositions: withPositions, documents: new(documents)}
}

// piece is the occurrences of one token in one run.
type piece struct{ run, start, end uint32 }

const pieceSize = 12

// maxDraftBytes keeps the documents of a partition, which cost 16 bytes or more each, well within 32 bits.
const maxDraftBytes = 32 << 30

func (d *draft) free() {
	for _, v := range d.inverters {
		v.free()
	}
	mem.Free(d.block)
	mem.FreeOf(d.firstPiece)
	mem.FreeOf(d.occurrences)
}

// rowFeed hands rows out to inverters in steps of a few chunks.
type rowFeed struct {
	rows    index.Rows
	workers int
	// onStep, if set, is shown the first chunk of each step.
	onStep func(index.Chunk)

	chunksPerStep, steps int
	next                 atomic.Int64
}

func newRowFeed(rows index.Rows, workers int) *rowFeed {
	f := &rowFeed{rows: rows, workers: workers, chunksPerStep: min(max(rows.Chunks()/(8*workers), 1), 8)}
	f.steps = (rows.Chunks() + f.chunksPerStep - 1) / f.chunksPerStep
	return f
}

func (f *rowFeed) stepsLeft() int { return max(f.steps-int(f.next.Load()), 0) }

// addRows inverts rows until none is left or the draft has reached its budget. It takes one step at least.
func (d *draft) addRows(ctx context.Context, feed *rowFeed, settings inversion, budget int64) error {
	d.inverters = make([]*inverter, min(feed.workers, feed.stepsLeft()))
	for i := range d.inverters {
		d.inverters[i] = newInverter(settings)
	}
	return sched.Each(ctx, len(d.inverters), func(ctx context.Context, worker int) error {
		v := d.inverters[worker]
		defer v.stop()
		for first := worker == 0; first || d.bytes.Load() < min(budget, maxDraftBytes); first = false {
			step, before := int(feed.next.Add(1)-1), v.bytes
			if step >= feed.steps {
				break
			}
			if err := feed.invertStep(ctx, v, step); err != nil {
				feed.next.Store(int64(feed.steps))
				return err
			}
			d.bytes.Add(v.bytes - before)
		}
		return nil
	})
}

func (f *rowFeed) invertStep(ctx context.Context, v *inverter, step int) error {
	v.current.order = step
	first := step * f.chunksPerStep
	for i := first; i < min(first+f.chunksPerStep, f.rows.Chunks()); i++ {
		err := f.rows.Read(ctx, i, func(chunk index.Chunk) error {
			if f.onStep != nil && i == first {
				f.onStep(chunk)
			}
			return v.addChunk(chunk)
		})
		if err = cmp.Or(err, sched.Yield(ctx)); err != nil {
			return err
		}
	}
	v.endRun()
	return nil
}

// arrange numbers the documents and the tokens, and finds where each token's occurrences lie.
func (d *draft) arrange(ctx context.Context) error {
	places, err := d.uniteTokens(ctx)
	if err != nil {
		return err
	}
	d.occurrences = mem.View[int64](mem.Zeroed(8 * len(d.tokens)))
	for i, old := range d.olds {
		old.places = places[len(d.inverters)+i]
		for j, place := range old.places {
			d.occurrences[place] += int64(old.counts[j])
		}
	}
	for i, v := range d.inverters {
		for _, r := range v.runs {
			for j, number := range r.tokens {
				r.tokens[j] = places[i][number-1]
			}
		}
		d.runs = append(d.runs, v.runs...)
	}
	slices.SortStableFunc(d.runs, func(a, b *run) int { return a.order - b.order })
	count := 0
	for _, r := range d.runs {
		count += len(r.ids)
	}
	d.ids, d.documents.Lengths.Of = slices.Grow(d.ids, count), slices.Grow(d.documents.Lengths.Of, count)
	for _, r := range d.runs {
		d.bases = append(d.bases, uint32(len(d.ids)))
		d.ids, d.documents.Lengths.Of = append(d.ids, r.ids...), append(d.documents.Lengths.Of, r.lengths...)
		d.documents.Elements = append(d.documents.Elements, r.elements...)
		r.ids, r.lengths, r.elements = nil, nil, nil
	}
	d.documents.IDs.Append(d.ids)
	d.documents.measure()
	d.listPieces()
	return nil
}

// uniteTokens sets d.tokens, and returns the place among them of each token of each inverter and old partition.
func (d *draft) uniteTokens(ctx context.Context) ([][]uint32, error) {
	own, orders := make([][]string, len(d.inverters)), make([][]uint32, len(d.inverters))
	err := sched.Each(ctx, len(own), func(ctx context.Context, i int) (err error) {
		defer d.inverters[i].tokens.free()
		own[i], orders[i], err = d.inverters[i].tokens.sorted(ctx)
		return err
	})
	for _, old := range d.olds {
		own = append(own, old.tokens)
	}
	sorted := slices.Clone(own)
	for err == nil && len(sorted) > 1 {
		half := (len(sorted) + 1) / 2
		err = sched.Each(ctx, len(sorted)-half, func(_ context.Context, i int) error {
			sorted[i] = unite(sorted[i], sorted[half+i])
			return nil
		})
		sorted = sorted[:half]
	}
	if err != nil || len(sorted) == 0 {
		return nil, err
	}
	d.tokens = sorted[0]
	places := make([][]uint32, len(own))
	return places, sched.Each(ctx, len(own), func(_ context.Context, i int) error {
		places[i] = make([]uint32, len(own[i]))
		place := 0
		for at, token := range own[i] {
			for d.tokens[place] != token {
				place++
			}
			if i < len(orders) {
				at = int(orders[i][at])
			}
			places[i][at], place = uint32(place), place+1
		}
		return nil
	})
}

// unite merges two ascending lists, and keeps one of what both have.
func unite(a, b []string) []string {
	union := make([]string, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		switch order := strings.Compare(a[0], b[0]); {
		case order < 0:
			union, a = append(union, a[0]), a[1:]
		case order > 0:
			union, b = append(union, b[0]), b[1:]
		default:
			union, a, b = append(union, a[0]), a[1:], b[1:]
		}
	}
	return append(append(union, a...), b...)
}

func (d *draft) listPieces() {
	// Counted two places ahead, the entries end up one place ahead of where they started.
	next := mem.View[int64](mem.Zeroed(8 * (len(d.tokens) + 2)))
	d.firstPiece = next[:len(d.tokens)+1]
	for _, r := range d.runs {
		for _, token := range r.tokens {
			next[token+2]++
		}
	}
	for i := 1; i < len(next); i++ {
		next[i] += next[i-1]
	}
	d.block = mem.Alloc(pieceSize * int(next[len(next)-1]))
	d.pieces = mem.View[piece](d.block)
	for i, r := range d.runs {
		var start uint32
		for j, token := range r.tokens {
			d.pieces[next[token+1]] = piece{uint32(i), start, r.ends[j]}
			next[token+1]++
			d.occurrences[token] += int64(r.ends[j] - start)
			start = r.ends[j]
		}
		r.freeDirectory()
	}
}

// slab is the encoded lists of some neighbouring tokens. A token whose documents have all gone has none.
type slab struct {
	posting.Encoder
	tokens []string
}

// Work is counted in occurrences.
const slabWork, listWork = 1 << 17, 32

// slabEnds cuts the tokens into slabs of about equal work.
func (d *draft) slabEnds() (ends []int) {
	var work int64
	for token, count := range d.occurrences {
		if work += count + listWork; work >= slabWork || token == len(d.tokens)-1 {
			ends, work = append(ends, token+1), 0
		}
	}
	return ends
}

// encode fills a slab with the tokens from first up to end, with the help of a list that it overwrites.
func (d *draft) encode(ctx context.Context, s *slab, list *posting.Plain, first, end int) error {
	s.Reset(d.documents.Lengths)
	s.tokens = s.tokens[:0]
	if first > 0 { // There are several slabs, and growing each by steps would leave much garbage.
		s.Blocks.Data = slices.Grow(s.Blocks.Data, 5*slabWork/2)
	}
	return withOldLists(ctx, d.olds, first, end, d.withPositions, nil, func(olds []oldLists) error {
		for token := first; token < end; token++ {
			list.Reset(int(min(d.occurrences[token], int64(len(d.ids)))))
			for i := range olds {
				if err := olds[i].appendTo(list, uint32(token), d.withPositions); err != nil {
					return err
				}
			}
			for _, p := range d.pieces[d.firstPiece[token]:d.firstPiece[token+1]] {
				d.runs[p.run].appendTo(list, d.bases[p.run], p.start, p.end)
			}
			if len(list.Documents) == 0 {
				continue
			}
			if err := s.Add(list); err != nil {
				return err
			}
			s.tokens = append(s.tokens, d.tokens[token])
		}
		return nil
	})
}
