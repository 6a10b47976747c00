// Package mem is the one door to memory outside the Go heap: pooled, counted and 64-byte aligned.
//
// A freed block waits in its size class for the next Alloc, which then meets warm cache lines and
// no page fault. Behind the classes, a page heap lets one size reuse the memory of another. What
// stays unused for a few seconds goes back to the system.
package mem

import (
	"sync/atomic"
	"unsafe"
)

// Slack is how many bytes past its length a block always has, so that a kernel may load or store
// a whole vector at its last value.
const Slack = 64

// In tests, fresh and freed blocks hold garbage, so that relying on either shows.
var scribbling atomic.Bool

// Alloc returns size bytes of arbitrary content. The block's capacity identifies it: reslice its
// end freely, but give Free the same start and capacity. Alloc panics with an errs.IO error if the
// system has no memory; check sizes that come from a file first.
func Alloc(size int) []byte {
	block := blocks.get(classSize(size + Slack))
	scribble(block, 0xA5)
	return block[:size]
}

// Zeroed is Alloc with every byte cleared.
func Zeroed(size int) []byte {
	block := Alloc(size)
	clear(block)
	return block
}

// Free returns a block to the pool. Freeing nil does nothing.
func Free(block []byte) {
	if cap(block) == 0 {
		return
	}
	block = block[:cap(block)]
	scribble(block, 0xDD)
	blocks.put(block)
}

// Reserve makes room for extra more bytes after the block's length, which it keeps. The block, which
// may be nil, moves if it must, and then at least doubles.
func Reserve(block []byte, extra int) []byte {
	if len(block)+extra+Slack <= cap(block) {
		return block
	}
	moved := Alloc(max(len(block)+extra, 2*len(block)))[:len(block)]
	copy(moved, block)
	Free(block)
	return moved
}

// Extend lengthens a block by extra bytes of arbitrary content.
func Extend(block []byte, extra int) []byte {
	return Reserve(block, extra)[:len(block)+extra]
}

// Outstanding is the number of bytes allocated and not yet freed.
func Outstanding() int64 { return blocks.outstanding() }

// Mapped adds up all the address space that the pool has ever asked for.
func Mapped() int64 { return blocks.heap.mapped.Load() }

// SetScribbling turns the garbage on or off. memtest turns it on.
func SetScribbling(on bool) { scribbling.Store(on) }

func scribble(block []byte, garbage byte) {
	if !scribbling.Load() {
		return
	}
	Fill(block[:min(len(block), 1<<20)], garbage)
}

// Fill sets every element to one value. Unlike Arrow's memory.Set, it lets a buffer stay on the stack.
func Fill[T any](block []T, value T) {
	if len(block) == 0 {
		return
	}
	block[0] = value
	for filled := 1; filled < len(block); filled *= 2 {
		copy(block[filled:], block[:filled])
	}
}

// View reads bytes as values of a type without pointers, keeping the spare capacity.
func View[T any](bytes []byte) []T {
	size := int(unsafe.Sizeof(*new(T)))
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), cap(bytes)/size)[:len(bytes)/size]
}

// Bytes is the inverse of View.
func Bytes[T any](values []T) []byte {
	size := int(unsafe.Sizeof(*new(T)))
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), cap(values)*size)[:len(values)*size]
}

// Move32 copies 32 bytes. An assignment of so many would be a call.
func Move32(to, from []byte) {
	source, target := (*[2][16]byte)(unsafe.Pointer((*[32]byte)(from))), (*[2][16]byte)(unsafe.Pointer((*[32]byte)(to)))
	target[0], target[1] = source[0], source[1]
}

// AppendShort is append, but without a call for a few bytes. It may overwrite the room that follows them.
func AppendShort(out, s []byte) []byte {
	const short = 64
	if len(s) > short || cap(s) < short || cap(out)-len(out) < short {
		return append(out, s...)
	}
	to, from := out[len(out):][:short], s[:short]
	Move32(to, from)
	Move32(to[32:], from[32:])
	return out[:len(out)+len(s)]
}

// Word is a type whose size divides every block's.
type Word interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// AllocOf is Alloc for n words.
func AllocOf[T Word](n int) []T { return View[T](Alloc(n * int(unsafe.Sizeof(T(0))))) }

// MakeHuge returns zeros on the Go heap, in huge pages if there are enough and the system has them.
func MakeHuge(size int) []byte {
	bytes := make([]byte, size)
	if size >= 2*hugePageSize {
		whole := bytes[-address(bytes)%hugePageSize:]
		askForHugePages(whole[:len(whole)&^(hugePageSize-1)])
	}
	return bytes
}

// FreeOf frees what AllocOf returned.
func FreeOf[T Word](words []T) { Free(Bytes(words)) }
