package encode

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/levels"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
)

// shredded is a nested array taken apart into levels and a leaf array.
//
// A level is a leaf's slot, or a gap: a list that is null or empty, or whatever is null above one.
type shredded struct {
	layers         []pb.Layer // from the leaf outwards
	maxRep, maxDef int
	length         int      // rows, times the sizes of all fixed-size lists of structs
	count          int      // of levels
	rep, def       []uint16 // nil if their maximum is 0
	gaps           []uint32 // ascending
	rowStarts      []uint32 // with lists only
	nullSlots      bool     // some level that is no gap has a code
	leaf           arrow.Array
}

func isList(t arrow.DataType) bool {
	return t.ID() == arrow.LIST || t.ID() == arrow.LARGE_LIST
}

// shred works from the outside in. At each depth the rows of the array are the levels that are no gaps.
func (e *encoder) shred(a arrow.Array) (_ *shredded, err error) {
	s := &shredded{length: a.Len(), count: a.Len()}
	e.survey(s, a)
	if s.maxDef > 0 {
		s.def = mem.View[uint16](e.temp.zeroed(2 * s.count))
	}
	code, lists := uint16(s.maxDef), uint16(s.maxRep)
	for depth, layer := range slices.Backward(s.layers) {
		var empty uint16
		if layer == pb.Layer_LIST_WITH_EMPTIES || layer == pb.Layer_LIST_WITH_BOTH {
			empty, code = code, code-1
		}
		if layer == pb.Layer_ITEM_WITH_NULLS || layer == pb.Layer_LIST_WITH_NULLS || layer == pb.Layer_LIST_WITH_BOTH {
			s.markNulls(e.validityOf(a), a.Len(), code)
			code--
		}
		switch fixed, isFixed := a.DataType().(*arrow.FixedSizeListType); {
		case depth == 0:
			s.leaf = a
		case isList(a.DataType()):
			lists--
			if a, err = e.openLists(s, a, lists, empty); err != nil {
				return nil, err
			}
		default:
			if isFixed {
				e.repeatLevels(s, int(fixed.Len()))
			}
			a = e.temp.hold(column.Child(a, 0))
		}
	}
	return s, nil
}

// survey chooses the layers. It may find a null that a null parent hides, which only costs a code.
func (e *encoder) survey(s *shredded, a arrow.Array) {
	s.layers = make([]pb.Layer, len(e.path))
	underNulls := false // whether a slot may lie under a null; a null list has none
	for depth := range slices.Backward(s.layers) {
		nulls, empties, kinds := nullCount(a) > 0, false, []pb.Layer{pb.Layer_ITEM, pb.Layer_ITEM_WITH_NULLS}
		if isList(a.DataType()) {
			kinds = []pb.Layer{pb.Layer_LIST, pb.Layer_LIST_WITH_NULLS, pb.Layer_LIST_WITH_EMPTIES, pb.Layer_LIST_WITH_BOTH}
			empties = hasEmptyLists(a)
			// pylance loses count in a plain layer of lists that lies inside a layer with codes.
			nulls = nulls || !empties && s.maxDef > 0
			s.maxRep++
		} else if depth > 0 && underNulls {
			// pylance refuses a required member under a null further out, unless the member's own struct can be null.
			nulls = nulls || slices.ContainsFunc(e.path[len(e.path)-1-depth].Children, isRequired)
		}
		underNulls = (underNulls || nulls) && !isList(a.DataType())
		s.layers[depth] = kinds[count(nulls)+2*count(empties)]
		s.maxDef += count(nulls) + count(empties)
		if depth > 0 {
			a = e.temp.hold(column.Child(a, 0))
		}
	}
}

func isRequired(field *schema.Field) bool { return !field.Nullable }

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func hasEmptyLists(a arrow.Array) bool {
	lengths := column.Lengths(a)
	defer mem.FreeOf(lengths)
	for row, length := range lengths {
		if length == 0 && a.IsValid(row) {
			return true
		}
	}
	return false
}

// markNulls gives a code to the null slots, unless something around them is null already.
func (s *shredded) markNulls(validity []byte, slots int, code uint16) {
	if validity == nil {
		return
	}
	first := !s.nullSlots && len(s.gaps) == 0
	s.nullSlots = true
	if first {
		codeNulls(s.def, validity, code)
		return
	}
	passed := 0
	for slot := range column.ClearBits(validity, slots) {
		for passed < len(s.gaps) && int(s.gaps[passed]) <= slot+passed {
			passed++
		}
		if s.def[slot+passed] == 0 {
			s.def[slot+passed] = code
		}
	}
}

// codeNulls sets each level to a code or to 0, by its bit. It writes whole groups of eight, into the block's slack.
func codeNulls(def []uint16, validity []byte, code uint16) {
	var fours [16]uint64
	for valid := range fours {
		for bit := range 4 {
			fours[valid] |= uint64(^valid>>bit&1) * uint64(code) << (16 * bit)
		}
	}
	eights := mem.View[[2]uint64](mem.Bytes(def))[:column.BitmapBytes(len(def))]
	for i, valid := range validity[:len(eights)] {
		eights[i] = [2]uint64{fours[valid&15], fours[valid>>4]}
	}
}

// presence has a bit for each slot that is not null at any depth so far. It is nil if none is.
func (e *encoder) presence(s *shredded) []byte {
	if !s.nullSlots {
		return nil
	}
	bitmap, gaps, slot := e.temp.zeroed(column.BitmapBytes(s.slots())), s.gaps, 0
	if len(gaps) == 0 {
		levels.AtMost(bitmap, s.def, 0)
		return bitmap
	}
	for level, def := range s.def {
		if len(gaps) > 0 && int(gaps[0]) == level {
			gaps = gaps[1:]
			continue
		}
		bitmap[slot>>3] |= byte(count(def == 0)) << (slot & 7)
		slot++
	}
	return bitmap
}

func (s *shredded) slots() int { return s.count - len(s.gaps) }

// openLists replaces each slot by its list's items, or by a gap. inner is how many lists lie further in.
func (e *encoder) openLists(s *shredded, lists arrow.Array, inner, empty uint16) (arrow.Array, error) {
	lengths := column.Lengths(lists)
	defer mem.FreeOf(lengths)
	items, err := e.temp.held(column.Items(lists, lengths, e.presence(s)))
	if err != nil {
		return nil, err
	}
	if items.Len()+s.count > math.MaxInt32 {
		return nil, errs.Invalid.Errorf("a row has too many items: %d", items.Len())
	}
	e.expand(s, lengths, items.Len(), inner, empty)
	return items, nil
}

// repeatLevels flattens a fixed-size list of structs. The format repeats every level, even gaps and
// the starts of rows, and counts each copy of a row as a row.
func (e *encoder) repeatLevels(s *shredded, times int) {
	s.length, s.count = s.length*times, s.count*times
	for _, own := range []*[]uint16{&s.rep, &s.def} {
		if old := *own; old != nil {
			*own = allocWords[uint16](&e.temp, s.count)
			for i, level := range old {
				fill((*own)[i*times:][:times], level)
			}
		}
	}
	for _, positions := range []*[]uint32{&s.gaps, &s.rowStarts} {
		old := *positions
		*positions = allocWords[uint32](&e.temp, len(old)*times)
		for i := range *positions {
			(*positions)[i] = old[i/times]*uint32(times) + uint32(i%times)
		}
	}
}

// expand gives each slot as many levels as its list has items. total is their sum.
func (e *encoder) expand(s *shredded, lengths []int64, total int, inner, empty uint16) {
	old := *s
	s.nullSlots = false // A null list becomes a gap.
	s.rep = mem.View[uint16](e.temp.zeroed(2 * (total + old.count)))
	if old.def != nil {
		s.def = mem.View[uint16](e.temp.zeroed(2 * len(s.rep)))
	}
	if inner > 0 {
		fill(s.rep, inner)
	}
	s.gaps, s.rowStarts = allocWords[uint32](&e.temp, old.count)[:0], allocWords[uint32](&e.temp, s.length)[:0]
	at := 0
	for level := range old.count {
		length := 0
		if len(old.gaps) > 0 && int(old.gaps[0]) == level {
			old.gaps = old.gaps[1:]
		} else {
			length, lengths = int(lengths[0]), lengths[1:]
		}
		if s.rep[at] = uint16(s.maxRep); old.rep != nil {
			s.rep[at] = old.rep[level]
		}
		if int(s.rep[at]) == s.maxRep {
			s.rowStarts = append(s.rowStarts, uint32(at))
		}
		if length == 0 {
			s.gaps, s.def[at] = append(s.gaps, uint32(at)), empty
		}
		length = max(length, 1)
		if old.def != nil && old.def[level] != 0 {
			fill(s.def[at:at+length], old.def[level])
		}
		at += length
	}
	if s.count, s.rep = at, s.rep[:at]; s.def != nil {
		s.def = s.def[:at]
	}
}

func fill[T any](words []T, value T) {
	for i := range words {
		words[i] = value
	}
}
