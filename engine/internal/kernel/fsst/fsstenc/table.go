// Package fsstenc finds a table of short symbols for some text, and compresses text with it.
// Package fsst expands the result.
package fsstenc

import (
	"bytes"
	"encoding/binary"
	"sync"
)

const (
	maxSymbols  = 254
	maxLength   = 8
	escape      = 255 // the next byte stands for itself
	separator   = 254 // no UTF-8 has this byte, no symbol may, and it is its own code
	hashBits    = 11
	hashFactor  = 0x9E3779 << 8 // its low byte is clear, so only a word's first three bytes count
	storedBytes = 2312
	magic       = 0x46535354
)

// symbol is 1 to 8 bytes, the first one lowest. One of several bytes never ends in a zero, so that the
// encoder can pad a value with zeros and need not compare lengths.
type symbol struct {
	bytes  uint64
	length int
}

func (s symbol) holdsSeparator() bool {
	var spelt [maxLength]byte
	binary.LittleEndian.PutUint64(spelt[:], s.bytes)
	return bytes.IndexByte(spelt[:], separator) >= 0
}

// step is what to do about a match:
//
//	u8 code | u8 literal, kept after an escape | u8 bytes written | u8 bytes read
type step uint32

func (s step) written() int { return int(s >> 16 & 3) }
func (s step) read() int    { return int(s >> 24) }

// lookup finds the symbol at the start of a word without a branch. The assembly knows this layout.
type lookup struct {
	// Symbols of three bytes or more, at most one for each hash.
	longBytes [1 << hashBits]uint64
	longMasks [1 << hashBits]uint64
	longSteps [1 << hashBits]step
	// What to do otherwise, by the first two bytes.
	shortSteps [1 << 16]step
}

func hash(word uint64) uint32 { return uint32(word) * hashFactor >> (32 - hashBits) }

func (l *lookup) match(word uint64) step {
	slot := hash(word)
	found, long := l.shortSteps[uint16(word)], l.longSteps[slot]
	if (word^l.longBytes[slot])&l.longMasks[slot] == 0 {
		found = long
	}
	return found
}

// matchData is match for bytes among which the separator is one like any other.
func (l *lookup) matchData(word uint64) step {
	if byte(word) == separator {
		return escaped(separator)
	}
	return l.match(word)
}

func escaped(literal step) step { return escape | literal<<8 | 2<<16 | 1<<24 }

// Table is a set of symbols. Many goroutines may encode with one.
type Table struct {
	lookup
	symbols []symbol
}

var tables = sync.Pool{New: func() any { return new(Table) }}

// Release lets a later Train reuse the table's memory.
func (t *Table) Release() { tables.Put(t) }

// fill makes the table of the first candidates that find room.
func (t *Table) fill(candidates []symbol) {
	for slot := range t.longBytes {
		// A free slot matches only a word that never hashes to it.
		t.longBytes[slot], t.longMasks[slot], t.longSteps[slot] = 0, ^uint64(0), 0
	}
	t.longBytes[hash(0)] = 1
	for literal := range step(256) {
		t.shortSteps[literal] = escaped(literal)
	}
	t.shortSteps[separator] = stepOf(separator, 1)
	t.symbols = t.symbols[:0]
	for _, c := range candidates {
		if len(t.symbols) == maxSymbols {
			break
		}
		switch slot := hash(c.bytes); {
		case c.holdsSeparator():
			continue
		case c.length == 1:
			t.shortSteps[c.bytes] = stepOf(len(t.symbols), 1)
		case c.length == 2:
		case t.longSteps[slot] != 0:
			continue
		default:
			t.longBytes[slot], t.longMasks[slot] = c.bytes, 1<<(8*c.length)-1
			t.longSteps[slot] = stepOf(len(t.symbols), c.length)
		}
		t.symbols = append(t.symbols, c)
	}
	for filled := 256; filled < len(t.shortSteps); filled *= 2 {
		copy(t.shortSteps[filled:], t.shortSteps[:filled])
	}
	for code, s := range t.symbols {
		if s.length == 2 {
			t.shortSteps[s.bytes] = stepOf(code, 2)
		}
	}
}

func stepOf(code, length int) step { return step(code | 1<<16 | length<<24) }

// Stored returns the table as files hold it.
//
//	u8 count | 2 unused | u8 enabled | u32 magic | count * 8-byte symbol | count * u8 length | zeros
func (t *Table) Stored() []byte {
	stored := append(make([]byte, 0, storedBytes), byte(len(t.symbols)), 0, 0, 1)
	stored = binary.LittleEndian.AppendUint32(stored, magic)
	for _, s := range t.symbols {
		stored = binary.LittleEndian.AppendUint64(stored, s.bytes)
	}
	for _, s := range t.symbols {
		stored = append(stored, byte(s.length))
	}
	return stored[:storedBytes]
}

// wordAt returns up to 8 bytes of text[at:end], padded with zeros.
func wordAt(text []byte, at, end int) uint64 {
	if at+8 <= len(text) {
		return binary.LittleEndian.Uint64(text[at:]) & (^uint64(0) >> (8 * (8 - min(end-at, 8)) & 63))
	}
	var padded [8]byte
	copy(padded[:], text[at:end])
	return binary.LittleEndian.Uint64(padded[:])
}
