package encode

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/bitpack/pack"
	"lance_go/engine/internal/mem"
)

// dictionary holds distinct values, and a code for each slot.
type dictionary struct {
	entries *values
	codes   *values
}

func codesSize(count, distinct int) int {
	return min(4*count, max(count, pack.GroupSize)*bits.Len(uint(max(distinct, 1)-1))/8)
}

// A value of up to 7 bytes is its own key, under its length. A longer one has a hash with this bit set.
const hashedKey = 1 << 63

func keyOf(value []byte) uint64 {
	switch {
	case len(value) > 32:
		return xxh3.Hash(value) | hashedKey
	case len(value) >= 8:
		return shortHash(value) | hashedKey
	case cap(value) >= 8:
		return binary.LittleEndian.Uint64(value[:8])&(1<<(8*len(value)&63)-1) | uint64(len(value))<<56
	}
	var padded [8]byte
	copy(padded[:], value)
	padded[7] = byte(len(value))
	return binary.LittleEndian.Uint64(padded[:])
}

// shortHash takes 8 to 32 bytes as four words, which may overlap.
func shortHash(value []byte) uint64 {
	last := len(value) - 8
	second := min(last, 8)
	high, low := bits.Mul64(wordOf(value)^0xA0761D6478BD642F, wordOf(value[last:])^0xE7037ED1A0B428DB)
	high2, low2 := bits.Mul64(wordOf(value[second:])^0x8EBC6AF09C88C6E3, wordOf(value[last-second:])^0x589965CC75374CC3)
	return high ^ low ^ high2 ^ low2 + uint64(last)
}

// codeTable numbers keys in order of first use, by open addressing.
type codeTable struct {
	arena  *arena
	slots  []codeSlot
	shift  uint
	firsts []uint32 // where each code first occurred
	labels *[labelSlots]label
}

type codeSlot struct {
	key  uint64
	next uint32 // the code plus one, or 0 in a free slot
}

// newCodeTable stays sparse while it is small, since a collision costs a mispredicted branch.
func newCodeTable(a *arena, count, distinct int) *codeTable {
	t := &codeTable{arena: a}
	t.resize(max(3*distinct, min(count, 2048), 16))
	return t
}

func (t *codeTable) resize(least int) {
	old, log := t.slots, bits.Len(uint(least-1))
	t.slots, t.shift = mem.View[codeSlot](t.arena.zeroed(16<<log)), uint(64-log)
	t.firsts = append(allocWords[uint32](t.arena, len(t.slots)/2+1)[:0], t.firsts...) // Enough until the next resize.
	for _, slot := range old {
		if slot.next != 0 {
			at := t.home(slot.key)
			for t.slots[at].next != 0 {
				at = t.after(at)
			}
			t.slots[at] = slot
		}
	}
}

func (t *codeTable) home(key uint64) int { return int(key * 0x9E3779B97F4A7C15 >> (t.shift & 63)) }
func (t *codeTable) after(at int) int    { return (at + 1) & (len(t.slots) - 1) }

// find returns the code of value i of v, which gets a new one if need be. Without v, keys are exact.
func (t *codeTable) find(key uint64, v *values, i int) uint32 {
	at := t.home(key)
	for ; t.slots[at].next != 0; at = t.after(at) {
		if slot := t.slots[at]; slot.key == key && (v == nil || key < hashedKey || bytes.Equal(v.at(i), v.at(int(t.firsts[slot.next-1])))) {
			return slot.next - 1
		}
	}
	t.firsts = append(t.firsts, uint32(i))
	if t.slots[at] = (codeSlot{key, uint32(len(t.firsts))}); 2*len(t.firsts) > len(t.slots) {
		t.resize(4 * len(t.slots))
	}
	return uint32(len(t.firsts) - 1)
}

func (t *codeTable) codeWords(codes []uint32, words []uint64, first int) {
	for i, key := range words[first:][:len(codes)] {
		if slot := &t.slots[t.home(key)]; slot.key == key && slot.next != 0 {
			codes[i] = slot.next - 1
		} else {
			codes[i] = t.find(key, nil, first+i)
		}
	}
}

// codeWides takes values of 128 bits. Most decimals are small, and so can be their own keys.
func (t *codeTable) codeWides(codes []uint32, v *values, first int) {
	for i, value := range mem.View[[2]uint64](v.data)[first:][:len(codes)] {
		key := value[0] + 1<<62
		if key >= hashedKey || value[1] != uint64(int64(value[0])>>63) {
			key = keyOf(v.at(first + i))
		} else if slot := &t.slots[t.home(key)]; slot.key == key && slot.next != 0 {
			codes[i] = slot.next - 1
			continue
		}
		codes[i] = t.find(key, v, first+i)
	}
}

func (t *codeTable) codeStrings(codes []uint32, v *values, first int) {
	offsets, data := v.offsets[first:][:len(codes)+1], v.data
	for i := range codes {
		start := int(offsets[i])
		if length := uint64(offsets[i+1] - offsets[i]); length < 8 && start+8 <= len(data) {
			key := binary.LittleEndian.Uint64(data[start:start+8])&(1<<(8*length&63)-1) | length<<56
			if slot := &t.slots[t.home(key)]; slot.key == key && slot.next != 0 {
				codes[i] = slot.next - 1
				continue
			}
		}
		value := data[start:offsets[i+1]]
		key := keyOf(value)
		if slot := &t.slots[t.home(key)]; slot.key == key && slot.next != 0 {
			if known := t.firsts[slot.next-1]; string(value) == string(data[v.offsets[known]:v.offsets[known+1]]) {
				codes[i] = slot.next - 1
				continue
			}
		}
		codes[i] = t.find(key, v, first+i)
	}
}

// codeRuns is codeStrings for values that mostly equal the one before.
func (t *codeTable) codeRuns(codes []uint32, v *values, first int) {
	offsets, data := v.offsets[first:][:len(codes)+1], v.data
	var last []byte
	for i := range codes {
		if value := data[offsets[i]:offsets[i+1]]; i > 0 && string(value) == string(last) {
			codes[i] = codes[i-1]
		} else {
			codes[i], last = t.find(keyOf(value), v, first+i), value
		}
	}
}

// estimateDistinct extrapolates from how many values of a random sample occur once and twice (Chao and Lin).
// It tends to fall short when some values are much rarer than others.
func (e *encoder) estimateDistinct(v *values, most int) int {
	size := min(v.count, most, max(v.count/4, 64), max((1<<18)*v.count/max(v.size(), 1), 64))
	table, seen := newCodeTable(&e.temp, size, size), make([]uint16, size)
	for i, key := range e.sampleKeys(v, size) {
		seen[table.find(key, nil, i)]++
	}
	var once, twice float64
	for _, times := range seen {
		once, twice = once+float64(count(times == 1)), twice+float64(count(times == 2))
	}
	if size == v.count || once == 0 {
		return len(table.firsts)
	}
	return len(table.firsts) + int(once*once/(2*twice+once*float64(size)/float64(v.count-size)))
}

// sampleKeys draws all slots before it reads any, so that the cache misses overlap.
func (e *encoder) sampleKeys(v *values, size int) []uint64 {
	keys := allocWords[uint64](&e.temp, size)[:0]
	taken, random := e.temp.zeroed(column.BitmapBytes(v.count)), rand.NewPCG(1, 2)
	for len(keys) < size {
		if slot, _ := bits.Mul64(random.Uint64(), uint64(v.count)); !column.Bit(taken, int(slot)) {
			column.SetBit(taken, int(slot))
			keys = append(keys, slot)
		}
	}
	if v.bits == 64 {
		words := mem.View[uint64](v.data)
		for i, slot := range keys {
			keys[i] = words[slot]
		}
		return keys
	}
	for i, slot := range keys {
		keys[i] = keyOf(v.at(int(slot)))
	}
	return keys
}

// buildDictionary gives up, and returns nil, as soon as the number of distinct values no longer pays.
func (e *encoder) buildDictionary(v *values, expected int, pays func(distinct int) bool) *dictionary {
	const stride = 4096
	var scratch, kept arena
	defer scratch.Free()
	defer kept.Free()
	table, codes := newCodeTable(&scratch, v.count, expected), allocWords[uint32](&kept, v.count)
	for start := 0; start < v.count; start += stride {
		switch part := codes[start:min(start+stride, v.count)]; {
		case v.variable() && table.suitsLabels(v):
			table.codeLabels(part, v, start)
		case v.variable() && start > 0 && estimateRuns(codes[start-stride:start]) < stride/4:
			table.codeRuns(part, v, start)
		case v.variable():
			table.codeStrings(part, v, start)
		case v.bits == 64:
			table.codeWords(part, mem.View[uint64](v.data), start)
		default:
			table.codeWides(part, v, start)
		}
		if !pays(len(table.firsts)) {
			return nil
		}
	}
	e.temp.adopt(&kept)
	return &dictionary{entries: e.pick(v, table.firsts), codes: fixedValues(mem.Bytes(codes), v.count, 32)}
}

// pick copies some scalar values of whole bytes.
func (e *encoder) pick(v *values, slots []uint32) *values {
	picked, data := *v, e.temp.buffer(16*len(slots))
	if v.variable() {
		picked.offsets = append(allocWords[uint32](&e.temp, len(slots)+1)[:0], 0)
	}
	for _, slot := range slots {
		data.write(v.at(int(slot)))
		if v.variable() {
			picked.offsets = append(picked.offsets, uint32(data.size()))
		}
	}
	picked.count, picked.data = len(slots), data.bytes
	return &picked
}
