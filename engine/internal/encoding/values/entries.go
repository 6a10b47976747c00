package values

import (
	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/mem"
)

// Unused entries are categories that users expect back. But once differing dictionaries have brought so many
// entries to one array, it takes only those in use, so that a few rows do not cost all of them.
const mostUnitedWhole = 1 << 16

// entries is the dictionary of an array of codes: one page's as it is, or the union of several.
type entries struct {
	last   *Dictionary // the one that the latest codes came with
	borrow bool
	// expansion is the size of the values that the codes stand for.
	expansion int

	union   *Builder // nil while all dictionaries were equal
	numbers column.Distinct
	offered int      // the entries of all that went into the union
	places  []uint32 // in the union, of each of last's entries
	partial bool     // some places are still unplaced
}

const unplaced = 1<<32 - 1

func (e *entries) free() {
	if e != nil && e.union != nil {
		e.union.Free()
		mem.FreeOf(e.places)
	}
}

// IsCoded reports whether the builder keeps codes, in which case values may only come through
// AppendCodes and AppendDistinct.
func (b *Builder) IsCoded() bool { return b.entries != nil }

// BorrowEntries lets a coded array share its page's dictionary. Such an array must not leave the engine.
func (b *Builder) BorrowEntries() { b.entries.borrow = true }

func (b *Builder) keepCodes(d *Dictionary, codes []uint32) error {
	if !within(codes, d.Count) {
		return ErrBadCode
	}
	if err := b.checkExpansion(d, codes); err != nil {
		return err
	}
	e := b.entries
	if e.union == nil && (e.last == nil || e.last.Count == 0 || e.last.equal(d)) {
		e.last = d
		copy(mem.View[uint32](b.Grow(len(codes))), codes)
		return nil
	}
	return b.uniteCodes(d, codes)
}

// AppendDistinct appends plain values to a coded builder.
func (b *Builder) AppendDistinct(plain *Builder) error {
	codes := make([]uint32, plain.Count)
	for i := range codes {
		codes[i] = uint32(i)
	}
	return b.uniteCodes(NewDictionary(plain), codes)
}

func (b *Builder) uniteCodes(d *Dictionary, codes []uint32) error {
	e := b.entries
	if e.union == nil {
		first, earlier := e.last, mem.View[uint32](b.Data)
		e.union, e.last = NewBuilder(d.kind, 0), nil
		if first != nil && first.Count > 0 {
			if err := e.renumber(earlier, first, earlier); err != nil {
				return err
			}
		}
	}
	return e.renumber(mem.View[uint32](b.Grow(len(codes))), d, codes)
}

// renumber turns codes of a dictionary into codes of the union.
func (e *entries) renumber(out []uint32, d *Dictionary, codes []uint32) (err error) {
	if e.last == nil || !e.last.equal(d) {
		err = e.offer(d)
	}
	e.last = d
	for i := 0; e.partial && i < len(codes) && err == nil; i++ {
		if e.places[codes[i]] == unplaced {
			err = e.place(d, int(codes[i]))
		}
	}
	gather.Values(out, e.places, codes, 0)
	return err
}

func (e *entries) offer(d *Dictionary) (err error) {
	mem.FreeOf(e.places)
	e.places, e.offered = mem.AllocOf[uint32](d.Count), e.offered+d.Count
	e.partial = e.offered > mostUnitedWhole
	mem.Fill(e.places, unplaced)
	for code := 0; !e.partial && code < d.Count && err == nil; code++ {
		err = e.place(d, code)
	}
	return err
}

func (e *entries) place(d *Dictionary, code int) error {
	var added bool
	e.places[code], added = e.numbers.Number(d.entry(code))
	if !added {
		return nil
	}
	return d.appendTo(e.union, code, code+1)
}

func (e *entries) finish(kind arrow.DataType) (arrow.ArrayData, error) {
	switch {
	case e.union != nil:
	case e.last == nil:
		e.union = NewBuilder(kind, 0)
	case e.borrow:
		return e.last.borrowed(), nil
	default:
		return e.last.share()
	}
	return e.union.Finish(&Mask{})
}
