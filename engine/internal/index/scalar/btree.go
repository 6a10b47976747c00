package scalar

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
)

// A BTREE is two files:
//
//	page_data.lance    values, ids                        every row: nulls first, then ascending
//	page_lookup.lance  min, max, null_count, page_idx     a row for each page
//
// Page i is rows i*batch_size and on of the first file. Min and max are a page's first and last value,
// so either may be null.
const (
	dataFile        = "page_data.lance"
	lookupFile      = "page_lookup.lance"
	pageRowsKey     = "batch_size"
	partitionedKey  = "range_partitioned"
	defaultPageRows = 4096
	mostPageRows    = 1 << 24
)

var (
	dataLayout   = layout{"values": nil, "ids": arrow.PrimitiveTypes.Uint64}
	lookupLayout = layout{"min": nil, "max": nil, "null_count": arrow.PrimitiveTypes.Uint32, "page_idx": arrow.PrimitiveTypes.Uint32}
)

type btree struct{ traits }

// tree is the header of a BTREE.
type tree struct {
	domain   Domain
	pageRows int64
	nulls    []uint32 // in each page
	// The pages that hold values, in key order, and bounds on their keys.
	pages       []uint32
	least, most keys
}

func (b *btree) header(ctx context.Context, segment *index.Segment) (*tree, error) {
	return index.Header(ctx, segment, func() (*tree, int64, error) {
		if err := segment.Preload(ctx); err != nil {
			return nil, 0, err
		}
		lookup, err := b.open(ctx, segment, lookupFile, lookupLayout)
		if err != nil {
			return nil, 0, err
		}
		defer lookup.Close()
		if lookup.metadata[partitionedKey] == "true" {
			return nil, 0, errs.Unsupported.Errorf("a BTREE that is partitioned by range is not supported")
		}
		t := &tree{domain: lookup.domain}
		t.pageRows, err = strconv.ParseInt(cmp.Or(lookup.metadata[pageRowsKey], strconv.Itoa(defaultPageRows)), 10, 64)
		if err != nil || t.pageRows < 1 || t.pageRows > mostPageRows {
			return nil, 0, errs.Corrupt.Errorf("its pages cannot have %q rows", lookup.metadata[pageRowsKey])
		}
		err = lookup.with(ctx, 0, lookup.Rows(), []string{"min", "max", "null_count", "page_idx"}, t.parse)
		return t, int64(unsafe.Sizeof(*t)) + int64(4*cap(t.nulls)+4*cap(t.pages)) + t.least.bytes() + t.most.bytes(), err
	})
}

func (t *tree) parse(columns []arrow.Array) error {
	least, most := t.domain.encode(columns[0]), t.domain.encode(columns[1])
	nulls, numbers := column.Values[uint32](columns[2]), column.Values[uint32](columns[3])
	rowOf := slices.Repeat([]int{-1}, len(numbers))
	for row, number := range numbers {
		if int(number) >= len(numbers) || rowOf[number] >= 0 {
			return errs.Corrupt.Errorf("%s does not list each page once", lookupFile)
		}
		rowOf[number] = row
	}
	t.nulls, t.pages = make([]uint32, len(numbers)), make([]uint32, 0, len(numbers))
	if columns[0].NullN()+columns[1].NullN() == 0 && slices.IsSorted(numbers) { // As in most: the columns will do as they are.
		copy(t.nulls, nulls)
		t.pages, t.least, t.most = append(t.pages, numbers...), least, most
		return t.checkOrder()
	}
	t.least, t.most = t.domain.newKeys(), t.domain.newKeys()
	reached := bottom
	for number, row := range rowOf {
		t.nulls[number] = nulls[row]
		if columns[0].IsNull(row) && columns[1].IsNull(row) {
			continue
		}
		if columns[1].IsNull(row) {
			return errs.Unsupported.Errorf("a BTREE whose nulls come last is not supported")
		}
		first := reached
		if columns[0].IsValid(row) {
			first = least.at(row)
		}
		reached, t.pages = most.at(row), append(t.pages, uint32(number))
		t.least.add(first)
		t.most.add(reached)
	}
	return t.checkOrder()
}

func (t *tree) checkOrder() error {
	for i, number := range t.pages {
		if t.most.precedes(i, &t.least, i) || i > 0 && t.least.precedes(i, &t.most, i-1) {
			return errs.Corrupt.Errorf("page %d is out of order", number)
		}
	}
	return nil
}

// page is the rows of one page. The null ones come first among the ids, and have no keys.
type page struct {
	keys  keys
	ids   []uint64
	nulls int
}

func (b *btree) page(ctx context.Context, segment *index.Segment, t *tree, number uint32) (*page, error) {
	return index.Part(ctx, segment, "page", int64(number), func() (*page, int64, error) {
		p, err := b.readPages(ctx, segment, t, int64(number), int64(number)+1)
		if err != nil {
			return nil, 0, err
		}
		if !t.agreesWith(p, number) {
			return nil, 0, errs.Corrupt.Errorf("page %d is not what %s says of it", number, lookupFile)
		}
		segment.Moves.Apply(p.ids)
		return p, int64(unsafe.Sizeof(*p)) + p.keys.bytes() + 8*int64(cap(p.ids)), nil
	})
}

func (t *tree) agreesWith(p *page, number uint32) bool {
	i, hasValues := slices.BinarySearch(t.pages, number)
	if p.nulls != int(t.nulls[number]) || hasValues != (p.keys.len() > 0) {
		return false
	}
	return !hasValues || p.keys.ascend() && p.keys.at(0).compare(t.least.at(i)) >= 0 && p.keys.at(p.keys.len()-1) == t.most.at(i)
}

// withPages lends out the values and the ids of neighbouring pages.
func (b *btree) withPages(ctx context.Context, segment *index.Segment, t *tree, first, end int64,
	use func(columns []arrow.Array) error,
) error {
	data, err := b.open(ctx, segment, dataFile, dataLayout)
	if err != nil {
		return err
	}
	defer data.Close()
	if (data.Rows()+t.pageRows-1)/t.pageRows != int64(len(t.nulls)) {
		return errs.Corrupt.Errorf("%d rows do not make %d pages", data.Rows(), len(t.nulls))
	}
	return data.with(ctx, first*t.pageRows, min(end*t.pageRows, data.Rows()), []string{"values", "ids"}, use)
}

// readPages reads neighbouring pages as one.
func (b *btree) readPages(ctx context.Context, segment *index.Segment, t *tree, first, end int64) (*page, error) {
	p := &page{}
	return p, b.withPages(ctx, segment, t, first, end, func(columns []arrow.Array) error {
		values := columns[0]
		p.ids, p.nulls, p.keys = slices.Clone(column.Values[uint64](columns[1])), values.NullN(), t.domain.encode(values)
		for row := range p.nulls {
			if values.IsValid(row) {
				return errs.Corrupt.Errorf("the nulls of page %d do not come first", first)
			}
		}
		if p.nulls > 0 {
			p.keys = p.keys.pick(validRows(values))
		}
		return nil
	})
}

func (b *btree) Prewarm(ctx context.Context, segment *index.Segment, _ bool) error {
	t, err := b.header(ctx, segment)
	if err != nil {
		return err
	}
	return eachPart(ctx, len(t.nulls), func(ctx context.Context, i int) error {
		_, err := b.page(ctx, segment, t, uint32(i))
		return err
	})
}

func (b *btree) Statistics(ctx context.Context, segment *index.Segment) (any, error) {
	t, err := b.header(ctx, segment)
	if err != nil {
		return nil, err
	}
	figures := map[string]any{"min": nil, "max": nil, "num_pages": len(t.nulls)}
	if len(t.nulls) > 0 {
		figures["min"], figures["max"] = "NULL", "NULL"
	}
	if len(t.pages) == 0 {
		return figures, nil
	}
	ends := t.domain.newKeys()
	ends.add(t.most.at(len(t.pages) - 1))
	if t.nulls[0] == 0 {
		ends.add(t.least.at(0))
	}
	values, err := t.domain.decode(0, ends)
	if err != nil {
		return nil, err
	}
	defer values.Release()
	for i, name := range []string{"max", "min"}[:values.Len()] {
		figures[name] = string([]byte(values.ValueStr(i))) // A copy: the array's memory is about to go.
	}
	return figures, nil
}

// treeSearch is a look-up in a BTREE.
type treeSearch struct {
	kind    *btree
	segment *index.Segment
	tree    *tree
	values  valueSet
	visits  []visit // by page
	certain int64   // the ids that the header alone vouches for
	hits    *index.Hits
}

// visit names a page to load, and the cuts of the query whose ranges reach into it.
type visit struct {
	page     uint32
	from, to int
}

func (b *btree) search(ctx context.Context, segment *index.Segment, values valueSet) (index.Search, error) {
	t, err := b.header(ctx, segment)
	if err != nil {
		return nil, err
	}
	s := &treeSearch{kind: b, segment: segment, tree: t, values: values}
	for number := 0; values.null && number < len(t.nulls) && t.nulls[number] > 0; number++ {
		s.visits, s.certain = append(s.visits, visit{page: uint32(number)}), s.certain+int64(t.nulls[number])
	}
	comparisons := 0
	for cut := 0; cut < len(s.values.cuts); cut += 2 {
		first, some := t.most.search(s.values.cuts[cut])
		end, more := t.least.searchNear(first, s.values.cuts[cut+1])
		comparisons += some + more
		s.certain += int64(max(end-first-2, 0)) * t.pageRows
		for _, number := range t.pages[first:max(first, end)] {
			if last := len(s.visits) - 1; last >= 0 && s.visits[last].page == number {
				s.visits[last].to = cut + 2
			} else {
				s.visits = append(s.visits, visit{number, cut, cut + 2})
			}
		}
	}
	index.Compared(ctx, comparisons)
	return s, nil
}

func (s *treeSearch) Estimate(ctx context.Context, limit int64) (index.Estimate, error) {
	if most := int64(len(s.visits)) * s.tree.pageRows; s.certain > limit || most <= limit {
		return index.Estimate{Least: s.certain, Most: most}, nil
	}
	hits, err := s.Find(ctx)
	return index.Estimate{Least: hits.Len(), Most: hits.Len(), Loaded: true}, err
}

func (s *treeSearch) Find(ctx context.Context) (index.Hits, error) {
	if s.hits != nil {
		return *s.hits, nil
	}
	// Each visit has a list for its nulls, and one for each of its ranges.
	firsts := make([]int, len(s.visits)+1)
	for i, v := range s.visits {
		firsts[i+1] = firsts[i] + 1 + (v.to-v.from)/2
	}
	lists := make([][]uint64, firsts[len(s.visits)])
	err := eachPart(ctx, len(s.visits), func(ctx context.Context, i int) error {
		return s.visit(ctx, s.visits[i], lists[firsts[i]:firsts[i+1]])
	})
	if err != nil {
		return index.Hits{}, err
	}
	s.hits = &index.Hits{Lists: slices.DeleteFunc(lists, func(ids []uint64) bool { return len(ids) == 0 })}
	return *s.hits, nil
}

func (s *treeSearch) visit(ctx context.Context, v visit, lists [][]uint64) error {
	p, err := s.kind.page(ctx, s.segment, s.tree, v.page)
	if err != nil {
		return err
	}
	if s.values.null {
		lists[0] = p.ids[:p.nulls]
	}
	comparisons := 0
	for i, cuts := 1, s.values.cuts[v.from:v.to]; len(cuts) > 0; i, cuts = i+1, cuts[2:] {
		first, some := p.keys.search(cuts[0])
		end, more := p.keys.searchNear(first, cuts[1])
		lists[i], comparisons = p.ids[p.nulls+first:p.nulls+end], comparisons+some+more
	}
	index.Compared(ctx, comparisons)
	return nil
}
