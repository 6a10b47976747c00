package cast

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

func isView(t arrow.DataType) bool { return t.ID() == arrow.STRING_VIEW || t.ID() == arrow.BINARY_VIEW }

// keepsBytes reports whether no value can fail or change.
func keepsBytes(a arrow.Array, t arrow.DataType) bool {
	if !arrow.IsBaseBinary(a.DataType().ID()) || !arrow.IsBaseBinary(t.ID()) {
		return false
	}
	if ClassOf(a.DataType()) == Text || ClassOf(t) == Binary {
		return true
	}
	texts := column.TextsOf(a)
	if runes.IsASCII(texts.All()) {
		return true
	}
	for row := range a.Len() {
		if value := texts.At(row); len(value) > 0 && !utf8.RuneStart(value[0]) {
			return false
		}
	}
	return utf8.Valid(texts.All())
}

// copyBytes changes the width of the offsets where that is all. It reports whether it has.
func (j *job) copyBytes() bool {
	if !j.keepsBytes {
		return false
	}
	texts := column.TextsOf(j.in)
	switch all := texts.All(); {
	case arrow.IsLargeBinaryLike(j.out.Type.ID()):
		j.out.Values = startsOf[int64](texts, j.out.Rows)
	case len(all) <= math.MaxInt32:
		j.out.Values = startsOf[int32](texts, j.out.Rows)
	default:
		return false
	}
	j.out.Bytes = append(mem.Alloc(len(texts.All()))[:0], texts.All()...)
	return true
}

func startsOf[O int32 | int64](texts *column.Texts, rows int) []byte {
	starts, first := mem.AllocOf[O](rows+1), texts.Start(0)
	for row := range starts {
		starts[row] = O(texts.Start(row) - first)
	}
	return mem.Bytes(starts)
}

func (j *job) toBytes() {
	if j.copyBytes() || j.numbersToText() {
		return
	}
	spell, free, err := speller(j.in)
	defer free()
	if err != nil {
		j.err = err
		return
	}
	if fixed, ok := j.out.Type.(*arrow.FixedSizeBinaryType); ok {
		j.out.Values = mem.Zeroed(fixed.ByteWidth * j.out.Rows)
		j.each(func(row int) bool {
			value, _ := spell(nil, row)
			copy(j.out.Values[row*fixed.ByteWidth:][:fixed.ByteWidth], value)
			return len(value) == fixed.ByteWidth
		})
		return
	}
	if j.from == Binary && ClassOf(j.out.Type) == Text {
		j.each(func(row int) bool {
			value, _ := spell(nil, row)
			return utf8.Valid(value)
		})
	}
	space := 24 * j.out.Rows
	if arrow.IsBaseBinary(j.in.DataType().ID()) {
		space = len(column.TextsOf(j.in).All())
	}
	if j.err == nil {
		j.err = j.out.Spell(space, math.MaxInt, math.MaxInt, spell)
	}
}

// Describe spells one value for a message.
func Describe(a arrow.Array, row int) string {
	if a.DataType().ID() == arrow.NULL || a.IsNull(row) {
		return "NULL"
	}
	if class := ClassOf(a.DataType()); class >= Bool && class <= Duration && a.DataType().ID() != arrow.DICTIONARY {
		one := array.NewSlice(a, int64(row), int64(row+1))
		defer one.Release()
		spell, free, err := speller(one)
		defer free()
		if err == nil {
			text, _ := spell(nil, 0)
			return string(text)
		}
	}
	if holdsHalves(a.DataType()) { // arrow-go panics on one that is not finite.
		return "a value of " + a.DataType().String()
	}
	return strings.Clone(a.ValueStr(row))
}

func holdsHalves(t arrow.DataType) bool {
	nested, ok := Plain(t).(arrow.NestedType)
	return ok && slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool {
		return Plain(f.Type).ID() == arrow.FLOAT16 || holdsHalves(f.Type)
	})
}

// speller returns a function that gives the text of a row and never fails, and one that frees what it reads.
func speller(a arrow.Array) (spell column.Speller, free func(), err error) {
	t, none := a.DataType(), func() {}
	switch class := ClassOf(t); {
	case t.ID() == arrow.STRING_VIEW:
		return func(out []byte, row int) ([]byte, error) {
			return append(out, a.(*array.StringView).Value(row)...), nil
		}, none, nil
	case t.ID() == arrow.BINARY_VIEW:
		return func(_ []byte, row int) ([]byte, error) { return a.(*array.BinaryView).Value(row), nil }, none, nil
	case class.IsBytes():
		texts := column.TextsOf(a)
		return func(_ []byte, row int) ([]byte, error) { return texts.At(row), nil }, none, nil
	case class == Bool:
		values := a.(*array.Boolean)
		return func(out []byte, row int) ([]byte, error) {
			return strconv.AppendBool(out, values.Value(row)), nil
		}, none, nil
	case class == Decimal:
		return decimalSpeller(a), none, nil
	case class == Float:
		floats, bits := Widened[float64](a), max(Bits(t), 32)
		spell = func(out []byte, row int) ([]byte, error) { return appendFloat(out, floats[row], bits), nil }
		return spell, func() { mem.FreeOf(floats) }, nil
	}
	integers := Widened[int64](a)
	switch {
	case t.ID() == arrow.UINT64:
		spell = func(out []byte, row int) ([]byte, error) {
			return runes.AppendDigits(out, uint64(integers[row]), 1), nil
		}
	case ClassOf(t) == Integer:
		spell = func(out []byte, row int) ([]byte, error) { return runes.AppendInt(out, integers[row]), nil }
	default:
		spell, err = timeSpeller(t, integers)
	}
	return spell, func() { mem.FreeOf(integers) }, err
}

// appendFloat spells a number as pylance does: 3.0, 0.00001, 1.5e-8, 1.5e20.
func appendFloat(out []byte, value float64, bits int) []byte {
	start, least, past := len(out), 1e-5, 1e16
	if bits == 32 {
		least, past = float64(float32(1e-6)), float64(float32(1e13))
	}
	switch size := math.Abs(value); {
	case math.IsNaN(value):
		return append(out, "NaN"...)
	case math.IsInf(value, 1):
		return append(out, "inf"...)
	case math.IsInf(value, -1):
		return append(out, "-inf"...)
	case size == 0 || size >= least && size < past:
		return runes.AppendFloat(out, value, bits)
	}
	out = strconv.AppendFloat(out, value, 'e', -1, bits)
	sign := start + bytes.IndexByte(out[start:], 'e') + 1
	power, _ := parseInteger(out[sign:], false)
	return strconv.AppendInt(out[:sign], power, 10)
}
