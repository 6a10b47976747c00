package expr

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/kernel/bounds"
	"lance_go/engine/internal/kernel/cpu"
	"lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/mem"
)

// This file evaluates what depends on one dictionary-coded column once for each entry, and once for null.

// codedSource returns the one column that an expression reads, if its dictionary is smaller than the live rows.
func (v *evaluator) codedSource(e *Expr, live []byte) *array.Dictionary {
	if e.source < 0 || v.entries != nil || v.byRows {
		return nil
	}
	coded, ok := v.columns[e.source].(*array.Dictionary)
	if !ok && e.cost > rangeCost {
		coded = v.codedByRange(e.source)
		ok = coded != nil
	}
	if !ok || coded.Data().Dictionary().Len() >= v.rows {
		return nil
	}
	if e.op != Within && e.op != IsNull && coded.Data().Dictionary().Len() >= column.CountBits(live, v.rows) {
		return nil
	}
	return coded
}

// rangeCost is about what it costs to code a column by its range, and to look its results up.
const rangeCost = 10

// codedByRange codes dates or integers of 32 bits by their distance from the least, if they lie close together.
func (v *evaluator) codedByRange(at int) *array.Dictionary {
	const fewestRows, rowsPerEntry = 64, 4
	plain := v.columns[at]
	if id := plain.DataType().ID(); id != arrow.DATE32 && id != arrow.INT32 || v.rows < fewestRows {
		return nil
	}
	if coded, tried := v.ranged[at]; tried {
		return coded
	}
	if v.ranged == nil {
		v.ranged = map[int]*array.Dictionary{}
	}
	v.ranged[at] = nil
	least, greatest := bounds.Words(column.Values[int32](plain), bounds.Signed)
	count := int(greatest) - int(least) + 1
	if count > v.rows/rowsPerEntry {
		return nil
	}
	values, keys := mem.AllocOf[int32](count), mem.AllocOf[uint32](v.rows)
	for i := range values {
		values[i] = least + int32(i)
	}
	gather.Shift(keys, column.Values[uint32](plain), -uint32(least))
	entries := column.Parts{Type: plain.DataType(), Rows: count, Values: mem.Bytes(values)}
	coded := column.Parts{
		Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: plain.DataType()},
		Rows: v.rows, Validity: column.ValidRows(plain), Values: mem.Bytes(keys), Dictionary: entries.Data(),
	}
	v.ranged[at] = coded.Array().(*array.Dictionary)
	return v.ranged[at]
}

// worthCodes reports whether a value takes longer to compute than to look up.
func (e *Expr) worthCodes() bool { return e.op != opRef && e.op != Constant && e.cost > 2 }

// UsesCodes reports whether some part of the expression is quicker if a column comes dictionary-coded.
func (e *Expr) UsesCodes(at int) bool {
	if e.source != manyColumns {
		return e.source == at && e.worthCodes()
	}
	return slices.ContainsFunc(e.args, func(arg *Expr) bool { return arg.UsesCodes(at) })
}

// onEntries runs a function with an evaluator of the entries, and reports whether that succeeded. An entry that no
// live row uses may raise an error, so after one the rows decide.
func (v *evaluator) onEntries(coded *array.Dictionary, run func(inner *evaluator, all []byte) error) bool {
	entries := []arrow.Array{array.MakeFromData(coded.Data().Dictionary())}
	if coded.NullN() > 0 {
		entries = append(entries, column.Nulls(entries[0].DataType(), 1))
	}
	defer column.Release(entries)
	joined, err := column.Concat(entries)
	if err == nil {
		defer joined.Release()
		all := column.NewBitmap(nil, 0, joined.Len())
		defer mem.Free(all)
		err = run(&evaluator{ctx: v.ctx, entries: joined, rows: joined.Len()}, all)
	}
	v.byRows = err != nil
	return err == nil
}

func (v *evaluator) truthByEntry(e *Expr, coded *array.Dictionary) (t truth, ok bool) {
	count := coded.Data().Dictionary().Len()
	ok = v.onEntries(coded, func(inner *evaluator, all []byte) error {
		byEntry, err := inner.truth(e, all)
		if err == nil {
			t = truth{spread(byEntry.yes, count, coded), spread(byEntry.unknown, count, coded)}
			byEntry.free()
		}
		return err
	})
	return t, ok
}

// valueByEntry gives nil if the rows must decide.
func (v *evaluator) valueByEntry(e *Expr, coded *array.Dictionary) (result arrow.Array) {
	v.onEntries(coded, func(inner *evaluator, all []byte) error {
		byEntry, err := inner.value(e, all)
		if err != nil {
			return err
		}
		defer byEntry.Release()
		if coded.NullN() == 0 && cast.Bits(coded.DataType()) == 32 {
			result, err = column.Take(byEntry, column.Values[uint32](coded))
			return err
		}
		keys := column.Keys(coded)
		defer mem.FreeOf(keys)
		if coded.NullN() > 0 {
			valid := column.ValidRows(coded)
			defer mem.Free(valid)
			for row := range column.ClearBits(valid, len(keys)) {
				keys[row] = uint32(inner.rows - 1)
			}
		}
		result, err = column.Take(byEntry, keys)
		return err
	})
	return result
}

// matchKeys treats the entries whose bits are set as a set of keys.
func matchKeys(byEntry []byte, count int, coded *array.Dictionary, out []byte) {
	keyType := coded.DataType().(*arrow.DictionaryType).IndexType
	_, greatest := wordRange(keyType)
	var runs []interval
	for entry := range column.SetBits(byEntry, count) {
		word := zeroWord(keyType) + uint64(entry)
		if word > greatest {
			break
		}
		if last := len(runs) - 1; last >= 0 && runs[last].high+1 == word {
			runs[last].high++
		} else {
			runs = append(runs, interval{word, word})
		}
	}
	if len(runs) > 0 {
		keys := column.Retyped(coded, keyType)
		defer keys.Release()
		integerMatcher(runs, keyType)(keys, out)
	}
}

// spread gives each row the bit of its entry, and a null row the bit that follows those of the entries.
func spread(byEntry []byte, count int, coded *array.Dictionary) []byte {
	if byEntry == nil {
		return nil
	}
	out := mem.Zeroed(column.BitmapBytes(coded.Len()))
	if keyType := coded.DataType().(*arrow.DictionaryType).IndexType; cpu.AVX2 && cast.Bits(keyType) == 32 && count <= 256 {
		var table [32]byte
		copy(table[:], byEntry)
		keys := column.Values[uint32](coded)
		for row := lanes.LookUpBits(out, keys, &table); row < len(keys); row++ {
			out[row>>3] |= bit(column.Bit(table[:], int(keys[row]%256))) << (row & 7)
		}
	} else {
		matchKeys(byEntry, count, coded, out)
	}
	if coded.NullN() > 0 {
		nulls := truthOf(out, coded).unknown
		defer mem.Free(nulls)
		if column.Bit(byEntry, count) {
			column.OrBits(out, nulls)
		}
	}
	return out
}
