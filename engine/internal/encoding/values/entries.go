package values

import (
	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/kernel/radix"
	"lance_go/engine/internal/mem"
)

// Unused entries are categories that users expect back. But once differing dictionaries have brought so many
// entries to one array, it takes only those in use, so that a few rows do not cost all of them. Those come in
// any order, so ordered dictionaries are always taken whole.
const mostUnitedWhole = 1 << 12

// entries is the dictionary of an array of codes: one page's as it is, or the union of several.
type entries struct {
	last            *Dictionary // the one that the latest codes came with
	borrow, ordered bool
	// expansion is the size of the values that the codes stand for.
	expansion int

	union   *Builder // nil while all dictionaries were equal
	numbers column.Distinct
	offered int      // the entries of all that went into the union
	places  []uint32 // in the union, of each of last's entries
}

const unplaced = 1<<32 - 1

func (e *entries) free() {
	if e != nil && e.union != nil {
		e.union.Free()
		e.numbers.Free()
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
	return b.uniteCodes(NewDictionary(plain), allCodes(plain.Count))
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
func (e *entries) renumber(out []uint32, d *Dictionary, codes []uint32) error {
	wanted := codes
	if e.last == nil || !e.last.equal(d) {
		e.places, e.offered = mem.View[uint32](mem.Extend(mem.Bytes(e.places)[:0], 4*d.Count)), e.offered+d.Count
		mem.Fill(e.places, unplaced)
		if e.ordered || e.offered <= mostUnitedWhole {
			wanted = allCodes(d.Count)
		}
	}
	e.last = d
	if err := e.place(wanted); err != nil {
		return err
	}
	gather.Values(out, e.places, codes, 0)
	return nil
}

// place finds places in the union for those of some entries that have none.
func (e *entries) place(codes []uint32) error {
	var lacking, added []uint32
	for _, code := range codes {
		if e.places[code] == unplaced {
			lacking, e.places[code] = append(lacking, code), 0
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	found := make([]uint32, len(lacking))
	e.numbers.Number(found,
		func(to []byte, i int) []byte { return append(to, e.last.entry(int(lacking[i]))...) },
		func(i int) { added = append(added, lacking[i]) })
	for i, code := range lacking {
		e.places[code] = found[i]
	}
	return e.union.AppendCodes(e.last, added)
}

func allCodes(count int) []uint32 {
	codes := make([]uint32, count)
	radix.Count(codes, 0)
	return codes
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
