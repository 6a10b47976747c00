package pattern

import (
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// groupFinder finds the groups of a known match, by trying the preferred way first and going back where that fails.
// It tries each branch at most once at each position, and none that cannot take the next byte.
type groupFinder struct {
	program  *syntax.Prog
	steps    []step // for each instruction
	branches int
	tried    []bool // by branch, and then by position
	pending  []retry
}

// byteSet has the ASCII that something takes. Its other bytes are there if they may start a character that it takes.
type byteSet [4]uint64

func (s *byteSet) has(b byte) bool { return s[b>>6]>>(b&63)&1 != 0 }

func (s *byteSet) add(other byteSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

// step is what is known about an instruction.
type step struct {
	takes  byteSet // the next byte of any way from here
	loops  byteSet // of a branch: the ASCII that leads straight back to it, and that its other way cannot take
	branch int     // its number
}

// retry is an instruction to go on from at a position. If undo is set, it is a span to give its old value back.
type retry struct {
	index, position int
	undo            bool
}

// mostTries bounds the branches times the bytes of a match.
const mostTries = 1 << 21

func isBranch(inst *syntax.Inst) bool {
	return inst.Op == syntax.InstAlt || inst.Op == syntax.InstAltMatch
}

func takesCharacter(inst *syntax.Inst) bool { return inst.Op >= syntax.InstRune }

func newGroupFinder(program *syntax.Prog) *groupFinder {
	g := &groupFinder{program: program, steps: make([]step, len(program.Inst))}
	for i := range program.Inst {
		if inst := &program.Inst[i]; takesCharacter(inst) {
			g.steps[i].takes = bytesOf(inst)
		}
	}
	for i := range program.Inst {
		visits := 32
		g.steps[i].takes = g.firstBytes(uint32(i), &visits)
	}
	for i := range program.Inst {
		inst, own := &program.Inst[i], &g.steps[i]
		if !isBranch(inst) {
			continue
		}
		own.branch, g.branches = g.branches, g.branches+1
		if body := &program.Inst[inst.Out]; takesCharacter(body) && int(body.Out) == i {
			inner, outer := g.steps[inst.Out].takes, g.steps[inst.Arg].takes
			own.loops = byteSet{inner[0] &^ outer[0], inner[1] &^ outer[1]}
		}
	}
	return g
}

func bytesOf(inst *syntax.Inst) byteSet {
	set := byteSet{2: ^uint64(0), 3: ^uint64(0)}
	for r := range rune(utf8.RuneSelf) {
		if inst.MatchRune(r) {
			set[r>>6] |= 1 << (r & 63)
		}
	}
	return set
}

// firstBytes gives all bytes once it has used up its visits. A way that ends the match takes none.
func (g *groupFinder) firstBytes(index uint32, visits *int) (set byteSet) {
	*visits--
	switch inst := &g.program.Inst[index]; {
	case *visits < 0:
		return byteSet{^uint64(0), ^uint64(0), ^uint64(0), ^uint64(0)}
	case takesCharacter(inst):
		return g.steps[index].takes
	case isBranch(inst):
		set = g.firstBytes(inst.Arg, visits)
		fallthrough
	case inst.Op != syntax.InstMatch && inst.Op != syntax.InstFail:
		set.add(g.firstBytes(inst.Out, visits))
	}
	return set
}

// find fills in spans, or reports that the match is too long.
func (g *groupFinder) find(text []byte, begin, end int, spans []int) bool {
	tries := (end - begin + 1) * g.branches
	if tries > mostTries {
		return false
	}
	g.tried = slices.Grow(g.tried[:0], tries)[:tries]
	clear(g.tried)
	for i := range spans {
		spans[i] = -1
	}
	g.pending = append(g.pending[:0], retry{index: g.program.Start, position: begin})
	for len(g.pending) > 0 {
		next := g.pending[len(g.pending)-1]
		g.pending = g.pending[:len(g.pending)-1]
		if next.undo {
			spans[next.index] = next.position
		} else if g.run(text, begin, end, spans, next) {
			return true
		}
	}
	return false
}

// run follows one way until it matches or fails.
func (g *groupFinder) run(text []byte, begin, end int, spans []int, from retry) bool {
	for index, at := from.index, from.position; ; {
		inst, own := &g.program.Inst[index], &g.steps[index]
		switch inst.Op {
		case syntax.InstMatch:
			return true
		case syntax.InstFail:
			return false
		case syntax.InstAlt, syntax.InstAltMatch:
			tried := g.tried[own.branch*(end-begin+1):]
			for ; at < end && own.loops.has(text[at]) && !tried[at-begin]; at++ {
				tried[at-begin] = true
			}
			if tried[at-begin] {
				return false
			}
			tried[at-begin] = true
			if at < end && !g.steps[inst.Out].takes.has(text[at]) {
				index = int(inst.Arg)
				continue
			}
			if at == end || g.steps[inst.Arg].takes.has(text[at]) {
				g.pending = append(g.pending, retry{index: int(inst.Arg), position: at})
			}
		case syntax.InstCapture:
			g.pending = append(g.pending, retry{int(inst.Arg), spans[inst.Arg], true})
			spans[inst.Arg] = at
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^syntax.EmptyOpContext(byteAt(text, at-1), byteAt(text, at)) != 0 {
				return false
			}
		case syntax.InstNop:
		default:
			if at == end || !own.takes.has(text[at]) {
				return false
			}
			r, size := utf8.DecodeRune(text[at:end])
			if r >= utf8.RuneSelf && !inst.MatchRune(r) {
				return false
			}
			at += size
		}
		index = int(inst.Out)
	}
}
