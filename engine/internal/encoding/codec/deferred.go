package codec

import (
	"context"
	"slices"

	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
)

// Deferred is a Value for strings or bytes that are each compressed. Append only notes them. So Finish knows
// their size before it spends any work on them, and can share that work among cores.
type Deferred struct {
	scheme  Scheme
	pending []pendingValue
	steps   []step
}

// step is some of the pending values.
type step struct{ start, end, work int }

type pendingValue struct {
	slot, size int
	body       []byte
	scheme     Scheme
}

const (
	// Setting out to decompress a value costs as much as this many of its bytes.
	setupBytes = 1 << 10
	// A step takes about 100 µs.
	stepBytes = 64 << 10
)

// CanDefer reports whether a Deferred can stand for a decoder.
func CanDefer(decoder Value) bool {
	compressed, ok := decoder.(compressedValue)
	return ok && IsPlainVariable(compressed.inner)
}

// As makes it stand for such a decoder. Until Finish, nothing else may add bytes to the builder.
func (d *Deferred) As(decoder Value) Value {
	d.scheme = decoder.(compressedValue).scheme
	return d
}

// Append keeps the stored bytes until Finish.
func (d *Deferred) Append(dst *values.Builder, stored []byte) error {
	size, body, err := d.scheme.rawSize(stored)
	if err != nil { // It may be of the early kind, which states no size.
		raw, err := d.scheme.Decompress(stored)
		if err != nil {
			return err
		}
		size, body = len(raw), stored
		mem.Free(raw)
	}
	d.pending = append(d.pending, pendingValue{dst.Count, size, body, d.scheme})
	dst.AppendBlank(1)
	return nil
}

// Reset forgets the values, and keeps the room.
func (d *Deferred) Reset() {
	clear(d.pending)
	d.pending, d.steps = d.pending[:0], d.steps[:0]
}

// Finish fills in the values. It reports whether they took real work, and were not just copied.
func (d *Deferred) Finish(ctx context.Context, dst *values.Builder) (costly bool, err error) {
	if len(d.pending) == 0 {
		return false, nil
	}
	defer d.Reset()
	total, open := 0, step{}
	for i, value := range d.pending {
		total, open.end = total+value.size, i+1
		if value.size > len(value.body) {
			open.work += value.size + setupBytes
		}
		if open.work >= stepBytes || open.end == len(d.pending) {
			d.steps, costly, open = append(d.steps, open), costly || open.work >= stepBytes, step{start: open.end}
		}
	}
	// One value may outweigh all the others, so the cores end together only if it starts first.
	slices.SortStableFunc(d.steps, func(a, b step) int { return b.work/(2*stepBytes) - a.work/(2*stepBytes) })
	if err := dst.Reserve(total); err != nil {
		return false, err
	}
	offsets, end, next := dst.Offsets(), len(dst.Data), d.pending
	for slot := next[0].slot; slot < dst.Count; slot++ {
		if len(next) > 0 && next[0].slot == slot {
			end, next = end+next[0].size, next[1:]
		}
		offsets[slot+1] = uint32(end)
	}
	dst.Data = dst.Data[:end]
	return costly, sched.Each(ctx, len(d.steps), func(_ context.Context, i int) error {
		return d.fill(dst.Data, offsets, d.steps[i])
	})
}

func (d *Deferred) fill(data []byte, offsets []uint32, s step) error {
	some := d.pending[s.start:s.end]
	if s.end < len(d.pending) { // The room that follows is another core's.
		end := offsets[some[len(some)-1].slot+1]
		data = data[:end:end]
	}
	for _, value := range some {
		if err := value.scheme.fill(data[offsets[value.slot]:][:value.size], value.body); err != nil {
			return err
		}
	}
	return nil
}
