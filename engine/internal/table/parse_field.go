package table

import (
	"bytes"
	"unicode/utf8"
	"unsafe"

	"lance_go/engine/internal/pb"
)

// The tags of a schema's field, and of an entry of its metadata.
const (
	fieldName, fieldID, fieldParent         = 2<<3 | pb.Delimited, 3<<3 | pb.Varint, 4<<3 | pb.Varint
	fieldType, fieldNullable, fieldEncoding = 5<<3 | pb.Delimited, 6<<3 | pb.Varint, 7<<3 | pb.Varint
	fieldMetadata                           = 10<<3 | pb.Delimited

	entryKey, entryValue = 1<<3 | pb.Delimited, 2<<3 | pb.Delimited
)

// parseField reports false for a field that it leaves to the library.
func parseField(data []byte, field *pb.Field) bool {
	// The copy lets a schema outlive its manifest, which may be large.
	fields, ok := pb.Fields{Rest: bytes.Clone(data)}, true
	for ok && fields.Next() {
		switch fields.Tag {
		case fieldName:
			field.Name, ok = sharedText(fields.Bytes)
		case fieldID:
			field.Id = int32(fields.Value)
		case fieldParent:
			field.ParentId = int32(fields.Value)
		case fieldType:
			field.LogicalType, ok = sharedText(fields.Bytes)
		case fieldNullable:
			field.Nullable = fields.Value != 0
		case fieldEncoding:
			field.OldEncoding = int32(fields.Value)
		case fieldMetadata:
			ok = parseMetadataEntry(fields.Bytes, field)
		default:
			ok = false
		}
	}
	return ok && !fields.Failed
}

func parseMetadataEntry(data []byte, field *pb.Field) bool {
	parts := pb.Fields{Rest: data}
	if !parts.Next() || parts.Tag != entryKey {
		return false
	}
	key, ok := sharedText(parts.Bytes)
	if !ok || !parts.Next() || parts.Tag != entryValue || len(parts.Rest) > 0 {
		return false
	}
	if field.Metadata == nil {
		field.Metadata = map[string][]byte{}
	}
	field.Metadata[key] = parts.Bytes
	return true
}

// sharedText does not copy. It reports whether the bytes are UTF-8, as the library demands of a string.
func sharedText(data []byte) (string, bool) {
	return unsafe.String(unsafe.SliceData(data), len(data)), utf8.Valid(data)
}
