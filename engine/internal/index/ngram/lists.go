package ngram

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/rowid/rowset"
	"lance_go/engine/internal/spill"
)

var columns = arrow.NewSchema([]arrow.Field{
	{Name: tokenColumn, Type: arrow.PrimitiveTypes.Uint32, Nullable: true},
	{Name: listColumn, Type: arrow.BinaryTypes.Binary, Metadata: index.Uncompressed},
}, nil)

// lists are some rows of the file.
type lists struct {
	tokens []uint32
	ends   []int
	data   []byte
}

// oldLists is a segment whose lists go into a new one.
type oldLists struct {
	index.Old
	tokens []uint32
}

// rowsOf returns where in the file the tokens of some buckets are.
func (o oldLists) rowsOf(first, end int) (from, to int) {
	from, _ = slices.BinarySearch(o.tokens, uint32(first*radix))
	to, _ = slices.BinarySearch(o.tokens, uint32(end*radix))
	return from, to
}

// addTo adds the lists of some buckets to a set for each of their tokens. The sets borrow from what it returns, which
// is owned or nil, even with an error.
func (o oldLists) addTo(ctx context.Context, sets []rowset.Builder, first, end int) (arrow.Array, error) {
	from, to := o.rowsOf(first, end)
	if from == to {
		return nil, nil
	}
	stored, err := read(ctx, o.Segment, listColumn, from, to)
	if err != nil {
		return nil, err
	}
	for i, token := range o.tokens[from:to] {
		set, err := rowset.Decode64(column.BytesAt(stored)(i))
		if err != nil {
			return stored, err
		}
		sets[int(token)-first*radix].AddSet(set, o.Translate, o.Keeps)
	}
	return stored, nil
}

// listsOf makes the lists of some buckets.
func listsOf(ctx context.Context, buckets *spill.Buckets, old []oldLists, first, end int) (*lists, error) {
	sets := make([]rowset.Builder, (end-first)*radix)
	for bucket := first; bucket < end; bucket++ {
		if err := addRecords(ctx, buckets, bucket, sets[(bucket-first)*radix:]); err != nil {
			return nil, err
		}
	}
	stored := make([]arrow.Array, len(old))
	defer column.Release(stored)
	for i, o := range old {
		var err error
		if stored[i], err = o.addTo(ctx, sets, first, end); err != nil {
			return nil, o.Blame(err)
		}
	}
	l, size := &lists{}, int64(0)
	for i := range sets {
		size += sets[i].Bytes()
	}
	l.data = make([]byte, 0, size)
	for i := range sets {
		if sets[i].Bytes() > 0 {
			l.data = sets[i].Append64(l.data)
			l.tokens, l.ends = append(l.tokens, uint32(first*radix+i)), append(l.ends, len(l.data))
		}
	}
	return l, nil
}

// addRecords empties a bucket into a set for each of its tokens.
func addRecords(ctx context.Context, buckets *spill.Buckets, bucket int, sets []rowset.Builder) error {
	defer buckets.Drop(bucket)
	return buckets.Read(ctx, bucket, func(records []byte) error {
		for words := mem.View[uint16](records); len(words) > 0; {
			base := uint64(words[2])<<16 | uint64(words[3])<<32 | uint64(words[4])<<48
			end := headerWords + int(words[1]) + 1
			sets[words[0]%radix].AddBlock(base, words[headerWords:end])
			words = words[end:]
		}
		return nil
	})
}

func (l *lists) column(number int) (arrow.Array, error) {
	if number == 0 {
		tokens := mem.AllocOf[uint32](len(l.tokens))
		copy(tokens, l.tokens)
		parts := column.Parts{Type: arrow.PrimitiveTypes.Uint32, Rows: len(tokens), Values: mem.Bytes(tokens)}
		return parts.Array(), nil
	}
	sets, start := column.NewStringBuilder(arrow.BinaryTypes.Binary, len(l.tokens)), 0
	defer sets.Free()
	for _, end := range l.ends {
		sets.Append(l.data[start:end])
		start = end
	}
	return sets.Array()
}

// shares returns the first bucket of each group that is worth a step, and then the end of the last.
func shares(buckets *spill.Buckets, old []oldLists) (starts []int) {
	const shareBytes, oldListBytes = 2 << 20, 64 << 10 // The size of an old list is not known until it is read.
	size := int64(shareBytes)
	for bucket := range bucketCount {
		if size >= shareBytes {
			starts, size = append(starts, bucket), 0
		}
		size += buckets.Size(bucket)
		for _, o := range old {
			from, to := o.rowsOf(bucket, bucket+1)
			size += int64(to-from) * oldListBytes
		}
	}
	return append(starts, bucketCount)
}

func writeLists(ctx context.Context, out *index.Output, buckets *spill.Buckets, old []oldLists) error {
	out.CacheBytes = index.SmallCache
	file, err := out.Create(ctx, fileName, columns)
	if err != nil {
		return err
	}
	defer file.Abort(ctx)
	starts := shares(buckets, old)
	assemble := func(ctx context.Context, i int) (*lists, error) {
		return listsOf(ctx, buckets, old, starts[i], starts[i+1])
	}
	err = index.InWaves(ctx, len(starts)-1, assemble, func(wave []*lists) error {
		for _, l := range wave {
			if err := file.WriteColumns(ctx, columns, len(l.tokens), l.column); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return file.Finish(ctx)
}
