package spill

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/kernel/radix"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
)

// Key is one column to sort by. NaN is greatest, and dictionaries go by value.
type Key struct {
	Column     int
	Descending bool
	NullsFirst bool
}

// orderer sorts the numbers of some rows, stably. It sorts by as much of their keys as fits a word beside each row's
// place, and then each run of ties by what follows. It leaves alone the runs whose order nobody needs.
type orderer struct {
	ctx           context.Context
	levels        levels
	rows          []uint32
	packed, spare []uint64 // a run uses the same stretch of these as of rows

	wanted int // only so many of the first rows need be right
	// The rows from this number on are splitters, and the rest need only be on the right side of each. They start at
	// the two ends of rows, and so stay at the ends of any run. It is 0 for a full sort.
	firstSplitter uint32

	nesting, sinceYield int
	err                 error
}

func newOrderer(ctx context.Context, rows int) *orderer {
	o := &orderer{ctx: ctx, rows: mem.AllocOf[uint32](rows), wanted: rows}
	o.packed, o.spare = mem.AllocOf[uint64](rows), mem.AllocOf[uint64](rows)
	radix.Count(o.rows, 0)
	return o
}

// OrderTexts returns the places of some texts in ascending order. Offsets has where each starts in a block from mem,
// and then where the last ends.
func OrderTexts(ctx context.Context, offsets []uint64, block []byte) ([]uint32, error) {
	o := newOrderer(ctx, len(offsets)-1)
	defer o.free()
	if block != nil {
		o.levels = levels{{words: offsets, bytes: block}}
		o.byLevel(0, 0, len(o.rows))
		o.levels = nil
	}
	return slices.Clone(o.rows), o.err
}

// load reads the keys of some rows, and then those of the splitters, if any. It may trade a column of text for one
// array that has the splitters after its rows, and that must outlive the sort. Then its bytes are copied only once.
func (o *orderer) load(from columns, keys []Key, splitters []arrow.Array) error {
	for i, key := range keys {
		if slices.ContainsFunc(keys[:i], func(k Key) bool { return k.Column == key.Column }) {
			continue
		}
		parts := from[key.Column]
		if splitters != nil {
			parts = append(slices.Clip(parts), splitters[i])
		}
		if arrow.IsBaseBinary(parts[0].DataType().ID()) {
			if whole, err := column.Concat(parts); err == nil { // Else they are too large for their offsets.
				column.Release(from[key.Column])
				parts = []arrow.Array{whole}
				from[key.Column] = parts
			}
		}
		if err := o.levels.add(o.ctx, key, parts, len(o.rows)); err != nil {
			return err
		}
	}
	return nil
}

// sort orders o.rows, and frees all else.
func (o *orderer) sort() error {
	o.byLevel(0, 0, len(o.rows))
	o.freeKeys()
	return o.err
}

func (o *orderer) freeKeys() {
	o.levels.free()
	mem.FreeOf(o.packed)
	mem.FreeOf(o.spare)
	o.levels, o.packed, o.spare = nil, nil, nil
}

func (o *orderer) free() {
	o.freeKeys()
	mem.FreeOf(o.rows)
}

func (o *orderer) byLevel(level, from, to int) {
	switch {
	case level == len(o.levels):
	case o.levels[level].bytes == nil:
		o.byWord(level, from, to)
	default:
		o.byText(level, 0, from, to)
	}
}

const (
	// Texts that tie so many times over are compared whole, which ends the recursion.
	deepestNesting = 24
	yieldRows      = 1 << 18
	// A run of so many rows is sorted by counting, a digit at a time.
	manyRows, digitBits = 512, 11
)

// needsSorting also lets other work have a turn now and then.
func (o *orderer) needsSorting(from, to int) bool {
	if to-from < 2 || from >= o.wanted || max(o.rows[from], o.rows[to-1]) < o.firstSplitter {
		return false
	}
	o.sinceYield += to - from
	if o.sinceYield > yieldRows && o.err == nil {
		o.sinceYield, o.err = 0, sched.Yield(o.ctx)
	}
	return o.err == nil
}

// byWord sorts a run by the highest of the bits in which its words differ.
func (o *orderer) byWord(level, from, to int) {
	if !o.needsSorting(from, to) {
		return
	}
	words, rows := o.levels[level].words, o.rows[from:to]
	packed := o.packed[from:to][:len(rows)]
	least, greatest := uint64(math.MaxUint64), uint64(0)
	if len(rows) >= manyRows {
		gather.Fixed(mem.Bytes(packed), mem.Bytes(words), 8, rows, 0)
		least, greatest = boundsOf(packed)
	} else {
		for i, row := range rows {
			word := words[row]
			packed[i], least, greatest = word, min(least, word), max(greatest, word)
		}
	}
	last := level+1 == len(o.levels)
	switch {
	case least == greatest:
		o.byLevel(level+1, from, to)
		return
	case last && slices.IsSorted(packed):
		return
	}
	placeBits, width := uint(bits.Len(uint(len(rows)-1))), uint(bits.Len64(greatest-least))
	kept := min(width, 64-placeBits)
	switch {
	case len(rows) < manyRows:
	case o.firstSplitter > 0: // One digit leaves few rows that tie with a splitter.
		kept = min(kept, digitBits)
	default: // Two leave few ties at all.
		kept = min(kept, 2*digitBits)
	}
	dropped := width - kept
	radix.Place(packed, least, uint64(dropped), uint64(placeBits))
	packed = o.arrange(from, to, placeBits, 1<<kept-1)
	if dropped == 0 && last {
		return
	}
	for start, end := nextTie(packed, 0, placeBits); start < end; start, end = nextTie(packed, end, placeBits) {
		if dropped > 0 {
			o.byWord(level, from+start, from+end)
		} else {
			o.byLevel(level+1, from+start, from+end)
		}
	}
}

// nextTie finds the first run of words, from one on, that differ only in their places. It is empty if there is none.
func nextTie(packed []uint64, from int, placeBits uint) (start, end int) {
	places := uint64(1) << (placeBits & 63)
	for end = from + 1; end < len(packed) && packed[end]^packed[end-1] >= places; {
		end++
	}
	if end >= len(packed) {
		return 0, 0
	}
	for start = end - 1; end < len(packed) && packed[end]^packed[start] < places; {
		end++
	}
	return start, end
}

// arrange sorts a run by its packed words, of which only some bits above the places vary. It returns those words, or
// as many of the first as are wanted.
func (o *orderer) arrange(from, to int, placeBits uint, varying uint64) []uint64 {
	rows, packed, spare := o.rows[from:to], o.packed[from:to], o.spare[from:to]
	if len(rows) >= manyRows && o.wanted-from < len(rows)/4 {
		packed = keepLeast(packed, spare, o.wanted-from, placeBits)
	}
	if len(rows) >= manyRows && o.firstSplitter > 0 && bits.OnesCount64(varying) > digitBits {
		varying = o.placeAmongSplitters(rows, packed, placeBits)
	}
	radix.Sort(packed, spare, varying<<(placeBits&63))
	before, places := mem.View[uint32](mem.Bytes(spare)), uint64(1)<<(placeBits&63)-1
	copy(before, rows)
	rows = rows[:len(packed)]
	for i, word := range packed {
		rows[i] = before[word&places]
	}
	return packed
}

// keepLeast drops most of the words that are not among some least ones, or tied with those. It judges by a sample.
func keepLeast(packed, spare []uint64, wanted int, placeBits uint) []uint64 {
	const sampled, margin = 256, 2
	sample := spare[:sampled]
	for i := range sample {
		sample[i] = packed[i*(len(packed)-1)/(sampled-1)]
	}
	radix.Sort(sample, spare[sampled:], math.MaxUint64)
	bound, kept := sample[3*wanted*sampled/(2*len(packed))+margin]|(1<<placeBits-1), 0
	for _, word := range packed {
		_, beyond := bits.Sub64(bound, word, 0)
		spare[kept] = word
		kept += 1 - int(beyond)
	}
	if kept < wanted {
		return packed
	}
	return packed[:copy(packed, spare[:kept])]
}

// placeAmongSplitters replaces each of a run's words by a small number, and returns the bits of those. It is twice
// the count of the splitters' words that are less, plus 1 if one is equal.
func (o *orderer) placeAmongSplitters(rows []uint32, packed []uint64, placeBits uint) (varying uint64) {
	var room [mostBuckets]uint64
	bounds, places := room[:0], uint64(1)<<placeBits-1
	front := 0
	for ; front < len(rows) && rows[front] >= o.firstSplitter; front++ {
		bounds = append(bounds, packed[front]|places)
	}
	for back := len(rows) - 1; back > front && rows[back] >= o.firstSplitter; back-- {
		bounds = append(bounds, packed[back]|places)
	}
	slices.Sort(bounds)
	count := len(slices.Compact(bounds))
	size := uint64(1) << bits.Len(uint(count))
	for i := count; i < int(size); i++ {
		room[i] = math.MaxUint64
	}
	for i, word := range packed {
		less := uint64(0)
		for step := size / 2; step > 0; step /= 2 { // A search whose branches cannot be mispredicted.
			_, below := bits.Sub64(room[(less+step-1)%mostBuckets], word, 0)
			less += step & -below
		}
		_, unequal := bits.Sub64(word|places, room[less%mostBuckets], 0)
		packed[i] = (2*less+1-unequal)<<(placeBits&63) | uint64(i)
	}
	return 2*size - 1
}

// byText sorts rows whose bytes are equal up to some depth, by as many more as fit a word:
//
//	| the next bytes, padded with zeros | 4 bits: how many there are, plus 1 if more follow | the row's place |
func (o *orderer) byText(level, depth, from, to int) {
	if !o.needsSorting(from, to) {
		return
	}
	if to-from == 2 || o.nesting > deepestNesting {
		o.byComparing(level, depth, from, to)
		return
	}
	key, rows, packed := &o.levels[level], o.rows[from:to], o.packed[from:to]
	placeBits := uint(bits.Len(uint(len(rows) - 1)))
	width := int(60-placeBits) / 8
	differing := key.pack(packed, rows, uint64(depth), uint64(width), placeBits) >> placeBits
	if differing == 0 {
		equal := len(key.bytesAt(rows[0])) <= depth+width
		if !equal {
			depth, equal = key.shared(rows, depth+width)
		}
		if equal {
			o.byLevel(level+1, from, to)
			return
		}
		differing = key.pack(packed, rows, uint64(depth), uint64(width), placeBits) >> placeBits
	}
	varying := (uint64(1)<<bits.Len64(differing) - 1) &^ (1<<bits.TrailingZeros64(differing) - 1)
	packed = o.arrange(from, to, placeBits, varying)
	o.nesting++
	for start, end := nextTie(packed, 0, placeBits); start < end; start, end = nextTie(packed, end, placeBits) {
		if row := rows[start]; int(key.words[row+1]-key.words[row]) > depth+width {
			o.byText(level, depth+width, from+start, from+end)
		} else {
			o.byLevel(level+1, from+start, from+end)
		}
	}
	o.nesting--
}

// pack makes the words of byText, and returns the bits in which they differ.
func (l *level) pack(packed []uint64, rows []uint32, depth, width uint64, placeBits uint) uint64 {
	// The bytes are fetched in a loop that does little else, so that their cache misses overlap.
	starts, data := l.words, l.bytes[:cap(l.bytes)]
	packed = packed[:len(rows)]
	for i, row := range rows {
		start := starts[row] + depth
		packed[i] = binary.BigEndian.Uint64(data[start:start+8])&^0xFF | min(starts[row+1]-start, width+1)
	}
	some, all, flip := uint64(0), uint64(math.MaxUint64), uint64(0)
	if l.descending {
		flip = math.MaxUint64 << (placeBits & 63)
	}
	for i, next := range packed {
		size := next & 0xFF
		next &^= math.MaxUint64 >> (8 * min(size, width) & 63)
		word := (next>>((64-8*width)&63)<<4|size)<<(placeBits&63) ^ flip | uint64(i)
		packed[i], some, all = word, some|word, all&word
	}
	return some &^ all
}

// shared returns where the bytes of some rows, which are equal up to a depth, first differ or end.
func (l *level) shared(rows []uint32, depth int) (_ int, equal bool) {
	data, first := l.bytes[:cap(l.bytes)], l.words[rows[0]]
	size := l.words[rows[0]+1] - first
	end, sizes := size, uint64(0)
	for _, row := range rows[1:] {
		start := l.words[row]
		own := l.words[row+1] - start
		end, sizes = min(end, own), sizes|(own^size)
		for at := uint64(depth); at < end; at += 8 {
			differing := binary.LittleEndian.Uint64(data[first+at:]) ^ binary.LittleEndian.Uint64(data[start+at:])
			if differing != 0 {
				end = min(end, at+uint64(bits.TrailingZeros64(differing)/8))
			}
		}
	}
	return int(end), sizes == 0 && end == size
}

func (o *orderer) byComparing(level, depth, from, to int) {
	key := &o.levels[level]
	compare := func(a, b uint32) int {
		if key.descending {
			a, b = b, a
		}
		return bytes.Compare(key.bytesAt(a)[depth:], key.bytesAt(b)[depth:])
	}
	if pair := o.rows[from:to]; len(pair) == 2 {
		switch order := compare(pair[0], pair[1]); {
		case order > 0:
			pair[0], pair[1] = pair[1], pair[0]
		case order == 0:
			o.byLevel(level+1, from, to)
		}
		return
	}
	slices.SortStableFunc(o.rows[from:to], compare)
	for end := from + 1; from < to && level+1 < len(o.levels); from, end = end, end+1 {
		for end < to && compare(o.rows[from], o.rows[end]) == 0 {
			end++
		}
		o.byLevel(level+1, from, end)
	}
}
