// Package analysis turns text into the tokens that a text index holds. It must give exactly pylance's
// tokens, or the two libraries would miss each other's words.
//
// A tokenizer cuts text into words. Each word is then dropped if too long, lower-cased, stemmed,
// dropped if a stop word, and folded to ASCII, in that order.
package analysis

import (
	"math"
	"sync"

	"lance_go/engine/internal/index/text/analysis/jieba"
	"lance_go/engine/internal/index/text/analysis/snowball"
)

// Analyzer is immutable, and safe from many goroutines.
type Analyzer struct {
	options    Options
	splitter   func(*Analyzer, *words, []byte)
	dictionary *jieba.Dictionary
	tooLong    int
	stemmer    *snowball.Stemmer // nil for English
	stopWords  wordSet
}

// Default returns the analyzer of an index without options.
var Default = sync.OnceValues(func() (*Analyzer, error) { return New(Defaults("")) })

var stemmers = func() map[string]func() (*snowball.Stemmer, error) {
	byLanguage := map[string]func() (*snowball.Stemmer, error){}
	for _, language := range languages {
		byLanguage[language] = sync.OnceValues(func() (*snowball.Stemmer, error) { return snowball.Load(language) })
	}
	return byLanguage
}()

// New checks options. What Lance has and this package lacks is errs.Unsupported.
func New(options Options) (a *Analyzer, err error) {
	options = options.Resolved()
	if err := options.check(); err != nil {
		return nil, err
	}
	a = &Analyzer{options: options, splitter: splitters[options.Tokenizer], tooLong: math.MaxInt}
	a.stopWords = options.stopWords()
	if options.MaxTokenLength != nil {
		a.tooLong = *options.MaxTokenLength
	}
	if a.splitter == nil {
		a.splitter = splitJieba
		if a.dictionary, err = loadDictionary(options.Tokenizer); err != nil {
			return nil, err
		}
	}
	if options.Stem && options.Language != english {
		if a.stemmer, err = stemmers[options.Language](); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// ForFuzzyWords returns an analyzer that cuts and folds words likewise, but neither stems nor drops any: what is
// misspelt has no reliable stem.
func (a *Analyzer) ForFuzzyWords() *Analyzer {
	folding := *a
	folding.options.Stem, folding.stopWords, folding.tooLong = false, wordSet{}, math.MaxInt
	return &folding
}

// CutsNGrams reports whether the tokens are n-grams, which all have one position.
func (a *Analyzer) CutsNGrams() bool { return a.options.Tokenizer == NGram }

// Token is a word that the filters kept.
type Token struct {
	Text string
	// Position counts words, dropped ones too, from the first one kept. For jieba it counts characters. Tokens at
	// one position are alternatives: a compound and its first part.
	Position uint32
	// Start and End are where the word lies, in bytes.
	Start, End uint32
}

// Tokens analyses a text of under 4 GiB. An Encoder is faster for many texts.
func (a *Analyzer) Tokens(text string) []Token {
	source := []byte(text)
	var found words
	a.split(&found, source)
	tokens := make([]Token, 0, found.len())
	var buffers filterBuffers
	first := uint32(math.MaxUint32)
	for i := range found.len() {
		start, end := found.bounds[2*i], found.bounds[2*i+1]
		token, kept := a.filter(source[start:end], &buffers)
		if !kept {
			continue
		}
		position := uint32(i)
		if len(found.positions) > 0 {
			position = found.positions[i]
		} else if a.CutsNGrams() {
			position = 0
		}
		tokens, first = append(tokens, Token{string(token), position, start, end}), min(first, position)
	}
	for i := range tokens {
		tokens[i].Position -= first
	}
	return tokens
}

type filterBuffers struct {
	lowered, stemmed, folded []byte
	stemming                 snowball.State
}

// filter returns a word's token, which is valid until the next call.
func (a *Analyzer) filter(word []byte, buffers *filterBuffers) (token []byte, kept bool) {
	if len(word) >= a.tooLong {
		return nil, false
	}
	if a.options.LowerCase {
		buffers.lowered = appendLowerCase(buffers.lowered[:0], word)
		word = buffers.lowered
	}
	if a.options.Stem {
		word = a.stem(word, buffers)
	}
	if a.stopWords.has(word) {
		return nil, false
	}
	if a.options.ASCIIFolding && !isASCII(word) {
		buffers.folded = appendReplaced(buffers.folded[:0], word, foldings)
		word = buffers.folded
	}
	return word, true
}

func (a *Analyzer) stem(word []byte, buffers *filterBuffers) []byte {
	switch {
	case a.stemmer != nil:
		buffers.stemmed = a.stemmer.Append(buffers.stemmed[:0], word, &buffers.stemming)
	case hasASCII(word):
		buffers.stemmed = stemEnglish(buffers.stemmed, word)
	default:
		return word
	}
	return buffers.stemmed
}
