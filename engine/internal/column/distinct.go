package column

import (
	"bytes"

	"github.com/zeebo/xxh3"

	"lance_go/engine/internal/mem"
)

// Distinct numbers byte strings in order of first use, in pooled memory. Its zero value is empty. Free it when done.
type Distinct struct {
	slots   []uint64 // the top half of a hash over the number plus one, or 0 where free
	records []byte   // each value's bytes, end to end
	ends    []byte   // of uint64: 0, and then where each record ends
	count   uint32
	fetched uint64 // keeps the compiler from dropping the loads that warm the cache
}

// So many look-ups wait for memory together.
const distinctGroup = 64

// Number fills out with the numbers of as many values. appendValue adds value i to some bytes. added is told of each
// value that is new, in order.
func (d *Distinct) Number(out []uint32, appendValue func(to []byte, i int) []byte, added func(i int)) {
	var (
		group []byte
		ends  [distinctGroup + 1]int
		tags  [distinctGroup]uint64
	)
	for first := 0; first < len(out); first += distinctGroup {
		size := min(distinctGroup, len(out)-first)
		d.makeRoom(size)
		group = group[:0]
		for i := range size {
			group = appendValue(group, first+i)
			ends[i+1], tags[i] = len(group), xxh3.Hash(group[ends[i]:])>>32
		}
		d.fetch(tags[:size])
		for i, tag := range tags[:size] {
			next := d.count
			out[first+i] = d.find(tag, group[ends[i]:ends[i+1]])
			if d.count > next {
				added(first + i)
			}
		}
	}
}

// fetch loads what find will most likely read, one step for all tags at a time.
func (d *Distinct) fetch(tags []uint64) {
	var likely [distinctGroup]uint64
	ends, records := mem.View[uint64](d.ends), d.records[:len(d.records)+1]
	for i, tag := range tags {
		likely[i] = d.slots[d.wrap(tag)]
	}
	for i, slot := range likely[:len(tags)] {
		likely[i] = ends[uint32(slot)]
	}
	for _, end := range likely[:len(tags)] {
		d.fetched += uint64(records[end])
	}
}

func (d *Distinct) find(tag uint64, value []byte) uint32 {
	ends, at := mem.View[uint64](d.ends), d.wrap(tag)
	for ; d.slots[at] != 0; at = d.wrap(at + 1) {
		if past := uint32(d.slots[at]); d.slots[at]>>32 == tag && bytes.Equal(value, d.records[ends[past-1]:ends[past]]) {
			return past - 1
		}
	}
	d.count++
	d.slots[at] = tag<<32 | uint64(d.count)
	d.records = mem.AppendShort(mem.Reserve(d.records, len(value)), value)
	d.ends = mem.Extend(d.ends, 8)
	mem.View[uint64](d.ends)[d.count] = uint64(len(d.records))
	return d.count - 1
}

func (d *Distinct) wrap(at uint64) uint64 { return at & uint64(len(d.slots)-1) }

// makeRoom keeps the slots under half full, even with a group of new values.
func (d *Distinct) makeRoom(values int) {
	if 2*(int(d.count)+values) <= len(d.slots) {
		return
	}
	if d.slots == nil {
		d.ends, d.records = mem.Zeroed(8), mem.Alloc(0)
	}
	old := d.slots
	d.slots = mem.View[uint64](mem.Zeroed(8 * max(4*len(old), 4*distinctGroup)))
	defer mem.FreeOf(old)
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		at := d.wrap(slot >> 32)
		for d.slots[at] != 0 {
			at = d.wrap(at + 1)
		}
		d.slots[at] = slot
	}
}

// Free returns the memory.
func (d *Distinct) Free() {
	mem.FreeOf(d.slots)
	mem.Free(d.records)
	mem.Free(d.ends)
	*d = Distinct{}
}
