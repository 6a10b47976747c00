// Package icu finds word breaks where ICU4X 2.2 does: by Unicode's rules, and by the longest word in a dictionary
// for Chinese, Japanese, Thai, Lao, Khmer and Burmese. ICU4X departs from Unicode's text in places, and pylance's
// tokens with it, so this runs on its own tables, from tools/languages. They are read in place, and cost no
// memory until they are used.
package icu

import (
	_ "embed"
	"sync/atomic"
	"unicode/utf16"
)

var (
	//go:embed data/word.rules
	wordTable string
	//go:embed data/grapheme.rules
	graphemeTable string
	//go:embed data/chinese_japanese.trie
	chineseJapanese trie
	//go:embed data/thai.trie
	thai trie
	//go:embed data/lao.trie
	lao trie
	//go:embed data/khmer.trie
	khmer trie
	//go:embed data/burmese.trie
	burmese trie

	wordRules, graphemeRules = rulesOf(wordTable), rulesOf(graphemeTable)
)

// AppendBreaks appends one or more of the breaks that follow at, which is 0 or a break before the text's end.
func AppendBreaks(breaks []uint32, text []byte, at int) []uint32 {
	start, needsDictionary := wordRules.nextBreak(text, at)
	if !needsDictionary {
		return append(breaks, uint32(start))
	}
	return appendUnspaced(breaks, text, start)
}

// AppendManyBreaks is AppendBreaks for a caller that wants them all.
func AppendManyBreaks(breaks []uint32, text []byte, at int) []uint32 {
	const enough = 256
	for at < len(text) && len(breaks) < enough {
		start, needsDictionary := wordRules.nextBreak(text, at)
		if needsDictionary {
			breaks = appendUnspaced(breaks, text, start)
		} else {
			breaks = append(breaks, uint32(start))
		}
		at = int(breaks[len(breaks)-1])
	}
	return breaks
}

// appendUnspaced cuts the characters from start on that need a dictionary.
func appendUnspaced(breaks []uint32, text []byte, start int) []uint32 {
	var words *trie
	end := start
	for end < len(text) {
		character, size := Decode(text, end)
		if wordRules.classOf(character) != wordRules.unspaced {
			break
		}
		if next := dictionaryOf(character); next != words {
			breaks = appendWords(breaks, words, text[:end], start)
			words, start = next, end
		}
		end += size
	}
	return appendWords(breaks, words, text[:end], start)
}

var scripts = [...]struct {
	first, last rune
	words       *trie
}{
	{0x4E00, 0x9FFF, &chineseJapanese}, {0x3040, 0x30FF, &chineseJapanese}, {0x0E01, 0x0E7F, &thai},
	{0x0E80, 0x0EFF, &lao}, {0x1000, 0x109F, &burmese}, {0xA9E0, 0xA9FF, &burmese}, {0xAA60, 0xAA7F, &burmese},
	{0x1780, 0x17FF, &khmer}, {0x19E0, 0x19FF, &khmer}, {0x2E80, 0x2FDF, &chineseJapanese},
	{0x31F0, 0x31FF, &chineseJapanese}, {0x32D0, 0x32FE, &chineseJapanese}, {0x3400, 0x4DBF, &chineseJapanese},
	{0xF900, 0xFAFF, &chineseJapanese}, {0xFF66, 0xFF9D, &chineseJapanese}, {0x16FE2, 0x16FE3, &chineseJapanese},
	{0x16FF0, 0x16FF1, &chineseJapanese}, {0x1AFF0, 0x1B16F, &chineseJapanese}, {0x1F200, 0x1F200, &chineseJapanese},
	{0x20000, 0x2FA1F, &chineseJapanese}, {0x30000, 0x3134F, &chineseJapanese},
}

// dictionaryOf returns nil for a script that has none.
func dictionaryOf(character rune) *trie {
	for i := range scripts {
		if scripts[i].first <= character && character <= scripts[i].last {
			return scripts[i].words
		}
	}
	return nil
}

// appendWords cuts the text from start on, which is in one script, by the longest match.
//
// Three oddities are ICU4X's. Where no word matches, the piece takes in the character that failed. If the text ends
// inside a longer word, the rest after the shorter one gets no break here. And the search for the end of a grapheme
// cluster never goes back, though that for words does.
func appendWords(breaks []uint32, words *trie, text []byte, start int) []uint32 {
	switch {
	case start == len(text):
		return breaks
	case words == nil:
		return append(breaks, uint32(len(text)))
	}
	clusters := start
	var reached place
	longest, clusterEnd := 0, 0
	for at := start; at < len(text); {
		character, size := Decode(text, at)
		at += size
		var found outcome
		reached, found = words.stepCharacter(reached, character)
		switch found {
		case prefix:
			continue
		case word:
			for words != &chineseJapanese && clusterEnd < at { // There each character is a cluster.
				if clusters < len(text) {
					clusters, _ = graphemeRules.nextBreak(text, clusters)
				}
				clusterEnd = clusters
			}
			if clusterEnd <= at {
				longest = at
			}
			continue
		case nothing:
			if longest > 0 {
				at = longest
			}
		case lastWord:
		}
		breaks, start, reached, longest, clusterEnd = append(breaks, uint32(at)), at, place{}, 0, 0
	}
	switch {
	case longest > 0:
		return append(breaks, uint32(longest))
	case start < len(text):
		return append(breaks, uint32(len(text)))
	}
	return breaks
}

// steps remembers some of those taken in the Chinese and Japanese trie, whose first branches have thousands of edges.
//
//	| 20 bits: from | 16: character | 20: to | 5: what is left of its run | 2: outcome | 1 |
var steps [1 << 16]atomic.Uint64

func (t *trie) stepCharacter(from place, character rune) (place, outcome) {
	switch {
	case character >= 1<<16:
		high, low := utf16.EncodeRune(character)
		if next, found := t.step(from, int(high)); found != nothing {
			return t.step(next, int(low))
		}
		return from, nothing
	case from.leftOfRun != 0 || t != &chineseJapanese:
		return t.step(from, int(character))
	}
	key := uint64(from.at)<<16 | uint64(character)
	slot := &steps[uint16(from.at*40503)^uint16(character)]
	known := slot.Load()
	if known>>28 != key || known == 0 {
		next, found := t.step(from, int(character))
		known = key<<28 | uint64(next.at)<<8 | uint64(next.leftOfRun)<<3 | uint64(found)<<1 | 1
		slot.Store(known)
	}
	return place{int(known >> 8 & (1<<20 - 1)), int(known >> 3 & 31)}, outcome(known >> 1 & 3)
}
