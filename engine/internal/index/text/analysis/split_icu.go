package analysis

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"

	"lance_go/engine/internal/index/text/analysis/icu"
)

// splitICU keeps the pieces between word breaks that have a letter or a number.
func splitICU(_ *Analyzer, w *words, text []byte) {
	set := wordCharacters()
	for at := 0; at < len(text); {
		w.breaks = icu.AppendManyBreaks(w.breaks[:0], text, at)
		for _, end := range w.breaks {
			first, size := rune(text[at]), 1
			if first >= utf8.RuneSelf {
				first, size = icu.Decode(text[:end], at)
			}
			if set.has(first) || at+size < int(end) && runEnd(text[:end], at+size, false) < int(end) {
				w.add(at, int(end))
			}
			at = int(end)
		}
	}
}

// splitICUAndSimple cuts at word breaks and at all but letters and numbers. ASCII has no other breaks, and no rule
// looks back past a space, so the faster splitSimple does for stretches of ASCII between spaces.
func splitICUAndSimple(_ *Analyzer, w *words, text []byte) {
	for at := 0; at < len(text); {
		plain := text[at:]
		if length := asciiLength(plain); length < len(plain) {
			plain = plain[:max(bytes.LastIndexByte(plain[:length], ' '), 0)]
		}
		w.bounds = splitSimple(plain, uint32(at), w.bounds)
		at = w.splitUntilASCII(text, at+len(plain))
	}
}

// splitUntilASCII returns the place of a space before some ASCII, or the end.
func (w *words) splitUntilASCII(text []byte, at int) int {
	const worthwhile = 32
	for at < len(text) {
		w.breaks = icu.AppendBreaks(w.breaks[:0], text, at)
		for _, end := range w.breaks {
			for piece := text[:end]; at < len(piece); {
				start := runEnd(piece, at, false)
				if at = runEnd(piece, start, true); at > start {
					w.add(start, at)
				}
			}
		}
		if rest := text[at:]; len(rest) >= worthwhile && rest[0] == ' ' && resumesASCII(rest[:worthwhile]) {
			break
		}
	}
	return at
}

// resumesASCII asks for a second space, so that splitSimple gets some of the text.
func resumesASCII(text []byte) bool {
	return asciiLength(text) == len(text) && bytes.IndexByte(text[1:], ' ') >= 0
}

func asciiLength(text []byte) (length int) {
	const highs = 0x8080808080808080
	for ; length+32 <= len(text); length += 32 {
		block, order := text[length:length+32], binary.LittleEndian
		if (order.Uint64(block)|order.Uint64(block[8:])|order.Uint64(block[16:])|order.Uint64(block[24:]))&highs != 0 {
			break
		}
	}
	for length+8 <= len(text) && binary.LittleEndian.Uint64(text[length:])&highs == 0 {
		length += 8
	}
	for length < len(text) && text[length] < utf8.RuneSelf {
		length++
	}
	return length
}

// runEnd passes letters and numbers, or else the other characters.
func runEnd(text []byte, at int, ofLetters bool) int {
	set := wordCharacters()
	for at < len(text) {
		character, size := icu.Decode(text, at)
		if set.has(character) != ofLetters {
			break
		}
		at += size
	}
	return at
}
