package values

import (
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lance_go/engine/internal/encoding"
)

// sharedCopy is a dictionary's entries in pooled memory, which may leave the engine. It lasts only while some
// array has it. So a scan copies a dictionary once, however many batches it makes.
type sharedCopy struct {
	memory.Allocator // Only Free is called.

	mutex   sync.Mutex
	data    arrow.ArrayData
	buffers int // lent, and not yet released
}

// share returns the entries as Arrow data.
func (d *Dictionary) share() (_ arrow.ArrayData, err error) {
	s := &d.shared
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.data == nil {
		s.data, err = d.copied()
		if err != nil {
			return nil, err
		}
	}
	lent := make([]*memory.Buffer, len(s.data.Buffers()))
	for i, buffer := range s.data.Buffers() {
		if buffer != nil {
			lent[i] = memory.NewBufferWithAllocator(buffer.Bytes(), s)
			defer lent[i].Release() // The data has it by then, so this cannot call Free.
			s.buffers++
		}
	}
	return array.NewData(d.kind, d.Count, lent, nil, 0, 0), nil
}

// Free takes back one buffer.
func (s *sharedCopy) Free([]byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.buffers--
	if s.buffers == 0 {
		s.data.Release()
		s.data = nil
	}
}

func (d *Dictionary) copied() (arrow.ArrayData, error) {
	b := NewBuilder(d.kind, 0)
	defer b.Free()
	if all := encoding.Span(0, d.Count); !b.variable {
		b.AppendFixed(d.data, all)
	} else if err := b.AppendVariable(d.data, d.offsets, all); err != nil {
		return nil, err
	}
	return b.Finish(&Mask{})
}
