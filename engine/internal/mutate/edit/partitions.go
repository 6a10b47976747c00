package edit

import (
	"context"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/mutate/joinkey"
	"lance_go/engine/internal/query"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/spill"
)

// mostPartitions bounds the buffers that a tiny budget would ask for.
const mostPartitions = 1 << 12

// inPartitions joins keys that one hash table cannot hold. It spreads those of both sides over partitions by their
// hashes, on disk if need be, and joins a partition on each core.
func (m *matcher) inPartitions(ctx context.Context) error {
	budget := spill.BudgetOf(ctx)
	count := int(min(2*m.staged.keyBytes*int64(sched.Threads())/budget.Buffer()+1, mostPartitions))
	own, theirs := newPartitions(count, budget.Queue()), newPartitions(count, budget.Queue())
	defer own.Close()
	defer theirs.Close()
	err := m.readSource(ctx, func(keys []arrow.Array, first uint64) error {
		return own.add(ctx, keys, func(row int) uint64 { return first + uint64(row) })
	})
	if err != nil {
		return err
	}
	request := reading(ctx, m.keys)
	request.WithRowAddress = true
	plan, err := query.Prepare(ctx, m.source, request)
	if err != nil {
		return err
	}
	err = plan.Run(ctx).Drain(ctx, func(batch arrow.RecordBatch) error {
		addresses := column.Values[uint64](batch.Column(len(m.keys)))
		return theirs.add(ctx, batch.Columns()[:len(m.keys)], func(row int) uint64 { return addresses[row] })
	})
	if err != nil {
		return err
	}
	return sched.Each(ctx, count, func(ctx context.Context, i int) error { return m.joinPartition(ctx, own, theirs, i) })
}

func (m *matcher) joinPartition(ctx context.Context, own, theirs partitions, number int) error {
	defer own.Drop(number)
	defer theirs.Drop(number)
	var keys, probes joinkey.List
	var numbers, addresses []uint64
	defer keys.Free()
	defer probes.Free()
	err := own.Read(ctx, number, func(stored []byte) error {
		numbers = appendStored(&keys, numbers, stored)
		return nil
	})
	if err != nil || numbers == nil {
		return err
	}
	table := joinkey.NewTable(&keys)
	defer table.Free()
	err = theirs.Read(ctx, number, func(stored []byte) error {
		probes.Free()
		addresses = appendStored(&probes, addresses[:0], stored)
		found := table.Probe(&probes)
		defer mem.FreeOf(found)
		return m.record(ctx, table, numbers, found, addresses)
	})
	if err == nil {
		m.noteRepeats(ctx, table, numbers)
	}
	return err
}

// partitions hold keys without a null, each with a number that says whose it is:
//
//	| u64 number | u64 word | u32 n | n bytes, which a key that is its own word lacks |
type partitions struct {
	*spill.Buckets
	count int
}

const storedKeyHeader = 20

func newPartitions(count int, budget int64) partitions {
	return partitions{spill.NewBuckets(count, budget), count}
}

func (p partitions) add(ctx context.Context, columns []arrow.Array, numberOf func(row int) uint64) error {
	var keys joinkey.List
	defer keys.Free()
	if err := keys.Add(columns); err != nil {
		return err
	}
	rows := column.Indices(keys.Present, len(keys.Words), mem.AllocOf[uint32](len(keys.Words))[:0])
	defer mem.FreeOf(rows)
	var stored []byte
	return p.Add(ctx, len(rows), func(i int) (int, []byte) {
		row := int(rows[i])
		stored = le.AppendUint64(le.AppendUint64(stored[:0], numberOf(row)), keys.Words[row])
		stored = keys.AppendStored(le.AppendUint32(stored, 0), row)
		le.PutUint32(stored[16:], uint32(len(stored)-storedKeyHeader))
		// Scattering twice gives other bits than those that place a key in its hash table.
		partition, _ := bits.Mul64(joinkey.Scatter(joinkey.Scatter(keys.Words[row])), uint64(p.count))
		return int(partition), stored
	})
}

// appendStored appends stored keys to a list, and their numbers to numbers.
func appendStored(keys *joinkey.List, numbers []uint64, stored []byte) []uint64 {
	for len(stored) > 0 {
		end := storedKeyHeader + int(le.Uint32(stored[16:]))
		keys.AddStored(le.Uint64(stored[8:]), stored[storedKeyHeader:end])
		numbers, stored = append(numbers, le.Uint64(stored)), stored[end:]
	}
	return numbers
}
