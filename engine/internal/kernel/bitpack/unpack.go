// Package bitpack reads Lance's bit-packed groups.
//
// A group is 1024 words of T bits, seen as 1024/T lanes of T rows. A lane's rows are joined, lowest
// bit first, at `width` bits each, and word j of every lane lies side by side in the group's j-th
// 128 bytes. One row of all lanes is a run of neighbouring values, so a vector unpacks it at once.
package bitpack

import (
	"encoding/binary"
	"math/bits"

	"lance_go/engine/internal/kernel/cpu"
)

// GroupSize is the number of values in a group.
const GroupSize = 1024

const rowBytes = GroupSize / 8

// blockOrder is its own inverse.
var blockOrder = [8]int{0, 4, 2, 6, 1, 5, 3, 7}

// rowStarts holds the number of the first value of each row, and one more for the assembly to load early.
var rowStarts = func() (starts [65]uint16) {
	for row := range 64 {
		starts[row] = uint16(16*blockOrder[row/8] + 128*(row%8))
	}
	return starts
}()

// PackedBytes is the size of a group of that width.
func PackedBytes(width int) int { return width * rowBytes }

// Unpack writes all words of one group to out. wordBits is 8, 16, 32 or 64, and width is at most that.
func Unpack(out, packed []byte, wordBits, width int) {
	out, packed = out[:wordBits*rowBytes], packed[:PackedBytes(width)]
	mask := uint64(1)<<width - 1
	switch {
	case width == 0:
		clear(out)
	case cpu.AVX2 && wordBits == 16:
		unpack16(&out[0], &packed[0], width, mask, &rowStarts[0])
	case cpu.AVX2 && wordBits == 32:
		unpack32(&out[0], &packed[0], width, mask, &rowStarts[0])
	case cpu.AVX2 && wordBits == 64:
		unpack64(&out[0], &packed[0], width, mask, &rowStarts[0])
	default:
		unpackInGo(out, packed, wordBits, width)
	}
}

// unpackInGo works on as many lanes as fit in 64 bits.
func unpackInGo(out, packed []byte, wordBits, width int) {
	everyLane := ^uint64(0) / (uint64(1)<<wordBits - 1)
	for row := range wordBits {
		firstBit := row * width
		shift := firstBit % wordBits
		lowBits := min(width, wordBits-shift)
		lowMask := (uint64(1)<<lowBits - 1) * everyLane
		highMask := (uint64(1)<<(width-lowBits) - 1) * everyLane
		low := packed[firstBit/wordBits*rowBytes:][:rowBytes]
		high := packed[(firstBit+width-1)/wordBits*rowBytes:][:rowBytes]
		values := out[int(rowStarts[row])*wordBits/8:][:rowBytes]
		for at := 0; at < rowBytes; at += 8 {
			joined := binary.LittleEndian.Uint64(low[at:])>>shift&lowMask | binary.LittleEndian.Uint64(high[at:])&highMask<<lowBits
			binary.LittleEndian.PutUint64(values[at:], joined)
		}
	}
}

// Word is the type of a group's values.
type Word interface {
	uint8 | uint16 | uint32 | uint64
}

// locate returns the word that holds value i's first bit, that bit, and the step to the lane's next word.
func locate(wordBits, width, i int) (word, shift, lanes int) {
	log2 := bits.TrailingZeros(uint(wordBits)) & 7
	lanes = GroupSize >> log2
	lane := i & (lanes - 1)
	firstBit := (8*blockOrder[(i-lane)>>4&7] + i>>7) * width
	return firstBit>>log2*lanes + lane, firstBit & (wordBits - 1), lanes
}

// Window returns the bytes of a group that hold value i. Width is not 0.
func Window(wordBits, width, i int) (start, end int) {
	word, shift, _ := locate(wordBits, width, i)
	if start = word * wordBits / 8; shift+width > wordBits {
		return start, start + rowBytes + wordBits/8
	}
	return start, start + wordBits/8
}

// At returns value i of a group without unpacking the others. Packed is the group from some word on, and must have the
// value's Window.
func At[T Word](packed []T, firstWord, wordBits, width, i int) T {
	if width == 0 {
		return 0
	}
	word, shift, lanes := locate(wordBits, width, i)
	value := packed[word-firstWord] >> shift
	if shift+width > wordBits {
		value |= packed[word-firstWord+lanes] << (wordBits - shift)
	}
	return value & (T(1)<<width - 1)
}
