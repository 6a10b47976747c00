// Package gather copies chosen values out of flat buffers. The value chosen is picks[i]+shift, with
// wrap-around, so that one list of picks serves every chunk that it touches.
package gather

import (
	"math"
	"slices"
	"unsafe"

	"lance_go/engine/internal/kernel/cpu"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/mem"
)

// inGroups is how many of the picks the assembly may take.
func inGroups(picks []uint32) int {
	if !cpu.AVX2 {
		return 0
	}
	return len(picks) &^ 7
}

// Fixed copies values of width bytes. It reports false if a pick lies outside from.
func Fixed(to, from []byte, width int, picks []uint32, shift uint32) bool {
	if groups := inGroups(picks); groups > 0 && (width == 4 || width == 8 || width == 16) && len(from) >= width {
		kernel, last := gather32, uint32(min(len(from)/width-1, math.MaxUint32))
		switch width {
		case 8:
			kernel = gather64
		case 16:
			kernel = gather128
		}
		done := kernel(&to[:groups*width][0], &from[0], &picks[0], groups, shift, last)
		to, picks = to[done*width:], picks[done:]
	}
	switch width {
	case 1:
		return Values(to, from, picks, shift)
	case 2:
		return Values(mem.View[uint16](to), mem.View[uint16](from), picks, shift)
	case 4:
		return Values(mem.View[uint32](to), mem.View[uint32](from), picks, shift)
	case 8:
		return Values(mem.View[uint64](to), mem.View[uint64](from), picks, shift)
	case 16:
		return Values(mem.View[[16]byte](to), mem.View[[16]byte](from), picks, shift)
	}
	for i, pick := range picks {
		start := int(pick+shift) * width
		if start+width > len(from) {
			return false
		}
		copy(to[i*width:], from[start:start+width])
	}
	return true
}

// Values is Fixed for a known type.
func Values[T any](to, from []T, picks []uint32, shift uint32) bool {
	to = to[:len(picks)]
	for i, pick := range picks {
		at := uint(pick + shift)
		if at >= uint(len(from)) {
			return false
		}
		to[i] = from[at]
	}
	return true
}

// Size adds up the lengths of the picked values. It reports false if a pick lies outside offsets, or
// its value runs backwards or past limit.
func Size(offsets []uint32, limit int, picks []uint32, shift uint32) (total int, ok bool) {
	for _, pick := range picks {
		at := uint(pick + shift)
		if at+1 >= uint(len(offsets)) {
			return 0, false
		}
		start, end := int(offsets[at]), int(offsets[at+1])
		if start > end || end > limit {
			return 0, false
		}
		total += end - start
	}
	return total, true
}

// Variable appends the picked values to out and records where each ends. Size must have passed them,
// and out must have that much room and mem.Slack more.
func Variable(out []byte, ends []uint32, from []byte, offsets, picks []uint32, shift uint32) []byte {
	ends = ends[:len(picks)]
	for i := 0; i < len(picks); i++ {
		// The assembly reads and writes up to a vector past each value, and stops at one that is too near the end for that.
		if cpu.AVX2 && cap(from) >= vectorBytes {
			done := gatherVariable(unsafe.SliceData(out), uint32(len(out)), &ends[i], unsafe.SliceData(from), cap(from)-vectorBytes,
				&offsets[0], &picks[i], len(picks)-i, shift)
			if done > 0 {
				i += done
				out = out[:ends[i-1]]
			}
			if i == len(picks) {
				break
			}
		}
		bounds := offsets[picks[i]+shift:][:2]
		out = append(out, from[bounds[0]:bounds[1]]...)
		ends[i] = uint32(len(out))
	}
	return out
}

const vectorBytes = 32

// ShortValue is the longest value that one move copies.
const ShortValue = 28

// Padded is a short value in a slot of fixed size. The assembly knows this layout.
type Padded struct {
	Bytes  [ShortValue]byte
	Length uint32
}

const paddedBytes = ShortValue + 4

// Short is Variable for padded values, none longer than longest. It reports false if a pick lies outside from.
func Short(out []byte, ends []uint32, from []Padded, longest int, picks []uint32) ([]byte, bool) {
	room, kernel := out[:len(out)+len(picks)*longest+paddedBytes], gatherShort32
	if longest <= paddedBytes/2 {
		kernel = gatherShort16
	}
	ends, at, done := ends[:len(picks)], uint32(len(out)), 0
	if groups := inGroups(picks); groups > 0 && len(from) > 0 {
		done = kernel(&room[at], at, &ends[0], &from[0].Bytes[0], &picks[0], groups, uint32(len(from)-1))
		if done > 0 {
			at = ends[done-1]
		}
	}
	for i, pick := range picks[done:] {
		if uint(pick) >= uint(len(from)) {
			return out, false
		}
		mem.Move32(room[at:], mem.Bytes(from[pick:pick+1]))
		at += from[pick].Length
		ends[done+i] = at
	}
	return out[:at], true
}

// Largest returns the largest pick, or 0 if there is none.
func Largest(picks []uint32) uint32 {
	var a, b, c, d uint32 // Four chains, because one waits on itself.
	for ; len(picks) >= 4; picks = picks[4:] {
		a, b, c, d = max(a, picks[0]), max(b, picks[1]), max(c, picks[2]), max(d, picks[3])
	}
	for _, pick := range picks {
		a = max(a, pick)
	}
	return max(a, b, c, d)
}

// Shift copies offsets with a shift added to each, with wrap-around.
func Shift(to, from []uint32, shift uint32) {
	to = to[:len(from)]
	done := inGroups(from)
	if done > 0 {
		addToAll(&to[0], &from[0], done, shift)
	}
	for i := done; i < len(from); i++ {
		to[i] = from[i] + shift
	}
}

// Below reports whether all picks are less than a count.
func Below(picks []uint32, count int) bool {
	if count <= 0 {
		return len(picks) == 0
	}
	return int(Largest(picks[lanes.AtMost(picks, uint32(min(count-1, math.MaxUint32))):])) < count
}

// Ascend reports whether no offset is below the one before it.
func Ascend(offsets []uint32) bool {
	if len(offsets) == 0 {
		return true
	}
	groups := inGroups(offsets[1:])
	return (groups == 0 || !falls(&offsets[0], groups)) && slices.IsSorted(offsets[groups:])
}

// SpareIndices is how much room Indices needs beyond those that it finds.
const SpareIndices = 8

// places has the positions of each byte's set bits.
var places = func() (all [256][8]byte) {
	for value := range all {
		found := all[value][:0]
		for bit := range byte(8) {
			if value>>bit&1 != 0 {
				found = append(found, bit)
			}
		}
	}
	return all
}()

// Indices appends the positions of the set bits in as many leading words as the assembly takes, and returns how many
// bits those have. Out must have room for them.
func Indices(out []uint32, bitmap []byte) (_ []uint32, done int) {
	words := len(bitmap) / 8
	if !cpu.AVX2 || words == 0 {
		return out, 0
	}
	return out[:len(out)+setBits(&out[len(out):][:SpareIndices][0], &bitmap[0], words, &places[0][0])], 64 * words
}
