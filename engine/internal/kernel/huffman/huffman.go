// Package huffman decodes the literals and the sequences of a zstd block, as RFC 8878 defines them, where they are few.
//
// Making the table then costs more than using it, above all for text whose bytes reach far up the alphabet, as Chinese
// does. So this sorts the symbols by masks, where a general decoder counts them one by one.
package huffman

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

const (
	longestCode = 11
	// Lead is how many bytes must come before the literals. Streams are read backwards, a word at a time.
	Lead = 8
)

// Decoder is scratch space.
type Decoder struct {
	weights [256]byte
	table   [1<<longestCode + 4]uint16 // symbol << 8 | length, with room to store four at once
	log     int
}

// stream is bits that are read from `at` down to `start`.
type stream struct{ start, at int }

// streamOf finds the bit that marks the end of data[start:end].
func streamOf(data []byte, start, end int) (_ stream, ok bool) {
	if start >= end || end > len(data) || data[end-1] == 0 {
		return stream{}, false
	}
	return stream{8 * start, 8*(end-1) + bits.Len8(data[end-1]) - 1}, true
}

// below returns a word that has at its top the 57 bits below a position.
func below(data []byte, at int) uint64 {
	end := (at + 7) >> 3
	return binary.LittleEndian.Uint64(data[end-8:end]) << (-at & 7)
}

// Decode fills out from the tree and the one or four streams in data[start:]. It reports false for anything unusual,
// which a general decoder must then judge.
func (d *Decoder) Decode(out, data []byte, start int, fourStreams bool) bool {
	if start < Lead || start >= len(data) || data[start] >= 128 {
		return false
	}
	end := start + 1 + int(data[start])
	if end >= len(data) || !d.fillTable(d.readWeights(data[:end], start+1)) {
		return false
	}
	if !fourStreams {
		only, ok := streamOf(data, end, len(data))
		return ok && d.decodeOne(out, data, only)
	}
	sizes, share := data[end:], (len(out)+3)/4
	if len(sizes) < 6 || 3*share > len(out) {
		return false
	}
	var streams [4]stream
	for i, start := 0, end+6; i < len(streams); i, start = i+1, end {
		end = len(data)
		if i < 3 {
			end = start + int(binary.LittleEndian.Uint16(sizes[2*i:]))
		}
		found, ok := streamOf(data, start, end)
		if !ok {
			return false
		}
		streams[i] = found
	}
	return d.decodeTwo(out[:share], out[share:2*share], data, streams[0], streams[1]) &&
		d.decodeTwo(out[2*share:3*share], out[3*share:], data, streams[2], streams[3])
}

// fillTable takes the number of weights that were stored. That of one more symbol is what makes their sum whole.
func (d *Decoder) fillTable(stored int) bool {
	// Each plane has one bit of every symbol's weight.
	var planes [4][4]uint64
	clear(d.weights[stored:])
	for quarter := range planes {
		var a, b, c, e uint64
		for at := 0; at < 64 && 64*quarter+at < stored; at += 8 {
			const lowBits, toTopByte = 0x0101010101010101, 0x0102040810204080
			word := binary.LittleEndian.Uint64(d.weights[64*quarter+at:])
			a, b = a|word&lowBits*toTopByte>>56<<at, b|word>>1&lowBits*toTopByte>>56<<at
			c, e = c|word>>2&lowBits*toTopByte>>56<<at, e|word>>3&lowBits*toTopByte>>56<<at
		}
		planes[quarter] = [4]uint64{a, b, c, e}
	}
	var symbols [longestCode + 1][4]uint64 // by weight
	total := 0
	for quarter, p := range planes {
		low := [4]uint64{^p[0] &^ p[1], p[0] &^ p[1], p[1] &^ p[0], p[0] & p[1]}
		high := [4]uint64{^p[2] &^ p[3], p[2] &^ p[3], p[3]}
		for weight := 1; weight <= longestCode; weight++ {
			symbols[weight][quarter] = low[weight&3] & high[weight>>2]
			total += bits.OnesCount64(symbols[weight][quarter]) << (weight - 1)
		}
	}
	d.log = bits.Len(uint(total))
	rest := 1<<d.log - total
	if total == 0 || d.log > longestCode || rest&(rest-1) != 0 {
		return false
	}
	symbols[bits.Len(uint(rest))][stored>>6] |= 1 << (stored & 63)
	if symbols[1] == [4]uint64{} { // The longest codes would be shorter than the table says.
		return false
	}
	at := 0
	for weight := 1; weight <= d.log; weight++ {
		span := 1 << (weight - 1)
		for quarter, mask := range symbols[weight] {
			first := uint64(quarter<<14 | (d.log + 1 - weight))
			for ; mask != 0; mask, at = mask&(mask-1), at+span {
				four := (first | uint64(bits.TrailingZeros64(mask))<<8) * 0x0001000100010001
				for i := at; i < at+span; i += 4 {
					*(*uint64)(unsafe.Pointer(&d.table[i&(1<<longestCode-1)])) = four
				}
			}
		}
	}
	return true
}

// So many codes fit what one load gives.
const codesAtOnce = 5

// decodeTwo works on two streams in turn, since each code waits for the one before it. The second may be shorter.
func (d *Decoder) decodeTwo(outA, outB, data []byte, a, b stream) bool {
	shift := (64 - d.log) & 63
	for len(outB) >= codesAtOnce && a.at >= a.start && b.at >= b.start {
		// The bit that is set below each word shows how far it has moved.
		wordA, wordB := below(data, a.at)|1, below(data, b.at)|1
		toA, toB := (*[codesAtOnce]byte)(outA), (*[codesAtOnce]byte)(outB)
		for i := range codesAtOnce {
			codeA, codeB := d.table[wordA>>shift&(1<<longestCode-1)], d.table[wordB>>shift&(1<<longestCode-1)]
			toA[i], toB[i], wordA, wordB = byte(codeA>>8), byte(codeB>>8), wordA<<(codeA&63), wordB<<(codeB&63)
		}
		a.at, b.at = a.at-bits.TrailingZeros64(wordA), b.at-bits.TrailingZeros64(wordB)
		outA, outB = outA[codesAtOnce:], outB[codesAtOnce:]
	}
	return d.decodeOne(outA, data, a) && d.decodeOne(outB, data, b)
}

// decodeOne reports whether the codes fill the stream exactly.
func (d *Decoder) decodeOne(out, data []byte, s stream) bool {
	shift := (64 - d.log) & 63
	for len(out) > 0 && s.at >= s.start {
		word, some := below(data, s.at)|1, out[:min(len(out), codesAtOnce)]
		for i := range some {
			code := d.table[word>>shift&(1<<longestCode-1)]
			some[i], word = byte(code>>8), word<<(code&63)
		}
		s.at, out = s.at-bits.TrailingZeros64(word), out[len(some):]
	}
	return len(out) == 0 && s.at == s.start
}
