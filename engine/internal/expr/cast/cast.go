// Package cast converts Arrow arrays between types, and says in which type two others meet.
package cast

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
)

// Options vary a cast. The zero value is SQL's CAST: it drops fractions, fails on a value that is out of
// range, and reads a timestamp without a zone as a time in the target's zone.
type Options struct {
	Try       bool // give null instead of failing
	Lossless  bool // dropping a digit or a part of a time fails too, though a float may be rounded
	AsPyarrow bool // a timestamp without a zone is UTC, and a float that is too large becomes infinite
}

// To returns an owned array of type t.
func To(a arrow.Array, t arrow.DataType, options Options) (arrow.Array, error) {
	from := a.DataType()
	if from == t || arrow.TypeEqual(from, t, arrow.CheckMetadata()) && sameItemNames(from, t) {
		a.Retain()
		return a, nil
	}
	if !Possible(from, t) {
		return nil, errs.Invalid.Errorf("cannot cast %s to %s", from, t)
	}
	if from.ID() == arrow.NULL || a.Len() == 0 {
		return column.Nulls(t, a.Len()), nil
	}
	if from.ID() == arrow.DICTIONARY {
		values, err := column.Decode(a)
		if err != nil {
			return nil, err
		}
		defer values.Release()
		return To(values, t, options)
	}
	if isView(from) && !ClassOf(t).IsBytes() {
		values, err := To(a, arrow.BinaryTypes.LargeString, options)
		if err != nil {
			return nil, err
		}
		defer values.Release()
		return To(values, t, options)
	}
	if coded, ok := t.(*arrow.DictionaryType); ok {
		values, err := To(a, coded.ValueType, options)
		if err != nil {
			return nil, err
		}
		defer values.Release()
		return column.Encode(values, coded)
	}
	keeps := keepsBytes(a, t)
	if sameTicks(from, t) || keeps && arrow.IsLargeBinaryLike(from.ID()) == arrow.IsLargeBinaryLike(t.ID()) {
		return column.Retyped(a, t), nil
	}
	j := job{Options: options, in: a, from: ClassOf(from), keepsBytes: keeps,
		out: column.Parts{Type: t, Rows: a.Len(), Validity: column.ValidRows(a)}}
	defer j.out.Free()
	return j.run()
}

// sameTicks reports whether one type is temporal, and the other the signed integer that stores it.
func sameTicks(a, b arrow.DataType) bool {
	if ClassOf(a).IsTemporal() {
		a, b = b, a
	}
	return ClassOf(b).IsTemporal() && arrow.IsSignedInteger(a.ID()) && Bits(a) == Bits(b)
}

// sameItemNames looks at what arrow.TypeEqual leaves out.
func sameItemNames(a, b arrow.DataType) bool {
	if nested, ok := a.(arrow.NestedType); ok && a.ID() != arrow.MAP {
		others := b.(arrow.NestedType).Fields()
		for i, field := range nested.Fields() {
			if field.Name != others[i].Name || !sameItemNames(field.Type, others[i].Type) {
				return false
			}
		}
	}
	return true
}

// job is one cast of a plain array that has rows.
type job struct {
	Options
	in   arrow.Array
	from Class
	out  column.Parts
	err  error

	keepsBytes bool
}

func (j *job) run() (arrow.Array, error) {
	switch target := ClassOf(j.out.Type); {
	case target.IsBytes():
		j.toBytes()
	case target == Bool:
		j.toBool()
	case target == Float:
		j.toFloat()
	case target == Decimal:
		j.toDecimal()
	case target == Integer, j.from == Integer && target.IsTemporal():
		j.toInteger()
	case target.IsTemporal():
		j.toTicks()
	case target == Interval:
		j.toInterval()
	case target == Struct:
		j.toStruct()
	case target == List:
		j.toList()
	default: // A map that differs only in its metadata.
		data := j.in.Data()
		return column.Adopt(array.NewData(j.out.Type, data.Len(), data.Buffers(), data.Children(), data.NullN(),
			data.Offset())), nil
	}
	if j.err != nil {
		return nil, j.err
	}
	return j.out.Array(), nil
}

// reject handles a row whose value has no counterpart, unless it is null.
func (j *job) reject(row int) {
	if column.Bit(j.out.Validity, row) && !j.Try && j.err == nil {
		j.err = errs.Invalid.Errorf("cannot cast %.100q from %s to %s", Describe(j.in, row), j.in.DataType(),
			j.out.Type)
	}
	column.ClearBit(j.out.Validity, row)
}

// each converts the rows that are not null, and rejects those for which convert reports false.
func (j *job) each(convert func(row int) bool) { j.eachFrom(0, convert) }

func (j *job) eachFrom(first int, convert func(row int) bool) {
	for row := first; row < j.out.Rows && j.err == nil; row++ {
		if column.Bit(j.out.Validity, row) && !convert(row) {
			j.reject(row)
		}
	}
}

// addChild casts values for a field. Even a required one is null under a null parent: nullsAllowed counts those.
func (j *job) addChild(values arrow.Array, field arrow.Field, nullsAllowed int) {
	child, err := To(values, field.Type, j.Options)
	if err != nil {
		j.err = err
		return
	}
	defer child.Release()
	if !field.Nullable && child.NullN() > nullsAllowed {
		j.err = errs.Invalid.Errorf("cannot cast to %s: the field %q may not be null", j.out.Type, field.Name)
		return
	}
	child.Data().Retain()
	j.out.Children = append(j.out.Children, child.Data())
}

func (j *job) toStruct() {
	for _, field := range j.out.Type.(*arrow.StructType).Fields() {
		i, _ := j.in.DataType().(*arrow.StructType).FieldIdx(field.Name)
		member := column.Member(j.in.(*array.Struct), i)
		j.addChild(member, field, j.in.NullN())
		member.Release()
	}
}

func (j *job) toList() {
	lists := j.in.(array.ListLike)
	size := -1
	if fixed, ok := j.out.Type.(*arrow.FixedSizeListType); ok {
		size = int(fixed.Len())
		j.each(func(row int) bool { from, to := lists.ValueOffsets(row); return int(to-from) == size })
	}
	if j.err != nil {
		return
	}
	items, ends, blanks, err := j.items(lists, size)
	if j.err = err; err != nil {
		return
	}
	defer items.Release()
	j.addChild(items, j.out.Type.(arrow.ListLikeType).ElemField(), blanks)
	switch {
	case j.out.Type.ID() == arrow.LARGE_LIST:
		j.out.Values = Narrowed(ends, 64)
	case j.out.Type.ID() == arrow.LIST && items.Len() < 1<<31:
		j.out.Values = Narrowed(ends, 32)
	case j.out.Type.ID() == arrow.LIST:
		j.err = errs.Invalid.Errorf("the items are %w of type %s", column.ErrOverflow, j.out.Type)
	}
}

// items returns those of the valid lists. If size is not negative, a null list gets that many null items.
func (j *job) items(lists array.ListLike, size int) (items arrow.Array, ends []int64, blanks int, err error) {
	ends = make([]int64, j.out.Rows+1)
	if column.CountBits(j.out.Validity, j.out.Rows) == j.out.Rows {
		first, _ := lists.ValueOffsets(0)
		for row := range j.out.Rows {
			_, to := lists.ValueOffsets(row)
			ends[row+1] = to - first
		}
		return array.NewSlice(lists.ListValues(), first, first+ends[j.out.Rows]), ends, 0, nil
	}
	var picks []column.Pick
	for row := range j.out.Rows {
		if column.Bit(j.out.Validity, row) {
			for from, to := lists.ValueOffsets(row); from < to; from++ {
				picks = append(picks, column.Pick{Row: uint32(from)})
			}
		} else {
			for range size {
				picks, blanks = append(picks, column.Pick{Array: 1}), blanks+1
			}
		}
		ends[row+1] = int64(len(picks))
	}
	null := column.Nulls(lists.ListValues().DataType(), 1)
	defer null.Release()
	items, err = column.Gather([]arrow.Array{lists.ListValues(), null}, picks)
	return items, ends, blanks, err
}

// zeroed returns n words from mem.
func zeroed[T mem.Word](n int) []T {
	words := mem.AllocOf[T](n)
	clear(words)
	return words
}
