package filewriter

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/jsonb"
	"lance_go/engine/internal/schema"
)

// Conform picks the columns of some fields out of a batch by name, in the form that Write takes: JSON text
// becomes JSONB, views become plain, and a struct gets its members in order, with nulls for missing ones.
func Conform(fields *schema.Schema, batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	return conformer{jsonb.FromText}.batch(fields, batch)
}

// ConformOnCores is Conform that parses JSON on every core that is free.
func ConformOnCores(ctx context.Context, fields *schema.Schema, batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	parse := func(texts arrow.Array) (arrow.Array, error) { return jsonb.FromTextOnCores(ctx, texts) }
	return conformer{parse}.batch(fields, batch)
}

type conformer struct {
	parseJSON func(texts arrow.Array) (arrow.Array, error)
}

func (c conformer) batch(fields *schema.Schema, batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	source := batch.Schema()
	columns, described := make([]arrow.Array, len(fields.Fields)), make([]arrow.Field, len(fields.Fields))
	defer column.Release(columns)
	unchanged := len(columns) == source.NumFields()
	for i, field := range fields.Fields {
		at := i
		if i >= source.NumFields() || batch.ColumnName(i) != field.Name {
			found := source.FieldIndices(field.Name)
			if len(found) == 0 {
				return nil, errs.Invalid.Errorf("the data lacks the column %q", field.Name)
			}
			at = found[0]
		}
		var err error
		if columns[i], err = c.conform(field, batch.Column(at)); err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
		described[i] = arrow.Field{Name: field.Name, Type: columns[i].DataType(), Nullable: field.Nullable}
		unchanged = unchanged && at == i && columns[i] == batch.Column(i)
	}
	if unchanged {
		batch.Retain()
		return batch, nil
	}
	return array.NewRecordBatch(arrow.NewSchema(described, nil), columns, batch.NumRows()), nil
}

// conform leaves a type that does not fit as it is, for Write to refuse.
func (c conformer) conform(field *schema.Field, a arrow.Array) (arrow.Array, error) {
	var (
		step arrow.Array
		err  error
	)
	switch id := a.DataType().ID(); {
	case id == arrow.EXTENSION:
		return c.conform(field, a.(array.ExtensionArray).Storage())
	case id == arrow.STRING_VIEW || id == arrow.BINARY_VIEW:
		step, err = column.WithoutViews(a)
	case id == arrow.DICTIONARY && field.Type.ID() != arrow.DICTIONARY:
		step, err = column.Decode(a)
	case id == arrow.DICTIONARY:
		return conformEntries(field.Type, a)
	case field.IsJSON() && (id == arrow.STRING || id == arrow.LARGE_STRING):
		return c.parseJSON(a)
	case len(field.Children) > 0 && !field.IsBlob() && id == field.Type.ID():
		return c.conformChildren(field, a, false)
	default:
		a.Retain()
		return a, nil
	}
	if err != nil {
		return nil, err
	}
	defer step.Release()
	return c.conform(field, step)
}

func conformEntries(t arrow.DataType, coded arrow.Array) (arrow.Array, error) {
	data, entries := coded.Data(), array.MakeFromData(coded.Data().Dictionary())
	defer entries.Release()
	if id := entries.DataType().ID(); id != arrow.STRING_VIEW && id != arrow.BINARY_VIEW {
		coded.Retain()
		return coded, nil
	}
	plain, err := column.WithoutViews(entries)
	if err != nil {
		return nil, err
	}
	defer plain.Release()
	return column.Adopt(array.NewDataWithDictionary(t, data.Len(), data.Buffers(), data.NullN(), data.Offset(), plain.Data().(*array.Data))), nil
}

// conformChild is conform for a child of a nested array.
func (c conformer) conformChild(parent, field *schema.Field, a arrow.Array) (arrow.Array, error) {
	switch {
	case parent.Type.ID() == arrow.MAP:
		return c.conformChildren(field, a, true)
	case a.DataType().ID() == arrow.DICTIONARY && a.Data().Dictionary().Len() == 0 && a.NullN() < a.Len():
		// Under null structs pyarrow leaves keys that are not null, even where they have no entry to point at.
		nulls := column.Nulls(a.DataType(), a.Len())
		defer nulls.Release()
		return c.conform(field, nulls)
	}
	return c.conform(field, a)
}

// conformChildren finds a struct's members by name, unless they are the key and the value of a map's entries.
func (c conformer) conformChildren(field *schema.Field, a arrow.Array, isEntries bool) (arrow.Array, error) {
	children := make([]arrow.Array, len(field.Children))
	defer column.Release(children)
	members, isStruct := a.DataType().(*arrow.StructType)
	unchanged := len(children) == len(a.Data().Children())
	for i, member := range field.Children {
		at, found := i, true
		if isStruct && !isEntries {
			at, found = members.FieldIdx(member.Name)
		}
		if found {
			given := column.Child(a, at)
			child, err := c.conformChild(field, member, given)
			unchanged = unchanged && at == i && child == given
			given.Release()
			if err != nil {
				return nil, err
			}
			children[i] = child
		} else {
			children[i], unchanged = column.Nulls(member.Type, a.Len()), false
		}
	}
	if unchanged {
		a.Retain()
		return a, nil
	}
	return column.WithChildren(a, field.TypeAround(children), children...), nil
}
