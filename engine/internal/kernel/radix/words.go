package radix

import (
	"unsafe"

	"lance_go/engine/internal/kernel/cpu"
)

// turnsFor returns how many vectors the assembly takes of so many bytes. It cannot be preempted, so that is bounded.
func turnsFor(bytes int) int {
	const fewest, most = 4, 1 << 15
	if !cpu.AVX2 || bytes/32 < fewest {
		return 0
	}
	return min(bytes/32, most)
}

// Count fills out with first, first+1, and so on. They must not wrap around.
func Count[T uint32 | uint64](out []T, first T) {
	size := int(unsafe.Sizeof(first))
	each, step := 32/size, uint64(4)
	if size == 4 {
		step = 8<<32 | 8
	}
	for turns := turnsFor(len(out) * size); turns > 0; turns = turnsFor(len(out) * size) {
		for i := range out[:each] {
			out[i] = first + T(i)
		}
		start := (*[32]byte)(unsafe.Pointer(&out[0]))
		countVectors(&start[0], turns, start, step)
		out, first = out[turns*each:], first+T(turns*each)
	}
	for i := range out {
		out[i] = first + T(i)
	}
}

// Flip copies words with some of their bits inverted. It may work in place.
func Flip(out, words []uint64, bits uint64) {
	out = out[:len(words)]
	for turns := turnsFor(8 * len(out)); turns > 0; turns = turnsFor(8 * len(out)) {
		flipVectors(&out[0], &words[0], turns, bits)
		out, words = out[4*turns:], words[4*turns:]
	}
	for i, word := range words {
		out[i] = word ^ bits
	}
}

// Join sets each high word to (high - base) << shift | (low - least).
func Join(highs, lows []uint64, base, shift, least uint64) {
	highs = highs[:len(lows)]
	for turns := turnsFor(8 * len(lows)); turns > 0; turns = turnsFor(8 * len(lows)) {
		joinVectors(&highs[0], &lows[0], turns, base, shift&63, least)
		highs, lows = highs[4*turns:], lows[4*turns:]
	}
	for i, low := range lows {
		highs[i] = (highs[i]-base)<<(shift&63) | (low - least)
	}
}

// Place sets each word to (word - least) >> dropped << shift | its place among the words.
func Place(words []uint64, least, dropped, shift uint64) {
	done := uint64(0)
	for turns := turnsFor(8 * len(words)); turns > 0; turns = turnsFor(8 * len(words)) {
		placeVectors(&words[0], turns, &[4]uint64{done, done + 1, done + 2, done + 3}, 4, least, dropped&63, shift&63)
		words, done = words[4*turns:], done+4*uint64(turns)
	}
	for i, word := range words {
		words[i] = (word-least)>>(dropped&63)<<(shift&63) | (done + uint64(i))
	}
}
