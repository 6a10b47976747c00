package repdef

import (
	"math"
	"math/bits"
	"slices"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/kernel/levels"
	"lance_go/engine/internal/mem"
)

// Builder gathers the nesting of one leaf, across pages of different shapes.
type Builder struct {
	// Masks holds each layer's validity.
	Masks []values.Mask
	// Slots counts the entries of group 0.
	Slots int
	// OnlyCounts says that nobody will take the offsets.
	OnlyCounts bool

	isList []bool
	starts [][]uint32 // of each list's entries in the group below, the innermost first
}

// Start empties a builder that holds no memory, for layers of which these are lists.
func (b *Builder) Start(isList []bool) {
	*b = Builder{isList: isList, Masks: b.Masks[:0], starts: b.starts[:0]}
	for _, list := range isList {
		if b.Masks = append(b.Masks, values.Mask{}); list {
			b.starts = append(b.starts, nil)
		}
	}
}

// Fits reports whether a page nests as the builder does.
func (b *Builder) Fits(s *Shape) bool { return slices.Equal(b.isList, s.isList) }

// Free releases what has not been handed over.
func (b *Builder) Free() {
	for i := range b.Masks {
		b.Masks[i].Free()
	}
	for i, starts := range b.starts {
		mem.FreeOf(starts)
		b.starts[i] = nil
	}
}

// AppendFlat appends the chosen rows of a column without lists. A nil def stands for zeros.
func (b *Builder) AppendFlat(s *Shape, def []uint16, rows encoding.Rows) {
	if def != nil {
		def, rows = def[rows.Start():rows.End()], rows.From(rows.Start())
		bitmap := mem.Alloc((len(def) + 7) / 8)
		for _, nullable := range s.nullable {
			levels.AtMost(bitmap, def, nullable.def-1)
			b.Masks[nullable.layer].SetUpTo(b.Slots)
			b.Masks[nullable.layer].AppendRows(bitmap, 1, rows)
		}
		mem.Free(bitmap)
	}
	b.Slots += rows.Len()
}

// AppendNullLeaves appends n rows of a column without lists in which only the leaf is null.
func (b *Builder) AppendNullLeaves(n int) {
	b.Masks[0].SetUpTo(b.Slots)
	b.Masks[0].Repeat(false, n)
	b.Slots += n
}

// AppendChosen appends some extents of the levels of a list column.
func (b *Builder) AppendChosen(s *Shape, rep, def []uint16, chosen encoding.Extents) error {
	if len(chosen) == 1 {
		if def != nil {
			def = def[chosen[0].Start:chosen[0].End]
		}
		return b.AppendNested(s, rep[chosen[0].Start:chosen[0].End], def)
	}
	join := func(all []uint16) []uint16 {
		joined := mem.AllocOf[uint16](chosen.Total())[:0]
		for _, extent := range chosen {
			joined = append(joined, all[extent.Start:extent.End]...)
		}
		return joined
	}
	rep = join(rep)
	defer mem.FreeOf(rep)
	if def != nil {
		def = join(def)
		defer mem.FreeOf(def)
	}
	return b.AppendNested(s, rep, def)
}

// AppendNested appends levels of a list column. A nil def stands for zeros.
func (b *Builder) AppendNested(s *Shape, rep, def []uint16) error {
	if b.Slots+len(rep) > math.MaxInt32 {
		return values.ErrTooLarge
	}
	b.makeRoom(s, len(rep), def != nil)
	switch {
	case len(rep) == 0:
		return nil
	case s.MaxRep == 1 && s.MaxSlotDef == 0 && len(s.nullable) <= 1:
		var rooms [2]wordRoom
		return b.appendSimpleLists(s, len(rep), above(&rooms[0], rep, 0), above(&rooms[1], def, 0), def)
	}
	return b.appendGroups(s, rep, def)
}

// appendSimpleLists is AppendNested for one list whose items are never null, where a level with a
// definition is a whole row without items.
func (b *Builder) appendSimpleLists(s *Shape, n int, rowStarts, itemless []uint64, def []uint16) error {
	starts, slot := b.starts[0], b.Slots
	for w, word := range rowStarts {
		var odd uint64
		if def != nil {
			odd = itemless[w]
		}
		if odd&^word != 0 {
			return ErrBadLevels
		}
		first := len(starts)
		if !b.OnlyCounts {
			// Among long lists a word starts one row or none, which then takes no branch.
			starts = append(starts, uint32(slot+bits.TrailingZeros64(word)))
			for rest := word & (word - 1); rest != 0; rest &= rest - 1 {
				starts = append(starts, uint32(slot+bits.TrailingZeros64(rest)-bits.OnesCount64(odd&(rest&-rest-1))))
			}
		}
		starts = starts[:first+bits.OnesCount64(word)]
		for rest := odd; rest != 0 && len(s.nullable) > 0; rest &= rest - 1 {
			if def[64*w+bits.TrailingZeros64(rest)] == s.nullable[0].def {
				b.Masks[s.nullable[0].layer].Unset(first + bits.OnesCount64(word&(rest&-rest-1)))
			}
		}
		slot += min(64, n-64*w) - bits.OnesCount64(odd)
	}
	b.starts[0], b.Slots = starts, slot
	return nil
}

// makeRoom lets every group take n more entries, and its closing offset, without moving.
func (b *Builder) makeRoom(s *Shape, n int, nulls bool) {
	for i, starts := range b.starts {
		b.starts[i] = mem.View[uint32](mem.Reserve(mem.Bytes(starts), 4*(n+1)))
	}
	if nulls {
		for _, nullable := range s.nullable {
			b.Masks[nullable.layer].SetUpTo(b.entries(nullable.group) + n)
		}
	}
}

func (b *Builder) entries(group int) int {
	if group == 0 {
		return b.Slots
	}
	return len(b.starts[group-1])
}

func (b *Builder) groupOf(layer int) (group int) {
	for _, list := range b.isList[:layer+1] {
		if list {
			group++
		}
	}
	return group
}

// Rows counts the entries of the outermost layer.
func (b *Builder) Rows() int { return b.entries(len(b.starts)) }

// Entries counts the entries of a layer.
func (b *Builder) Entries(layer int) int { return b.entries(b.groupOf(layer)) }

// TakeOffsets hands over the pooled offsets of a list layer. Take outer lists before inner ones.
func (b *Builder) TakeOffsets(layer int) []uint32 {
	group := b.groupOf(layer)
	offsets := mem.View[uint32](mem.Reserve(mem.Bytes(b.starts[group-1]), 4))
	b.starts[group-1] = nil
	return append(offsets, uint32(b.entries(group-1)))
}
