package filewriter

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/jsonb"
	"lance_go/engine/internal/schema"
)

// checkNulls refuses a null that the field or the format cannot hold. One inside a null parent does not count.
func checkNulls(field *schema.Field, a arrow.Array, path string, format schema.Format) error {
	if !mayBreakRules(field, a.Data(), format) {
		return nil
	}
	switch nulls, err := countNulls(a); {
	case err != nil:
		return err
	case nulls > 0 && !field.Nullable:
		return errs.Invalid.Errorf("the column %q is not nullable, but the data has nulls in it", path)
	case nulls > 0 && refusesNulls(field, format):
		return errs.Invalid.Errorf("the column %q has null structs, which file format 2.0 cannot hold: use 2.1 or later", path)
	case field.IsBlob() || len(field.Children) != len(a.Data().Children()):
		return nil
	}
	present, err := column.WithoutNulls(a)
	if err != nil {
		return err
	}
	defer present.Release()
	for i, member := range field.Children {
		child := column.Child(present, i)
		err := checkNulls(member, child, path+"."+member.Name, format)
		child.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

func refusesNulls(field *schema.Field, format schema.Format) bool {
	return !field.Nullable || format == schema.Format20 && field.Type.ID() == arrow.STRUCT
}

// mayBreakRules is the quick test, which reads no bitmap.
func mayBreakRules(field *schema.Field, data arrow.ArrayData, format schema.Format) bool {
	if refusesNulls(field, format) && hasBitmap(data) {
		return true
	}
	for i, child := range data.Children() {
		if i < len(field.Children) && !field.IsBlob() && mayBreakRules(field.Children[i], child, format) {
			return true
		}
	}
	return false
}

func hasBitmap(data arrow.ArrayData) bool {
	if data.DataType().ID() == arrow.DICTIONARY && hasBitmap(data.Dictionary()) {
		return true
	}
	return data.NullN() != 0 && len(data.Buffers()) > 0 && data.Buffers()[0] != nil
}

// countNulls also counts the keys that point at a null in a dictionary.
func countNulls(a arrow.Array) (int, error) {
	if _, coded := a.(*array.Dictionary); !coded || !hasBitmap(a.Data().Dictionary()) {
		return a.NullN(), nil
	}
	plain, err := column.Decode(a)
	if err != nil {
		return 0, err
	}
	defer plain.Release()
	return plain.NullN(), nil
}

// CheckNulls refuses a null in a field, or in one inside it, that is not nullable.
func CheckNulls(field *schema.Field, a arrow.Array) error {
	return checkNulls(field, a, field.Name, schema.Format22)
}

// FillRequired puts any value in place of each null that a field, or one inside it, may not hold. It is for deleted
// rows, which nobody reads, and which may be older than the rule.
func FillRequired(field *schema.Field, a arrow.Array) (arrow.Array, error) {
	if !mayBreakRules(field, a.Data(), schema.Format22) {
		a.Retain()
		return a, nil
	}
	filled, err := fillNulls(field, a)
	if err != nil || len(field.Children) == 0 || field.IsBlob() {
		return filled, err
	}
	defer filled.Release()
	children := make([]arrow.Array, len(field.Children))
	defer column.Release(children)
	for i, member := range field.Children {
		child := column.Child(filled, i)
		children[i], err = FillRequired(member, child)
		child.Release()
		if err != nil {
			return nil, err
		}
	}
	return column.WithChildren(filled, filled.DataType(), children...), nil
}

// fillNulls is FillRequired for the field's own level.
func fillNulls(field *schema.Field, a arrow.Array) (arrow.Array, error) {
	if field.Nullable || a.NullN() == 0 {
		a.Retain()
		return a, nil
	}
	if a.DataType().ID() == arrow.STRUCT && !field.IsLeaf() {
		return withNullMembers(a.(*array.Struct)), nil
	}
	filler, err := fillerFor(field, a)
	if err != nil {
		return nil, err
	}
	defer filler.Release()
	picks := make([]column.Pick, a.Len())
	for row := range picks {
		picks[row] = column.Pick{Row: uint32(row)}
		if a.IsNull(row) {
			picks[row] = column.Pick{Array: 1}
		}
	}
	return column.Gather([]arrow.Array{a, filler}, picks)
}

// fillerFor returns a row that may stand among those of an array.
func fillerFor(field *schema.Field, a arrow.Array) (arrow.Array, error) {
	if field.IsJSON() {
		text := column.NewStringBuilder(arrow.BinaryTypes.String, 1)
		text.Append([]byte("null"))
		document, err := text.Array()
		if err != nil {
			return nil, err
		}
		defer document.Release()
		return jsonb.FromText(document)
	}
	// A dictionary gets no new entry if it has one, since its keys may not count any further.
	if a.DataType().ID() == arrow.DICTIONARY {
		for row := range a.Len() {
			if a.IsValid(row) {
				return array.NewSlice(a, int64(row), int64(row+1)), nil
			}
		}
	}
	return column.Zero(a.DataType()), nil
}

// withNullMembers turns each null struct into one whose members are null.
func withNullMembers(a *array.Struct) arrow.Array {
	parts := column.Parts{Type: a.DataType(), Rows: a.Len()}
	for i := range a.NumField() {
		parts.Children = append(parts.Children, encoding.Disown(column.Member(a, i)))
	}
	return parts.Array()
}

// FillRequiredColumns is FillRequired for the leading columns of a batch. The result has only those.
func FillRequiredColumns(fields []*schema.Field, batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	leading := arrow.NewSchema(batch.Schema().Fields()[:len(fields)], nil)
	return column.BuildBatch(leading, int(batch.NumRows()), func(i int) (arrow.Array, error) {
		return FillRequired(fields[i], batch.Column(i))
	})
}
