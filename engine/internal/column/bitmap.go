package column

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"

	gatherkernel "lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/mem"
)

// BitmapBytes is the size of a bitmap of n bits.
func BitmapBytes(n int) int { return (n + 7) >> 3 }

// Bit reads bit i.
func Bit(bitmap []byte, i int) bool { return bitmap[i>>3]>>(i&7)&1 != 0 }

// SetBit sets bit i.
func SetBit(bitmap []byte, i int) { bitmap[i>>3] |= 1 << (i & 7) }

// ClearBit clears bit i.
func ClearBit(bitmap []byte, i int) { bitmap[i>>3] &^= 1 << (i & 7) }

// ClearTail clears the bits that follow the first n in their last byte.
func ClearTail(bitmap []byte, n int) {
	if n&7 != 0 {
		bitmap[n>>3] &= 1<<(n&7) - 1
	}
}

// word returns up to 64 of the first n bits, from bit `at`, a multiple of 8.
func word(bitmap []byte, at, n int) uint64 {
	if at+64 <= n {
		return binary.LittleEndian.Uint64(bitmap[at>>3:])
	}
	var tail [8]byte
	copy(tail[:], bitmap[at>>3:BitmapBytes(n)])
	return binary.LittleEndian.Uint64(tail[:]) & (1<<(n-at) - 1)
}

// CountBits counts the set bits among the first n.
func CountBits(bitmap []byte, n int) (count int) {
	at := 0
	for ; at+256 <= n; at += 256 {
		four := (*[32]byte)(bitmap[at>>3:])
		count += bits.OnesCount64(binary.LittleEndian.Uint64(four[:])) +
			bits.OnesCount64(binary.LittleEndian.Uint64(four[8:])) +
			bits.OnesCount64(binary.LittleEndian.Uint64(four[16:])) +
			bits.OnesCount64(binary.LittleEndian.Uint64(four[24:]))
	}
	for ; at < n; at += 64 {
		count += bits.OnesCount64(word(bitmap, at, n))
	}
	return count
}

// Indices appends to out the positions of the set bits among the first n.
func Indices(bitmap []byte, n int, out []uint32) []uint32 {
	out = slices.Grow(out, CountBits(bitmap, n)+gatherkernel.SpareIndices)
	out, done := gatherkernel.Indices(out, bitmap[:n/8])
	for at := done; at < n; at += 64 {
		for set := word(bitmap, at, n); set != 0; set &= set - 1 {
			out = append(out, uint32(at+bits.TrailingZeros64(set)))
		}
	}
	return out
}

// AllocIndices is Indices into a block from mem.
func AllocIndices(bitmap []byte, n int) []uint32 {
	return Indices(bitmap, n, mem.AllocOf[uint32](n + gatherkernel.SpareIndices)[:0])
}

// SetBits visits the positions of the set bits among the first n.
func SetBits(bitmap []byte, n int) iter.Seq[int] { return positions(bitmap, n, 0) }

// ClearBits visits the positions of the clear bits among the first n.
func ClearBits(bitmap []byte, n int) iter.Seq[int] { return positions(bitmap, n, ^uint64(0)) }

func positions(bitmap []byte, n int, flip uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := 0; at < n; at += 64 {
			for set := word(bitmap, at, n) ^ flip; set != 0; set &= set - 1 {
				if i := at + bits.TrailingZeros64(set); i >= n || !yield(i) {
					return
				}
			}
		}
	}
}

// CopyBits writes n bits of src, from bit `from`, at bit `to` of dst. It keeps the bits before them and
// clears the rest of their last byte. A nil src counts as all set.
func CopyBits(dst []byte, to int, src []byte, from, n int) {
	if whole := n / 8; (to|from)&7 == 0 && whole >= 32 {
		if src == nil {
			mem.Fill(dst[to/8:][:whole], 0xFF)
		} else {
			copy(dst[to/8:][:whole], src[from/8:][:whole])
		}
		to, from, n = to+8*whole, from+8*whole, n%8
	}
	for n > 0 {
		count := min(n, 56)
		chunk := ^uint64(0)
		if src != nil {
			chunk = word(src, from&^7, len(src)*8) >> (from & 7)
		}
		chunk = chunk&(1<<count-1)<<(to&7) | uint64(dst[to>>3])&(1<<(to&7)-1)
		if n >= 64 {
			binary.LittleEndian.PutUint64(dst[to>>3:], chunk)
		} else {
			for i := to >> 3; i < BitmapBytes(to+count); i, chunk = i+1, chunk>>8 {
				dst[i] = byte(chunk)
			}
		}
		to, from, n = to+count, from+count, n-count
	}
}
