package analysis

import (
	"cmp"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"

	"lance_go/engine/internal/index/text/analysis/icu"
)

// replacement is what a filter makes of a character beyond ASCII. Tables are in order of from.
type replacement struct {
	from rune
	to   string
}

func (r replacement) compare(character rune) int { return cmp.Compare(r.from, character) }

// No filter changes these, which are most Chinese characters.
const firstCaseless, lastCaseless = 0x3400, 0x9FFF

func isASCII(text []byte) bool {
	var all byte
	for _, c := range text {
		all |= c
	}
	return all < utf8.RuneSelf
}

func hasASCII(text []byte) bool {
	return slices.ContainsFunc(text, func(c byte) bool { return c < utf8.RuneSelf })
}

func appendLowerCase(out, word []byte) []byte {
	start := len(out)
	out = appendReplaced(out, word, lowerCasings)
	for i, c := range out[start:] {
		if 'A' <= c && c <= 'Z' {
			out[start+i] = c + ('a' - 'A')
		}
	}
	return out
}

func appendReplaced(out, word []byte, table []replacement) []byte {
	for len(word) > 0 {
		if word[0] < utf8.RuneSelf {
			out, word = append(out, word[0]), word[1:]
			continue
		}
		character, size := icu.Decode(word, 0)
		i, found := 0, false
		if character < firstCaseless || character > lastCaseless {
			i, found = slices.BinarySearchFunc(table, character, replacement.compare)
		}
		if found {
			out = append(out, table[i].to...)
		} else {
			out = append(out, word[:size]...)
		}
		word = word[size:]
	}
	return out
}

// characterSet has a bit for each code point.
type characterSet [(unicode.MaxRune + 1) / 64]uint64

func (s *characterSet) has(character rune) bool { return s[character/64]>>(character%64)&1 != 0 }

// wordCharacters holds the letters and numbers.
var wordCharacters = sync.OnceValue(func() *characterSet {
	set := new(characterSet)
	for _, span := range append([][2]rune{{'0', '9'}, {'A', 'Z'}, {'a', 'z'}}, wordRanges...) {
		for character := span[0]; character <= span[1]; character++ {
			set[character/64] |= 1 << (character % 64)
		}
	}
	return set
})

var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
}

// CountLetters returns how many letters text has, and how many of them are of scripts written without spaces.
func CountLetters(text []byte) (letters, unspaced int) {
	for _, character := range string(text) {
		if unicode.IsLetter(character) {
			letters++
			if character > unicode.MaxLatin1 && unicode.In(character, unspacedScripts...) {
				unspaced++
			}
		}
	}
	return letters, unspaced
}
