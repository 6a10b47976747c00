package unzstd

import "slices"

// Each of a sequence's three numbers has a table of its own.
const (
	literalsTable = iota
	offsetsTable
	matchesTable
)

// An offset's value of up to 3 names a recent one, or with no literals the one after. Ours for any other offset lie
// this much above it, which is one more than the format's, so that those four stay apart from them.
const recentOffsets = 4

// alphabet is what the symbols of one of those tables stand for.
type alphabet struct {
	symbols, mostLog int
	// A table that a block brings has its states from `first` on, and the predefined one from `firstUsual` on.
	first, firstUsual int
	meanings          [mostSymbols]state
	usual             distribution
}

// alphabetOf takes each symbol's extra bits. The symbols' values follow on from the least.
func alphabetOf(mostLog, first, firstUsual int, least uint32, extras []int16, usualLog int, usual []int16) alphabet {
	a := alphabet{symbols: len(extras), mostLog: mostLog, first: first, firstUsual: firstUsual}
	for symbol, extra := range extras {
		a.meanings[symbol] = state(least)<<32 | state(first)<<16 | state(extra)<<8
		least += 1 << extra
	}
	a.usual.log, a.usual.symbols = usualLog, copy(a.usual.shares[:], usual)
	return a
}

func times(count int, value int16) []int16 { return slices.Repeat([]int16{value}, count) }

func span(from, to int16) (values []int16) {
	for ; from <= to; from++ {
		values = append(values, from)
	}
	return values
}

// How many extra bits follow each symbol for a number of literals, and for the length of a match.
var (
	LiteralExtras = slices.Concat(times(16, 0), []int16{1, 1, 1, 1, 2, 2, 3, 3, 4}, span(6, 16))
	MatchExtras   = slices.Concat(times(32, 0), []int16{1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5}, span(7, 16))
)

var alphabets = func() (all [3]alphabet) {
	all[literalsTable] = alphabetOf(9, 0, 1280, 0, LiteralExtras, 6,
		slices.Concat([]int16{4, 3}, times(11, 2), times(3, 1), times(9, 2), []int16{3, 2}, times(5, 1), times(4, -1)))
	all[matchesTable] = alphabetOf(9, 512, 1344, 3, MatchExtras, 6,
		slices.Concat([]int16{1, 4, 3}, times(6, 2), times(37, 1), times(7, -1)))
	all[offsetsTable] = alphabetOf(8, 1024, 1408, 1, span(0, 28), 5,
		slices.Concat(times(6, 1), times(3, 2), times(15, 1), times(5, -1)))
	for symbol := 2; symbol < all[offsetsTable].symbols; symbol++ {
		all[offsetsTable].meanings[symbol] += 1 << 32
	}
	return all
}()

const allStates = 2048

// tables is the states of all six tables, and which three are in use.
type tables struct {
	states [allStates]state
	used   [3]table
}

type table struct {
	first, log int
	chosen     bool // by this block or an earlier one
}

func (t *tables) predefine() {
	for _, a := range alphabets {
		for symbol := range a.meanings {
			a.meanings[symbol] += state(a.firstUsual-a.first) << 16
		}
		a.usual.fill(t.states[a.firstUsual:], &a.meanings)
	}
}

// choose reads a byte that has two bits for each table, and the descriptions that follow. It returns where they end.
func (t *tables) choose(data []byte, start int) (end int, ok bool) {
	const predefined, oneSymbol, described = 0, 1, 2 // or else the table of the block before
	if start >= len(data) || data[start]&3 != 0 {
		return 0, false
	}
	end = start + 1
	for i := range alphabets {
		a := &alphabets[i]
		switch data[start] >> (6 - 2*i) & 3 {
		case predefined:
			t.used[i] = table{a.firstUsual, a.usual.log, true}
		case oneSymbol:
			if end >= len(data) || int(data[end]) >= a.symbols {
				return 0, false
			}
			t.used[i], t.states[a.first] = table{a.first, 0, true}, a.meanings[data[end]]
			end++
		case described:
			var shares distribution
			size := shares.read(data[end:], a.symbols, a.mostLog)
			if size == 0 {
				return 0, false
			}
			shares.fill(t.states[a.first:], &a.meanings)
			t.used[i], end = table{a.first, shares.log, true}, end+size
		}
	}
	return end, t.used[0].chosen && t.used[1].chosen && t.used[2].chosen
}
