package function

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

// This file has the functions that put texts together.

func init() {
	define("lpad", plain(text, pad(true), 1, text, integer, text))
	define("rpad", plain(text, pad(false), 1, text, integer, text))
	define("repeat", plain(text, repeat, 0, text, integer))
	define("reverse", plain(text, reverse, 0, text))
	define("replace", plain(text, replace, 0, text, text, text))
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
		var filler []byte // for the usual padding, by one constant byte
		if fill := fills.All(); len(fill) == 1 && (len(c.Args) < 3 || c.Args[2].Len() == 1) {
			filler = bytes.Repeat(fill, 256)
		}
		return texts(c, func(out []byte, row int) ([]byte, error) {
			value, length := s.At(row), clamped(lengths.at(row))
			if missing := length - s.count(value); missing >= 0 && missing < int64(len(filler)) {
				if left {
					return mem.AppendShort(mem.AppendShort(out, filler[:missing]), value), nil
				}
				return mem.AppendShort(mem.AppendShort(out, value), filler[:missing]), nil
			}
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

func repeat(c *Call) (arrow.Array, error) {
	s, times := c.bytes(0, ""), c.integers(1, 0)
	return texts(c, func(out []byte, row int) ([]byte, error) {
		count := int(min(max(times.at(row), 0), maxValueBytes+1))
		if count*len(s.At(row)) > maxValueBytes {
			return nil, errTooLong
		}
		return appendRepeated(out, s.At(row), count), nil
	})
}

func reverse(c *Call) (arrow.Array, error) {
	s := c.characters(0)
	return texts(c, func(out []byte, row int) ([]byte, error) {
		rest := s.At(row)
		for ; s.ascii && len(rest) >= 8; rest = rest[:len(rest)-8] {
			out = binary.BigEndian.AppendUint64(out, binary.LittleEndian.Uint64(rest[len(rest)-8:]))
		}
		for len(rest) > 0 {
			if last := len(rest) - 1; rest[last] < utf8.RuneSelf {
				out, rest = append(out, rest[last]), rest[:last]
			} else {
				start := runes.SkipBack(rest, 1)
				out, rest = append(out, rest[start:]...), rest[:start]
			}
		}
		return out, nil
	})
}

func replace(c *Call) (arrow.Array, error) {
	s, olds, news, finder := c.bytes(0, ""), c.bytes(1, ""), c.bytes(2, ""), c.finder()
	return texts(c, func(out []byte, row int) ([]byte, error) {
		rest, old, replacement := s.At(row), olds.At(row), news.At(row)
		if len(old) == 1 && len(replacement) == 1 {
			out = append(out, rest...)
			from, change := old[0], old[0]^replacement[0]
			for i, b := range out {
				out[i] = b ^ change&-bit(b == from)
			}
			return out, nil
		}
		for len(old) > 0 && len(out) <= maxValueBytes {
			at := finder.index(row, rest)
			if at < 0 {
				break
			}
			out, rest = mem.AppendShort(mem.AppendShort(out, rest[:at]), replacement), rest[at+len(old):]
		}
		if len(out) == 0 {
			return rest, nil
		}
		return append(out, rest...), nil
	})
}

// translation gives the character for each other, or -1 for one that is dropped.
type translation struct {
	from, to []byte
	ascii    [utf8.RuneSelf]rune
	others   map[rune]rune
	bytes    *[256]byte // the same by byte, if only ASCII changes, and into other ASCII
}

func (t *translation) load(from, to []byte) {
	if t.others != nil && bytes.Equal(from, t.from) && bytes.Equal(to, t.to) {
		return
	}
	t.from, t.to, t.others = from, to, map[rune]rune{}
	for _, r := range asString(from) {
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
		table.load(from.At(row), to.At(row))
		for _, r := range asString(s.At(row)) {
			if r < utf8.RuneSelf {
				r = table.ascii[r]
			} else {
				r = table.of(r)
			}
			if r >= 0 {
				out = utf8.AppendRune(out, r)
			}
		}
		return out, nil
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
	if canInterleave(c) {
		return interleave(c, first)
	}
	parts, valid := make([]*column.Texts, len(c.Args)), c.presence()
	defer valid.free()
	for i := range parts {
		parts[i] = c.bytes(i, "")
	}
	return texts(c, func(out []byte, row int) ([]byte, error) {
		if first > 0 && !valid.has(0, row) {
			return nil, errNull
		}
		separated := false
		for i := first; i < len(parts) && len(out) <= maxValueBytes; i++ {
			if !valid.has(i, row) {
				continue
			}
			if separated {
				out = mem.AppendShort(out, parts[0].At(row))
			}
			out, separated = mem.AppendShort(out, parts[i].At(row)), first > 0
		}
		return out, nil
	})
}

// canInterleave reports whether all arguments are strings without nulls, and no value can become too long.
func canInterleave(c *Call) bool {
	total := 0
	for _, arg := range c.Args {
		if arg.DataType().ID() != arrow.STRING || arg.NullN() > 0 {
			return false
		}
		total += (len(column.TextsOf(arg).All()) + arg.Len()) * (c.Rows / arg.Len())
	}
	return total*len(c.Args) <= maxValueBytes
}

// interleave takes the pieces of all rows in their order, and then keeps only the offsets between rows.
func interleave(c *Call, first int) (arrow.Array, error) {
	all, err := column.Concat(c.Args)
	if err != nil {
		return nil, err
	}
	defer all.Release()
	type piece struct{ start, mask int }
	var pieces []piece
	start := 0
	for i, arg := range c.Args {
		if i > first && first > 0 {
			pieces = append(pieces, piece{0, column.RowMask(c.Args[0])})
		}
		if i >= first {
			pieces = append(pieces, piece{start, column.RowMask(arg)})
		}
		start += arg.Len()
	}
	picks, ends := mem.AllocOf[uint32](c.Rows*len(pieces)), mem.AllocOf[uint32](c.Rows*len(pieces))
	defer mem.FreeOf(picks)
	defer mem.FreeOf(ends)
	for i, p := range pieces {
		for row := range c.Rows {
			picks[row*len(pieces)+i] = uint32(p.start + row&p.mask)
		}
	}
	source := column.StringsOf[int32](all)
	bounds := mem.View[uint32](mem.Bytes(source.Offsets))
	total, ok := gather.Size(bounds, len(source.Data), picks, 0)
	if !ok {
		return nil, errs.Invalid.Errorf("the offsets of a text run backwards or past its end")
	}
	offsets := mem.AllocOf[uint32](c.Rows + 1)
	out := c.parts(mem.Bytes(offsets))
	out.Bytes, offsets[0] = gather.Variable(mem.Alloc(total)[:0], ends, source.Data, bounds, picks, 0), 0
	for row := range c.Rows {
		offsets[row+1] = ends[(row+1)*len(pieces)-1]
	}
	return out.Array(), nil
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
