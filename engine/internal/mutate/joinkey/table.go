package joinkey

import (
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/mem"
)

// Table finds the rows of a list by key. It numbers them from 1, so that 0 is none.
type Table struct {
	*List
	Next []uint32 // for each row, the next with its key
	// slots has the first row of each distinct key, by open addressing. The bits above the row's have more of its hash.
	slots   []uint32
	rowMask uint32
	// sieve is a Bloom filter of 16 bits a key or more. It stays in the cache, and turns away 99 misses in 100.
	sieve      []uint64
	slotShift  uint8
	sieveShift uint8
}

const (
	// RowBytes is what a table takes for each row besides its key, at most.
	RowBytes = 40
	// So many rows go through each stage together, so that their cache misses overlap.
	groupRows = 256
)

// Scatter spreads a word of a list over all bits.
func Scatter(word uint64) uint64 { return (word ^ word>>32) * 0x9E3779B97F4A7C15 }

// NewTable borrows a list. Free the table when done.
func NewTable(keys *List) *Table {
	rows := len(keys.Words)
	size := bits.Len(uint(2*rows + 64))
	t := &Table{List: keys, rowMask: 1<<bits.Len(uint(rows)) - 1}
	t.slotShift, t.sieveShift = uint8(64-size), uint8(64-size+3)
	t.slots, t.Next = mem.View[uint32](mem.Zeroed(4<<size)), mem.View[uint32](mem.Zeroed(4*rows))
	t.sieve = mem.View[uint64](mem.Zeroed(1 << size))
	for end := rows; end > 0; end -= groupRows {
		start := max(end-groupRows, 0)
		t.fetch(keys.Words[start:end])
		for row := end - 1; row >= start; row-- {
			if column.Bit(keys.Present, row) {
				slot, tag := t.slotOf(keys, row)
				t.Next[row], *slot = *slot&t.rowMask, tag|uint32(row+1)
				at, mask := sieveBits(keys.Words[row], t.sieveShift)
				t.sieve[at] |= mask
			}
		}
	}
	return t
}

// fetch brings the slots of some words into the cache.
//
//go:noinline
//nolint:unparam // Without the result, the compiler would drop the loads.
func (t *Table) fetch(words []uint64) (unused uint64) {
	for _, word := range words {
		hash := Scatter(word)
		unused += uint64(t.slots[hash>>(t.slotShift&63)]) + t.sieve[hash>>(t.sieveShift&63)]
	}
	return unused
}

// home returns where a word's search starts, and the bits that its slot has above the row's.
func (t *Table) home(word uint64) (at uint64, tag uint32) {
	hash := Scatter(word)
	return hash >> (t.slotShift & 63), uint32(hash<<((64-t.slotShift)&63)>>32) &^ t.rowMask
}

// slotOf returns the slot that has a key, or the empty one where it would go.
func (t *Table) slotOf(keys *List, row int) (_ *uint32, tag uint32) {
	at, tag := t.home(keys.Words[row])
	for ; ; at = (at + 1) & uint64(len(t.slots)-1) {
		slot := t.slots[at]
		if slot == 0 || slot&^t.rowMask == tag && t.equal(int(slot&t.rowMask)-1, keys, row) {
			return &t.slots[at], tag
		}
	}
}

// sieveBits returns the word of the sieve for a key, and the two bits that it has there.
func sieveBits(word uint64, shift uint8) (at, mask uint64) {
	hash := Scatter(word)
	return hash >> (shift & 63), 1<<(hash>>26&63) | 1<<(hash>>32&63)
}

// Probe returns, in a block from mem, the table's first row with each of some keys.
func (t *Table) Probe(keys *List) []uint32 {
	found := mem.View[uint32](mem.Zeroed(4 * len(keys.Words)))
	var room [2*groupRows + 1]uint32
	for start := 0; start < len(found); {
		rows := room[:0]
		for ; len(rows) < groupRows && start < len(found); start += groupRows {
			rows = t.sift(rows, keys.Words[start:min(start+groupRows, len(found))], start)
		}
		t.confirm(keys, t.guess(keys, rows, found), found)
	}
	return found
}

// sift appends the rows, counted from one on, whose words pass the sieve.
func (t *Table) sift(rows []uint32, words []uint64, first int) []uint32 {
	room, count, sieve, shift := rows[:cap(rows)], len(rows), t.sieve, t.sieveShift
	for i, word := range words {
		at, mask := sieveBits(word, shift)
		_, passes := bits.Sub64(mask&^sieve[at], 1, 0)
		room[count] = uint32(first + i)
		count += int(passes)
	}
	return room[:count]
}

// guess finds for some rows the first slot that has their tag, and returns the rows that have one.
func (t *Table) guess(keys *List, rows, found []uint32) []uint32 {
	for _, row := range rows {
		at, _ := t.home(keys.Words[row])
		found[row] = t.slots[at]
	}
	guessed := rows[:0]
	for _, row := range rows {
		at, tag := t.home(keys.Words[row])
		slot := found[row]
		for slot != 0 && slot&^t.rowMask != tag {
			at = (at + 1) & uint64(len(t.slots)-1)
			slot = t.slots[at]
		}
		found[row] = 0
		if slot != 0 && column.Bit(keys.Present, int(row)) {
			found[row], guessed = slot&t.rowMask, append(guessed, row)
		}
	}
	return guessed
}

// confirm compares the keys of some rows with those of their guesses, and searches on where they differ.
func (t *Table) confirm(keys *List, rows, found []uint32) {
	check := func(own, theirs *part) {
		for _, row := range rows {
			if held := found[row]; held != 0 && !own.equal(int(held-1), theirs, int(row)) {
				slot, _ := t.slotOf(keys, int(row))
				found[row] = *slot & t.rowMask
			}
		}
	}
	if len(t.parts) == 0 {
		check(&part{words: t.Words}, &part{words: keys.Words})
	}
	for i := 0; i < len(t.parts) && len(rows) > 0; i++ {
		check(&t.parts[i], &keys.parts[i])
	}
}

// ProbeColumns is Probe as a function of an expression.
func (t *Table) ProbeColumns(columns []arrow.Array) (arrow.Array, error) {
	var keys List
	defer keys.Free()
	if err := keys.Add(columns); err != nil {
		return nil, err
	}
	found := column.Parts{Type: arrow.PrimitiveTypes.Uint32, Rows: len(keys.Words), Values: mem.Bytes(t.Probe(&keys))}
	return found.Array(), nil
}

// Free leaves the list alone.
func (t *Table) Free() {
	mem.FreeOf(t.slots)
	mem.FreeOf(t.Next)
	mem.FreeOf(t.sieve)
}
