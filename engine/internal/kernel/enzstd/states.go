package enzstd

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	leastLog, mostLog = 5, 9 // of a table's size
	mostSymbols       = 64
)

// distribution is how many states of a finite-state table each symbol has. A lone symbol has the only one.
type distribution struct {
	shares       [mostSymbols]uint16
	symbols, log int
}

// normalize shares out the states in step with counts, whose sum is total.
func (d *distribution) normalize(counts []uint32, total, mostLog int) {
	present, largest := 0, uint32(0)
	for symbol, count := range counts {
		if count > 0 {
			d.symbols = symbol + 1
		}
		present, largest = present+int(min(count, 1)), max(largest, count<<8|uint32(symbol))
	}
	top := &d.shares[uint8(largest)]
	if present == 1 {
		*top = 1
		return
	}
	d.log = min(max(bits.Len(uint(total))-3, bits.Len(uint(present)), leastLog), mostLog)
	scale, excess := uint64(1<<(32+d.log)/total), -1<<d.log
	for symbol, count := range counts[:d.symbols] {
		share := max(uint32((uint64(count)*scale+1<<31)>>32), min(count, 1))
		d.shares[symbol], excess = uint16(share), excess+int(share)
	}
	// The rarest symbols have more than their due, which the most common can best spare.
	for excess != 0 {
		taken := min(excess, (int(*top)+3)/4)
		*top, excess = uint16(int(*top)-taken), excess-taken
		if excess != 0 {
			top = &d.shares[slices.Index(d.shares[:], slices.Max(d.shares[:d.symbols]))]
		}
	}
}

// appendTo describes the shares. Each is stored plus one, as a number that the states left over put a bound on.
func (d *distribution) appendTo(out []byte) []byte {
	w := writer{out: out}
	w.put(uint64(d.log-leastLog), 4)
	for symbol, left := 0, 1<<d.log; left > 0; {
		value, width := int(d.shares[symbol])+1, bits.Len(uint(left+1))&15
		short := 1<<width - 2 - left // So many of the smallest numbers take a bit less.
		w.put(uint64(value+short&-(value>>(width-1))), width+(value-short)>>63)
		symbol, left = symbol+1, left-(value-1)
		for more := value == 1; more; { // A share of 0 says how many more follow, up to three at a time.
			zeros := 0
			for zeros < 3 && d.shares[symbol+zeros] == 0 {
				zeros++
			}
			w.put(uint64(zeros), 2)
			symbol, more = symbol+zeros, zeros == 3
		}
	}
	return w.finish()
}

// table codes symbols. Its states count up from its size. To code a symbol, a state sheds its low bits until it is
// less than twice the symbol's share, and what is left picks one of the symbol's states. The assembly knows this layout.
type table struct {
	symbols [mostSymbols]struct {
		bias  uint32 // Added to a state, this has from bit 16 on how many bits to shed.
		first int32  // where the symbol's states start, less its share
	}
	states [1 << mostLog]uint16
}

func (t *table) fill(d *distribution) {
	const everyByte = 0x0101010101010101
	var inOrder, spread [1<<mostLog + 8]byte
	var next [mostSymbols]uint16
	size, at := 1<<d.log, 0
	for symbol, share := range d.shares[:d.symbols] {
		most := (d.log + 1 - bits.Len16(share)) & 15
		t.symbols[symbol].bias, t.symbols[symbol].first = uint32(most<<16-int(share)<<most), int32(at-int(share))
		binary.LittleEndian.PutUint64(inOrder[at:], uint64(symbol)*everyByte)
		for i := 8; i < int(share); i += 8 {
			binary.LittleEndian.PutUint64(inOrder[at+i:], uint64(symbol)*everyByte)
		}
		next[symbol], at = uint16(at), at+int(share)
	}
	step := size/2 + size/8 + 3
	for i, symbol := range inOrder[:size] {
		spread[i*step&(size-1)&(1<<mostLog-1)] = symbol
	}
	for place, symbol := range spread[:size] {
		t.states[next[symbol%mostSymbols]%(1<<mostLog)] = uint16(size + place)
		next[symbol%mostSymbols]++
	}
}

// firstState returns the lowest state that stands for a symbol.
func (t *table) firstState(symbol uint8, d *distribution) uint32 {
	return uint32(t.states[int(t.symbols[symbol].first)+int(d.shares[symbol])])
}
