package zones

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/bounds"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/schema"
)

const (
	// A zone is a whole number of most pages' chunks.
	zoneRows = 8192
	// Bounds on text go no further into it than this, and one word.
	mostSharedBytes = 64
	// A zone has soon met all of so few entries of a dictionary.
	fewEntries = 256
)

// Measure returns the zones of some consecutive pieces of a field that suits. Each piece is the field's own
// array, or structs of one member around it.
func Measure(field *schema.Field, pieces []arrow.Array) (list List, err error) {
	m := measurer{keying: keyingOf(field), t: valueType(field)}
	for _, piece := range pieces {
		leaf := leafOf(piece)
		m.pieceRows = leaf.Len()
		for start := 0; start < leaf.Len() && err == nil; {
			end := min(leaf.Len(), start+zoneRows-m.zone.Rows)
			part := array.NewSlice(leaf, int64(start), int64(end))
			err = m.add(part)
			part.Release()
			if m.zone.Rows == zoneRows {
				list = m.end(list)
			}
			start = end
		}
		leaf.Release()
	}
	mem.FreeOf(m.heads.words)
	return m.end(list), err
}

func leafOf(piece arrow.Array) arrow.Array {
	parent, ok := piece.(*array.Struct)
	if !ok {
		piece.Retain()
		return piece
	}
	member := column.Member(parent, 0)
	defer member.Release()
	return leafOf(member)
}

// measurer makes one zone after another.
type measurer struct {
	keying
	t         arrow.DataType
	zone      Zone
	bounded   bool   // the zone has a value
	low, high []byte // of the values that came last

	pieceRows int
	heads     heads // of the last dictionary
}

func (m *measurer) end(list List) List {
	if m.zone.Rows > 0 {
		list = list.With(m.zone)
	}
	m.zone, m.bounded = Zone{Low: m.zone.Low[:0], High: m.zone.High[:0]}, false
	return list
}

func (m *measurer) add(a arrow.Array) error {
	m.zone.Rows, m.zone.Nulls = m.zone.Rows+a.Len(), min(m.zone.Nulls+a.NullN(), UnknownNulls)
	if a.NullN() == a.Len() {
		return nil
	}
	if coded, ok := a.(*array.Dictionary); ok {
		return m.addEntries(coded)
	}
	return m.addValues(a)
}

// validRows returns their numbers in a block from mem.
func validRows(a arrow.Array) []uint32 {
	valid := column.ValidRows(a)
	defer mem.Free(valid)
	return column.AllocIndices(valid, a.Len())
}

func (m *measurer) addValues(a arrow.Array) error {
	if m.kind == noKeys || a.NullN() == a.Len() {
		return nil
	}
	if !arrow.TypeEqual(a.DataType(), m.t) {
		a = column.Retyped(a, m.t)
		defer a.Release()
	}
	if err := m.bound(a); err != nil {
		return err
	}
	m.widen()
	return nil
}

// widen makes the zone include low and high.
func (m *measurer) widen() {
	z := &m.zone
	if !m.bounded || bytes.Compare(m.low, z.Low) < 0 {
		z.Low = append(z.Low[:0], m.low...)
	}
	if !m.bounded || len(m.high) == 0 || len(z.High) > 0 && bytes.Compare(m.high, z.High) > 0 {
		z.High = append(z.High[:0], m.high...)
	}
	m.bounded = true
}

// bound sets low and high for an array that has a value.
func (m *measurer) bound(a arrow.Array) error {
	switch {
	case m.t.ID() == arrow.BOOL:
		m.boundFlags(a)
	case m.kind == byteKeys:
		var picks []uint32
		if a.NullN() > 0 {
			picks = validRows(a)
			defer mem.FreeOf(picks)
		}
		m.low = m.low[:0]
		m.boundBytes(a, picks)
	default:
		present, err := column.WithoutNulls(a)
		if err != nil {
			return err
		}
		defer present.Release()
		m.boundPresent(present)
	}
	return nil
}

// boundPresent is bound for an array without nulls.
func (m *measurer) boundPresent(a arrow.Array) {
	switch id := m.t.ID(); {
	case id == arrow.DECIMAL128:
		m.boundWides(column.Values[bounds.Wide](a))
	case id == arrow.DECIMAL256:
		m.boundWidest(a)
	case m.kind == decimalKeys:
		m.boundEach(a)
	case id == arrow.FLOAT16:
		m.boundOrderWords(a)
	case m.width == 1:
		boundWords[int8](m, a)
	case m.width == 2:
		boundWords[int16](m, a)
	case m.width == 4:
		boundWords[int32](m, a)
	default:
		boundWords[int64](m, a)
	}
}

func (m *measurer) boundFlags(a arrow.Array) {
	set, valid := column.TrueRows(a), column.ValidRows(a)
	defer mem.Free(set)
	defer mem.Free(valid)
	column.AndBits(set, valid)
	count := column.CountBits(set, a.Len())
	m.setWords(uint64(count/(a.Len()-a.NullN())), uint64(min(count, 1)))
}

// boundWidest makes keys of only the least and the greatest decimal of 256 bits.
func (m *measurer) boundWidest(a arrow.Array) {
	less := func(x, y *[4]uint64) bool {
		_, borrow := bits.Sub64(x[0], y[0], 0)
		_, borrow = bits.Sub64(x[1], y[1], borrow)
		_, borrow = bits.Sub64(x[2], y[2], borrow)
		_, borrow = bits.Sub64(x[3]^1<<63, y[3]^1<<63, borrow)
		return borrow != 0
	}
	values, least, greatest := column.Values[[4]uint64](a), 0, 0
	for row := range values {
		if less(&values[row], &values[least]) {
			least = row
		} else if less(&values[greatest], &values[row]) {
			greatest = row
		}
	}
	encode := column.KeyEncoder(a)
	m.low, m.high = encode(m.low[:0], least), append(encode(m.high[:0], greatest), 0)
}

func (m *measurer) setWords(least, greatest uint64) {
	m.low = binary.BigEndian.AppendUint64(m.low[:0], least)
	m.high = append(binary.BigEndian.AppendUint64(m.high[:0], greatest), 0)
}

func boundWords[T bounds.Word](m *measurer, a arrow.Array) {
	words := column.Values[T](a)
	switch m.kind {
	case signedKeys:
		least, greatest := bounds.Words(words, bounds.Signed)
		m.setWords(column.SignedWord(int64(least)), column.SignedWord(int64(greatest)))
	case unsignedKeys:
		least, greatest := bounds.Words(words, bounds.Unsigned)
		mask := uint64(math.MaxUint64) >> (64 - 8*m.width)
		m.setWords(uint64(least)&mask, uint64(greatest)&mask)
	default:
		least, greatest := bounds.Words(words, bounds.Float)
		if low := floatWord(least, m.width); low != column.NaNWord {
			m.setWords(low, floatWord(greatest, m.width))
		} else { // A NaN with a sign hides the least number.
			m.boundOrderWords(a)
		}
	}
}

func floatWord[T bounds.Word](word T, width byte) uint64 {
	if width == 4 {
		return column.FloatWord(float64(math.Float32frombits(uint32(word))))
	}
	return column.FloatWord(math.Float64frombits(uint64(word)))
}

func (m *measurer) boundOrderWords(a arrow.Array) {
	words := mem.AllocOf[uint64](a.Len())
	defer mem.FreeOf(words)
	column.OrderWords(a, words)
	least, greatest := bounds.Words(mem.View[int64](mem.Bytes(words)), bounds.Unsigned)
	m.setWords(uint64(least), uint64(greatest))
}

func (m *measurer) boundWides(values []bounds.Wide) {
	appendKey := func(out []byte, value bounds.Wide) []byte {
		out = binary.BigEndian.AppendUint64(out, column.SignedWord(value.High))
		return binary.BigEndian.AppendUint64(out, value.Low)
	}
	least, greatest := bounds.Wides(values)
	m.low, m.high = appendKey(m.low[:0], least), append(appendKey(m.high[:0], greatest), 0)
}

// boundEach compares whole keys.
func (m *measurer) boundEach(a arrow.Array) {
	encode, key := column.KeyEncoder(a), []byte(nil)
	m.low, m.high = encode(m.low[:0], 0), encode(m.high[:0], 0)
	for row := range a.Len() {
		if key = encode(key[:0], row); string(key) < string(m.low) {
			m.low = append(m.low[:0], key...)
		} else if string(key) > string(m.high) {
			m.high = append(m.high[:0], key...)
		}
	}
	m.high = append(m.high, 0)
}
