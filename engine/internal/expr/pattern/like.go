package pattern

import (
	"bytes"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/compare"
	"lance_go/engine/internal/kernel/marks"
)

// Like is a compiled LIKE pattern.
type Like struct {
	Needles
	Regexp *Regexp  // for a pattern that has _ or ignores case
	pieces [][]byte // what lies around each %, if it needs no Regexp
}

// CompileLike compiles a pattern. An escape at its very end stands for itself.
func CompileLike(pattern string, escape rune, ignoreCase bool) (*Like, error) {
	like, escaped := &Like{pieces: [][]byte{nil}}, false
	var blanks [][2]int // the piece and the byte of each _
	for at, r := range pattern {
		_, size := utf8.DecodeRuneInString(pattern[at:])
		switch last := len(like.pieces) - 1; {
		case !escaped && r == escape && at+size < len(pattern):
			escaped = true
		case !escaped && r == '%':
			like.pieces = append(like.pieces, nil)
		case !escaped && r == '_':
			blanks = append(blanks, [2]int{last, len(like.pieces[last])})
		default:
			like.pieces[last], escaped = append(like.pieces[last], pattern[at:at+size]...), false
		}
	}
	if blanks == nil && !ignoreCase {
		like.Needles = innerNeedle(like.pieces)
		return like, nil
	}
	var err error
	like.Regexp, err = Compile(likeSource(quotePieces(like.pieces, blanks), ignoreCase))
	if err == nil {
		like.Needles = like.Regexp.Needles
	}
	return like, err
}

// MatchesLike tests a text against a pattern that is not compiled. Both are valid UTF-8. It takes time in proportion to
// the product of their lengths.
func MatchesLike(s, pattern []byte, escape rune, ignoreCase bool) bool {
	var afterAny, retry []byte // what follows the last %, and the text that it was last tried on
	for {
		want, size := utf8.DecodeRune(pattern)
		escaped := want == escape && size < len(pattern)
		if escaped {
			pattern = pattern[size:]
			want, size = utf8.DecodeRune(pattern)
		}
		switch got, gotSize := utf8.DecodeRune(s); {
		case size == 0 && gotSize == 0, want == '%' && !escaped && size == len(pattern):
			return true
		case want == '%' && !escaped:
			pattern, afterAny, retry = pattern[size:], pattern[size:], s
		case size > 0 && gotSize > 0 && (want == got || want == '_' && !escaped || ignoreCase && areCases(want, got)):
			pattern, s = pattern[size:], s[gotSize:]
		case len(retry) == 0:
			return false
		default:
			retry = skipToStart(retry, afterAny[0], escape, ignoreCase)
			pattern, s = afterAny, retry
		}
	}
}

// skipToStart drops a character, and all after it that cannot match the first byte of a pattern.
func skipToStart(s []byte, first byte, escape rune, ignoreCase bool) []byte {
	_, at := utf8.DecodeRune(s)
	switch {
	case first >= utf8.RuneSelf || first == '%' || first == '_' || rune(first) == escape:
	case ignoreCase:
		for at < len(s) && s[at]|0x20 != first|0x20 && s[at] < utf8.RuneSelf {
			at++
		}
	default:
		found := bytes.IndexByte(s[at:], first)
		if found < 0 {
			return nil
		}
		at += found
	}
	return s[at:]
}

func areCases(a, b rune) bool {
	for other := unicode.SimpleFold(a); other != a; other = unicode.SimpleFold(other) {
		if other == b {
			return true
		}
	}
	return false
}

// innerNeedle returns the longest piece between two %. One at either end is quicker to test in each row.
func innerNeedle(pieces [][]byte) Needles {
	var longest []byte
	for i := 1; i < len(pieces)-1; i++ {
		if len(pieces[i]) > len(longest) {
			longest = pieces[i]
		}
	}
	if longest == nil {
		return Needles{}
	}
	return Needles{needles: []needle{{text: longest}}, suffice: len(pieces) == 3 && len(pieces[0])+len(pieces[2]) == 0}
}

// quotePieces spells each piece as a regular expression.
func quotePieces(pieces [][]byte, blanks [][2]int) []string {
	sources := make([]string, len(pieces))
	for i, piece := range pieces {
		var source strings.Builder
		copied := 0
		for ; len(blanks) > 0 && blanks[0][0] == i; blanks = blanks[1:] {
			source.WriteString(regexp.QuoteMeta(string(piece[copied:blanks[0][1]])) + ".")
			copied = blanks[0][1]
		}
		sources[i] = source.String() + regexp.QuoteMeta(string(piece[copied:]))
	}
	return sources
}

// likeSource anchors the expression only at the ends that have no %.
func likeSource(pieces []string, ignoreCase bool) string {
	start, end := "(?s)^", "$"
	if len(pieces) > 1 && pieces[len(pieces)-1] == "" {
		end, pieces = "", pieces[:len(pieces)-1]
	}
	if len(pieces) > 1 && pieces[0] == "" {
		start, pieces = "(?s)", pieces[1:]
	}
	if ignoreCase {
		start += "(?i)"
	}
	return start + strings.Join(pieces, ".*") + end
}

// Prefix returns the text of a pattern that matches only it, or all that starts with it.
func (l *Like) Prefix() (prefix string, alone, ok bool) {
	alone = len(l.pieces) == 1
	return string(l.pieces[0]), alone, l.Regexp == nil && (alone || len(l.pieces) == 2 && len(l.pieces[1]) == 0)
}

// Keep clears the bits of the rows that do not match.
func (l *Like) Keep(texts *column.Texts, rows int, bitmap []byte) {
	if l.Regexp != nil {
		l.Regexp.Keep(texts, rows, bitmap)
		return
	}
	final := l.pieces[len(l.pieces)-1]
	for back := 1; back <= min(len(final), 3) && column.CountBits(bitmap, rows) > rows/16; back++ {
		own := marks.Range(final[len(final)-back], final[len(final)-back])
		keepByByte(texts, rows, bitmap, &own, -back)
	}
	for row := range column.SetBits(bitmap, rows) {
		if !l.Matches(texts.At(row)) {
			column.ClearBit(bitmap, row)
		}
	}
}

// Matches tests a text against a pattern that has no Regexp.
func (l *Like) Matches(s []byte) bool {
	last := len(l.pieces) - 1
	first, final := l.pieces[0], l.pieces[last]
	if last == 0 || len(s) < len(first)+len(final) {
		return last == 0 && bytes.Equal(s, first)
	}
	if len(final) > 0 && (s[len(s)-1] != final[len(final)-1] || !bytes.HasSuffix(s, final)) ||
		len(first) > 0 && (s[0] != first[0] || !bytes.HasPrefix(s, first)) {
		return false
	}
	s = s[len(first) : len(s)-len(final)]
	for _, piece := range l.pieces[1:last] {
		at := compare.Index(s, piece)
		if at < 0 {
			return false
		}
		s = s[at+len(piece):]
	}
	return true
}
