package analysis

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"lance_go/engine/internal/mem"
)

// Dropped is the number of a word that gives no token.
const Dropped = math.MaxUint32

// Encoder turns texts into token numbers, for one goroutine. It remembers the words that it has met,
// so that nearly every word costs one look into a table and no filter.
type Encoder struct {
	analyzer *Analyzer
	number   func(token []byte) uint32
	words
	misses  []uint32
	buffers filterBuffers
	joined  []byte

	short     []shortWord // from mem; open addressing, at most half full
	shortUsed int
	long      map[string]uint32
}

// shortWord holds the complement of a word of up to shortLength bytes, padded with zeros. UTF-8 has no 0xFF,
// so only the empty word looks like a free slot.
type shortWord struct {
	head   uint64
	tail   uint32
	number uint32 // plus 2, so that 0 marks a free slot and Dropped is 1
}

// Past the limits, which keep the memory of a cache to a few megabytes, it starts afresh.
const (
	shortLength   = 12
	minShortSlots = 1 << 10
	maxShortSlots = 1 << 19
	maxLongWords  = 1 << 17
	maxLongLength = 64
)

// paddings has, for each length, ones in the bytes past it.
var paddings = func() (table [shortLength + 1]shortWord) {
	for length := range table {
		table[length] = shortWord{head: math.MaxUint64 << (8 * length), tail: math.MaxUint32 << (8 * max(length-8, 0))}
	}
	return table
}()

// NewEncoder returns an encoder that asks number, which must not keep its argument, for the number of
// a token. The answer must be the same each time, and below Dropped-1. Close the encoder when done.
func (a *Analyzer) NewEncoder(number func(token []byte) uint32) *Encoder {
	return &Encoder{analyzer: a, number: number, short: newSlots(minShortSlots), long: map[string]uint32{}}
}

func newSlots(count int) []shortWord {
	return mem.View[shortWord](mem.Zeroed(count * int(unsafe.Sizeof(shortWord{}))))
}

// Close frees the encoder's memory.
func (e *Encoder) Close() {
	mem.Free(mem.Bytes(e.short))
	e.short = nil
}

// Encode appends a number for each word of text, which must be under 4 GiB.
func (e *Encoder) Encode(numbers []uint32, text []byte) []uint32 {
	e.analyzer.split(&e.words, text)
	start, count := len(numbers), e.len()
	numbers = slices.Grow(numbers, count)[:start+count]
	e.misses = slices.Grow(e.misses[:0], count)[:count]
	out := numbers[start:]
	for _, i := range e.misses[:e.lookUp(text[:cap(text)], out)] {
		out[i] = e.numberOf(text[e.bounds[2*i]:e.bounds[2*i+1]])
	}
	return numbers
}

// Positions returns that of each word of the last text, or none if it is the word's place among them.
func (e *Encoder) Positions() []uint32 { return e.positions }

// lookUp numbers the short words that are in their first slot, lists the others in e.misses, and returns how
// many those are. No branch depends on the table, so that many of its cache misses overlap.
func (e *Encoder) lookUp(buffer []byte, out []uint32) (missed int) {
	table, bounds, misses := e.short, e.bounds, e.misses
	for i := range out {
		start := int(bounds[2*i])
		length := uint(bounds[2*i+1]) - uint(start)
		misses[missed] = uint32(i)
		if length-1 >= shortLength || start+shortLength > len(buffer) {
			missed++
			continue
		}
		key := shortKey((*[shortLength]byte)(buffer[start:]), length)
		slot := &table[key.hash()&(len(table)-1)]
		out[i] = slot.number - 2
		step := 0
		if (slot.head^key.head)|uint64(slot.tail^key.tail) != 0 {
			step = 1
		}
		missed += step
	}
	return missed
}

func shortKey(bytes *[shortLength]byte, length uint) shortWord {
	return shortWord{
		head: ^(binary.LittleEndian.Uint64(bytes[:]) | paddings[length].head),
		tail: ^(binary.LittleEndian.Uint32(bytes[8:]) | paddings[length].tail),
	}
}

func (w shortWord) hash() int {
	return int((w.head ^ w.head>>29 + uint64(w.tail)<<7) * 0x9E3779B97F4A7C15 >> 40)
}

// findSlot returns the slot that holds key, or the free one where it belongs.
func findSlot(table []shortWord, key shortWord) *shortWord {
	for at := key.hash(); ; at++ {
		if slot := &table[at&(len(table)-1)]; slot.head == key.head && slot.tail == key.tail || slot.number == 0 {
			return slot
		}
	}
}

func (e *Encoder) numberOf(word []byte) uint32 {
	switch {
	case len(word) <= shortLength:
		return e.numberOfShort(word)
	case len(word) > maxLongLength:
		return e.analyse(word)
	}
	number, known := e.long[string(word)]
	if !known {
		if len(e.long) == maxLongWords {
			clear(e.long)
		}
		number = e.analyse(word)
		e.long[string(word)] = number
	}
	return number
}

func (e *Encoder) numberOfShort(word []byte) uint32 {
	if 2*e.shortUsed >= len(e.short) {
		e.makeRoom()
	}
	var bytes [shortLength]byte
	copy(bytes[:], word)
	key := shortKey(&bytes, uint(len(word)))
	slot := findSlot(e.short, key)
	if slot.number == 0 {
		key.number = e.analyse(word) + 2
		*slot = key
		e.shortUsed++
	}
	// Trading places with the word in the first slot leaves the more frequent one there most of the time.
	first := &e.short[key.hash()&(len(e.short)-1)]
	*first, *slot = *slot, *first
	return first.number - 2
}

func (e *Encoder) makeRoom() {
	old := e.short
	if len(old) == maxShortSlots {
		clear(old)
		e.shortUsed = 0
		return
	}
	e.short = newSlots(2 * len(old))
	defer mem.Free(mem.Bytes(old))
	for _, word := range old {
		if word.number != 0 {
			*findSlot(e.short, word) = word
		}
	}
}

func (e *Encoder) analyse(word []byte) uint32 {
	if token, kept := e.analyzer.filter(word, &e.buffers); kept {
		return e.number(token)
	}
	return Dropped
}
