package encode

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/bounds"
	"lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/mem"
)

// Every page holds its dictionary. Unused entries are categories that users expect back, up to this size,
// or while they are few.
const wholeDictionaryBytes = 1 << 20

// keptWhole reports whether a page keeps even unused entries. Ordered ones it must: pages with different
// entries could not be joined in their order.
func keptWhole(coded, entries arrow.Array) bool {
	return coded.DataType().(*arrow.DictionaryType).Ordered || column.Bytes(entries) <= wholeDictionaryBytes
}

// categories is an Arrow dictionary array in which a key is null if its entry was.
type categories struct {
	keys     []uint32
	validity []byte
	entries  arrow.Array // in their old order, without nulls
}

// categoriesOf keeps the unused entries only if there are no more than `most` entries in all.
func (e *encoder) categoriesOf(coded *array.Dictionary, most int) (c categories, err error) {
	c = categories{ownWords(&e.temp, column.Keys(coded)), e.validityOf(coded), e.temp.hold(array.MakeFromData(coded.Data().Dictionary()))}
	size := c.entries.Len()
	if !gather.Below(c.keys, size) && coded.NullN() < coded.Len() {
		return c, errs.Invalid.Errorf("the key %d lies outside its dictionary of %d values", gather.Largest(c.keys), size)
	}
	kept := e.bitsFrom(nil, 0, size)
	if !keptWhole(coded, c.entries) || size > most {
		if used := e.usedEntries(c); size > most || !nearlyAll(used, size) {
			kept = used
		}
	}
	if present := e.validityOf(c.entries); present != nil {
		column.AndBits(kept, present)
	}
	if column.CountBits(kept, size) == size {
		return c, nil
	}
	e.renumber(&c, kept)
	c.entries, err = e.temp.held(column.Filter(c.entries, kept))
	return c, err
}

func nearlyAll(bitmap []byte, size int) bool { return column.CountBits(bitmap, size) >= size-size/16 }

// usedEntries has a bit for each entry that some row has.
func (e *encoder) usedEntries(c categories) []byte {
	used := e.temp.zeroed(column.BitmapBytes(c.entries.Len()))
	for row, key := range c.keys {
		if c.validity == nil || column.Bit(c.validity, row) {
			column.SetBit(used, int(key))
		}
	}
	return used
}

// renumber makes the keys count only the kept entries. A key to any other becomes null.
func (e *encoder) renumber(c *categories, kept []byte) {
	numbers, next := mem.View[uint32](e.temp.zeroed(4*c.entries.Len())), uint32(0)
	for entry := range column.SetBits(kept, len(numbers)) {
		numbers[entry], next = next, next+1
	}
	if nullCount(c.entries) > 0 {
		if c.validity == nil {
			c.validity = e.bitsFrom(nil, 0, len(c.keys))
		}
		for row, key := range c.keys {
			if !column.Bit(kept, int(key)) {
				column.ClearBit(c.validity, row)
			}
		}
	}
	gather.Values(c.keys, numbers, c.keys, 0)
}

// narrowed returns keys as words of some size, in a block from mem.
func narrowed(keys []uint32, bits int) []byte {
	data := mem.Alloc(len(keys) * bits / 8)
	switch bits {
	case 8:
		convertWords(data, keys)
	case 16:
		convertWords(mem.View[uint16](data), keys)
	case 32:
		copy(data, mem.Bytes(keys))
	default:
		convertWords(mem.View[uint64](data), keys)
	}
	return data
}

func convertWords[T word](into []T, keys []uint32) {
	for i, key := range keys[:len(into)] {
		into[i] = T(key)
	}
}

// withPlainNulls returns a nested array whose dictionary leaf has no null entries and none that are useless.
func (e *encoder) withPlainNulls(a arrow.Array) (arrow.Array, error) {
	coded, ok := a.(*array.Dictionary)
	if !ok {
		child, err := e.withPlainNulls(e.temp.hold(column.Child(a, 0)))
		if err != nil {
			return nil, err
		}
		return e.temp.hold(column.WithChildren(a, a.DataType(), child)), nil
	}
	if e.isPlain(coded) {
		return a, nil
	}
	c, err := e.categoriesOf(coded, math.MaxInt)
	if err != nil {
		return nil, err
	}
	parts := column.Parts{Type: a.DataType(), Rows: a.Len(), Values: narrowed(c.keys, keyBits(a)), Dictionary: c.entries.Data()}
	parts.Dictionary.Retain()
	if c.validity != nil {
		parts.Validity = append(mem.Alloc(len(c.validity))[:0], c.validity...)
	}
	return e.temp.hold(parts.Array()), nil
}

// isPlain reports whether a dictionary array can be written as it is, as most can.
func (e *encoder) isPlain(coded *array.Dictionary) bool {
	entries := array.MakeFromData(coded.Data().Dictionary())
	defer entries.Release()
	if nullCount(entries) > 0 || coded.Len() == 0 {
		return false
	}
	var greatest uint64
	switch keyBits(coded) {
	case 8:
		greatest = greatestKey[int8](coded)
	case 16:
		greatest = greatestKey[int16](coded)
	case 32:
		greatest = greatestKey[int32](coded)
	default:
		greatest = greatestKey[int64](coded)
	}
	if greatest >= uint64(entries.Len()) || keptWhole(coded, entries) {
		return greatest < uint64(entries.Len())
	}
	// So many rows in random order show nearly all the entries that are in use.
	first := e.temp.hold(array.NewSlice(coded, 0, int64(min(coded.Len(), 4*entries.Len())))).(*array.Dictionary)
	keys := column.Keys(first)
	defer mem.FreeOf(keys)
	return nearlyAll(e.usedEntries(categories{keys, e.validityOf(first), entries}), entries.Len())
}

// greatestKey counts those of nulls too. One with its top bit set comes out beyond any dictionary.
func greatestKey[T bounds.Word](coded arrow.Array) uint64 {
	_, greatest := bounds.Words(column.Values[T](coded), bounds.Unsigned)
	return uint64(greatest)
}

func keyBits(coded arrow.Array) int { return coded.DataType().(*arrow.DictionaryType).BitWidth() }

// dictionaryOf views the result of withPlainNulls.
func (e *encoder) dictionaryOf(coded arrow.Array) (*dictionary, error) {
	entries, err := e.valuesOf(e.temp.hold(array.MakeFromData(coded.Data().Dictionary())))
	return &dictionary{entries: entries, codes: e.fixedValuesOf(e.temp.hold(keysOf(coded)))}, err
}

func keysOf(coded arrow.Array) arrow.Array {
	data := coded.Data()
	return column.Adopt(array.NewData(data.DataType().(*arrow.DictionaryType).IndexType, data.Len(), data.Buffers(), nil, data.NullN(), data.Offset()))
}
