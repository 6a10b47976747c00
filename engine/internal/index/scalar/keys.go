package scalar

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

// key is a value in a form that sorts as index files do. A type of up to 8 bytes uses only the word, and
// any other only the bytes.
type key struct {
	word  uint64
	bytes string
}

// bottom is below or equal to the key of every value, and top above.
var bottom, top = key{}, key{word: math.MaxUint64}.next()

func (k key) compare(other key) int {
	if k.word != other.word {
		return cmp.Compare(k.word, other.word)
	}
	return strings.Compare(k.bytes, other.bytes)
}

// next returns the least key above k.
func (k key) next() key { return key{k.word, k.bytes + "\x00"} }

// clone returns a key that shares no memory.
func (k key) clone() key { return key{k.word, strings.Clone(k.bytes)} }

// keys is a list of keys of one type.
type keys struct {
	words   []uint64
	offsets []int64 // into data, and one more than there are keys; nil if the keys are words
	data    []byte
}

func (k *keys) len() int { return max(len(k.words), len(k.offsets)-1) }

// at returns a key that shares the list's memory.
func (k *keys) at(i int) key {
	if k.offsets == nil {
		return key{word: k.words[i]}
	}
	value := k.data[k.offsets[i]:k.offsets[i+1]]
	return key{bytes: unsafe.String(unsafe.SliceData(value), len(value))}
}

// summary returns a word that equal keys share, and whether no other key has it. That of a long key is a hash.
func (k *keys) summary(i int) (word uint64, exact bool) {
	if k.offsets == nil {
		return k.words[i], true
	}
	value := k.data[k.offsets[i]:k.offsets[i+1]]
	if len(value) < 8 {
		return runes.Head(value) | uint64(len(value)), true
	}
	return xxh3.Hash(value) | 8, false
}

func (k *keys) add(next key) {
	if k.offsets == nil {
		k.words = append(k.words, next.word)
		return
	}
	k.data = append(k.data, next.bytes...)
	k.offsets = append(k.offsets, int64(len(k.data)))
}

// reset empties the list, and keeps its memory.
func (k *keys) reset() {
	k.words, k.offsets, k.data = k.words[:0], k.offsets[:min(len(k.offsets), 1)], k.data[:0]
}

// pick copies some of the keys.
func (k *keys) pick(positions []uint32) keys {
	if k.offsets == nil {
		return keys{words: pickOf(k.words, positions)}
	}
	size := int64(0)
	for _, i := range positions {
		size += k.offsets[i+1] - k.offsets[i]
	}
	picked := keys{offsets: make([]int64, 1, len(positions)+1), data: slices.Grow([]byte(nil), int(size))}
	for _, i := range positions {
		picked.add(k.at(int(i)))
	}
	return picked
}

func pickOf[T any](values []T, positions []uint32) []T {
	picked := make([]T, len(positions))
	for i, at := range positions {
		picked[i] = values[at]
	}
	return picked
}

// search returns how many of the keys, which ascend, are below a bound, and how many comparisons that took.
func (k *keys) search(bound key) (below, comparisons int) {
	if len(k.words) == 0 {
		return k.searchBetween(0, k.len(), bound)
	}
	// Neighbouring numbers are mostly spread evenly, and a plain search would miss the cache at every step.
	least, most := k.words[0], k.words[len(k.words)-1]
	share := float64(min(max(bound.word, least), most)-least) / (float64(most-least) + 1)
	return k.searchNear(int(share*float64(len(k.words))), bound)
}

// searchNear is search that widens from a guess at the answer.
func (k *keys) searchNear(guess int, bound key) (below, comparisons int) {
	isBelow := func(i int) bool { comparisons++; return k.isBelow(i, bound) }
	low, high := guess, guess
	for step := 4; low > 0 && !isBelow(low-1); step *= 4 {
		low, high = max(low-step, 0), low-1
	}
	for step := 4; high >= guess && high < k.len() && isBelow(high); step *= 4 {
		low, high = high+1, min(high+step, k.len())
	}
	below, more := k.searchBetween(low, high, bound)
	return below, comparisons + more
}

// searchBetween is search for an answer that is known to lie from low to high.
func (k *keys) searchBetween(low, high int, bound key) (below, comparisons int) {
	below = low + sort.Search(high-low, func(i int) bool { comparisons++; return !k.isBelow(low+i, bound) })
	return below, comparisons
}

func (k *keys) isBelow(i int, bound key) bool {
	if k.offsets == nil {
		return k.words[i] < bound.word || k.words[i] == bound.word && bound.bytes != ""
	}
	return k.at(i).compare(bound) < 0
}

// precedes reports whether the i-th key is below the j-th of some others.
func (k *keys) precedes(i int, others *keys, j int) bool {
	if k.offsets == nil {
		return k.words[i] < others.words[j]
	}
	return k.at(i).bytes < others.at(j).bytes
}

func (k *keys) ascend() bool {
	for i := 2; i < len(k.offsets); i++ {
		if bytes.Compare(k.data[k.offsets[i-2]:k.offsets[i-1]], k.data[k.offsets[i-1]:k.offsets[i]]) > 0 {
			return false
		}
	}
	return slices.IsSorted(k.words)
}

func (k *keys) bytes() int64 { return int64(8*cap(k.words) + 8*cap(k.offsets) + cap(k.data)) }

type class int

const (
	integer class = iota // or a time
	// Only floats differ from package column's keys, which make all NaNs one value and both zeros another.
	// Index files keep their bits, in IEEE total order: -NaN, -inf, -0, 0, inf, NaN.
	floating
	boolean
	decimal
	fixedBytes
	variableBytes
)

// Domain turns the values of one type into keys and back.
type Domain struct {
	of    arrow.DataType
	class class
	width int // in bytes, if fixed
}

// DomainOf reports whether the values of a type can be keys.
func DomainOf(t arrow.DataType) (d Domain, ok bool) {
	d.of = t
	if fixed, ok := t.(arrow.FixedWidthDataType); ok {
		d.width = fixed.BitWidth() / 8
	}
	switch id := t.ID(); {
	case arrow.IsInteger(id), slices.Contains(timeTypes, id):
		d.class = integer
	case id == arrow.FLOAT16, id == arrow.FLOAT32, id == arrow.FLOAT64:
		d.class = floating
	case id == arrow.BOOL:
		d.class = boolean
	case arrow.IsDecimal(id):
		d.class = decimal
	case id == arrow.FIXED_SIZE_BINARY:
		d.class = fixedBytes
	case arrow.IsBaseBinary(id):
		d.class = variableBytes
	default:
		return d, false
	}
	return d, true
}

var timeTypes = []arrow.Type{arrow.DATE32, arrow.DATE64, arrow.TIME32, arrow.TIME64, arrow.TIMESTAMP, arrow.DURATION}

// Holds reports whether the values of a type are this domain's.
func (d Domain) Holds(t arrow.DataType) bool {
	other, ok := DomainOf(t)
	return ok && (arrow.TypeEqual(other.of, d.of) || d.class == variableBytes && other.class == variableBytes)
}

func (d Domain) inWords() bool { return d.class <= boolean }

// newKeys returns an empty list.
func (d Domain) newKeys() keys {
	if d.inWords() {
		return keys{}
	}
	return keys{offsets: []int64{0}}
}

func (d Domain) signBit() uint64 { return 1 << (8*d.width - 1) }

// encode copies the values of a plain array onto the Go heap as keys. Those of null rows mean nothing.
func (d Domain) encode(a arrow.Array) keys {
	if a.Len() == 0 {
		return d.newKeys()
	}
	if !d.inWords() {
		return d.encodeBytes(a)
	}
	words := make([]uint64, a.Len())
	d.fillWords(a, words)
	return keys{words: words}
}

func (d Domain) fillWords(a arrow.Array, words []uint64) {
	switch {
	case d.class != floating:
		column.OrderWords(a, words)
	case d.width == 2:
		floatsToWords(words, column.Values[uint16](a))
	case d.width == 4:
		floatsToWords(words, column.Values[uint32](a))
	default:
		floatsToWords(words, column.Values[uint64](a))
	}
}

// floatsToWords flips each float's sign, and all the other bits of a negative one.
func floatsToWords[Bits uint16 | uint32 | uint64](words []uint64, floats []Bits) {
	top := 8*unsafe.Sizeof(floats[0]) - 1
	for i, value := range floats[:len(words)] {
		words[i] = uint64(value ^ (1<<top | -(value >> top)))
	}
}

func wordsToFloats[Bits uint16 | uint32 | uint64](floats []Bits, words []uint64) {
	top := 8*unsafe.Sizeof(floats[0]) - 1
	for i, word := range words {
		floats[i] = Bits(word) ^ (1<<top | (Bits(word)>>top - 1))
	}
}

func (d Domain) encodeBytes(a arrow.Array) keys {
	k := viewBytes(a)
	k.data = slices.Clone(k.data)
	for rest := k.data; d.class == decimal && len(rest) > 0; rest = rest[d.width:] {
		column.DecimalToKey(rest[:d.width])
	}
	return k
}

// view is encode for keys that do not outlive the array.
func (d Domain) view(a arrow.Array) keys {
	if d.class < fixedBytes || a.Len() == 0 {
		return d.encode(a)
	}
	return viewBytes(a)
}

func viewBytes(a arrow.Array) keys {
	texts := column.TextsOf(a)
	k, first := keys{offsets: make([]int64, a.Len()+1), data: texts.All()}, texts.Start(0)
	for row := range k.offsets {
		k.offsets[row] = int64(texts.Start(row) - first)
	}
	return k
}

// decode is the inverse of encode. The array starts with some nulls.
func (d Domain) decode(nulls int, k keys) (arrow.Array, error) {
	rows := nulls + k.len()
	parts := column.Parts{Type: d.of, Rows: rows}
	if nulls > 0 {
		parts.Validity = mem.Zeroed(column.BitmapBytes(rows))
		column.CopyBits(parts.Validity, nulls, nil, 0, k.len())
	}
	if d.class == variableBytes {
		data := k.data[k.offsets[0]:k.offsets[k.len()]]
		switch {
		case arrow.IsLargeBinaryLike(d.of.ID()):
			parts.Values = offsetsOf[int64](nulls, k.offsets)
		case len(data) <= math.MaxInt32:
			parts.Values = offsetsOf[int32](nulls, k.offsets)
		default:
			parts.Free()
			return nil, errs.Invalid.Errorf("the keys are %w of type %s", column.ErrOverflow, d.of)
		}
		parts.Bytes = append(mem.Alloc(len(data))[:0], data...)
		return parts.Array(), nil
	}
	if d.class == boolean {
		parts.Values = mem.Zeroed(column.BitmapBytes(rows))
		for i, w := range k.words {
			parts.Values[(nulls+i)/8] |= byte(w) << ((nulls + i) % 8)
		}
		return parts.Array(), nil
	}
	parts.Values = mem.Alloc(rows * d.width)
	clear(parts.Values[:nulls*d.width])
	d.decodeFixed(parts.Values[nulls*d.width:], k)
	return parts.Array(), nil
}

// offsetsOf returns, in a block from mem, the offsets of some nulls and then some keys.
func offsetsOf[O int32 | int64](nulls int, offsets []int64) []byte {
	out := mem.AllocOf[O](nulls + len(offsets))
	clear(out[:nulls])
	for i, at := range offsets {
		out[nulls+i] = O(at - offsets[0])
	}
	return mem.Bytes(out)
}

func (d Domain) decodeFixed(values []byte, k keys) {
	switch {
	case !d.inWords():
		copy(values, k.data[k.offsets[0]:])
		for ; d.class == decimal && len(values) > 0; values = values[d.width:] {
			column.KeyToDecimal(values[:d.width])
		}
	case d.class == integer:
		column.FromOrderWords(d.of, values, k.words)
	case d.width == 2:
		wordsToFloats(mem.View[uint16](values), k.words)
	case d.width == 4:
		wordsToFloats(mem.View[uint32](values), k.words)
	default:
		wordsToFloats(mem.View[uint64](values), k.words)
	}
}
