package huffman

import (
	"encoding/binary"
	"math/bits"
)

// The weights are themselves coded, by a finite-state table of up to so many states.
const mostStates = 64

// A state is: next state's base << 16 | weight << 8 | bits to add to that base.
type states [mostStates]uint32

// readWeights decodes data[start:], and returns how many weights that holds, or 0 if it is unusual.
func (d *Decoder) readWeights(data []byte, start int) int {
	var table states
	log, size := table.read(data[start:])
	s, ok := streamOf(data, start+size, len(data))
	if log == 0 || !ok || s.at-2*log < s.start {
		return 0
	}
	word := below(data, s.at)
	a, b := table[word>>(64-log)%mostStates], table[word<<log>>(64-log)%mostStates]
	next := func(state uint32, word uint64) (uint32, uint64) {
		return table[(uint64(state>>16)+word>>1>>(^state&63))%mostStates], word << (state & 63)
	}
	count, at := 0, s.at-2*log
	for ; at-8*log >= s.start && count+8 < len(d.weights); count += 8 { // Two states take turns.
		word, to := below(data, at)|1, (*[8]byte)(d.weights[count:])
		for i := 0; i < 7; i += 2 {
			to[i], to[i+1] = byte(a>>8), byte(b>>8)
			a, word = next(a, word)
			b, word = next(b, word)
		}
		at -= bits.TrailingZeros64(word)
	}
	for ; count+2 < len(d.weights); count++ {
		d.weights[count] = byte(a >> 8)
		if at-int(a&63) < s.start { // When the bits run out, the other state has the last weight.
			d.weights[count+1] = byte(b >> 8)
			return count + 2
		}
		moved, _ := next(a, below(data, at))
		a, b, at = b, moved, at-int(a&63)
	}
	return 0
}

// read fills the table from its description, and returns the log of its size, or 0, and the description's bytes.
func (t *states) read(data []byte) (log, size int) {
	var padded [32]byte
	copy(padded[:], data)
	peek := func(at int) int { return int(binary.LittleEndian.Uint16(padded[at>>3&15:]) >> (at & 7)) }
	log = peek(0)&15 + 5
	if 1<<log > mostStates {
		return 0, 0
	}
	var shares [longestCode + 1]int // -1 is less than one state's, which gets one of the last
	left, at := 1<<log, 4
	for weight := 0; left > 0; weight++ {
		if weight >= len(shares) {
			return 0, 0
		}
		// A number up to left+1, of which the smallest take a bit less.
		width := bits.Len(uint(left + 1))
		value, half, short := peek(at)&(1<<width-1), 1<<(width-1), 1<<width-2-left
		if value&(half-1) < short {
			value, width = value&(half-1), width-1
		} else if value >= half {
			value -= short
		}
		shares[weight], left, at = value-1, left-max(value-1, 1-value), at+width
		for more := value == 1; more && weight < len(shares); at += 2 { // A share of 0 says how many more follow.
			weight, more = weight+peek(at)&3, peek(at)&3 == 3
		}
	}
	if at > 8*min(len(data), 15) {
		return 0, 0
	}
	t.fill(shares[:], log)
	return log, (at + 7) / 8
}

func (t *states) fill(shares []int, log int) {
	size := 1 << log
	end := size
	for weight, share := range shares {
		if share < 0 {
			end--
			t[end] = uint32(weight<<8 | log)
		}
	}
	position, step := 0, size/2+size/8+3
	for weight, share := range shares {
		var owned uint64
		for range share {
			owned |= 1 << (position & 63)
			position = (position + step) & (size - 1)
			for position >= end {
				position = (position + step) & (size - 1)
			}
		}
		for number := share; owned != 0; number, owned = number+1, owned&(owned-1) {
			width := log + 1 - bits.Len(uint(number))
			t[bits.TrailingZeros64(owned)%mostStates] = uint32((number<<(width&7)-size)<<16 | weight<<8 | width)
		}
	}
}
