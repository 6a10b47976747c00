package spill

import (
	"bytes"
	"math"
	"slices"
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
	word   uint64 // of a type that has words
	text   []byte // of any other
	strict bool   // an equal value is not wanted either: with no other key, the earlier row wins
}

// CanCutOff reports whether a first key of some type can have a cutoff.
func CanCutOff(t arrow.DataType) bool {
	return hasWords(t) || isBytes(t)
}

func hasWords(t arrow.DataType) bool { return column.HasOrderWords(t) || column.HasDecimalWords(t) }

func isBytes(t arrow.DataType) bool {
	return arrow.IsBaseBinary(t.ID()) || t.ID() == arrow.FIXED_SIZE_BINARY
}

// wordsOf fills out with words that never order against the values. It reports whether they also tell them all apart.
func wordsOf(a arrow.Array, out []uint64) (exact bool) {
	if column.HasDecimalWords(a.DataType()) {
		return column.DecimalWords(a, out)
	}
	column.OrderWords(a, out)
	return true
}

// moveTo sets the cutoff to the last row of a batch.
func (c *Cutoff) moveTo(batch arrow.RecordBatch, keys []Key) error {
	last := batch.NewSlice(batch.NumRows()-1, batch.NumRows())
	defer last.Release()
	value, err := column.Decode(last.Column(keys[0].Column))
	if err != nil {
		return err
	}
	defer value.Release()
	if value.NullN() > 0 || !CanCutOff(value.DataType()) {
		return nil
	}
	next := &bound{Key: keys[0], strict: len(keys) == 1}
	if isBytes(value.DataType()) {
		next.text = slices.Clone(column.BytesAt(value)(0))
	} else {
		var word [1]uint64
		next.strict = wordsOf(value, word[:]) && next.strict
		next.word = word[0]
	}
	c.bound.Store(next)
	return nil
}

// Admit sets the bits of the rows that may be wanted, given the plain values of their first key.
func (c *Cutoff) Admit(values arrow.Array, wanted []byte) {
	b, rows := c.bound.Load(), values.Len()
	switch {
	case b == nil:
		column.CopyBits(wanted, 0, nil, 0, rows)
		return
	case isBytes(values.DataType()):
		b.admitText(column.TextsOf(values), rows, wanted)
	default:
		b.admitWords(values, wanted)
	}
	if values.NullN() == 0 {
		return
	}
	valid := column.ValidRows(values)
	defer mem.Free(valid)
	if b.NullsFirst {
		column.InvertBits(valid, rows)
		column.OrBits(wanted, valid)
	} else {
		column.AndBits(wanted, valid)
	}
}

// flip makes the words that are wanted the lesser ones.
func (b *bound) flip() uint64 {
	if b.Descending {
		return math.MaxUint64
	}
	return 0
}

func (b *bound) admitText(texts *column.Texts, rows int, wanted []byte) {
	flip := b.flip()
	last := runes.Head(b.text) ^ flip
	for row := range rows {
		text := texts.At(row)
		if runes.Head(text)^flip > last {
			continue
		}
		order := bytes.Compare(text, b.text)
		if order == 0 && !b.strict || order != 0 && order > 0 == b.Descending {
			column.SetBit(wanted, row)
		}
	}
}

func (b *bound) admitWords(values arrow.Array, wanted []byte) {
	words := mem.AllocOf[uint64](values.Len())
	defer mem.FreeOf(words)
	strict := wordsOf(values, words) && b.strict
	first, last := b.flip(), b.word
	switch {
	case strict && last == first:
		return
	case strict:
		last = (last ^ first - 1) ^ first
	}
	compare.Integers(wanted, words, min(first, last), max(first, last))
}
