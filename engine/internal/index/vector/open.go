package vector

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/proto"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/kernel/distance"
	"lance_go/engine/internal/pb"
)

// A segment is two Lance files, whose rows go partition after partition:
//
//	index.idx      the links of each HNSW graph, or no rows; its table of partitions has the centroids
//	auxiliary.idx  each vector's row id and code; a further buffer has the PQ codebook
const (
	mainFile  = "index.idx"
	codesFile = "auxiliary.idx"
	idColumn  = "_rowid"
)

// Keys of the files' metadata.
const (
	partitionsKey = "lance:ivf"        // both: the number of the buffer with a pb.Partitions
	kindKey       = "lance:index"      // main: a kindRecord
	noGraphsKey   = "lance:flat"       // main: a list of an empty string for each partition
	graphsKey     = "lance:hnsw"       // main: a list of strings, each of which holds a graphRecord
	metricKey     = "distance_type"    // codes
	codesKey      = "storage_metadata" // codes: a list of one string, which holds a codesRecord
)

type kindRecord struct {
	Type   string `json:"type"`
	Metric string `json:"distance_type"`
}

type codesRecord struct {
	Bounds         *bounds `json:"bounds"`
	Bits           int     `json:"nbits"`
	ScalarBits     int     `json:"num_bits"`
	SubVectors     int     `json:"num_sub_vectors"`
	Transposed     bool    `json:"transposed"`
	CodebookBuffer int     `json:"codebook_position"`
	Codebook       []byte  `json:"codebook_tensor"` // where older releases kept it

	Packed    bool   `json:"packed"`
	CodeDim   int    `json:"code_dim"`
	Rotation  string `json:"rotation_type"`
	Flips     []byte `json:"fast_rotation_signs"`
	Estimator string `json:"query_estimator"`
}

// header is what every query of a segment needs.
type header struct {
	model
	rows       *pb.Partitions // of the codes
	graphRows  *pb.Partitions
	graphs     []graphRecord // nil without graphs
	total      int64
	numbers    []uint64 // 0, 1, ...: the partitions as ids for a Top
	unreadable error    // if set, nothing else is
}

// Index is an open segment. It is safe from many goroutines.
type Index struct {
	*header
	segment *index.Segment
}

// Open loads a trained segment's header, through the cache. A layout that we do not read is errs.Unsupported.
func Open(ctx context.Context, segment *index.Segment) (*Index, error) {
	h, err := index.Header(ctx, segment, func() (*header, int64, error) {
		if err := segment.Preload(ctx); err != nil {
			return nil, 0, err
		}
		h, err := readHeader(ctx, segment)
		switch {
		case err == nil:
			return h, h.bytes(), nil
		case errs.KindOf(err) == errs.Unsupported:
			return &header{unreadable: errs.Unsupported.Errorf("the index %q cannot be used: %w", segment.Entry.Name, err)}, 0, nil
		}
		return nil, 0, err
	})
	if err != nil {
		return nil, err
	}
	return &Index{h, segment}, h.unreadable
}

// Centroids returns a copy of the centroids, and the type in which they are stored.
func (x *Index) Centroids() (Loose, arrow.DataType) {
	return Loose{slices.Clone(x.centroids.values), x.shape.Dim}, elementTypes[x.centroids.Element]
}

func (h *header) bytes() int64 {
	const fixed, eachPartition, eachGraph = 768, 8 + 2*12, 128
	return fixed + h.centroids.bytes() + h.quantizer.bytes() + int64(eachPartition*h.partitions()+eachGraph*len(h.graphs))
}

// described is what an index file says of itself.
type described struct {
	metadata map[string]string
	rows     int64
	buffer   func(number int) ([]byte, error)
	columns  []string
}

func describe(ctx context.Context, segment *index.Segment, name string, use func(described) error) error {
	reader, err := segment.Open(ctx, name)
	if err != nil {
		return err
	}
	defer reader.Close()
	fields, err := reader.Schema(ctx)
	if err != nil {
		return err
	}
	d := described{metadata: fields.Metadata, rows: reader.Rows()}
	d.buffer = func(number int) ([]byte, error) { return reader.GlobalBuffer(ctx, number) }
	for _, field := range fields.Fields {
		d.columns = append(d.columns, field.Name)
	}
	return use(d)
}

var rebuild = errs.Advice{Go: "CreateVectorIndex and Replace", Python: "create_index(..., replace=True)"}

func readHeader(ctx context.Context, segment *index.Segment) (h *header, err error) {
	shape, err := ShapeOf(segment.Field.Name, segment.Field.Type)
	if err != nil {
		return nil, errs.Unsupported.Errorf("%w", err)
	}
	if segment.Entry.GetIndexVersion() == 0 {
		names, err := segment.Names(ctx)
		if err != nil {
			return nil, err
		}
		if slices.Equal(names, []string{mainFile}) {
			return nil, errs.Unsupported.Errorf("it has the single file of early releases; rebuild it with %w", rebuild)
		}
	}
	err = describe(ctx, segment, mainFile, func(main described) error {
		return describe(ctx, segment, codesFile, func(codes described) (err error) {
			if slices.Contains(codes.columns, "__ex_codes") {
				return errs.Unsupported.Errorf("its IVF_RQ codes have an old form; rebuild it with %w", rebuild)
			}
			h, err = parseHeader(shape.indexed(), main, codes)
			return err
		})
	})
	return h, err
}

func (d described) unmarshal(key string, into any) error {
	if err := json.Unmarshal([]byte(d.metadata[key]), into); err != nil {
		return errs.Corrupt.Errorf("the metadata %s is missing or malformed: %w", key, err)
	}
	return nil
}

// nested parses a list of strings that hold JSON themselves. An empty string gives a zero record.
func nested[Record any](d described, key string, count int) ([]Record, error) {
	var texts []string
	if err := d.unmarshal(key, &texts); err != nil {
		return nil, err
	}
	if len(texts) != count {
		return nil, errs.Corrupt.Errorf("the metadata %s has %d entries instead of %d", key, len(texts), count)
	}
	records := make([]Record, count)
	for i, text := range texts {
		if err := json.Unmarshal([]byte(cmp.Or(text, "{}")), &records[i]); err != nil {
			return nil, errs.Corrupt.Errorf("the metadata %s is malformed: %w", key, err)
		}
	}
	return records, nil
}

func (d described) message(buffer int, into proto.Message) error {
	data, err := d.buffer(buffer)
	if kind := errs.KindOf(err); err != nil && kind != errs.Invalid && kind != errs.OutOfRange {
		return err
	}
	if err = cmp.Or(err, proto.Unmarshal(data, into)); err != nil {
		return errs.Corrupt.Errorf("buffer %d is missing or malformed: %w", buffer, err)
	}
	return nil
}

// partitions returns the file's table of partitions. HoldsRows says that the file must have the rows that it lists.
func (d described) partitions(holdsRows bool) (*pb.Partitions, error) {
	buffer, err := strconv.Atoi(d.metadata[partitionsKey])
	if err != nil {
		return nil, errs.Corrupt.Errorf("the metadata %s is missing or malformed", partitionsKey)
	}
	table := &pb.Partitions{}
	if err := d.message(buffer, table); err != nil {
		return nil, err
	}
	if !holdsRows {
		return table, nil
	}
	if len(table.Offsets) != len(table.Lengths) {
		return nil, errs.Corrupt.Errorf("the partitions have %d offsets and %d lengths", len(table.Offsets), len(table.Lengths))
	}
	var end uint64
	for i, offset := range table.Offsets {
		if table.Lengths[i] == 0 {
			continue
		}
		if offset < end || offset > uint64(d.rows) || offset+uint64(table.Lengths[i]) > uint64(d.rows) {
			return nil, errs.Corrupt.Errorf("partition %d overlaps another, or passes the file's %d rows", i, d.rows)
		}
		end = offset + uint64(table.Lengths[i])
	}
	return table, nil
}

func parseHeader(shape Shape, main, codes described) (*header, error) {
	var kind kindRecord
	if err := main.unmarshal(kindKey, &kind); err != nil {
		return nil, err
	}
	if _, _, ok := parseType(kind.Type); !ok {
		return nil, errs.Unsupported.Errorf("its type, %q, is not supported", kind.Type)
	}
	h := &header{}
	stored, err := nested[codesRecord](codes, codesKey, 1)
	if err != nil {
		return nil, err
	}
	record := stored[0]
	params := Params{Type: kind.Type, Metric: kind.Metric, SubVectors: record.SubVectors}
	params.Bits, params.Untransposed = cmp.Or(record.Bits, record.ScalarBits), !record.Transposed && !record.Packed
	if h.settings, err = newSettings(params, shape); err != nil {
		return nil, errs.Corrupt.Errorf("%w", err)
	}
	if err := h.parsePartitions(main, codes); err != nil {
		return nil, err
	}
	if h.graph {
		if err := h.parseGraphs(main); err != nil {
			return nil, err
		}
	}
	return h, h.parseQuantizer(record, codes)
}

func (h *header) parsePartitions(main, codes described) (err error) {
	// Without graphs only the centroids count: a merged segment repeats the lengths of the other file here.
	if h.graphRows, err = main.partitions(h.graph); err != nil {
		return err
	}
	if h.rows, err = codes.partitions(true); err != nil {
		return err
	}
	if h.centroids, err = parseTensor(h.graphRows.Centroids, h.shape.Dim); err != nil {
		return err
	}
	if h.metric == distance.Hamming && h.centroids.Element != uint32(distance.Uint8) {
		return errs.Corrupt.Errorf("the centroids of binary vectors are not bytes")
	}
	if count := h.partitions(); len(h.rows.Lengths) != count || h.graph && len(h.graphRows.Lengths) != count {
		return errs.Corrupt.Errorf("its files disagree with its %d centroids on the number of partitions", count)
	}
	h.numbers = make([]uint64, h.partitions())
	for i, length := range h.rows.Lengths {
		h.numbers[i], h.total = uint64(i), h.total+int64(length)
	}
	return nil
}

func (h *header) parseQuantizer(record codesRecord, codes described) error {
	switch h.codes {
	case flatCodes:
		h.setQuantizer(flat{h.settings})
	case scalarCodes:
		if record.Bounds == nil || record.Bounds.End < record.Bounds.Start {
			return errs.Corrupt.Errorf("its scalar codes have no valid bounds")
		}
		h.setQuantizer(newScalar(h.settings, *record.Bounds))
	case rabitCodes:
		if record.Rotation != fastRotation || record.Estimator != rawQuery || record.CodeDim != h.shape.Dim {
			return errs.Unsupported.Errorf("its IVF_RQ codes have an old or unknown form; rebuild it with %w", rebuild)
		}
		if len(record.Flips) != rotationRounds*h.shape.Dim/8 {
			return errs.Corrupt.Errorf("its rotation is not for %d dimensions", h.shape.Dim)
		}
		h.setQuantizer(newRabit(h.settings, h.centroids, record.Flips))
	case productCodes:
		wire := &pb.Tensor{}
		if len(record.Codebook) > 0 {
			codes.buffer = func(int) ([]byte, error) { return record.Codebook, nil }
		}
		if err := codes.message(record.CodebookBuffer, wire); err != nil {
			return err
		}
		codebook, err := parseTensor(wire, h.shape.Dim)
		if err == nil && len(codebook.values) != h.shape.Dim<<h.Bits {
			err = errs.Corrupt.Errorf("its codebook does not have %d codewords", 1<<h.Bits)
		}
		if err != nil {
			return err
		}
		h.setQuantizer(newProduct(h.settings, h.centroids, codebook))
	}
	return nil
}

// unmergeable marks the error of opening a segment whose layout we do not read.
func unmergeable(err error) error {
	if errors.Is(err, errs.Unsupported) {
		return errs.Unsupported.Errorf("%w: %w", index.ErrUnmergeable, err)
	}
	return err
}
