package schema

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/errs"
)

// Format is a version of the data file format that can be written. The zero value is the default.
type Format int

// The formats.
const (
	Format22 Format = iota
	Format21
	Format20
)

// ParseFormat reads a format's name. "" and "stable" mean the default.
func ParseFormat(name string) (Format, error) {
	switch strings.ToLower(name) {
	case "", "stable", "2.2":
		return Format22, nil
	case "2.1":
		return Format21, nil
	case "2.0", "0.3":
		return Format20, nil
	case "legacy", "0.1", "next", "2.3":
		return 0, errs.Unsupported.Errorf("the file format %q cannot be written: use 2.0, 2.1 or 2.2", name)
	}
	return 0, errs.Invalid.Errorf("unknown file format %q: use 2.0, 2.1 or 2.2", name)
}

// Minor is the number after "2.".
func (f Format) Minor() int { return 2 - int(f) }

func (f Format) String() string { return fmt.Sprintf("2.%d", f.Minor()) }

var reservedNames = []string{"_rowid", "_rowaddr", "_rowoffset", "_row_created_at_version", "_row_last_updated_at_version"}

// CheckColumnName refuses a name that a table's top-level column cannot have.
func CheckColumnName(name string) error {
	switch {
	case name == "":
		return errs.Invalid.Errorf("a column has no name")
	case strings.Contains(name, "."):
		return errs.Invalid.Errorf("the column name %q holds a dot, which only the name of a struct's member may", name)
	case slices.Contains(reservedNames, name):
		return errs.Invalid.Errorf("the column name %q is reserved", name)
	}
	return nil
}

// NewColumns returns the fields that a table of some format gets for an Arrow schema, with ids from first on.
// It is FromArrow with a table's rules, under which format 2.2 has only blobs of the second generation.
func NewColumns(source *arrow.Schema, format Format, first int32) (*Schema, error) {
	columns, err := FromArrow(source)
	if err != nil {
		return nil, err
	}
	for i, field := range columns.Fields {
		if err := CheckColumnName(field.Name); err != nil {
			return nil, err
		}
		if err := checkPrimaryKey(field, false); err != nil {
			return nil, err
		}
		if format == Format22 {
			columns.Fields[i] = upgradeBlobs(field)
		}
	}
	return columns.Numbered(first), columns.Check(format)
}

func checkPrimaryKey(field *Field, optional bool) error {
	optional = optional || field.Nullable
	if field.PrimaryKey && (optional || len(field.Children) > 0) {
		return errs.Invalid.Errorf("the primary key column %q must hold plain values, outside any list, and neither it nor a struct around it may be nullable", field.Name)
	}
	for _, child := range field.Children {
		if err := checkPrimaryKey(child, optional || field.Type.ID() != arrow.STRUCT); err != nil {
			return err
		}
	}
	return nil
}

func (f *Field) holdsBytes() bool {
	return f.LogicalType == "binary" || f.LogicalType == "large_binary"
}

func upgradeBlobs(field *Field) *Field {
	upgraded := *field
	_, marked := field.Metadata[BlobKey]
	if described := field.IsBlobV2() && field.Child("kind") != nil; described || marked && field.holdsBytes() {
		upgraded.LogicalType, upgraded.Metadata = "struct", maps.Clone(field.Metadata)
		delete(upgraded.Metadata, BlobKey)
		upgraded.Metadata[ExtensionNameKey] = BlobExtension
		upgraded.Children = []*Field{plainField("data", "large_binary"), plainField("uri", "string")}
	} else {
		upgraded.Children = nil
		for _, child := range field.Children {
			upgraded.Children = append(upgraded.Children, upgradeBlobs(child))
		}
	}
	upgraded.Type = parseAnyType(&upgraded)
	return &upgraded
}

func plainField(name, logical string) *Field {
	return &Field{Name: name, LogicalType: logical, Nullable: true, Type: plainTypes[logical]}
}

// Check refuses a schema that files of some format cannot hold.
func (s *Schema) Check(format Format) error { return checkFields(s.Fields, format, "", false) }

func checkFields(fields []*Field, format Format, prefix string, inList bool) error {
	for _, field := range fields {
		if problem := field.obstacle(format, inList); problem != "" {
			return errs.Invalid.Errorf("column %q cannot be written in file format %s: %s", prefix+field.Name, format, problem)
		}
		if err := checkFields(field.Children, format, prefix+field.Name+".", inList || field.Type.ID() != arrow.STRUCT); err != nil {
			return err
		}
	}
	return nil
}

// obstacle says why a format cannot hold the field, if it cannot.
func (f *Field) obstacle(format Format, inList bool) string {
	_, markedBlob := f.Metadata[BlobKey]
	switch id := f.Type.ID(); {
	case f.IsBlobV2() && format != Format22:
		return "second-generation blobs need format 2.2"
	case f.IsBlobV2() && (id != arrow.STRUCT || f.Child("data") == nil || f.Child("data").LogicalType != "large_binary"):
		return "a blob must be a struct whose member data is large_binary"
	case markedBlob && !f.IsBlob():
		return "a blob must be large_binary"
	case f.IsBlobV1() && inList && format != Format20:
		return "a first-generation blob cannot be inside a list"
	case id == arrow.MAP && format != Format22:
		return "maps need format 2.2"
	case id == arrow.FIXED_SIZE_LIST && len(f.Children) > 0 && format != Format22:
		return "fixed-size lists of structs need format 2.2"
	case id == arrow.STRUCT && len(f.Children) == 0 && inList && format != Format20:
		return "a struct without members cannot be inside a list"
	case f.IsPacked():
		for _, member := range f.Children {
			if !member.packs(format) {
				return fmt.Sprintf("a packed struct cannot hold the member %q of type %s", member.Name, member.Type)
			}
		}
	}
	return ""
}

func (f *Field) packs(format Format) bool {
	if arrow.IsBaseBinary(f.Type.ID()) {
		return format == Format22 && !f.IsBlob()
	}
	item := f.Type
	for list, ok := item.(*arrow.FixedSizeListType); ok && format != Format21; list, ok = item.(*arrow.FixedSizeListType) {
		item = list.Elem()
	}
	bits, fixed := FixedBits(item)
	return fixed && bits >= 8 && item.ID() != arrow.FIXED_SIZE_LIST
}
