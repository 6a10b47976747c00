package spill

import (
	"bytes"
	"math"
	"math/bits"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/compare"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

// Cutoff is the value of the first key beyond which a sort with a limit wants no more rows. The sort moves it
// as it finds better ones, while a scan may test rows against it from any goroutine. The zero value admits all.
type Cutoff struct{ bound atomic.Pointer[bound] }

type bound struct {
	Key
	value  arrow.Array // one row, on the Go heap
	strict bool        // an equal value is not wanted either: with no other key, the earlier row wins
}

// CanCutOff reports whether a first key of some type can have a cutoff.
func CanCutOff(t arrow.DataType) bool {
	return column.HasOrderWords(t) || column.HasDecimalWords(t) || isBytes(t)
}

func isBytes(t arrow.DataType) bool {
	return arrow.IsBaseBinary(t.ID()) || t.ID() == arrow.FIXED_SIZE_BINARY
}

// moveTo sets the cutoff to the last row of a batch.
func (c *Cutoff) moveTo(batch arrow.RecordBatch, keys []Key) error {
	value, err := plainValues([]arrow.Array{batch.Column(keys[0].Column)}, [][]uint32{{uint32(batch.NumRows() - 1)}})
	if err != nil {
		return err
	}
	defer value.Release()
	if CanCutOff(value.DataType()) {
		c.bound.Store(&bound{Key: keys[0], value: column.OnHeap(value), strict: len(keys) == 1})
	}
	return nil
}

// Admit sets the bits of the rows that may be wanted, given the plain values of their first key. They are clear before.
func (c *Cutoff) Admit(values arrow.Array, wanted []byte) {
	b, rows := c.bound.Load(), values.Len()
	if b == nil {
		column.CopyBits(wanted, 0, nil, 0, rows)
		return
	}
	admitsNulls := b.NullsFirst
	switch {
	case b.value.NullN() == 0:
		setBelow(wanted, values, b.value, b.strict == b.Descending)
		if b.Descending {
			column.InvertBits(wanted, rows)
		}
	case b.NullsFirst:
		admitsNulls = !b.strict
	default:
		admitsNulls = !b.strict
		column.CopyBits(wanted, 0, nil, 0, rows)
	}
	if values.NullN() == 0 {
		return
	}
	valid := column.ValidRows(values)
	defer mem.Free(valid)
	if admitsNulls {
		column.InvertBits(valid, rows)
		column.OrBits(wanted, valid)
	} else {
		column.AndBits(wanted, valid)
	}
}

// setBelow sets the bits of the values that are less than a bound, or equal to it if those count too.
func setBelow(bitmap []byte, values, bound arrow.Array, orEqual bool) {
	t := values.DataType()
	switch id := t.ID(); {
	case isBytes(t):
		textsBelow(bitmap, column.TextsOf(values), values.Len(), column.BytesAt(bound)(0), orEqual)
	case column.HasDecimalWords(t):
		decimalsBelow(bitmap, values, bound, orEqual)
	case id == arrow.FLOAT32:
		floatsBelow(bitmap, column.Values[float32](values), column.Values[float32](bound)[0], orEqual, math.Nextafter32)
	case id == arrow.FLOAT64:
		floatsBelow(bitmap, column.Values[float64](values), column.Values[float64](bound)[0], orEqual, math.Nextafter)
	case t.(arrow.FixedWidthDataType).BitWidth() == 32:
		integersBelow[uint32](bitmap, values, bound, orEqual)
	case t.(arrow.FixedWidthDataType).BitWidth() == 64:
		integersBelow[uint64](bitmap, values, bound, orEqual)
	default:
		words := wordsOfParts([]arrow.Array{bound, values}, 1+values.Len(), column.OrderWords)
		defer mem.FreeOf(words)
		wordsBelow(bitmap, words[1:], 0, words[0], orEqual)
	}
}

func integersBelow[T uint32 | uint64](bitmap []byte, values, bound arrow.Array, orEqual bool) {
	least := ^(^T(0) >> 1)
	if arrow.IsUnsignedInteger(values.DataType().ID()) {
		least = 0
	}
	wordsBelow(bitmap, column.Values[T](values), least, column.Values[T](bound)[0], orEqual)
}

func wordsBelow[T uint32 | uint64](bitmap []byte, words []T, least, bound T, orEqual bool) {
	switch {
	case orEqual:
		compare.Integers(bitmap, words, least, bound)
	case bound != least:
		compare.Integers(bitmap, words, least, bound-1)
	}
}

func floatsBelow[T float32 | float64](bitmap []byte, values []T, bound T, orEqual bool, next func(from, to T) T) {
	least := T(math.Inf(-1))
	switch isNaN := math.IsNaN(float64(bound)); {
	case isNaN && orEqual:
		column.CopyBits(bitmap, 0, nil, 0, len(values))
	case isNaN:
		compare.Floats(bitmap, values, least, -least)
	case orEqual:
		compare.Floats(bitmap, values, least, bound)
	case bound != least:
		compare.Floats(bitmap, values, least, next(bound, least))
	}
}

// decimalsBelow subtracts the bound from each value, and looks for a borrow.
func decimalsBelow(bitmap []byte, values, bound arrow.Array, orEqual bool) {
	limbs, each := column.Limbs(values)
	own, _ := column.Limbs(bound)
	sign, start := column.SignedWord(0), uint64(0)
	if orEqual {
		start = 1
	}
	for first, rows := 0, values.Len(); first < rows; first += 8 {
		group := limbs[first*each : min(first+8, rows)*each]
		if each == 2 && len(group) == 16 {
			bitmap[first/8] = eightBelow((*[16]uint64)(group), own[0], own[1]^sign, start)
			continue
		}
		for place := range len(group) / each {
			value, borrow := group[place*each:][:each], start
			for i, limb := range value[:each-1] {
				_, borrow = bits.Sub64(limb, own[i], borrow)
			}
			_, borrow = bits.Sub64(value[each-1]^sign, own[each-1]^sign, borrow)
			bitmap[first/8] |= byte(borrow << place)
		}
	}
}

// eightBelow is decimalsBelow for eight values of 128 bits.
func eightBelow(limbs *[16]uint64, low, high, start uint64) byte {
	const sign = 1 << 63
	below := func(i int) uint64 {
		_, borrow := bits.Sub64(limbs[2*i], low, start)
		_, borrow = bits.Sub64(limbs[2*i+1]^sign, high, borrow)
		return borrow << i
	}
	return byte(below(0) | below(1) | below(2) | below(3) | below(4) | below(5) | below(6) | below(7))
}

func textsBelow(bitmap []byte, texts *column.Texts, rows int, bound []byte, orEqual bool) {
	last, data, start := runes.Head(bound), texts.Data, texts.Start(0)
	for first := 0; first < rows; first += 8 {
		var eight uint64
		for place := range min(rows-first, 8) {
			end := texts.Start(first + place + 1)
			text := data[start:end]
			head := runes.Head(text)
			start = end
			_, below := bits.Sub64(head, last, 0)
			if head == last {
				if order := bytes.Compare(text, bound); order < 0 || order == 0 && orEqual {
					below = 1
				}
			}
			eight |= below << (place & 7)
		}
		bitmap[first/8] = byte(eight)
	}
}
