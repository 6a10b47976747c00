package function

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/expr/pattern"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

func init() {
	define("like", resolveLike(false))
	define("ilike", resolveLike(true))
	define("~,regexp_like", withRegexp("", boolean, regexpLike, 0, text, text))
	define("~*", withRegexp("i", boolean, regexpLike, 0, text, text))
	define("regexp_match", withRegexp("", arrow.ListOf(text), regexpMatch, 0, text, text))
	define("regexp_replace", withRegexp("", text, regexpReplace, 0, text, text, text))
	define("regexp_instr", withRegexp("", integer, regexpPosition, 2, text, text, integer, integer))
	define("regexp_count", withRegexp("", integer, regexpCount, 1, text, text, integer))
}

// patterns compiles a text argument: a constant once, and any other as it changes from row to row.
type patterns[P any] struct {
	constant *P
	arg      int
	compile  func(string) (*P, error)

	sources     *column.Texts
	recent      map[string]*P
	recentBytes int
}

// A call keeps the compiled forms of so many patterns, and of more while their sources are no larger than this.
const fewPatterns, mostRecentBytes = 32, 8 << 10

func patternsOf[P any](args []Arg, i int, compile func(string) (*P, error)) (p patterns[P], err error) {
	p = patterns[P]{arg: i, compile: compile}
	if given := args[i].Constant; given != nil && given.NullN() == 0 {
		p.constant, err = compile(string(column.BytesAt(given)(0)))
	}
	return p, err
}

// of returns the patterns of one call.
func (p patterns[P]) of(c *Call) *patterns[P] {
	if p.constant == nil {
		p.sources, p.recent = c.bytes(p.arg, ""), map[string]*P{}
	}
	return &p
}

func (p *patterns[P]) at(row int) (*P, error) {
	if p.constant != nil {
		return p.constant, nil
	}
	return p.lookUp(p.sources.At(row))
}

func (p *patterns[P]) lookUp(source []byte) (*P, error) {
	if compiled := p.recent[string(source)]; compiled != nil {
		return compiled, nil
	}
	compiled, err := p.compile(string(source))
	if err != nil {
		return nil, err
	}
	if len(p.recent) >= fewPatterns && p.recentBytes > mostRecentBytes {
		clear(p.recent)
		p.recentBytes = 0
	}
	p.recent[string(source)], p.recentBytes = compiled, p.recentBytes+len(source)
	return compiled, nil
}

// heldMatcher keeps a matcher for as long as the rows have the same expression.
type heldMatcher struct{ held *pattern.Matcher }

func (h *heldMatcher) of(re *pattern.Regexp) *pattern.Matcher {
	if h.held == nil || h.held.Regexp != re {
		h.close()
		h.held = re.Matcher()
	}
	return h.held
}

func (h *heldMatcher) close() {
	if h.held != nil {
		h.held.Close()
	}
}

// candidates returns a bitmap from mem of the wanted rows that may match, and whether they all do.
func candidates(c *Call, needles pattern.Needles) (rows []byte, allMatch bool) {
	rows = column.NewBitmap(c.Wanted, 0, c.Rows)
	return rows, c.Args[0].Len() == c.Rows && needles.Narrow(c.bytes(0, ""), c.Rows, rows)
}

// keepMatches clears the bits of the rows that do not match, and takes over the bitmap as the result.
func keepMatches(c *Call, rows []byte, matches func(row int) (bool, error)) (arrow.Array, error) {
	for row := range column.SetBits(rows, c.Rows) {
		holds, err := matches(row)
		if err != nil {
			mem.Free(rows)
			return nil, err
		}
		rows[row>>3] &^= bit(!holds) << (row & 7)
	}
	return c.allRows(rows)
}

func resolveLike(ignoreCase bool) resolver {
	return func(args []Arg) (*Overload, error) {
		params, err := match(args, 1, text, text, text)
		if len(args) == 2 && cast.ClassOf(args[0].Type) == cast.Binary && cast.ClassOf(args[1].Type).IsBytes() {
			params, err = []arrow.DataType{cast.Common(args[0].Type, text), args[1].Type}, nil
		}
		if err != nil {
			return nil, err
		}
		escape := '\\'
		if len(args) == 3 {
			given, err := constantText(args, 2, "escape")
			if err != nil || utf8.RuneCountInString(given) > 1 {
				return nil, errs.Invalid.Errorf("ESCAPE takes one character")
			}
			escape, _ = utf8.DecodeRuneInString(given)
			if given == "" {
				escape = -1
			}
		}
		likes, err := patternsOf(args, 1, func(source string) (*pattern.Like, error) {
			return pattern.CompileLike(source, escape, ignoreCase)
		})
		return &Overload{Params: params, Result: boolean, Cost: 2 * rowCost, Run: func(c *Call) (arrow.Array, error) {
			return like(c, likes.of(c), escape, ignoreCase)
		}}, err
	}
}

func like(c *Call, likes *patterns[pattern.Like], escape rune, ignoreCase bool) (arrow.Array, error) {
	var needles pattern.Needles
	if likes.constant != nil {
		needles = likes.constant.Needles
	}
	rows, allMatch := candidates(c, needles)
	if allMatch {
		return c.allRows(rows)
	}
	s, matcher := c.bytes(0, ""), &heldMatcher{}
	if likes.constant != nil {
		likes.constant.Keep(s, c.Rows, rows)
		return c.allRows(rows)
	}
	defer matcher.close()
	isText := cast.ClassOf(c.Args[0].DataType()) == cast.Text
	return keepMatches(c, rows, func(row int) (bool, error) {
		// Where patterns are many, compiling one costs more than the worst that a short row can take without.
		const mostSteps = 1 << 16
		source := likes.sources.At(row)
		if isText && len(likes.recent) >= fewPatterns && len(source)*len(s.At(row)) <= mostSteps {
			return pattern.MatchesLike(s.At(row), source, escape, ignoreCase), nil
		}
		switch own, err := likes.at(row); {
		case err != nil:
			return false, err
		case own.Regexp != nil:
			return matcher.of(own.Regexp).Matches(s.At(row)), nil
		default:
			return own.Matches(s.At(row)), nil
		}
	})
}

// regexpCall is a call whose first argument is text, and whose second is a regular expression.
type regexpCall struct {
	*Call
	subject  *column.Texts
	regexps  *patterns[pattern.Regexp]
	matcher  heldMatcher
	possible []byte // the rows that may match
	allMatch bool
	global   bool
}

// each visits the matches in a row's text from some byte on.
func (c *regexpCall) each(row, from int, withGroups bool, visit func(spans []int) bool) error {
	if !column.Bit(c.possible, row) {
		return nil
	}
	re, err := c.regexps.at(row)
	if err == nil {
		c.matcher.of(re).Each(c.subject.At(row)[from:], withGroups, visit)
	}
	return err
}

// search finds each row's first match, or all. It may find all in any case.
func (c *regexpCall) search(all bool) pattern.Search {
	if re := c.regexps.constant; re != nil && re.Search() != nil && (all || c.hasShortRows()) {
		return re.Search()
	}
	return pattern.ByRows(func(row int, _ []byte, hit func(begin, end int)) error {
		return c.each(row, 0, false, func(spans []int) bool { hit(spans[0], spans[1]); return all })
	})
}

// withRegexp resolves a function of a signature, which flags may follow.
func withRegexp(
	flags string, result arrow.DataType, run func(*regexpCall) (arrow.Array, error), optional int,
	signature ...arrow.DataType,
) resolver {
	return func(args []Arg) (*Overload, error) {
		overload, err := plain(result, nil, optional+1, append(slices.Clip(signature), text)...)(args)
		if err != nil {
			return nil, err
		}
		given, err := optionalText(args, len(signature), "flags")
		if err != nil {
			return nil, err
		}
		if strings.Trim(given, "gimsU") != "" {
			return nil, errs.Invalid.Errorf("the flags may be g, i, m, s and U, not %.20q", given)
		}
		prefix := flags + strings.ReplaceAll(given, "g", "")
		if prefix != "" {
			prefix = "(?" + prefix + ")"
		}
		regexps, err := patternsOf(args, 1, func(source string) (*pattern.Regexp, error) {
			if rest, ascii := strings.CutPrefix(source, pattern.ASCIIFlag); ascii {
				return pattern.Compile(pattern.ASCIIFlag + prefix + rest)
			}
			return pattern.Compile(prefix + source)
		})
		var needles pattern.Needles
		if regexps.constant != nil && (result == boolean || regexps.constant.Search() == nil) {
			needles = regexps.constant.Needles
		}
		overload.Cost = searchCost
		overload.Run = func(c *Call) (arrow.Array, error) {
			call := &regexpCall{Call: c, subject: c.bytes(0, ""), regexps: regexps.of(c),
				global: strings.Contains(given, "g")}
			call.possible, call.allMatch = candidates(c, needles)
			defer mem.Free(call.possible)
			defer call.matcher.close()
			return run(call)
		}
		return overload, err
	}
}

func regexpLike(c *regexpCall) (arrow.Array, error) {
	rows := column.NewBitmap(c.possible, 0, c.Rows)
	if re := c.regexps.constant; re != nil {
		if !c.allMatch {
			re.Keep(c.subject, c.Rows, rows)
		}
		return c.allRows(rows)
	}
	return keepMatches(c.Call, rows, func(row int) (bool, error) {
		re, err := c.regexps.at(row)
		return err == nil && c.matcher.of(re).Matches(c.subject.At(row)), err
	})
}

// group returns the text of a group, which is empty if it took no part or does not exist.
func group(s []byte, spans []int, number int) []byte {
	if number < 0 || number >= len(spans)/2 || spans[2*number] < 0 {
		return nil
	}
	return s[spans[2*number]:spans[2*number+1]]
}

// regexpMatch gives the groups of the first match, or all of it if the pattern has none.
func regexpMatch(c *regexpCall) (arrow.Array, error) {
	search, found := c.search(false), column.NewBitmap(c.Wanted, 0, c.Rows)
	defer mem.Free(found)
	whole := c.regexps.constant != nil && len(c.regexps.constant.Names()) == 1
	if !whole { // Each group is a hit.
		search = pattern.ByRows(func(row int, _ []byte, hit func(begin, end int)) error {
			return c.each(row, 0, true, func(spans []int) bool {
				for number := min(1, len(spans)/2-1); number < len(spans)/2; number++ {
					hit(max(spans[2*number], 0), max(spans[2*number+1], 0))
				}
				return false
			})
		})
	}
	lists := &Call{Rows: c.Rows, Result: c.Result, Wanted: found}
	return textLists(lists, c.subject, search, func(out *textItems, h *pattern.Hits) {
		out.pieces = out.pieces[:0]
		for i := range h.Rows() {
			first, last := h.Before[i], h.Before[i+1]
			if first == last {
				column.ClearBit(found, h.First+i)
			} else if whole {
				last = first + 1
			}
			for hit := first; hit < last; hit++ {
				begin, end := int(h.Begins[hit]), int(h.Ends[hit])
				out.pieces = append(out.pieces, piece{Start: h.Base + begin, Size: end - begin})
			}
			out.ends[h.First+i] = int32(out.count + len(out.pieces))
		}
	})
}

// startOf reads the third argument, which counts characters from 1, as a number of bytes.
func (c *regexpCall) startOf(row int, starts lane[int64]) (int, error) {
	if starts.at(row) < 1 {
		return 0, errs.Invalid.Errorf("the start of a search counts from 1")
	}
	return runes.Skip(c.subject.At(row), starts.at(row)-1), nil
}

func regexpCount(c *regexpCall) (arrow.Array, error) {
	starts := c.integers(2, 1)
	if starts.mask == 0 && starts.at(0) == 1 {
		out := mem.AllocOf[int64](c.Rows)
		err := c.search(true)(c.subject, c.Rows, c.Wanted, func(h *pattern.Hits) error {
			for i := range h.Rows() {
				out[h.First+i] = int64(h.Before[i+1] - h.Before[i])
			}
			return nil
		})
		if err != nil {
			mem.FreeOf(out)
			return nil, err
		}
		return c.allRows(mem.Bytes(out))
	}
	return words(c.Call, func(row int) (count int64, err error) {
		from, err := c.startOf(row, starts)
		if err == nil {
			err = c.each(row, from, false, func([]int) bool { count++; return true })
		}
		return count, err
	})
}

// regexpPosition gives the character at which the nth match starts, or 0.
func regexpPosition(c *regexpCall) (arrow.Array, error) {
	starts, numbers := c.integers(2, 1), c.integers(3, 1)
	return words(c.Call, func(row int) (position int64, err error) {
		from, err := c.startOf(row, starts)
		left := numbers.at(row)
		if err != nil || left < 1 {
			return 0, cmp.Or(err, errs.Invalid.Errorf("matches count from 1"))
		}
		err = c.each(row, from, false, func(spans []int) bool {
			left--
			if left == 0 {
				position = int64(runes.Count(c.subject.At(row)[:from+spans[0]])) + 1
			}
			return left > 0
		})
		return position, err
	})
}

// template is what replaces a match: texts, each followed by a group. The last has the group -1.
type template []templatePiece

type templatePiece struct {
	text  []byte
	group int
	name  string // of the group, if it has no number
}

// reference matches \1, $1, $name, ${name} and $$.
var reference = regexp.MustCompile(`\\(\d+)|\$([\pL\p{Nd}_]+)|\$\{([\pL\p{Nd}_]+)\}|\$\$`)

func compileTemplate(source string) (*template, error) {
	var pieces template
	copied, literal := 0, func(text string) []byte { return column.OneText(text).At(0) }
	for _, found := range reference.FindAllStringIndex(source, -1) {
		piece := templatePiece{literal(source[copied:found[0]]), -1, strings.Trim(source[found[0]:found[1]], `\${}`)}
		if number, err := strconv.Atoi(piece.name); err == nil {
			piece.group, piece.name = number, ""
		} else if piece.name == "" {
			piece.text = append(piece.text, '$')
		}
		pieces, copied = append(pieces, piece), found[1]
	}
	pieces = append(pieces, templatePiece{text: literal(source[copied:]), group: -1})
	return &pieces, nil
}

func regexpReplace(c *regexpCall) (arrow.Array, error) {
	templates := patterns[template]{arg: 2, compile: compileTemplate}.of(c.Call)
	if c.Args[2].Len() == 1 {
		templates.constant, _ = templates.at(0)
		if len(*templates.constant) == 1 {
			return replaceHits(c.Call, c.search(c.global), c.bytes(2, ""), c.global)
		}
	}
	return texts(c.Call, func(out []byte, row int) ([]byte, error) {
		s, copied := c.subject.At(row), 0
		pieces, _ := templates.at(row)
		err := c.each(row, 0, len(*pieces) > 1, func(spans []int) bool {
			if spans[0] > copied {
				out = mem.AppendShort(out, s[copied:spans[0]])
			}
			copied = spans[1]
			for _, piece := range *pieces {
				if piece.name != "" {
					piece.group = slices.Index(c.matcher.held.Names(), piece.name)
				}
				if len(piece.text) > 0 && len(out) <= maxValueBytes {
					out = mem.AppendShort(out, piece.text)
				}
				if piece.group >= 0 && len(out) <= maxValueBytes {
					out = mem.AppendShort(out, group(s, spans, piece.group))
				}
			}
			return c.global && len(out) <= maxValueBytes
		})
		if len(out) == 0 {
			return s[copied:], err
		}
		return append(out, s[copied:]...), err
	})
}
