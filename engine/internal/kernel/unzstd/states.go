package unzstd

import (
	"encoding/binary"
	"math/bits"
)

// A state of a finite-state table stands for a symbol, and says how to reach the next state. The assembly knows
// this layout:
//
//	u32 the symbol's least value | u16 the next state | u8 bits to add to that value | u8 bits to add to that state
type state uint64

func (s state) least() uint32 { return uint32(s >> 32) }
func (s state) next() uint32  { return uint32(uint16(s >> 16)) }
func (s state) extra() uint8  { return uint8(s >> 8) }
func (s state) move() uint8   { return uint8(s) }

const (
	leastLog, mostLog = 5, 9 // of a table's size
	mostSymbols       = 64
)

// moves has, for each size of table, the last two fields of a symbol's states. They count up from its share.
var moves = func() (all [mostLog - leastLog + 1][2 << mostLog]uint32) {
	for log := leastLog; log <= mostLog; log++ {
		for number := 1; number < 2<<log; number++ {
			move := log + 1 - bits.Len(uint(number))
			all[log-leastLog][number] = uint32((number<<move-1<<log)<<16 | move)
		}
	}
	return all
}()

// distribution is how many states each symbol has. -1 is less than one, and gets one of the last.
type distribution struct {
	shares       [mostSymbols]int16
	symbols, log int
}

// read takes a description of up to so many symbols and states, and returns its size, or 0 if it is damaged.
func (d *distribution) read(data []byte, symbols, mostLog int) (size int) {
	var padded [128 + 4]byte
	copy(padded[:], data)
	peek := func(at int) int { return int(binary.LittleEndian.Uint32(padded[at>>3&127:]) >> (at & 7)) }
	*d = distribution{log: peek(0)&15 + leastLog}
	if d.log > mostLog {
		return 0
	}
	at, symbol := 4, 0
	for left := 1 << d.log; left > 0; symbol++ {
		if symbol >= symbols {
			return 0
		}
		// A number up to left+1, of which the smallest take a bit less.
		width := bits.Len(uint(left+1)) & 15
		half, short := 1<<width>>1, 1<<width-2-left
		value := peek(at) & (2*half - 1)
		low := value & (half - 1)
		isShort := (low - short) >> 63
		value = low + (value&half-short)&^(isShort|(value-half)>>63)
		d.shares[symbol], left, at = int16(value-1), left-max(value-1, 1-value), at+width+isShort
		for more := value == 1; more && symbol < symbols; at += 2 { // A share of 0 says how many more follow.
			symbol, more = symbol+peek(at)&3, peek(at)&3 == 3
		}
	}
	if at > 8*len(data) {
		return 0
	}
	d.symbols = symbol
	return (at + 7) / 8
}

// layout is the symbols of a table's states, with room to store a word at the last.
type layout [1<<mostLog + 8]byte

// fill makes a table, given the other fields of each symbol's states.
func (d *distribution) fill(table []state, meanings *[mostSymbols]state) {
	const everyByte = 0x0101010101010101
	var inOrder, spread layout
	var numbers [mostSymbols]uint16
	var rare [mostSymbols + 1]byte
	size, common, rares := 1<<d.log, 0, 0
	for symbol, share := range d.shares[:d.symbols] {
		eight := uint64(symbol) * everyByte
		binary.LittleEndian.PutUint64(inOrder[common:], eight)
		for i := 8; i < int(share); i += 8 {
			binary.LittleEndian.PutUint64(inOrder[common+i:], eight)
		}
		isRare := int(share >> 15 & 1)
		numbers[symbol], rare[rares] = uint16(int(share)+2*isRare), byte(symbol)
		common, rares = common+int(share)+isRare, rares+isRare
	}
	spread.scatter(&inOrder, size, common)
	for i, symbol := range rare[:rares] {
		spread[size-1-i] = symbol
	}
	spread.number(table[:size], meanings, &numbers, &moves[d.log-leastLog])
}

// scatter deals the common symbols out to the first places. Any other place is filled too, but uses none up.
//
//go:noinline
func (l *layout) scatter(inOrder *layout, size, common int) {
	place, step, next := 0, size/2+size/8+3, 0
	for {
		l[place&(1<<mostLog-1)] = inOrder[next&(1<<mostLog-1)]
		next, place = next-(place-common)>>63, (place+step)&(size-1)
		if place == 0 {
			return
		}
	}
}

// number gives each state the next number of its symbol.
func (l *layout) number(table []state, meanings *[mostSymbols]state, numbers *[mostSymbols]uint16, moves *[2 << mostLog]uint32) {
	stateOf := func(symbol uint32) state {
		number := numbers[symbol%mostSymbols]
		numbers[symbol%mostSymbols] = number + 1
		return meanings[symbol%mostSymbols] + state(moves[number%(2<<mostLog)])
	}
	for at := 0; at+4 <= len(table); at += 4 {
		// Four symbols are loaded ahead of the stores, which may hold up any later load.
		four, to := binary.LittleEndian.Uint32(l[at&(1<<mostLog-1):]), (*[4]state)(table[at:])
		to[0] = stateOf(four)
		to[1] = stateOf(four >> 8)
		to[2] = stateOf(four >> 16)
		to[3] = stateOf(four >> 24)
	}
}
