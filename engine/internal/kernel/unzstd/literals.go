package unzstd

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"lance_go/engine/internal/kernel/cpu"
	"lance_go/engine/internal/mem"
)

// readLiterals returns the literals of the block at data[start:], with slack, and where its sequences start.
// Their header is a number of one to five bytes:
//
//	raw or repeated:  count << 3 | kind,  or  count << 4 | form << 2 | kind
//	coded:            (stored bytes << width | count) << 4 | form << 2 | kind
//
// The fourth kind is coded as the block before.
func (d *decoder) readLiterals(data []byte, start int) (literals []byte, end int, ok bool) {
	var padded [8]byte
	copy(padded[:], data[start:])
	header := int(binary.LittleEndian.Uint64(padded[:]) & (1<<40 - 1))
	kind, form := header&3, header>>2&3
	count, stored := header>>3&31, 1
	switch {
	case kind >= compressed:
		width := [...]int{10, 10, 14, 18}[form]
		count, stored, start = header>>4&(1<<width-1), header>>(4+width)&(1<<width-1), start+(4+2*width)/8
	case form&1 == 0:
		start++
	default:
		count, start = header>>4&(1<<(8+4*form)-1), start+2+form/2
	}
	if kind == raw {
		stored = count
	}
	end = start + stored
	if count > mostBlockBytes || end >= len(data) {
		return nil, 0, false
	}
	literals = d.literals[:count]
	switch {
	case kind == raw && cap(data)-end >= slack:
		literals = data[start:end]
	case kind == raw:
		copy(literals, data[start:])
	case kind == repeated:
		mem.Fill(literals, data[start])
	default:
		ok = d.huffman.log > 0
		if kind == compressed {
			start, ok = d.huffman.readCode(data[:end], start)
		}
		return literals, end, ok && d.huffman.decode(literals, data[:end], start, form > 0)
	}
	return literals, end, true
}

// huffman is the code of the literals.
type huffman struct {
	table    [1<<longestCode + 4]uint16 // symbol << 8 | length, with room to store four at once
	log      int                        // of the table's size; 0 until a frame has one
	weights  [mostWeights + 9]byte
	byWeight [16 << 8]byte // a row of symbols for each
}

// fillTable takes the number of weights that were stored. That of one more symbol is what makes their sum whole.
func (h *huffman) fillTable(stored int) bool {
	counts, total := h.sortByWeight(stored), 0
	for weight := 1; weight < len(counts); weight++ {
		total += counts[weight] << (weight - 1)
	}
	log := bits.Len(uint(total))
	rest := 1<<log - total
	if total == 0 || log > longestCode || rest&(rest-1) != 0 {
		return false
	}
	last := bits.Len(uint(rest))
	h.byWeight[last<<8|counts[last]] = byte(stored)
	counts[last]++
	at := 0
	for weight := 1; weight <= log; weight++ {
		at = h.fillEntries(at, h.byWeight[weight<<8:][:counts[weight]], 1<<(weight-1), uint64(log+1-weight))
	}
	h.log = log
	return counts[1] > 0 // Otherwise the longest codes are shorter than the table says.
}

// fillEntries gives each symbol a span of entries from a place on, and returns where they end.
func (h *huffman) fillEntries(at int, symbols []byte, span int, length uint64) int {
	const everyEntry = 0x0001000100010001
	four := func(at int) *uint64 { return (*uint64)(unsafe.Pointer(&h.table[at&(1<<longestCode-1)])) }
	if span <= 4 {
		for _, symbol := range symbols {
			*four(at), at = (uint64(symbol)<<8|length)*everyEntry, at+span
		}
		return at
	}
	// One loop serves all the symbols, since the end of each loop is a branch that is hard to guess.
	shift, end := bits.Len(uint(span-1))&63, at+span*len(symbols)
	for i := 0; at+i < end; i += 8 {
		entries := (uint64(symbols[i>>shift])<<8 | length) * everyEntry
		*four(at + i), *four(at + i + 4) = entries, entries
	}
	return end
}

// So many codes fit what one load gives.
const codesAtOnce = 5

// decode fills out from the one or four streams in data[start:]. Four come behind the sizes of the first three.
func (h *huffman) decode(out, data []byte, start int, fourStreams bool) bool {
	if !fourStreams {
		only, ok := streamOf(data, start, len(data))
		return ok && len(out) > 0 && h.decodeOne(out, data, only)
	}
	const sizesBytes, leastCount = 6, 6
	sizes, share := data[start:], (len(out)+3)/4
	if len(sizes) < sizesBytes || len(out) < leastCount {
		return false
	}
	var streams [4]stream
	start += sizesBytes
	for i := range streams {
		end := len(data)
		if i < 3 {
			end = start + int(binary.LittleEndian.Uint16(sizes[2*i:]))
		}
		found, ok := streamOf(data, start, end)
		if !ok {
			return false
		}
		streams[i], start = found, end
	}
	rounds := (len(out) - 3*share) / codesAtOnce
	if !cpu.AVX2 || rounds == 0 {
		return h.decodeTwo(out[:share], out[share:2*share], data, streams[0], streams[1]) &&
			h.decodeTwo(out[2*share:3*share], out[3*share:], data, streams[2], streams[3])
	}
	ok := decodeFour(&out[0], share, rounds, &h.table[0], h.log, &data[0], &streams[0].start)
	for i := 0; i < len(streams) && ok; i++ {
		ok = h.decodeOne(out[i*share+rounds*codesAtOnce:min((i+1)*share, len(out))], data, streams[i])
	}
	return ok
}

// decodeTwo works on two streams in turn, since each code waits for the one before it. The second may be shorter.
func (h *huffman) decodeTwo(outA, outB, data []byte, a, b stream) bool {
	shift := (64 - h.log) & 63
	for len(outB) >= codesAtOnce && a.at >= a.start && b.at >= b.start {
		// The bit that is set below each word shows how far it has moved.
		wordA, wordB := below(data, a.at)|1, below(data, b.at)|1
		toA, toB := (*[codesAtOnce]byte)(outA), (*[codesAtOnce]byte)(outB)
		for i := range codesAtOnce {
			codeA, codeB := h.table[wordA>>shift&(1<<longestCode-1)], h.table[wordB>>shift&(1<<longestCode-1)]
			toA[i], toB[i], wordA, wordB = byte(codeA>>8), byte(codeB>>8), wordA<<(codeA&63), wordB<<(codeB&63)
		}
		a.at, b.at = a.at-bits.TrailingZeros64(wordA), b.at-bits.TrailingZeros64(wordB)
		outA, outB = outA[codesAtOnce:], outB[codesAtOnce:]
	}
	return h.decodeOne(outA, data, a) && h.decodeOne(outB, data, b)
}

// decodeOne reports whether the codes fill the stream exactly.
func (h *huffman) decodeOne(out, data []byte, s stream) bool {
	if cpu.AVX2 && len(out) > 0 {
		return decodeStream(&out[0], len(out), &h.table[0], h.log, &data[0], s.at) == s.start
	}
	shift := (64 - h.log) & 63
	for len(out) > 0 && s.at >= s.start {
		word, some := below(data, s.at)|1, out[:min(len(out), codesAtOnce)]
		for i := range some {
			code := h.table[word>>shift&(1<<longestCode-1)]
			some[i], word = byte(code>>8), word<<(code&63)
		}
		s.at, out = s.at-bits.TrailingZeros64(word), out[len(some):]
	}
	return len(out) == 0 && s.at == s.start
}
