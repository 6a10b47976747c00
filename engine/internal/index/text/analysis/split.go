package analysis

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"lance_go/engine/internal/index/text/analysis/icu"
	"lance_go/engine/internal/index/text/analysis/jieba"
)

// words is what a tokenizer found in one text, and its working memory.
type words struct {
	bounds    []uint32 // the start and the end of each
	positions []uint32 // of each, or none if that is its number

	breaks     []uint32
	characters []rune
	cutter     jieba.Cutter
}

func (w *words) len() int { return len(w.bounds) / 2 }

func (w *words) add(start, end int) { w.bounds = append(w.bounds, uint32(start), uint32(end)) }

// splitters has every tokenizer but jieba, whose names vary.
var splitters = map[string]func(*Analyzer, *words, []byte){
	Simple:     func(_ *Analyzer, w *words, text []byte) { w.bounds = splitSimple(text, 0, w.bounds) },
	Whitespace: func(_ *Analyzer, w *words, text []byte) { w.bounds = splitWhitespace(text, w.bounds) },
	NGram:      splitNGrams,
	Raw:        func(_ *Analyzer, w *words, text []byte) { w.add(0, len(text)) },
	ICU:        splitICU,
	ICUSplit:   splitICUAndSimple,
	Code:       splitCode,
}

// split finds the words of text, which must be under 4 GiB.
func (a *Analyzer) split(w *words, text []byte) {
	w.bounds, w.positions = w.bounds[:0], w.positions[:0]
	a.splitter(a, w, text)
}

// splitSimple finds runs of letters and numbers in a text that starts at offset. It makes a mask of the word bytes
// among each 64, so that no branch depends on where a word ends.
func splitSimple(text []byte, offset uint32, bounds []uint32) []uint32 {
	var inWord, overhang uint64
	for base := 0; base <= len(text); base += 64 { // A last, empty round ends a word at the text's end.
		var mask, wide uint64
		if rest := text[base:]; len(rest) >= 64 {
			mask, wide = classify((*[64]byte)(rest))
		} else {
			var padded [64]byte
			copy(padded[:], rest)
			mask, wide = classify(&padded)
		}
		mask, overhang = mask|overhang, 0
		if wide != 0 {
			var letters uint64
			letters, overhang = wideLetters(text[base:], wide)
			mask |= letters
		}
		edges := mask ^ (mask<<1 | inWord)
		inWord = mask >> 63
		bounds = appendBitNumbers(bounds, edges, offset+uint32(base))
	}
	return bounds
}

// classify returns a bit for each ASCII letter or digit, and one for each byte beyond ASCII.
func classify(block *[64]byte) (alphanumeric, wide uint64) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	const gatherHighs = 0x0002040810204081
	for i := 0; i < 64; i += 8 {
		bytes := binary.LittleEndian.Uint64(block[i:])
		low := bytes &^ highs
		lower := low | 0x20*ones
		// Adding 0x80-c to a byte sets its high bit if it is at least c.
		letters := (lower + (0x80-'a')*ones) &^ (lower + (0x7F-'z')*ones)
		digits := (low + (0x80-'0')*ones) &^ (low + (0x7F-'9')*ones)
		alphanumeric = alphanumeric>>8 | ((letters|digits)&^bytes&highs)*gatherHighs&(0xFF<<56)
		wide = wide>>8 | (bytes&highs)*gatherHighs&(0xFF<<56)
	}
	return alphanumeric, wide
}

// wideLetters marks the bytes of the letters and numbers that start at the wide bytes of text's first
// 64. The last of them may hang over into the next 64.
func wideLetters(text []byte, wide uint64) (mask, overhang uint64) {
	set := wordCharacters()
	for wide != 0 {
		at := bits.TrailingZeros64(wide)
		character, size := icu.Decode(text, at)
		span := uint64(1)<<size - 1
		if set.has(character) {
			mask |= span << at
			overhang = span >> (64 - at)
		}
		wide &^= span << at
	}
	return mask, overhang
}

func appendBitNumbers(numbers []uint32, mask uint64, base uint32) []uint32 {
	const stride = 8 // Writing a few too many is cheaper than a mispredicted loop exit.
	start, end := len(numbers), len(numbers)+bits.OnesCount64(mask)
	numbers = slices.Grow(numbers, 64)
	for at := start; at < end; at += stride {
		out := (*[stride]uint32)(numbers[at : at+stride])
		for i := 0; i < stride; i += 2 {
			out[i] = base + uint32(bits.TrailingZeros64(mask))
			mask &= mask - 1
			out[i+1] = base + uint32(bits.TrailingZeros64(mask))
			mask &= mask - 1
		}
	}
	return numbers[:end]
}

// splitWhitespace knows only ASCII white space, and no vertical tab, like pylance.
func splitWhitespace(text []byte, bounds []uint32) []uint32 {
	inWord := false
	for i, c := range text {
		if space := c == ' ' || c == '\t' || c == '\n' || c == '\f' || c == '\r'; space == inWord {
			bounds, inWord = append(bounds, uint32(i)), !space
		}
	}
	if inWord {
		bounds = append(bounds, uint32(len(text)))
	}
	return bounds
}

// splitNGrams cuts through spaces and punctuation too.
func splitNGrams(a *Analyzer, w *words, text []byte) {
	if len(text) == 0 {
		return
	}
	// Where each character starts, and then the end. No branch depends on a character's length.
	starts, count := slices.Grow(w.breaks[:0], len(text)+1)[:len(text)+1], 1
	starts[0] = 0
	for at, c := range text[1:] {
		starts[count] = uint32(at + 1)
		count += int(uint32(c&0xC0^0x80)+0xFF) >> 8
	}
	starts[count], w.breaks = uint32(len(text)), starts
	shortest, longest, firsts := max(a.options.MinNGram, 1), min(a.options.MaxNGram, a.tooLong), count
	if a.options.PrefixOnly {
		firsts = 1
	}
	bounds := w.bounds
	for first, start := range starts[:firsts] {
		for length := shortest; length <= min(longest, count-first); length++ {
			bounds = append(bounds, start, starts[first+length])
		}
	}
	w.bounds = bounds
}
