package rowset

import (
	"cmp"
	"math/bits"
	"slices"
	"unsafe"

	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/rowid"
)

// Builder collects ids in any order, compressed as they come. The zero Builder is empty.
type Builder struct {
	pieces []container // none holds runs; several may have one base
	bytes  int64
}

// Add adds ids. It is fastest if they ascend.
func (b *Builder) Add(ids []uint64) {
	var lows []uint16
	var shared room
	for len(ids) > 0 {
		n := 1
		for n < len(ids) && ids[n] > ids[n-1] && ids[n]>>16 == ids[0]>>16 {
			n++
		}
		lows = slices.Grow(lows[:0], n)[:n]
		for i := range lows {
			lows[i] = uint16(ids[i])
		}
		b.addBlockIn(&shared, len(ids), ids[0]&^0xFFFF, lows)
		ids = ids[n:]
	}
}

// AddSet adds a set's ids as translate changes them, but for those that become rowid.Gone. Where keeps is not nil and
// says that those up to some id with the same high half stay, the builder takes over the set's memory. The set must
// then not be used again, nor AddBlock follow.
func (b *Builder) AddSet(s *Set, translate func(ids []uint64), keeps func(last uint64) bool) {
	var ids []uint64
	flush := func() {
		translate(ids)
		b.Add(slices.DeleteFunc(ids, func(id uint64) bool { return id == rowid.Gone }))
	}
	var kept Builder
	if keeps != nil {
		kept.pieces = s.containers[:0]
	}
	for i := range s.containers {
		c := &s.containers[i]
		if keeps != nil && c.form != asRuns && keeps(c.base|uint64(c.last())) {
			kept.pieces, kept.bytes = append(kept.pieces, *c), kept.bytes+int64(len(c.data))+int64(unsafe.Sizeof(*c))
			continue
		}
		if ids == nil {
			ids = mem.AllocOf[uint64](int(min(s.count, 1<<16)))[:0]
		} else if len(ids)+int(c.count) > 1<<16 {
			flush()
			ids = ids[:0]
		}
		start := len(ids)
		ids = ids[:start+int(c.count)]
		fill(ids[start:], c)
	}
	if ids != nil {
		flush()
		mem.FreeOf(ids)
	}
	if len(kept.pieces) > len(b.pieces) { // The shorter list is copied.
		*b, kept = kept, *b
	}
	b.Merge(&kept)
}

// room is memory for many small containers, which would cost more to allocate one by one than to fill.
type room []byte

// copyOf is told how many ids are still to come, these included.
func (r *room) copyOf(lows []uint16, left int) []byte {
	const mostShared = 512 // ids
	size := 2 * len(lows)
	if len(*r) < size {
		*r = make([]byte, max(size, 2*min(left, mostShared)))
	}
	data := (*r)[:size:size]
	*r = (*r)[copy(data, mem.Bytes(lows)):]
	return data
}

// Distribute adds each id to the builder that its code names. It is fastest if the ids ascend.
func Distribute(builders []Builder, codes []uint32, ids []uint64) {
	lows, ends := mem.AllocOf[uint16](min(len(ids), 1<<16)), make([]uint32, len(builders))
	defer mem.FreeOf(lows)
	var shared room
	for len(ids) > 0 {
		n := 1
		for n < min(len(ids), len(lows)) && ids[n] >= ids[n-1] && ids[n]>>16 == ids[0]>>16 {
			n++
		}
		clear(ends)
		for _, code := range codes[:n] {
			ends[code]++
		}
		start := uint32(0)
		for code, count := range ends {
			ends[code], start = start, start+count
		}
		for i, code := range codes[:n] {
			lows[ends[code]] = uint16(ids[i])
			ends[code]++
		}
		start = 0
		for code, end := range ends {
			if start < end {
				builders[code].addBlockIn(&shared, len(ids)-int(start), ids[0]&^0xFFFF, slices.Compact(lows[start:end]))
			}
			start = end
		}
		codes, ids = codes[n:], ids[n:]
	}
}

// AddBlock adds the ids that are base, a multiple of 65,536, plus each of some strictly ascending numbers. Many small
// blocks of one base take no more room than one, if they come in order.
func (b *Builder) AddBlock(base uint64, lows []uint16) {
	if len(lows) == 0 {
		return
	}
	if len(b.pieces) == 0 {
		b.addBlock(base, lows)
		return
	}
	last := &b.pieces[len(b.pieces)-1]
	if last.base != base || last.form == asArray && last.last() >= int(lows[0]) {
		b.addBlock(base, lows)
		return
	}
	b.bytes -= int64(len(last.data))
	if last.form == asArray && int(last.count)+len(lows) <= longestArray {
		last.data, last.count = append(last.data, mem.Bytes(lows)...), last.count+int32(len(lows))
	} else {
		last.addBits(lows)
	}
	b.bytes += int64(len(last.data))
}

// addBits turns a builder's container into bits, and sets some more.
func (c *container) addBits(lows []uint16) {
	if c.form == asArray {
		words := make([]uint64, bitsBytes/8)
		c.setBits(words)
		c.form, c.data = asBits, mem.Bytes(words)
	}
	words, count := (*[bitsBytes / 8]uint64)(mem.View[uint64](c.data)), c.count
	for _, low := range lows {
		word := words[low/64]
		words[low/64], count = word|1<<(low%64), count+int32(^word>>(low%64)&1)
	}
	c.count = count
}

// addBlock adds the ids that are base, a multiple of 65,536, plus each of some strictly ascending numbers.
func (b *Builder) addBlock(base uint64, lows []uint16) { b.addBlockIn(new(room), 0, base, lows) }

func (b *Builder) addBlockIn(shared *room, left int, base uint64, lows []uint16) {
	piece := container{base: base, count: int32(len(lows))}
	if len(lows) <= longestArray {
		piece.data = shared.copyOf(lows, left)
	} else {
		words := new([bitsBytes / 8]uint64)
		for _, low := range lows {
			words[low/64] |= 1 << (low % 64)
		}
		piece.form, piece.data = asBits, mem.Bytes(words[:])
	}
	b.pieces, b.bytes = append(b.pieces, piece), b.bytes+int64(len(piece.data))+int64(unsafe.Sizeof(piece))
}

// Merge adds the ids of another builder, which must not be used again.
func (b *Builder) Merge(other *Builder) {
	b.pieces, b.bytes = append(b.pieces, other.pieces...), b.bytes+other.bytes
}

// Reset empties the builder.
func (b *Builder) Reset() { b.pieces, b.bytes = b.pieces[:0], 0 }

// Set returns the ids so far. The builder must not be used again.
func (b *Builder) Set() *Set {
	set := &Set{containers: b.containers(), stored: int(b.bytes)}
	for _, c := range set.containers {
		set.count += int64(c.count)
	}
	return set
}

// Bytes is about the memory that the builder takes. It is 0 only if there are no ids.
func (b *Builder) Bytes() int64 { return b.bytes }

// containers leaves one container for each base, ascending.
func (b *Builder) containers() []container {
	ascending := 1
	for ascending < len(b.pieces) && b.pieces[ascending-1].base < b.pieces[ascending].base {
		ascending++
	}
	if ascending >= len(b.pieces) {
		return b.pieces
	}
	slices.SortFunc(b.pieces, func(x, y container) int { return cmp.Compare(x.base, y.base) })
	merged := b.pieces[:0]
	for rest := b.pieces; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].base == rest[0].base {
			n++
		}
		merged, rest = append(merged, unite(rest[:n])), rest[n:]
	}
	b.pieces = merged
	return merged
}

func unite(pieces []container) container {
	if len(pieces) == 1 {
		return pieces[0]
	}
	if joined, ok := joinApart(pieces); ok {
		return joined
	}
	var words [bitsBytes / 8]uint64
	for i := range pieces {
		pieces[i].setBits(words[:])
	}
	united := container{base: pieces[0].base}
	for _, word := range &words {
		united.count += int32(bits.OnesCount64(word))
	}
	if united.count > longestArray {
		united.form, united.data = asBits, mem.Bytes(slices.Clone(words[:]))
		return united
	}
	united.data = make([]byte, 0, 2*united.count)
	for j, word := range &words {
		for ; word != 0; word &= word - 1 {
			united.data = le.AppendUint16(united.data, uint16(64*j+bits.TrailingZeros64(word)))
		}
	}
	return united
}

// joinApart is unite for small arrays whose ranges do not overlap, as those of a table's chunks do not.
func joinApart(pieces []container) (joined container, ok bool) {
	joined.base = pieces[0].base
	for i := range pieces {
		joined.count += pieces[i].count
		if joined.count > longestArray {
			return joined, false
		}
	}
	slices.SortFunc(pieces, func(x, y container) int { return x.word(0) - y.word(0) })
	joined.data = make([]byte, 0, 2*joined.count)
	for i := range pieces {
		if i > 0 && pieces[i-1].last() >= pieces[i].word(0) {
			return joined, false
		}
		joined.data = append(joined.data, pieces[i].data...)
	}
	return joined, true
}

// Append appends the row set that Decode reads.
func (b *Builder) Append(dst []byte) []byte {
	groups := b.byHighHalf()
	dst = le.AppendUint32(slices.Grow(dst, int(b.bytes)), uint32(len(groups)))
	for _, group := range groups {
		dst = le.AppendUint32(le.AppendUint32(dst, uint32(group[0].base>>32)), 0)
		bitmap := len(dst)
		dst = appendBitmap(dst, group)
		le.PutUint32(dst[bitmap-4:], uint32(len(dst)-bitmap))
	}
	return dst
}

// Append64 appends the 64-bit Roaring bitmap that Decode64 reads.
func (b *Builder) Append64(dst []byte) []byte {
	groups := b.byHighHalf()
	dst = le.AppendUint64(slices.Grow(dst, int(b.bytes)), uint64(len(groups)))
	for _, group := range groups {
		dst = appendBitmap(le.AppendUint32(dst, uint32(group[0].base>>32)), group)
	}
	return dst
}

func (b *Builder) byHighHalf() (groups [][]container) {
	for rest := b.containers(); len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].base>>32 == rest[0].base>>32 {
			n++
		}
		groups, rest = append(groups, rest[:n]), rest[n:]
	}
	return groups
}

// Bitmap returns the ids, which are all below 2^32, as the lone Roaring bitmap that DecodeBitmap reads.
func (b *Builder) Bitmap() []byte { return appendBitmap(nil, b.containers()) }

func appendBitmap(dst []byte, containers []container) []byte {
	dst = le.AppendUint32(le.AppendUint32(dst, cookieWithoutRuns), uint32(len(containers)))
	for _, c := range containers {
		dst = le.AppendUint16(le.AppendUint16(dst, uint16(c.base>>16)), uint16(c.count-1))
	}
	position := 8 + 8*len(containers)
	for _, c := range containers {
		dst, position = le.AppendUint32(dst, uint32(position)), position+len(c.data)
	}
	for _, c := range containers {
		dst = append(dst, c.data...)
	}
	return dst
}
