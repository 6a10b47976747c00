package scalar

import (
	"bytes"
	"context"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/rowid/rowset"
)

// A BITMAP or LABEL_LIST is one file with a row for each key, null among them, in any order: keys, and
// bitmaps, which are row sets. A LABEL_LIST keeps the rows whose whole list is null in a global buffer.
const (
	bitmapFile    = "bitmap_page_lookup.lance"
	statisticsKey = "lance:index_stats"
	nullListsKey  = "lance:label_list_nulls"

	// Each bitmap is a part of its own up to this many keys. Beyond, neighbours share one, so that a wide
	// range costs few reads.
	fewParts     = 1024
	mostPartRows = 1024
)

var bitmapLayout = layout{"keys": nil, "bitmaps": arrow.BinaryTypes.Binary}

type bitmap struct{ traits }

func (b *bitmap) Params(options map[string]any) (any, error) {
	return nil, index.DecodeOptions(b, options, &struct{}{})
}

// directory is the header of a bitmap index.
type directory struct {
	domain   Domain
	keys     keys     // ascending
	rows     []uint32 // where in the file each key is, and after them where null is
	partRows int
}

func (b *bitmap) header(ctx context.Context, segment *index.Segment) (*directory, error) {
	return index.Header(ctx, segment, func() (*directory, int64, error) {
		if err := segment.Preload(ctx); err != nil {
			return nil, 0, err
		}
		file, err := b.open(ctx, segment, bitmapFile, bitmapLayout)
		if err != nil {
			return nil, 0, err
		}
		defer file.Close()
		d := &directory{domain: file.domain, partRows: int(min((file.Rows()-1)/fewParts+1, mostPartRows))}
		err = file.with(ctx, 0, file.Rows(), []string{"keys"}, func(columns []arrow.Array) error {
			d.parse(columns[0])
			return nil
		})
		return d, int64(unsafe.Sizeof(*d)) + d.keys.bytes() + 4*int64(cap(d.rows)), err
	})
}

func (d *directory) parse(values arrow.Array) {
	all := d.domain.encode(values)
	d.rows = validRows(values)
	if d.keys = all.pick(d.rows); !d.keys.ascend() {
		slices.SortFunc(d.rows, func(a, b uint32) int { return all.at(int(a)).compare(all.at(int(b))) })
		d.keys = all.pick(d.rows)
	}
	for row := 0; len(d.rows) < values.Len(); row++ {
		if values.IsNull(row) {
			d.rows = append(d.rows, uint32(row))
		}
	}
}

func (d *directory) parts() int { return (len(d.rows) + d.partRows - 1) / d.partRows }

func (b *bitmap) part(ctx context.Context, segment *index.Segment, d *directory, number int) ([]*rowset.Set, error) {
	return index.Part(ctx, segment, "bitmap", int64(number), func() ([]*rowset.Set, int64, error) {
		sets, err := b.readSets(ctx, segment, encoding.Span(number*d.partRows, min((number+1)*d.partRows, len(d.rows))))
		size := int64(unsafe.Sizeof(sets)) + 8*int64(cap(sets))
		for i := 0; err == nil && i < len(sets); i++ {
			sets[i] = sets[i].After(segment.Moves)
			size += sets[i].Bytes()
		}
		return sets, size, err
	})
}

// readSets reads some rows of the file.
func (b *bitmap) readSets(ctx context.Context, segment *index.Segment, rows encoding.Rows) ([]*rowset.Set, error) {
	file, err := b.open(ctx, segment, bitmapFile, bitmapLayout)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if int64(rows.End()) > file.Rows() {
		return nil, errs.Corrupt.Errorf("a file of %d rows has no row %d", file.Rows(), rows.End()-1)
	}
	stored, err := file.Read(ctx, []string{"bitmaps"}, rows)
	if err != nil {
		return nil, err
	}
	defer stored.Release()
	sets, at := make([]*rowset.Set, rows.Len()), column.BytesAt(stored.Column(0))
	for i := 0; err == nil && i < len(sets); i++ {
		sets[i], err = rowset.Decode(bytes.Clone(at(i)))
	}
	return sets, err
}

func (b *bitmap) Prewarm(ctx context.Context, segment *index.Segment, _ bool) error {
	d, err := b.header(ctx, segment)
	if err != nil {
		return err
	}
	return eachPart(ctx, d.parts(), func(ctx context.Context, i int) error {
		_, err := b.part(ctx, segment, d, i)
		return err
	})
}

func (b *bitmap) Statistics(ctx context.Context, segment *index.Segment) (any, error) {
	d, err := b.header(ctx, segment)
	if err != nil {
		return nil, err
	}
	return map[string]int{"num_bitmaps": len(d.rows)}, nil
}

// bitmapSearch is a look-up in a bitmap index.
type bitmapSearch struct {
	kind      *bitmap
	segment   *index.Segment
	directory *directory
	pending   [][]uint32 // runs of the directory's rows whose sets are yet to be loaded
	loaded    map[int][]*rowset.Set
	hits      index.Hits
	least     int64
}

func (b *bitmap) search(ctx context.Context, segment *index.Segment, values valueSet) (index.Search, error) {
	d, err := b.header(ctx, segment)
	if err != nil {
		return nil, err
	}
	s := &bitmapSearch{kind: b, segment: segment, directory: d, loaded: map[int][]*rowset.Set{}}
	if nulls := d.rows[d.keys.len():]; values.null && len(nulls) > 0 {
		s.pending = append(s.pending, nulls)
	}
	comparisons := 0
	for cuts := values.cuts; len(cuts) > 0; cuts = cuts[2:] {
		first, some := d.keys.search(cuts[0])
		end, more := d.keys.search(cuts[1])
		comparisons += some + more
		if first < end {
			s.pending = append(s.pending, d.rows[first:end])
		}
	}
	index.Compared(ctx, comparisons)
	return s, nil
}

// advance loads the sets of the next keys, from at most that many new parts at once.
func (s *bitmapSearch) advance(ctx context.Context, parts int) error {
	var (
		rows    []uint32
		numbers []int
	)
	for size := s.directory.partRows; len(s.pending) > 0 && len(numbers) < parts; {
		row := s.pending[0][0]
		s.pending[0] = s.pending[0][1:]
		if len(s.pending[0]) == 0 {
			s.pending = s.pending[1:]
		}
		rows = append(rows, row)
		if _, known := s.loaded[int(row)/size]; !known {
			s.loaded[int(row)/size], numbers = nil, append(numbers, int(row)/size)
		}
	}
	fetched := make([][]*rowset.Set, len(numbers))
	err := eachPart(ctx, len(numbers), func(ctx context.Context, i int) (err error) {
		fetched[i], err = s.kind.part(ctx, s.segment, s.directory, numbers[i])
		return err
	})
	if err != nil {
		return err
	}
	for i, number := range numbers {
		s.loaded[number] = fetched[i]
	}
	for _, row := range rows {
		set := s.loaded[int(row)/s.directory.partRows][int(row)%s.directory.partRows]
		s.hits.Sets = append(s.hits.Sets, set)
		if s.kind.info.OfLists {
			s.least = max(s.least, set.Len()) // A row may have several of the labels.
		} else {
			s.least += set.Len()
		}
	}
	return nil
}

func (s *bitmapSearch) Sets() int {
	count := len(s.hits.Sets)
	for _, rows := range s.pending {
		count += len(rows)
	}
	return count
}

func (s *bitmapSearch) Estimate(ctx context.Context, limit int64) (index.Estimate, error) {
	for parts := 1; len(s.pending) > 0; parts = min(2*parts, 64) {
		if s.least > limit {
			return index.Estimate{Least: s.least, Most: index.Unbounded}, nil
		}
		if err := s.advance(ctx, parts); err != nil {
			return index.Estimate{}, err
		}
	}
	return index.Estimate{Least: s.least, Most: s.hits.Len(), Loaded: true}, nil
}

func (s *bitmapSearch) Find(ctx context.Context) (index.Hits, error) {
	err := s.advance(ctx, len(s.directory.rows))
	return s.hits, err
}
