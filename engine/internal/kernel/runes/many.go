package runes

import (
	"encoding/binary"
	"math/bits"

	"lance_go/engine/internal/kernel/cpu"
)

// This file spells and reads many numbers at once. No store has an address that depends on a value, so no number waits
// for the one before it.

// SlotDigits is how many digits a Slot starts with.
const SlotDigits = 32

// Slot has the digits of a number after zeros, and then room to move them.
type Slot [2 * SlotDigits]byte

// Zeros counts those at either end of a Slot's digits.
type Zeros struct{ Leading, Trailing uint8 }

// Spell fills a slot for each number.
func Spell(slots []Slot, ends []Zeros, numbers []uint64) {
	slots, ends = slots[:len(numbers)], ends[:len(numbers)]
	if cpu.AVX2 && len(numbers) > 0 {
		spellDigits(&slots[0][0], &ends[0].Leading, &numbers[0], len(numbers))
		return
	}
	for i, n := range numbers {
		own := Zeros{SlotDigits, SlotDigits}
		for at, word := range [4]uint64{0, eightDigits(n / 1e16), eightDigits(n / 1e8 % 1e8), eightDigits(n % 1e8)} {
			binary.LittleEndian.PutUint64(slots[i][8*at:], word|zeros)
			if word != 0 {
				own.Leading = min(own.Leading, uint8(8*at+bits.TrailingZeros64(word)/8))
				own.Trailing = uint8(8*(3-at) + bits.LeadingZeros64(word)/8)
			}
		}
		ends[i] = own
	}
}

// Form says how a number was written.
type Form uint8

// NotShort is the form of a text that Read has left for a general parser.
const NotShort Form = 0x7F

// Places returns the number of digits after the point. It is above 16 for NotShort.
func (f Form) Places() int { return int(f & 0x7F) }

// Sign is -1 after a minus, and otherwise 0.
func (f Form) Sign() int64 { return int64(int8(f) >> 7) }

// Read gives the digits and the form of the texts between some starts, if they are perhaps a minus and then up to 16
// digits, or 15 with a point before one of them. It reports whether it has tried, which takes assembly, and room after
// the text.
func Read(numbers []uint64, forms []Form, text []byte, starts []uint32) bool {
	count := len(starts) - 1
	if !cpu.AVX2 || count == 0 || cap(text)-len(text) < 32 {
		return false
	}
	readNumbers(&numbers[:count][0], (*uint8)(&forms[:count][0]), &text[:1][0], &starts[0], count)
	return true
}
