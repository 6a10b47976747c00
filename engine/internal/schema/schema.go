// Package schema is Lance's view of a table's columns: a tree of fields with ids that outlive renames.
package schema

import (
	"iter"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
)

// Metadata keys and extension names that the format gives a meaning.
const (
	ExtensionNameKey     = "ARROW:extension:name"
	ExtensionMetadataKey = "ARROW:extension:metadata"
	BlobKey              = "lance-encoding:blob"
	PackedKey            = "lance-encoding:packed"
	BlobExtension        = "lance.blob.v2"
	StoredJSONExtension  = "lance.json"
	ArrowJSONExtension   = "arrow.json"
)

// MaxDepth bounds nesting, so that recursion over a schema cannot exhaust the stack.
const MaxDepth = 64

// Schema is immutable once built, as are its fields.
type Schema struct {
	Fields   []*Field
	Metadata map[string]string

	finder atomic.Pointer[finder] // of Fields, once Field has been called
}

// Field is one node of a schema. A fixed-size list of primitives has no child; a map has one, a struct.
type Field struct {
	ID          int32
	Name        string
	LogicalType string
	Nullable    bool
	PrimaryKey  bool
	Metadata    map[string]string
	Children    []*Field
	// Type is what the field's columns decode to. It is never an Arrow extension type: an extension is
	// its storage plus Metadata. JSON is large_binary holding JSONB. A blob has its declared type.
	Type arrow.DataType

	carried bool   // see Carried
	unknown []byte // wire fields that we do not understand, carried forward
}

// All visits every field, depth first.
func (s *Schema) All() iter.Seq[*Field] {
	return func(yield func(*Field) bool) { visit(s.Fields, yield) }
}

// All visits the field and then its descendants, depth first.
func (f *Field) All() iter.Seq[*Field] {
	return func(yield func(*Field) bool) { visit([]*Field{f}, yield) }
}

func visit(fields []*Field, yield func(*Field) bool) bool {
	for _, field := range fields {
		if !yield(field) || !visit(field.Children, yield) {
			return false
		}
	}
	return true
}

// Field returns the top-level field of that name, or nil.
func (s *Schema) Field(name string) *Field {
	if len(s.Fields) <= fewFields {
		return named(s.Fields, name)
	}
	if s.finder.Load() == nil {
		s.finder.Store(new(finderOf(s.Fields)))
	}
	return (*s.finder.Load())(name)
}

// finder looks a field up by name. Searching would make the work on a wide table quadratic.
type finder func(name string) *Field

const fewFields = 32

func finderOf(fields []*Field) finder {
	if len(fields) <= fewFields {
		return func(name string) *Field { return named(fields, name) }
	}
	byName := make(map[string]*Field, len(fields))
	for _, field := range slices.Backward(fields) {
		byName[field.Name] = field
	}
	return func(name string) *Field { return byName[name] }
}

// Child returns the child of that name, or nil.
func (f *Field) Child(name string) *Field { return named(f.Children, name) }

func named(fields []*Field, name string) *Field {
	if i := slices.IndexFunc(fields, func(f *Field) bool { return f.Name == name }); i >= 0 {
		return fields[i]
	}
	return nil
}

// ByID returns the field with that id at any depth, or nil.
func (s *Schema) ByID(id int32) *Field {
	for field := range s.All() {
		if field.ID == id {
			return field
		}
	}
	return nil
}

// WithChildren returns a copy of a nested field that has other children, and the type that follows from them.
func (f *Field) WithChildren(children []*Field) (*Field, error) {
	changed := *f
	changed.Children = children
	var err error
	changed.Type, err = parseType(&changed)
	return &changed, err
}

// TypeAround returns the type of a nested field's array whose children are these, which need not have their fields' types.
func (f *Field) TypeAround(children []arrow.Array) arrow.DataType {
	around := Field{LogicalType: f.LogicalType, Metadata: f.Metadata}
	for i, child := range f.Children {
		around.Children = append(around.Children, &Field{Name: child.Name, Nullable: child.Nullable, Type: children[i].DataType()})
	}
	return parseAnyType(&around)
}

// IsJSON reports whether the field stores JSONB.
func (f *Field) IsJSON() bool {
	return f.LogicalType == "json" || f.Metadata[ExtensionNameKey] == StoredJSONExtension
}

// ManagedBlobsKey, as "true" in a schema's metadata, lets its table have managed blobs.
const ManagedBlobsKey = "lance.blob.managed"

// IsBlobV1 reports whether the field is a binary column whose values lie outside its pages.
func (f *Field) IsBlobV1() bool {
	_, marked := f.Metadata[BlobKey]
	return marked && f.Type.ID() == arrow.LARGE_BINARY
}

// IsBlobV2 reports whether the field is a blob of format 2.2.
func (f *Field) IsBlobV2() bool { return f.Metadata[ExtensionNameKey] == BlobExtension }

// IsBlob reports whether the field is a blob of either generation.
func (f *Field) IsBlob() bool { return f.IsBlobV1() || f.IsBlobV2() }

// IsPacked reports whether the field is a struct stored row by row in one column.
func (f *Field) IsPacked() bool {
	return f.Type.ID() == arrow.STRUCT && (f.Metadata[PackedKey] == "true" || f.Metadata["packed"] == "true")
}

// IsLeaf reports whether one column holds the whole field.
func (f *Field) IsLeaf() bool { return len(f.Children) == 0 || f.IsPacked() || f.IsBlobV2() }

// Arrow returns the field as it is stored. See Field.Type.
func (f *Field) Arrow() arrow.Field {
	return arrow.Field{Name: f.Name, Type: f.Type, Nullable: f.Nullable, Metadata: arrow.MetadataFrom(f.shownMetadata())}
}

// Arrow returns the schema as it is stored. See Field.Type.
func (s *Schema) Arrow() *arrow.Schema {
	metadata := arrow.MetadataFrom(s.Metadata)
	return arrow.NewSchema(arrowFields(s.Fields), &metadata)
}

func arrowFields(fields []*Field) []arrow.Field {
	converted := make([]arrow.Field, len(fields))
	for i, field := range fields {
		converted[i] = field.Arrow()
	}
	return converted
}
