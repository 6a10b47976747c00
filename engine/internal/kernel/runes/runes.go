// Package runes works on UTF-8 eight bytes at a time.
package runes

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"lance_go/engine/internal/kernel/lanes"
)

const (
	ones    = 0x0101_0101_0101_0101
	topBits = 0x80 * ones
)

func load(s []byte) uint64 { return binary.LittleEndian.Uint64(s) }

// IsASCII reports whether every character takes one byte.
func IsASCII(s []byte) bool {
	done, ascii := lanes.ASCII(s)
	if !ascii {
		return false
	}
	for s = s[done:]; len(s) >= 32; s = s[32:] {
		if (load(s)|load(s[8:])|load(s[16:])|load(s[24:]))&topBits != 0 {
			return false
		}
	}
	var all byte
	for _, b := range s {
		all |= b
	}
	return all < utf8.RuneSelf
}

// starts counts the bytes of a word that start a character.
func starts(word uint64) int { return 8 - bits.OnesCount64(word&^(word<<1)&topBits) }

// Count returns the number of characters.
func Count(s []byte) (count int) {
	for ; len(s) >= 8; s = s[8:] {
		count += starts(load(s))
	}
	for _, b := range s {
		if utf8.RuneStart(b) {
			count++
		}
	}
	return count
}

// Skip returns the size of the first n characters, or of all if there are fewer.
func Skip(s []byte, n int64) (size int) {
	if n <= 0 {
		return 0
	}
	for ; n >= 8 && size+8 <= len(s); size += 8 {
		n -= int64(starts(load(s[size:])))
	}
	for ; size < len(s); size++ {
		if utf8.RuneStart(s[size]) {
			if n == 0 {
				break
			}
			n--
		}
	}
	return size
}

// SkipBack returns where the last n characters start.
func SkipBack(s []byte, n int64) (start int) {
	for start = len(s); n > 0 && start > 0; {
		start--
		if utf8.RuneStart(s[start]) {
			n--
		}
	}
	return start
}

// Reverse copies the characters of s to out, the last first.
func Reverse(out, s []byte) {
	for out = out[:len(s)]; len(s) > 0; out = out[:len(s)] {
		for len(s) >= 16 && (load(s)|load(s[8:]))&topBits == 0 {
			end := out[len(s)-16:]
			binary.BigEndian.PutUint64(end[8:], load(s))
			binary.BigEndian.PutUint64(end, load(s[8:]))
			s = s[16:]
		}
		for count := 0; count < 16 && len(s) > 0; count++ {
			size := 1
			for size < len(s) && !utf8.RuneStart(s[size]) {
				size++
			}
			for i, b := range s[:size] {
				out[len(s)-size+i] = b
			}
			s = s[size:]
		}
	}
}

// FlipCase copies s to out, and changes the case of the 26 letters from `first` on, which is 'a' or 'A'.
// It reports whether s is ASCII.
func FlipCase(out, s []byte, first byte) (ascii bool) {
	out = out[:len(s)]
	// Adding these carries into a byte's top bit if it is at least the first letter, or past the last.
	toFirst, pastLast := ones*uint64(0x80-first), ones*uint64(0x80-first-26)
	var all uint64
	at, ascii := lanes.FlipCase(out, s, first)
	for ; at+8 <= len(s); at += 8 {
		word := load(s[at : at+8 : at+8])
		low := word &^ topBits
		letters := (low + toFirst) &^ (low + pastLast) &^ word & topBits
		binary.LittleEndian.PutUint64(out[at:at+8:at+8], word^letters>>2)
		all |= word
	}
	for ; at < len(s); at++ {
		b := s[at]
		if b-first < 26 {
			b ^= 0x20
		}
		out[at], all = b, all|uint64(b)
	}
	return ascii && all&topBits == 0
}

// IndexNear is bytes.IndexByte, but quicker where the byte is among the first 16.
func IndexNear(s []byte, b byte) int {
	if len(s) < 16 {
		return bytes.IndexByte(s, b)
	}
	first, second := load(s)^ones*uint64(b), load(s[8:])^ones*uint64(b)
	// The lowest top bit of these marks the first byte that is zero.
	first, second = (first-ones)&^first&topBits, (second-ones)&^second&topBits
	if first|second == 0 {
		return bytes.IndexByte(s, b)
	}
	at := bits.TrailingZeros64(first)
	return (at + bits.TrailingZeros64(second)&-(at>>6)) / 8
}

// Head returns the first 8 bytes, filled up with zeros. Heads order as their texts do, or are equal.
func Head(s []byte) uint64 {
	if cap(s) < 8 {
		var padded [8]byte
		copy(padded[:], s)
		return binary.BigEndian.Uint64(padded[:])
	}
	return binary.BigEndian.Uint64(s[:8]) &^ (^uint64(0) >> (8 * uint(len(s))))
}
