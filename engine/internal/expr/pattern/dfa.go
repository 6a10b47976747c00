package pattern

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// alphabet groups the characters that a program cannot tell apart into classes.
type alphabet struct {
	firsts []rune // of each class, ascending
	ascii  [utf8.RuneSelf]uint8
	last   rune // where the last class starts, which spares most text that is not ASCII a search
	// The class plus 1 of each 64 characters up to U+FFFF, if they have just one. Most of Chinese then needs no search.
	pages []uint32
}

func alphabetOf(program *syntax.Prog) *alphabet {
	cuts := []rune{0, '\n', '\n' + 1, utf8.RuneSelf}
	for i := range program.Inst {
		switch inst := &program.Inst[i]; {
		case inst.Op == syntax.InstEmptyWidth:
			cuts = append(cuts, '0', '9'+1, 'A', 'Z'+1, '_', '_'+1, 'a', 'z'+1)
		case len(inst.Rune) == 1:
			cuts = append(cuts, inst.Rune[0], inst.Rune[0]+1)
			for other := unicode.SimpleFold(inst.Rune[0]); other != inst.Rune[0]; other = unicode.SimpleFold(other) {
				cuts = append(cuts, other, other+1)
			}
		default:
			for span := range slices.Chunk(inst.Rune, 2) {
				cuts = append(cuts, span[0], span[1]+1)
			}
		}
		if len(cuts) > 1<<16 { // A large class may be repeated a thousand times.
			slices.Sort(cuts)
			cuts = slices.Compact(cuts)
		}
	}
	slices.Sort(cuts)
	a := &alphabet{firsts: slices.DeleteFunc(slices.Compact(cuts), func(r rune) bool { return r > unicode.MaxRune })}
	a.last = a.firsts[len(a.firsts)-1]
	for r := range a.ascii {
		a.ascii[r] = uint8(a.classOf(rune(r)))
	}
	a.pages = make([]uint32, min(a.last, 1<<16)>>6)
	for class, next := range a.firsts[1:] {
		for page := int(a.firsts[class]+63) >> 6; page < min(int(next>>6), len(a.pages)); page++ {
			a.pages[page] = uint32(class + 1)
		}
	}
	return a
}

func (a *alphabet) classOf(r rune) int {
	if r >= a.last {
		return len(a.firsts) - 1
	}
	if page := int(r >> 6); page < len(a.pages) && a.pages[page] > 0 {
		return int(a.pages[page] - 1)
	}
	at, found := slices.BinarySearch(a.firsts, r)
	if found {
		return at
	}
	return at - 1
}

// edge is the class of the start and the end of the text.
func (a *alphabet) edge() int { return len(a.firsts) }

// A move is where the row of a state starts in the table of moves, with some flags.
type move uint32

const (
	matched move = 1 << 31 // a match ended just before the character
	dead    move = 1 << 30 // no match ends later
	unknown      = ^move(0)

	// mostWords bounds what the states hold. Past it they are forgotten, and made again as they are met.
	mostWords = 1 << 20

	runsBeforeIdle = 8
)

// state is the threads that wait for a character.
type state struct {
	threads   []uint32 // the most preferred first
	previous  rune     // stands for the kind of the character before
	searching bool     // a match may still start
}

// dfa runs a program by a table of moves, which it fills in as it meets them. So each character takes one look-up,
// or at worst one pass over the program. It is for one goroutine.
type dfa struct {
	*alphabet
	program *syntax.Prog
	// Backward, it finds the longest match that starts where it does. Forward, the one that Perl would find.
	backward bool
	anchored bool

	moves   []move
	states  []state
	numbers map[string]move
	words   int
	starts  [4]move // by the kind of the character before

	asserts syntax.EmptyOp // all that the program asks of the text around a position
	idle    move           // the state in which no match has begun, after a space
	stays   [256]bool      // the bytes that leave it so
	runs    int

	seen    []bool
	pending []uint32
	key     []byte
}

func newDFA(program *syntax.Prog, letters *alphabet, backward bool) *dfa {
	d := &dfa{alphabet: letters, program: program, backward: backward, seen: make([]bool, len(program.Inst))}
	d.anchored = backward || program.StartCond()&syntax.EmptyBeginText != 0
	for i := range program.Inst {
		if program.Inst[i].Op == syntax.InstEmptyWidth {
			d.asserts |= syntax.EmptyOp(program.Inst[i].Arg)
		}
	}
	d.forget()
	return d
}

// findIdle works out the bytes that need no step, once there is enough text for that to pay.
func (d *dfa) findIdle() {
	d.forget()
	idle := d.start(' ')
	for b, class := range d.ascii {
		// So few states never fill the table, unless the program is huge.
		if d.words > mostWords {
			return
		}
		d.stays[b] = d.step(idle, int(class)) == idle
	}
	for b := utf8.RuneSelf; b < len(d.stays) && d.last == utf8.RuneSelf && d.words <= mostWords; b++ {
		d.stays[b] = d.step(idle, d.edge()-1) == idle
	}
	// Where a letter as common as these starts a match, going in and out of that state costs more than it saves.
	if d.stays['e'] && d.stays['t'] && d.stays['a'] && d.stays[' '] {
		d.idle = idle
	}
}

func (d *dfa) forget() {
	d.moves, d.states, d.numbers, d.words = d.moves[:0], d.states[:0], map[string]move{}, 0
	d.starts, d.idle = [4]move{unknown, unknown, unknown, unknown}, unknown
}

// kinds has a character of each kind that assertions tell apart.
var kinds = [4]rune{-1, '\n', 'a', ' '}

// kindOf tells apart only what the program does, to keep the states few.
func (d *dfa) kindOf(r rune) int {
	switch {
	case r < 0 && d.asserts&(syntax.EmptyBeginText|syntax.EmptyBeginLine) != 0:
		return 0
	case r == '\n' && d.asserts&syntax.EmptyBeginLine != 0:
		return 1
	case d.asserts&(syntax.EmptyWordBoundary|syntax.EmptyNoWordBoundary) != 0 && syntax.IsWordChar(r):
		return 2
	}
	return 3
}

// start returns the state after a byte of any character, or after -1 at the edge of the text.
func (d *dfa) start(previous rune) move {
	kind := d.kindOf(previous)
	if d.starts[kind] == unknown {
		d.starts[kind] = d.number(state{[]uint32{uint32(d.program.Start)}, kinds[kind], !d.anchored})
	}
	return d.starts[kind]
}

func (d *dfa) number(s state) move {
	d.key = append(d.key[:0], byte(s.previous))
	if s.searching {
		d.key = append(d.key, 1)
	}
	for _, thread := range s.threads {
		d.key = binary.LittleEndian.AppendUint32(d.key, thread)
	}
	number, known := d.numbers[string(d.key)]
	if !known {
		number = move(len(d.moves))
		d.numbers[string(d.key)], d.states = number, append(d.states, s)
		for range d.edge() + 1 {
			d.moves = append(d.moves, unknown)
		}
		d.words += d.edge() + 2*len(s.threads) + 32
	}
	return number
}

// follow works out a move that is not yet in the table.
func (d *dfa) follow(from move, class int) move {
	before := d.states[int(from)/(d.edge()+1)]
	if d.words > mostWords {
		d.forget()
		from = d.number(before)
	}
	r := rune(-1)
	if class != d.edge() {
		r = d.firsts[class]
	}
	threads, flags := d.advance(before, r)
	after := state{threads, kinds[d.kindOf(r)], before.searching && flags == 0}
	if after.searching {
		after.threads = append(after.threads, uint32(d.program.Start))
	}
	if len(after.threads) == 0 || r < 0 {
		flags |= dead
	} else {
		flags |= d.number(after)
	}
	d.moves[int(from)+class] = flags
	return flags
}

// advance runs threads up to a character, and returns those that take it.
func (d *dfa) advance(s state, r rune) (threads []uint32, flags move) {
	clear(d.seen)
	context := syntax.EmptyOpContext(s.previous, r)
	d.pending = append(d.pending[:0], s.threads...)
	slices.Reverse(d.pending)
	for len(d.pending) > 0 {
		at := d.pending[len(d.pending)-1]
		d.pending = d.pending[:len(d.pending)-1]
		if d.seen[at] {
			continue
		}
		d.seen[at] = true
		switch inst := &d.program.Inst[at]; inst.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			d.pending = append(d.pending, inst.Arg, inst.Out)
		case syntax.InstCapture, syntax.InstNop:
			d.pending = append(d.pending, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				d.pending = append(d.pending, inst.Out)
			}
		case syntax.InstMatch:
			flags = matched
			if !d.backward { // The other threads are less preferred.
				return threads, flags
			}
		case syntax.InstFail:
		default:
			if r >= 0 && inst.MatchRune(r) {
				threads = append(threads, inst.Out)
			}
		}
	}
	return threads, flags
}

func (d *dfa) step(from move, class int) move {
	if next := d.moves[int(from)+class]; next != unknown {
		return next
	}
	return d.follow(from, class)
}

// byteAt is -1 outside the text.
func byteAt(text []byte, at int) rune {
	if at < 0 || at >= len(text) {
		return -1
	}
	return rune(text[at])
}

// run takes the known moves that have no flags.
func (d *dfa) run(current move, text []byte, at int) (move, int) {
	moves, ascii, stays, idle := d.moves, &d.ascii, &d.stays, d.idle
	for ; at < len(text); at++ {
		if current == idle {
			// These loads do not wait for each other, as those of moves do.
			for at+4 < len(text) && stays[text[at]] && stays[text[at+1]] && stays[text[at+2]] && stays[text[at+3]] {
				at += 4
			}
			for at+1 < len(text) && stays[text[at]] {
				at++
			}
		}
		b := text[at]
		if b >= utf8.RuneSelf {
			return d.runWide(current, text, at)
		}
		next := moves[int(current)+int(ascii[b])]
		if next >= dead {
			break
		}
		current = next
	}
	return current, at
}

// runWide is run for text that is not all ASCII.
func (d *dfa) runWide(current move, text []byte, at int) (move, int) {
	for at < len(text) {
		class, size := int(d.ascii[text[at]%utf8.RuneSelf]), 1
		if text[at] >= utf8.RuneSelf {
			var r rune
			r, size = utf8.DecodeRune(text[at:])
			class = d.classOf(r)
		} else if current == d.idle && d.stays[text[at]] {
			break
		}
		next := d.moves[int(current)+class]
		if next >= dead {
			break
		}
		current, at = next, at+size
	}
	return current, at
}

// end returns where the first match from a position on ends, or -1. If any match will do, it stops at the first end.
func (d *dfa) end(text []byte, at int, anyWillDo bool) int {
	d.runs++
	if d.runs == runsBeforeIdle && !d.anchored {
		d.findIdle()
	}
	end, current := -1, d.start(byteAt(text, at-1))
	for {
		ascii := &d.ascii
		current, at = d.run(current, text, at)
		class, size := d.edge(), 0
		if at < len(text) {
			var r rune
			r, size = utf8.DecodeRune(text[at:])
			if size == 1 && r < utf8.RuneSelf {
				class = int(ascii[r])
			} else {
				class = d.classOf(r)
			}
		}
		next := d.step(current, class)
		if next&matched != 0 {
			end = at
		}
		if next&dead != 0 || anyWillDo && end >= 0 {
			return end
		}
		current, at = next&^matched, at+size
	}
}

// begin returns where the longest match that has an end starts, but not before a floor.
func (d *dfa) begin(text []byte, floor, end int) int {
	begin, current := end, d.start(byteAt(text, end))
	for at := end; at >= floor; {
		class, size := d.edge(), 1
		if at > 0 && text[at-1] < utf8.RuneSelf {
			class = int(d.ascii[text[at-1]])
		} else if at > 0 {
			var r rune
			r, size = utf8.DecodeLastRune(text[:at])
			class = d.classOf(r)
		}
		next := d.step(current, class)
		if next&matched != 0 {
			begin = at
		}
		if next&dead != 0 {
			break
		}
		current, at = next&^matched, at-size
	}
	return begin
}
