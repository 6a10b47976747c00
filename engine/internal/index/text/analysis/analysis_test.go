package analysis

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/errs"
)

func analyzerOf(t testing.TB, tokenizer string, change func(*Options)) *Analyzer {
	options := Defaults(tokenizer)
	if change != nil {
		change(&options)
	}
	analyzer, err := New(options)
	require.NoError(t, err)
	return analyzer
}

// The expectations are what lance.tokenize gives. The Python tests compare on far more words.
func TestTokens(t *testing.T) {
	for _, c := range []struct {
		tokenizer, text, want string
		change                func(*Options)
	}{
		{Simple, "the Cats and Dogs", "[{cat 0} {dog 2}]", nil},
		{Simple, "added university organization internal", "[{add 0} {universiti 1} {organiz 2} {internal 3}]", nil},
		{Simple, "wills very thé Straße", "[{veri 0} {the 1} {strasse 2}]", nil},
		{Simple, "x_y " + strings.Repeat("é", 20) + " z", "[{x 0} {y 1} {z 3}]", nil},
		{Simple, "éing aéed éies", "[{éing 0} {aée 1} {éie 2}]", func(o *Options) { o.ASCIIFolding = false }},
		{Simple, "the dogs cats", "[{the 0} {cat 2}]", func(o *Options) { o.CustomStopWords = []string{"dog", "cats"} }},
		{Whitespace, "Dog's 'bones' x\vz", "[{dog 0} {bone 1} {x\vz 2}]", nil},
		{"", "also 请升级kernels", "[{also 0} {请 1} {升级 2} {kernel 3}]", nil},
		{ICU, "also foo_bar 我们的索引", "[{foo_bar 0} {索引 3}]", nil},
		{Simple, "les châteaux", "[{chateau 0}]", func(o *Options) { o.Language = "French" }},
		{Code, "a getURL", "[{a 0} {geturl 1} {get 1} {url 2}]", func(o *Options) { o.SplitIdentifiers = true }},
		{Raw, "The Dogs", "[{the dog 0}]", nil},
		{NGram, "Ab,缓存", "[{ab, 0} {b,缓 0} {,缓存 0}]", nil},
		{NGram, "abcde", "[{ab 0} {abc 0}]", func(o *Options) { o.MinNGram, o.PrefixOnly = 2, true }},
	} {
		var got []string
		for _, token := range analyzerOf(t, c.tokenizer, c.change).Tokens(c.text) {
			got = append(got, fmt.Sprintf("{%s %d}", token.Text, token.Position))
		}
		require.Equal(t, c.want, fmt.Sprint(got), c.text)
	}
}

func TestWhatIsLackingIsRefusedByName(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Options)
		kind   errs.Kind
	}{
		"lindera/ipadic":   {func(o *Options) { o.Tokenizer = "lindera/ipadic" }, errs.Unsupported},
		"jieba/../x":       {func(o *Options) { o.Tokenizer = "jieba/../x" }, errs.Invalid},
		"nonsense":         {func(o *Options) { o.Tokenizer = "nonsense" }, errs.Invalid},
		"Chinese":          {func(o *Options) { o.Language = "Chinese" }, errs.Invalid},
		"min_ngram_length": {func(o *Options) { o.Tokenizer, o.MinNGram = NGram, 4 }, errs.Invalid},
	} {
		options := Defaults(Simple)
		c.change(&options)
		_, err := New(options)
		require.ErrorIs(t, err, c.kind)
		require.ErrorContains(t, err, name)
	}
}

func splitByCharacter(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return !wordCharacters().has(c) })
}

func verbatim(t testing.TB, tokenizer string) *Analyzer {
	return analyzerOf(t, tokenizer, func(o *Options) { *o = Options{Tokenizer: tokenizer, Language: english} })
}

func textsOf(tokens []Token) []string {
	texts := []string{}
	for _, token := range tokens {
		texts = append(texts, token.Text)
	}
	return texts
}

func requireEncodesAsTokens(t *testing.T, analyzer *Analyzer, texts ...string) {
	var tokens []string
	encoder := analyzer.NewEncoder(func(token []byte) uint32 {
		tokens = append(tokens, string(token))
		return uint32(len(tokens) - 1)
	})
	defer encoder.Close()
	for _, text := range texts {
		var want, got []string
		for _, token := range analyzer.Tokens(text) {
			want = append(want, token.Text)
		}
		for _, number := range encoder.Encode(nil, []byte(text)) {
			if number != Dropped {
				got = append(got, tokens[number])
			}
		}
		require.Equal(t, want, got)
	}
}

func TestEncoderSurvivesFillingItsCaches(t *testing.T) {
	var text []byte
	for i := range maxShortSlots/2 + 10 {
		text = fmt.Appendf(text, "%x %014d ", i, i/2)
	}
	requireEncodesAsTokens(t, verbatim(t, Simple), string(text), string(text[:1000]))
}

func FuzzAnalysis(f *testing.F) {
	for shift := range 70 {
		f.Add(strings.Repeat("a", shift) + "𝐀缓é,é@[`{/: the İt's \x00\x00 " + strings.Repeat("running ", shift%9) + "x")
	}
	f.Add("请先升级kernel再重启系统 and then some plain words, 3.5 of them, go by \u0301x ภาษาไทยง่าย 𠮷野家です")
	f.Add("\xff\xe7\xbcing 'ies")
	f.Fuzz(func(t *testing.T, text string) {
		require.Equal(t, splitByCharacter(text), textsOf(verbatim(t, Simple).Tokens(text)))
		pieces := strings.Join(textsOf(verbatim(t, ICU).Tokens(text)), " ")
		require.Equal(t, splitByCharacter(pieces), textsOf(verbatim(t, ICUSplit).Tokens(text)))
		for _, language := range languages {
			analyzerOf(t, Whitespace, func(o *Options) { o.Language = language }).Tokens(text)
		}
		for _, tokenizer := range []string{Simple, Whitespace, Raw, NGram, ICU, ICUSplit, Code} {
			if analyzer := analyzerOf(t, tokenizer, nil); utf8.ValidString(text) {
				requireEncodesAsTokens(t, analyzer, text, text)
			} else {
				analyzer.Tokens(text)
			}
		}
	})
}
