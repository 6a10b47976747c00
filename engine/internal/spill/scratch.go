package spill

import (
	"context"
	"errors"
	"os"

	"lance_go/engine/internal/sched"
)

// Scratch is a temporary file of plain bytes, with no name. The zero value is empty. Close it when done.
type Scratch struct {
	file *os.File
	size int64
}

// Append returns where the data went. It is for one goroutine at a time.
func (s *Scratch) Append(ctx context.Context, data []byte) (offset int64, err error) {
	offset, s.size = s.size, s.size+int64(len(data))
	return offset, failed(sched.Wait(ctx, func() (err error) {
		if s.file == nil {
			if s.file, err = createTemporary(); err != nil {
				return err
			}
		}
		_, err = s.file.WriteAt(data, offset)
		return err
	}))
}

// ReadAt fills a buffer with what was appended. It is safe from many goroutines.
func (s *Scratch) ReadAt(ctx context.Context, into []byte, offset int64) error {
	return failed(sched.Wait(ctx, func() error {
		_, err := s.file.ReadAt(into, offset)
		return err
	}))
}

// Close gives the space back.
func (s *Scratch) Close() {
	if s.file != nil {
		s.file.Close()
	}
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
