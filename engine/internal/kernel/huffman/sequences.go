package huffman

import (
	"slices"
	"sync"

	"lance_go/engine/internal/mem"
)

// After its literals, a block has sequences: so many literals to copy, and then so many bytes from so far back.
// A small block codes them by the three tables that the format predefines:
//
//	count | 0: all tables are predefined | bits, read backwards: first states, then each sequence's values and moves

const (
	// MostBytes bounds what Expand makes.
	MostBytes = 4 << 10
	// mostSequences is what a count of one byte can say.
	mostSequences = 127
)

// code is a state of such a table.
type code struct {
	base            uint32 // of the value
	extra           uint8  // bits to add to that
	next, nextExtra uint8  // the same for the next state
}

type codes [mostStates]code

// codesOf takes each symbol's share of the states, and its extra bits. The symbols' values follow on from `first`.
func codesOf(log int, first uint32, shares, extras []int) (table codes) {
	bases := []uint32{first}
	for i, extra := range extras {
		bases = append(bases, bases[i]+1<<extra)
	}
	var spread states
	spread.fill(shares, log)
	for i, state := range spread[:1<<log] {
		symbol := byte(state >> 8)
		table[i] = code{bases[symbol], uint8(extras[symbol]), uint8(state >> 16), uint8(state)}
	}
	return table
}

type predefined struct{ literals, matches, offsets codes }

var getPredefined = sync.OnceValue(func() *predefined {
	times := func(count, value int) []int { return slices.Repeat([]int{value}, count) }
	span := func(from, to int) (values []int) {
		for ; from <= to; from++ {
			values = append(values, from)
		}
		return values
	}
	return &predefined{
		codesOf(6, 0,
			slices.Concat([]int{4, 3}, times(11, 2), times(3, 1), times(9, 2), []int{3, 2}, times(5, 1), times(4, -1)),
			slices.Concat(times(16, 0), []int{1, 1, 1, 1, 2, 2, 3, 3, 4}, span(6, 16))),
		codesOf(6, 3,
			slices.Concat([]int{1, 4, 3}, times(6, 2), times(37, 1), times(7, -1)),
			slices.Concat(times(32, 0), []int{1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5}, span(7, 16))),
		codesOf(5, 1, slices.Concat(times(6, 1), times(3, 2), times(15, 1), times(5, -1)), span(0, 28)),
	}
})

type sequence struct{ literals, match, offset int }

// Expander is scratch space. Both buffers have room for a move of 32 bytes at their end.
type Expander struct {
	Literals  [MostBytes + 32]byte
	made      [MostBytes + 32]byte
	sequences [mostSequences]sequence
}

// Expand fills out from so many Literals and the sequences in data[start:]. It reports false for anything unusual,
// which a general decoder must then judge.
func (e *Expander) Expand(out []byte, literals int, data []byte, start int) bool {
	count, ok := e.read(data, start)
	if !ok || len(out) > MostBytes || literals > len(out) {
		return false
	}
	from, to := 0, 0
	for _, s := range e.sequences[:count] {
		middle := to + s.literals
		end := middle + s.match
		if end > len(out) || s.offset > middle {
			return false
		}
		for at := 0; at == 0 || at < s.literals; at += 32 {
			mem.Move32(e.made[to+at:], e.Literals[from+at:])
		}
		if source := middle - s.offset; s.match <= min(s.offset, 32) {
			mem.Move32(e.made[middle:], e.made[source:])
		} else {
			for at := middle; at < end; { // What has been copied can be copied again.
				at += copy(e.made[at:end], e.made[source:at])
			}
		}
		from, to = from+s.literals, end
	}
	if from > literals || to+literals-from != len(out) {
		return false
	}
	copy(out[copy(out, e.made[:to]):], e.Literals[from:])
	return true
}

// read fills in the sequences, whose bits must fill their stream exactly.
func (e *Expander) read(data []byte, start int) (count int, ok bool) {
	const stateBits, loadedBits = 6 + 5 + 6, 57
	if start < Lead || start >= len(data) || data[start] == 0 {
		return 0, start >= Lead && start == len(data)-1
	}
	s, ok := streamOf(data, start+2, len(data))
	if !ok || data[start] > mostSequences || data[start+1] != 0 || s.at-stateBits < s.start {
		return 0, false
	}
	tables, word, at := getPredefined(), below(data, s.at), s.at-stateBits
	take := func(bits uint8) uint64 {
		value := word >> 1 >> (^bits & 63)
		word <<= bits & 63
		return value
	}
	l := &tables.literals[take(6)%mostStates]
	o := &tables.offsets[take(5)%mostStates]
	m := &tables.matches[take(6)%mostStates]
	recent, sequences := [4]int{1, 4, 8}, e.sequences[:data[start]]
	for i := range sequences {
		extra := int(o.extra + m.extra + l.extra)
		if at-extra < s.start || extra > loadedBits-stateBits {
			return 0, false
		}
		word, at = below(data, at), at-extra
		offset := int(o.base) + int(take(o.extra))
		match := int(m.base) + int(take(m.extra))
		literals := int(l.base) + int(take(l.extra))
		if offset > 3 {
			recent[0], recent[1], recent[2] = offset-3, recent[0], recent[1]
		} else if !reuse(&recent, offset-min(literals, 1)) {
			return 0, false
		}
		sequences[i] = sequence{literals, match, recent[0]}
		if i < len(sequences)-1 {
			at -= int(l.nextExtra + m.nextExtra + o.nextExtra)
			l = &tables.literals[(uint64(l.next)+take(l.nextExtra))%mostStates]
			m = &tables.matches[(uint64(m.next)+take(m.nextExtra))%mostStates]
			o = &tables.offsets[(uint64(o.next)+take(o.nextExtra))%mostStates]
		}
	}
	return len(sequences), at == s.start
}

// reuse moves one of the three recent offsets to the front. A fourth is one less than the first.
func reuse(recent *[4]int, which int) (ok bool) {
	recent[3] = recent[0] - 1
	chosen := recent[which]
	copy(recent[1:], recent[:which])
	recent[0] = chosen
	return chosen > 0
}
