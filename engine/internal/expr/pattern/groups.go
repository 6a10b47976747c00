package pattern

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"

	"lance_go/engine/internal/kernel/marks"
)

// groupFinder finds a match that starts at a given place, with its groups, by trying the preferred way first and going
// back where that fails. It tries each branch at most once at each position, and none that cannot take the next byte.
type groupFinder struct {
	program  *syntax.Prog
	letters  *alphabet
	steps    []step // for each instruction
	branches int
	tried    []bool // by branch, and then by position
	pending  []retry
}

// step is an instruction, and what is known about it.
type step struct {
	syntax.Inst
	takes marks.Set // the next byte of any way from here

	// Of a branch: its number, and the bytes that do not simply lead back to it, if any do.
	branch int
	stops  *marks.Set

	// Of a character: the ASCII that it and those after it must take, and the instruction after that.
	literal string
	next    uint32

	settled bool // no way from here starts or ends a group
}

// retry is an instruction to go on from at a position. If undo is set, it is a span to give its old value back.
type retry struct {
	index, position int
	undo            bool
}

// mostTries bounds the branches times the bytes of a match.
const mostTries = 1 << 21

var allBytes = marks.Range(0, 0xFF)

func isBranch(inst *syntax.Inst) bool {
	return inst.Op == syntax.InstAlt || inst.Op == syntax.InstAltMatch
}

func takesCharacter(inst *syntax.Inst) bool { return inst.Op >= syntax.InstRune }

func newGroupFinder(program *syntax.Prog, letters *alphabet) *groupFinder {
	g := &groupFinder{program: program, letters: letters, steps: make([]step, len(program.Inst))}
	for i := range g.steps {
		own := &g.steps[i]
		own.Inst, own.next = program.Inst[i], uint32(i)
		if takesCharacter(&own.Inst) {
			addLeads(&own.takes, takenBy(&own.Inst))
		}
		const longestLiteral = 16
		for inst := &own.Inst; inst.Op == syntax.InstRune1 && inst.Rune[0] < utf8.RuneSelf &&
			len(own.literal) < longestLiteral; inst = &program.Inst[own.next] {
			own.literal, own.next = own.literal+string(inst.Rune[0]), inst.Out
		}
	}
	g.findSettled()
	for i := range g.steps {
		visits := 32
		g.steps[i].takes = g.firstBytes(uint32(i), &visits)
	}
	for i := range g.steps {
		if own := &g.steps[i]; isBranch(&own.Inst) {
			own.branch, own.stops, g.branches = g.branches, g.stopsOf(uint32(i)), g.branches+1
		}
	}
	return g
}

// stopsOf returns nil unless a branch prefers one character that leads back to it. Where both its ways can take a
// byte, it must stop to remember the second, unless that just ends the match, since then the first cannot fail.
func (g *groupFinder) stopsOf(index uint32) *marks.Set {
	branch := &g.steps[index]
	body, other := &g.steps[branch.Out], &g.steps[branch.Arg]
	if !takesCharacter(&body.Inst) || body.Out != index {
		return nil
	}
	loops, stops := body.takes.ASCII(), other.takes
	if ranges := takenBy(&body.Inst); len(ranges) > 0 && ranges[len(ranges)-1] == unicode.MaxRune &&
		ranges[len(ranges)-2] <= utf8.RuneSelf {
		loops = body.takes
	}
	for other.Op == syntax.InstCapture || other.Op == syntax.InstNop {
		other = &g.steps[other.Out]
	}
	if other.Op == syntax.InstMatch {
		stops = marks.Set{}
	}
	if stops.Wide() != (marks.Set{}) { // So the loop never stops inside a character.
		loops = loops.ASCII()
	}
	for i := range stops {
		stops[i] |= ^loops[i]
	}
	return &stops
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

// firstBytes gives all bytes once it has used up its visits.
func (g *groupFinder) firstBytes(index uint32, visits *int) (set marks.Set) {
	*visits--
	switch own := &g.steps[index]; {
	case *visits < 0, own.Op == syntax.InstMatch:
		return allBytes
	case takesCharacter(&own.Inst):
		return own.takes
	case own.Op == syntax.InstFail, own.Op == syntax.InstEmptyWidth && syntax.EmptyOp(own.Arg) == syntax.EmptyEndText:
	case isBranch(&own.Inst):
		set = g.firstBytes(own.Arg, visits)
		fallthrough
	default:
		for i, members := range g.firstBytes(own.Out, visits) {
			set[i] |= members
		}
	}
	return set
}

// find fills in the spans of a match that is known.
func (g *groupFinder) find(text []byte, begin, end int, spans []int) {
	if (end-begin+1)*g.branches <= mostTries {
		g.try(text, begin, end, spans, true)
		return
	}
	for i := range spans {
		spans[i] = -1
	}
	g.findInStep(text, begin, end, spans)
}

// try fills in spans, and returns where the match ends, or -1. It takes nothing past a limit. If the match is known to
// end there, it may stop once it has the groups.
func (g *groupFinder) try(text []byte, begin, limit int, spans []int, known bool) (end int) {
	for i := range spans {
		spans[i] = -1
	}
	tries := (limit - begin + 1) * g.branches
	g.tried, g.pending = slices.Grow(g.tried[:0], tries)[:tries], g.pending[:0]
	clear(g.tried)
	end = g.run(text, begin, limit, spans, retry{index: g.program.Start, position: begin}, known)
	for end < 0 && len(g.pending) > 0 {
		next := g.pending[len(g.pending)-1]
		g.pending = g.pending[:len(g.pending)-1]
		if next.undo {
			spans[next.index] = next.position
		} else {
			end = g.run(text, begin, limit, spans, next, known)
		}
	}
	return end
}

// run follows one way until it matches or fails.
func (g *groupFinder) run(text []byte, begin, limit int, spans []int, from retry, known bool) (end int) {
	for own, at := &g.steps[from.index], from.position; ; {
		next := own.Out
		switch {
		case known && own.settled && len(g.pending) == 0: // No other way is left, so this is that of the match.
			return limit
		case own.literal != "":
			if limit-at < len(own.literal) {
				return -1
			}
			for i, b := range text[at:][:len(own.literal)] { // A call would cost more than these few.
				if b != own.literal[i] {
					return -1
				}
			}
			at, next = at+len(own.literal), own.next
		case own.Op == syntax.InstCapture:
			if len(g.pending) > 0 {
				g.pending = append(g.pending, retry{int(own.Arg), spans[own.Arg], true})
			}
			spans[own.Arg] = at
		case takesCharacter(&own.Inst):
			if at == limit || own.takes.Bit(text[at]) == 0 {
				return -1
			}
			r, size := utf8.DecodeRune(text[at:limit])
			if r >= utf8.RuneSelf && !own.MatchRune(r) {
				return -1
			}
			at += size
		case isBranch(&own.Inst):
			at, next = g.branch(own, text[:limit], begin, at)
		case own.Op == syntax.InstMatch:
			return at
		case own.Op == syntax.InstFail, own.Op == syntax.InstEmptyWidth && !g.letters.holds(&own.Inst, text, at):
			return -1
		}
		own = &g.steps[next]
	}
}

// branch goes round a simple loop, and then picks a way. That of a branch that was tried here before is instruction 0,
// which always fails.
func (g *groupFinder) branch(own *step, text []byte, begin, at int) (_ int, next uint32) {
	tried := g.tried[own.branch*(len(text)-begin+1):]
	switch {
	case own.stops == nil || tried[at-begin]:
	case len(g.pending) == 0: // No way will come to these places again.
		at += own.stops.Index(text[at:])
	default:
		for ; at < len(text) && own.stops.Bit(text[at]) == 0 && !tried[at-begin]; at++ {
			tried[at-begin] = true
		}
	}
	if tried[at-begin] {
		return at, 0
	}
	tried[at-begin] = true
	first := &g.steps[own.Out]
	if at < len(text) && first.takes.Bit(text[at]) == 0 || at == len(text) && takesCharacter(&first.Inst) {
		return at, own.Arg
	}
	if at == len(text) || g.steps[own.Arg].takes.Bit(text[at]) != 0 {
		g.pending = append(g.pending, retry{index: int(own.Arg), position: at})
	}
	return at, own.Out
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
	type way struct {
		index uint32
		spans []int
	}
	var ways []way
	add := func(index uint32, spans []int, at int) {
		for ways = append(ways, way{index, spans}); len(ways) > 0; {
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
