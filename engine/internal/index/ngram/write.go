package ngram

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/spill"
)

// A build inverts a run of rows at a time, into a record for each token. Records wait in a bucket for their token's
// first two digits, in memory or on disk, and each bucket then becomes up to 37 lists. A record is u16s:
//
//	| token | count - 1 | bits 16 to 63 of the ids, low first | count * the low 16 bits of an id |
const (
	headerWords = 5
	bucketCount = tokenCount / radix
	// A run has about this many tokens at most, so that inverting it stays within a core's cache.
	runTokens = 1 << 20
)

func (k kind) Write(ctx context.Context, job *index.Job) (index.Written, error) {
	if id := job.Field.Type.ID(); id != arrow.STRING && id != arrow.LARGE_STRING {
		return index.Written{}, errs.Invalid.Errorf("%w: an NGram index needs strings, but %q is %s",
			index.ErrColumnType, job.Field.Name, job.Field.Type)
	}
	old := make([]oldLists, len(job.Old))
	for i, segment := range job.Old {
		tokens, err := tokensOf(ctx, segment.Segment)
		if err != nil {
			return index.Written{}, index.Unmergeable(err)
		}
		old[i] = oldLists{segment, tokens}
	}
	buckets := spill.NewBuckets(bucketCount, spill.BudgetOf(ctx).Half())
	defer buckets.Close()
	if err := invert(ctx, job.New, buckets); err != nil {
		return index.Written{}, err
	}
	written := index.Written{Details: &pb.Any{TypeUrl: "/lance.table." + k.Info().Message()}}
	if job.StableIDs {
		written.Version = 1
	}
	return written, writeLists(ctx, job.Out, buckets, old)
}

// run is the records of some rows, by token.
type run struct {
	words []uint16
	ends  [bucketCount + 1]uint32 // of each bucket's
}

// inverter gathers the distinct tokens of each row of a run.
type inverter struct {
	lastRow [1 << 16]uint32 // the last to have each token, counting from 1
	counts  [1 << 16]uint32
	tokens  []uint16
	rowEnds []int
	ids     []uint64
	runs    []*run
}

var inverters = sync.Pool{New: func() any { return &inverter{} }}

func invert(ctx context.Context, rows index.Rows, buckets *spill.Buckets) error {
	read := func(ctx context.Context, i int) ([]*run, error) {
		v := inverters.Get().(*inverter)
		defer inverters.Put(v)
		v.runs = nil
		err := rows.Read(ctx, i, v.add)
		v.endRun()
		return v.runs, err
	}
	return index.InWaves(ctx, rows.Chunks(), read, func(wave [][]*run) error {
		for _, r := range slices.Concat(wave...) {
			err := buckets.Add(ctx, bucketCount, func(i int) (int, []byte) {
				return i, mem.Bytes(r.words[r.ends[i]:r.ends[i+1]])
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (v *inverter) add(chunk index.Chunk) error {
	plain, err := column.Decode(chunk.Values)
	if err != nil {
		return err
	}
	defer plain.Release()
	at, hasNulls := column.BytesAt(plain), plain.NullN() > 0
	for row, id := range chunk.IDs {
		if len(v.ids) > 0 && (id>>16 != v.ids[0]>>16 || len(v.tokens) > runTokens) {
			v.endRun()
		}
		start := len(v.tokens)
		if hasNulls && plain.IsNull(row) {
			v.tokens = append(v.tokens, 0)
		} else {
			v.tokens = appendTrigrams(v.tokens, at(row))
		}
		v.ids = append(v.ids, id)
		v.tokens = v.tokens[:start+v.keepDistinct(v.tokens[start:], uint32(len(v.ids)))]
		v.rowEnds = append(v.rowEnds, len(v.tokens))
	}
	return nil
}

// keepDistinct moves the first of each of a row's tokens to the front, and counts them.
func (v *inverter) keepDistinct(tokens []uint16, row uint32) (kept int) {
	for _, token := range tokens {
		isNew := (v.lastRow[token] - row) >> 31
		v.lastRow[token], tokens[kept] = row, token
		v.counts[token] += isNew
		kept += int(isNew)
	}
	return kept
}

func (v *inverter) endRun() {
	if len(v.ids) == 0 {
		return
	}
	size := len(v.tokens)
	for _, count := range v.counts[:tokenCount] {
		size += headerWords * int(min(count, 1))
	}
	r, high, end := &run{words: make([]uint16, size)}, v.ids[0]>>16, uint32(0)
	words, next := r.words, &v.counts
	for bucket := range bucketCount {
		for token := bucket * radix; token < (bucket+1)*radix; token++ {
			if count := v.counts[token]; count > 0 {
				*(*[headerWords]uint16)(words[end:]) = [...]uint16{
					uint16(token), uint16(count - 1), uint16(high), uint16(high >> 16), uint16(high >> 32),
				}
				next[token], end = end+headerWords, end+headerWords+count
			}
		}
		r.ends[bucket+1] = end
	}
	start := 0
	for row, rowEnd := range v.rowEnds {
		low := uint16(v.ids[row])
		for _, token := range v.tokens[start:rowEnd] {
			words[next[token]] = low
			next[token]++
		}
		start = rowEnd
	}
	clear(v.lastRow[:tokenCount])
	clear(v.counts[:tokenCount])
	v.tokens, v.rowEnds, v.ids, v.runs = v.tokens[:0], v.rowEnds[:0], v.ids[:0], append(v.runs, r)
}
