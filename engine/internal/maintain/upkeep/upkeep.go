// Package upkeep builds indices of every kind, and keeps them up with their table.
//
// Its functions write files and return a transaction, or a part of one. If they fail they remove their files.
package upkeep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/catalog"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/rowid/rowset"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/table"
)

// ErrNoIndex and ErrNoColumn are inside the errors for names that the table does not have.
var (
	ErrNoIndex  = errors.New("index not found")
	ErrNoColumn = errors.New("not found in schema")
)

// Options says where a new index goes.
type Options struct {
	Column    string `json:"column"`
	Name      string `json:"name"`      // by default after the column
	Replace   bool   `json:"replace"`   // an index of that name on that column
	Untrained bool   `json:"untrained"` // cover nothing until the index is optimised
	UUID      string `json:"uuid"`      // by default a random one
	// Fragments, if not nil, are the ids of the only fragments to cover.
	Fragments []uint32 `json:"fragment_ids"`
}

// Create builds an index. Params are the kind's own.
func Create(ctx context.Context, snapshot *table.Snapshot, indices *cache.Cache, options Options, kind index.Kind,
	params any,
) (*pb.Transaction, error) {
	return create(ctx, snapshot, indices, options, build{kind: kind, job: index.Job{Params: params}})
}

func create(ctx context.Context, snapshot *table.Snapshot, indices *cache.Cache, options Options, b build,
) (t *pb.Transaction, err error) {
	w, err := begin(ctx, snapshot, indices)
	if err != nil {
		return nil, err
	}
	defer w.discardOn(ctx, &err)
	field := catalog.Resolve(snapshot.Schema, options.Column)
	if field == nil {
		return nil, errs.Invalid.Errorf("%s %w", options.Column, ErrNoColumn)
	}
	name, replaced, err := w.claimName(options, field, b.kind)
	if err != nil {
		return nil, err
	}
	b.job.Field = field
	if b.id, err = w.claimUUID(ctx, options.UUID); err != nil {
		return nil, err
	}
	b.fresh = snapshot.Fragments
	if options.Fragments != nil {
		b.fresh, err = fragmentsOf(snapshot, options.Fragments)
		if err != nil {
			return nil, err
		}
	}
	if options.Untrained || b.onlyTrains {
		b.fresh = nil
	}
	entry, err := w.write(ctx, name, b)
	if err != nil {
		return nil, err
	}
	return transaction([]*pb.IndexEntry{entry}, replaced), nil
}

// Drop removes an index, even one that we cannot use. Its files stay for the older versions.
func Drop(snapshot *table.Snapshot, name string) (*pb.Transaction, error) {
	entries := entriesNamed(snapshot, name)
	if len(entries) == 0 {
		return nil, missing(name)
	}
	return transaction(nil, entries), nil
}

func missing(name string) error { return errs.NotFound.Errorf("%w: %q", ErrNoIndex, name) }

func entriesNamed(snapshot *table.Snapshot, name string) []*pb.IndexEntry {
	return slices.DeleteFunc(slices.Clone(snapshot.Indices), func(entry *pb.IndexEntry) bool {
		return entry.Name != name || table.IsSystemIndex(entry)
	})
}

func transaction(added, removed []*pb.IndexEntry) *pb.Transaction {
	return &pb.Transaction{Operation: &pb.Transaction_CreateIndex{CreateIndex: &pb.CreateIndex{Added: added, Removed: removed}}}
}

// work is one operation, and the segments that it has written.
type work struct {
	snapshot *table.Snapshot
	catalog  *catalog.Catalog
	outputs  []*index.Output
}

func begin(ctx context.Context, snapshot *table.Snapshot, indices *cache.Cache) (*work, error) {
	known, err := catalog.Of(ctx, snapshot, indices)
	return &work{snapshot: snapshot, catalog: known}, err
}

func (w *work) discardOn(ctx context.Context, err *error) {
	if *err != nil {
		for _, out := range w.outputs {
			out.Discard(ctx)
		}
	}
}

// claimName returns the name of a new index, and the entries that it replaces.
func (w *work) claimName(options Options, field *schema.Field, kind index.Kind) (string, []*pb.IndexEntry, error) {
	name := options.Name
	for n := 1; name == ""; n++ {
		if name = catalog.PathOf(w.snapshot.Schema, field.ID) + "_idx"; n > 1 {
			name = fmt.Sprintf("%s_%d", name, n)
		}
		if holder := w.catalog.Named(name); holder != nil && (holder.Field != field || !holder.Is(kind)) {
			name = ""
		}
	}
	reserves := func(e *pb.IndexEntry) bool { return e.Name == name && table.IsSystemIndex(e) }
	switch holder := w.catalog.Named(name); {
	case slices.ContainsFunc(w.snapshot.Indices, reserves):
		return "", nil, errs.Exists.Errorf("the index name %q is reserved", name)
	case holder != nil && holder.Field != field:
		return "", nil, errs.Exists.Errorf("Index name '%s' already exists with different fields: choose another name", name)
	case holder != nil && !options.Replace:
		return "", nil, errs.Exists.Errorf("Index name '%s' already exists: choose another name, or %w", name,
			errs.Advice{Go: "set Replace", Python: "pass replace=True"})
	}
	return name, entriesNamed(w.snapshot, name), nil
}

func (w *work) claimUUID(ctx context.Context, text string) (uuid.UUID, error) {
	if text == "" {
		return uuid.New(), nil
	}
	id, err := parseUUID(text)
	if err != nil {
		return id, err
	}
	names, err := w.snapshot.Store.Names(ctx, index.Folder(id.String()))
	if len(names) > 0 || slices.ContainsFunc(w.snapshot.Indices, func(e *pb.IndexEntry) bool { return slices.Equal(e.Uuid.GetValue(), id[:]) }) {
		return id, errs.Exists.Errorf("an index with the UUID %s already exists", id)
	}
	return id, err
}

// build describes a segment to write.
type build struct {
	id    uuid.UUID
	kind  index.Kind
	job   index.Job
	old   []*catalog.Segment
	fresh []*table.Fragment
	moved *rowid.Remap // or nil
	// onlyTrains makes a model of the whole table, whatever rows go in.
	onlyTrains bool
}

// passCacheBytes is how much of the metadata cache a build may fill with what it reads once.
const passCacheBytes = 8 << 20

// write returns the entry of a new segment. It covers what went into it, as it lay before any move.
func (w *work) write(ctx context.Context, name string, b build) (*pb.IndexEntry, error) {
	ctx = cache.WithRing(ctx, w.snapshot.Cache, passCacheBytes)
	job, stable := &b.job, w.snapshot.StableRowIDs()
	wantsAddresses := !stable || b.kind.Info().Addresses
	covered := b.fresh
	for _, segment := range b.old {
		old, err := w.translated(ctx, segment, wantsAddresses, b.moved)
		if err != nil {
			return nil, err
		}
		job.Old, covered = append(job.Old, old), slices.Concat(covered, segment.Fragments)
	}
	format, err := schema.ParseFormat(w.snapshot.FileVersion())
	if err != nil {
		return nil, err
	}
	reading := catalog.RowsOptions{Addresses: wantsAddresses, Codes: b.kind.Info().Family == index.Scalar, Stage: "Indexing rows"}
	if job.New, err = catalog.RowsOf(ctx, w.snapshot, job.Field, b.fresh, reading); err != nil {
		return nil, err
	}
	if b.onlyTrains {
		job.Sample, err = catalog.RowsOf(ctx, w.snapshot, job.Field, w.snapshot.Fragments, reading)
		if err != nil {
			return nil, err
		}
	}
	job.StableIDs, job.Out = stable, &index.Output{UUID: b.id, Store: w.snapshot.Store, Format: format}
	w.outputs = append(w.outputs, job.Out)
	written, err := b.kind.Write(ctx, job)
	if err != nil {
		return nil, err
	}
	if written.Untrained {
		covered = nil
	}
	return &pb.IndexEntry{
		Uuid: &pb.Uuid{Value: b.id[:]}, FieldIds: []int32{job.Field.ID}, Name: name, TableVersion: w.snapshot.Version(),
		Fragments: bitmapOf(covered), Details: written.Details, IndexVersion: &written.Version,
		CreatedAtMillis: new(uint64(time.Now().UnixMilli())), Files: job.Out.Files(),
	}, nil
}

func bitmapOf(fragments []*table.Fragment) []byte {
	ids := make([]uint64, len(fragments))
	for i, fragment := range fragments {
		ids[i] = uint64(fragment.ID)
	}
	var set rowset.Builder
	set.Add(ids)
	return set.Bitmap()
}

// translated returns a segment with what drops its stale ids, and turns the others into those of its successor.
func (w *work) translated(ctx context.Context, segment *catalog.Segment, toAddresses bool, moved *rowid.Remap,
) (index.Old, error) {
	old := index.Old{Segment: segment.Segment}
	live, err := segment.Mask(ctx)
	if err != nil {
		return old, err
	}
	var finder *rowid.Index
	if toAddresses && !segment.HoldsAddresses {
		if finder, err = w.snapshot.IDIndex(ctx); err != nil {
			return old, err
		}
	}
	old.Keeps = func(last uint64) bool {
		fragment, _ := rowid.Split(last)
		return finder == nil && !segment.Moves.Moved(fragment) && !moved.Moved(fragment) && live.AllowsAllUpTo(last)
	}
	old.Translate = func(ids []uint64) {
		segment.Moves.Apply(ids)
		live.Erase(ids)
		for i := 0; finder != nil && i < len(ids); i++ {
			address, found := finder.Find(ids[i])
			if ids[i] = address; !found {
				ids[i] = rowid.Gone
			}
		}
		if toAddresses {
			moved.Apply(ids)
		}
	}
	return old, nil
}
