package function

import (
	"bytes"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/marks"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

func init() {
	define("lower", plain(text, lowerCase.run, 0, text))
	define("upper", plain(text, upperCase.run, 0, text))
	define("initcap", plain(text, capitalize, 0, text))
	// pyarrow maps each character to one other.
	define("simple lower", plain(text, newCaseChange('A', func() caser { return strings.ToLower }).run, 0, text))
	define("simple upper", plain(text, newCaseChange('a', func() caser { return simpleUpper }).run, 0, text))
}

var (
	lowerCase = newCaseChange('A', func() caser { return cases.Lower(language.Und).String })
	upperCase = newCaseChange('a', func() caser { return cases.Upper(language.Und).String })
)

type caser = func(string) string

func simpleUpper(s string) string { return strings.ToUpper(strings.ReplaceAll(s, "ß", "ẞ")) }

// caseChange changes ASCII by arithmetic, and other characters by a table that it makes from a caser on first use.
type caseChange struct {
	first    byte // of the ASCII letters that change
	newCaser func() caser
	table    func() *caseTable
}

type caseTable struct {
	leads   marks.Set // the bytes that start a character that changes, beyond ASCII
	numbers []uint16  // for each character, its place among the changed, or 0
	changed []string
	sigma   bool // a capital sigma has another form at the end of a word
}

func newCaseChange(first byte, newCaser func() caser) *caseChange {
	return &caseChange{first, newCaser, sync.OnceValue(func() *caseTable {
		change := newCaser()
		t := &caseTable{changed: []string{""}, sigma: change("AΣ") == "aς"}
		t.numbers = make([]uint16, unicode.CaseRanges[len(unicode.CaseRanges)-1].Hi+1)
		for r := rune(utf8.RuneSelf); int(r) < len(t.numbers); r++ {
			if !unicode.IsLower(r) && unicode.SimpleFold(r) == r && unicode.ToLower(r) == r {
				continue
			}
			if own := string(r); change(own) != own {
				t.leads.Add(own[0], own[0])
				t.numbers[r], t.changed = uint16(len(t.changed)), append(t.changed, change(own))
			}
		}
		return t
	})}
}

func (cc *caseChange) run(c *Call) (arrow.Array, error) {
	s := c.bytes(0, "")
	all := s.All()
	flipped := mem.Alloc(len(all))
	if runes.FlipCase(flipped, all, cc.first) || cc.table().changeInPlace(flipped) {
		out := c.parts(s.Offsets())
		out.Bytes = flipped
		return out.Array(), nil
	}
	defer mem.Free(flipped)
	runes.FlipCase(flipped, all, cc.first)
	table, first, change := cc.table(), s.Start(0), cc.newCaser()
	return texts(c, func(out []byte, row int) ([]byte, error) {
		value := flipped[s.Start(row)-first : s.Start(row+1)-first]
		if table.sigma && bytes.Contains(value, []byte("Σ")) {
			return append(out, change(string(value))...), nil
		}
		return table.append(out, value), nil
	})
}

// changeOf returns what the first character becomes, or nothing if it stays.
func (t *caseTable) changeOf(s []byte) (changed string, size int) {
	r, size := utf8.DecodeRune(s)
	if int(r) >= len(t.numbers) {
		return "", size
	}
	return t.changed[t.numbers[r]], size
}

// next returns the first place from `at` on where a character beyond ASCII may change, or the end.
func (t *caseTable) next(s []byte, at int) int {
	for near := min(at+4, len(s)); at < near; at++ {
		if t.leads.Bit(s[at]) != 0 {
			return at
		}
	}
	return at + t.leads.Index(s[at:])
}

// changeInPlace changes all characters but ASCII. It gives up at one whose size changes, or that depends on others.
func (t *caseTable) changeInPlace(s []byte) bool {
	for at := t.next(s, 0); at < len(s); {
		changed, size := t.changeOf(s[at:])
		if changed != "" && (len(changed) != size || t.sigma && string(s[at:at+size]) == "Σ") {
			return false
		}
		copy(s[at:], changed)
		at = t.next(s, at+size)
	}
	return true
}

// append changes all characters but ASCII.
func (t *caseTable) append(out, s []byte) []byte {
	copied := 0
	for at := t.next(s, 0); at < len(s); at = t.next(s, at+1) {
		if changed, size := t.changeOf(s[at:]); changed != "" {
			if at > copied {
				out = append(out, s[copied:at]...)
			}
			out, copied = append(out, changed...), at+size
		}
	}
	return append(out, s[copied:]...)
}

// capitalize puts the first letter of each word in upper case, and the others in lower case.
func capitalize(c *Call) (arrow.Array, error) {
	s := c.bytes(0, "")
	if runes.IsASCII(s.All()) {
		return capitalizeASCII(c, s), nil
	}
	return texts(c, func(out []byte, row int) ([]byte, error) {
		inWord := false
		for rest := s.At(row); len(rest) > 0; {
			if b := rest[0]; b < utf8.RuneSelf {
				letter := bit(b|0x20-'a' < 26) * 0x20
				out, rest = append(out, b&^letter|letter*bit(inWord)), rest[1:]
				inWord = letter|bit(b-'0' < 10) != 0
				continue
			}
			table := upperCase.table
			if inWord {
				table = lowerCase.table
			}
			r, size := utf8.DecodeRune(rest)
			out, rest, inWord = table().append(out, rest[:size]), rest[size:], isAlphanumeric(r)
		}
		return out, nil
	})
}

// capitalizeASCII treats the rows as one text, and then mends the first letter of each.
func capitalizeASCII(c *Call, s *column.Texts) arrow.Array {
	var lower, upper, breaks [256]byte // The last has the bit of the case for a byte that ends a word.
	for b := range byte(utf8.RuneSelf) {
		letter := bit(b|0x20-'a' < 26) * 0x20
		lower[b], upper[b], breaks[b] = b|letter, b&^letter, 0x20*bit(!isAlphanumeric(rune(b)))
	}
	out, all, first := c.parts(s.Offsets()), s.All(), s.Start(0)
	out.Bytes = mem.Alloc(len(all))
	changed, starts := out.Bytes[:len(all)], byte(0)
	for i, b := range all {
		changed[i], starts = lower[b]&(upper[b]|^starts), breaks[b]
	}
	for row := range c.Rows {
		if at := s.Start(row) - first; at < len(all) {
			changed[at] = upper[all[at]]
		}
	}
	return out.Array()
}

// isAlphanumeric includes the vowel signs of many scripts, which are alphabetic but not letters.
func isAlphanumeric(r rune) bool {
	if r < utf8.RuneSelf {
		return uint32(r|0x20-'a') < 26 || uint32(r-'0') < 10
	}
	return unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.Is(unicode.Other_Alphabetic, r)
}
