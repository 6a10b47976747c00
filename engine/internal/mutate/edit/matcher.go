package edit

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/mutate/joinkey"
	"lance_go/engine/internal/query"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/spill"
)

const (
	// An index serves a source of up to so many keys, if the table has this many times as many rows.
	mostLookUps, leastRowsEach = 100_000, 50
	// Without one, the scan skips the zones that have none of so many keys.
	mostSkippedTo = 1000
	// A pair is stored as | u32 row in its batch of the source | u64 address |.
	pairBytes = 12
)

var le = binary.LittleEndian

// errDoomed stops a join that has found a pair which the merge will refuse.
var errDoomed = errors.New("the merge is bound to fail")

// matcher finds which rows of the source match which rows of the table. It reads the keys of each once.
type matcher struct {
	*join
	starts []uint64 // the number of the first row in each batch of the source

	mutex sync.Mutex
	pairs *spill.Buckets // by batch of the source
	any   bool
}

// pairs are rows of one batch of the source, and the addresses that they match.
type pairs struct {
	rows      []uint32
	addresses []uint64
}

// matchAll joins the keys, and then goes through the source once, and acts on each batch's pairs.
func (j *join) matchAll(ctx context.Context) error {
	j.fresh = column.NewBitmap(nil, 0, int(j.staged.rows.Rows()))
	m, find := &matcher{join: j}, (*matcher).inMemory
	if j.staged.keyBytes > spill.BudgetOf(ctx).Buffer() {
		find = (*matcher).inPartitions
	}
	err := find(m, ctx)
	if m.pairs != nil {
		defer m.pairs.Close()
	}
	if err != nil && !errors.Is(err, errDoomed) || !m.any {
		return err
	}
	number := 0
	return cmp.Or(j.staged.rows.Each(ctx, func(batch arrow.RecordBatch) error {
		defer func() {
			m.pairs.Drop(number)
			number++
		}()
		return m.pairs.Read(ctx, number, func(stored []byte) error { return j.actOnStored(ctx, batch, stored) })
	}), err)
}

func (j *join) actOnStored(ctx context.Context, batch arrow.RecordBatch, stored []byte) error {
	// One row of the source may match many, so the pairs could be far more than the batch.
	most := int(max(batch.NumRows(), spill.BudgetOf(ctx).Batch()/column.RowBytes(batch)))
	for part := range slices.Chunk(stored, most*pairBytes) {
		p := pairs{make([]uint32, len(part)/pairBytes), make([]uint64, len(part)/pairBytes)}
		for i := range p.rows {
			p.rows[i], p.addresses[i] = le.Uint32(part[i*pairBytes:]), le.Uint64(part[i*pairBytes+4:])
		}
		if err := j.act(ctx, batch, p); err != nil {
			return err
		}
	}
	return nil
}

// readSource lends each batch of the source to visit, with the number of its first row.
func (m *matcher) readSource(ctx context.Context, visit func(keys []arrow.Array, first uint64) error) error {
	var first uint64
	err := m.staged.rows.Each(ctx, func(batch arrow.RecordBatch) error {
		m.starts = append(m.starts, first)
		first += uint64(batch.NumRows())
		return visit(m.keysOf(batch), m.starts[len(m.starts)-1])
	})
	m.pairs = spill.NewBuckets(len(m.starts), spill.BudgetOf(ctx).Buffer())
	return err
}

// listedKey returns the place of a key whose values in the source are worth making a condition of the scan, or -1.
func (m *matcher) listedKey() int {
	rows, indexed := m.staged.rows.Rows(), m.indexedKey(m.source.Snapshot)
	switch {
	case rows > min(mostLookUps, m.source.Snapshot.LiveRows/leastRowsEach+1):
		return -1
	case indexed >= 0 || rows > mostSkippedTo:
		return indexed
	}
	return slices.IndexFunc(m.keys, canBeListed)
}

// inMemory puts the source's keys in one hash table, which the workers of the table's scan probe.
func (m *matcher) inMemory(ctx context.Context) error {
	snapshot := m.source.Snapshot
	listed := m.listedKey()
	var own joinkey.List
	var members expr.Members
	defer own.Free()
	err := m.readSource(ctx, func(keys []arrow.Array, _ uint64) error {
		if listed >= 0 {
			if err := members.Add(keys[listed]); err != nil {
				return err
			}
		}
		return own.Add(keys)
	})
	if err != nil || len(own.Words) == 0 {
		return err
	}
	table := joinkey.NewTable(&own)
	defer table.Free()

	keys := make([]*expr.Expr, len(m.keys))
	for i, key := range m.keys {
		keys[i] = expr.Column(slices.Index(snapshot.Schema.Fields, key), key.Arrow())
	}
	request := reading(ctx, nil)
	request.WithRowAddress = true
	request.Computed = []*expr.Expr{expr.Func("source_row", keys, arrow.PrimitiveTypes.Uint32, table.ProbeColumns)}
	if listed >= 0 {
		request.Condition, request.NoIndex = members.In(keys[listed]), m.NoIndex
	}
	plan, err := query.Prepare(ctx, m.source, request)
	if err != nil {
		return err
	}
	err = plan.Run(ctx).Drain(ctx, func(batch arrow.RecordBatch) error {
		return m.record(ctx, table, nil, column.Values[uint32](batch.Column(1)), column.Values[uint64](batch.Column(0)))
	})
	if err == nil {
		m.noteRepeats(ctx, table, nil)
	}
	return err
}

// record notes what a probe has found for the table's rows at some addresses. Numbers gives, for each row of the
// hash table, its number in the source. It is nil if they are the same.
func (m *matcher) record(ctx context.Context, t *joinkey.Table, numbers []uint64, found []uint32, addresses []uint64,
) error {
	first := slices.IndexFunc(found, func(row uint32) bool { return row != 0 })
	if first < 0 {
		return nil
	}
	sched.Lock(ctx, &m.mutex)
	defer m.mutex.Unlock()
	const mostWaiting = 1 << 14
	waiting := mem.AllocOf[uint64](2 * mostWaiting)[:0] // a row's number in the source, and then its match's address
	defer mem.FreeOf(waiting)
	for i := first; i < len(found); i++ {
		if found[i] == 0 {
			continue
		}
		if m.DeleteUnmatched != nil {
			m.matched.add(addresses[i])
		}
		for next := found[i]; next != 0; next = t.Next[next-1] {
			number := numberOf(numbers, int(next-1))
			if m.Matched == KeepMatched && !column.Bit(m.fresh, int(number)) {
				break // All the rows with this key have been seen.
			}
			column.ClearBit(m.fresh, int(number))
			if m.Matched == KeepMatched {
				continue
			}
			waiting = append(waiting, number, addresses[i])
			if m.Matched == FailOnMatch || next != found[i] && m.condition == nil {
				return cmp.Or(m.store(ctx, waiting), errDoomed)
			}
			if len(waiting) == 2*mostWaiting {
				if err := m.store(ctx, waiting); err != nil {
					return err
				}
				waiting = waiting[:0]
			}
		}
	}
	return m.store(ctx, waiting)
}

func numberOf(numbers []uint64, row int) uint64 {
	if numbers == nil {
		return uint64(row)
	}
	return numbers[row]
}

// store files pairs under their batches of the source.
func (m *matcher) store(ctx context.Context, waiting []uint64) error {
	var stored [pairBytes]byte
	batch := 0
	m.any = m.any || len(waiting) > 0
	return m.pairs.Add(ctx, len(waiting)/2, func(i int) (int, []byte) {
		number := waiting[2*i]
		if number < m.starts[batch] || batch+1 < len(m.starts) && number >= m.starts[batch+1] {
			after, _ := slices.BinarySearch(m.starts, number+1)
			batch = after - 1
		}
		le.PutUint32(stored[:], uint32(number-m.starts[batch]))
		le.PutUint64(stored[4:], waiting[2*i+1])
		return batch, stored[:]
	})
}

// noteRepeats looks among those keys of a hash table that have matched nothing for one that comes again.
func (m *matcher) noteRepeats(ctx context.Context, t *joinkey.Table, numbers []uint64) {
	sched.Lock(ctx, &m.mutex)
	defer m.mutex.Unlock()
	for row, next := range t.Next {
		number := numberOf(numbers, row)
		if next != 0 && column.Bit(m.fresh, int(number)) && (m.repeated == nil || number < *m.repeated) {
			m.repeated = new(number)
		}
	}
}
