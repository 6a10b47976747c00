package scalar

import (
	"context"
	"math/bits"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/spill"
)

// shards sorts more pairs than the budget holds. It deals them out to buckets by ranges of words, and then sorts
// each bucket in memory, so nothing needs merging. The ranges come from a sample: poor ones cost only time.
type shards struct {
	bounds  []uint64 // the greatest word of each shard but the last
	buckets *spill.Buckets
}

const (
	mostShards    = 128
	samplesAPiece = 64
	// One piece in so many is read for the sample, but no fewer than these.
	piecesASample, fewestSampled = 16, 8
)

func newShards(ctx context.Context, in *input) (*shards, error) {
	samples, rows, err := in.sample(ctx)
	if err != nil {
		return nil, err
	}
	s, budget := &shards{}, spill.BudgetOf(ctx)
	count := int(min(rows*pairBytes/budget.Half()+1, mostShards))
	for i := 1; i < count && len(samples) > 0; i++ {
		s.bounds = append(s.bounds, samples[i*len(samples)/count])
	}
	s.buckets = spill.NewBuckets(s.count(), budget.Queue())
	return s, nil
}

func (s *shards) count() int { return len(s.bounds) + 1 }

// sample returns some words from all over the input, ascending, and guesses how many there are.
func (in *input) sample(ctx context.Context) (samples []uint64, rows int64, err error) {
	var mutex sync.Mutex
	some := input{pieces: make([]piece, min(max(len(in.pieces)/piecesASample, fewestSampled), len(in.pieces)))}
	for i := range some.pieces {
		some.pieces[i] = in.pieces[(2*i+1)*len(in.pieces)/(2*len(some.pieces))]
	}
	err = some.read(ctx, func(_ context.Context, e *entries) error {
		mutex.Lock()
		defer mutex.Unlock()
		rows += int64(len(e.ids))
		for row := 0; row < len(e.ids); row += len(e.ids)/samplesAPiece + 1 {
			samples = append(samples, e.keys.words[e.code(row)])
		}
		return nil
	})
	slices.Sort(samples)
	return samples, rows * int64(len(in.pieces)) / int64(max(len(some.pieces), 1)), err
}

func (s *shards) shardOf(word uint64) int {
	first := 0
	for n := len(s.bounds) + 1; n > 1; n -= n / 2 { // A search whose branches cannot be mispredicted.
		_, below := bits.Sub64(s.bounds[first+n/2-1], word, 0)
		first += n / 2 & -int(below)
	}
	return first
}

// add groups the rows by shard before it takes the buckets' lock.
func (s *shards) add(ctx context.Context, e *entries) error {
	pairs, grouped := e.pairs(), allocPairs(len(e.ids))
	defer freePairs(pairs)
	defer freePairs(grouped)
	homes, starts := make([]uint8, len(pairs)), make([]int, s.count()+2)
	for row, p := range pairs {
		homes[row] = uint8(s.shardOf(p.word))
		starts[int(homes[row])+2]++
	}
	for i := 2; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	for row, home := range homes {
		at := &starts[int(home)+1] // It moves on until it is where the next shard starts.
		grouped[*at] = pairs[row]
		*at++
	}
	return s.buckets.Add(ctx, s.count(), func(i int) (int, []byte) {
		return i, mem.Bytes(grouped[starts[i]:starts[i+1]])
	})
}

func (s *shards) drain(ctx context.Context, to drainer) error {
	for number := range s.count() {
		drain := s.drainInMemory
		if s.buckets.Size(number) > spill.BudgetOf(ctx).All() {
			drain = s.drainByMerging
		}
		if err := drain(ctx, number, to); err != nil {
			return err
		}
		s.buckets.Drop(number)
	}
	return nil
}

func (s *shards) drainInMemory(ctx context.Context, number int, to drainer) error {
	pairs := allocPairs(int(s.buckets.Size(number) / pairBytes))[:0]
	defer freePairs(pairs)
	err := s.buckets.Read(ctx, number, func(stored []byte) error {
		pairs = append(pairs, mem.View[pair](stored)...)
		return nil
	})
	if err != nil {
		return err
	}
	return to.drain(ctx, slices.Collect(slices.Chunk(pairs, cachedPairs)))
}

// drainByMerging sorts a shard that is itself over the budget, as one with a very common key may be.
func (s *shards) drainByMerging(ctx context.Context, number int, to drainer) error {
	var asWords drainer
	asWords.domain, _ = DomainOf(uint64Type)
	options := spill.SortOptions{Budget: spill.BudgetOf(ctx).All()}
	sorter := spill.NewSorter(asWords.domain.rowColumns(), []spill.Key{{Column: 0}}, options)
	defer sorter.Close()
	err := s.buckets.Read(ctx, number, func(stored []byte) error {
		rows, err := asWords.unpack(mem.View[pair](stored))
		if err != nil {
			return err
		}
		defer rows.Release()
		return sorter.Add(ctx, rows)
	})
	if err != nil {
		return err
	}
	return sorter.Drain(ctx, func(ctx context.Context, words arrow.RecordBatch) error {
		rows, err := to.domain.rowsOf(keys{words: column.Values[uint64](words.Column(0))}, words.Column(1))
		if err != nil {
			return err
		}
		defer rows.Release()
		return to.use(ctx, rows)
	})
}
