package column

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/mem"
)

// Keys returns a dictionary array's keys in a block from mem, with 0 for null rows.
func Keys(a *array.Dictionary) []uint32 {
	s := sourceOf(a.Data())
	_, width := layoutOf(a.DataType())
	keys := mem.AllocOf[uint32](a.Len())
	if len(keys) > 0 {
		readKeys(keys, s.buffer(1)[s.first*width:], width)
	}
	if validity := s.validity(); validity != nil {
		for i := range keys {
			at := s.first + i
			keys[i] *= uint32(validity[at>>3] >> (at & 7) & 1)
		}
	}
	return keys
}

// Decode returns the values that a dictionary array's rows stand for. Any other array comes back as it is.
func Decode(a arrow.Array) (arrow.Array, error) {
	coded, ok := a.(*array.Dictionary)
	if !ok {
		a.Retain()
		return a, nil
	}
	return Lookup(coded, a.Data().Dictionary())
}

// Lookup is Decode with other values, one for each entry of the dictionary.
func Lookup(coded *array.Dictionary, values arrow.ArrayData) (arrow.Array, error) {
	if coded.NullN() == coded.Len() {
		return Nulls(values.DataType(), coded.Len()), nil
	}
	keys := Keys(coded)
	defer mem.FreeOf(keys)
	if err := checkIndices(keys, values.Len()); err != nil {
		return nil, err
	}
	if coded.NullN() == 0 {
		return adopted(take(sourceOf(values), keys))
	}
	null := blank(values.DataType(), 1, true)
	defer null.Release()
	picks := make([]Pick, len(keys))
	for i, key := range keys {
		if picks[i].Row = key; coded.IsNull(i) {
			picks[i].Array = 1
		}
	}
	return adopted(gather([]source{sourceOf(values), sourceOf(null)}, picks))
}

// Encode makes a dictionary array of type t from plain values. Entries come in order of first use.
func Encode(a arrow.Array, t *arrow.DictionaryType) (arrow.Array, error) {
	values, entries := []source{sourceOf(a.Data())}, entrySet{}
	defer entries.numbers.Free()
	out := Parts{Type: t, Rows: a.Len(), Validity: mem.Zeroed(BitmapBytes(a.Len()))}
	keys := mem.View[uint32](mem.Zeroed(4 * a.Len()))
	defer mem.FreeOf(keys)
	present := make([]uint32, 0, a.Len())
	for row := range keys {
		if !values[0].isNull(row) {
			SetBit(out.Validity, row)
			present = append(present, uint32(row))
		}
	}
	entries.add(values, 0, present, keys)
	out.Values = mem.Alloc(a.Len() * t.BitWidth() / 8)
	return adopted(out.finish(entries.finish(&out, values, keys)))
}

// entrySet numbers distinct values.
type entrySet struct {
	numbers Distinct
	picks   []Pick
}

// add sets numbers[row] for some rows of one of the values.
func (e *entrySet) add(values []source, source int, rows, numbers []uint32) {
	found := mem.AllocOf[uint32](len(rows))
	defer mem.FreeOf(found)
	e.numbers.Number(found,
		func(to []byte, i int) []byte { return appendIdentity(to, values[source], int(rows[i])) },
		func(i int) { e.picks = append(e.picks, Pick{uint32(source), rows[i]}) })
	for i, row := range rows {
		numbers[row] = found[i]
	}
}

// finish gives out its dictionary and fills its keys.
func (e *entrySet) finish(out *Parts, values []source, keys []uint32) (err error) {
	keyType := out.Type.(*arrow.DictionaryType).IndexType.(arrow.FixedWidthDataType)
	bits := min(keyType.BitWidth(), 33)
	if arrow.IsSignedInteger(keyType.ID()) {
		bits--
	}
	if len(e.picks) > 1<<bits {
		return overflow(out.Type)
	}
	writeKeys(out.Values, keys, keyType.BitWidth()/8)
	out.Dictionary, err = gather(values, e.picks)
	return err
}

// uniteDictionaries finds the dictionary for keys that were copied from sources. If theirs differ, it is
// made of the entries in use, in their old order.
func uniteDictionaries(out *Parts, sources []source, spans []span) error {
	values, of := dictionariesOf(sources)
	first := values[0]
	if len(spans) > 0 {
		first = values[of[spans[0].source]]
	}
	if !slices.ContainsFunc(values, func(v source) bool { return v.data.Len() > 0 && !sameEntries(v, first) }) {
		out.Dictionary = first.data
		out.Dictionary.Retain()
		return nil
	}
	_, width := layoutOf(out.Type)
	keys := mem.AllocOf[uint32](out.Rows)
	defer mem.FreeOf(keys)
	readKeys(keys, out.Values, width)

	// Number the entries of all dictionaries in one range, and mark those in use.
	starts := make([]int, len(values)+1)
	for i, v := range values {
		starts[i+1] = starts[i] + v.data.Len()
	}
	renumbered := mem.View[uint32](mem.Zeroed(4 * starts[len(values)]))
	defer mem.FreeOf(renumbered)
	eachKey := func(visit func(row int, entry *uint32)) {
		row := 0
		for _, run := range spans {
			own := renumbered[starts[of[run.source]]:starts[of[run.source]+1]]
			for end := row + run.rows; row < end; row++ {
				// Under a null struct a key may be valid although its dictionary is empty.
				if len(own) > 0 && (out.Validity == nil || Bit(out.Validity, row)) {
					visit(row, &own[keys[row]])
				}
			}
		}
	}
	eachKey(func(_ int, entry *uint32) { *entry = 1 })
	var entries entrySet
	defer entries.numbers.Free()
	var used []uint32
	for i := range values {
		own := renumbered[starts[i]:starts[i+1]]
		used = used[:0]
		for row, mark := range own {
			if mark != 0 {
				used = append(used, uint32(row))
			}
		}
		entries.add(values, i, used, own)
	}
	eachKey(func(row int, entry *uint32) { keys[row] = *entry })
	return entries.finish(out, values, keys)
}

// dictionariesOf lists the sources' dictionaries, and gives each source's number in that list. Neighbours with equal
// dictionaries share a number, so that many pieces of one column cost no more than one.
func dictionariesOf(sources []source) (values []source, of []int) {
	of = make([]int, len(sources))
	var previous source
	for i, s := range sources {
		entries := sourceOf(s.data.Dictionary())
		if i == 0 || !sameEntries(entries, previous) {
			values = append(values, entries)
		}
		of[i], previous = len(values)-1, entries
	}
	return values, of
}

// place says where the rows of an array lie in memory. Two flat arrays that are alive in one place are equal.
type place struct {
	buffers     [3]uintptr
	first, rows int
	flat        bool
}

func placeOf(s source) place {
	p := place{first: s.first, rows: s.data.Len()}
	p.flat = len(s.data.Children()) == 0 && s.data.DataType().ID() != arrow.DICTIONARY
	for i := range p.buffers {
		p.buffers[i] = uintptr(unsafe.Pointer(unsafe.SliceData(s.buffer(i))))
	}
	return p
}

// SameValue reports whether two rows of arrays of one type are the same bit for bit.
func SameValue(a arrow.Array, rowA int, b arrow.Array, rowB int) bool {
	var left, right [64]byte
	return bytes.Equal(appendIdentity(left[:0], sourceOf(a.Data()), rowA), appendIdentity(right[:0], sourceOf(b.Data()), rowB))
}

func sameEntries(a, b source) bool {
	if a.data == b.data || a.data.Len() != b.data.Len() {
		return a.data == b.data
	}
	if at := placeOf(a); at.flat && at == placeOf(b) {
		return true
	}
	// The usual entries can be compared all at once.
	switch kind, width := layoutOf(a.data.DataType()); {
	case a.data.Len() == 0 || a.validity() != nil || b.validity() != nil:
	case kind == fixedLayout && width > 0:
		size := a.data.Len() * width
		return bytes.Equal(a.buffer(1)[a.first*width:][:size], b.buffer(1)[b.first*width:][:size])
	case kind == bytesLayout:
		rows := a.data.Len()
		if ends := wordsOf[int32](a)[:rows+1]; slices.Equal(ends, wordsOf[int32](b)[:rows+1]) {
			return bytes.Equal(a.buffer(2)[ends[0]:ends[rows]], b.buffer(2)[ends[0]:ends[rows]])
		}
	}
	var left, right []byte
	for row := range a.data.Len() {
		if left, right = appendIdentity(left[:0], a, row), appendIdentity(right[:0], b, row); !bytes.Equal(left, right) {
			return false
		}
	}
	return true
}

// appendIdentity appends bytes that are equal exactly for rows that are the same bit for bit.
func appendIdentity(out []byte, s source, row int) []byte {
	if s.isNull(row) {
		return append(out, 0)
	}
	out = append(out, 1)
	switch kind, width := layoutOf(s.data.DataType()); kind {
	case bitLayout:
		at := s.first + row
		out = append(out, s.buffer(1)[at>>3]>>(at&7)&1)
	case fixedLayout:
		out = append(out, s.buffer(1)[(s.first+row)*width:][:width]...)
	case bytesLayout, largeBytesLayout:
		from, to, _ := s.extent(kind, row, 1)
		out = append(binary.AppendUvarint(out, uint64(to-from)), s.buffer(2)[from:to]...)
	default:
		s.eachPart(row, func(part source, row int) { out = appendIdentity(out, part, row) })
		out = append(out, 2)
	}
	return out
}

// eachPart visits what a valid row of a nested or dictionary array is made of.
func (s source) eachPart(row int, visit func(part source, row int)) {
	switch kind, width := layoutOf(s.data.DataType()); kind {
	case listLayout, largeListLayout:
		from, to, _ := s.extent(kind, row, 1)
		for items := s.child(0, 0); from < to; from++ {
			visit(items, from)
		}
	case fixedListLayout:
		items := s.child(0, width)
		for i := range width {
			visit(items, row*width+i)
		}
	case structLayout:
		for i := range s.data.Children() {
			visit(s.child(i, 1), row)
		}
	case dictionaryLayout:
		var key [1]uint32
		readKeys(key[:], s.buffer(1)[(s.first+row)*width:], width)
		visit(sourceOf(s.data.Dictionary()), int(key[0]))
	}
}

func readKeys(out []uint32, keys []byte, width int) {
	switch width {
	case 1:
		convert(out, keys)
	case 2:
		convert(out, mem.View[uint16](keys))
	case 4:
		copy(out, mem.View[uint32](keys))
	default:
		convert(out, mem.View[uint64](keys))
	}
}

func writeKeys(out []byte, keys []uint32, width int) {
	switch width {
	case 1:
		convert(out, keys)
	case 2:
		convert(mem.View[uint16](out), keys)
	case 4:
		copy(mem.View[uint32](out), keys)
	default:
		convert(mem.View[uint64](out), keys)
	}
}

func convert[To, From mem.Word](out []To, values []From) {
	for i, value := range values[:len(out)] {
		out[i] = To(value)
	}
}
