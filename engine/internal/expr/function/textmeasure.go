package function

import (
	"bytes"
	"math"
	"unicode/utf8"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/kernel/compare"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/kernel/marks"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

// This file has the functions from text to numbers and booleans.

func init() {
	define("length,char_length,character_length", measuring(1, countCharacters))
	define("octet_length", measuring(1, func(c *Call) (arrow.Array, error) { return sizes(c, 1) }))
	define("bit_length", measuring(1, func(c *Call) (arrow.Array, error) { return sizes(c, 8) }))
	define("find_in_set", plain(arrow.PrimitiveTypes.Int32, findInSet, 0, text, text))
	define("ascii", plain(arrow.PrimitiveTypes.Int32, firstCharacter, 0, text))
	define("starts_with", testing(bytes.HasPrefix))
	define("ends_with", testing(bytes.HasSuffix))
	define("contains", testing(bytes.Contains))
	define("contains_tokens", testing(containsTokens))
}

// measuring resolves a function from one or two texts to a number as wide as the first's offsets.
func measuring(count int, run runner) resolver {
	return func(args []Arg) (*Overload, error) {
		overload, err := plain(arrow.PrimitiveTypes.Int32, run, 0, []arrow.DataType{text, text}[:count]...)(args)
		if err == nil && args[0].Type.ID() == arrow.LARGE_STRING {
			overload.Result = integer
		}
		return overload, err
	}
}

// sizes gives the bytes of each row, times a factor.
func sizes(c *Call, factor int64) (arrow.Array, error) {
	if s := c.bytes(0, ""); factor*int64(len(s.All())) > math.MaxInt32 {
		return counts(c, func(row int) (int64, error) { return factor * int64(len(s.At(row))), nil })
	}
	if c.Result.ID() == arrow.INT64 {
		return c.allRows(differences(column.StringsOf[int64](c.Args[0]).Offsets, factor))
	}
	return c.allRows(differences(column.StringsOf[int32](c.Args[0]).Offsets, int32(factor)))
}

func differences[O int32 | int64](offsets []O, factor O) []byte {
	out := mem.AllocOf[O](len(offsets) - 1)
	var done int
	if factor == 1 {
		done = lanes.Operate('-', out, offsets[1:], offsets)
	}
	for row := done; row < len(out); row++ {
		out[row] = (offsets[row+1] - offsets[row]) * factor
	}
	return mem.Bytes(out)
}

func countCharacters(c *Call) (arrow.Array, error) {
	s := c.bytes(0, "")
	if runes.IsASCII(s.All()) {
		return sizes(c, 1)
	}
	starts, out := marks.Range(0, 0x7F), mem.AllocOf[int64](c.Rows)
	defer mem.FreeOf(out)
	starts.Add(0xC0, 0xFF)
	var found marks.Marks
	var room []uint32
	ranks := make([]uint32, min(c.Rows, column.RunRows)+1)
	err := s.Runs(c.Rows, func(run *column.Run) error {
		found.Members(run.Text, &starts)
		room = found.Ranks(ranks, run.Starts, room)
		for i := range run.Rows() {
			out[run.First+i] = int64(ranks[i+1] - ranks[i])
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c.allRows(cast.Narrowed(out, cast.Bits(c.Result)))
}

func findInSet(c *Call) (arrow.Array, error) {
	s, sets := c.bytes(0, ""), c.bytes(1, "")
	return counts(c, func(row int) (int64, error) {
		for place, rest, more := int64(1), sets.At(row), true; more; place++ {
			var member []byte
			member, rest, more = bytes.Cut(rest, []byte{','})
			if bytes.Equal(member, s.At(row)) {
				return place, nil
			}
		}
		return 0, nil
	})
}

func firstCharacter(c *Call) (arrow.Array, error) {
	s := c.bytes(0, "")
	out := mem.AllocOf[rune](c.Rows)
	for row := range out {
		out[row] = 0
		if value := s.At(row); len(value) > 0 {
			out[row], _ = utf8.DecodeRune(value)
		}
	}
	return c.allRows(mem.Bytes(out))
}

// asString shares the bytes, so it must not outlive the call.
func asString(s []byte) string { return unsafe.String(unsafe.SliceData(s), len(s)) }

//go:noinline
func testing(test func(s, other []byte) bool) resolver {
	return plain(boolean, func(c *Call) (arrow.Array, error) {
		s, other := c.bytes(0, ""), c.bytes(1, "")
		return bools(c, func(row int) (bool, error) { return test(s.At(row), other.At(row)), nil })
	}, 0, text, text)
}

// containsTokens reports whether s has every word of a query.
func containsTokens(s, query []byte) bool {
	start := 0
	for at := 0; at <= len(query); {
		r, size := utf8.DecodeRune(query[at:])
		if !isAlphanumeric(r) {
			if at > start && !containsWord(s, query[start:at]) {
				return false
			}
			start = at + size
		}
		at += max(size, 1)
	}
	return true
}

func containsWord(s, word []byte) bool {
	for at := 0; ; at += len(word) {
		found := compare.Index(s[at:], word)
		if found < 0 {
			return false
		}
		at += found
		before, _ := utf8.DecodeLastRune(s[:at])
		after, _ := utf8.DecodeRune(s[at+len(word):])
		if !isAlphanumeric(before) && !isAlphanumeric(after) {
			return true
		}
	}
}
