package text

import (
	"context"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/index/text/fst"
	"lance_go/engine/internal/index/text/posting"
	"lance_go/engine/internal/index/text/rank"
)

// partitionFiles reads the files of one partition, past the cache.
type partitionFiles struct {
	segment *index.Segment
	layout  layout
	number  uint64
	// elements says that its documents are those of lists.
	elements bool
}

func (h *header) files(segment *index.Segment, i int) partitionFiles {
	return partitionFiles{segment, h.layout, h.partitions[i], h.params.Elements}
}

func (p partitionFiles) open(ctx context.Context, name string) (*file.Reader, error) {
	return p.segment.Open(ctx, partitionFile(p.number, name))
}

// readColumns lends use some rows of a file, once they are known to have the fields' types.
func readColumns(ctx context.Context, reader *file.Reader, rows encoding.Rows, fields []arrow.Field, use func([]arrow.Array) error) error {
	held, err := reader.Schema(ctx)
	if err != nil {
		return err
	}
	names := make([]string, len(fields))
	for i, field := range fields {
		if names[i] = field.Name; held.Field(field.Name) == nil || !column.SameLayout(held.Field(field.Name).Type, field.Type) {
			return errs.Corrupt.Errorf("it lacks a column %s of type %s", field.Name, field.Type)
		}
	}
	batch, err := reader.Read(ctx, names, rows)
	if err != nil {
		return err
	}
	defer batch.Release()
	return use(batch.Columns())
}

const rowsAtOnce = 1 << 18

// readAll is readColumns for a whole file, a piece at a time.
func (p partitionFiles) readAll(ctx context.Context, name string, fields []arrow.Field, use func([]arrow.Array) error) error {
	reader, err := p.open(ctx, name)
	if err != nil {
		return err
	}
	defer reader.Close()
	if reader.Rows() >= posting.Gone {
		return errs.Corrupt.Errorf("%s has %d rows", name, reader.Rows())
	}
	for start, rows := 0, int(reader.Rows()); start < rows && err == nil; start += rowsAtOnce {
		err = readColumns(ctx, reader, encoding.Span(start, min(start+rowsAtOnce, rows)), fields, use)
	}
	return err
}

// documents is those of one partition.
type documents struct {
	rank.Documents
	tokens int64
}

// measure fills in what follows from the lengths.
func (d *documents) measure() {
	var tokens int64
	rest := d.Lengths.Of
	for ; len(rest) >= 4; rest = rest[4:] {
		tokens += int64(rest[0]) + int64(rest[1]) + int64(rest[2]) + int64(rest[3])
	}
	for _, length := range rest {
		tokens += int64(length)
	}
	d.tokens, d.Lengths.Mean = tokens, posting.MeanLength(tokens, int64(d.IDs.Len()))
}

func (d *documents) size() int64 {
	return int64(unsafe.Sizeof(*d)) + int64(d.IDs.Size()+4*cap(d.Lengths.Of)+4*cap(d.Elements))
}

func documentFields(elements bool) []arrow.Field {
	return []arrow.Field{rowIDField, lengthField, elementField}[:2+oneIf(elements)]
}

// readDocuments lets translate change the row ids.
func (p partitionFiles) readDocuments(ctx context.Context, translate func([]uint64)) (*documents, int64, error) {
	d := &documents{}
	err := p.readAll(ctx, docsFile, documentFields(p.elements), func(columns []arrow.Array) error {
		if p.elements {
			d.Elements = append(d.Elements, column.Values[uint32](columns[2])...)
		}
		ids := column.Values[uint64](columns[0])
		translate(ids)
		d.IDs.Append(ids)
		d.Lengths.Of = append(d.Lengths.Of, column.Values[uint32](columns[1])...)
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	if d.measure(); d.tokens == 0 {
		d.Lengths.Mean = 1 // No list should refer to these, and if one does it must not divide by 0.
	}
	return d, d.size(), nil
}

func (p partitionFiles) readDictionary(ctx context.Context) (*fst.Map, int64, error) {
	var data []byte
	var err error
	if p.layout.plainDictionary {
		data, err = p.readPlainDictionary(ctx)
	} else {
		data, err = p.readTransducer(ctx)
	}
	if err != nil {
		return nil, 0, err
	}
	dictionary, err := fst.Open(data)
	if err != nil {
		return nil, 0, err
	}
	return dictionary, int64(dictionary.Size()), nil
}

// readTransducer returns the file's one value. It has megabytes, and a first query waits for each copy of it.
func (p partitionFiles) readTransducer(ctx context.Context) (data []byte, err error) {
	reader, err := p.open(ctx, tokensFile)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	if _, fields, err := reader.OpenFields(ctx, []string{fstField.Name}); err == nil {
		if field, ok := fields[0].(encoding.Constant); ok {
			if data, err := field.Constant(ctx); data != nil || err != nil {
				return data, err
			}
		}
	}
	if reader.Rows() != 1 {
		return nil, errs.Corrupt.Errorf("%s has %d rows", tokensFile, reader.Rows())
	}
	err = readColumns(ctx, reader, encoding.Span(0, 1), []arrow.Field{fstField}, func(columns []arrow.Array) error {
		data = slices.Clone(column.BytesAt(columns[0])(0))
		return nil
	})
	return data, err
}

func (p partitionFiles) readPlainDictionary(ctx context.Context) ([]byte, error) {
	var entries []fst.Entry
	err := p.readAll(ctx, tokensFile, []arrow.Field{plainTokenField, plainNumberField}, func(columns []arrow.Array) error {
		tokenAt := column.BytesAt(columns[0])
		for row, number := range column.Values[uint32](columns[1]) {
			token := string(tokenAt(row))
			if len(entries) > 0 && token <= entries[len(entries)-1].Key {
				return errs.Corrupt.Errorf("its tokens are out of order")
			}
			entries = append(entries, fst.Entry{Key: token, Value: uint64(number)})
		}
		return nil
	})
	return fst.Build(entries), err
}

// listParts says which columns of a posting list to read.
type listParts struct{ blocks, positions bool }

// readLists lends use the lists of some token ids, which are ascending and distinct.
func (p partitionFiles) readLists(ctx context.Context, tokens []uint32, parts listParts, use func([]posting.Stored) error) error {
	reader, err := p.open(ctx, invertFile)
	if err != nil {
		return err
	}
	defer reader.Close()
	if last := tokens[len(tokens)-1]; int64(last) >= reader.Rows() {
		return errs.Corrupt.Errorf("it has no posting list for token %d", last)
	}
	var fields []arrow.Field
	if parts.blocks {
		fields = append(fields, blocksField, countField)
	}
	oldPositions := parts.positions && p.layout.oldPositions
	if oldPositions {
		fields = append(fields, oldPositionsField)
	} else if parts.positions {
		fields = append(fields, positionsField, positionOffsetsField)
	}
	return readColumns(ctx, reader, encoding.Picked(tokens, 0), fields, func(columns []arrow.Array) error {
		lists := make([]posting.Stored, len(tokens))
		if parts.blocks {
			p.viewBlocks(lists, columns[0].(*array.List), column.Values[uint32](columns[1]))
			columns = columns[2:]
		}
		if oldPositions {
			if err := convertPositions(lists, columns[0].(*array.List)); err != nil {
				return err
			}
		} else if parts.positions {
			p.viewPositions(lists, column.BytesAt(columns[0]), columns[1].(*array.List))
		}
		return use(lists)
	})
}

func (p partitionFiles) viewBlocks(lists []posting.Stored, blocks *array.List, counts []uint32) {
	all := column.StringsOf[int64](blocks.ListValues())
	for row := range lists {
		start, end := blocks.ValueOffsets(row)
		lists[row].Blocks = posting.Blobs{Offsets: all.Offsets[start : end+1], Data: all.Data}
		lists[row].Count, lists[row].FixedTail = int(counts[row]), p.layout.fixedTail
	}
}

func convertPositions(lists []posting.Stored, byToken *array.List) error {
	byDocument := byToken.ListValues().(*array.List)
	all := column.StringsOf[int64](byDocument.ListValues())
	for row := range lists {
		first, end := byToken.ValueOffsets(row)
		for document := range int(end - first) {
			from, to := byDocument.ValueOffsets(int(first) + document)
			parts := posting.Blobs{Offsets: all.Offsets[from : to+1], Data: all.Data}
			if err := lists[row].Positions.AddOld(document, parts); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p partitionFiles) viewPositions(lists []posting.Stored, streamAt func(int) []byte, offsets *array.List) {
	all := column.Values[uint32](offsets.ListValues())
	for row := range lists {
		start, end := offsets.ValueOffsets(row)
		lists[row].Positions = posting.Positions{Stream: streamAt(row), Offsets: all[start:end], Varints: p.layout.varintPositions}
	}
}
