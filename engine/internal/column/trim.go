package column

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/mem"
)

// HasDictionary reports whether a type is a dictionary, or has one inside it.
func HasDictionary(t arrow.DataType) bool {
	if nested, ok := t.(arrow.NestedType); ok {
		return slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool { return HasDictionary(f.Type) })
	}
	return t.ID() == arrow.DICTIONARY
}

// SameEntries reports whether two dictionary arrays have equal dictionaries.
func SameEntries(a, b arrow.ArrayData) bool {
	return sameEntries(sourceOf(a.Dictionary()), sourceOf(b.Dictionary()))
}

// WithEntriesOf returns a dictionary array that shares the entries of another, or nil if the two have different ones.
func WithEntriesOf(a, other arrow.Array) arrow.Array {
	if !SameEntries(a.Data(), other.Data()) {
		return nil
	}
	data := rebuilt(a.Data(), a.DataType(), a.Data().Buffers(), nil, a.Data().NullN())
	data.SetDictionary(other.Data().Dictionary())
	return Adopt(data)
}

// Trim returns an equal array in which no large dictionary has many more entries than rows. The entries that stay keep
// their order.
func Trim(a arrow.Array) (arrow.Array, error) {
	if !HasDictionary(a.DataType()) {
		a.Retain()
		return a, nil
	}
	own, err := Copy(a) // Its children have no rows beyond its own.
	if err != nil {
		return nil, err
	}
	defer own.Release()
	return adopted(trim(own.Data()))
}

func trim(data arrow.ArrayData) (arrow.ArrayData, error) {
	const fewBytes = 4 << 10
	if data.DataType().ID() == arrow.DICTIONARY {
		entries := data.Dictionary()
		if entries.Len() > 2*data.Len() && bytesOf(sourceOf(entries), 0, entries.Len(), false) > fewBytes {
			return trimEntries(data)
		}
	}
	var parts Parts
	defer parts.Free()
	for _, child := range data.Children() {
		if err := parts.addChild(trim(child)); err != nil {
			return nil, err
		}
	}
	return rebuilt(data, data.DataType(), data.Buffers(), parts.Children, data.NullN()), nil
}

func trimEntries(data arrow.ArrayData) (_ arrow.ArrayData, err error) {
	coded := array.NewDictionaryData(data)
	defer coded.Release()
	keys := Keys(coded)
	defer mem.FreeOf(keys)
	if err := checkIndices(keys, data.Dictionary().Len()); err != nil {
		return nil, err
	}
	used := slices.Compact(slices.Sorted(slices.Values(keys)))
	for row, key := range keys {
		place, _ := slices.BinarySearch(used, key)
		keys[row] = uint32(place)
	}
	_, width := layoutOf(data.DataType())
	out := Parts{Type: data.DataType(), Rows: len(keys), Validity: ValidRows(coded)}
	out.Values = mem.Alloc(width * len(keys))
	writeKeys(out.Values, keys, width)
	out.Dictionary, err = take(sourceOf(data.Dictionary()), used)
	return out.finish(err)
}
