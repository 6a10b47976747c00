package scalar

import (
	"context"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/spill"
)

// shards sorts more rows than the budget holds. It deals them out to buckets by ranges of keys, and then sorts
// each bucket in memory, so nothing needs merging. The ranges come from a sample: poor ones cost only time.
//
//	a row in a bucket: | u64 id | u64 word |   or   | u64 id | u64 length | key |
type shards struct {
	stored  Domain // what the keys are as plain words or bytes
	bounds  keys   // the greatest key of each shard but the last
	buckets *spill.Buckets
}

const (
	mostShards    = 128
	samplesAPiece = 64
	// One piece in so many is read for the sample, but no fewer than these.
	piecesASample, fewestSampled = 16, 8
)

func newShards(ctx context.Context, in *input) (*shards, error) {
	s := &shards{bounds: in.domain.newKeys()}
	s.stored, _ = DomainOf(arrow.BinaryTypes.LargeBinary)
	if in.domain.inWords() {
		s.stored, _ = DomainOf(arrow.PrimitiveTypes.Uint64)
	}
	samples, bytes, err := in.sample(ctx)
	if err != nil {
		return nil, err
	}
	budget := spill.BudgetOf(ctx)
	count := int(min(bytes/budget.Half()+1, mostShards))
	for i := 1; i < count && len(samples) > 0; i++ {
		s.bounds.add(samples[i*len(samples)/count])
	}
	s.buckets = spill.NewBuckets(s.count(), budget.Queue())
	return s, nil
}

func (s *shards) count() int { return s.bounds.len() + 1 }

// sample returns some keys from all over the input, ascending, and guesses the memory that sorting it all would take.
func (in *input) sample(ctx context.Context) (samples []key, bytes int64, err error) {
	var mutex sync.Mutex
	some := input{pieces: make([]piece, min(max(len(in.pieces)/piecesASample, fewestSampled), len(in.pieces)))}
	for i := range some.pieces {
		some.pieces[i] = in.pieces[(2*i+1)*len(in.pieces)/(2*len(some.pieces))]
	}
	err = some.read(ctx, func(_ context.Context, e *entries) error {
		mutex.Lock()
		defer mutex.Unlock()
		bytes += int64(len(e.ids))*pairBytes + e.recordBytes()
		for row := 0; row < len(e.ids); row += len(e.ids)/samplesAPiece + 1 {
			samples = append(samples, e.keys.at(e.code(row)).clone())
		}
		return nil
	})
	slices.SortFunc(samples, key.compare)
	return samples, bytes * int64(len(in.pieces)) / int64(max(len(some.pieces), 1)), err
}

func (s *shards) shardOf(k key) int {
	if s.bounds.offsets != nil {
		i, _ := s.bounds.search(k)
		return i
	}
	first, words := 0, s.bounds.words
	for n := len(words) + 1; n > 1; n -= n / 2 { // A search whose branches cannot be mispredicted.
		_, below := bits.Sub64(words[first+n/2-1], k.word, 0)
		first += n / 2 & -int(below)
	}
	return first
}

// A row of a shard starts with its id, and with its word or the length of the bytes that follow.
const shardHeader = 16

// add groups the rows by shard before it takes the buckets' lock.
func (s *shards) add(ctx context.Context, e *entries) error {
	homes, starts := make([]uint8, len(e.ids)), make([]int, s.count()+2)
	for row := range homes {
		k := e.keys.at(e.code(row))
		homes[row] = uint8(s.shardOf(k))
		starts[int(homes[row])+2] += shardHeader + len(k.bytes)
	}
	for i := 2; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	grouped := mem.Alloc(starts[len(starts)-1])
	defer mem.Free(grouped)
	for row, home := range homes {
		at := &starts[int(home)+1] // It moves on until it is where the next shard starts.
		k, record := e.keys.at(e.code(row)), grouped[*at:]
		binary.NativeEndian.PutUint64(record, e.ids[row])
		binary.NativeEndian.PutUint64(record[8:], k.word+uint64(len(k.bytes))) // One of the two is 0.
		if k.bytes != "" {
			copy(record[shardHeader:], k.bytes)
		}
		*at += shardHeader + len(k.bytes)
	}
	return s.buckets.Add(ctx, s.count(), func(i int) (int, []byte) { return i, grouped[starts[i]:starts[i+1]] })
}

func (s *shards) drain(ctx context.Context, use func(k keys, ids []uint64) error) error {
	for number := range s.count() {
		err := s.drainInMemory(ctx, s.pieceOf(number), use)
		if errors.Is(err, errOverBudget) {
			err = s.drainByMerging(ctx, s.pieceOf(number), use)
		}
		if err != nil {
			return err
		}
		s.buckets.Drop(number)
	}
	return nil
}

// pieceOf reads a shard back, in entries of a steady size.
func (s *shards) pieceOf(number int) piece {
	const mostKeyBytes = 1 << 20
	return func(ctx context.Context, emit func(*entries) error) error {
		e, inWords := &entries{keys: s.stored.newKeys()}, s.stored.inWords()
		err := s.buckets.Read(ctx, number, func(records []byte) error {
			for len(records) > 0 {
				e.ids = append(e.ids, binary.NativeEndian.Uint64(records))
				word := binary.NativeEndian.Uint64(records[8:])
				records = records[shardHeader:]
				if inWords {
					e.keys.words = append(e.keys.words, word)
				} else {
					e.keys.data, records = append(e.keys.data, records[:word]...), records[word:]
					e.keys.offsets = append(e.keys.offsets, int64(len(e.keys.data)))
				}
				if len(e.ids) < pieceRows/2 && len(e.keys.data) <= mostKeyBytes {
					continue
				}
				if err := emit(e); err != nil {
					return err
				}
				e.ids = e.ids[:0]
				e.keys.reset()
			}
			return nil
		})
		if err != nil {
			return err
		}
		return emit(e)
	}
}

// drainInMemory returns errOverBudget, if it must, before it lends out any row.
func (s *shards) drainInMemory(ctx context.Context, shard piece, use func(k keys, ids []uint64) error) error {
	held := new(sortedInput)
	defer held.close()
	if err := held.holdPairs(ctx, &input{domain: s.stored, pieces: []piece{shard}}); err != nil {
		return err
	}
	return held.drain(ctx, use)
}

// drainByMerging sorts a shard that is itself over the budget, as one with a very common key may be.
func (s *shards) drainByMerging(ctx context.Context, shard piece, use func(k keys, ids []uint64) error) error {
	fields := []arrow.Field{{Name: "key", Type: s.stored.of}, {Name: "id", Type: arrow.PrimitiveTypes.Uint64}}
	columns := arrow.NewSchema(fields, nil)
	options := spill.SortOptions{BatchRows: drainRows, Budget: spill.BudgetOf(ctx).All()}
	sorter := spill.NewSorter(columns, []spill.Key{{Column: 0}}, options)
	defer sorter.Close()
	err := shard(ctx, func(e *entries) error {
		batch, err := column.BuildBatch(columns, len(e.ids), func(number int) (arrow.Array, error) {
			if number == 0 {
				return s.stored.decode(0, e.keys)
			}
			return arrayOf(arrow.PrimitiveTypes.Uint64, e.ids), nil
		})
		if err != nil {
			return err
		}
		defer batch.Release()
		return sorter.Add(ctx, batch)
	})
	if err != nil {
		return err
	}
	return column.EachBatch(ctx, sorter, func(batch arrow.RecordBatch) error {
		return use(s.stored.encode(batch.Column(0)), column.Values[uint64](batch.Column(1)))
	})
}
