package function

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/kernel/compare"
	"lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

// This file has the functions that give a part of a text.

func init() {
	define("btrim", plain(text, trimming(true, true), 1, text, text))
	define("ltrim", plain(text, trimming(true, false), 1, text, text))
	define("rtrim", plain(text, trimming(false, true), 1, text, text))
	define("substr", plain(text, substring, 1, text, integer, integer))
	define("left", plain(text, side(true), 0, text, integer))
	define("right", plain(text, side(false), 0, text, integer))
	define("split_part", plain(text, splitPart, 0, text, text, integer))
	define("substr_index,substring_index", plain(text, upToSeparator, 0, text, text, integer))
	define("string_to_array,string_to_list", resolveSplit)
}

// characters reads a text argument by characters, which in a batch of ASCII are its bytes.
type characters struct {
	*column.Texts
	ascii bool
}

func (c *Call) characters(i int) characters {
	s := c.bytes(i, "")
	return characters{s, runes.IsASCII(s.All())}
}

func (s characters) count(value []byte) int64 {
	if s.ascii {
		return int64(len(value))
	}
	return int64(runes.Count(value))
}

// skip returns the size of the first n characters, or of all if there are fewer.
func (s characters) skip(value []byte, n int64) int {
	if s.ascii {
		return int(min(max(n, 0), int64(len(value))))
	}
	return runes.Skip(value, n)
}

// skipBack returns where the last n characters start.
func (s characters) skipBack(value []byte, n int64) int {
	if s.ascii {
		return len(value) - int(min(n, int64(len(value))))
	}
	return runes.SkipBack(value, n)
}

// cuts is texts for a function that gives a part of each row of its first argument. It finds all the parts before it
// copies any, since a load that follows a store to a running position must wait for that position.
func cuts(c *Call, s *column.Texts, cut column.Speller) (arrow.Array, error) {
	if c.Result.ID() != arrow.STRING || c.Args[0].Len() < c.Rows || c.Rows == 1 || len(s.All()) > maxValueBytes {
		return texts(c, cut)
	}
	bounds, picks, total := mem.AllocOf[uint32](2*c.Rows), mem.AllocOf[uint32](c.Rows), 0
	defer mem.FreeOf(bounds)
	defer mem.FreeOf(picks)
	for row := range picks {
		var start, size int
		if column.Bit(c.Wanted, row) {
			part, err := cut(nil, row)
			if err != nil {
				return nil, err
			}
			start, size = min(cap(s.Data)-cap(part), len(s.Data)), len(part)
		}
		bounds[2*row], bounds[2*row+1], picks[row], total = uint32(start), uint32(start+size), uint32(2*row), total+size
	}
	ends := mem.AllocOf[uint32](c.Rows + 1)
	ends[0] = 0
	out := c.parts(mem.Bytes(ends))
	out.Bytes = gather.Variable(mem.Alloc(total)[:0], ends[1:], s.Data, bounds, picks, 0)
	return out.Array(), nil
}

// finder looks for an argument's text in the rows of another, which it visits in order. It searches all rows at once
// for a constant, so that a row without it costs nothing.
type finder struct {
	subject, needles *column.Texts
	rest             []byte // all rows, if the needle is a constant
	next             int    // the needle's next place in those, if that is past the last search
}

func (c *Call) finder() *finder {
	f := &finder{subject: c.bytes(0, ""), needles: c.bytes(1, ""), next: -1}
	if c.Args[0].Len() > 1 && c.Args[1].Len() == 1 {
		f.rest = f.subject.Data[:f.subject.Start(c.Rows)]
	}
	return f
}

// index is bytes.Index of a row's needle in some last bytes of the row. Later searches start no earlier.
func (f *finder) index(row int, tail []byte) int {
	needle := f.needles.At(row)
	if f.rest == nil {
		return compare.Index(tail, needle)
	}
	from := f.subject.Start(row+1) - len(tail)
	if f.next < from {
		f.next = math.MaxInt / 2
		if found := compare.Index(f.rest[from:], needle); found >= 0 {
			f.next = from + found
		}
	}
	if f.next+len(needle) > from+len(tail) {
		return -1
	}
	return f.next - from
}

//go:noinline
func trimming(left, right bool) runner {
	return func(c *Call) (arrow.Array, error) {
		s, sets := c.bytes(0, ""), c.bytes(1, " ")
		return cuts(c, s, func(_ []byte, row int) ([]byte, error) {
			value, set := s.At(row), sets.At(row)
			if len(set) == 1 {
				for left && len(value) > 0 && value[0] == set[0] {
					value = value[1:]
				}
				for right && len(value) > 0 && value[len(value)-1] == set[0] {
					value = value[:len(value)-1]
				}
				return value, nil
			}
			if left {
				value = bytes.TrimLeft(value, asString(set))
			}
			if right {
				value = bytes.TrimRight(value, asString(set))
			}
			return value, nil
		})
	}
}

// clamped keeps a count far enough from the ends of its range to add and negate it.
func clamped(count int64) int64 { return min(max(count, -1<<61), 1<<61) }

func substring(c *Call) (arrow.Array, error) {
	s, starts, lengths := c.characters(0), c.integers(1, 1), c.integers(2, math.MaxInt64)
	return cuts(c, s.Texts, func(_ []byte, row int) ([]byte, error) {
		value, skipped, length := s.At(row), clamped(starts.at(row))-1, lengths.at(row)
		if length < 0 {
			return nil, errs.Invalid.Errorf("substr cannot take a negative length")
		}
		value, length = value[s.skip(value, skipped):], length+min(skipped, 0)
		if length >= int64(len(value)) {
			return value, nil
		}
		return value[:s.skip(value, length)], nil
	})
}

// side keeps n characters of one side, or drops -n of the other.
//
//go:noinline
func side(left bool) runner {
	return func(c *Call) (arrow.Array, error) {
		s, lengths := c.characters(0), c.integers(1, 0)
		return cuts(c, s.Texts, func(_ []byte, row int) ([]byte, error) {
			switch value, n := s.At(row), clamped(lengths.at(row)); {
			case left && n >= 0:
				return value[:s.skip(value, n)], nil
			case left:
				return value[:s.skipBack(value, -n)], nil
			case n >= 0:
				return value[s.skipBack(value, n):], nil
			default:
				return value[s.skip(value, -n):], nil
			}
		})
	}
}

// indexShort is bytes.Index for a separator that is likely to be one byte, and near.
func indexShort(s, separator []byte) int {
	if len(separator) != 1 {
		return bytes.Index(s, separator)
	}
	// What follows the text is searched too, so that a short one goes the quick way.
	if at := runes.IndexNear(s[:max(len(s), min(cap(s), 16))], separator[0]); at < len(s) {
		return at
	}
	return -1
}

// afterSeparators returns where the text after so many separators starts, or -1 if there are fewer.
func afterSeparators(s, separator []byte, count int64) (at int) {
	for ; count > 0; count-- {
		found := indexShort(s[at:], separator)
		if found < 0 {
			return -1
		}
		at += found + len(separator)
	}
	return at
}

func splitPart(c *Call) (arrow.Array, error) {
	s, separators, positions := c.bytes(0, ""), c.bytes(1, ""), c.integers(2, 1)
	return cuts(c, s, func(_ []byte, row int) ([]byte, error) {
		value, separator, position := s.At(row), separators.At(row), positions.at(row)
		switch {
		case position == 0:
			return nil, errs.Invalid.Errorf("split_part counts from 1 or from -1, not from 0")
		case len(separator) == 0 && (position == 1 || position == -1):
			return value, nil
		case len(separator) == 0:
			return nil, nil
		case position < 0:
			position += int64(bytes.Count(value, separator)) + 2
		}
		start := afterSeparators(value, separator, max(position, 1)-1)
		if start < 0 || position < 1 {
			return nil, nil
		}
		if size := indexShort(value[start:], separator); size >= 0 {
			return value[start : start+size], nil
		}
		return value[start:], nil
	})
}

// upToSeparator keeps what lies before the nth separator, or after the -nth from the end.
func upToSeparator(c *Call) (arrow.Array, error) {
	s, separators, numbers := c.bytes(0, ""), c.bytes(1, ""), c.integers(2, 1)
	return cuts(c, s, func(_ []byte, row int) ([]byte, error) {
		value, separator, n := s.At(row), separators.At(row), numbers.at(row)
		if n == 0 || len(separator) == 0 {
			return nil, nil
		}
		if n > 0 {
			if end := afterSeparators(value, separator, n); end >= 0 {
				return value[:end-len(separator)], nil
			}
			return value, nil
		}
		at := len(value)
		for ; n < 0 && at >= 0; n++ {
			at = bytes.LastIndex(value[:at], separator)
		}
		if at < 0 {
			return value, nil
		}
		return value[at+len(separator):], nil
	})
}

// resolveSplit takes a text, a separator, and perhaps the part that stands for null.
func resolveSplit(args []Arg) (*Overload, error) {
	params, err := match(args, 1, text, text, text)
	if err != nil {
		return nil, err
	}
	return &Overload{
		Params: params, Result: arrow.ListOf(params[0]), SeesNulls: true, Cost: searchCost, Run: split,
	}, nil
}

// split gives each character where the separator is null, and the whole text where it is empty.
func split(c *Call) (arrow.Array, error) {
	s, separators, nulls, valid := c.bytes(0, ""), c.bytes(1, ""), c.bytes(2, ""), c.presence()
	defer valid.free()
	return textLists(c, func(row int, items *textItems) error {
		if !valid.has(0, row) {
			return errNull
		}
		rest, separator := s.At(row), separators.At(row)
		for more := len(rest) > 0; more; {
			var part []byte
			switch {
			case !valid.has(1, row):
				size := runes.Skip(rest, 1)
				part, rest, more = rest[:size], rest[size:], size < len(rest)
			case len(separator) == 0:
				part, more = rest, false
			default:
				part, more = rest, false
				if at := indexShort(rest, separator); at >= 0 {
					part, rest, more = rest[:at], rest[at+len(separator):], true
				}
			}
			items.add(part, !valid.has(2, row) || !bytes.Equal(part, nulls.At(row)))
		}
		return nil
	})
}

// textItems gathers the items of lists of text, in blocks from mem.
type textItems struct {
	data, ends []byte // ends has int64s, after a first that is 0
	nulls      []int
}

func (t *textItems) count() int { return len(t.ends)/8 - 1 }

func (t *textItems) add(item []byte, valid bool) {
	if valid {
		t.data = mem.AppendShort(mem.Reserve(t.data, len(item)), item)
	} else {
		t.nulls = append(t.nulls, t.count())
	}
	t.ends = binary.NativeEndian.AppendUint64(mem.Reserve(t.ends, 8), uint64(len(t.data)))
}

// textLists builds a result of lists of text from the wanted rows.
func textLists(c *Call, fill func(row int, items *textItems) error) (arrow.Array, error) {
	out, items := c.parts(mem.Zeroed(4*(c.Rows+1))), &textItems{data: mem.Alloc(8 * c.Rows)[:0], ends: mem.Zeroed(8)}
	defer func() { out.Free(); mem.Free(items.data); mem.Free(items.ends) }()
	for row := range c.Rows {
		if column.Bit(c.Wanted, row) {
			switch err := fill(row, items); {
			case errors.Is(err, errNull):
				column.ClearBit(out.Validity, row)
			case err != nil:
				return nil, err
			case len(items.data) > maxResultBytes || items.count() > maxItems:
				return nil, errTooLong
			}
		}
		mem.View[int32](out.Values)[row+1] = int32(items.count())
	}
	child := column.Parts{Type: cast.Item(c.Result), Rows: items.count(), Bytes: items.data}
	child.Validity, items.data = column.NewBitmap(nil, 0, child.Rows), nil
	for _, item := range items.nulls {
		column.ClearBit(child.Validity, item)
	}
	child.Values = cast.Narrowed(mem.View[int64](items.ends), 32<<bit(child.Type.ID() == arrow.LARGE_STRING))
	addChild(&out, child.Array())
	return out.Array(), nil
}
