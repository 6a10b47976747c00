package analysis

import (
	_ "embed"
	"strings"
)

// stopWordLists, from tools/languages, has a line for each language and one for ICU: the name, then the words that
// pylance drops. They are compared after stemming, so some never match.
//
//go:embed stopwords.txt
var stopWordLists string

func stopWordsOf(name string) []string {
	for line := range strings.Lines(stopWordLists) {
		if words, found := strings.CutPrefix(line, name+" "); found {
			return strings.Fields(words)
		}
	}
	return nil
}

// wordSet turns away most other words by their ends and length, which is quicker than hashing them.
type wordSet struct {
	words map[string]bool
	sieve [128]uint64
}

func sieveBit[T string | []byte](word T) (at int, mask uint64) {
	if len(word) == 0 {
		return 0, 1
	}
	return int(word[0]) % 128, 1 << ((int(word[len(word)-1]) + 27*len(word)) % 64)
}

func (s *wordSet) has(word []byte) bool {
	at, mask := sieveBit(word)
	return s.sieve[at]&mask != 0 && s.words[string(word)]
}

func (o Options) stopWords() (set wordSet) {
	words := o.CustomStopWords
	switch {
	case !o.RemoveStopWords:
		return set
	case words != nil:
	case o.Tokenizer == ICU || o.Tokenizer == ICUSplit:
		words = stopWordsOf(ICU)
	default:
		words = stopWordsOf(o.Language)
	}
	set.words = make(map[string]bool, len(words))
	for _, word := range words {
		at, mask := sieveBit(word)
		set.words[word], set.sieve[at] = true, set.sieve[at]|mask
	}
	return set
}
