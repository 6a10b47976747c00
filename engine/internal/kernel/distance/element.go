package distance

import (
	"math"

	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/mem"
)

// Element is the type of a stored vector's values. Up to Uint8, its numbers are those of a tensor in an index file.
type Element uint8

// The elements.
const (
	Float16 Element = iota + 1
	Float32
	Float64
	Uint8
	BFloat16 // the upper half of a float32
)

// Size is the bytes of one value.
func (e Element) Size() int {
	return [...]int{Float16: 2, Float32: 4, Float64: 8, Uint8: 1, BFloat16: 2}[e]
}

// Widen fills out from the start of stored.
func (e Element) Widen(out []float32, stored []byte) {
	stored = stored[:len(out)*e.Size()]
	switch e {
	case Float16:
		halves := mem.View[uint16](stored)
		for i := lanes.Halves(out, halves); i < len(halves); i++ {
			out[i] = fromHalf(halves[i])
		}
	case Float32:
		copy(mem.Bytes(out), stored)
	case Float64:
		convert(out, mem.View[float64](stored))
	case Uint8:
		convert(out, stored)
	case BFloat16:
		for i, half := range mem.View[uint16](stored) {
			out[i] = math.Float32frombits(uint32(half) << 16)
		}
	}
}

// Narrow returns the values as they are stored.
func (e Element) Narrow(values []float32) []byte {
	stored := make([]byte, len(values)*e.Size())
	e.NarrowInto(stored, values)
	return stored
}

// NarrowInto is the inverse of Widen. Floats round to the nearest; values for Uint8 must be whole and in range.
func (e Element) NarrowInto(stored []byte, values []float32) {
	switch e {
	case Float16:
		halves := mem.View[uint16](stored)
		for i, value := range values {
			halves[i] = toHalf(value)
		}
	case Float32:
		copy(stored, mem.Bytes(values))
	case Float64:
		convert(mem.View[float64](stored), values)
	case Uint8:
		convert(stored, values)
	case BFloat16:
		halves := mem.View[uint16](stored)
		for i, value := range values {
			word := math.Float32bits(value)
			halves[i] = uint16((word + 0x7FFF + word>>16&1) >> 16)
		}
	}
}

func convert[To, From uint8 | float32 | float64](to []To, from []From) {
	to = to[:len(from)]
	for i, value := range from {
		to[i] = To(value)
	}
}

// Arrow's float16 truncates and drops subnormals, which are common in unit vectors: hence these two.

func fromHalf(half uint16) float32 {
	sign, rest := uint32(half&0x8000)<<16, uint32(half&0x7FFF)
	switch {
	case rest >= 0x7C00:
		return math.Float32frombits(sign | 0x7F800000 | rest<<13)
	case rest < 0x0400:
		return math.Float32frombits(sign | math.Float32bits(float32(rest)*0x1p-24))
	}
	return math.Float32frombits(sign | (rest<<13 + (127-15)<<23))
}

func toHalf(value float32) uint16 {
	word := math.Float32bits(value)
	sign, rest := uint16(word>>16)&0x8000, word&0x7FFFFFFF
	switch size := math.Float32frombits(rest); {
	case rest > 0x7F800000:
		return sign | 0x7E00
	case size >= 65520:
		return sign | 0x7C00
	case size < 0x1p-14:
		return sign | uint16(math.RoundToEven(float64(size)*0x1p24))
	}
	return sign | uint16((rest-(127-15)<<23+0xFFF+rest>>13&1)>>13)
}
