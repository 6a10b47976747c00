package filewriter

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/store"
)

// preparedBlob describes blobs whose bytes the caller has put beside the data file or in the table, or gives in data.
var preparedBlob = []arrow.Field{
	{Name: "kind", Type: arrow.PrimitiveTypes.Uint8},
	{Name: "data", Type: arrow.BinaryTypes.LargeBinary},
	{Name: "uri", Type: arrow.BinaryTypes.String},
	{Name: "blob_id", Type: arrow.PrimitiveTypes.Uint32},
	{Name: "blob_size", Type: arrow.PrimitiveTypes.Uint64},
	{Name: "position", Type: arrow.PrimitiveTypes.Uint64},
}

// IsPreparedBlob reports whether values of a type describe blobs that are written already.
func IsPreparedBlob(t arrow.DataType) bool {
	if extension, ok := t.(arrow.ExtensionType); ok {
		t = extension.StorageType()
	}
	members, ok := t.(*arrow.StructType)
	return ok && slices.EqualFunc(members.Fields(), preparedBlob, func(a, b arrow.Field) bool {
		return a.Name == b.Name && a.Type.ID() == b.Type.ID()
	})
}

// readPrepared refuses a description whose bytes are not there, which would otherwise show only when it is read.
func (b *blobWriter) readPrepared(ctx context.Context, a *array.Struct) ([]blob, error) {
	kinds, ids := column.Values[uint8](a.Field(0)), column.Values[uint32](a.Field(3))
	sizes, positions := column.Values[uint64](a.Field(4)), column.Values[uint64](a.Field(5))
	blobs, bytesAt := make([]blob, a.Len()), column.BytesAt(a.Field(1))
	for row := range blobs {
		value, has := &blobs[row], func(member int) bool { return a.Field(member).IsValid(row) }
		switch {
		case a.IsNull(row):
			value.null = true
		case has(0) && kinds[row] == schema.BlobInDataFile && has(1):
			value.data = bytesAt(row)
			value.size = uint64(len(value.data))
		case has(0) && (kinds[row] == schema.BlobInPack || kinds[row] == schema.BlobInOwnFile) && has(3) && has(4):
			if !b.options.PreparedBlobs {
				return nil, errs.Invalid.Errorf(
					"blob descriptors belong to one data file: write them with a file writer")
			}
			value.kind, value.id, value.size = kinds[row], ids[row], sizes[row]
			if has(5) && value.kind == schema.BlobInPack {
				value.position = positions[row]
			}
			if err := b.checkWritten(ctx, store.File{In: b.store, Path: b.fileOf(value.id)}, value); err != nil {
				return nil, err
			}
		case has(0) && has(2) && has(4) && has(5) &&
			(kinds[row] == schema.BlobManaged || kinds[row] == schema.BlobManagedInBase && has(3)):
			value.kind, value.uri = kinds[row], a.Field(2).(*array.String).Value(row)
			value.position, value.size = positions[row], sizes[row]
			if value.kind == schema.BlobManagedInBase {
				value.id = ids[row]
			}
			if err := b.checkManaged(ctx, value); err != nil {
				return nil, err
			}
		default:
			return nil, errs.Invalid.Errorf("a blob descriptor must be inline with data, packed or dedicated " +
				"with an id and a size, or managed with a path and a range")
		}
	}
	return blobs, nil
}

func (b *blobWriter) checkWritten(ctx context.Context, file store.File, value *blob) error {
	location := file.Location()
	size, known := b.written[location]
	if !known {
		object, err := file.In.Open(ctx, file.Path, store.UnknownSize)
		if err != nil {
			return err
		}
		defer object.Close()
		size = uint64(object.Size())
		if b.written == nil {
			b.written = map[string]uint64{}
		}
		b.written[strings.Clone(location)] = size
	}
	if value.position > size || value.size > size-value.position {
		return errs.Invalid.Errorf("%s has %d bytes, and so no blob of %d at %d",
			location, size, value.size, value.position)
	}
	return nil
}
