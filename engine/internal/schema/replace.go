package schema

import (
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// Replace returns the field with every descendant, or itself, swapped for what swap gives for it, unless
// that is nil. It returns the field itself if nothing changes.
func (f *Field) Replace(swap func(*Field) *Field) *Field {
	if swapped := swap(f); swapped != nil {
		return swapped
	}
	if f.IsLeaf() {
		return f
	}
	var children []*Field
	for i, child := range f.Children {
		if changed := child.Replace(swap); changed != child {
			if children == nil {
				children = slices.Clone(f.Children)
			}
			children[i] = changed
		}
	}
	if children == nil {
		return f
	}
	changed, _ := f.WithChildren(children) // Only the types of children differ, and any will do.
	return changed
}

// The structs that say where a blob lies.
var (
	BlobV1Description = arrow.StructOf(
		arrow.Field{Name: "position", Type: arrow.PrimitiveTypes.Uint64, Nullable: true},
		arrow.Field{Name: "size", Type: arrow.PrimitiveTypes.Uint64, Nullable: true},
	)
	BlobV2Description = arrow.StructOf(
		arrow.Field{Name: "kind", Type: arrow.PrimitiveTypes.Uint8},
		arrow.Field{Name: "position", Type: arrow.PrimitiveTypes.Uint64},
		arrow.Field{Name: "size", Type: arrow.PrimitiveTypes.Uint64},
		arrow.Field{Name: "blob_id", Type: arrow.PrimitiveTypes.Uint32},
		arrow.Field{Name: "blob_uri", Type: arrow.BinaryTypes.String},
	)
)

// BlobDescription, for Replace, swaps a blob for the struct that its column holds.
func BlobDescription(f *Field) *Field {
	if len(f.Metadata) == 0 {
		return nil
	}
	description, metadata := BlobV1Description, f.Metadata
	switch members, _ := f.Type.(*arrow.StructType); {
	case f.IsBlobV1():
	case f.IsBlobV2() || members != nil && members.NumFields() == 0 && f.Metadata[BlobKey] != "": // The latter in a file's own schema.
		description, metadata = BlobV2Description, map[string]string{BlobKey: "true", PackedKey: "true"}
	default:
		return nil
	}
	return &Field{
		ID: f.ID, Name: f.Name, LogicalType: "struct", Nullable: f.Nullable, Metadata: metadata, Type: description,
		carried: f.carried,
	}
}

// Where a blob of the second generation keeps its bytes: the kind in its description.
const (
	BlobInDataFile = iota
	BlobInPack
	BlobInOwnFile
	// The kinds from here on name their object by a URI, and so mean the same in any data file of the table.
	BlobExternal
	BlobManaged // at a path in the table's folder
	BlobManagedInBase
)

// CarriedBlob is a blob on its way to another data file of its table: the members of its description, and then
// its bytes, which are null if the description names an object.
var CarriedBlob = arrow.StructOf(append(BlobV2Description.Fields(),
	arrow.Field{Name: "data", Type: arrow.BinaryTypes.LargeBinary, Nullable: true})...)

// Carried, for Replace, marks a blob so that BlobBytes makes it a CarriedBlob.
func Carried(f *Field) *Field {
	if !f.IsBlobV2() {
		return nil
	}
	marked := *f
	marked.carried = true
	return &marked
}

// IsCarried reports whether the field came from Carried.
func (f *Field) IsCarried() bool { return f.carried }

// BlobBytes, for Replace, swaps a blob for its values.
func BlobBytes(f *Field) *Field {
	if !f.IsBlobV2() {
		return nil
	}
	if f.carried {
		return &Field{ID: f.ID, Name: f.Name, LogicalType: "struct", Nullable: f.Nullable, Type: CarriedBlob}
	}
	return &Field{ID: f.ID, Name: f.Name, LogicalType: "large_binary", Nullable: f.Nullable, Type: arrow.BinaryTypes.LargeBinary}
}

// JSONText, for Replace, swaps stored JSON for Arrow's JSON text.
func JSONText(f *Field) *Field {
	if !f.IsJSON() {
		return nil
	}
	text := &Field{ID: f.ID, Name: f.Name, LogicalType: "string", Nullable: f.Nullable, Type: arrow.BinaryTypes.String, Metadata: map[string]string{}}
	maps.Copy(text.Metadata, f.Metadata)
	text.Metadata[ExtensionNameKey], text.Metadata[ExtensionMetadataKey] = ArrowJSONExtension, ""
	return text
}
