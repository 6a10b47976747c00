package query

import (
	"cmp"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
)

// A batch of the default size has fewer rows if they would take more than this.
const mostBatchBytes = 64 << 20

// sizes says how large batches are, and how far a read runs ahead of its consumer.
type sizes struct {
	batchRows  int64
	bundleRows int64 // if not 0, so many rows of whole batches are handed on as one
	batchBytes int64 // a target, if not 0
	ceiling    int64 // what a batch may decode to, or 0 if the request chose the number of its rows
	aheadBytes int64
	aheadJobs  int // if not 0
}

func sizesOf(r *Request) sizes {
	s := sizes{
		batchRows: min(int64(r.BatchSize), 1<<31-1), batchBytes: r.BatchBytes,
		aheadBytes: cmp.Or(r.IOBufferSize, DefaultIOBufferSize), aheadJobs: r.BatchReadahead,
	}
	if r.BatchSize == 0 {
		s.batchRows, s.ceiling = DefaultBatchSize, mostBatchBytes
	}
	if r.Bundled && !r.StrictBatchSize && r.BatchBytes == 0 {
		s.bundleRows = DefaultBatchSize / s.batchRows * s.batchRows
	}
	return s
}

// internal returns the sizes for batches that the caller never sees.
func (s sizes) internal() sizes {
	s.batchRows, s.bundleRows, s.batchBytes, s.ceiling = DefaultBatchSize, 0, 0, mostBatchBytes
	return s
}

// appendCut takes over a batch, and appends it in slices of the wanted size.
func (s *sizes) appendCut(to batches, batch arrow.RecordBatch) batches {
	rows, step := batch.NumRows(), max(s.batchRows, s.bundleRows)
	if target := s.batchBytes; target > 0 && rows <= step {
		if bytes := column.OwnBytes(batch, rows); bytes > target+target/4 {
			step = max(int64(float64(rows)*float64(target)/float64(bytes)), 1)
		}
	}
	if rows <= step {
		return append(to, batch)
	}
	defer batch.Release()
	for start := int64(0); start < rows; start += step {
		to = s.appendCut(to, batch.NewSlice(start, min(start+step, rows)))
	}
	return to
}

// batches is a queue of owned batches.
type batches []arrow.RecordBatch

func (b batches) release() {
	for _, batch := range b {
		batch.Release()
	}
}

func (b *batches) pop() arrow.RecordBatch {
	first := (*b)[0]
	(*b)[0], *b = nil, (*b)[1:]
	return first
}
