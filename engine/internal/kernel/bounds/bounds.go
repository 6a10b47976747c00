// Package bounds finds the least and the greatest of some values. Its slices are short, and never empty.
package bounds

import (
	"encoding/binary"
	"math"
	"unsafe"

	"lance_go/engine/internal/kernel/cpu"
)

const groupBytes = 128

// Order says how the bits of a word compare.
type Order int

// The orders. Floats go by sign and magnitude, so a NaN lies beyond the infinity of its own sign.
const (
	Signed Order = iota
	Unsigned
	Float
)

// Word is the bit pattern of a number of any kind.
type Word interface{ int8 | int16 | int32 | int64 }

// flips turns a word into a key that compares as a signed one, and back.
type flips[T Word] struct{ always, ifNegative T }

func (f flips[T]) apply(word T) T { return word ^ f.always ^ T(int64(word)>>63)&f.ifNegative }

// Words returns the least and the greatest word.
func Words[T Word](words []T, order Order) (least, greatest T) {
	var f flips[T]
	sign := T(1) << (8*unsafe.Sizeof(least) - 1)
	switch order {
	case Unsigned:
		f.always = sign
	case Float:
		f.ifNegative = ^sign
	}
	least, greatest = ^sign, sign
	var room twoVectors
	keys, done := byLanes(&room, words, f)
	for _, key := range keys {
		least, greatest = min(least, key), max(greatest, key)
	}
	for _, word := range words[done:] {
		key := f.apply(word)
		least, greatest = min(least, key), max(greatest, key)
	}
	return f.apply(least), f.apply(greatest)
}

type twoVectors [8]uint64

// byLanes returns the least key of each lane and then the greatest, and how many words that covers.
func byLanes[T Word](room *twoVectors, words []T, f flips[T]) (keys []T, done int) {
	size := int(unsafe.Sizeof(words[0]))
	groups := len(words) * size / groupBytes
	if !cpu.AVX2 || groups == 0 {
		return nil, 0
	}
	mask := uint64(math.MaxUint64) >> (64 - 8*size)
	always, ifNegative := uint64(f.always)&mask*(math.MaxUint64/mask), uint64(f.ifNegative)&mask*(math.MaxUint64/mask)
	into, from := (*byte)(unsafe.Pointer(room)), (*byte)(unsafe.Pointer(&words[0]))
	switch size {
	case 1:
		lanes8(into, from, groups, always, ifNegative)
	case 2:
		lanes16(into, from, groups, always, ifNegative)
	case 4:
		lanes32(into, from, groups, always, ifNegative)
	default:
		lanes64(into, from, groups, always, ifNegative)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(room)), 64/size), groups * groupBytes / size
}

// Wide is a signed integer of 128 bits.
type Wide struct {
	Low  uint64
	High int64
}

func (w Wide) less(other Wide) bool {
	return w.High < other.High || w.High == other.High && w.Low < other.Low
}

// Wides returns the least and the greatest of some integers of 128 bits.
func Wides(values []Wide) (least, greatest Wide) {
	least, greatest = values[0], values[0]
	var room twoVectors
	keys, done := byLanes(&room, unsafe.Slice((*int64)(unsafe.Pointer(&values[0])), 2*len(values)), flips[int64]{})
	// The lanes hold low and high halves in turn. The low ones decide alone if all are small and not negative.
	if done > 0 && keys[1]|keys[3]|keys[5]|keys[7] == 0 && keys[0]|keys[2] >= 0 {
		least, greatest = Wide{Low: uint64(min(keys[0], keys[2]))}, Wide{Low: uint64(max(keys[4], keys[6]))}
		values = values[done/2:]
	}
	if low, high, ok := narrowWides(values); ok {
		values = []Wide{{uint64(low), low >> 63}, {uint64(high), high >> 63}}
	}
	for _, value := range values {
		if value.less(least) {
			least = value
		}
		if greatest.less(value) {
			greatest = value
		}
	}
	return least, greatest
}

// narrowWides takes no branch, but serves only if there are values, and all fit 64 bits.
func narrowWides(values []Wide) (least, greatest int64, ok bool) {
	least, greatest = math.MaxInt64, math.MinInt64
	var excess int64
	for _, value := range values {
		low := int64(value.Low)
		least, greatest, excess = min(least, low), max(greatest, low), excess|(value.High^low>>63)
	}
	return least, greatest, excess == 0 && len(values) > 0
}

// Text bounds the eight bytes from `skip` on of the values between neighbouring offsets, as big-endian words.
// Zeros stand for the bytes past a value's end.
func Text[O int32 | int64](data []byte, offsets []O, skip int) (least, greatest uint64) {
	least = math.MaxUint64
	safe := len(offsets) - 1
	for ; safe > 0 && int(offsets[safe-1])+skip+8 > len(data); safe-- {
		word := lastWord(data[offsets[safe-1]:offsets[safe]], skip)
		least, greatest = min(least, word), max(greatest, word)
	}
	var room twoVectors
	keys, done := textByLanes(&room, data, offsets[:safe+1], skip)
	for _, key := range keys {
		least, greatest = min(least, key^1<<63), max(greatest, key^1<<63)
	}
	start := int(offsets[done]) + skip
	for _, end := range offsets[done+1 : safe+1] {
		word := wordAt(data, start, int(end))
		least, greatest, start = min(least, word), max(greatest, word), int(end)+skip
	}
	return least, greatest
}

var bigEndian = [16]byte{7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8}

// textByLanes is byLanes for Text. The assembly checks no offset, so all must lie within the data.
func textByLanes[O int32 | int64](room *twoVectors, data []byte, offsets []O, skip int) (keys []uint64, done int) {
	groups := (len(offsets) - 1) / 8
	if !cpu.AVX2 || groups == 0 {
		return nil, 0
	}
	into, from := (*byte)(unsafe.Pointer(room)), (*byte)(unsafe.Pointer(&offsets[0]))
	if _, last := Words(offsets[:8*groups], Unsigned); last < 0 || int(last) > len(data)-skip-8 {
		return nil, 0
	}
	if unsafe.Sizeof(offsets[0]) == 4 {
		text32(into, &data[0], from, groups, uint64(skip), &bigEndian[0])
	} else {
		text64(into, &data[0], from, groups, uint64(skip), &bigEndian[0])
	}
	return room[:], 8 * groups
}

// PickedText is Text for some of the values.
func PickedText[O int32 | int64](data []byte, offsets []O, picks []uint32, skip int) (least, greatest uint64) {
	least = math.MaxUint64
	for _, pick := range picks {
		var word uint64
		if end, start := int(offsets[int(pick)+1]), int(offsets[pick]); start+skip+8 <= len(data) {
			word = wordAt(data, start+skip, end)
		} else {
			word = lastWord(data[start:end], skip)
		}
		least, greatest = min(least, word), max(greatest, word)
	}
	return least, greatest
}

// wordAt shifts a mask, since a table of them would make the compiler branch on the length.
func wordAt(data []byte, start, end int) uint64 {
	return binary.BigEndian.Uint64(data[start:start+8]) &^ (math.MaxUint64 >> (8 * uint(max(end-start, 0))))
}

// lastWord is for a value too near the end of the data for a whole word to be loaded.
func lastWord(value []byte, skip int) (word uint64) {
	for i := skip; i < len(value); i++ {
		word |= uint64(value[i]) << ((56 - 8*(i-skip)) & 63)
	}
	return word
}
