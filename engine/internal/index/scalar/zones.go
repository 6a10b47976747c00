package scalar

import (
	"context"
	"math"
	"slices"
	"sort"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/rowid/rowset"
)

// A ZONEMAP or a BLOOMFILTER is one file with a row for each zone: a run of offsets in one fragment, given by the
// columns fragment_id, zone_start and zone_length. The other columns sum up the zone's live rows. A global buffer has
// the null rows.
const (
	nullRowsKey     = "null_bitmap"
	defaultZoneRows = 8192
	mostZoneRows    = 1 << 24
)

var (
	uint32Type = arrow.PrimitiveTypes.Uint32
	uint64Type = arrow.PrimitiveTypes.Uint64
	placeNames = []string{"fragment_id", "zone_start", "zone_length"}
)

func placeFields() (fields []arrow.Field) {
	for _, name := range placeNames {
		fields = append(fields, arrow.Field{Name: name, Type: uint64Type})
	}
	return fields
}

func withPlaces(columns layout) layout {
	for _, name := range placeNames {
		columns[name] = uint64Type
	}
	return columns
}

// summary is what a kind keeps of a zone's values, or of a part of them.
type summary[S any] interface{ join(other S) S }

type zone[S any] struct {
	index.Range
	nulls   uint32
	summary S
}

// placeColumn gives one of the columns that placeNames names.
func placeColumn[S any](zones []zone[S], number int) arrow.Array {
	values := make([]uint64, len(zones))
	for i := range zones {
		values[i] = uint64([...]uint32{zones[i].Fragment, zones[i].First, zones[i].Rows}[number])
	}
	return arrayOf(uint64Type, values)
}

// zoning cuts fragments into windows of so many offsets, and sums up each that has a live row.
type zoning[S summary[S]] struct {
	name      string // of the file
	columns   *arrow.Schema
	rows      uint32
	summarize func(values arrow.Array) S
	write     func(zones []zone[S]) error
}

// zonedChunk is the zones of one chunk. The first and the last may go on in its neighbours.
type zonedChunk[S any] struct {
	zones []zone[S]
	nulls rowset.Builder
}

// run writes the zones of a job's old segments and then of its new rows, and finishes the file.
func (z zoning[S]) run(ctx context.Context, job *index.Job, file *index.File) error {
	var (
		open  []zone[S]
		nulls rowset.Builder
	)
	for _, old := range job.Old {
		if err := z.copyOld(ctx, old, file, &nulls); err != nil {
			return index.Unmergeable(old.Blame(err))
		}
	}
	read := func(ctx context.Context, i int) (*zonedChunk[S], error) {
		zoned := &zonedChunk[S]{}
		return zoned, job.New.Read(ctx, i, func(chunk index.Chunk) error { return z.cut(chunk, zoned) })
	}
	err := index.InWaves(ctx, job.New.Chunks(), read, func(wave []*zonedChunk[S]) error {
		for _, zoned := range wave {
			nulls.Merge(&zoned.nulls)
			for _, next := range zoned.zones {
				open = extend(open, next)
			}
		}
		complete := open[:max(len(open)-1, 0)]
		open = slices.Clone(open[len(complete):])
		return z.write(complete)
	})
	if err == nil {
		err = z.write(open)
	}
	if err != nil {
		return err
	}
	buffer, err := file.AddGlobalBuffer(ctx, nulls.Append(nil))
	if err != nil {
		return err
	}
	file.SetMetadata(nullRowsKey, strconv.Itoa(buffer))
	return file.Finish(ctx)
}

// extend appends a zone, or joins it to the last if both are parts of one.
func extend[S summary[S]](zones []zone[S], next zone[S]) []zone[S] {
	if len(zones) > 0 {
		if last := &zones[len(zones)-1]; last.Fragment == next.Fragment && last.First == next.First {
			last.Rows, last.nulls, last.summary = next.Rows, last.nulls+next.nulls, last.summary.join(next.summary)
			return zones
		}
	}
	return append(zones, next)
}

func (z zoning[S]) cut(chunk index.Chunk, into *zonedChunk[S]) error {
	plain, err := column.Decode(chunk.Values)
	if err != nil {
		return err
	}
	defer plain.Release()
	into.nulls.Add(index.NullIDs(plain, chunk.IDs))
	for start, ids := 0, chunk.IDs; start < len(ids); {
		fragment, offset := rowid.Split(ids[start])
		first := offset - offset%z.rows
		base := rowid.Address(fragment, first)
		end := start + sort.Search(len(ids)-start, func(i int) bool { return ids[start+i]-base >= uint64(z.rows) })
		values := array.NewSlice(plain, int64(start), int64(end))
		place := index.Range{Fragment: fragment, First: first, Rows: uint32(ids[end-1]-base) + 1}
		into.zones = append(into.zones, zone[S]{place, uint32(values.NullN()), z.summarize(values)})
		values.Release()
		start = end
	}
	return nil
}

// places reads where each zone lies.
func (f *indexFile) places(ctx context.Context) (places []index.Range, err error) {
	err = f.with(ctx, 0, f.Rows(), placeNames, func(columns []arrow.Array) error {
		starts, lengths := column.Values[uint64](columns[1]), column.Values[uint64](columns[2])
		places = make([]index.Range, len(starts))
		for i, fragment := range column.Values[uint64](columns[0]) {
			if max(fragment, starts[i], lengths[i], starts[i]+lengths[i]) > math.MaxUint32 {
				return errs.Corrupt.Errorf("zone %d lies in no fragment", i)
			}
			places[i] = index.Range{Fragment: uint32(fragment), First: uint32(starts[i]), Rows: uint32(lengths[i])}
		}
		return nil
	})
	return places, err
}

// nullRows looks up the null rows. An old file does not list them, and gives the zones that have any.
func nullRows(ctx context.Context, segment *index.Segment, name string, zones []index.Range) (index.Search, error) {
	hits, err := index.Part(ctx, segment, "nulls", 0, func() (index.Hits, int64, error) {
		file, err := openFile(ctx, segment, name, Domain{}, nil)
		if err != nil {
			return index.Hits{}, 0, err
		}
		defer file.Close()
		if file.metadata[nullRowsKey] == "" {
			return index.Hits{Ranges: zones}, 0, nil
		}
		set, err := file.setAt(ctx, nullRowsKey)
		if err != nil {
			return index.Hits{}, 0, err
		}
		set = set.After(segment.Moves)
		return index.Hits{Sets: []*rowset.Set{set}}, set.Bytes(), nil
	})
	return index.Found(hits), err
}

// setAt reads the row set in the global buffer that a key of the metadata names.
func (f *indexFile) setAt(ctx context.Context, key string) (*rowset.Set, error) {
	buffer, err := strconv.Atoi(f.metadata[key])
	if err != nil {
		return nil, errs.Corrupt.Errorf("its %s is not a number", key)
	}
	data, err := f.GlobalBuffer(ctx, buffer)
	if err != nil {
		return nil, err
	}
	return rowset.Decode(data)
}

func checkZoneRows(option string, rows int64) error {
	if rows < 1 || rows > mostZoneRows {
		return errs.Invalid.Errorf("%s, the rows in a zone, is from 1 to %d, not %d", option, mostZoneRows, rows)
	}
	return nil
}
