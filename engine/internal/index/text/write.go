package text

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"strconv"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/index/text/fst"
	"lance_go/engine/internal/index/text/posting"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
)

// writeFile makes a file of the batches that fill gives to its argument, which takes their columns over.
func writeFile(ctx context.Context, out *index.Output, name string, fields []arrow.Field, metadata map[string]string, fill func(batchSink) error) error {
	columns := arrow.NewSchema(fields, nil)
	writer, err := out.Create(ctx, name, columns)
	if err != nil {
		return err
	}
	defer writer.Abort(ctx)
	for key, value := range metadata {
		writer.SetMetadata(key, value)
	}
	err = fill(func(ctx context.Context, arrays ...arrow.Array) error {
		defer column.Release(arrays)
		batch := array.NewRecordBatch(columns, arrays, int64(arrays[0].Len()))
		defer batch.Release()
		return writer.Write(ctx, batch)
	})
	if err != nil {
		return err
	}
	return writer.Finish(ctx)
}

type batchSink func(ctx context.Context, columns ...arrow.Array) error

// arrayOf copies buffers into an array without nulls, which takes its child over.
func arrayOf(field arrow.DataType, rows int, child arrow.Array, buffers ...[]byte) arrow.Array {
	owned := []*memory.Buffer{nil}
	for _, buffer := range buffers {
		copied := mem.Buffer(append(mem.Alloc(len(buffer))[:0], buffer...))
		defer copied.Release()
		owned = append(owned, copied)
	}
	var children []arrow.ArrayData
	if child != nil {
		defer child.Release()
		children = append(children, child.Data())
	}
	return column.Adopt(array.NewData(field, rows, owned, children, 0, 0))
}

func numbersOf[T mem.Word](t arrow.DataType, values ...T) arrow.Array {
	return arrayOf(t, len(values), nil, mem.Bytes(values))
}

func blobsOf(blobs posting.Blobs) arrow.Array {
	return arrayOf(blobType, blobs.Len(), nil, mem.Bytes(blobs.Offsets), blobs.Data)
}

func listsOf(offsets []int32, elements arrow.Array) arrow.Array {
	return arrayOf(arrow.ListOf(elements.DataType()), len(offsets)-1, elements, mem.Bytes(offsets))
}

// write makes the files of an arranged draft.
func (d *draft) write(ctx context.Context, out *index.Output, p params, partition uint64) error {
	// Only an old token can lose all its documents. Without those, the dictionary need not wait for the lists.
	tokens, known := d.tokens, len(d.olds) == 0
	dictionary := func(ctx context.Context) error {
		return writeDictionary(ctx, out, partitionFile(partition, tokensFile), tokens)
	}
	return sched.Each(ctx, 2, func(ctx context.Context, i int) (err error) {
		if i == 0 {
			var kept []string
			kept, err = d.writeLists(ctx, out, p, partitionFile(partition, invertFile))
			if err != nil || known {
				return err
			}
			tokens = kept
			return dictionary(ctx)
		}
		if known {
			err = dictionary(ctx)
		}
		return cmp.Or(err, d.writeDocuments(ctx, out, partitionFile(partition, docsFile)))
	})
}

// writeLists returns the tokens that have a list, if the draft has old partitions.
func (d *draft) writeLists(ctx context.Context, out *index.Output, p params, name string) (tokens []string, err error) {
	fields := []arrow.Field{blocksField, bestScoreField, countField, impactsField}
	if d.withPositions {
		fields = append(fields, positionsField, positionOffsetsField)
	}
	err = writeFile(ctx, out, name, fields, writtenLayout(p), func(sink batchSink) error {
		return d.eachSlab(ctx, func(ctx context.Context, s *slab) error {
			if len(d.olds) > 0 {
				tokens = append(tokens, s.tokens...)
			}
			columns := []arrow.Array{
				listsOf(s.BlockOffsets, blobsOf(s.Blocks)), numbersOf(bestScoreField.Type, s.BestScores...),
				numbersOf(uint32Type, s.Counts...), listsOf(s.ImpactOffsets, blobsOf(s.Impacts)),
			}
			if d.withPositions {
				columns = append(columns, blobsOf(s.Positions), listsOf(s.BlockOffsets, numbersOf(uint32Type, s.PositionOffsets...)))
			}
			return sink(ctx, columns...)
		})
	})
	return tokens, err
}

// eachSlab encodes the lists in waves, and lends use the slabs that are not empty, in order. One wave is
// used while the next is encoded.
func (d *draft) eachSlab(ctx context.Context, use func(context.Context, *slab) error) error {
	bounds := append([]int{0}, d.slabEnds()...)
	waveSize := min(4*sched.Threads(), len(bounds)-1)
	lists := sync.Pool{New: func() any { return new(posting.Plain) }}
	var ready []slab
	for wave, spare := make([]slab, waveSize), make([]slab, waveSize); len(bounds) > 1 || len(ready) > 0; wave, spare = spare, wave {
		count := min(waveSize, len(bounds)-1)
		err := sched.Each(ctx, 1+count, func(ctx context.Context, step int) (err error) {
			if step > 0 {
				list := lists.Get().(*posting.Plain)
				defer lists.Put(list)
				return d.encode(ctx, &wave[step-1], list, bounds[step-1], bounds[step])
			}
			for i := 0; i < len(ready) && err == nil; i++ {
				if len(ready[i].tokens) > 0 {
					err = use(ctx, &ready[i])
				}
			}
			return err
		})
		if err != nil {
			return err
		}
		ready, bounds = wave[:count], bounds[count:]
	}
	return nil
}

func writeDictionary(ctx context.Context, out *index.Output, name string, tokens []string) error {
	var tokenBytes uint64
	for _, token := range tokens {
		tokenBytes += uint64(len(token))
	}
	data := fst.Numbered(tokens)
	return writeFile(ctx, out, name, []arrow.Field{fstField, tokenCountField, tokenBytesField}, nil, func(sink batchSink) error {
		return sink(ctx, blobsOf(posting.Blobs{Offsets: []int64{0, int64(len(data))}, Data: data}),
			numbersOf(uint32Type, uint32(len(tokens))), numbersOf(uint64Type, tokenBytes))
	})
}

func (d *draft) writeDocuments(ctx context.Context, out *index.Output, name string) error {
	ids, lengths := d.ids, d.documents.Lengths.Of
	metadata := map[string]string{totalTokensKey: strconv.FormatInt(d.documents.tokens, 10)}
	elements := d.documents.Elements
	return writeFile(ctx, out, name, documentFields(elements != nil), metadata, func(sink batchSink) (err error) {
		for start := 0; start < len(ids) && err == nil; start += rowsAtOnce {
			end := min(start+rowsAtOnce, len(ids))
			columns := []arrow.Array{numbersOf(uint64Type, ids[start:end]...), numbersOf(uint32Type, lengths[start:end]...)}
			if elements != nil {
				columns = append(columns, numbersOf(uint32Type, elements[start:end]...))
			}
			err = sink(ctx, columns...)
		}
		return err
	})
}

// emptyBitmap is a Roaring bitmap of nothing: its cookie, and a count of 0.
var emptyBitmap = []byte{0x3A, 0x30, 0, 0, 0, 0, 0, 0}

func writeHeader(ctx context.Context, out *index.Output, p params, partitions []uint64) error {
	metadata := map[string]string{dictionaryKey: fstDictionary}
	maps.Copy(metadata, writtenLayout(p))
	for key, value := range map[string]any{paramsKey: p, partitionsKey: append([]uint64{}, partitions...)} {
		text, err := json.Marshal(value)
		if err != nil {
			return err
		}
		metadata[key] = string(text)
	}
	return writeFile(ctx, out, metadataFile, []arrow.Field{deletedFragmentsField}, metadata, func(sink batchSink) error {
		return sink(ctx, arrayOf(deletedFragmentsField.Type, 1, nil, mem.Bytes([]int32{0, int32(len(emptyBitmap))}), emptyBitmap))
	})
}
