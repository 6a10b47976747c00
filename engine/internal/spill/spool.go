package spill

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
)

// Spool holds batches in order, so that they can be read any number of times: the first in memory, and the
// rest as an Arrow stream in a temporary file. The file has no name, so not even a crash leaves it behind.
type Spool struct {
	schema *arrow.Schema
	room   int64
	held   []arrow.RecordBatch
	rows   int64
	bytes  int64

	file   *os.File
	sink   *bufio.Writer
	writer *ipc.Writer
	size   int64 // of the file
}

const (
	fileBuffer = 32 << 10
	// Batches are cut to about this size on their way to disk, so that reading one back takes little memory.
	spooledBatchBytes = 8 << 20
)

// NewSpool starts a spool that keeps up to inMemory bytes in memory. Close it when done.
func NewSpool(schema *arrow.Schema, inMemory int64) *Spool {
	return &Spool{schema: schema, room: inMemory}
}

// Widen lets the spool keep more bytes in memory.
func (s *Spool) Widen(bytes int64) { s.room += bytes }

// Rows counts what was added.
func (s *Spool) Rows() int64 { return s.rows }

// Bytes measures what was added.
func (s *Spool) Bytes() int64 { return s.bytes }

func failed(err error) error {
	if err == nil || errs.KindOf(err) != errs.Internal {
		return err
	}
	return errs.IO.Errorf("cannot spill to %s (set TMPDIR to use another folder): %w", os.TempDir(), err)
}

// Add appends a borrowed batch with the spool's column types.
func (s *Spool) Add(ctx context.Context, batch arrow.RecordBatch) error {
	size, rows := column.BatchBytes(batch), batch.NumRows()
	s.rows, s.bytes = s.rows+rows, s.bytes+size
	if rows == 0 {
		return nil
	}
	if s.file == nil && s.bytes <= s.room {
		batch.Retain()
		s.held = append(s.held, batch)
		return nil
	}
	if s.file == nil {
		if err := s.create(); err != nil {
			return failed(err)
		}
	}
	step := max(1, spooledBatchBytes/column.RowBytes(batch))
	for start := int64(0); start < rows; start += step {
		if err := s.write(ctx, batch, start, min(start+step, rows)); err != nil {
			return failed(err)
		}
	}
	return nil
}

func (s *Spool) create() (err error) {
	if s.file, err = createTemporary(); err != nil {
		return err
	}
	s.sink = bufio.NewWriterSize(s.file, fileBuffer)
	s.writer = ipc.NewWriter(s.sink, ipc.WithSchema(s.schema), ipc.WithAllocator(mem.Allocator))
	return nil
}

func (s *Spool) write(ctx context.Context, batch arrow.RecordBatch, start, end int64) error {
	// The stream's writer would put out the whole children of some sliced arrays, and the whole of each new dictionary.
	part, err := column.BuildBatch(s.schema, int(end-start), func(i int) (arrow.Array, error) {
		slice := array.NewSlice(batch.Column(i), start, end)
		defer slice.Release()
		if arrow.IsNested(slice.DataType().ID()) && !column.HasDictionary(slice.DataType()) {
			return column.Copy(slice)
		}
		return column.Trim(slice)
	})
	if err != nil {
		return err
	}
	defer part.Release()
	return sched.Wait(ctx, func() error {
		err := errors.Join(ctx.Err(), s.writer.Write(part), s.sink.Flush())
		s.size, _ = s.file.Seek(0, io.SeekCurrent)
		return err
	})
}

// Close frees the spool. Its readers must be closed first.
func (s *Spool) Close() {
	releaseAll(s.held)
	if s.file != nil {
		s.sink.Reset(io.Discard)
		s.writer.Close()
		s.file.Close()
	}
	*s = Spool{}
}

func releaseAll(batches []arrow.RecordBatch) {
	for _, batch := range batches {
		batch.Release()
	}
}

// Reader reads what a spool held when it was made.
type Reader struct {
	schema *arrow.Schema
	held   []arrow.RecordBatch
	source io.Reader
	stream *ipc.Reader
}

// Reader starts at the first batch. Close it when done.
func (s *Spool) Reader() *Reader {
	r := &Reader{schema: s.schema, held: s.held}
	if s.size > 0 {
		r.source = bufio.NewReaderSize(io.NewSectionReader(s.file, 0, s.size), fileBuffer)
	}
	return r
}

// Schema is the schema of the batches.
func (r *Reader) Schema() *arrow.Schema { return r.schema }

// Next returns an owned batch that has rows, or io.EOF.
func (r *Reader) Next(ctx context.Context) (batch arrow.RecordBatch, err error) {
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case len(r.held) > 0:
		batch, r.held = r.held[0], r.held[1:]
	case r.source == nil:
		return nil, io.EOF
	default:
		err = sched.Wait(ctx, func() (err error) {
			if r.stream == nil {
				allocator := ipc.WithAllocator(unzeroed{mem.Allocator})
				r.stream, err = ipc.NewReader(r.source, allocator, ipc.WithBodySizeLimit(0))
				if err != nil {
					return err
				}
			}
			batch, err = r.stream.Read()
			return err
		})
	}
	if errors.Is(err, io.EOF) {
		return nil, io.EOF
	}
	if err != nil {
		return nil, failed(err)
	}
	batch.Retain()
	return batch, nil
}

// unzeroed serves a stream's reader, which fills all that it allocates.
type unzeroed struct{ memory.Allocator }

func (unzeroed) Allocate(size int) []byte { return mem.Alloc(size) }

// Close frees the reader.
func (r *Reader) Close() {
	if r.stream != nil {
		r.stream.Release()
	}
	*r = Reader{}
}

// Each visits every batch of the spool, which is borrowed.
func (s *Spool) Each(ctx context.Context, visit func(arrow.RecordBatch) error) error {
	reader := s.Reader()
	defer reader.Close()
	return column.EachBatch(ctx, reader, visit)
}

func createTemporary() (*os.File, error) {
	file, err := os.CreateTemp("", "lance_go-spill-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
