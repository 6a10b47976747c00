package pattern

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"

	"lance_go/engine/internal/kernel/compare"
	"lance_go/engine/internal/kernel/marks"
)

// A move is where the row of a state starts in the table of moves, with some flags.
type move uint32

const (
	matched move = 1 << 31 // a match ended just before the character
	dead    move = 1 << 30 // no match ends later
	unknown      = ^move(0)

	// mostWords bounds what the states hold. Past it they are forgotten, and made again as they are met.
	mostWords = 1 << 20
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

	asserts syntax.EmptyOp
	opening *opening // what to skip to while no match has begun, if that pays
	idle    move     // the state in which none has, after a space, if there is an opening

	wideRuns int

	seen    []bool
	pending []uint32
	key     []byte
}

// opening is what every match starts with: a text, or else one of some bytes.
type opening struct {
	text  []byte
	leads *marks.Set
}

// skip returns the first place from `at` on where a match may start, or the end.
func (o *opening) skip(text []byte, at int) int {
	if len(o.text) < 2 {
		if at < len(text) && o.leads.Bit(text[at]) == 0 {
			at += o.leads.Index(text[at:])
		}
		return at
	}
	if found := compare.Index(text[at:], o.text); found >= 0 {
		return at + found
	}
	return len(text)
}

// isRare is false where a common letter starts a match, since each search then costs more than it saves.
func (o *opening) isRare() bool {
	return len(o.text) >= 2 || o.leads.Bit('e')|o.leads.Bit('t')|o.leads.Bit('a')|o.leads.Bit(' ') == 0
}

func isAnchored(program *syntax.Prog) bool { return program.StartCond()&syntax.EmptyBeginText != 0 }

func newDFA(program *syntax.Prog, letters *alphabet, backward, anchored bool) *dfa {
	d := &dfa{alphabet: letters, program: program, backward: backward, anchored: anchored, asserts: assertsOf(program)}
	d.seen = make([]bool, len(program.Inst))
	d.forget()
	return d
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
	case d.asserts&wordEdges != 0 && syntax.IsWordChar(r):
		return 2
	}
	return 3
}

// start returns the state after the stand-in of a character, or after -1 at the edge of the text.
func (d *dfa) start(previous rune) move {
	kind := d.kindOf(previous)
	if d.starts[kind] == unknown {
		d.starts[kind] = d.number(state{[]uint32{uint32(d.program.Start)}, kinds[kind], !d.anchored})
		if kind == len(kinds)-1 && d.opening != nil {
			d.idle = d.starts[kind]
		}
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
		r = d.members[class]
	}
	threads, flags := d.advance(before, r)
	after := state{threads, kinds[d.kindOf(d.standIn(r))], before.searching && flags == 0}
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
	context := syntax.EmptyOpContext(s.previous, d.standIn(r))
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

// run takes the known moves on ASCII that have none of some flags, until it gets idle. It notes where a match ends.
func (d *dfa) run(current, stops move, text []byte, at, end int) (move, int, int) {
	moves, ascii, idle := d.moves, &d.ascii, d.idle
	for at < len(text) && text[at] < utf8.RuneSelf {
		next := moves[int(current)+int(ascii[text[at]%utf8.RuneSelf])]
		if next >= dead {
			if next&stops != 0 {
				if next != unknown && next&matched != 0 {
					return dead, at, at
				}
				break
			}
			next, end = next&^matched, at
		}
		current, at = next, at+1
		if current == idle {
			break
		}
	}
	return current, at, end
}

// planeIfWorthIt is nil until much text beyond ASCII has come, since some expressions serve only one row.
func (d *dfa) planeIfWorthIt() []uint16 {
	const mostWithout = 2000
	if d.wideRuns <= mostWithout {
		d.wideRuns++
		return nil
	}
	return d.plane()
}

// runWide is run for the other characters.
func (d *dfa) runWide(current, stops move, text []byte, at, end int) (move, int, int) {
	plane := d.planeIfWorthIt()
	for at < len(text) && text[at] >= utf8.RuneSelf {
		class, size := d.decode(plane, text[at:])
		next := d.step(current, class)
		if next&matched != 0 {
			end = at
		}
		if next&stops != 0 {
			return dead, at, end
		}
		current, at = next&^matched, at+size
		if current == d.idle && at < len(text) && d.opening.leads.Bit(text[at]) == 0 {
			break
		}
	}
	return current, at, end
}

// startAt returns the state in which to read on from a position.
func (d *dfa) startAt(text []byte, at int) move {
	if known := d.starts[len(kinds)-1]; d.asserts == 0 && known != unknown {
		return known
	}
	if at == 0 {
		return d.start(-1)
	}
	return d.start(d.before(text, at))
}

// end returns where the first match from a position on ends, or -1. If any match will do, it stops at the first end.
func (d *dfa) end(text []byte, at int, anyWillDo bool) int {
	end, current, stops := -1, d.startAt(text, at), dead
	if anyWillDo {
		stops |= matched
	}
	for {
		if current == d.idle {
			at = d.opening.skip(text, at)
			if at == len(text) {
				return -1
			}
			current = d.startAt(text, at)
		}
		from := at
		if at < len(text) && text[at] >= utf8.RuneSelf {
			current, at, end = d.runWide(current, stops, text, at, end)
		} else {
			current, at, end = d.run(current, stops, text, at, end)
		}
		class := d.edge()
		switch {
		case current == dead:
			return end
		case at == len(text):
		case text[at] >= utf8.RuneSelf, current == d.idle && at > from:
			continue
		default:
			class = int(d.ascii[text[at]])
		}
		next := d.step(current, class)
		if next&matched != 0 {
			end = at
		}
		if next&stops != 0 {
			return end
		}
		current, at = next&^matched, at+1
	}
}

// runBack takes the known moves on ASCII that have no flags, backward.
func (d *dfa) runBack(current move, text []byte, floor, at int) (move, int) {
	moves, ascii := d.moves, &d.ascii
	for ; at > floor && text[at-1] < utf8.RuneSelf; at-- {
		next := moves[int(current)+int(ascii[text[at-1]%utf8.RuneSelf])]
		if next >= dead {
			break
		}
		current = next
	}
	return current, at
}

// begin returns where the longest match that has an end starts, but not before a floor, or -1. If any match will do, it
// stops at the first start.
func (d *dfa) begin(text []byte, floor, end int, anyWillDo bool) int {
	begin, current := -1, d.start(d.after(text, end))
	for at := end; at >= floor; {
		current, at = d.runBack(current, text, floor, at)
		class, size := d.edge(), 1
		if at > 0 && text[at-1] < utf8.RuneSelf {
			class = int(d.ascii[text[at-1]])
		} else if at > 0 {
			_, size = utf8.DecodeLastRune(text[:at])
			class, _ = d.decode(d.planeIfWorthIt(), text[at-size:at])
		}
		next := d.step(current, class)
		if next&matched != 0 {
			begin = at
		}
		if next&dead != 0 || anyWillDo && begin >= 0 {
			break
		}
		current, at = next&^matched, at-size
	}
	return begin
}
