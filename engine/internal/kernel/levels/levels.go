// Package levels turns nesting levels into bitmaps.
package levels

import (
	"encoding/binary"

	"lance_go/engine/internal/kernel/cpu"
)

// AtMost sets bit i of bitmap if levels[i] <= limit. It clears the rest of the last byte.
func AtMost(bitmap []byte, levels []uint16, limit uint16) {
	bitmap = bitmap[:(len(levels)+7)/8]
	if groups := len(levels) / 32; cpu.AVX2 && groups > 0 {
		atMostBy32(&bitmap[0], &levels[0], groups, uint64(limit))
		if rest := len(levels) % 32; rest > 0 { // The last 32 levels serve for the tail.
			var last [4]byte
			atMostBy32(&last[0], &levels[len(levels)-32], 1, uint64(limit))
			binary.LittleEndian.PutUint32(last[:], binary.LittleEndian.Uint32(last[:])>>(32-rest))
			copy(bitmap[4*groups:], last[:])
		}
		return
	}
	for ; len(levels) > 0; bitmap = bitmap[1:] {
		count, above := min(len(levels), 8), uint32(0)
		for i, level := range levels[:count] {
			above |= (uint32(limit) - uint32(level)) >> 31 << (i & 7)
		}
		bitmap[0], levels = byte(^above&(1<<count-1)), levels[count:]
	}
}
