// Package fsst expands text that a table of up to 255 short symbols has compressed.
package fsst

import (
	"encoding/binary"
	"sync"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/cpu"
)

const (
	longestSymbol = 8
	escape        = 255 // the next byte stands for itself
	magic         = 0x46535354
	block         = 32 // codes that the assembly takes at once. It reads a block ahead.
	wideBlock     = 64 // and with AVX-512
	// Fewer codes than this touch less of the table by their symbols than by its planes.
	leastWideCodes = 128
)

// Table maps codes to symbols. The assembly knows this layout.
type Table struct {
	// symbols has each code's, and then each byte for when it stands for itself.
	symbols [2 * 256]uint64
	// steps is the lengths for byte shuffles, in rows of 16. Each byte has the length of a code below 128
	// and, in its high half, of that code plus 128. Each row is XORed with the one before.
	steps   [128]uint8
	lengths [256]uint8

	planes     *planes // made when first needed
	makePlanes sync.Once
}

// planes holds the symbols' first bytes, their second bytes and so on, and last their lengths.
type planes [longestSymbol + 1][256]uint8

func (t *Table) transpose() {
	t.planes = &planes{longestSymbol: t.lengths}
	for code, symbol := range t.symbols[:256] {
		for i := range t.lengths[code] {
			t.planes[i][code] = byte(symbol >> (8 * i))
		}
	}
}

// ParseTable reads a stored table. It returns nil if the table says that the values are not compressed.
//
//	u8 count | 2 unused | u8 enabled | u32 magic | count * 8-byte symbol | count * u8 length
func ParseTable(stored []byte) (*Table, error) {
	if len(stored) < 8 || binary.LittleEndian.Uint32(stored[4:]) != magic || len(stored) < 8+9*int(stored[0]) {
		return nil, errs.Corrupt.Errorf("bad FSST table")
	}
	if stored[3]&1 == 0 {
		return nil, nil
	}
	table, count := Table{}, int(stored[0])
	for code, length := range stored[8+8*count:][:count] {
		if length > longestSymbol {
			return nil, errs.Corrupt.Errorf("an FSST symbol of %d bytes", length)
		}
		table.symbols[code], table.lengths[code] = binary.LittleEndian.Uint64(stored[8+8*code:]), length
	}
	for value := range 256 {
		table.symbols[256+value] = uint64(value)
	}
	for code := range table.steps {
		both := table.lengths[code] | table.lengths[code+128]<<4
		if table.steps[code] ^= both; code+16 < len(table.steps) {
			table.steps[code+16] = both
		}
	}
	return &table, nil
}

// Room is how many bytes Expand may write for so many codes.
func Room(codes int) int { return longestSymbol * (codes + block) }

// Marks is how many marks Expand may write for so many codes.
func Marks(codes int) int { return codes + wideBlock + 1 }

// Expand appends the text of codes to out, which must have Room and stay under 4 GiB. Marks[i] becomes
// out's length before code i, for i up to len(codes): so one call expands many values, and no branch
// depends on where they end.
func (t *Table) Expand(out, codes []byte, marks []uint32) []byte {
	at, room := uint32(len(out)), out[:len(out)+Room(len(codes))]
	marks = marks[:Marks(len(codes))]
	if cpu.AVX512 && len(codes) >= leastWideCodes {
		t.makePlanes.Do(t.transpose)
		marks[len(codes)] = expandWide(&t.planes[0][0], &room[0], at, &codes[0], len(codes), &marks[0])
		return out[:marks[len(codes)]]
	}
	if blocks := (len(codes) + block - 1) / block; cpu.AVX2 && blocks > 0 && cap(codes) >= (blocks+1)*block {
		end, misled := expandBlocks(&t.symbols[0], &room[0], at, &codes[0], blocks, &marks[0])
		marks[blocks*block] = end
		if !misled { // An escaped 255 would do that, but no UTF-8 text has that byte.
			return out[:marks[len(codes)]]
		}
	}
	marks[len(codes)] = t.expandInGo(room, at, codes, marks)
	return out[:marks[len(codes)]]
}

func (t *Table) expandInGo(out []byte, at uint32, codes []byte, marks []uint32) uint32 {
	escaped := false
	for i, code := range codes {
		marks[i] = at
		symbol, length := t.symbols[code], uint32(t.lengths[code])
		if escaped {
			symbol, length = uint64(code), 1
		}
		binary.LittleEndian.PutUint64(out[at:], symbol)
		at, escaped = at+length, !escaped && code == escape
	}
	return at
}

// WholeCodes returns how many leading codes can be expanded apart from the rest: `most` or one fewer, if not all.
func WholeCodes(codes []byte, most int) int {
	if len(codes) <= most {
		return len(codes)
	}
	first := most // of the last bytes of 255, which are escapes and their bytes in turn
	for first > 0 && codes[first-1] == escape {
		first--
	}
	return most - (most-first)%2
}
