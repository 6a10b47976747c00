// Package column takes, filters, concatenates, hashes and orders Arrow arrays of every type that Lance stores.
//
// Inputs may be sliced and are borrowed. A result is an owned reference, and may share buffers with an input.
package column

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
)

// ErrOverflow matches the error for a result that is too large for 32-bit offsets or for a dictionary's keys.
var ErrOverflow = errors.New("too large for one array")

func overflow(t arrow.DataType) error {
	return errs.Invalid.Errorf("the values are %w of type %s", ErrOverflow, t)
}

func unsupported(t arrow.DataType) error {
	return errs.Unsupported.Errorf("arrays of type %s are not supported", t)
}

// source is array data together with the position of its row 0, which counts the offsets of its parents too.
type source struct {
	data  arrow.ArrayData
	first int
}

func sourceOf(data arrow.ArrayData) source { return source{data, data.Offset()} }

func (s source) buffer(i int) []byte {
	if buffers := s.data.Buffers(); i < len(buffers) && buffers[i] != nil {
		return buffers[i].Bytes()
	}
	return nil
}

// validity is nil when no row is null.
func (s source) validity() []byte {
	if bits := s.buffer(0); len(bits) > 0 && s.data.NullN() != 0 {
		return bits
	}
	return nil
}

func (s source) isNull(row int) bool {
	bits := s.validity()
	return bits != nil && !Bit(bits, s.first+row) || s.data.DataType().ID() == arrow.NULL
}

// child returns a child that has perRow rows for each of ours. A list's child has 0: offsets say where it starts.
func (s source) child(i, perRow int) source {
	child := s.data.Children()[i]
	return source{child, child.Offset() + s.first*perRow}
}

func children(sources []source, i, perRow int) []source {
	out := make([]source, len(sources))
	for at, s := range sources {
		out[at] = s.child(i, perRow)
	}
	return out
}

// wordsOf returns the values or offsets of a source, from its row 0.
func wordsOf[T any](s source) []T {
	words := mem.View[T](s.buffer(1))
	return words[min(s.first, len(words)):len(words):len(words)]
}

// Values returns the values of a fixed-width array, or the keys of a dictionary array, as words of their size.
func Values[T any](a arrow.Array) []T { return wordsOf[T](sourceOf(a.Data()))[:a.Len()] }

// FromValues returns a copy of some words as a fixed-width array without nulls.
func FromValues[T mem.Word](t arrow.DataType, values []T) arrow.Array {
	words := mem.AllocOf[T](len(values))
	copy(words, values)
	parts := Parts{Type: t, Rows: len(values), Values: mem.Bytes(words)}
	return parts.Array()
}

// Validity returns an array's validity bitmap and the position of its first bit, or nil if no row is null.
// An array of the null type has no bitmap either.
func Validity(a arrow.Array) (bitmap []byte, first int) {
	s := sourceOf(a.Data())
	return s.validity(), s.first
}

type offset interface{ int32 | int64 }

// layout is how a type's rows lie in its buffers.
type layout uint8

const (
	unknownLayout layout = iota
	nullLayout
	bitLayout
	fixedLayout
	bytesLayout
	largeBytesLayout
	listLayout
	largeListLayout
	fixedListLayout
	structLayout
	dictionaryLayout
)

// layoutOf also returns the bytes of a fixed-width value or key, or the items of a fixed-size list.
func layoutOf(t arrow.DataType) (kind layout, width int) {
	switch t.ID() {
	case arrow.NULL:
		return nullLayout, 0
	case arrow.BOOL:
		return bitLayout, 0
	case arrow.STRING, arrow.BINARY:
		return bytesLayout, 0
	case arrow.LARGE_STRING, arrow.LARGE_BINARY:
		return largeBytesLayout, 0
	case arrow.LIST, arrow.MAP:
		return listLayout, 0
	case arrow.LARGE_LIST:
		return largeListLayout, 0
	case arrow.FIXED_SIZE_LIST:
		return fixedListLayout, int(t.(*arrow.FixedSizeListType).Len())
	case arrow.STRUCT:
		return structLayout, 0
	case arrow.DICTIONARY:
		return dictionaryLayout, t.(*arrow.DictionaryType).BitWidth() / 8
	}
	if fixed, ok := t.(arrow.FixedWidthDataType); ok {
		return fixedLayout, fixed.BitWidth() / 8
	}
	return unknownLayout, 0
}

// Parts are the pieces of a new array. Its blocks come from mem, and it owns them and its references.
type Parts struct {
	Type       arrow.DataType
	Rows       int
	Validity   []byte // nil if no row is null
	Values     []byte // values, offsets or keys
	Bytes      []byte // what the offsets of strings and binaries point into
	Children   []arrow.ArrayData
	Dictionary arrow.ArrayData
}

// Array hands the parts over to an array.
func (p *Parts) Array() arrow.Array { return Adopt(p.Data()) }

// Adopt makes an array that takes over the caller's reference to data.
func Adopt(data arrow.ArrayData) arrow.Array {
	defer data.Release()
	return array.MakeFromData(data)
}

// Data hands the parts over to array data.
func (p *Parts) Data() arrow.ArrayData {
	kind, _ := layoutOf(p.Type)
	nulls := 0
	if kind == nullLayout {
		nulls = p.Rows
	} else if p.Validity != nil {
		nulls = p.Rows - CountBits(p.Validity, p.Rows)
	}
	if nulls == 0 || kind == nullLayout {
		mem.Free(p.Validity)
		p.Validity = nil
	}
	buffers := []*memory.Buffer{mem.Buffer(p.Validity), mem.Buffer(p.Values), mem.Buffer(p.Bytes)}
	switch kind {
	case bytesLayout, largeBytesLayout:
	case nullLayout, fixedListLayout, structLayout:
		buffers = buffers[:1]
	default:
		buffers = buffers[:2]
	}
	data := array.NewData(p.Type, p.Rows, buffers, p.Children, nulls, 0)
	for _, buffer := range buffers {
		if buffer != nil {
			buffer.Release()
		}
	}
	if p.Dictionary != nil {
		data.SetDictionary(p.Dictionary)
	}
	p.releaseReferences()
	return data
}

// Free gives up parts that will not become an array.
func (p *Parts) Free() {
	mem.Free(p.Validity)
	mem.Free(p.Values)
	mem.Free(p.Bytes)
	p.releaseReferences()
}

func (p *Parts) releaseReferences() {
	for _, child := range p.Children {
		child.Release()
	}
	if p.Dictionary != nil {
		p.Dictionary.Release()
	}
	*p = Parts{}
}

func (p *Parts) finish(err error) (arrow.ArrayData, error) {
	if err != nil {
		p.Free()
		return nil, err
	}
	return p.Data(), nil
}

func (p *Parts) addChild(child arrow.ArrayData, err error) error {
	if err == nil {
		p.Children = append(p.Children, child)
	}
	return err
}

// clearNullSlots zeroes the fixed-width values of null rows.
func (p *Parts) clearNullSlots(width int) {
	if p.Validity == nil {
		return
	}
	switch width {
	case 4:
		clearNulls(mem.View[uint32](p.Values)[:p.Rows], p.Validity)
	case 8:
		clearNulls(mem.View[uint64](p.Values)[:p.Rows], p.Validity)
	default:
		for row := range ClearBits(p.Validity, p.Rows) {
			clear(p.Values[row*width : (row+1)*width])
		}
	}
}

func clearNulls[T mem.Word](values []T, validity []byte) {
	for row := range ClearBits(validity, len(values)) {
		values[row] = 0
	}
}

func adopted(data arrow.ArrayData, err error) (arrow.Array, error) {
	if err != nil {
		return nil, err
	}
	return Adopt(data), nil
}

// Release releases every array that is not nil.
func Release(arrays []arrow.Array) {
	for _, a := range arrays {
		if a != nil {
			a.Release()
		}
	}
}

// Nulls returns n nulls of a type.
func Nulls(t arrow.DataType, n int) arrow.Array { return Adopt(blank(t, n, true)) }

// Zero returns one row of a type that is zero or empty. Neither it nor a member of a struct is null.
func Zero(t arrow.DataType) arrow.Array {
	empty := Adopt(blank(t, 1, false))
	var children []arrow.Array
	defer func() { Release(children) }()
	switch kind, width := layoutOf(t); kind {
	case dictionaryLayout:
		out := Parts{Type: t, Rows: 1, Values: mem.Zeroed(width), Dictionary: blank(t.(*arrow.DictionaryType).ValueType, 1, false)}
		empty.Release()
		return out.Array()
	case structLayout:
		for _, field := range t.(*arrow.StructType).Fields() {
			children = append(children, Zero(field.Type))
		}
		defer empty.Release()
		return WithChildren(empty, t, children...)
	}
	return empty
}

// blank makes zeroed rows. Children that may not hold nulls get zeros.
func blank(t arrow.DataType, n int, null bool) arrow.ArrayData {
	out := Parts{Type: t, Rows: n}
	kind, width := layoutOf(t)
	if null || kind == dictionaryLayout {
		out.Validity = mem.Zeroed(BitmapBytes(n))
	}
	perRow := 0
	switch kind {
	case bitLayout:
		out.Values = mem.Zeroed(BitmapBytes(n))
	case fixedLayout:
		out.Values = mem.Zeroed(n * width)
	case dictionaryLayout:
		out.Values, out.Dictionary = mem.Zeroed(n*width), blank(t.(*arrow.DictionaryType).ValueType, 0, false)
	case bytesLayout:
		out.Values, out.Bytes = mem.Zeroed(4*(n+1)), mem.Alloc(0)
	case largeBytesLayout:
		out.Values, out.Bytes = mem.Zeroed(8*(n+1)), mem.Alloc(0)
	case listLayout:
		out.Values = mem.Zeroed(4 * (n + 1))
	case largeListLayout:
		out.Values = mem.Zeroed(8 * (n + 1))
	case fixedListLayout:
		perRow = width
	case structLayout:
		perRow = 1
	}
	if nested, ok := t.(arrow.NestedType); ok {
		for _, field := range nested.Fields() {
			out.Children = append(out.Children, blank(field.Type, n*perRow, field.Nullable))
		}
	}
	return out.Data()
}

// extent returns the bytes or items that some rows cover, and the size of one offset.
func (s source) extent(kind layout, start, rows int) (from, to, offsetBytes int) {
	if kind == largeBytesLayout || kind == largeListLayout {
		offsets := wordsOf[int64](s)
		return int(offsets[start]), int(offsets[start+rows]), 8
	}
	offsets := wordsOf[int32](s)
	return int(offsets[start]), int(offsets[start+rows]), 4
}
