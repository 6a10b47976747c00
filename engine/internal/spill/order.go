package spill

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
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

// keyValues is one key of all the rows in memory, in blocks from mem.
type keyValues struct {
	Key
	valid []byte // nil if no row is null
	// For a type with order words: those, inverted if descending. Otherwise where each row's bytes start. One more
	// word follows, for where the last row's end.
	words []uint64
	bytes []byte
	sized bool
}

func (k *keyValues) free() {
	mem.Free(k.valid)
	mem.FreeOf(k.words)
	mem.Free(k.bytes)
}

func (k *keyValues) load(ctx context.Context, batches []arrow.RecordBatch, rows int) (err error) {
	arrays := make([]arrow.Array, len(batches))
	defer column.Release(arrays)
	k.words = mem.AllocOf[uint64](rows + 1)
	at, ranked := 0, ranksOf(ctx, batches, k.Column)
	if ranked != nil {
		defer ranked.Release()
	}
	for i, batch := range batches {
		var a arrow.Array
		if ranked != nil {
			a = array.NewSlice(ranked, int64(at), int64(at)+batch.NumRows())
		} else {
			a, err = column.Decode(batch.Column(k.Column))
		}
		if err != nil {
			return err
		}
		arrays[i] = a
		if a.NullN() > 0 || k.valid != nil {
			k.addValidity(a, at)
		}
		k.sized = k.sized || !hasWords(a.DataType()) || !wordsOf(a, k.words[at:])
		at += a.Len()
	}
	for i := 0; k.Descending && !k.sized && i < rows; i++ {
		k.words[i] = ^k.words[i]
	}
	for i, at := 0, 0; k.sized && i < len(arrays); i, at = i+1, at+arrays[i].Len() {
		k.words[0] = 0
		k.addBytes(arrays[i], k.words[at+1:][:arrays[i].Len()])
	}
	k.bytes = mem.Reserve(k.bytes, 8) // so that a whole word can be loaded from any value
	return nil
}

// ranksOf returns integers that order as a column of dictionaries does, or nil where that is no quicker.
func ranksOf(ctx context.Context, batches []arrow.RecordBatch, at int) arrow.Array {
	parts := make([]arrow.Array, len(batches))
	for i, batch := range batches {
		parts[i] = batch.Column(at)
	}
	if len(parts) == 0 || parts[0].DataType().ID() != arrow.DICTIONARY {
		return nil
	}
	whole, err := column.Concat(parts)
	if err != nil { // Their entries are too many for one dictionary.
		return nil
	}
	defer whole.Release()
	entries := array.MakeFromData(whole.Data().Dictionary())
	defer entries.Release()
	if entries.NullN() > 0 || entries.Len() == 0 || entries.Len() > whole.Len()/2 {
		return nil
	}
	schema := arrow.NewSchema([]arrow.Field{{Type: entries.DataType()}}, nil)
	batch := array.NewRecordBatch(schema, []arrow.Array{entries}, int64(entries.Len()))
	defer batch.Release()
	order, err := Order(ctx, []arrow.RecordBatch{batch}, []Key{{}})
	if err != nil {
		return nil
	}
	defer mem.FreeOf(order)
	ranks, encode, rank := make([]uint32, len(order)), column.KeyEncoder(entries), uint32(0)
	var key, before []byte
	for _, entry := range order {
		key, before = encode(before[:0], int(entry)), key
		if !bytes.Equal(key, before) {
			rank++
		}
		ranks[entry] = rank
	}
	table := column.FromValues(arrow.PrimitiveTypes.Uint32, ranks)
	defer table.Release()
	ranked, _ := column.Lookup(whole.(*array.Dictionary), table.Data()) // Decoding would meet the same error.
	return ranked
}

func (k *keyValues) addValidity(a arrow.Array, at int) {
	if k.valid == nil {
		k.valid = column.NewBitmap(nil, 0, len(k.words)) // for the rows before
	}
	valid := column.ValidRows(a)
	defer mem.Free(valid)
	column.CopyBits(k.valid, at, valid, 0, a.Len())
}

func (k *keyValues) addBytes(a arrow.Array, ends []uint64) {
	switch id := a.DataType().ID(); {
	case arrow.IsBinaryLike(id):
		k.bytes = appendStrings(k.bytes, column.StringsOf[int32](a), ends)
	case arrow.IsLargeBinaryLike(id):
		k.bytes = appendStrings(k.bytes, column.StringsOf[int64](a), ends)
	default:
		var key []byte
		encode, valid := column.KeyEncoder(a), column.ValidRows(a)
		defer mem.Free(valid)
		for row := range ends {
			if column.Bit(valid, row) {
				key = encode(key[:0], row)
				k.bytes = append(mem.Reserve(k.bytes, len(key)), key...)
			}
			ends[row] = uint64(len(k.bytes))
		}
	}
}

func appendStrings[O int32 | int64](to []byte, from column.Strings[O], ends []uint64) []byte {
	first := from.Offsets[0]
	for row, end := range from.Offsets[1:] {
		ends[row] = uint64(len(to)) + uint64(end-first)
	}
	data := from.Data[first:from.Offsets[len(ends)]]
	return append(mem.Reserve(to, len(data)), data...)
}

func (k *keyValues) bytesAt(row uint32) []byte { return k.bytes[k.words[row]:k.words[row+1]] }

// Order returns the numbers of the rows of some batches, counted through them all, in stable sorted order.
// They are in a block from mem.
func Order(ctx context.Context, batches []arrow.RecordBatch, keys []Key) ([]uint32, error) {
	rows := 0
	for _, batch := range batches {
		rows += int(batch.NumRows())
	}
	o := orderer{ctx: ctx, keys: make([]keyValues, len(keys)), rows: mem.AllocOf[uint32](rows)}
	o.packed, o.spare = mem.AllocOf[uint64](rows), mem.AllocOf[uint64](rows)
	defer o.free()
	for i, key := range keys {
		o.keys[i].Key = key
		if err := o.keys[i].load(ctx, batches, rows); err != nil {
			return nil, err
		}
	}
	for i := range o.rows {
		o.rows[i] = uint32(i)
	}
	o.byKey(0, 0, rows)
	if o.err != nil {
		return nil, o.err
	}
	sorted := o.rows
	o.rows = nil
	return sorted, nil
}

// orderer sorts by one word at a time, and then each run of ties by the next. A run's rows always ascend.
type orderer struct {
	ctx           context.Context
	keys          []keyValues
	rows          []uint32
	packed, spare []uint64 // a run uses the same stretch of these as of rows
	sinceYield    int
	err           error
}

func (o *orderer) free() {
	for i := range o.keys {
		o.keys[i].free()
	}
	mem.FreeOf(o.rows)
	mem.FreeOf(o.packed)
	mem.FreeOf(o.spare)
}

func (o *orderer) byKey(level, from, to int) {
	if level == len(o.keys) || to-from < 2 {
		return
	}
	if key := &o.keys[level]; key.valid != nil {
		front, back := o.rows[from:from], mem.View[uint32](mem.Bytes(o.spare[from:to]))[:0]
		for _, row := range o.rows[from:to] {
			if column.Bit(key.valid, int(row)) != key.NullsFirst {
				front = append(front, row)
			} else {
				back = append(back, row)
			}
		}
		split := from + len(front)
		copy(o.rows[split:], back)
		if key.NullsFirst {
			o.byKey(level+1, from, split)
			from = split
		} else {
			o.byKey(level+1, split, to)
			to = split
		}
	}
	if o.keys[level].sized {
		o.byText(level, 0, from, to)
	} else {
		o.byWord(level, from, to)
	}
}

const (
	// Past this depth, values share so much that comparing them whole is quicker, and recursion ends.
	deepestByte = 112
	yieldRows   = 1 << 18
)

// goesOn reports whether some rows are left to sort, and lets other work have a turn now and then.
func (o *orderer) goesOn(rows int) bool {
	o.sinceYield += rows
	if o.sinceYield > yieldRows && o.err == nil {
		o.sinceYield, o.err = 0, sched.Yield(o.ctx)
	}
	return rows > 1 && o.err == nil
}

// byText sorts rows whose bytes are equal up to some depth, and not null, by as many more as fit a word:
//
//	| the next bytes, padded with zeros | 4 bits: how many there are, plus 1 if more follow | the row's place |
func (o *orderer) byText(level, depth, from, to int) {
	if !o.goesOn(to - from) {
		return
	}
	if to-from == 2 || depth > deepestByte {
		o.byBytes(level, depth, from, to)
		return
	}
	key, rows, packed := &o.keys[level], o.rows[from:to], o.packed[from:to]
	placeBits := uint(bits.Len(uint(len(rows) - 1)))
	width := int(60-placeBits) / 8
	var flip uint64
	if key.Descending {
		flip = math.MaxUint64 << placeBits
	}
	differing := key.pack(packed, rows, uint64(depth), uint64(width), placeBits, flip) >> placeBits
	if differing != 0 {
		varying := (uint64(1)<<bits.Len64(differing) - 1) &^ (1<<bits.TrailingZeros64(differing) - 1)
		radix.Sort(packed, o.spare[from:to], varying<<placeBits)
		before := mem.View[uint32](mem.Bytes(o.spare[from:to]))
		copy(before, rows)
		for i, entry := range packed {
			rows[i] = before[entry&(1<<(placeBits&63)-1)]
		}
	}
	for start, end := 0, 1; start < len(rows); start, end = end, end+1 {
		tie := packed[start] >> (placeBits & 63)
		for end < len(rows) && packed[end]>>(placeBits&63) == tie {
			end++
		}
		switch {
		case end-start == 1:
		case int((tie^flip>>placeBits)&15) > width:
			o.byText(level, depth+width, from+start, from+end)
		default:
			o.byKey(level+1, from+start, from+end)
		}
	}
}

// pack makes the words of byText, and returns the bits in which they differ.
func (k *keyValues) pack(packed []uint64, rows []uint32, depth, width uint64, placeBits uint, flip uint64) uint64 {
	// The bytes are fetched in a loop that does little else, so that their cache misses overlap.
	starts, data := k.words, k.bytes[:cap(k.bytes)]
	packed = packed[:len(rows)]
	for i, row := range rows {
		start := starts[row] + depth
		packed[i] = binary.BigEndian.Uint64(data[start:start+8])&^0xFF | min(starts[row+1]-start, width+1)
	}
	some, all := uint64(0), uint64(math.MaxUint64)
	for i, next := range packed {
		size := next & 0xFF
		next &^= math.MaxUint64 >> (8 * min(size, width) & 63)
		word := (next>>((64-8*width)&63)<<4|size)<<(placeBits&63) ^ flip | uint64(i)
		packed[i], some, all = word, some|word, all&word
	}
	return some &^ all
}

// byWord sorts rows that are not null by a key that has order words.
func (o *orderer) byWord(level, from, to int) {
	if !o.goesOn(to - from) {
		return
	}
	key, rows, packed := &o.keys[level], o.rows[from:to], o.packed[from:to]
	least, greatest, ascending := uint64(math.MaxUint64), uint64(0), true
	for i, row := range rows {
		word := key.words[row]
		ascending = ascending && word >= greatest
		packed[i], least, greatest = word, min(least, word), max(greatest, word)
	}
	// The top 32 of the bits that vary go above the row's number.
	width := bits.Len64(greatest - least)
	dropped := max(width-32, 0)
	for i, row := range rows {
		packed[i] = (packed[i]-least)>>dropped<<32 | uint64(row)
	}
	if !ascending {
		radix.Sort(packed, o.spare[from:to], (1<<(width-dropped)-1)<<32)
		for i, entry := range packed {
			rows[i] = uint32(entry)
		}
	}
	if dropped == 0 && level+1 == len(o.keys) {
		return
	}
	for start, end := 0, 1; start < len(rows); start, end = end, end+1 {
		for end < len(rows) && packed[end]>>32 == packed[start]>>32 {
			end++
		}
		switch {
		case end-start == 1:
		case dropped > 0:
			o.byWord(level, from+start, from+end)
		default:
			o.byKey(level+1, from+start, from+end)
		}
	}
}

func (o *orderer) byBytes(level, depth, from, to int) {
	key := &o.keys[level]
	compare := func(a, b uint32) int {
		if key.Descending {
			a, b = b, a
		}
		return bytes.Compare(key.bytesAt(a)[depth:], key.bytesAt(b)[depth:])
	}
	if pair := o.rows[from:to]; len(pair) == 2 {
		switch order := compare(pair[0], pair[1]); {
		case order > 0:
			pair[0], pair[1] = pair[1], pair[0]
		case order == 0:
			o.byKey(level+1, from, to)
		}
		return
	}
	slices.SortStableFunc(o.rows[from:to], compare)
	for end := from + 1; from < to && level+1 < len(o.keys); from, end = end, end+1 {
		for end < to && compare(o.rows[from], o.rows[end]) == 0 {
			end++
		}
		o.byKey(level+1, from, end)
	}
}
