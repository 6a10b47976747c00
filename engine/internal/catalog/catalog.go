// Package catalog joins indices to a snapshot: it works out what each covers, and hides the rows that have gone stale.
package catalog

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/rowid/rowset"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/table"
	"lance_go/engine/internal/table/indexkind"
	"lance_go/engine/internal/trace"
)

// Catalog is the indices of one snapshot. It is immutable, and safe from many goroutines.
type Catalog struct {
	Indices []*Index // by name; without the system indices

	cache   *cache.Cache
	byField map[int32][]*Index
}

// Index is the segments that share a name.
type Index struct {
	Name  string
	Field *schema.Field // nil if the index has no one field of the schema as its key
	// Kind is nil if the index cannot be used, and Problem then says why.
	Kind    index.Kind
	Problem error
	// Segments are in the manifest's order. Those with no Fragments have nothing to say, and may have no files.
	Segments  []*Segment
	Uncovered []*table.Fragment // in row order
	Rows      int64             // live and covered

	warned, preloaded atomic.Bool
}

// Of returns the catalog of a snapshot, which remembers it. Only entries without details, and a large
// fragment-reuse index, cost I/O.
func Of(ctx context.Context, snapshot *table.Snapshot, indices *cache.Cache) (*Catalog, error) {
	if known, ok := snapshot.Catalog.Load().(*Catalog); ok && known.cache == indices {
		return known, nil
	}
	c := &Catalog{cache: indices, byField: map[int32][]*Index{}}
	byName := map[string][]*pb.IndexEntry{}
	for _, entry := range snapshot.Indices {
		if !table.IsSystemIndex(entry) {
			byName[entry.Name] = append(byName[entry.Name], entry)
		}
	}
	reuse, err := snapshot.Reuse(ctx)
	if err != nil {
		return nil, err
	}
	for _, entries := range byName {
		joined, err := join(ctx, snapshot, indices, entries, reuse)
		if err != nil {
			return nil, err
		}
		c.Indices = append(c.Indices, joined)
	}
	slices.SortFunc(c.Indices, func(a, b *Index) int { return cmp.Compare(a.Name, b.Name) })
	for _, joined := range c.Indices {
		if joined.Field != nil {
			c.byField[joined.Field.ID] = append(c.byField[joined.Field.ID], joined)
		}
	}
	snapshot.Catalog.Store(c)
	return c, nil
}

// Join returns the index that some segments make in a snapshot, which need not have them.
func Join(ctx context.Context, snapshot *table.Snapshot, indices *cache.Cache, entries []*pb.IndexEntry) (*Index, error) {
	reuse, err := snapshot.Reuse(ctx)
	if err != nil {
		return nil, err
	}
	return join(ctx, snapshot, indices, entries, reuse)
}

// Narrowed returns the one index that has segments with all of some UUIDs, as if it had no others. It is nil if there
// is no such index.
func (c *Catalog) Narrowed(uuids []string) *Index {
	for _, x := range c.Indices {
		only := &Index{Name: x.Name, Field: x.Field, Kind: x.Kind, Problem: x.Problem}
		only.Uncovered = slices.Clone(x.Uncovered)
		for _, segment := range x.Segments {
			if slices.Contains(uuids, segment.UUID) {
				only.Segments, only.Rows = append(only.Segments, segment), only.Rows+segment.Rows
			} else {
				only.Uncovered = append(only.Uncovered, segment.Fragments...)
			}
		}
		if len(only.Segments) == len(slices.Compact(slices.Sorted(slices.Values(uuids)))) {
			slices.SortFunc(only.Uncovered, func(a, b *table.Fragment) int { return cmp.Compare(a.ID, b.ID) })
			return only
		}
	}
	return nil
}

// Named returns the index of that name, usable or not, or nil.
func (c *Catalog) Named(name string) *Index {
	if i := slices.IndexFunc(c.Indices, func(x *Index) bool { return x.Name == name }); i >= 0 {
		return c.Indices[i]
	}
	return nil
}

// On returns the usable indices of one family on a field. It warns of the unusable ones on that field.
func (c *Catalog) On(ctx context.Context, field int32, family indexkind.Family) (usable []*Index) {
	for _, x := range c.byField[field] {
		if x.Kind == nil {
			x.Warn(ctx, x.Problem)
		} else if x.Kind.Info().Family == family {
			usable = append(usable, x)
		}
	}
	return usable
}

// Warn logs, once a snapshot, that the index is scanned around. Call it too if loading gives errs.Unsupported.
func (x *Index) Warn(ctx context.Context, why error) {
	if !x.warned.Swap(true) {
		trace.Warn(ctx, trace.IOEvents,
			slog.String("type", "skip_index"), slog.String("index_name", x.Name), slog.Any("reason", why))
	}
}

// Live returns the segments that cover some fragment of the snapshot.
func (x *Index) Live() []*Segment {
	isSpent := func(s *Segment) bool { return len(s.Fragments) == 0 }
	if slices.ContainsFunc(x.Segments, isSpent) {
		return slices.DeleteFunc(slices.Clone(x.Segments), isSpent)
	}
	return x.Segments
}

// Within returns the live segments as if the table had only some of its fragments, which are in order of id.
func (x *Index) Within(fragments []*table.Fragment) (segments []*Segment) {
	for _, segment := range x.Segments {
		if part := segment.within(fragments); len(part.Fragments) > 0 {
			segments = append(segments, part)
		}
	}
	return segments
}

// Is reports whether the index is of a kind, even if in a version that cannot be used.
func (x *Index) Is(kind index.Kind) bool {
	return x.Kind == kind || kind.Info().Describes(x.Segments[0].Entry)
}

// Coverage is equal for two fragments if the same segments cover them. Only those may be rewritten together.
func (c *Catalog) Coverage(fragment uint32) string {
	var key []byte
	for _, x := range c.Indices {
		key = fmt.Appendf(key, "%d,", slices.IndexFunc(x.Segments, func(s *Segment) bool { return s.Covers(fragment) }))
	}
	return string(key)
}

func join(ctx context.Context, snapshot *table.Snapshot, indices *cache.Cache, entries []*pb.IndexEntry,
	reuse *table.Reuse,
) (*Index, error) {
	x := &Index{Name: entries[0].Name}
	// An index that carries the values of other columns lists them after its own, whose default metric it still sets.
	ids := entries[0].FieldIds
	if len(ids) == 1 || len(ids) > 1 && snapshot.Manifest.ReaderFlags&table.FlagCoveringIndices != 0 {
		x.Field = snapshot.Schema.ByID(ids[0])
	}
	if x.Field == nil || len(ids) > 1 {
		x.Problem = errors.New("it is not on exactly one column of the table")
	}
	for _, entry := range entries {
		segment := &Segment{snapshot: snapshot, covered: &rowset.Set{}, HoldsAddresses: !snapshot.StableRowIDs()}
		segment.Segment = &index.Segment{Entry: entry, Field: x.Field, Table: snapshot.Table, Cache: indices}
		x.Segments = append(x.Segments, segment)
		x.Problem = cmp.Or(x.Problem, segment.parse())
		if x.Problem != nil {
			continue
		}
		kind, err := identify(ctx, segment.Segment)
		if err != nil {
			return nil, err
		}
		x.Problem = x.adopt(segment, kind)
		if x.Problem == nil {
			x.Problem = segment.follow(reuse)
		}
	}
	x.distribute(snapshot.Fragments)
	if x.Problem != nil {
		x.Kind, x.Problem = nil, errs.Unsupported.Errorf("the index %q cannot be used: %w", x.Name, x.Problem)
	}
	return x, nil
}

func (s *Segment) parse() error {
	id, err := uuid.FromBytes(s.Entry.Uuid.GetValue())
	if err != nil {
		return errors.New("it has no valid UUID")
	}
	s.UUID, s.Location = id.String(), s.Table.Resolve(table.IndexRef(s.Entry)).Location()
	covered, err := rowset.DecodeBitmap(s.Entry.Fragments)
	if err != nil {
		return errors.New("it does not say which fragments it covers")
	}
	s.covered, s.Untrained = covered, covered.Len() == 0
	s.Edition = s.edition()
	return nil
}

// edition is a digest of what differs between two builds that were given one UUID, and stays as a table changes.
func (s *Segment) edition() uint64 {
	entry := s.Entry
	facts := make([]byte, 0, 256)
	for _, number := range [...]uint64{entry.GetCreatedAtMillis(), entry.TableVersion, uint64(entry.GetIndexVersion())} {
		facts = binary.AppendUvarint(facts, number)
	}
	for _, id := range entry.FieldIds {
		facts = binary.AppendVarint(facts, int64(id))
	}
	facts = append(append(facts, entry.Details.GetTypeUrl()...), entry.Details.GetValue()...)
	for _, file := range entry.Files {
		facts = binary.AppendUvarint(append(facts, file.Name...), file.Size)
	}
	if entry.CreatedAtMillis == nil {
		// All of the above may repeat in a table that is made again in place. The names of data files do not.
		first := slices.IndexFunc(s.snapshot.Fragments, func(f *table.Fragment) bool { return s.Covers(f.ID) })
		if first >= 0 && len(s.snapshot.Fragments[first].Wire.Files) > 0 {
			facts = append(facts, s.snapshot.Fragments[first].Wire.Files[0].Path...)
		}
		facts = append(facts, entry.Fragments...)
	}
	return maphash.Bytes(editionSeed, facts)
}

var editionSeed = maphash.MakeSeed()

// follow makes the segment translate its addresses through a fragment-reuse index, which may be nil.
func (s *Segment) follow(reuse *table.Reuse) error {
	if reuse == nil {
		return nil
	}
	if s.HoldsAddresses {
		s.Moves, s.MovesEdition = &reuse.Moves, reuse.Edition
	}
	return reuse.Problem
}

// identify returns the kind of a segment, or nil.
func identify(ctx context.Context, segment *index.Segment) (index.Kind, error) {
	var names []string
	if indexkind.TypeOf(segment.Entry) == "" {
		var err error
		if names, err = segment.Names(ctx); err != nil {
			return nil, err
		}
	}
	for _, kind := range index.Kinds() {
		info := kind.Info()
		sameShape := info.Family != index.Scalar || info.OfLists != segment.Field.IsLeaf()
		marked := slices.ContainsFunc(names, func(name string) bool {
			// Each partition of a text index has a copy of the marker, with its own prefix.
			return name == info.Marker || info.Family == index.Text && strings.HasSuffix(name, "_"+info.Marker)
		})
		if info.Describes(segment.Entry) || sameShape && marked {
			return kind, nil
		}
	}
	return nil, nil
}

// adopt makes a segment part of the index, or says why the index cannot be used.
func (x *Index) adopt(segment *Segment, kind index.Kind) error {
	entry := segment.Entry
	switch {
	case kind == nil:
		return fmt.Errorf("its kind (%s) is not supported", cmp.Or(indexkind.TypeOf(entry), "unnamed"))
	case x.Kind != nil && x.Kind != kind || !slices.Equal(entry.FieldIds, x.Segments[0].Entry.FieldIds):
		return errors.New("its segments differ in kind or column")
	case segment.Table.CheckBase(entry.BaseId) != nil:
		return errors.New("its files lie outside the table")
	}
	info := kind.Info()
	x.Kind, segment.Family = kind, info.Family
	if info.HoldsAddresses(entry) {
		segment.HoldsAddresses = true
	}
	return kind.Check(entry)
}

func (x *Index) distribute(fragments []*table.Fragment) {
	for _, fragment := range fragments {
		holders := 0
		for _, segment := range x.Segments {
			if segment.Covers(fragment.ID) {
				segment.add(fragment)
				segment.HeldRows += fragment.PhysicalRows
				holders++
			}
		}
		if holders == 0 {
			x.Uncovered = append(x.Uncovered, fragment)
		} else {
			x.Rows += fragment.LiveRows
		}
		if holders > 1 && x.Problem == nil { // Lance 0.21 wrote such bitmaps by mistake.
			x.Problem = fmt.Errorf("two of its segments claim fragment %d", fragment.ID)
		}
	}
}
