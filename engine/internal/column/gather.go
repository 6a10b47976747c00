package column

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
)

// Pick names one row of one of several arrays.
type Pick struct{ Array, Row uint32 }

// Gather interleaves rows of arrays of one type. The result has the type of the first.
func Gather(arrays []arrow.Array, from []Pick) (arrow.Array, error) {
	sources, err := sourcesOf(arrays)
	if err != nil {
		return nil, err
	}
	if err := checkPicks(arrays, from); err != nil {
		return nil, err
	}
	return adopted(gather(sources, from))
}

// TakeAcross returns an array for each list of rows, which are counted through some arrays of one type.
func TakeAcross(arrays []arrow.Array, lists [][]uint32) (taken []arrow.Array, err error) {
	take, done := takerAcross(arrays, lists)
	defer done()
	taken = make([]arrow.Array, len(lists))
	for i, list := range lists {
		taken[i], err = take(list)
		if err != nil {
			Release(taken)
			return nil, err
		}
	}
	return taken, nil
}

// takerAcross joins the arrays if their values are narrow, and many are wanted. Taking from one is that much quicker.
func takerAcross(arrays []arrow.Array, lists [][]uint32) (take func([]uint32) (arrow.Array, error), done func()) {
	const joinedBytesEach = 256 // for each row that is taken
	ends, rows, room := make([]uint32, len(arrays)), 0, int64(0)
	for _, list := range lists {
		room += joinedBytesEach * int64(len(list))
	}
	for i, a := range arrays {
		rows, room = rows+a.Len(), room-Share(a)
		ends[i] = uint32(rows)
	}
	if room >= 0 || len(arrays) == 1 {
		if whole, err := Concat(arrays); err == nil { // Else they may still fit in parts.
			return func(list []uint32) (arrow.Array, error) { return Take(whole, list) }, whole.Release
		}
	}
	return func(list []uint32) (arrow.Array, error) {
		picks := make([]Pick, len(list))
		for i, row := range list {
			home, _ := slices.BinarySearch(ends[:len(ends)-1], row+1)
			picks[i] = Pick{uint32(home), row + uint32(arrays[home].Len()) - ends[home]}
		}
		return Gather(arrays, picks)
	}, func() {}
}

func checkPicks(arrays []arrow.Array, from []Pick) error {
	lengths := make([]int, 0, 16)
	for _, a := range arrays {
		lengths = append(lengths, a.Len())
	}
	for _, pick := range from {
		if int(pick.Array) >= len(lengths) || int(pick.Row) >= lengths[pick.Array] {
			return errs.OutOfRange.Errorf("there is no row %d in array %d", pick.Row, pick.Array)
		}
	}
	return nil
}

func sourcesOf(arrays []arrow.Array) ([]source, error) {
	if len(arrays) == 0 {
		return nil, errs.Internal.Errorf("no arrays to combine")
	}
	sources, first := make([]source, len(arrays)), arrays[0].DataType()
	for i, a := range arrays {
		if t := a.DataType(); t != first && !SameLayout(t, first) {
			return nil, errs.Invalid.Errorf("cannot combine arrays of types %s and %s", first, t)
		}
		sources[i] = sourceOf(a.Data())
	}
	return sources, nil
}

// SameLayout reports whether two types are equal but for the names, nullability and metadata of their children.
func SameLayout(a, b arrow.DataType) bool {
	nested, ok := a.(arrow.NestedType)
	if !ok || a.ID() != b.ID() {
		return arrow.TypeEqual(a, b)
	}
	_, widthA := layoutOf(a)
	_, widthB := layoutOf(b)
	return widthA == widthB && slices.EqualFunc(nested.Fields(), b.(arrow.NestedType).Fields(),
		func(a, b arrow.Field) bool { return SameLayout(a.Type, b.Type) })
}

func anyNulls(sources []source) bool {
	return slices.ContainsFunc(sources, func(s source) bool { return s.validity() != nil })
}

func gather(sources []source, from []Pick) (arrow.ArrayData, error) {
	out := Parts{Type: sources[0].data.DataType(), Rows: len(from)}
	var err error
	switch kind, width := layoutOf(out.Type); {
	case kind == fixedLayout && width == 1:
		gatherWords[uint8](&out, sources, from)
	case kind == fixedLayout && width == 2:
		gatherWords[uint16](&out, sources, from)
	case kind == fixedLayout && width == 16:
		gatherPairs(&out, sources, from)
	case kind == fixedLayout && width == 4:
		gatherWords[uint32](&out, sources, from)
	case kind == fixedLayout && width == 8:
		gatherWords[uint64](&out, sources, from)
	case kind == dictionaryLayout && shareEntries(sources):
		[...]func(*Parts, []source, []Pick){
			1: gatherWords[uint8], 2: gatherWords[uint16], 4: gatherWords[uint32], 8: gatherWords[uint64],
		}[width](&out, sources, from)
		out.Dictionary = sources[0].data.Dictionary()
		out.Dictionary.Retain()
	case kind == bitLayout:
		out.Values = gatherBits(sources, from, func(s source) []byte { return s.buffer(1) })
	case kind == bytesLayout:
		err = gatherBytes[int32](&out, sources, from)
	case kind == largeBytesLayout:
		err = gatherBytes[int64](&out, sources, from)
	case kind == structLayout:
		for i := 0; i < len(sources[0].data.Children()) && err == nil; i++ {
			err = out.addChild(gather(children(sources, i, 1), from))
		}
	default:
		spans := make([]span, 0, len(from))
		for _, pick := range from {
			spans = appendSpan(spans, span{int(pick.Array), int(pick.Row), 1})
		}
		return copySpans(sources, spans, len(from))
	}
	if anyNulls(sources) {
		out.Validity = gatherBits(sources, from, source.validity)
		if kind, width := layoutOf(out.Type); kind == fixedLayout || kind == dictionaryLayout {
			out.clearNullSlots(width)
		}
	}
	return out.finish(err)
}

func shareEntries(sources []source) bool {
	values, _ := dictionariesOf(sources)
	return len(values) == 1
}

// gatherBits takes a nil bitmap for one that is all set.
func gatherBits(sources []source, from []Pick, bitmapOf func(source) []byte) []byte {
	type input struct {
		bitmap      []byte
		first, mask int
	}
	inputs := make([]input, 0, 8)
	for _, s := range sources {
		if bitmap := bitmapOf(s); bitmap != nil {
			inputs = append(inputs, input{bitmap, s.first, -1})
		} else {
			inputs = append(inputs, input{bitmap: allSet})
		}
	}
	out := mem.Alloc(BitmapBytes(len(from)))
	for i := range out {
		var eight byte
		for place, pick := range from[8*i : min(8*i+8, len(from))] {
			in := &inputs[pick.Array]
			at := (in.first + int(pick.Row)) & in.mask
			eight |= in.bitmap[at>>3] >> (at & 7) & 1 << (place & 7)
		}
		out[i] = eight
	}
	return out
}

var allSet = []byte{0xFF}

func gatherWords[T mem.Word](out *Parts, sources []source, from []Pick) {
	values := make([][]T, 0, 8)
	for _, s := range sources {
		values = append(values, wordsOf[T](s))
	}
	words := mem.AllocOf[T](len(from))
	for i, pick := range from {
		words[i] = values[pick.Array][pick.Row]
	}
	out.Values = mem.Bytes(words)
}

// gatherPairs is gatherWords for values of two words, such as decimals.
func gatherPairs(out *Parts, sources []source, from []Pick) {
	values := make([][]byte, 0, 8)
	for _, s := range sources {
		data := s.buffer(1)
		values = append(values, data[min(16*s.first, len(data)):])
	}
	out.Values = mem.Alloc(16 * len(from))
	for i, pick := range from {
		*(*[16]byte)(out.Values[16*i:]) = [16]byte(values[pick.Array][16*int(pick.Row):])
	}
}

func gatherBytes[O offset](out *Parts, sources []source, from []Pick) error {
	inputs := make([]Strings[O], 0, 8)
	for _, s := range sources {
		inputs = append(inputs, Strings[O]{wordsOf[O](s), s.buffer(2)})
	}
	ends, total := allocOffsets[O](out), 0
	for i, pick := range from {
		offsets := inputs[pick.Array].Offsets
		total += int(offsets[pick.Row+1] - offsets[pick.Row])
		ends[i] = O(total)
	}
	if !fits[O](total) {
		return overflow(out.Type)
	}
	out.Bytes = mem.Alloc(total)
	padded, at := out.Bytes[:total+mem.Slack], 0
	for i, pick := range from {
		input, end := &inputs[pick.Array], int(ends[i])
		copyValue(padded[at:], input.Data[input.Offsets[pick.Row]:], end-at)
		at = end
	}
	return nil
}
