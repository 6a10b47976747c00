// Package rowset reads every Roaring bitmap that a table stores, and writes those of index files.
//
// A Set is a checked view of the bytes as they are stored. So, unlike with the Roaring library, a load allocates next
// to nothing, no number in a file sizes an allocation, and the cache knows what an entry takes.
package rowset

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sort"
	"unsafe"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/rowid"
)

var le = binary.LittleEndian

const (
	cookieWithoutRuns = 12346
	cookieWithRuns    = 12347
	longestArray      = 4096
	bitsBytes         = 1 << 16 / 8
)

type form uint8

const (
	asArray form = iota // ascending u16
	asBits              // 65,536 bits
	asRuns              // pairs of u16: start, length - 1
)

// container holds the ids that differ only in their low 16 bits.
type container struct {
	base  uint64
	data  []byte
	count int32
	form  form
}

// Set is an immutable set of ids. The zero Set is empty.
type Set struct {
	containers []container // ascending
	count      int64
	stored     int
}

var errDamaged = errs.Corrupt.Errorf("a set of rows is not valid")

// cursor hands out bytes. Once it has run short it gives zeros, and stays failed.
type cursor struct {
	data   []byte
	failed bool
}

func (c *cursor) take(n int) (taken []byte) {
	c.failed = c.failed || n > len(c.data)
	if c.failed {
		return make([]byte, min(n, 8))
	}
	taken, c.data = c.data[:n:n], c.data[n:]
	return taken
}

// Decode parses a row set, and keeps data:
//
//	| u32 n | n * (u32 high half of the ids, u32 size, a Roaring bitmap of their low halves) |
func Decode(data []byte) (*Set, error) {
	set, in := &Set{stored: cap(data)}, &cursor{data: data}
	for n := le.Uint32(in.take(4)); n > 0 && !in.failed; n-- {
		high, size := le.Uint32(in.take(4)), le.Uint32(in.take(4))
		if size == 0 && !in.failed {
			return nil, errs.Unsupported.Errorf("a set of rows names a whole fragment, which is not supported")
		}
		if !set.parse(&cursor{data: in.take(int(size))}, uint64(high)<<32) {
			return nil, errDamaged
		}
	}
	if in.failed {
		return nil, errDamaged
	}
	return set, nil
}

// Decode64 parses a 64-bit Roaring bitmap, and keeps data:
//
//	| u64 n | n * (u32 high half of the ids, a Roaring bitmap of their low halves) |
func Decode64(data []byte) (*Set, error) {
	set, in := &Set{stored: cap(data)}, &cursor{data: data}
	for n := le.Uint64(in.take(8)); n > 0; n-- {
		high := le.Uint32(in.take(4))
		if !set.parse(in, uint64(high)<<32) {
			return nil, errDamaged
		}
	}
	if in.failed {
		return nil, errDamaged
	}
	return set, nil
}

// DecodeBitmap parses a lone Roaring bitmap, and keeps data.
func DecodeBitmap(data []byte) (*Set, error) {
	set := &Set{stored: cap(data)}
	if !set.parse(&cursor{data: data}, 0) {
		return nil, errDamaged
	}
	return set, nil
}

// parse appends the containers of a portable Roaring bitmap, which hold 65,536 ids each:
//
//	| u32 12346 | u32 n |   or   | u16 12347 | u16 n-1 | a bit for each container: does it hold runs? |
//	| n * (u16 high half of the ids, u16 count-1) |
//	| n * u32 position, unless the cookie is 12347 and n < 4 |
//	| n containers: u16 r and r * (u16 start, u16 length-1), or up to 4,096 * u16, or 8 KiB of bits |
func (s *Set) parse(in *cursor, high uint64) bool {
	var (
		n      int
		isRuns []byte
	)
	switch cookie := le.Uint32(in.take(4)); {
	case cookie == cookieWithoutRuns:
		n = int(le.Uint32(in.take(4)))
	case cookie&0xFFFF == cookieWithRuns:
		n = int(cookie>>16) + 1
		isRuns = in.take((n + 7) / 8)
	default:
		return false
	}
	headers := in.take(4 * n)
	if isRuns == nil || n >= 4 {
		in.take(4 * n)
	}
	if in.failed {
		return false
	}
	s.containers = slices.Grow(s.containers, n)
	for i := range n {
		c := container{base: high | uint64(le.Uint16(headers[4*i:]))<<16, count: int32(le.Uint16(headers[4*i+2:])) + 1}
		switch {
		case isRuns != nil && isRuns[i/8]>>(i%8)&1 != 0:
			c.form, c.data = asRuns, in.take(4*int(le.Uint16(in.take(2))))
		case c.count <= longestArray:
			c.form, c.data = asArray, in.take(2*int(c.count))
		default:
			c.form, c.data = asBits, in.take(bitsBytes)
		}
		if last := len(s.containers) - 1; in.failed || !c.valid() || last >= 0 && s.containers[last].base >= c.base {
			return false
		}
		s.containers, s.count = append(s.containers, c), s.count+int64(c.count)
	}
	return true
}

func (c *container) word(i int) int { return int(le.Uint16(c.data[2*i:])) }

func (c *container) valid() bool {
	count, next := 0, 0
	switch c.form {
	case asArray:
		for ; count < len(c.data)/2 && c.word(count) >= next; count++ {
			next = c.word(count) + 1
		}
	case asBits:
		for i := 0; i < bitsBytes; i += 8 {
			count += bits.OnesCount64(le.Uint64(c.data[i:]))
		}
	case asRuns:
		for i := 0; i < len(c.data)/2; i += 2 {
			if c.word(i) < next {
				return false
			}
			count, next = count+c.word(i+1)+1, c.word(i)+c.word(i+1)+1
		}
	}
	return count == int(c.count) && next <= 1<<16
}

func (c *container) has(low uint16) bool {
	switch c.form {
	case asBits:
		return c.data[low/8]>>(low%8)&1 != 0
	case asArray:
		i := sort.Search(int(c.count), func(i int) bool { return c.word(i) >= int(low) })
		return i < int(c.count) && c.word(i) == int(low)
	default:
		i := sort.Search(len(c.data)/4, func(i int) bool { return c.word(2*i) > int(low) }) - 1
		return i >= 0 && int(low) <= c.word(2*i)+c.word(2*i+1)
	}
}

// fill writes the container's ids, or their low halves.
func fill[T uint32 | uint64](dst []T, c *container) {
	base := T(c.base)
	switch c.form {
	case asArray:
		for i := range dst[:c.count] {
			dst[i] = base | T(c.word(i))
		}
	case asBits:
		at := 0
		for i := 0; i < bitsBytes; i, base = i+8, base+64 {
			for word := le.Uint64(c.data[i:]); word != 0; word &= word - 1 {
				dst[at] = base | T(bits.TrailingZeros64(word))
				at++
			}
		}
	case asRuns:
		for i := 0; i < len(c.data)/2; i += 2 {
			rowid.Count(dst[:c.word(i+1)+1], base|T(c.word(i)))
			dst = dst[c.word(i+1)+1:]
		}
	}
}

// Len is the number of ids. Runs are small, so check it before listing them.
func (s *Set) Len() int64 { return s.count }

// Bytes is the memory that the set keeps.
func (s *Set) Bytes() int64 {
	const rounding = 16 // of two small allocations
	return int64(unsafe.Sizeof(*s)) + rounding + int64(s.stored) + int64(cap(s.containers))*int64(unsafe.Sizeof(container{}))
}

func (s *Set) from(id uint64) []container {
	return s.containers[sort.Search(len(s.containers), func(i int) bool { return s.containers[i].base >= id&^0xFFFF }):]
}

// Has reports whether an id is in the set.
func (s *Set) Has(id uint64) bool {
	rest := s.from(id)
	return len(rest) > 0 && rest[0].base == id&^0xFFFF && rest[0].has(uint16(id))
}

// Mark sets found[i] for each of the ascending offsets that, as an address in the fragment, is in the set.
func (s *Set) Mark(found []bool, fragment uint32, offsets []uint32) {
	rest := s.from(rowid.Address(fragment, 0))
	for i, offset := range offsets {
		base := rowid.Address(fragment, offset&^0xFFFF)
		for len(rest) > 0 && rest[0].base < base {
			rest = rest[1:]
		}
		if len(rest) == 0 {
			return
		}
		if rest[0].base == base {
			in := rest[0].has(uint16(offset))
			found[i] = found[i] || in
		}
	}
}

// Blocks calls visit with the ids in ascending order, up to 65,536 at a time. Visit may change them, but not keep them.
func (s *Set) Blocks(visit func(ids []uint64) error) error {
	var ids []uint64
	for i := range s.containers {
		c := &s.containers[i]
		ids = slices.Grow(ids[:0], int(c.count))[:c.count]
		fill(ids, c)
		if err := visit(ids); err != nil {
			return err
		}
	}
	return nil
}

// After returns a set of addresses as it is after some moves, which may be nil.
func (s *Set) After(moves *rowid.Remap) *Set {
	hasMoved := func(c container) bool { return moves.Moved(uint32(c.base >> 32)) }
	if moves == nil || !slices.ContainsFunc(s.containers, hasMoved) {
		return s
	}
	var moved Builder
	moved.AddSet(s, moves.Apply, nil)
	return moved.Set()
}

// Append appends the ids, ascending.
func (s *Set) Append(ids []uint64) []uint64 {
	for i := range s.containers {
		c, start := &s.containers[i], len(ids)
		ids = slices.Grow(ids, int(c.count))[:start+int(c.count)]
		fill(ids[start:], c)
	}
	return ids
}

// inFragment returns the containers of the set's addresses in one fragment.
func (s *Set) inFragment(fragment uint32) []container {
	rest := s.from(rowid.Address(fragment, 0))
	return rest[:sort.Search(len(rest), func(i int) bool { return rest[i].base>>32 > uint64(fragment) })]
}

// End returns the offset after the last of the set's addresses in one fragment, or 0 if it has none there.
func (s *Set) End(fragment uint32) int64 {
	within := s.inFragment(fragment)
	if len(within) == 0 {
		return 0
	}
	c := &within[len(within)-1]
	return int64(uint32(c.base)) + int64(c.last()) + 1
}

func (c *container) last() int {
	words := len(c.data) / 2
	switch c.form {
	case asArray:
		return c.word(words - 1)
	case asRuns:
		return c.word(words-2) + c.word(words-1)
	}
	for c.word(words-1) == 0 {
		words--
	}
	return 16*(words-1) + bits.Len(uint(c.word(words-1))) - 1
}

// Words returns the offsets of the set's addresses in one fragment as a plain bitmap, lowest bit first.
// It takes a bit for each offset below End, so check that first.
func (s *Set) Words(fragment uint32) []uint64 {
	words := make([]uint64, (s.End(fragment)+63)/64)
	s.SetBits(words, fragment)
	return words
}

// SetBits adds the offsets of the set's addresses in one fragment to a plain bitmap that reaches End.
func (s *Set) SetBits(words []uint64, fragment uint32) {
	within := s.inFragment(fragment)
	for i := range within {
		within[i].setBits(words[uint32(within[i].base)/64:])
	}
}

// setBits sets the bit of each id's low 16 bits. The words need reach no further than the last.
func (c *container) setBits(words []uint64) {
	switch c.form {
	case asArray:
		for i := range int(c.count) {
			words[c.word(i)/64] |= 1 << (c.word(i) % 64)
		}
	case asBits:
		words, data := words[:min(len(words), bitsBytes/8)], c.data
		for ; len(words) >= 4 && len(data) >= 32; words, data = words[4:], data[32:] {
			w, x := words[0]|le.Uint64(data), words[1]|le.Uint64(data[8:])
			y, z := words[2]|le.Uint64(data[16:]), words[3]|le.Uint64(data[24:])
			words[0], words[1], words[2], words[3] = w, x, y, z
		}
		for i := range words {
			words[i] |= le.Uint64(data[8*i:])
		}
	case asRuns:
		for i := 0; i < len(c.data)/2; i += 2 {
			for at, end := c.word(i), c.word(i)+c.word(i+1)+1; at < end; at = at&^63 + 64 {
				words[at/64] |= (1<<min(end-at, 64) - 1) << (at % 64)
			}
		}
	}
}

// Offsets returns the offsets below `rows` of the set's addresses in one fragment. It may give a few higher ones too.
func (s *Set) Offsets(fragment, rows uint32) []uint32 {
	within, count := s.from(rowid.Address(fragment, 0)), 0
	for i := range within {
		if within[i].base >= rowid.Address(fragment, rows) {
			within = within[:i]
			break
		}
		count += int(within[i].count)
	}
	offsets := make([]uint32, count)
	for i, at := 0, 0; i < len(within); i++ {
		fill(offsets[at:], &within[i])
		at += int(within[i].count)
	}
	return offsets
}
