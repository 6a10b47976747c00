package snowball

import (
	"strings"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/arabic"
	"github.com/blevesearch/snowballstem/portuguese"
	"github.com/blevesearch/snowballstem/russian"
	"github.com/blevesearch/snowballstem/tamil"
	"github.com/blevesearch/snowballstem/turkish"
)

// moduleStemmer is one from snowballstem, which predates Snowball 3.
type moduleStemmer struct {
	stem    func(*snowballstem.Env) bool
	prepare func(word string) string // if not nil, the first step that Snowball has added since
}

// moduleStemmers has the languages whose other rules have not changed.
var moduleStemmers = map[string]moduleStemmer{
	"Arabic":     {stem: arabic.Stem},
	"Portuguese": {stem: portuguese.Stem},
	"Russian":    {russian.Stem, func(word string) string { return strings.ReplaceAll(word, "ё", "е") }},
	"Tamil":      {stem: tamil.Stem},
	"Turkish":    {turkish.Stem, withoutNameSuffix},
}

// withoutNameSuffix cuts a Turkish word at an apostrophe that follows two letters or more, as in Türkiye'dir.
func withoutNameSuffix(word string) string {
	word = strings.TrimLeft(word, "'")
	_, first := utf8.DecodeRuneInString(word)
	_, second := utf8.DecodeRuneInString(word[first:])
	if at := strings.IndexByte(word[first+second:], '\''); at >= 0 {
		return word[:first+second+at]
	}
	return word
}

func (m moduleStemmer) appendStem(out []byte, word string, env *snowballstem.Env) []byte {
	if m.prepare != nil {
		word = m.prepare(word)
	}
	env.SetCurrent(word)
	m.stem(env)
	return append(out, env.Current()...)
}
