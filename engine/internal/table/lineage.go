package table

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/encoding/protowire"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
)

// Lineage is one of the three sequences that a fragment has for its rows. Other writers may spill one from the
// manifest into a hidden column, and leave a marker in its place.
type Lineage struct {
	name    string
	marker  protowire.Number
	fieldID int32
}

// The sequences.
var (
	RowIDLineage     = Lineage{"row ids", 12, -3}
	UpdatedAtLineage = Lineage{"updated at", 13, -5}
	CreatedAtLineage = Lineage{"created at", 14, -4}
)

// Spilled reports whether a fragment keeps the sequence in a hidden column.
func (l Lineage) Spilled(fragment *pb.Fragment) bool {
	unknown := fragment.ProtoReflect().GetUnknown()
	return len(withoutField(unknown, l.marker)) < len(unknown)
}

// Unspill takes the marker from a fragment that now has the sequence inline, and unlists the hidden column.
func (l Lineage) Unspill(fragment *pb.Fragment) {
	if !l.Spilled(fragment) {
		return
	}
	fragment.ProtoReflect().SetUnknown(withoutField(fragment.ProtoReflect().GetUnknown(), l.marker))
	fragment.Files = WithoutFields(fragment.Files, []int32{l.fieldID})
}

// RowIDs returns the stable ids of the physical rows. Call it only if the table has StableRowIDs.
func (f *Fragment) RowIDs(ctx context.Context) (*rowid.Sequence, error) {
	return decodeOnce(ctx, f, &f.ids, f.Wire.RowIds, RowIDLineage, rowid.DecodeSequence)
}

// CreatedAt returns the version that created each physical row: 1 for all without stable ids.
func (f *Fragment) CreatedAt(ctx context.Context) (*rowid.Versions, error) {
	return decodeOnce(ctx, f, &f.createdAt, f.Wire.CreatedAt, CreatedAtLineage, rowid.DecodeVersions)
}

// UpdatedAt returns the version that last changed each physical row: 1 for all without stable ids.
func (f *Fragment) UpdatedAt(ctx context.Context) (*rowid.Versions, error) {
	return decodeOnce(ctx, f, &f.updatedAt, f.Wire.UpdatedAt, UpdatedAtLineage, rowid.DecodeVersions)
}

func decodeOnce[T any](ctx context.Context, f *Fragment, slot *atomic.Pointer[T], data []byte, lineage Lineage,
	decode func([]byte, int64) (*T, error),
) (*T, error) {
	decoded := slot.Load()
	if decoded != nil {
		return decoded, nil
	}
	var err error
	if len(data) == 0 && lineage.Spilled(f.Wire) {
		data, err = f.readSpilled(ctx, lineage)
	}
	if err == nil {
		decoded, err = decodeShared(ctx, f, data, lineage, decode)
	}
	if err != nil {
		return nil, fmt.Errorf("fragment %d: %w", f.ID, err)
	}
	slot.Store(decoded)
	return decoded, nil
}

// decodeShared keeps a long sequence in the cache, since every version that has the fragment has the same bytes.
func decodeShared[T any](ctx context.Context, f *Fragment, data []byte, lineage Lineage,
	decode func([]byte, int64) (*T, error),
) (*T, error) {
	const shortest, mostExpansion = 1 << 10, 6
	if len(data) < shortest || f.table == nil || len(f.Wire.Files) == 0 {
		return decode(data, f.PhysicalRows)
	}
	key := cache.Key{
		Kind: lineage.name, Name: f.table.DataFile(f.Wire.Files[0]).Location(), Part: f.PhysicalRows, Edition: fingerprint(data),
	}
	return cache.Get(ctx, f.table.Cache, key, func() (*T, int64, error) {
		decoded, err := decode(data, f.PhysicalRows)
		return decoded, mostExpansion * int64(len(data)), err
	})
}

// readSpilled returns a sequence as the manifest would hold it.
func (f *Fragment) readSpilled(ctx context.Context, lineage Lineage) ([]byte, error) {
	holder := slices.IndexFunc(f.Wire.Files, func(entry *pb.DataFile) bool { return slices.Contains(entry.FieldIds, lineage.fieldID) })
	if holder < 0 || f.table == nil {
		return nil, errs.Corrupt.Errorf("its row lineage is spilled, but no data file holds it")
	}
	entry := f.Wire.Files[holder]
	reader, err := f.table.OpenDataFile(ctx, entry, file.Sparse)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	hidden := &schema.Field{ID: lineage.fieldID, Name: "row lineage", LogicalType: "uint64", Type: arrow.PrimitiveTypes.Uint64}
	field, err := file.OpenField(reader.Format(), hidden, func(int32) (*encoding.Column, error) {
		return reader.Column(int(entry.Columns[slices.Index(entry.FieldIds, lineage.fieldID)]))
	})
	if err != nil {
		return nil, err
	}
	var (
		ids      []byte
		versions rowid.Versions
	)
	const step = 1 << 20
	for start := 0; start < int(f.PhysicalRows); start += step {
		data, err := field.Read(ctx, encoding.Span(start, min(start+step, int(f.PhysicalRows))), false)
		if err != nil {
			return nil, err
		}
		values := column.Adopt(data)
		if lineage == RowIDLineage {
			ids = append(ids, rowid.EncodeSequence(column.Values[uint64](values))...)
		} else {
			versions.AppendEach(column.Values[uint64](values))
		}
		values.Release()
	}
	return append(ids, versions.Encode()...), nil
}

// IDIndex returns what finds a live row by its stable id. Call it only if the table has StableRowIDs.
func (s *Snapshot) IDIndex(ctx context.Context) (*rowid.Index, error) {
	if index := s.idIndex.Load(); index != nil {
		return index, nil
	}
	members := make([]rowid.Member, len(s.Fragments))
	err := sched.InTurn(ctx, len(members), func(ctx context.Context, i int) (err error) {
		fragment, member := s.Fragments[i], &members[i]
		member.Fragment = fragment.ID
		if member.IDs, err = fragment.RowIDs(ctx); err == nil {
			member.Dead, err = s.Deletions(ctx, fragment.Wire)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.idIndex.Store(rowid.NewIndex(members))
	return s.idIndex.Load(), nil
}
