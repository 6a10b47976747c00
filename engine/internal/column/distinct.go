package column

import (
	"bytes"

	"github.com/zeebo/xxh3"
)

// Distinct numbers byte strings in order of first use. Its zero value is empty. Unlike a map, it allocates
// nothing for each string, and gives the collector nothing to follow.
type Distinct struct {
	slots []uint64 // the top half of a hash over the number plus one, or 0 where free
	data  []byte
	ends  []int
}

// Number returns the number of a value, and whether that was new. It keeps a copy.
func (d *Distinct) Number(value []byte) (number uint32, added bool) {
	if 2*len(d.ends) >= len(d.slots) {
		d.grow()
	}
	tag := xxh3.Hash(value) >> 32
	at := d.wrap(tag)
	for ; d.slots[at] != 0; at = d.wrap(at + 1) {
		if known := uint32(d.slots[at]); d.slots[at]>>32 == tag && bytes.Equal(value, d.data[d.ends[known-1]:d.ends[known]]) {
			return known - 1, false
		}
	}
	number = uint32(len(d.ends) - 1)
	d.slots[at] = tag<<32 | uint64(number+1)
	d.data = append(d.data, value...)
	d.ends = append(d.ends, len(d.data))
	return number, true
}

func (d *Distinct) wrap(at uint64) uint64 { return at & uint64(len(d.slots)-1) }

func (d *Distinct) grow() {
	if d.ends == nil {
		d.ends = []int{0}
	}
	old := d.slots
	d.slots = make([]uint64, max(4*len(old), 64))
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
