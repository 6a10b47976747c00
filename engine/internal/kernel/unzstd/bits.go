package unzstd

import (
	"encoding/binary"
	"math/bits"
)

// stream is the bits of a frame that are read from `at` down to `start`, a word at a time. The headers before any
// stream are longer than a word, so no load starts before the frame.
type stream struct{ start, at int }

// streamOf finds the bit that marks the end of data[start:end].
func streamOf(data []byte, start, end int) (_ stream, ok bool) {
	if start >= end || end > len(data) || data[end-1] == 0 {
		return stream{}, false
	}
	return stream{8 * start, 8*(end-1) + bits.Len8(data[end-1]) - 1}, true
}

// below returns a word that has at its top the 57 bits below a position.
func below(data []byte, at int) uint64 {
	end := (at + 7) >> 3
	return binary.LittleEndian.Uint64(data[end-8:end]) << (-at & 7)
}

// take splits so many bits off the top of a word.
func take(word uint64, count uint8) (value uint32, rest uint64) {
	return uint32(word >> 1 >> (^count & 63)), word << (count & 63)
}
