// Package repdef turns repetition and definition levels into the offsets and validity of nested arrays.
//
// A leaf's layers run from itself outwards. Lists cut them into groups whose layers have equally
// many entries: group 0 is the value slots, and group g is the g-th list and the structs just around it.
package repdef

import (
	"math/bits"
	"slices"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
)

// ErrBadLevels says that levels describe no nesting that the column can have.
var ErrBadLevels = errs.Corrupt.Errorf("the nesting levels contradict the page's layout")

// Shape is what the levels of one page mean.
type Shape struct {
	MaxRep, MaxDef uint16
	// MaxSlotDef is the highest definition level that has a value slot.
	MaxSlotDef uint16

	isList    []bool
	nullable  []nullableLayer
	groupDefs []uint16 // for each group, the highest definition level that reaches down to it
}

type nullableLayer struct {
	layer, group int
	def          uint16
}

// NewShape reads a page's layers.
func NewShape(layers []pb.Layer) (*Shape, error) {
	if len(layers) == 1 && layers[0] == pb.Layer_ITEM {
		return plainShape, nil
	}
	if len(layers) == 0 || len(layers) > schema.MaxDepth {
		return nil, ErrBadLevels
	}
	s := &Shape{isList: make([]bool, len(layers))}
	for i, layer := range layers {
		if layer < pb.Layer_ITEM || layer > pb.Layer_LIST_WITH_BOTH {
			return nil, errs.Unsupported.Errorf("the unknown kind of nesting %d", layer)
		}
		s.isList[i] = layer != pb.Layer_ITEM && layer != pb.Layer_ITEM_WITH_NULLS
		if s.isList[i] {
			s.MaxRep, s.groupDefs = s.MaxRep+1, append(s.groupDefs, s.MaxDef)
		}
		if layer == pb.Layer_ITEM_WITH_NULLS || layer == pb.Layer_LIST_WITH_NULLS || layer == pb.Layer_LIST_WITH_BOTH {
			s.MaxDef++
			s.nullable = append(s.nullable, nullableLayer{i, int(s.MaxRep), s.MaxDef})
		}
		if layer == pb.Layer_LIST_WITH_EMPTIES || layer == pb.Layer_LIST_WITH_BOTH {
			s.MaxDef++
		}
	}
	s.groupDefs = append(s.groupDefs, s.MaxDef)
	s.MaxSlotDef = s.groupDefs[0]
	return s, nil
}

// plainShape is that of most pages, which have neither lists nor nulls.
var plainShape = &Shape{isList: []bool{false}, groupDefs: []uint16{0}}

// HidesSlots reports whether a slot can lie under a null struct, and so hold anything.
func (s *Shape) HidesSlots() bool {
	return s.MaxSlotDef > 1 || s.MaxSlotDef == 1 && s.nullable[0].layer > 0
}

// wordRoom is enough for the levels of most chunks, and small enough for the stack.
type wordRoom [80]uint64

// above returns the set of the levels that are greater than a limit.
func above(room *wordRoom, from []uint16, limit uint16) levelSet {
	if len(from) == 0 {
		return nil
	}
	size := (len(from) + 63) / 64
	set := levelSet(slices.Grow(room[:0], size)[:size]).atMost(from, len(from), limit)
	column.InvertBits(mem.Bytes(set), len(from))
	return set
}

// bitWalker answers ascending questions about the set bits of some words.
type bitWalker struct {
	words        []uint64
	word, passed int // passed counts the set bits before the word
}

// nth returns the position of the n-th set bit, or -1.
func (w *bitWalker) nth(n int) int {
	for ; w.word < len(w.words); w.word++ {
		word := w.words[w.word]
		if count := bits.OnesCount64(word); w.passed+count <= n {
			w.passed += count
			continue
		}
		for range n - w.passed {
			word &= word - 1
		}
		return 64*w.word + bits.TrailingZeros64(word)
	}
	return -1
}

// before counts the set bits below a position.
func (w *bitWalker) before(position int) int {
	for ; w.word < min(position/64, len(w.words)); w.word++ {
		w.passed += bits.OnesCount64(w.words[w.word])
	}
	if w.word == len(w.words) {
		return w.passed
	}
	return w.passed + bits.OnesCount64(w.words[w.word]&(1<<(position%64)-1))
}

// Choice is where some rows lie among levels and among their value slots.
type Choice struct {
	Levels, Slots encoding.Extents
	// AllRows and AllSlots count those of the levels that were chosen from.
	AllRows, AllSlots int
}

// Choose finds rows among the levels of a list column. Row 0 is the one that the first level belongs
// to, even if it began earlier. A nil def stands for zeros. It reuses the room of c.
func (c *Choice) Choose(s *Shape, rep, def []uint16, rows encoding.Rows) error {
	c.Levels, c.Slots = c.Levels[:0], c.Slots[:0]
	if len(rep) == 0 {
		return ErrBadLevels
	}
	var rooms [2]wordRoom
	starts, slotless := bitWalker{words: above(&rooms[0], rep, s.MaxRep-1)}, bitWalker{words: above(&rooms[1], def, s.MaxSlotDef)}
	starts.words[0] |= 1
	for start, end := range rows.Runs() {
		first, last := starts.nth(start), starts.nth(end)
		if last < 0 {
			last = len(rep)
		}
		if first < 0 {
			return ErrBadLevels
		}
		c.Levels.Add(first, last)
		c.Slots.Add(first-slotless.before(first), last-slotless.before(last))
	}
	if c.AllRows, c.AllSlots = starts.before(len(rep)), len(rep)-slotless.before(len(rep)); rows.End() > c.AllRows {
		return ErrBadLevels
	}
	return nil
}
