package pattern

import (
	"math/bits"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/compare"
	"lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/kernel/marks"
	"lance_go/engine/internal/mem"
)

// shape is some classes of characters that every match has at fixed distances from each other. It rules rows out where
// there is no rare literal to search for, as in \d{4}.
type shape struct {
	probes []probe
	leads  marks.Set // These may start a longer character that a class takes, so the shape says nothing of their rows.
}

type probe struct {
	ascii    marks.Set
	distance int
	rarity   int
}

const (
	// mostProbes is how many passes over the text cost well under one of the DFA.
	mostProbes = 5
	// longestShape bounds the classes of a shape, of which the rarest are probed.
	longestShape = 32
	// leastRarity is that of a shape that about one place in 64 has.
	leastRarity = 6
)

// probeOf guesses how rare a class is, in bits, as if text were mostly small letters and spaces.
func probeOf(leads marks.Set, distance int) probe {
	p, weight := probe{ascii: leads.ASCII(), distance: distance}, uint(0)
	for b := range byte(utf8.RuneSelf) {
		own := uint(1)
		if b-'a' < 26 || b == ' ' {
			own = 32
		}
		weight += own * uint(p.ascii.Bit(b))
	}
	p.rarity = 10 - bits.Len(weight)
	return p
}

// shaper walks an expression, and keeps the rarest run of classes.
type shaper struct {
	run    [][]rune
	best   *shape
	rarity int
}

func shapeOf(tree *syntax.Regexp) *shape {
	s := &shaper{rarity: leastRarity - 1}
	s.walk(tree)
	s.endRun()
	return s.best
}

func (s *shaper) add(ranges []rune) {
	if len(ranges) == 0 {
		s.endRun()
	} else if len(s.run) < longestShape {
		s.run = append(s.run, ranges)
	}
}

// single returns the ranges of an expression that takes one character, or nil.
func single(tree *syntax.Regexp) []rune {
	if tree.Op == syntax.OpAnyChar || tree.Op == syntax.OpAnyCharNotNL {
		return []rune{0, unicode.MaxRune}
	}
	return classOf(tree)
}

func (s *shaper) walk(tree *syntax.Regexp) {
	switch tree.Op {
	case syntax.OpConcat, syntax.OpCapture:
		for _, part := range tree.Sub {
			s.walk(part)
		}
	case syntax.OpLiteral:
		for _, r := range tree.Rune {
			s.add(casesOf(r, tree.Flags&syntax.FoldCase != 0))
		}
	case syntax.OpPlus, syntax.OpRepeat:
		ranges, least := single(tree.Sub[0]), tree.Min
		if tree.Op == syntax.OpPlus {
			least = 1
		}
		repeat := func() {
			for i := 0; i < least && ranges != nil; i++ {
				s.add(ranges)
			}
		}
		repeat()
		if ranges == nil || tree.Op == syntax.OpPlus || tree.Max != least { // Its last characters start the next run.
			s.endRun()
			repeat()
		}
	default:
		if ranges := single(tree); ranges != nil {
			s.add(ranges)
		} else {
			s.endRun()
		}
	}
}

func (s *shaper) endRun() {
	own, rarity := &shape{}, 0
	var leads marks.Set
	for distance, ranges := range s.run {
		if distance == 0 || &ranges[0] != &s.run[distance-1][0] {
			leads = marks.Set{}
			addLeads(&leads, ranges)
		}
		for i, members := range leads.Wide() {
			own.leads[i] |= members
		}
		if p := probeOf(leads, distance); p.rarity > 0 {
			own.probes = append(own.probes, p)
		}
	}
	slices.SortStableFunc(own.probes, func(a, b probe) int { return b.rarity - a.rarity })
	own.probes, s.run = own.probes[:min(len(own.probes), mostProbes)], s.run[:0]
	for _, p := range own.probes {
		rarity += p.rarity
	}
	if rarity > s.rarity {
		s.best, s.rarity = own, rarity
	}
}

// narrow clears the bits of rows that lack the shape.
func (s *shape) narrow(texts *column.Texts, rows int, bitmap []byte) {
	var found marks.Marks
	var room []uint32
	ranks, kept := mem.AllocOf[uint32](rows+1), mem.Alloc(len(bitmap))
	defer mem.FreeOf(ranks)
	defer mem.Free(kept)
	ranks[0] = 0
	err := texts.Runs(rows, func(run *column.Run) error {
		found.All(len(run.Text))
		for i := range s.probes {
			found.Keep(run.Text[min(s.probes[i].distance, len(run.Text)):], &s.probes[i].ascii)
		}
		for i, at := 0, 0; at < len(run.Text) && s.leads != (marks.Set{}); at = int(run.Starts[i]) {
			at += s.leads.Index(run.Text[at:])
			for i < run.Rows() && int(run.Starts[i]) <= at {
				i++
			}
			found.Set(at)
		}
		own, before := ranks[run.First:][:len(run.Starts)], ranks[run.First]
		room = found.Ranks(own, run.Starts, room)
		gather.Shift(own, own, before)
		return nil
	})
	if err == nil { // Otherwise a text is too long for this.
		compare.Equal(kept, ranks[:rows], ranks[1:])
		column.AndNotBits(bitmap, kept)
	}
}

// keepByByte keeps the rows whose byte at some place is in a set, and perhaps those that are too short to have one.
// A negative place counts from the end.
func keepByByte(texts *column.Texts, rows int, bitmap []byte, set *marks.Set, place int) {
	picked := mem.Alloc(rows)
	defer mem.Free(picked)
	texts.BytesAt(picked, place)
	var kept marks.Marks
	kept.Members(picked, set)
	column.AndBits(bitmap, mem.Bytes(kept))
}
