package cast

import (
	"bytes"
	"errors"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr/decimal"
	"lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

// This file casts between text and the usual numbers, a run of rows at a time.

// spellingRows is how many slots fit the nearest cache.
const spellingRows = 256

// spelling is a run of numbers on their way to text.
type spelling struct {
	digits   [spellingRows]uint64
	places   [spellingRows]uint8
	negative [spellingRows]uint8
	others   []int // those that have no digits here

	slots  [spellingRows + 1]runes.Slot // The last is room for copies to read.
	zeros  [spellingRows]runes.Zeros
	pieces [spellingRows]gather.Piece
}

func (s *spelling) set(i int, digits int64, places uint8) {
	sign := digits >> 63
	s.digits[uint8(i)], s.places[uint8(i)], s.negative[uint8(i)] = uint64(digits^sign-sign), places, uint8(sign&1)
}

// layOut gives each of so many numbers its sign, and its point if it has places. A float drops its last zeros.
func (s *spelling) layOut(count int, float bool) {
	runes.Spell(s.slots[:], s.zeros[:], s.digits[:count])
	for i := range s.pieces[:count] {
		slot, point, end := &s.slots[i], runes.SlotDigits-int(s.places[i]&31), runes.SlotDigits
		if point < end {
			fraction := [runes.SlotDigits]byte(slot[point:])
			mem.Move32(slot[point+1:], fraction[:])
			slot[point] = '.'
			end++
		}
		if float {
			end = max(end-int(s.zeros[i].Trailing), point+2)
		}
		start := min(int(s.zeros[i].Leading), point-1)
		slot[(start-1)&63] = '-'
		start -= int(s.negative[i])
		s.pieces[i] = gather.Piece{Start: i*len(slot) + start, Size: end - start}
	}
}

// integers gives each its piece. Most have up to eight digits, and then take a word in place of a slot.
func (s *spelling) integers(values []int64) {
	words := mem.View[uint64](mem.Bytes(s.slots[:]))[:len(values)]
	if lanes.EightDigits(words, values) < len(values) {
		for i, value := range values {
			s.set(i, value, 0)
		}
		s.layOut(len(values), false)
		return
	}
	for i, word := range words {
		zeros := bits.TrailingZeros64(word&0x0F0F_0F0F_0F0F_0F0F|1<<63) >> 3
		s.pieces[uint8(i)] = gather.Piece{Start: 8*i + zeros, Size: 8 - zeros}
	}
}

// spellNumbers takes a function that lays out the rows from `first` on. Those that it leaves get the general speller.
func (j *job) spellNumbers(layOut func(s *spelling, first, count int), spell func(out []byte, row int) []byte) {
	s := new(spelling)
	out := j.out.Splice(math.MaxInt, math.MaxInt, mem.Bytes(s.slots[:]))
	for first := 0; first < j.out.Rows && j.err == nil; first += spellingRows {
		count := min(spellingRows, j.out.Rows-first)
		s.others = s.others[:0]
		layOut(s, first, count)
		for _, i := range s.others {
			s.pieces[i] = gather.Piece{Start: i * len(s.slots[i]), Size: len(spell(s.slots[i][:0], first+i))}
		}
		for i := range column.ClearBits(j.out.Validity[first/8:], count) {
			s.pieces[i].Size = 0
		}
		j.err = out.Add(s.pieces[:count], 1)
	}
}

// numbersToText reports whether the input has a type whose texts all fit a slot.
func (j *job) numbersToText() bool {
	switch t := j.in.DataType(); {
	case !arrow.IsBaseBinary(j.out.Type.ID()):
		return false
	case j.from == Integer && t.ID() != arrow.UINT64:
		values, free := viewed[int64](j.in, arrow.INT64)
		defer free()
		j.spellNumbers(func(s *spelling, first, count int) { s.integers(values[first:][:count]) }, nil)
	case j.from == Integer:
		j.spellNumbers(func(s *spelling, first, count int) {
			copy(s.digits[:], column.Values[uint64](j.in)[first:][:count])
			s.layOut(count, false)
		}, nil)
	case t.ID() == arrow.DECIMAL128 && scaleOf(t) >= 0 && scaleOf(t) <= decimal.MaxSmall:
		j.decimalsToText(column.Values[decimal.Int128](j.in), scaleOf(t))
	case j.from == Float:
		j.floatsToText(max(Bits(t), 32))
	default:
		return false
	}
	return true
}

func (j *job) decimalsToText(values []decimal.Int128, scale int32) {
	j.spellNumbers(func(s *spelling, first, count int) {
		for i, value := range values[first:][:count] {
			s.set(i, int64(value.Low), uint8(scale))
			if value.Excess() != 0 {
				s.others = append(s.others, i)
			}
		}
		s.layOut(count, false)
	}, func(out []byte, row int) []byte {
		digits := values[row].Wide()
		return digits.AppendText(out, scale)
	})
}

func (j *job) floatsToText(bits int) {
	values, free := viewed[float64](j.in, arrow.FLOAT64)
	defer free()
	j.spellNumbers(func(s *spelling, first, count int) {
		for i, value := range values[first:][:count] {
			digits, places, ok := runes.FloatDigits(value, bits)
			s.digits[uint8(i)], s.places[uint8(i)] = digits, uint8(places)
			s.negative[uint8(i)] = uint8(math.Float64bits(value) >> 63)
			if !ok {
				s.others = append(s.others, i)
			}
		}
		s.layOut(count, true)
	}, func(out []byte, row int) []byte { return appendFloat(out, values[row], bits) })
}

// readNumbers is eachText for numbers. First, store gets the short ones of the rows from `first` on. It makes the form
// of each that it does not take NotShort.
func (j *job) readNumbers(
	store func(first int, digits []uint64, forms []runes.Form), convert func(row int, text []byte) bool,
) {
	texts, rows := column.TextsOf(j.in), min(j.out.Rows, column.RunRows)
	digits, forms, done := make([]uint64, rows), make([]runes.Form, rows), 0
	// What is left after a text that is too long, or too near the end of its buffer, goes the general way.
	_ = texts.Runs(j.out.Rows, func(run *column.Run) error {
		if j.err != nil || !runes.Read(digits, forms, run.Text, run.Starts) {
			return errors.ErrUnsupported
		}
		own := forms[:run.Rows()]
		store(run.First, digits[:len(own)], own)
		for i := 0; i < len(own); i++ {
			found := bytes.IndexByte(mem.Bytes(own[i:]), byte(runes.NotShort))
			if found < 0 {
				break
			}
			i += found
			j.convertText(texts, run.First+i, convert)
		}
		done += len(own)
		return nil
	})
	for row := done; row < j.out.Rows && j.err == nil; row++ {
		j.convertText(texts, row, convert)
	}
}

func signed(digits uint64, form runes.Form) int64 { return int64(digits) ^ form.Sign() - form.Sign() }

func storeIntegers(out []int64, digits []uint64, forms []runes.Form, unsigned bool) {
	refused := ^runes.Form(0)
	if !unsigned {
		refused = runes.NotShort
	}
	for i, form := range forms {
		out[i] = signed(digits[i], form)
		if form&refused != 0 {
			forms[i] = runes.NotShort
		}
	}
}

// storeFloats divides two exact doubles, which rounds right.
func storeFloats(out []float64, digits []uint64, forms []runes.Form, bits int) {
	for i, form := range forms {
		pattern := math.Float64bits(float64(int64(digits[i])) / exactPowers[form&15])
		out[i] = math.Float64frombits(pattern | uint64(form>>7)<<63)
		if digits[i] >= 1<<53 || bits == 32 && isHalfway32(pattern) {
			forms[i] = runes.NotShort
		}
	}
}

// isHalfway32 reports whether a double lies just between two floats of 32 bits, where rounding twice goes wrong.
func isHalfway32(pattern uint64) bool { return pattern<<35 == 1<<63 }

var exactPowers = [16]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// storeDecimals takes the numbers that have no more places than the scale, and fit the precision. out is empty
// for a type of another width.
func storeDecimals(out []decimal.Int128, digits []uint64, forms []runes.Form, t arrow.DecimalType) {
	scale, precision := int(t.GetScale()), int(min(t.GetPrecision(), decimal.MaxSmall))
	for i, form := range forms {
		zeros := scale - form.Places()
		if len(out) == 0 || form == runes.NotShort || zeros < 0 || zeros > precision ||
			digits[i] >= uint64(decimal.Small(int32(precision-zeros))) {
			forms[i] = runes.NotShort
			continue
		}
		out[i] = decimal.From64(signed(digits[i], form) * decimal.Small(int32(zeros)))
	}
}
