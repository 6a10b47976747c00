package encode

import (
	"encoding/binary"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/mem"
)

// arena owns pooled blocks and array references that end together.
type arena struct {
	buffers []*buffer
	arrays  []arrow.Array
}

// Free gives everything back.
func (a *arena) Free() {
	for _, b := range a.buffers {
		mem.Free(b.bytes)
	}
	column.Release(a.arrays)
	*a = arena{}
}

// Bytes is about how much memory it keeps.
func (a *arena) Bytes() (total int64) {
	for _, b := range a.buffers {
		total += int64(cap(b.bytes))
	}
	for _, held := range a.arrays {
		total += column.Bytes(held)
	}
	return total
}

func (a *arena) adopt(other *arena) {
	a.buffers, a.arrays = append(a.buffers, other.buffers...), append(a.arrays, other.arrays...)
	*other = arena{}
}

// buffer starts an empty buffer with room for about capacity bytes.
func (a *arena) buffer(capacity int) *buffer {
	b := &buffer{mem.Alloc(capacity)[:0]}
	a.buffers = append(a.buffers, b)
	return b
}

func (a *arena) own(block []byte) []byte {
	a.buffers = append(a.buffers, &buffer{block})
	return block
}

func (a *arena) alloc(size int) []byte  { return a.own(mem.Alloc(size)) }
func (a *arena) zeroed(size int) []byte { return a.own(mem.Zeroed(size)) }

func (a *arena) hold(owned arrow.Array) arrow.Array {
	a.arrays = append(a.arrays, owned)
	return owned
}

func (a *arena) held(owned arrow.Array, err error) (arrow.Array, error) {
	if err != nil {
		return nil, err
	}
	return a.hold(owned), nil
}

func ownWords[T mem.Word](a *arena, words []T) []T {
	a.own(mem.Bytes(words))
	return words
}

func allocWords[T mem.Word](a *arena, n int) []T { return ownWords(a, mem.AllocOf[T](n)) }

// buffer is a pooled block that moves as it grows.
type buffer struct{ bytes []byte }

func (b *buffer) size() int { return len(b.bytes) }

func (b *buffer) holds(data []byte) bool {
	return uintptr(unsafe.Pointer(unsafe.SliceData(data)))-uintptr(unsafe.Pointer(unsafe.SliceData(b.bytes))) < uintptr(cap(b.bytes))
}

// extend returns n new bytes of arbitrary content, which are valid until the buffer next grows.
func (b *buffer) extend(n int) []byte {
	b.bytes = mem.Extend(b.bytes, n)
	return b.bytes[len(b.bytes)-n:]
}

func (b *buffer) cut(size int) { b.bytes = b.bytes[:size] }

func (b *buffer) write(data []byte) { copy(b.extend(len(data)), data) }

// word appends the low bytes of a number.
func (b *buffer) word(number, size int) {
	at := len(b.bytes)
	binary.LittleEndian.PutUint64(b.extend(8), uint64(number))
	b.cut(at + size)
}

// align pads with zeros to a multiple of a power of two.
func (b *buffer) align(to int) { clear(b.extend(-len(b.bytes) & (to - 1))) }
