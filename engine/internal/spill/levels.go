package spill

import (
	"bytes"
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/bounds"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/kernel/radix"
	"lance_go/engine/internal/mem"
)

// level is one thing that rows are compared by, in blocks from mem: a word or a text for each row.
type level struct {
	// For text, words has where each row's bytes start, and then where the last row's end.
	words        []uint64
	least, width uint64 // no word is below least, or has more bits than width once that is subtracted

	bytes      []byte // nil for words
	borrowed   bool   // the bytes are an array's
	descending bool   // of text; words are inverted instead
}

func (l *level) bytesAt(row uint32) []byte { return l.bytes[l.words[row]:l.words[row+1]] }

// levels are the keys of some rows. A key with nulls starts with a level that tells those from the rest. Neighbouring
// levels are fused while they fit one word, and one in which all rows are equal is left out.
type levels []level

func (ls *levels) free() {
	for _, l := range *ls {
		mem.FreeOf(l.words)
		if !l.borrowed {
			mem.Free(l.bytes)
		}
	}
}

// add appends the levels of one key, whose values come in some parts. Those must outlive the levels.
func (ls *levels) add(ctx context.Context, key Key, coded []arrow.Array, rows int) error {
	parts := make([]arrow.Array, len(coded))
	defer column.Release(parts)
	if !rank(ctx, coded, parts) {
		for i, a := range coded {
			plain, err := column.Decode(a)
			if err != nil {
				return err
			}
			parts[i] = plain
		}
	}
	valid := validityOf(parts, rows)
	defer mem.Free(valid)
	if valid != nil {
		flags := mem.AllocOf[uint64](rows)
		for row := range flags {
			flags[row] = uint64(valid[row>>3] >> (row & 7) & 1)
		}
		ls.addWords(flags, nil, !key.NullsFirst)
	}
	switch t := parts[0].DataType(); {
	case column.HasOrderWords(t):
		ls.addWords(wordsOfParts(parts, rows, column.OrderWords), valid, key.Descending)
	case column.HasDecimalWords(t):
		ls.addDecimals(parts, rows, valid, key.Descending)
	default:
		*ls = append(*ls, textLevel(parts, rows, valid, key.Descending, parts[0] == coded[0]))
	}
	return nil
}

// validityOf returns a bitmap from mem, or nil if no row is null.
func validityOf(parts []arrow.Array, rows int) []byte {
	if !slices.ContainsFunc(parts, func(a arrow.Array) bool { return a.NullN() > 0 }) {
		return nil
	}
	all, at := mem.Zeroed(column.BitmapBytes(rows)), 0
	for _, a := range parts {
		valid := column.ValidRows(a)
		column.CopyBits(all, at, valid, 0, a.Len())
		mem.Free(valid)
		at += a.Len()
	}
	return all
}

func wordsOfParts(parts []arrow.Array, rows int, fill func(a arrow.Array, out []uint64)) []uint64 {
	words, at := mem.AllocOf[uint64](rows), 0
	for _, a := range parts {
		fill(a, words[at:][:a.Len()])
		at += a.Len()
	}
	return words
}

// addWords takes over some words. Those of rows that are not valid are arbitrary.
func (ls *levels) addWords(words []uint64, valid []byte, descending bool) {
	if valid != nil {
		var filler uint64 // A word that some row has does not widen the range.
		for row := range column.SetBits(valid, len(words)) {
			filler = words[row]
			break
		}
		for row := range column.ClearBits(valid, len(words)) {
			words[row] = filler
		}
	}
	least, greatest := boundsOf(words)
	width := uint64(bits.Len64(greatest - least))
	if descending && width > 0 {
		radix.Flip(words, words, math.MaxUint64)
		least = ^greatest
	}
	switch last := len(*ls) - 1; {
	case width == 0:
	case last >= 0 && (*ls)[last].bytes == nil && (*ls)[last].width+width <= 64:
		before := &(*ls)[last]
		radix.Join(before.words, words, before.least, width, least)
		before.least, before.width = 0, before.width+width
	default:
		*ls = append(*ls, level{words: words, least: least, width: width})
		return
	}
	mem.FreeOf(words)
}

func boundsOf(words []uint64) (least, greatest uint64) {
	low, high := bounds.Words(mem.View[int64](mem.Bytes(words)), bounds.Unsigned)
	return uint64(low), uint64(high)
}

// addDecimals adds one level if all the values are small, and else one for each 64 bits.
func (ls *levels) addDecimals(parts []arrow.Array, rows int, valid []byte, descending bool) {
	small := true
	words := wordsOfParts(parts, rows, func(a arrow.Array, out []uint64) { small = small && narrow(a, out) })
	if small {
		ls.addWords(words, valid, descending)
		return
	}
	mem.FreeOf(words)
	_, each := column.Limbs(parts[0])
	for limb, sign := each-1, column.SignedWord(0); limb >= 0; limb, sign = limb-1, 0 {
		ls.addWords(wordsOfParts(parts, rows, func(a arrow.Array, out []uint64) {
			limbs, _ := column.Limbs(a)
			for row := range out {
				out[row] = limbs[row*each+limb] ^ sign
			}
		}), valid, descending)
	}
}

// narrow gives wide decimals their order words as 64-bit integers. It stops, and reports false, if one does not fit.
func narrow(a arrow.Array, out []uint64) (fit bool) {
	limbs, each := column.Limbs(a)
	done := 0
	if each == 2 {
		done = lanes.Narrow128(mem.View[int64](mem.Bytes(out)), column.Values[bounds.Wide](a))
	}
	for row := done; row < len(out); row++ {
		out[row] = limbs[row*each]
		for _, limb := range limbs[row*each+1:][:each-1] {
			if int64(limb) != int64(out[row])>>63 {
				return false
			}
		}
	}
	radix.Flip(out, out, column.SignedWord(0))
	return true
}

// textLevel has strings, or the keys of any other type. A null has no bytes.
func textLevel(parts []arrow.Array, rows int, valid []byte, descending, mayBorrow bool) level {
	l := level{words: mem.AllocOf[uint64](rows + 1), descending: descending}
	if a := parts[0]; mayBorrow && len(parts) == 1 && arrow.IsBinaryLike(a.DataType().ID()) && nullsAreEmpty[int32](a) {
		// A whole word is loaded from any value.
		if texts := column.StringsOf[int32](a); cap(texts.Data) >= int(texts.Offsets[rows])+8 {
			for row, start := range texts.Offsets {
				l.words[row] = uint64(start)
			}
			l.bytes, l.borrowed = texts.Data, true
			return l
		}
	}
	size := int64(0)
	for _, a := range parts {
		size += column.Bytes(a)
	}
	l.words[0], l.bytes = 0, mem.Alloc(int(size))[:0]
	at := 0
	for _, a := range parts {
		ends := l.words[at+1:][:a.Len()]
		switch id := a.DataType().ID(); {
		case a.Len() == 0:
		case arrow.IsBinaryLike(id) && nullsAreEmpty[int32](a):
			l.bytes = appendStrings(l.bytes, column.StringsOf[int32](a), ends)
		case arrow.IsLargeBinaryLike(id) && nullsAreEmpty[int64](a):
			l.bytes = appendStrings(l.bytes, column.StringsOf[int64](a), ends)
		default:
			bytesAt := keyBytesOf(a)
			for row := range ends {
				if valid == nil || column.Bit(valid, at+row) {
					value := bytesAt(row)
					l.bytes = append(mem.Reserve(l.bytes, len(value)), value...)
				}
				ends[row] = uint64(len(l.bytes))
			}
		}
		at += a.Len()
	}
	return l
}

// keyBytesOf returns a function that gives bytes that order as the rows do, valid until its next call.
func keyBytesOf(a arrow.Array) func(row int) []byte {
	if isBytes(a.DataType()) {
		return column.BytesAt(a)
	}
	var key []byte
	encode := column.KeyEncoder(a)
	return func(row int) []byte {
		key = encode(key[:0], row)
		return key
	}
}

func nullsAreEmpty[O int32 | int64](a arrow.Array) bool {
	valid := column.CopyValidity(a)
	defer mem.Free(valid)
	return column.NullsAreEmpty(column.StringsOf[O](a).Offsets, valid)
}

func appendStrings[O int32 | int64](to []byte, from column.Strings[O], ends []uint64) []byte {
	first := from.Offsets[0]
	for row, end := range from.Offsets[1:][:len(ends)] {
		ends[row] = uint64(len(to)) + uint64(end-first)
	}
	data := from.Data[first:from.Offsets[len(ends)]]
	return append(mem.Reserve(to, len(data)), data...)
}

// rank fills ranked with integers that order as some dictionary arrays do, unless that is no quicker than decoding.
// The last of the arrays may be plain.
func rank(ctx context.Context, parts, ranked []arrow.Array) (done bool) {
	isPlain := func(a arrow.Array) bool { return a.DataType().ID() != arrow.DICTIONARY }
	coded := slices.DeleteFunc(slices.Clone(parts), isPlain)
	if len(coded) == 0 {
		return false
	}
	whole, err := column.Concat(coded)
	if err != nil { // Their entries are too many for one dictionary.
		return false
	}
	defer whole.Release()
	entries := array.MakeFromData(whole.Data().Dictionary())
	defer entries.Release()
	if entries.Len() == 0 || entries.Len() > whole.Len()/2 {
		return false
	}
	ranks, err := ranksOf(ctx, append([]arrow.Array{entries}, parts[len(coded):]...))
	if err != nil { // Decoding meets the same error, if it matters.
		return false
	}
	defer ranks.Release()
	all, err := column.Lookup(whole.(*array.Dictionary), ranks.Data())
	if err != nil {
		return false
	}
	defer all.Release()
	at := int64(0)
	for i, a := range coded {
		ranked[i], at = array.NewSlice(all, at, at+int64(a.Len())), at+int64(a.Len())
	}
	if len(coded) < len(parts) {
		ranked[len(coded)] = array.NewSlice(ranks, int64(entries.Len()), int64(ranks.Len()))
	}
	return true
}

// ranksOf numbers the distinct values of some arrays in ascending order. A null stays one.
func ranksOf(ctx context.Context, parts []arrow.Array) (arrow.Array, error) {
	values, err := column.Concat(parts)
	if err != nil {
		return nil, err
	}
	defer values.Release()
	o := newOrderer(ctx, values.Len())
	defer o.free()
	if err := o.levels.add(ctx, Key{}, []arrow.Array{values}, values.Len()); err != nil {
		return nil, err
	}
	if err := o.sort(); err != nil {
		return nil, err
	}
	ranks, valid := mem.AllocOf[uint32](values.Len()), column.ValidRows(values)
	clear(ranks)
	var key, before []byte
	encode, rank := column.KeyEncoder(values), uint32(0)
	for _, row := range o.rows {
		if !column.Bit(valid, int(row)) {
			continue
		}
		key, before = encode(before[:0], int(row)), key
		if !bytes.Equal(key, before) {
			rank++
		}
		ranks[row] = rank
	}
	ranked := column.Parts{Type: arrow.PrimitiveTypes.Uint32, Rows: len(ranks), Validity: valid}
	ranked.Values = mem.Bytes(ranks)
	return ranked.Array(), nil
}
