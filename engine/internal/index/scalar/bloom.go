package scalar

import (
	"context"
	"slices"
	"strconv"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
)

// A BLOOMFILTER sums up a zone by has_null and bloom_filter_data. Each filter is sized for the values that it holds.
const (
	bloomFile      = "bloomfilter.lance"
	itemsKey       = "bloomfilter_item"
	probabilityKey = "bloomfilter_probability"
	filterColumn   = "bloom_filter_data"

	bloomPartRows = 1 << 19 // The filters of about this many rows make one part.
	// Each value that is sought meets every filter, so a scan finds more than these sooner.
	mostProbes = 1024
)

type bloomFilter struct{ traits }

type bloomParams struct {
	Items       int64   `json:"number_of_items"`
	Probability float64 `json:"probability"`
}

var defaultBloomParams = bloomParams{Items: defaultZoneRows, Probability: 0.00057}

func (p bloomParams) check() error {
	if p.Probability > 0 && p.Probability < 1 {
		return checkZoneRows("number_of_items", p.Items)
	}
	return errs.Invalid.Errorf("probability, that of a false positive, lies between 0 and 1, not at %v", p.Probability)
}

func (b *bloomFilter) Params(options map[string]any) (any, error) {
	params := defaultBloomParams
	if err := index.DecodeOptions(b, options, &params); err != nil {
		return nil, err
	}
	return params, params.check()
}

func (b *bloomFilter) hashedDomain(field *schema.Field) (Domain, error) {
	domain, ok := DomainOf(field.Type)
	hashed := domain.class == integer || domain.class == floating || domain.class == variableBytes
	if id := field.Type.ID(); !ok || !hashed || id == arrow.DURATION || id == arrow.FLOAT16 || field.IsBlob() {
		return domain, errs.Invalid.Errorf(
			"a BloomFilter index needs integers, floats, strings, binaries, dates or times, but %q is %s",
			field.Name, field.Type)
	}
	return domain, nil
}

func (b *bloomFilter) Write(ctx context.Context, job *index.Job) (index.Written, error) {
	domain, err := b.hashedDomain(job.Field)
	if err != nil {
		return index.Written{}, err
	}
	params := b.paramsOf(ctx, job)
	columns := arrow.NewSchema(append(placeFields(),
		arrow.Field{Name: "has_null", Type: arrow.FixedWidthTypes.Boolean},
		arrow.Field{Name: filterColumn, Type: arrow.BinaryTypes.Binary, Metadata: index.Uncompressed},
	), nil)
	file, err := job.Out.Create(ctx, bloomFile, columns)
	if err != nil {
		return index.Written{}, err
	}
	defer file.Abort(ctx)
	file.SetMetadata(itemsKey, strconv.FormatInt(params.Items, 10))
	file.SetMetadata(probabilityKey, strconv.FormatFloat(params.Probability, 'f', -1, 64))
	load := mostLoad(params.Probability)
	write := func(zones []zone[hashes]) error {
		return file.WriteColumns(ctx, columns, len(zones), func(i int) (arrow.Array, error) {
			switch columns.Field(i).Name {
			case filterColumn:
				return filtersOf(ctx, zones, load)
			case "has_null":
				return nullFlags(zones), nil
			}
			return placeColumn(zones, i), nil
		})
	}
	err = zoning[hashes]{bloomFile, columns, uint32(params.Items), domain.hashesOf, write}.run(ctx, job, file)
	return index.Written{Details: &pb.Any{TypeUrl: "/lance.index.pb." + b.info.Message()}}, err
}

func (b *bloomFilter) paramsOf(ctx context.Context, job *index.Job) bloomParams {
	if params, given := job.Params.(bloomParams); given {
		return params
	}
	if known, err := b.header(ctx, job.Like); err == nil && known.check() == nil {
		return known.bloomParams
	}
	return defaultBloomParams
}

func nullFlags(zones []zone[hashes]) arrow.Array {
	flags := mem.Zeroed(column.BitmapBytes(len(zones)))
	for i := range zones {
		if zones[i].nulls > 0 {
			column.SetBit(flags, i)
		}
	}
	return (&column.Parts{Type: arrow.FixedWidthTypes.Boolean, Rows: len(zones), Values: flags}).Array()
}

func filtersOf(ctx context.Context, zones []zone[hashes], load float64) (arrow.Array, error) {
	ends := make([]int, len(zones)+1)
	for i := range zones {
		ends[i+1] = ends[i] + blocksFor(len(zones[i].summary), load)*blockBytes
	}
	data := mem.Alloc(ends[len(zones)])
	defer mem.Free(data)
	err := sched.Each(ctx, len(zones), func(_ context.Context, i int) error {
		clear(data[ends[i]:ends[i+1]])
		asBlocks(data[ends[i]:ends[i+1]]).add(zones[i].summary)
		return nil
	})
	if err != nil {
		return nil, err
	}
	filters := column.NewStringBuilder(arrow.BinaryTypes.Binary, len(zones))
	defer filters.Free()
	for i := range zones {
		filters.Append(data[ends[i]:ends[i+1]])
	}
	return filters.Array()
}

func asBlocks(data []byte) splitBlocks {
	return unsafe.Slice((*block)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/blockBytes)
}

// bloomZones is the header of a BLOOMFILTER.
type bloomZones struct {
	bloomParams
	places, withNulls []index.Range
	partZones         int
}

func (z *bloomZones) parts() int { return (len(z.places) + z.partZones - 1) / z.partZones }

func openBloom(ctx context.Context, segment *index.Segment) (*indexFile, error) {
	columns := layout{"has_null": arrow.FixedWidthTypes.Boolean, filterColumn: arrow.BinaryTypes.Binary}
	return openFile(ctx, segment, bloomFile, Domain{}, withPlaces(columns))
}

func (b *bloomFilter) header(ctx context.Context, segment *index.Segment) (*bloomZones, error) {
	return index.Header(ctx, segment, func() (*bloomZones, int64, error) {
		file, err := openBloom(ctx, segment)
		if err != nil {
			return nil, 0, err
		}
		defer file.Close()
		zones := &bloomZones{}
		zones.Items, _ = strconv.ParseInt(file.metadata[itemsKey], 10, 64) // No search needs these two.
		zones.Probability, _ = strconv.ParseFloat(file.metadata[probabilityKey], 64)
		if zones.check() != nil {
			zones.bloomParams = defaultBloomParams
		}
		zones.partZones = int(max(1, bloomPartRows/zones.Items))
		zones.places, err = file.places(ctx)
		if err != nil {
			return nil, 0, err
		}
		err = file.with(ctx, 0, file.Rows(), []string{"has_null"}, func(columns []arrow.Array) error {
			for i, place := range zones.places {
				if columns[0].(*array.Boolean).Value(i) {
					zones.withNulls = append(zones.withNulls, place)
				}
			}
			return nil
		})
		return zones, int64(unsafe.Sizeof(*zones)) + 2*int64(unsafe.Sizeof(index.Range{}))*file.Rows(), err
	})
}

func (z *bloomZones) part(ctx context.Context, segment *index.Segment, number int) ([]splitBlocks, error) {
	return index.Part(ctx, segment, "filters", int64(number), func() (filters []splitBlocks, size int64, err error) {
		file, err := openBloom(ctx, segment)
		if err != nil {
			return nil, 0, err
		}
		defer file.Close()
		first := number * z.partZones
		filters = make([]splitBlocks, min(z.partZones, len(z.places)-first))
		start, end := int64(first), int64(first+len(filters))
		err = file.with(ctx, start, end, []string{filterColumn}, func(columns []arrow.Array) error {
			at := column.BytesAt(columns[0])
			for i := range filters {
				if len(at(i)) == 0 || len(at(i))%blockBytes != 0 {
					return errs.Corrupt.Errorf("the filter of zone %d has %d bytes", first+i, len(at(i)))
				}
				filters[i] = asBlocks(slices.Clone(at(i)))
				size += int64(len(at(i))) + int64(unsafe.Sizeof(filters[i]))
			}
			return nil
		})
		return filters, size, err
	})
}

// bloomQuery finds the zones that may hold any of some values, or else the null rows.
type bloomQuery struct {
	kind   *bloomFilter
	probes []probe
	null   bool
}

func (b *bloomFilter) Plan(segment *index.Segment, condition *expr.Expr) (*index.Answer, error) {
	op := condition.Op()
	if op != expr.IsNull && op != expr.Within || !index.TestsColumn(condition) || segment.Field.IsJSON() {
		return nil, nil
	}
	domain, err := b.hashedDomain(segment.Field)
	if err != nil {
		return nil, errs.Unsupported.Errorf("%w", err)
	}
	q := bloomQuery{kind: b, null: op == expr.IsNull}
	if !q.null {
		sought, ok := domain.sought(condition)
		if !ok {
			return nil, nil
		}
		for _, hash := range sought {
			q.probes = append(q.probes, probeOf(hash))
		}
	}
	return &index.Answer{Queries: []index.Query{q}}, nil
}

// sought returns the hashes of all that a Within matches, unless that is a range or too many.
func (d Domain) sought(within *expr.Expr) (all hashes, ok bool) {
	values, ranges := within.Ranges()
	defer values.Release()
	isRange := func(r expr.Range) bool { return r.Low < 0 || r.Low != r.High || r.LowOpen || r.HighOpen }
	if len(ranges) == 0 || len(ranges) > mostProbes || slices.ContainsFunc(ranges, isRange) ||
		!d.Holds(values.DataType()) {
		return nil, false
	}
	all = d.hashesOf(values)
	if d.class != floating {
		return all, true
	}
	lowest, highest := d.infinities()
	for _, word := range d.encode(values).words {
		switch zero := d.signBit(); {
		case word < lowest || word > highest: // NaN has many forms.
			return nil, false
		case word == zero || word == zero-1:
			all = append(all, d.zeroHashes()...)
		}
	}
	return all, true
}

func (q bloomQuery) Search(ctx context.Context, segment *index.Segment) (index.Search, error) {
	zones, err := q.kind.header(ctx, segment)
	if err != nil {
		return nil, err
	}
	if q.null {
		return nullRows(ctx, segment, bloomFile, zones.withNulls)
	}
	found := make([][]index.Range, zones.parts())
	err = eachPart(ctx, len(found), func(ctx context.Context, number int) error {
		filters, err := zones.part(ctx, segment, number)
		if err != nil {
			return err
		}
		for i, filter := range filters {
			if q.meets(filter) {
				found[number] = append(found[number], zones.places[number*zones.partZones+i])
			}
		}
		return nil
	})
	index.Compared(ctx, len(zones.places)*len(q.probes))
	return index.Found{Ranges: slices.Concat(found...)}, err
}

func (q bloomQuery) meets(filter splitBlocks) bool {
	for i := range q.probes {
		if filter.mayHold(&q.probes[i]) {
			return true
		}
	}
	return false
}

func (b *bloomFilter) Prewarm(ctx context.Context, segment *index.Segment, _ bool) error {
	_, err := bloomQuery{kind: b}.Search(ctx, segment)
	if err == nil {
		_, err = bloomQuery{kind: b, null: true}.Search(ctx, segment)
	}
	return err
}

func (b *bloomFilter) Statistics(ctx context.Context, segment *index.Segment) (any, error) {
	zones, err := b.header(ctx, segment)
	if err != nil {
		return nil, err
	}
	return map[string]any{
		"type": b.info.Type, "num_blocks": len(zones.places), "number_of_items": zones.Items,
		"probability": zones.Probability,
	}, nil
}
