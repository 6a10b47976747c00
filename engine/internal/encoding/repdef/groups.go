package repdef

import (
	"math/bits"
	"slices"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/levels"
	"lance_go/engine/internal/mem"
)

// levelSet has a bit for each of some levels.
type levelSet []uint64

// atMost makes it the set of n levels that are no greater than a limit. Nil stands for zeros.
func (l levelSet) atMost(from []uint16, n int, limit uint16) levelSet {
	l[len(l)-1] = 0
	if from == nil {
		column.CopyBits(mem.Bytes(l), 0, nil, 0, n)
	} else {
		levels.AtMost(mem.Bytes(l), from, limit)
	}
	return l
}

func (l levelSet) count() int { return column.CountBits(mem.Bytes(l), 64*len(l)) }

// countBefore counts the bits of a word that lie below the lowest of another.
func countBefore(word, other uint64) int { return bits.OnesCount64(word & (other - 1) &^ other) }

// group is the levels that are entries of one group, and how many entries came before them.
type group struct {
	entries levelSet
	first   int
}

// appendGroups is AppendNested for any shape. It goes a group at a time, so that no branch depends on a level's kind.
// A level is an entry of each group that it reaches down to, and of which it does not go on with an entry.
func (b *Builder) appendGroups(s *Shape, rep, def []uint16) error {
	n, words := len(rep), (len(rep)+63)/64
	block := mem.AllocOf[uint64](6 * words)
	defer mem.FreeOf(block)
	set := func(i int) levelSet { return block[i*words:][:words] }
	scratch := [3]levelSet{set(0), set(1), set(2)}
	if scratch[0].atMost(rep, n, s.MaxRep).count() < n || scratch[0].atMost(def, n, s.MaxDef).count() < n ||
		rep[0] < s.MaxRep && b.Rows() == 0 {
		return ErrBadLevels
	}
	inner, outer := group{set(3).atMost(def, n, s.MaxSlotDef), b.Slots}, group{entries: set(4)}
	reaching := set(5)
	copy(reaching, inner.entries)
	b.Slots += inner.entries.count()
	b.markNulls(s, 0, inner, def, scratch)
	for i, starts := range b.starts {
		goingOn := scratch[0].atMost(rep, n, uint16(i))
		for w, word := range goingOn {
			if word&^reaching[w] != 0 {
				return ErrBadLevels
			}
		}
		for w, word := range reaching.atMost(def, n, s.groupDefs[i+1]) {
			outer.entries[w] = word &^ goingOn[w]
		}
		outer.first, b.starts[i] = len(starts), appendStarts(starts, outer.entries, inner)
		b.markNulls(s, i+1, outer, def, scratch)
		inner, outer = outer, inner
	}
	return nil
}

// appendStarts appends where each of some lists starts among the entries of the group below.
func appendStarts(starts []uint32, lists levelSet, below group) []uint32 {
	for w, word := range lists {
		items := below.entries[w]
		for ; word != 0; word &= word - 1 {
			starts = append(starts, uint32(below.first+countBefore(items, word)))
		}
		below.first += bits.OnesCount64(items)
	}
	return starts
}

// markNulls serves the layers of one group from the outside in, since each has the nulls of those around it.
func (b *Builder) markNulls(s *Shape, number int, g group, def []uint16, scratch [3]levelSet) {
	nulls := scratch[0]
	clear(nulls)
	for _, nullable := range slices.Backward(s.nullable) {
		if nullable.group != number || def == nil {
			continue
		}
		upTo, under := scratch[1].atMost(def, len(def), nullable.def), scratch[2].atMost(def, len(def), nullable.def-1)
		mask, first := &b.Masks[nullable.layer], g.first
		for w, entries := range g.entries {
			nulls[w] |= upTo[w] &^ under[w] & entries
			for rest := nulls[w]; rest != 0; rest &= rest - 1 {
				mask.Unset(first + countBefore(entries, rest))
			}
			first += bits.OnesCount64(entries)
		}
	}
}
