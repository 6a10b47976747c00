package cast

import (
	"math"
	"strconv"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

// floats returns the input in a block from mem.
func (j *job) floats(bits int) []float64 {
	if j.from == Decimal {
		return decimalsAsFloats(j.in)
	}
	if j.from != Text {
		return Widened[float64](j.in)
	}
	wide := zeroed[float64](j.out.Rows)
	j.readNumbers(func(first int, digits []uint64, forms []runes.Form) {
		storeFloats(wide[first:], digits, forms, max(bits, 32))
	}, func(row int, text []byte) (ok bool) {
		wide[row], ok = parseFloat(text, max(bits, 32))
		return ok
	})
	return wide
}

// parseFloat passes over what cannot be a number first, since strconv allocates its errors.
func parseFloat(text []byte, bits int) (value float64, ok bool) {
	if value, ok := runes.ShortFloat(text); ok && (bits == 64 || !isHalfway32(math.Float64bits(value))) {
		if bits == 32 {
			return float64(float32(value)), true
		}
		return value, true
	}
	kinds := byte(ofNumber | ofName)
	for _, b := range text {
		kinds &= floatBytes[b]
	}
	if len(text) == 0 || kinds == 0 {
		return 0, false
	}
	value, err := strconv.ParseFloat(unsafe.String(&text[0], len(text)), bits)
	return value, err == nil
}

// A float is spelt in the bytes of a number, or in those of the names of NaN and infinity.
const ofNumber, ofName = 1, 2

var floatBytes = func() (kinds [256]byte) {
	for _, b := range []byte("+-0123456789.eE") {
		kinds[b] |= ofNumber
	}
	for _, b := range []byte("+-infatyINFATY") {
		kinds[b] |= ofName
	}
	return kinds
}()

func (j *job) toFloat() {
	if j.out.Type.ID() == arrow.FLOAT32 && j.from != Text && j.from != Decimal && Bits(j.in.DataType()) <= 32 {
		j.out.Values = mem.Bytes(Widened[float32](j.in))
		return
	}
	if j.in.DataType().ID() == arrow.FLOAT64 && j.out.Type.ID() == arrow.FLOAT32 {
		j.storeFloats32(column.Values[float64](j.in))
		return
	}
	wide := j.floats(Bits(j.out.Type))
	if j.out.Type.ID() == arrow.FLOAT64 {
		j.out.Values = mem.Bytes(wide)
		return
	}
	defer mem.FreeOf(wide)
	if j.out.Type.ID() == arrow.FLOAT32 {
		j.storeFloats32(wide)
		return
	}
	j.rejectFiniteFrom(wide, 0, overflows16)
	halves := mem.AllocOf[uint16](len(wide))
	for row, value := range wide {
		halves[row] = halfBits(value)
	}
	j.out.Values = mem.Bytes(halves)
}

func (j *job) storeFloats32(wide []float64) {
	out := mem.AllocOf[float32](len(wide))
	j.out.Values = mem.Bytes(out)
	done := lanes.Convert(out, wide)
	for row := done; row < len(wide); row++ {
		out[row] = float32(wide[row])
	}
	j.rejectFiniteFrom(wide, done, overflows32)
}

// The least sizes that round to infinity in 16 and in 32 bits.
const (
	overflows16 = 0x1p16 - 0x1p4
	overflows32 = 0x1p128 - 0x1p103
)

func (j *job) rejectFiniteFrom(values []float64, first int, limit float64) {
	for row := first; row < len(values) && !j.AsPyarrow; row++ {
		if size := math.Abs(values[row]); size >= limit && size <= math.MaxFloat64 {
			j.reject(row)
		}
	}
}

// halfBits rounds to the nearest float of 16 bits.
func halfBits(value float64) uint16 {
	sign, size := uint16(math.Float64bits(value)>>48)&0x8000, math.Abs(value)
	switch {
	case math.IsNaN(value):
		return 0x7E00
	case size >= overflows16:
		return sign | 0x7C00
	case size < 0x1p-14:
		return sign | uint16(math.RoundToEven(size*0x1p24))
	}
	const dropped = 52 - 10
	pattern := math.Float64bits(size) - (1023-15)<<52
	return sign | uint16((pattern+(1<<(dropped-1)-1)+pattern>>dropped&1)>>dropped)
}
