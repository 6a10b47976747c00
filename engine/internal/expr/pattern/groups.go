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
	letters  *alphabet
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
	takes   byteSet // the next byte of any way from here
	loops   byteSet // of a branch: the ASCII that leads straight back to it, and that its other way cannot take
	branch  int     // its number
	settled bool    // no way from here starts or ends a group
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

func newGroupFinder(program *syntax.Prog, letters *alphabet) *groupFinder {
	g := &groupFinder{program: program, letters: letters, steps: make([]step, len(program.Inst))}
	g.findSettled()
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

// findSettled works back from each group's edges.
func (g *groupFinder) findSettled() {
	sources, pending := make([][]int, len(g.steps)), []int(nil)
	for i := range g.program.Inst {
		inst := &g.program.Inst[i]
		g.steps[i].settled, sources[inst.Out] = true, append(sources[inst.Out], i)
		if isBranch(inst) {
			sources[inst.Arg] = append(sources[inst.Arg], i)
		} else if inst.Op == syntax.InstCapture {
			pending = append(pending, i)
		}
	}
	for len(pending) > 0 {
		at := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if g.steps[at].settled {
			g.steps[at].settled, pending = false, append(pending, sources[at]...)
		}
	}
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

// find fills in spans.
func (g *groupFinder) find(text []byte, begin, end int, spans []int) {
	for i := range spans {
		spans[i] = -1
	}
	tries := (end - begin + 1) * g.branches
	if tries > mostTries {
		g.findInStep(text, begin, end, spans)
		return
	}
	g.tried = slices.Grow(g.tried[:0], tries)[:tries]
	clear(g.tried)
	g.pending = append(g.pending[:0], retry{index: g.program.Start, position: begin})
	for len(g.pending) > 0 {
		next := g.pending[len(g.pending)-1]
		g.pending = g.pending[:len(g.pending)-1]
		if next.undo {
			spans[next.index] = next.position
		} else if g.run(text, begin, end, spans, next) {
			return
		}
	}
}

// thread is a way that waits for a character, with the spans that it has so far.
type thread struct {
	inst  *syntax.Inst
	spans []int
}

// findInStep follows all ways at once, the preferred first, so that it needs no memory for each byte of a long match.
func (g *groupFinder) findInStep(text []byte, begin, end int, spans []int) {
	var threads, next []thread
	reached := make([]int, len(g.steps)) // the last position of each instruction, plus 1
	add := func(index uint32, spans []int, at int) {
		type way struct {
			index uint32
			spans []int
		}
		for ways := []way{{index, spans}}; len(ways) > 0; {
			own := ways[len(ways)-1]
			ways = ways[:len(ways)-1]
			switch inst := &g.program.Inst[own.index]; {
			case reached[own.index] > at, inst.Op == syntax.InstFail:
			case inst.Op == syntax.InstMatch, takesCharacter(inst):
				next = append(next, thread{inst, own.spans})
			case isBranch(inst):
				ways = append(ways, way{inst.Arg, own.spans}, way{inst.Out, own.spans})
			case inst.Op == syntax.InstCapture:
				changed := slices.Clone(own.spans)
				changed[inst.Arg], ways = at, append(ways, way{inst.Out, changed})
			case inst.Op == syntax.InstNop || g.letters.holds(inst, text, at):
				ways = append(ways, way{inst.Out, own.spans})
			}
			reached[own.index] = at + 1
		}
	}
	add(uint32(g.program.Start), spans, begin)
	for at := begin; at < end; {
		r, size := utf8.DecodeRune(text[at:end])
		threads, next, at = next, threads[:0], at+size
		for _, own := range threads {
			if own.inst.Op == syntax.InstMatch { // The others are less preferred.
				break
			}
			if own.inst.MatchRune(r) {
				add(own.inst.Out, own.spans, at)
			}
		}
	}
	if i := slices.IndexFunc(next, func(own thread) bool { return own.inst.Op == syntax.InstMatch }); i >= 0 {
		copy(spans, next[i].spans)
	}
}

// run follows one way until it matches or fails.
func (g *groupFinder) run(text []byte, begin, end int, spans []int, from retry) bool {
	for index, at := from.index, from.position; ; {
		inst, own := &g.program.Inst[index], &g.steps[index]
		if own.settled && len(g.pending) == 0 { // No other way is left, so this is that of the match.
			return true
		}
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
			if at < end && !g.steps[inst.Out].takes.has(text[at]) || at == end && takesCharacter(&g.program.Inst[inst.Out]) {
				index = int(inst.Arg)
				continue
			}
			if at == end || g.steps[inst.Arg].takes.has(text[at]) {
				g.pending = append(g.pending, retry{index: int(inst.Arg), position: at})
			}
		case syntax.InstCapture:
			if len(g.pending) > 0 {
				g.pending = append(g.pending, retry{int(inst.Arg), spans[inst.Arg], true})
			}
			spans[inst.Arg] = at
		case syntax.InstEmptyWidth:
			if !g.letters.holds(inst, text, at) {
				return false
			}
		case syntax.InstNop:
		default:
			if at == end || !own.takes.has(text[at]) {
				return false
			}
			if text[at] < utf8.RuneSelf {
				at++
				break
			}
			r, size := utf8.DecodeRune(text[at:end])
			if !inst.MatchRune(r) {
				return false
			}
			at += size
		}
		index = int(inst.Out)
	}
}
