package pattern

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"lance_go/engine/internal/errs"
)

// Go's \d, \s, \w and \b know only ASCII. This file gives them Unicode's meaning (UTS #18, annex C), as in pylance.

// ASCIIFlag at the start of an expression keeps those four to ASCII, as they are in pyarrow.
const ASCIIFlag = "(?-u)"

// mostClasses bounds the time to parse, since a class has up to 800 ranges.
const mostClasses = 1000

// wordRanges has the first and the last character of each range of \w.
var wordRanges = sync.OnceValue(func() []rune {
	return rangesOf(unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc, unicode.Other_Alphabetic,
		unicode.Join_Control)
})

func rangesOf(tables ...*unicode.RangeTable) (merged []rune) {
	var all [][2]rune
	add := func(first, last, stride rune) {
		for ; stride > 1 && first < last; first += stride {
			all = append(all, [2]rune{first, first})
		}
		all = append(all, [2]rune{first, last})
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	slices.SortFunc(all, func(a, b [2]rune) int { return int(a[0] - b[0]) })
	for _, r := range all {
		if last := len(merged) - 1; last > 0 && r[0] <= merged[last]+1 {
			merged[last] = max(merged[last], r[1])
		} else {
			merged = append(merged, r[0], r[1])
		}
	}
	return merged
}

func inRanges(ranges []rune, r rune) bool {
	at, found := slices.BinarySearch(ranges, r)
	return found || at%2 == 1
}

// classSources spells what goes between brackets for the letter of each class.
var classSources = sync.OnceValue(func() map[byte]string {
	sources := map[byte]string{}
	for letter, ranges := range map[byte][]rune{
		'd': rangesOf(unicode.Nd), 's': rangesOf(unicode.White_Space), 'w': wordRanges(),
	} {
		var members, others []byte
		var next rune
		for span := range slices.Chunk(ranges, 2) {
			members = appendRange(members, span[0], span[1])
			others, next = appendRange(others, next, span[0]-1), span[1]+1
		}
		sources[letter], sources[letter-'a'+'A'] = string(members), string(appendRange(others, next, unicode.MaxRune))
	}
	return sources
})

// appendRange escapes only what it must, since an escape is slow to parse.
func appendRange(source []byte, first, last rune) []byte {
	if first < utf8.RuneSelf || !utf8.ValidRune(first) || !utf8.ValidRune(last) {
		return fmt.Appendf(source, `\x{%x}-\x{%x}`, first, last)
	}
	return fmt.Appendf(source, "%c-%c", first, last)
}

// withUnicodeClasses spells out the classes of a valid expression.
func withUnicodeClasses(source string) (string, error) {
	var out strings.Builder
	inBrackets, classes := false, 0
	for rest := source; rest != ""; {
		size := 1
		switch {
		case len(rest) > 1 && rest[0] == '\\' && strings.IndexByte("dswDSW", rest[1]) >= 0:
			classes++
			if classes > mostClasses {
				return "", errs.Invalid.Errorf(`a regular expression may have %d of \d, \s and \w`, mostClasses)
			}
			if inBrackets {
				out.WriteString(classSources()[rest[1]])
			} else { // These have all their cases, and it takes milliseconds to find that out.
				out.WriteString("(?-i:[" + classSources()[rest[1]] + "])")
			}
			rest = rest[2:]
			continue
		case strings.HasPrefix(rest, `\Q`):
			quoted, _, _ := strings.Cut(rest, `\E`)
			size = len(quoted)
		case rest[0] == '\\':
			size = 2
		case rest[0] == '[' && !inBrackets: // A bracket that comes first is a member.
			inBrackets, size = true, len(rest)-len(strings.TrimPrefix(strings.TrimPrefix(rest[1:], "^"), "]"))
		case strings.HasPrefix(rest, "[:"):
			if end := strings.Index(rest[2:], ":]"); end >= 0 {
				size = end + 4
			}
		case rest[0] == ']':
			inBrackets = false
		}
		size = min(size, len(rest))
		out.WriteString(rest[:size])
		rest = rest[size:]
	}
	return out.String(), nil
}

// Parse takes Go's syntax, after perhaps ASCIIFlag.
func Parse(source string) (*syntax.Regexp, error) {
	source, ascii := strings.CutPrefix(source, ASCIIFlag)
	tree, err := syntax.Parse(source, syntax.Perl)
	if err == nil && !ascii {
		var spelled string
		spelled, err = withUnicodeClasses(source)
		if err == nil && spelled != source {
			tree, err = syntax.Parse(spelled, syntax.Perl)
		}
	}
	if err != nil {
		return nil, errs.Invalid.Errorf("%.300s", err.Error())
	}
	return tree, nil
}
