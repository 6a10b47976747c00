package scalar

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"sort"
	"strconv"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/proto"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/index"
	boundskernel "lance_go/engine/internal/kernel/bounds"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
)

// A ZONEMAP sums up a zone by min and max, which leave out NaN and are null if nothing is left, and by null_count,
// nan_count and negative_nan_count. A nested column has no bounds, so its index finds only nulls.
const (
	zoneMapFile    = "zonemap.lance"
	zoneRowsKey    = "rows_per_zone"
	zoneMapVersion = 1
)

type zoneMap struct{ traits }

type zoneMapParams struct {
	Rows int64 `json:"rows_per_zone"`
	// Seeds is pylance's way to gather the bounds while it writes data files. We always read the column.
	Seeds bool `json:"use_seeds"`
}

func (z *zoneMap) Params(options map[string]any) (any, error) {
	params := zoneMapParams{Rows: defaultZoneRows}
	if err := index.DecodeOptions(z, options, &params); err != nil {
		return nil, err
	}
	return params, checkZoneRows(zoneRowsKey, params.Rows)
}

func (z *zoneMap) Check(entry *pb.IndexEntry) error {
	const lastKnownField = 3
	return index.CheckEntry(z.info, entry, zoneMapVersion, lastKnownField)
}

// boundsDomain returns the type of a field's bounds, and whether it has any.
func (z *zoneMap) boundsDomain(field *schema.Field) (domain Domain, ordered bool, err error) {
	if arrow.IsNested(field.Type.ID()) && !field.IsBlob() {
		return Domain{of: field.Type}, false, nil
	}
	domain, err = z.domain(field)
	return domain, true, err
}

// spread sums up some values. Least and most mean something only if it has any besides NaN.
type spread struct {
	least, most        key
	any                bool
	nans, negativeNaNs uint32
}

func (b spread) join(other spread) spread {
	if other.any && (!b.any || other.least.compare(b.least) < 0) {
		b.least = other.least
	}
	if other.any && (!b.any || other.most.compare(b.most) > 0) {
		b.most = other.most
	}
	return spread{b.least, b.most, b.any || other.any, b.nans + other.nans, b.negativeNaNs + other.negativeNaNs}
}

func (d Domain) boundsOf(values arrow.Array) (b spread) {
	switch {
	case values.NullN() == values.Len():
		return b
	case !d.inWords():
		return d.boundsOfBytes(values)
	case d.class == integer && d.width >= 4 && values.NullN() == 0:
		return spread{any: true}.between(d.integerExtremes(values))
	}
	words := mem.AllocOf[uint64](values.Len())
	defer mem.FreeOf(words)
	d.fillWords(values, words)
	words = withoutNulls(values, words)
	b.least.word, b.most.word = extremes(words)
	if d.class == floating {
		if lowest, highest := d.infinities(); b.least.word < lowest || b.most.word > highest {
			words = slices.DeleteFunc(words, func(word uint64) bool {
				if word < lowest {
					b.negativeNaNs++
				}
				return word < lowest || word > highest
			})
			b.nans = uint32(values.Len() - values.NullN() - len(words))
			b.least.word, b.most.word = extremes(words)
		}
	}
	b.any = len(words) > 0
	return b
}

// withoutNulls drops, in place, the words of an array's null rows.
func withoutNulls(values arrow.Array, words []uint64) []uint64 {
	if values.NullN() == 0 {
		return words
	}
	validity, first := column.Validity(values)
	kept := 0
	for row, word := range words {
		words[kept] = word
		kept += int(validity[(first+row)/8] >> ((first + row) % 8) & 1)
	}
	return words[:kept]
}

func (b spread) between(least, most uint64) spread {
	b.least.word, b.most.word = least, most
	return b
}

// integerExtremes compares integers of 4 or 8 bytes where they lie, and makes words of only the two.
func (d Domain) integerExtremes(values arrow.Array) (least, most uint64) {
	switch unsigned := arrow.IsUnsignedInteger(d.of.ID()); {
	case unsigned && d.width == 8:
		return extremes(column.Values[uint64](values))
	case unsigned:
		low, high := boundskernel.Words(column.Values[int32](values), boundskernel.Unsigned)
		return uint64(uint32(low)), uint64(uint32(high))
	case d.width == 8:
		low, high := boundskernel.Words(column.Values[int64](values), boundskernel.Signed)
		return column.SignedWord(low), column.SignedWord(high)
	default:
		low, high := boundskernel.Words(column.Values[int32](values), boundskernel.Signed)
		return column.SignedWord(int64(low)), column.SignedWord(int64(high))
	}
}

func extremes(words []uint64) (least, most uint64) {
	if len(words) == 0 {
		return 0, 0
	}
	low, high := boundskernel.Words(mem.View[int64](mem.Bytes(words)), boundskernel.Unsigned)
	return uint64(low), uint64(high)
}

func (d Domain) boundsOfBytes(values arrow.Array) spread {
	if d.of.ID() == arrow.DECIMAL128 && values.NullN() == 0 && values.Len() > 0 {
		keyOf := func(value boundskernel.Wide) key {
			high := binary.BigEndian.AppendUint64(nil, column.SignedWord(value.High))
			return key{bytes: string(binary.BigEndian.AppendUint64(high, value.Low))}
		}
		least, most := boundskernel.Wides(column.Values[boundskernel.Wide](values))
		return spread{least: keyOf(least), most: keyOf(most), any: true}
	}
	k, valid := d.view(values), column.ValidRows(values)
	defer mem.Free(valid)
	var least, most []byte
	found, low, high := false, uint64(math.MaxUint64), uint64(0) // the heads of those two, which settle most rows
	for row := range values.Len() {
		value := k.data[k.offsets[row]:k.offsets[row+1]]
		if head := runes.Head(value); low < head && head < high || !column.Bit(valid, row) {
			continue
		}
		switch {
		case !found:
			least, most, found = value, value, true
		case bytes.Compare(value, least) < 0:
			least = value
		case bytes.Compare(value, most) > 0:
			most = value
		default:
			continue
		}
		low, high = runes.Head(least), runes.Head(most)
	}
	return spread{least: key{bytes: string(least)}, most: key{bytes: string(most)}, any: true}
}

func (z *zoneMap) Write(ctx context.Context, job *index.Job) (index.Written, error) {
	domain, ordered, err := z.boundsDomain(job.Field)
	if err != nil {
		return index.Written{}, err
	}
	rows := z.zoneRows(ctx, job)
	columns := arrow.NewSchema(append([]arrow.Field{
		{Name: "min", Type: domain.of, Nullable: true}, {Name: "max", Type: domain.of, Nullable: true},
		{Name: "null_count", Type: uint32Type}, {Name: "nan_count", Type: uint32Type},
		{Name: "negative_nan_count", Type: uint32Type},
	}, placeFields()...), nil)
	file, err := job.Out.Create(ctx, zoneMapFile, columns)
	if err != nil {
		return index.Written{}, err
	}
	defer file.Abort(ctx)
	file.SetMetadata(zoneRowsKey, strconv.FormatInt(rows, 10))
	cutter := zoning[spread]{zoneMapFile, columns, uint32(rows), domain.boundsOf, func(zones []zone[spread]) error {
		return file.WriteColumns(ctx, columns, len(zones), func(i int) (arrow.Array, error) {
			return domain.zoneColumn(zones, i)
		})
	}}
	if !ordered {
		cutter.summarize = func(arrow.Array) spread { return spread{} }
	}
	if err := cutter.run(ctx, job, file); err != nil {
		return index.Written{}, err
	}
	details, err := proto.Marshal(&pb.ZoneMapDetails{ZoneRows: uint64(rows), Seeds: new(false), HasNullRows: true})
	url := "/lance.table." + z.info.Message()
	return index.Written{Details: &pb.Any{TypeUrl: url, Value: details}, Version: zoneMapVersion}, err
}

func (z *zoneMap) zoneRows(ctx context.Context, job *index.Job) int64 {
	if job.Like != nil {
		if known, err := z.header(ctx, job.Like); err == nil && checkZoneRows(zoneRowsKey, known.zoneRows) == nil {
			return known.zoneRows
		}
	}
	params, _ := job.Params.(zoneMapParams)
	return cmp.Or(params.Rows, defaultZoneRows)
}

// zoneColumn gives a column of the file by its number.
func (d Domain) zoneColumn(zones []zone[spread], number int) (arrow.Array, error) {
	const firstCount, firstPlace = 2, 5
	if number >= firstPlace {
		return placeColumn(zones, number-firstPlace), nil
	}
	if number >= firstCount {
		counts := make([]uint32, len(zones))
		for i, z := range zones {
			counts[i] = [...]uint32{z.nulls, z.summary.nans, z.summary.negativeNaNs}[number-firstCount]
		}
		return arrayOf(uint32Type, counts), nil
	}
	ends, picks := d.newKeys(), make([]uint32, len(zones))
	for i, z := range zones {
		if z.summary.any {
			ends.add([...]key{z.summary.least, z.summary.most}[number])
			picks[i] = uint32(ends.len())
		}
	}
	if ends.len() == 0 {
		return column.Nulls(d.of, len(zones)), nil
	}
	afterNull, err := d.decode(1, ends)
	if err != nil {
		return nil, err
	}
	defer afterNull.Release()
	return column.Take(afterNull, picks)
}

// zoneList is the header of a ZONEMAP, and all of it but the null rows.
type zoneList struct {
	zoneRows    int64
	places      []index.Range
	withNulls   []index.Range
	least, most keys
	traits      []uint8
}

// What is known of a zone.
const (
	hasBounds = 1 << iota
	hasNaN
	mayHoldAnything // it has no bounds, but its nulls and NaNs do not fill it
)

func (z *zoneMap) header(ctx context.Context, segment *index.Segment) (*zoneList, error) {
	return index.Header(ctx, segment, func() (*zoneList, int64, error) {
		domain, ordered, err := z.boundsDomain(segment.Field)
		if err != nil {
			return nil, 0, errs.Unsupported.Errorf("%w", err)
		}
		names, columns := []string{"null_count", "nan_count"}, layout{"null_count": uint32Type, "nan_count": uint32Type}
		if ordered {
			names, columns["min"], columns["max"] = append(names, "min", "max"), nil, nil
		}
		file, err := openFile(ctx, segment, zoneMapFile, domain, withPlaces(columns))
		if err != nil {
			return nil, 0, err
		}
		defer file.Close()
		list := &zoneList{}
		list.zoneRows, _ = strconv.ParseInt(file.metadata[zoneRowsKey], 10, 64) // No search needs it.
		list.places, err = file.places(ctx)
		if err != nil {
			return nil, 0, err
		}
		err = file.with(ctx, 0, file.Rows(), names, func(columns []arrow.Array) error {
			list.parse(domain, columns)
			return nil
		})
		const eachZone = 2*int64(unsafe.Sizeof(index.Range{})) + 1
		return list, int64(unsafe.Sizeof(*list)) + eachZone*file.Rows() + list.least.bytes() + list.most.bytes(), err
	})
}

func (l *zoneList) parse(domain Domain, columns []arrow.Array) {
	nulls, nans, ends := column.Values[uint32](columns[0]), column.Values[uint32](columns[1]), columns[2:]
	if len(ends) > 0 {
		l.least, l.most = domain.encode(ends[0]), domain.encode(ends[1])
	}
	l.traits = make([]uint8, len(l.places))
	for i, place := range l.places {
		switch {
		case len(ends) > 0 && ends[0].IsValid(i) && ends[1].IsValid(i):
			l.traits[i] = hasBounds
		case uint64(nulls[i])+uint64(nans[i]) < uint64(place.Rows):
			l.traits[i] = mayHoldAnything
		}
		if nans[i] > 0 {
			l.traits[i] |= hasNaN
		}
		if nulls[i] > 0 {
			l.withNulls = append(l.withNulls, place)
		}
	}
}

func (z *zoneMap) Plan(segment *index.Segment, condition *expr.Expr) (*index.Answer, error) {
	if _, ordered, _ := z.boundsDomain(segment.Field); !ordered {
		if condition.Op() != expr.IsNull || !index.TestsColumn(condition) {
			return nil, nil
		}
		return &index.Answer{Queries: []index.Query{query{z, valueSet{null: true}}}}, nil
	}
	answer, err := z.plan(z, segment, condition)
	if answer != nil {
		answer.Exact = false
	}
	return answer, err
}

func (z *zoneMap) search(ctx context.Context, segment *index.Segment, values valueSet) (index.Search, error) {
	list, err := z.header(ctx, segment)
	if err != nil {
		return nil, err
	}
	if values.null {
		return nullRows(ctx, segment, zoneMapFile, list.withNulls)
	}
	cuts, always := values.cuts, uint8(mayHoldAnything)
	if len(cuts) > 0 && cuts[len(cuts)-1] == top { // NaN is above every other value.
		always |= hasNaN
	}
	var found index.Found
	for i, traits := range list.traits {
		if traits&always != 0 || traits&hasBounds != 0 && overlaps(cuts, list.least.at(i), list.most.at(i)) {
			found.Ranges = append(found.Ranges, list.places[i])
		}
	}
	index.Compared(ctx, len(list.traits))
	return found, nil
}

// overlaps reports whether a set has a key from least to most.
func overlaps(cuts []key, least, most key) bool {
	next := sort.Search(len(cuts), func(i int) bool { return cuts[i].compare(least) > 0 })
	return next%2 == 1 || next < len(cuts) && cuts[next].compare(most) <= 0
}

func (z *zoneMap) Prewarm(ctx context.Context, segment *index.Segment, _ bool) error {
	_, err := z.search(ctx, segment, valueSet{null: true})
	return err
}

func (z *zoneMap) Statistics(ctx context.Context, segment *index.Segment) (any, error) {
	list, err := z.header(ctx, segment)
	if err != nil {
		return nil, err
	}
	return map[string]any{"num_zones": len(list.places), zoneRowsKey: list.zoneRows}, nil
}
