package column

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/kernel/distance"
	"lance_go/engine/internal/kernel/radix"
	"lance_go/engine/internal/mem"
)

// Values order as SQL has them: NaN equals itself and exceeds all, -0 equals 0, and text goes byte by byte.

const (
	signBit = 1 << 63
	// NaNWord is the order word of every NaN: the next after that of infinity.
	NaNWord = signBit | 0x7FF0_0000_0000_0001
)

// HasOrderWords reports whether OrderWords takes a type: booleans, integers, floats and times.
func HasOrderWords(t arrow.DataType) bool {
	kind, width := layoutOf(t)
	_, decimal := t.(arrow.DecimalType)
	return kind == bitLayout || kind == fixedLayout && width <= 8 && !decimal && t.ID() != arrow.FIXED_SIZE_BINARY
}

// SignedWord is the order word of a signed integer or a time. An unsigned integer is its own.
func SignedWord(value int64) uint64 { return uint64(value) ^ signBit }

// FloatWord is the order word of a float of any size.
func FloatWord(value float64) uint64 {
	if math.IsNaN(value) {
		return NaNWord
	}
	word := math.Float64bits(value + 0) // which has no negative zero
	return word ^ (uint64(int64(word)>>63) | signBit)
}

// FloatOfWord is the inverse of FloatWord.
func FloatOfWord(word uint64) float64 {
	if word < signBit {
		return math.Float64frombits(^word)
	}
	return math.Float64frombits(word ^ signBit)
}

// OrderWords fills out with a word for each row that orders as its value does. That of a null is arbitrary.
func OrderWords(a arrow.Array, out []uint64) { orderWords(sourceOf(a.Data()), out[:a.Len()]) }

func orderWords(s source, out []uint64) {
	id := s.data.DataType().ID()
	_, width := layoutOf(s.data.DataType())
	switch {
	case len(out) == 0:
	case id == arrow.BOOL:
		bitmap := s.buffer(1)
		for i := range out {
			out[i] = uint64(bitmap[(s.first+i)>>3] >> ((s.first + i) & 7) & 1)
		}
	case id == arrow.FLOAT16:
		floats := mem.AllocOf[float32](len(out))
		defer mem.FreeOf(floats)
		distance.Float16.Widen(floats, mem.Bytes(wordsOf[uint16](s)))
		floatWords(out, floats)
	case id == arrow.FLOAT32:
		floatWords(out, wordsOf[float32](s))
	case id == arrow.FLOAT64:
		floatWords(out, wordsOf[float64](s))
	case width == 1:
		integerWords[int8, uint8](out, s)
	case width == 2:
		integerWords[int16, uint16](out, s)
	case width == 4:
		integerWords[int32, uint32](out, s)
	case id == arrow.UINT64:
		copy(out, wordsOf[uint64](s))
	default:
		radix.Flip(out, wordsOf[uint64](s)[:len(out)], signBit)
	}
}

func floatWords[T float32 | float64](out []uint64, values []T) {
	for i, value := range values[:len(out)] {
		out[i] = FloatWord(float64(value))
	}
}

func integerWords[Signed, Unsigned mem.Word](out []uint64, s source) {
	if arrow.IsUnsignedInteger(s.data.DataType().ID()) {
		convert(out, wordsOf[Unsigned](s))
		return
	}
	for i, value := range wordsOf[Signed](s)[:len(out)] {
		out[i] = SignedWord(int64(value))
	}
}

// FromOrderWords is the inverse of OrderWords for integers and times. It fills the values of an array of a type.
func FromOrderWords(t arrow.DataType, values []byte, words []uint64) {
	switch _, width := layoutOf(t); {
	case width == 1:
		convert(values[:len(words)], words)
	case width == 2:
		convert(mem.View[uint16](values)[:len(words)], words)
	case width == 4:
		convert(mem.View[uint32](values)[:len(words)], words)
	case t.ID() == arrow.UINT64:
		copy(mem.View[uint64](values), words)
	default:
		radix.Flip(mem.View[uint64](values), words, signBit)
	}
}

// DecimalToKey turns the bytes of a decimal, in place, into some that order as it does.
func DecimalToKey(value []byte) {
	reverse(value)
	value[0] ^= 0x80
}

func reverse(s []byte) {
	for ; len(s) >= 16; s = s[8 : len(s)-8] {
		first, last := binary.LittleEndian.Uint64(s), binary.LittleEndian.Uint64(s[len(s)-8:])
		binary.BigEndian.PutUint64(s, last)
		binary.BigEndian.PutUint64(s[len(s)-8:], first)
	}
	slices.Reverse(s)
}

// KeyToDecimal is the inverse of DecimalToKey.
func KeyToDecimal(key []byte) {
	reverse(key)
	key[len(key)-1] ^= 0x80
}

// KeyEncoder returns a function that appends the key of a row that is not null. Keys of one type order
// bytewise as their values do, and none is the start of another, so they can be joined and inverted.
// Dictionaries go by value, and nested nulls come last. The function is for one goroutine.
func KeyEncoder(a arrow.Array) func(out []byte, row int) []byte {
	s := sourceOf(a.Data())
	switch id := a.DataType().ID(); {
	case arrow.IsBaseBinary(id):
		texts := TextsOf(a)
		return func(out []byte, row int) []byte { return appendEscaped(out, texts.At(row)) }
	case HasOrderWords(a.DataType()) && a.Len() > 0:
		return wordEncoder(s, a.Len())
	case id == arrow.FIXED_SIZE_BINARY:
		at := BytesAt(a)
		return func(out []byte, row int) []byte { return append(out, at(row)...) }
	case HasDecimalWords(a.DataType()):
		limbs, each := Limbs(a)
		return func(out []byte, row int) []byte {
			flip := uint64(signBit)
			for _, limb := range slices.Backward(limbs[row*each:][:each]) {
				out, flip = binary.BigEndian.AppendUint64(out, limb^flip), 0
			}
			return out
		}
	}
	return func(out []byte, row int) []byte { return appendKey(out, s, row) }
}

// wordEncoder makes the words of a few neighbouring rows at a time.
func wordEncoder(s source, rows int) func(out []byte, row int) []byte {
	var words [32]uint64
	first := -1
	return func(out []byte, row int) []byte {
		if start := row - row%len(words); start != first {
			first = start
			orderWords(source{s.data, s.first + first}, words[:min(len(words), rows-first)])
		}
		return binary.BigEndian.AppendUint64(out, words[row-first])
	}
}

func appendKey(out []byte, s source, row int) []byte {
	t := s.data.DataType()
	switch kind, width := layoutOf(t); {
	case HasOrderWords(t):
		var word [1]uint64
		orderWords(source{s.data, s.first + row}, word[:])
		return binary.BigEndian.AppendUint64(out, word[0])
	case t.ID() == arrow.FIXED_SIZE_BINARY:
		return append(out, s.buffer(1)[(s.first+row)*width:][:width]...)
	case kind == fixedLayout:
		out = append(out, s.buffer(1)[(s.first+row)*width:][:width]...)
		DecimalToKey(out[len(out)-width:])
		return out
	case kind == bytesLayout || kind == largeBytesLayout:
		from, to, _ := s.extent(kind, row, 1)
		return appendEscaped(out, s.buffer(2)[from:to])
	}
	s.eachPart(row, func(part source, row int) {
		if part.isNull(row) {
			out = append(out, 2)
		} else {
			out = appendKey(append(out, 1), part, row)
		}
	})
	return append(out, 0)
}

// appendEscaped ends a value with 00 00, and so spells a zero inside it 00 FF.
func appendEscaped(out, value []byte) []byte {
	for {
		zero := bytes.IndexByte(value, 0)
		if zero < 0 {
			return append(append(out, value...), 0, 0)
		}
		out, value = append(append(out, value[:zero]...), 0, 0xFF), value[zero+1:]
	}
}

// HasDecimalWords reports whether DecimalWords takes a type.
func HasDecimalWords(t arrow.DataType) bool {
	return t.ID() == arrow.DECIMAL128 || t.ID() == arrow.DECIMAL256
}

// Limbs returns the words of an array of wide decimals, and how many a row has. The lowest comes first.
func Limbs(a arrow.Array) (limbs []uint64, each int) {
	s := sourceOf(a.Data())
	_, width := layoutOf(a.DataType())
	limbs, each = mem.View[uint64](s.buffer(1)), width/8
	return limbs[min(each*s.first, len(limbs)):][:each*a.Len()], each
}

// DecimalWords is OrderWords for decimals of 128 or 256 bits. Large values that are close may share a word, so the
// result says whether all are small.
func DecimalWords(a arrow.Array, out []uint64) (exact bool) {
	limbs, each := Limbs(a)
	exact = true
	for i := range out[:a.Len()] {
		value := limbs[i*each:][:each]
		sign := uint64(int64(value[0]) >> 63)
		excess := (value[0]^sign)>>exactBits | (value[1] ^ sign) | (value[each/2] ^ sign) | (value[each-1] ^ sign)
		out[i] = value[0] ^ signBit
		if excess != 0 {
			out[i], exact = DecimalWord(value), false
		}
	}
	return exact
}

const exactBits = 62

// DecimalWord is the word of one decimal. A large one keeps its length and its first bits, as a float does.
func DecimalWord(limbs []uint64) uint64 {
	const keptBits = exactBits - 8
	top := len(limbs) - 1
	sign := uint64(int64(limbs[top]) >> 63)
	for top > 0 && limbs[top] == sign {
		top--
	}
	size := limbs[top] ^ sign
	if length := 64*top + bits.Len64(size); length > exactBits {
		gap := uint(bits.LeadingZeros64(size))
		size <<= gap
		if top > 0 {
			size |= (limbs[top-1] ^ sign) >> (64 - gap)
		}
		size = 1<<exactBits | uint64(length)<<keptBits | size>>(64-keptBits)
	}
	return size ^ sign ^ signBit
}
