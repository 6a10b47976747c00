package cast

import (
	"bytes"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/compare"
	"lance_go/engine/internal/kernel/distance"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

func convert[To, From mem.Word](values []From) []To {
	out := mem.AllocOf[To](len(values))
	for i := lanes.Convert(out, values); i < len(values); i++ {
		out[i] = To(values[i])
	}
	return out
}

// viewed is Widened, but makes no copy of an array that has the type of T.
func viewed[T int64 | float64](a arrow.Array, id arrow.Type) (values []T, free func()) {
	if a.DataType().ID() == id {
		return column.Values[T](a), func() {}
	}
	values = Widened[T](a)
	return values, func() { mem.FreeOf(values) }
}

// Widened returns the values of a boolean, integer, float or temporal array in a block from mem.
func Widened[T int64 | float32 | float64](a arrow.Array) []T {
	switch a.DataType().ID() {
	case arrow.BOOL:
		out, bitmap := mem.AllocOf[T](a.Len()), column.TrueRows(a)
		defer mem.Free(bitmap)
		for row := range out {
			out[row] = T(bitmap[row>>3] >> (row & 7) & 1)
		}
		return out
	case arrow.INT8:
		return convert[T](column.Values[int8](a))
	case arrow.UINT8:
		return convert[T](column.Values[uint8](a))
	case arrow.INT16:
		return convert[T](column.Values[int16](a))
	case arrow.UINT16:
		return convert[T](column.Values[uint16](a))
	case arrow.INT32, arrow.DATE32, arrow.TIME32:
		return convert[T](column.Values[int32](a))
	case arrow.UINT32:
		return convert[T](column.Values[uint32](a))
	case arrow.UINT64:
		return convert[T](column.Values[uint64](a))
	case arrow.FLOAT16:
		floats := mem.AllocOf[float32](a.Len())
		distance.Float16.Widen(floats, mem.Bytes(column.Values[uint16](a))) // arrow-go gets the subnormal ones wrong.
		if out, same := any(floats).([]T); same {
			return out
		}
		defer mem.FreeOf(floats)
		return convert[T](floats)
	case arrow.FLOAT32:
		return convert[T](column.Values[float32](a))
	case arrow.FLOAT64:
		return convert[T](column.Values[float64](a))
	}
	return convert[T](column.Values[int64](a))
}

// Narrowed returns the low bits of each value in a block from mem.
func Narrowed(values []int64, bits int) []byte {
	switch bits {
	case 8:
		return convert[uint8](values)
	case 16:
		return mem.Bytes(convert[uint16](values))
	case 32:
		return mem.Bytes(convert[int32](values))
	}
	return mem.Bytes(convert[int64](values))
}

// Limits returns the least and the greatest value of an integer or temporal type.
func Limits(t arrow.DataType) (least int64, greatest uint64) {
	if arrow.IsUnsignedInteger(t.ID()) {
		return 0, math.MaxUint64 >> (64 - Bits(t))
	}
	return math.MinInt64 >> (64 - Bits(t)), math.MaxInt64 >> (64 - Bits(t))
}

// narrow stores integers in the result's type, and rejects those that it does not hold.
func narrow[From compare.Integer](j *job, values []From) {
	unsigned := arrow.IsUnsignedInteger(j.out.Type.ID())
	switch bits := Bits(j.out.Type); {
	case bits == 8 && unsigned:
		narrowTo[uint8](j, values)
	case bits == 8:
		narrowTo[int8](j, values)
	case bits == 16 && unsigned:
		narrowTo[uint16](j, values)
	case bits == 16:
		narrowTo[int16](j, values)
	case bits == 32 && unsigned:
		narrowTo[uint32](j, values)
	case bits == 32:
		narrowTo[int32](j, values)
	case unsigned:
		narrowTo[uint64](j, values)
	default:
		narrowTo[int64](j, values)
	}
}

func narrowTo[To, From compare.Integer](j *job, values []From) {
	out := mem.AllocOf[To](len(values))
	j.out.Values = mem.Bytes(out)
	var changed, inputs From
	var outputs To
	for i := lanes.Convert(out, values); i < len(values); i++ {
		value := values[i]
		stored := To(value)
		out[i], changed, inputs, outputs = stored, changed|(From(stored)^value), inputs|value, outputs|stored
	}
	if changed == 0 && inputs < 0 == (outputs < 0) {
		return
	}
	for row, value := range values {
		if From(out[row]) != value || value < 0 != (out[row] < 0) {
			j.reject(row)
		}
	}
}

// storeIntegers narrows wide values, which are uint64 bits if unsigned, and frees them.
func (j *job) storeIntegers(wide []int64, unsigned bool) {
	if Bits(j.out.Type) == 64 && unsigned == (j.out.Type.ID() == arrow.UINT64) {
		j.out.Values = mem.Bytes(wide)
		return
	}
	defer mem.FreeOf(wide)
	if unsigned {
		narrow(j, mem.View[uint64](mem.Bytes(wide)))
	} else {
		narrow(j, wide)
	}
}

func (j *job) toInteger() {
	unsigned := j.out.Type.ID() == arrow.UINT64
	switch id := j.in.DataType().ID(); {
	case j.from == Float:
		j.storeIntegers(j.wholeFloats(unsigned), unsigned)
	case j.from == Decimal:
		j.storeIntegers(j.wholeDecimals(unsigned), unsigned)
	case j.from == Text:
		wide := zeroed[int64](j.out.Rows)
		j.readNumbers(func(first int, digits []uint64, forms []runes.Form) {
			storeIntegers(wide[first:], digits, forms, unsigned)
		}, func(row int, text []byte) (ok bool) {
			if short, ok := runes.ShortNumber(text); ok && short <= math.MaxInt64 {
				wide[row] = int64(short)
				return true
			}
			wide[row], ok = parseInteger(text, unsigned)
			return ok
		})
		j.storeIntegers(wide, unsigned)
	case id == arrow.UINT64:
		narrow(j, column.Values[uint64](j.in))
	case Bits(j.in.DataType()) == 64:
		narrow(j, column.Values[int64](j.in))
	default:
		j.storeIntegers(Widened[int64](j.in), false)
	}
}

// wholeFloats drops fractions, and returns a block from mem.
func (j *job) wholeFloats(unsigned bool) []int64 {
	floats, free := viewed[float64](j.in, arrow.FLOAT64)
	defer free()
	wide, least, past, lossless, done := mem.AllocOf[int64](len(floats)), -0x1p63, 0x1p63, j.Lossless, 0
	if unsigned {
		least, past = 0, 0x1p64
	} else if !lossless {
		done = lanes.Convert(wide, floats)
	}
	for row := done; row < len(floats); row++ {
		value := floats[row]
		switch whole := math.Trunc(value); {
		case !(whole >= least && whole < past) || lossless && whole != value:
			wide[row] = 0
			j.reject(row)
		case unsigned:
			wide[row] = int64(uint64(whole))
		default:
			wide[row] = int64(whole)
		}
	}
	return wide
}

// parseInteger gives the bits of an int64, or of a uint64.
func parseInteger(text []byte, unsigned bool) (value int64, ok bool) {
	negative := len(text) > 0 && text[0] == '-' && !unsigned
	if negative || len(text) > 0 && text[0] == '+' {
		text = text[1:]
	}
	var size uint64
	for _, b := range text {
		digit := uint64(b - '0')
		if digit > 9 || size >= math.MaxUint64/10 && (size > math.MaxUint64/10 || digit > math.MaxUint64%10) {
			return 0, false
		}
		size = size*10 + digit
	}
	if negative {
		return -int64(size), len(text) > 0 && size <= 1<<63
	}
	return int64(size), len(text) > 0 && (unsigned || size < 1<<63)
}

// eachText is each for text, without the space around it.
func (j *job) eachText(convert func(row int, text []byte) bool) {
	texts := column.TextsOf(j.in)
	for row := 0; row < j.out.Rows && j.err == nil; row++ {
		j.convertText(texts, row, convert)
	}
}

func (j *job) convertText(texts *column.Texts, row int, convert func(row int, text []byte) bool) {
	if !column.Bit(j.out.Validity, row) {
		return
	}
	text := texts.At(row)
	if len(text) > 0 && (text[0]-'!' > '~'-'!' || text[len(text)-1]-'!' > '~'-'!') {
		text = bytes.TrimSpace(text)
	}
	if !convert(row, text) {
		j.reject(row)
	}
}

func (j *job) toBool() {
	j.out.Values = mem.Zeroed(column.BitmapBytes(j.out.Rows))
	if j.from != Text {
		wide := j.floats(64)
		defer mem.FreeOf(wide)
		compare.Floats(j.out.Values, wide, 0, 0)
		column.InvertBits(j.out.Values, j.out.Rows)
		return
	}
	j.eachText(func(row int, text []byte) bool {
		var lower [len("false")]byte
		if len(text) > len(lower) {
			return false
		}
		runes.FlipCase(lower[:], text, 'A')
		switch string(lower[:len(text)]) {
		case "true", "t", "yes", "y", "on", "1":
			column.SetBit(j.out.Values, row)
		case "false", "f", "no", "n", "off", "0":
		default:
			return false
		}
		return true
	})
}
