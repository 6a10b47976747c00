package text

import (
	"bytes"
	"context"
	"strings"

	"github.com/zeebo/xxh3"

	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/spill"
)

// vocabulary numbers tokens in the order in which they come, from 1. It lies in blocks from mem, so the garbage
// collector has nothing to follow.
type vocabulary struct {
	ends  []uint64 // of each token in bytes, after a 0
	bytes []byte
	slots []uint64 // | u32 hash | u32 number |, by open addressing and at most half full
}

func newVocabulary() vocabulary {
	const firstSlots = 1 << 8
	return vocabulary{ends: append(mem.AllocOf[uint64](1)[:0], 0), slots: mem.View[uint64](mem.Zeroed(8 * firstSlots))}
}

func (v *vocabulary) len() int { return len(v.ends) - 1 }

func (v *vocabulary) at(number uint32) []byte { return v.bytes[v.ends[number-1]:v.ends[number]] }

// find returns a token's number, or else 0 and what add needs.
func (v *vocabulary) find(token []byte) (number uint32, free *uint64, hash uint64) {
	hash = xxh3.Hash(token) >> 32
	for at := hash; ; at++ {
		switch slot := &v.slots[at&uint64(len(v.slots)-1)]; {
		case *slot == 0:
			return 0, slot, hash
		case *slot>>32 == hash && bytes.Equal(v.at(uint32(*slot)), token):
			return uint32(*slot), nil, hash
		}
	}
}

func (v *vocabulary) add(token []byte, free *uint64, hash uint64) (number uint32) {
	number, *free = uint32(len(v.ends)), hash<<32|uint64(len(v.ends))
	v.bytes = append(mem.Reserve(v.bytes, len(token)), token...)
	v.ends = append(mem.View[uint64](mem.Reserve(mem.Bytes(v.ends), 8)), uint64(len(v.bytes)))
	if 2*len(v.ends) > len(v.slots) {
		v.grow()
	}
	return number
}

func (v *vocabulary) grow() {
	slots := mem.View[uint64](mem.Zeroed(16 * len(v.slots)))
	mask := uint64(len(slots) - 1)
	for _, slot := range v.slots {
		if slot == 0 {
			continue
		}
		at := slot >> 32 & mask
		for slots[at] != 0 {
			at = (at + 1) & mask
		}
		slots[at] = slot
	}
	v.freeSlots()
	v.slots = slots
}

func (v *vocabulary) freeSlots() {
	mem.FreeOf(v.slots)
	v.slots = nil
}

func (v *vocabulary) free() {
	v.freeSlots()
	mem.FreeOf(v.ends)
	mem.Free(v.bytes)
	*v = vocabulary{}
}

// sorted returns the tokens in ascending order, on the Go heap, and the number of each less 1.
func (v *vocabulary) sorted(ctx context.Context) (tokens []string, order []uint32, err error) {
	order, err = spill.OrderTexts(ctx, v.ends, v.bytes)
	var all strings.Builder
	all.Grow(len(v.bytes))
	tokens = make([]string, len(order))
	for i, place := range order {
		start := all.Len()
		all.Write(v.at(place + 1))
		tokens[i] = all.String()[start:]
	}
	return tokens, order, err
}
