package function

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/kernel/marks"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

// This file has the functions that put texts together.

func init() {
	define("lpad", plain(text, pad(true), 1, text, integer, text))
	define("rpad", plain(text, pad(false), 1, text, integer, text))
	define("repeat", plain(text, repeat, 0, text, integer))
	define("reverse", plain(text, reverse, 0, text))
	define("translate", plain(text, translate, 0, text, text, text))
	define("overlay", plain(text, overlay, 1, text, text, integer, integer))
	define("chr", plain(text, character, 0, integer))
	define("||", joining(0, false))
	define("concat", joining(0, true))
	define("concat_ws", joining(1, true))
}

// appendRepeated doubles what it has appended, to take few steps.
func appendRepeated(out, s []byte, count int) []byte {
	if count <= 0 {
		return out
	}
	start, total := len(out), count*len(s)
	out = append(slices.Grow(out, total), s...)
	for len(out)-start < total {
		out = append(out, out[start:][:min(len(out)-start, total-(len(out)-start))]...)
	}
	return out
}

//go:noinline
func pad(left bool) runner {
	return func(c *Call) (arrow.Array, error) {
		s, lengths, fills := c.characters(0), c.integers(1, 0), c.bytes(2, " ")
		if fills.IsConstant() && len(fills.At(0)) == 1 && s.ascii && slices.Max(lengths.values) <= mostFill {
			return padASCII(c, s.Texts, lengths, fills.At(0), left)
		}
		return texts(c, func(out []byte, row int) ([]byte, error) {
			value, length := s.At(row), clamped(lengths.at(row))
			fill := fills.At(row)
			missing, each := length-s.count(value), int64(runes.Count(fill))
			switch {
			case length > maxValueBytes:
				return nil, errTooLong
			case missing <= 0 || each == 0:
				return value[:s.skip(value, length)], nil
			case missing/each*int64(len(fill)) > maxValueBytes:
				return nil, errTooLong
			case !left:
				out, value = append(out, value...), nil
			}
			out = append(appendRepeated(out, fill, int(missing/each)), fill[:runes.Skip(fill, missing%each)]...)
			return append(out, value...), nil
		})
	}
}

// mostFill bounds the usual padding, whose bytes are all made ahead.
const mostFill = 1024

func padASCII(c *Call, s *column.Texts, lengths lane[int64], fill []byte, left bool) (arrow.Array, error) {
	own := int(bit(left))
	return evenly(c, 2, func(pieces []piece, first int) {
		s.Pieces(pieces[own:], 2, first, 0)
		for i := range len(pieces) / 2 {
			length, value := int(max(lengths.at(first+i), 0)), &pieces[2*i+own]
			value.Size = min(value.Size, length)
			pieces[2*i+1-own] = piece{Start: gather.Source(1), Size: length - value.Size}
		}
	}, s.Data, bytes.Repeat(fill, mostFill+mem.Slack))
}

func repeat(c *Call) (arrow.Array, error) {
	s, times := c.bytes(0, ""), c.integers(1, 0)
	if each := int(times.at(0)); times.mask == 0 && each >= 1 && each <= 8 {
		return evenly(c, each, func(pieces []piece, first int) {
			for i := range each {
				s.Pieces(pieces[i:], each, first, 0)
			}
		}, s.Data)
	}
	return texts(c, func(out []byte, row int) ([]byte, error) {
		count := int(min(max(times.at(row), 0), maxValueBytes+1))
		if count*len(s.At(row)) > maxValueBytes {
			return nil, errTooLong
		}
		return appendRepeated(out, s.At(row), count), nil
	})
}

// reverse turns all rows around as one text, and then puts them back in their order.
func reverse(c *Call) (arrow.Array, error) {
	s := c.bytes(0, "")
	turned, end := mem.Alloc(len(s.All())), s.Start(0)+len(s.All())
	defer mem.Free(turned)
	runes.Reverse(turned, s.All())
	return evenly(c, 1, func(pieces []piece, first int) {
		s.Pieces(pieces, 1, first, 0)
		for i, p := range pieces {
			pieces[i].Start = end - p.Start - p.Size
		}
	}, turned)
}

// translation gives the character for each other, or -1 for one that is dropped.
type translation struct {
	from, to []byte
	recent   [64][2]rune // some of others, by their low bits
	leads    marks.Set   // the bytes that start a character of `from`
	ascii    [utf8.RuneSelf]rune
	others   map[rune]rune
	bytes    *[256]byte // the same by byte, if only ASCII changes, and into other ASCII
}

func (t *translation) load(from, to []byte) {
	if t.others != nil && bytes.Equal(from, t.from) && bytes.Equal(to, t.to) {
		return
	}
	t.from, t.to, t.others, t.leads = from, to, map[rune]rune{}, marks.Set{}
	clear(t.recent[:])
	for at, r := range asString(from) {
		t.leads.Add(from[at], from[at])
		other, size := utf8.DecodeRune(to)
		if size == 0 {
			other = -1
		}
		if _, seen := t.others[r]; !seen {
			t.others[r] = other
		}
		to = to[size:]
	}
	for r := range t.ascii {
		t.ascii[r] = t.of(rune(r))
	}
	t.bytes = nil
	if runes.IsASCII(t.from) && runes.IsASCII(t.to) && len(t.to) >= len(t.from) {
		t.bytes = new([256]byte)
		for b := range t.bytes {
			t.bytes[b] = byte(t.of(rune(b)))
		}
	}
}

func (t *translation) of(r rune) rune {
	if other, ok := t.others[r]; ok {
		return other
	}
	return r
}

func translate(c *Call) (arrow.Array, error) {
	s, from, to, table := c.bytes(0, ""), c.bytes(1, ""), c.bytes(2, ""), &translation{}
	table.load(from.At(0), to.At(0))
	if table.bytes != nil && c.Args[1].Len() == 1 && c.Args[2].Len() == 1 && c.Args[0].Len() == c.Rows {
		out, byByte := c.parts(s.Offsets()), table.bytes
		out.Bytes = mem.Alloc(len(s.All()))
		apply(out.Bytes, s.All(), func(b byte) byte { return byByte[b] })
		return out.Array(), nil
	}
	return texts(c, func(out []byte, row int) ([]byte, error) {
		if !from.IsConstant() || !to.IsConstant() {
			table.load(from.At(row), to.At(row))
		}
		for rest := s.At(row); ; {
			kept := table.leads.Index(rest)
			out = mem.AppendShort(out, rest[:kept])
			if kept == len(rest) {
				return out, nil
			}
			r, size := utf8.DecodeRune(rest[kept:])
			rest = rest[kept+size:]
			if r < utf8.RuneSelf {
				r = table.ascii[r]
			} else if known := &table.recent[r&63]; known[0] == r {
				r = known[1]
			} else {
				*known = [2]rune{r, table.of(r)}
				r = known[1]
			}
			if r >= 0 {
				out = utf8.AppendRune(out, r)
			}
		}
	})
}

// overlay puts a text in place of some characters: as many as it has, unless a number is given.
func overlay(c *Call) (arrow.Array, error) {
	s, patches, starts, lengths := c.characters(0), c.characters(1), c.integers(2, 1), c.integers(3, 0)
	return texts(c, func(out []byte, row int) ([]byte, error) {
		value, patch, kept, length := s.At(row), patches.At(row), clamped(starts.at(row))-1, clamped(lengths.at(row))
		if kept < 0 {
			return nil, errs.Invalid.Errorf("overlay counts characters from 1")
		}
		if len(c.Args) < 4 {
			length = patches.count(patch)
		}
		return append(append(append(out, value[:s.skip(value, kept)]...), patch...),
			value[s.skip(value, kept+length):]...), nil
	})
}

func character(c *Call) (arrow.Array, error) {
	codes := c.integers(0, 0)
	return texts(c, func(out []byte, row int) ([]byte, error) {
		code := codes.at(row)
		if code < 0 || code > unicode.MaxRune || !utf8.ValidRune(rune(code)) {
			return nil, errs.Invalid.Errorf("there is no character %d", code)
		}
		return utf8.AppendRune(out, rune(code)), nil
	})
}

// join joins the arguments from `first` on. One before them is a separator.
func join(c *Call, first int) (arrow.Array, error) {
	parts, sources, valid := make([]*column.Texts, len(c.Args)), make([][]byte, len(c.Args)), c.presence()
	defer valid.free()
	for i := range parts {
		parts[i] = c.bytes(i, "")
		sources[i] = parts[i].Data
	}
	// With a separator, one goes before each part but the first.
	stride, nulls := first+1, slices.ContainsFunc(c.Args, func(arg arrow.Array) bool { return arg.NullN() > 0 })
	each := stride*(len(parts)-first) - first
	if first > 0 {
		column.AndBits(valid[0], c.Wanted)
		c = &Call{Rows: c.Rows, Result: c.Result, Wanted: valid[0]}
	}
	return evenly(c, each, func(pieces []piece, row int) {
		for i := first; i < len(parts); i++ {
			at := stride * (i - first)
			parts[i].Pieces(pieces[at:], each, row, i)
			if first > 0 && i > first {
				parts[0].Pieces(pieces[at-1:], each, row, 0)
			}
			for null := range column.ClearBits(valid[i][row/8:], len(pieces)/each) {
				pieces[null*each+at].Size = 0
			}
		}
		if nulls && first > 0 {
			dropSeparators(pieces, each, valid[1:], row)
		}
	}, sources...)
}

// dropSeparators keeps only those that come before a part that is not null, and after another.
func dropSeparators(pieces []piece, each int, valid presence, first int) {
	for row := range len(pieces) / each {
		seen := valid.has(0, first+row)
		for i := 1; i < len(valid); i++ {
			own := valid.has(i, first+row)
			pieces[row*each+2*i-1].Size *= int(bit(own) & bit(seen))
			seen = seen || own
		}
	}
}

// joining resolves join, whose arguments are read as text.
func joining(first int, skipsNulls bool) resolver {
	run := func(c *Call) (arrow.Array, error) { return join(c, first) }
	return func(args []Arg) (*Overload, error) {
		class, large, params := cast.Text, false, make([]arrow.DataType, len(args))
		for i, arg := range args {
			params[i] = text
			if cast.ClassOf(arg.Type).IsBytes() {
				params[i], class = arg.Type, max(class, cast.ClassOf(arg.Type))
			} else if !cast.Possible(arg.Type, text) {
				return nil, errArguments
			}
			large = large || arrow.IsLargeBinaryLike(arg.Type.ID())
		}
		if len(args) <= first {
			return nil, errArguments
		}
		return &Overload{
			Params: params, Result: cast.BytesType(class, large), Run: run, SeesNulls: skipsNulls, Cost: rowCost,
		}, nil
	}
}
