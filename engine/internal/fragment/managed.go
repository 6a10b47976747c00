package fragment

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/table"
)

// ManagedBlob is an object of a table that blobs name by its path, and that may outlive their data file.
type ManagedBlob struct {
	store.File
	Own       bool // it lies in the table's own folder
	NamesBase bool // the description has the id of a base, which means nothing in another table
}

// EachManagedBlob visits the objects that the descriptions in a column of a fragment name, at any depth.
func EachManagedBlob(home table.Table, from *pb.Fragment, field *schema.Field, data arrow.ArrayData,
	visit func(ManagedBlob),
) error {
	if !field.IsBlobV2() {
		for i, child := range field.Children {
			if err := EachManagedBlob(home, from, child, data.Children()[i], visit); err != nil {
				return err
			}
		}
		return nil
	}
	descriptions, holder := array.NewStructData(data), holderOf(from, field.ID)
	defer descriptions.Release()
	type object struct {
		kind uint8
		base uint32
		name string
	}
	var last object
	bases, names := column.Values[uint32](descriptions.Field(3)), descriptions.Field(4).(*array.String)
	for row := range descriptions.Len() {
		kind := kindOf(descriptions, row)
		if holder == nil || descriptions.IsNull(row) || kind != schema.BlobManaged && kind != schema.BlobManagedInBase {
			continue
		}
		next := object{kind, bases[row], names.Value(row)}
		if next == last {
			continue
		}
		last = next
		var base *uint32
		if kind == schema.BlobManagedInBase {
			base = new(next.base)
		}
		file, err := home.BlobInBase(holder, base, strings.Clone(next.name))
		if err != nil {
			return err
		}
		visit(ManagedBlob{File: file, Own: base == nil && holder.BaseId == nil, NamesBase: base != nil})
	}
	return nil
}
