package table

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
)

// Snapshot is one version of a table. It is immutable, and safe from many goroutines.
type Snapshot struct {
	Table
	*ManifestFile
	Naming    Naming
	Schema    *schema.Schema
	Fragments []*Fragment // in row order
	LiveRows  int64
	Catalog   atomic.Value // where package catalog remembers what it has worked out

	Scope atomic.Value // where package query keeps the columns that it can name

	intact  func() bool // see Seal
	byID    []*Fragment
	idIndex atomic.Pointer[rowid.Index]
}

// Fragment is a fragment of one snapshot.
type Fragment struct {
	Wire         *pb.Fragment // with both row counts, even if the manifest lacks them
	ID           uint32
	PhysicalRows int64
	LiveRows     int64
	FirstRow     int64 // the live rows of the snapshot that come before it

	table                *Table // nil outside a snapshot
	ids                  atomic.Pointer[rowid.Sequence]
	createdAt, updatedAt atomic.Pointer[rowid.Versions]
}

// WithCache returns the same version with another cache. Work that reads every file once should not fill the shared one.
func (s *Snapshot) WithCache(metadata *cache.Cache) *Snapshot {
	at := s.Table
	at.Cache = metadata
	return &Snapshot{
		Table: at, ManifestFile: s.ManifestFile, Naming: s.Naming, Schema: s.Schema,
		Fragments: s.Fragments, LiveRows: s.LiveRows, byID: s.byID,
	}
}

// Version is the snapshot's number.
func (s *Snapshot) Version() uint64 { return s.Manifest.Version }

// StableRowIDs reports whether rows keep their ids when they move. If not, a row's id is its address.
func (s *Snapshot) StableRowIDs() bool { return s.Manifest.ReaderFlags&FlagStableRowIDs != 0 }

// FileVersion is the format in which new data files are written. See CheckFileVersion.
func (s *Snapshot) FileVersion() string { return FileVersion(s.Manifest) }

// Fragment returns the fragment with that id, or nil.
func (s *Snapshot) Fragment(id uint64) *Fragment {
	if id < uint64(len(s.byID)) && uint64(s.byID[id].ID) == id {
		return s.byID[id]
	}
	if i, ok := slices.BinarySearchFunc(s.byID, id, func(f *Fragment, id uint64) int { return cmp.Compare(uint64(f.ID), id) }); ok {
		return s.byID[i]
	}
	return nil
}

func (t Table) open(ctx context.Context, naming Naming, version uint64, data []byte) (*Snapshot, error) {
	path := naming.Path(version)
	file, err := t.parseManifest(path, data)
	if err != nil {
		return nil, err
	}
	if file.Manifest.Version != version {
		return nil, errs.Corrupt.Errorf("the manifest %s is damaged: it claims version %d", t.Store.Locate(path), file.Manifest.Version)
	}
	snapshot, err := t.NewSnapshot(ctx, naming, file)
	if err != nil {
		return nil, fmt.Errorf("cannot open version %d of %s: %w", version, t.Store.Locate(""), err)
	}
	return snapshot, nil
}

// NewSnapshot checks a manifest, which it takes over. It reads nothing unless the manifest lacks row counts,
// or its indices have yet to follow a compaction.
func (t Table) NewSnapshot(ctx context.Context, naming Naming, file *ManifestFile) (s *Snapshot, err error) {
	manifest := file.Manifest
	if err := CheckReadable(manifest); err != nil {
		return nil, err
	}
	if version := FileVersion(manifest); version != LegacyFileVersion { // A legacy table without files can be read.
		if err := CheckFileVersion(version); err != nil {
			return nil, err
		}
	}
	t, err = t.onBranch(ctx, manifest.GetBranch())
	if err != nil {
		return nil, err
	}
	t, err = t.WithBases(ctx, manifest.BasePaths)
	if err != nil {
		return nil, err
	}
	if err := t.CompleteFragments(ctx, manifest.Fragments); err != nil {
		return nil, err
	}
	s = &Snapshot{Table: t, ManifestFile: file, Naming: naming, Fragments: make([]*Fragment, len(manifest.Fragments))}
	if s.Schema, err = schema.FromWire(manifest.Fields, manifest.SchemaMetadata); err != nil {
		return nil, err
	}
	fragments := make([]Fragment, len(manifest.Fragments))
	for i, wire := range manifest.Fragments {
		f := &fragments[i]
		f.describe(wire)
		f.FirstRow, f.table = s.LiveRows, &s.Table
		s.Fragments[i], s.LiveRows = f, s.LiveRows+f.LiveRows
	}
	if err := s.sortByID(); err != nil {
		return nil, err
	}
	return s, s.followReuse(ctx)
}

func (f *Fragment) describe(wire *pb.Fragment) {
	f.Wire, f.ID, f.PhysicalRows = wire, uint32(wire.Id), int64(wire.PhysicalRows)
	f.LiveRows = f.PhysicalRows - int64(wire.Deletions.GetDeletedRows())
}

// NewFragment describes a fragment outside any snapshot, which CompleteFragments has accepted.
func NewFragment(wire *pb.Fragment) *Fragment {
	f := &Fragment{}
	f.describe(wire)
	return f
}

func (s *Snapshot) sortByID() error {
	compare := func(a, b *Fragment) int { return cmp.Compare(a.ID, b.ID) }
	s.byID = s.Fragments
	if !slices.IsSortedFunc(s.byID, compare) {
		s.byID = slices.SortedFunc(slices.Values(s.byID), compare)
	}
	for i := 1; i < len(s.byID); i++ {
		if s.byID[i].ID == s.byID[i-1].ID {
			return errs.Corrupt.Errorf("two fragments have the id %d", s.byID[i].ID)
		}
	}
	return nil
}

// CompleteFragments checks fragments, and replaces those that lack a row count by copies that have it.
func (t Table) CompleteFragments(ctx context.Context, fragments []*pb.Fragment) error {
	var incomplete []int
	for i, fragment := range fragments {
		if err := t.checkFragment(fragment); err != nil {
			return err
		}
		if fragment.PhysicalRows == 0 && len(fragment.Files) > 0 || fragment.Deletions != nil && fragment.Deletions.DeletedRows == 0 {
			incomplete = append(incomplete, i)
		}
	}
	return sched.InTurn(ctx, len(incomplete), func(ctx context.Context, i int) error {
		fragment := CopyFragment(fragments[incomplete[i]])
		fragments[incomplete[i]] = fragment
		if err := t.countRows(ctx, fragment); err != nil {
			return err
		}
		return t.checkFragment(fragment)
	})
}

func (t Table) checkFragment(fragment *pb.Fragment) error {
	physical, deleted := fragment.PhysicalRows, fragment.Deletions.GetDeletedRows()
	if fragment.Id > math.MaxUint32 || physical > rowid.MaxRows || deleted > physical && (physical > 0 || len(fragment.Files) == 0) {
		return errs.Corrupt.Errorf("fragment %d cannot have %d rows of which %d are deleted", fragment.Id, physical, deleted)
	}
	if err := checkFragmentFeatures(fragment); err != nil {
		return fmt.Errorf("fragment %d: %w", fragment.Id, err)
	}
	if fragment.Deletions != nil {
		if err := t.CheckBase(fragment.Deletions.BaseId); err != nil {
			return fmt.Errorf("the deletion file of fragment %d: %w", fragment.Id, err)
		}
	}
	for _, file := range fragment.Files {
		if err := t.checkFileEntry(file); err != nil {
			return fmt.Errorf("fragment %d: %w", fragment.Id, err)
		}
	}
	return nil
}

func (t Table) countRows(ctx context.Context, fragment *pb.Fragment) (err error) {
	if fragment.PhysicalRows == 0 && len(fragment.Files) > 0 {
		if fragment.PhysicalRows, err = t.RowsInFile(ctx, fragment.Files[0]); err != nil {
			return err
		}
	}
	if fragment.Deletions != nil && fragment.Deletions.DeletedRows == 0 {
		dead, err := t.readDeletions(ctx, fragment)
		if err != nil {
			return err
		}
		fragment.Deletions = shallowCopy(fragment.Deletions)
		if dead == nil {
			fragment.Deletions = nil
		} else {
			fragment.Deletions.DeletedRows = uint64(dead.Len())
		}
	}
	return nil
}
