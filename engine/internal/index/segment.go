package index

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/table"
	"lance_go/engine/internal/table/indexkind"
	"lance_go/engine/internal/trace"
)

// Segment is a handle on the folder of one segment. It is safe from many goroutines.
type Segment struct {
	Entry *pb.IndexEntry
	UUID  string
	// Location names the segment in the cache, if set. Users may give two tables' indices one UUID.
	Location string
	// Edition tells the segment's files from those of another that had its UUID, and so its folder, before.
	Edition uint64
	Field   *schema.Field
	Family  indexkind.Family
	// Untrained says that the segment covers no fragment, not even one that is gone. It may have no files.
	Untrained bool
	// Moves, if not nil, leads from the addresses in the files to those that the rows have now. A kind applies it to
	// whatever it loads for a search, which may then hold rowid.Gone. Old.Translate applies it too.
	Moves *rowid.Remap
	// MovesEdition tells apart what was loaded under different Moves.
	MovesEdition uint64

	Table table.Table
	Cache *cache.Cache // of indices
}

// Folder returns where a new segment's files are written, below the table's own folder.
func Folder(uuid string) string { return table.IndicesFolder + "/" + uuid }

// Folder finds the folder of the segment's files.
func (s *Segment) Folder() store.File {
	return s.Table.Resolve(table.IndexRefOf(s.UUID, s.Entry.BaseId))
}

// Names lists the segment's files.
func (s *Segment) Names(ctx context.Context) ([]string, error) {
	if len(s.Entry.Files) == 0 {
		folder := s.Folder()
		return folder.In.Names(ctx, folder.Path)
	}
	return s.listedNames(), nil
}

func (s *Segment) listedNames() []string {
	names := make([]string, len(s.Entry.Files))
	for i, file := range s.Entry.Files {
		names[i] = file.Name
	}
	return names
}

// Open opens one of the segment's Lance files. The caller closes it.
func (s *Segment) Open(ctx context.Context, name string) (*file.Reader, error) {
	at := s.file(name)
	reader, err := file.OpenEdition(ctx, at.In, at.Path, s.Edition, at.Size, s.Table.Cache)
	return reader, s.Blame(err)
}

// Locate names one of the segment's files for users.
func (s *Segment) Locate(name string) string { return s.Folder().Child(name).Location() }

func (s *Segment) sizeOf(name string) int64 {
	for _, file := range s.Entry.Files {
		if file.Name == name && file.Size > 0 && file.Size <= math.MaxInt64 {
			return int64(file.Size)
		}
	}
	return store.UnknownSize
}

type damaged struct{ error }

func (d damaged) Unwrap() error { return d.error }

// Blame makes an error about a corrupt or missing file name the index and the remedy. Others stay as they are.
// Header and Part apply it themselves.
func (s *Segment) Blame(err error) error {
	if err == nil || errors.As(err, new(damaged)) {
		return err
	}
	switch errs.KindOf(err) {
	case errs.Corrupt:
		if !strings.HasPrefix(errs.FileOf(err), s.Folder().Location()) {
			err = fmt.Errorf("%w; the fault lies among %s", err, s.suspects())
		}
	case errs.NotFound:
		err = fmt.Errorf("%w; it should have %s, unless this version of the table has been cleaned up", err, s.suspects())
	default:
		return err
	}
	remedy := "create_scalar_index"
	if s.Family == Vector {
		remedy = "create_index"
	}
	advice := errs.Advice{
		Go: "create it again with Replace set, or remove it with DropIndex",
		Python: fmt.Sprintf("rebuild it with %s(..., name=%q, replace=True), or remove it with drop_index",
			remedy, s.Entry.Name),
	}
	err = errs.Corrupt.Errorf("the index %q (%s) is damaged: %w; %w", s.Entry.Name, s.UUID, err, advice)
	return damaged{errs.InFile(s.Folder().Location(), err)}
}

// suspects names the segment's files. Where they contradict each other or the table, any may be the wrong one.
func (s *Segment) suspects() string {
	const mostNamed = 8
	folder, names := s.Folder().Location(), s.listedNames()
	if len(names) == 0 || len(names) > mostNamed {
		return "the files of " + folder
	}
	return strings.Join(names, ", ") + " of " + folder
}

// Damagedf reports something wrong in the segment's files.
func (s *Segment) Damagedf(format string, args ...any) error {
	return s.Blame(errs.Corrupt.Errorf(format, args...))
}

// Loader reads an immutable value onto the Go heap, and returns the bytes that it really takes there.
type Loader[V any] func() (V, int64, error)

// Header returns what every query of a segment needs, through the cache. A load is logged and counted.
func Header[V any](ctx context.Context, s *Segment, load Loader[V]) (V, error) {
	return cached(ctx, s, cache.Key{}, load)
}

// Part is Header for one page, partition or posting list. What names the sort of part, and is not empty.
func Part[V any](ctx context.Context, s *Segment, what string, number int64, load Loader[V]) (V, error) {
	return cached(ctx, s, cache.Key{Kind: what, Part: number}, load)
}

// entryBytes is what the cache spends on an entry besides its value: a list node and a map slot.
const entryBytes = 224

func cached[V any](ctx context.Context, s *Segment, key cache.Key, load Loader[V]) (V, error) {
	key.Name, key.Edition = cmp.Or(s.Location, s.UUID), s.Edition^s.MovesEdition
	counters, missed := trace.CountersOf(ctx), false
	value, err := cache.Get(ctx, s.Cache, key, func() (V, int64, error) {
		missed = true
		value, bytes, err := load()
		return value, bytes + entryBytes, err
	})
	switch {
	case err != nil:
		return value, s.Blame(err)
	case !missed:
		counters.IndexCacheHits.Add(1)
		return value, nil
	case key.Kind == "":
		counters.IndicesLoaded.Add(1)
	default:
		counters.PartsLoaded.Add(1)
	}
	counters.IndexCacheMisses.Add(1)
	s.logLoad(ctx, key)
	return value, nil
}

func (s *Segment) logLoad(ctx context.Context, key cache.Key) {
	if !trace.Enabled(ctx) {
		return
	}
	family := Scalar // Lance counts text indices among these.
	if s.Family == Vector {
		family = Vector
	}
	name, uuid := slog.String("index_name", s.Entry.Name), slog.String("index_uuid", s.UUID)
	if key.Kind == "" {
		trace.Emit(ctx, trace.IOEvents, slog.String("type", fmt.Sprintf("open_%s_index", family)), name, uuid)
		return
	}
	trace.Emit(ctx, trace.IOEvents, slog.String("type", fmt.Sprintf("load_%s_part", family)), name, uuid,
		slog.String("part", key.Kind), slog.Int64("part_id", key.Part))
}

// Compared charges comparisons of keys, distances or scores to the plan in ctx.
func Compared(ctx context.Context, count int) {
	trace.CountersOf(ctx).IndexComparisons.Add(int64(count))
}
