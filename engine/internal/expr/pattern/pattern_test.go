package pattern

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/mem/memtest"
)

func TestMain(m *testing.M) { memtest.Main(m) }

var atoms = strings.Fields(`a b ab s k K sa é 中 . \w \d \s [ab] [^a] [Ss] [a-zé] \pL \b \B ^ $ \A \z \n () - 1 ſ`)

func randomRegexp(random *rand.Rand, depth int) string {
	if depth == 0 {
		return atoms[random.IntN(len(atoms))]
	}
	forms := strings.Fields(`# ## ## ### #|# (#) (#)(#) (#|#) (?:#)* (#)+ (#)? (?:#)*? (?:#)+? (#){2} (?:#){0,2} (?i:#) (?m:#) (?s:#)`)
	form := forms[random.IntN(len(forms))]
	for range strings.Count(form, "#") {
		form = strings.Replace(form, "#", randomRegexp(random, depth-1), 1)
	}
	return form
}

func randomTexts(random *rand.Rand, rows int, ascii bool) (arrow.Array, *column.Texts) {
	pieces := []string{"a", "b", "ab", "A", "s", "S", "k", "K", " ", "\n", "é", "É", "中", "1", "-", "\xff", "ſ",
		"\u212A"}
	pieces = pieces[:len(pieces)-2*random.IntN(2)]
	if ascii {
		pieces = slices.DeleteFunc(pieces, func(piece string) bool { return piece[0] >= 0x80 })
	}
	out := column.NewStringBuilder(arrow.BinaryTypes.Binary, rows)
	for range rows {
		var text []byte
		for range random.IntN(9) {
			text = append(text, pieces[random.IntN(len(pieces))]...)
		}
		out.Append(text)
	}
	a, _ := out.Array()
	return a, column.TextsOf(a)
}

func allMatches(m *Matcher, text []byte) (found [][]int) {
	m.Each(text, true, func(spans []int) bool { found = append(found, slices.Clone(spans)); return true })
	return found
}

func TestResultsAreThoseOfRegexp(t *testing.T) {
	const rows = 40
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		source, flag := randomRegexp(random, random.IntN(4)), []string{"", ASCIIFlag}[random.IntN(2)]
		re, err := Compile(flag + source)
		require.NoError(t, err)
		if flag == "" { // These are enough for the texts here.
			source = strings.NewReplacer(`\w`, `[\pL\d_]`).Replace(source)
		}
		want := regexp.MustCompile(source)
		a, texts := randomTexts(random, rows, flag == "" && strings.Contains(strings.ToLower(source), `\b`))
		m, possible := re.Matcher(), column.NewBitmap(nil, 0, rows)
		allMatch := re.Narrow(texts, rows, possible)
		for row := range rows {
			text := texts.At(row)
			matches, marked, all := want.Match(text), column.Bit(possible, row), want.FindAllSubmatchIndex(text, -1)
			if m.Matches(text) != matches || matches && !marked || allMatch && marked && !matches ||
				!slices.EqualFunc(all, allMatches(m, text), slices.Equal) {
				t.Fatalf("%q in %q: %v, not %v", source, text, allMatches(m, text), all)
			}
			if matches && want.NumSubexp() > 0 {
				spans := slices.Repeat([]int{-1}, len(all[0]))
				m.groups.findInStep(text, all[0][0], all[0][1], spans)
				require.Equal(t, all[0][2:], spans[2:], "%q in %q", source, text)
			}
		}
		if re.Search() != nil {
			checkSearch(t, re.Search(), want, texts, rows, random)
		}
		mem.Free(possible)
		a.Release()
	}
}

func checkSearch(t *testing.T, s Search, want *regexp.Regexp, texts *column.Texts, rows int, random *rand.Rand) {
	wanted := make([]byte, column.BitmapBytes(rows))
	for i := range wanted {
		wanted[i] = byte(random.Uint32() | random.Uint32() | random.Uint32())
	}
	require.NoError(t, s(texts, rows, wanted, func(h *Hits) error {
		for i, start := range h.Starts[:h.Rows()] {
			var found, all [][]int
			for hit := h.Before[i]; hit < h.Before[i+1]; hit++ {
				found = append(found, []int{int(h.Begins[hit] - start), int(h.Ends[hit] - start)})
			}
			if column.Bit(wanted, h.First+i) {
				all = want.FindAllIndex(texts.At(h.First+i), -1)
			}
			if !slices.EqualFunc(all, found, slices.Equal) {
				t.Fatalf("%q in %q: %v, not %v", want, texts.At(h.First+i), found, all)
			}
		}
		return nil
	}))
}

func TestSearchesOfManyRows(t *testing.T) {
	const rows = 3000
	random := rand.New(rand.NewPCG(7, 8))
	for _, source := range strings.Fields(`a aa aba abab aab- 中 中é a+ [ab]+ [^a] [^a]+ [中é]+ [中a] (?i)k (?i)s+`) {
		re, err := Compile(source)
		require.NoError(t, err)
		a, texts := randomTexts(random, rows, false)
		checkSearch(t, re.Search(), regexp.MustCompile(source), texts, rows, random)
		a.Release()
	}
}

func TestClassesKnowUnicode(t *testing.T) {
	for source, want := range map[string]string{
		`\w+`: "中é_1２", `\W+`: "，", `\d+`: "1２", `\s+`: "\u3000", `[^\W\d_]+`: "中é", `[]\s-]\S`: "\u3000x",
		`\b.\B`: "中", `.\b`: "，", `\w\b`: "２", `(?i)[[:punct:]\d]+`: "_1２", `\Q\w\E|[\\w]+`: `\w`,
		`(?-u)\w+`: "_1", `(?-u)\b.`: "_",
	} {
		re, err := Compile(source)
		require.NoError(t, err)
		text := []byte("，中é_1２\u3000x\\w")
		spans := allMatches(re.Matcher(), text)[0]
		require.Equal(t, want, string(text[spans[0]:spans[1]]), source)
	}
	_, err := Compile(strings.Repeat(`\w`, mostClasses+1))
	require.ErrorContains(t, err, "may have 1000")
}

func TestManyStatesAndLongMatches(t *testing.T) {
	random, text := rand.New(rand.NewPCG(3, 4)), make([]byte, 200_000)
	for i := range text {
		text[i] = "ab"[random.IntN(2)]
	}
	const source = `([ab]*)a([ab]{20})`
	re, err := Compile(source)
	require.NoError(t, err)
	m := re.Matcher()
	require.Equal(t, regexp.MustCompile(source).FindAllSubmatchIndex(text, -1), allMatches(m, text))
	require.Less(t, len(m.forward.moves), mostWords)
}

func TestLikeIsItsRegexp(t *testing.T) {
	const rows = 40
	random, pieces := rand.New(rand.NewPCG(5, 6)), strings.Fields(`% % % _ a b ab s K é 中 - \- \%`)
	for range 2000 {
		source, ignoreCase := "", random.IntN(3) == 0
		for range random.IntN(5) {
			source += pieces[random.IntN(len(pieces))]
		}
		flags := map[bool]string{false: "(?s)^", true: "(?is)^"}[ignoreCase]
		want := regexp.MustCompile(flags + strings.NewReplacer("%", ".*", "_", ".", `\%`, "%").Replace(source) + "$")
		like, err := CompileLike(source, '\\', ignoreCase)
		require.NoError(t, err)
		a, texts := randomTexts(random, rows, false)
		possible := column.NewBitmap(nil, 0, rows)
		if !like.Narrow(texts, rows, possible) {
			like.Keep(texts, rows, possible)
		}
		for row := range rows {
			text := texts.At(row)
			if want.Match(text) != column.Bit(possible, row) ||
				utf8.Valid(text) && want.Match(text) != MatchesLike(text, []byte(source), '\\', ignoreCase) {
				t.Fatalf("%q LIKE %q, ignoring case: %v", text, source, ignoreCase)
			}
		}
		mem.Free(possible)
		a.Release()
	}
}

// On ASCII but for the vertical tab, Unicode's classes are Go's.
func FuzzRegexp(f *testing.F) {
	f.Add(`^(\w+)[]\s-]\Q\d\E?([^\W\d][[:digit:]])*\b`, `ab \dc1d2`)
	f.Add(`(?i)(?:(a)|[\D\\])+?$`, `xA\`)
	f.Fuzz(func(t *testing.T, source, text string) {
		want, err := regexp.Compile(source)
		if err != nil || len(source) > 100 || len(text) > 1000 {
			return
		}
		if strings.ContainsFunc(source+text, func(r rune) bool { return r >= 0x80 || r == '\v' }) {
			source = ASCIIFlag + source
		}
		re, err := Compile(source)
		if err != nil { // The repeats of a large class may be too large.
			return
		}
		require.Equal(t, want.MatchString(text), re.Matcher().Matches([]byte(text)))
		require.Equal(t, want.FindAllStringSubmatchIndex(text, -1), allMatches(re.Matcher(), []byte(text)))
	})
}
