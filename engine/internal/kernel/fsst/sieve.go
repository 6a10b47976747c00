package fsst

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
)

// Sought is the values that a reader wants: those that are one of Texts, or if not Whole, that start with one.
type Sought struct {
	Texts []string // none is empty
	Whole bool
}

// Sieve rules values out by their first and last codes. Two encoders may give one text different codes, so it
// goes by what the symbols spell.
type Sieve struct{ first, last [256]uint8 }

// SieveFor returns the sieve that lets all sought values pass.
func (t *Table) SieveFor(sought *Sought) *Sieve {
	s := &Sieve{}
	for code := range escape {
		var spelling [longestSymbol]byte
		binary.LittleEndian.PutUint64(spelling[:], t.symbols[code])
		symbol := string(spelling[:t.lengths[code]])
		for _, text := range sought.Texts {
			if strings.HasPrefix(text, symbol) || !sought.Whole && strings.HasPrefix(symbol, text) {
				s.first[code] = 1
			}
			if !sought.Whole || strings.HasSuffix(text, symbol) {
				s.last[code] = 1
			}
		}
	}
	s.first[escape], s.last[escape] = 1, 1
	return s
}

// Pass returns the numbers of the values that may be sought, in room for all. The offsets ascend within codes.
func (s *Sieve) Pass(room []uint32, codes []byte, offsets []uint32) []uint32 {
	starts := offsets[:len(offsets)-1]
	for len(starts) > 0 && int(starts[len(starts)-1]) == len(codes) { // Those are empty.
		starts = starts[:len(starts)-1]
	}
	passing := room[:0]
	for _, i := range s.byFirst(room, codes, starts) {
		// The last byte is no code if an escape is before it.
		start, end := offsets[i], offsets[i+1]
		if end > start && (s.last[codes[end-1]] != 0 || end > start+1 && codes[end-2] == escape) {
			passing = append(passing, i)
		}
	}
	return passing
}

// byFirst returns the values whose first code passes.
//
//go:noinline
func (s *Sieve) byFirst(room []uint32, codes []byte, starts []uint32) []uint32 {
	passing, first := room[:0], &s.first
	for at := 0; at < len(starts); at += 64 {
		var found uint64 // A store for each value would hold up the loads for the next.
		for _, start := range slices.Backward(starts[at:min(at+64, len(starts))]) {
			found = 2*found + uint64(first[codes[start]])
		}
		for ; found != 0; found &= found - 1 {
			passing = append(passing, uint32(at+bits.TrailingZeros64(found)))
		}
	}
	return passing
}
