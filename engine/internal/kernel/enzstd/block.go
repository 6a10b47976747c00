package enzstd

import (
	"encoding/binary"
	"sync"

	"lance_go/engine/internal/kernel/unzstd"
)

// A compressed block is its literals, and then its sequences:
//
//	count | how each table is given | the tables | bits, which are read backwards

// sequence is so many literals and then a match, ready to be coded. The assembly knows this layout.
type sequence struct {
	extra    uint64
	symbols  [3]uint8 // one for each table
	width    uint8    // of the extra bits
	literals uint32
}

// book splits a number of literals, or a match's length less three, into a symbol and so many of its low bits.
// The assembly knows this layout.
type book struct {
	literalWidths, matchWidths [mostSymbols]uint8
	literalSymbols             [MostBytes]uint8
	matchSymbols               [1 << 16]uint8
}

var theBook = sync.OnceValue(func() *book {
	b := new(book)
	fill := func(symbols, widths []uint8, extras []int16) {
		for symbol, extra := range extras {
			span := min(1<<extra, len(symbols))
			for i := range span {
				symbols[i] = uint8(symbol)
			}
			widths[symbol], symbols = uint8(extra), symbols[span:]
		}
	}
	fill(b.literalSymbols[:], b.literalWidths[:], unzstd.LiteralExtras)
	fill(b.matchSymbols[:], b.matchWidths[:], unzstd.MatchExtras)
	return b
})

// coder is the scratch space to code one block in.
type coder struct {
	huffman   huffman
	tables    [3]table
	counts    [3][mostSymbols]uint32
	sequences [mostMatches + 1]sequence // The assembly loads one ahead.
	literals  [MostBytes + slack]byte
}

// appendBlock codes the block of a lane that has finished. out must have room.
func (c *coder) appendBlock(out []byte, l *lanes, lane int) []byte {
	text, matches := l.text(lane), l.found(lane)
	if len(matches) == 0 {
		return append(c.huffman.appendLiterals(out, text), 0)
	}
	start, last, sequences := l.start(lane), matches[len(matches)-1], c.sequences[:len(matches)]
	makeSequences(&sequences[0].extra, &matches[0].start, len(matches), l.base(), int(start), &theBook().literalWidths[0])
	c.counts = [3][mostSymbols]uint32{}
	size := copyLiterals(&c.literals[0], &sequences[0].extra, &matches[0].start, len(matches), l.base(), int(start), &c.counts[0][0])
	size += copy(c.literals[size:], text[last.start+uint32(last.length)-start:])
	return c.appendSequences(c.huffman.appendLiterals(out, c.literals[:size]), sequences)
}

func (c *coder) appendSequences(out []byte, sequences []sequence) []byte {
	if count := len(sequences); count < 128 {
		out = append(out, byte(count))
	} else { // The format's third form is for more than mostMatches.
		out = binary.BigEndian.AppendUint16(out, uint16(count|1<<15))
	}
	kinds := len(out)
	out = append(out, 0)
	var states [3]uint32
	var logs [3]int
	for i, mostLog := range [3]int{9, 8, 9} {
		var d distribution
		d.normalize(c.counts[i][:], len(sequences), mostLog)
		symbol := sequences[len(sequences)-1].symbols[i]
		if d.log == 0 {
			out[kinds] |= repeated << (6 - 2*i)
			out = append(out, symbol)
		} else {
			out[kinds] |= compressed << (6 - 2*i)
			out = d.appendTo(out)
		}
		c.tables[i].fill(&d)
		states[i], logs[i] = c.tables[i].firstState(symbol, &d), d.log
	}
	w := resume(out, writeSequences(behind(out), &sequences[0].extra, len(sequences), &c.tables[0].symbols[0].bias, &states[0]))
	for i := 2; i >= 0; i-- {
		w.put(uint64(states[i]-1<<logs[i]), logs[i])
	}
	w.put(1, 1)
	return w.finish()
}
