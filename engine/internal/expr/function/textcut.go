package function

import (
	"bytes"
	"cmp"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/runes"
)

// This file has the functions that give a part of a text.

func init() {
	define("btrim", plain(text, trimming(true, true), 1, text, text))
	define("ltrim", plain(text, trimming(true, false), 1, text, text))
	define("rtrim", plain(text, trimming(false, true), 1, text, text))
	define("substr", plain(text, substring, 1, text, integer, integer))
	define("left", plain(text, side(true), 0, text, integer))
	define("right", plain(text, side(false), 0, text, integer))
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

// cut cuts each piece after its first n characters, or before its last -n. It keeps the front, or else the back.
func (s characters) cut(pieces []piece, counts lane[int64], first int, front bool) {
	kept := -int(bit(front))
	cutAt := func(p piece, at int) piece {
		return piece{Start: p.Start + at&^kept, Size: at&kept | (p.Size-at)&^kept}
	}
	if s.ascii {
		for i, p := range pieces {
			n := int(counts.at(first + i))
			pieces[i] = cutAt(p, min(max(n+p.Size&(n>>63), 0), p.Size))
		}
		return
	}
	for i, p := range pieces {
		if value, n := s.Data[p.Start:][:p.Size], counts.at(first+i); n < 0 {
			pieces[i] = cutAt(p, runes.SkipBack(value, -clamped(n)))
		} else if n >= int64(p.Size) {
			pieces[i] = cutAt(p, p.Size)
		} else {
			pieces[i] = cutAt(p, runes.Skip(value, n))
		}
	}
}

func substring(c *Call) (arrow.Array, error) {
	s, starts, lengths := c.characters(0), c.integers(1, 1), c.integers(2, math.MaxInt64)
	if anyWanted(c, lengths, func(length int64) bool { return length < 0 }) {
		return nil, errs.Invalid.Errorf("substr cannot take a negative length")
	}
	skipped := combined(starts, starts, func(start, _ int64) int64 { return max(start-1, 0) })
	kept := combined(starts, lengths, func(start, length int64) int64 { return max(length+min(start-1, 0), 0) })
	return cuts(c, s.Texts, func(pieces []piece, first int) {
		if skipped.mask != 0 || skipped.at(0) > 0 {
			s.cut(pieces, skipped, first, false)
		}
		if len(c.Args) > 2 {
			s.cut(pieces, kept, first, true)
		}
	})
}

// side keeps n characters of one side, or drops -n of the other.
//
//go:noinline
func side(left bool) runner {
	return func(c *Call) (arrow.Array, error) {
		s, counts := c.characters(0), c.integers(1, 0)
		if !left {
			counts = combined(counts, counts, func(n, _ int64) int64 { return cmp.Or(-n, math.MaxInt64) })
		}
		return cuts(c, s.Texts, func(pieces []piece, first int) { s.cut(pieces, counts, first, left) })
	}
}

//go:noinline
func trimming(left, right bool) runner {
	return func(c *Call) (arrow.Array, error) {
		s, sets := c.bytes(0, ""), c.bytes(1, " ")
		var members [256]byte
		for _, b := range sets.At(0) {
			members[b] = 1
		}
		byBytes := sets.IsConstant() && runes.IsASCII(sets.At(0))
		return cuts(c, s, func(pieces []piece, first int) {
			if byBytes {
				trimBytes(pieces, s.Data, &members, left, right)
				return
			}
			for i, p := range pieces {
				value, set := s.Data[p.Start:][:p.Size], asString(sets.At(first+i))
				if left {
					value = bytes.TrimLeft(value, set)
				}
				start := p.Start + p.Size - len(value)
				if right {
					value = bytes.TrimRight(value, set)
				}
				pieces[i] = piece{Start: start, Size: len(value)}
			}
		})
	}
}

// trimBytes drops the first byte of a side without a branch, since one is common and more are rare.
func trimBytes(pieces []piece, data []byte, members *[256]byte, left, right bool) {
	for i := 0; i < len(pieces) && left; i++ {
		start, end := pieces[i].Start, pieces[i].Start+pieces[i].Size
		if start < end {
			start += int(members[data[start]])
		}
		for start < end && members[data[start]] != 0 {
			start++
		}
		pieces[i] = piece{Start: start, Size: end - start}
	}
	for i := 0; i < len(pieces) && right; i++ {
		start, end := pieces[i].Start, pieces[i].Start+pieces[i].Size
		if start < end {
			end -= int(members[data[end-1]])
		}
		for start < end && members[data[end-1]] != 0 {
			end--
		}
		pieces[i].Size = end - start
	}
}
