// Package enzstd compresses many values at once, each to a zstd frame of its own, as RFC 8878 defines them.
//
// A general coder spends much of its time on branches that it guessed wrong. This one looks for matches in eight values
// side by side, with no branch on whether it found one. It has one level, and is only in assembly.
package enzstd

import (
	"cmp"
	"encoding/binary"
	"slices"
	"unsafe"

	"lance_go/engine/internal/kernel/cpu"
	"lance_go/engine/internal/mem"
)

// MostBytes is the longest value that is taken, which fills one block.
const MostBytes = 128 << 10

const (
	magic      = 0xFD2FB528
	oneSegment = 1 << 5
	// With less than this in all, most lanes would rest.
	leastBatchBytes = 256 << 10
)

// The kinds of blocks. Literals and tables have them too.
const (
	raw = iota
	repeated
	compressed
)

// Batch is the frames of some values, in the order that they were finished.
type Batch struct {
	frames []byte
	spans  []struct{ start, end int }
}

// workspace is all the scratch space. It holds no pointer, and may start with any content.
type workspace struct {
	lanes lanes
	coder coder
}

// Compress takes the values that lie between the offsets in data. It leaves to a general coder those that would be no
// quicker here, which may be all.
func Compress(data []byte, offsets []uint32) (b Batch) {
	var suited []int
	size := 0
	for i, end := range offsets[1:] {
		if length := int(end - offsets[i]); length >= 2 && length <= MostBytes {
			suited, size = append(suited, i), size+length
		}
	}
	if !cpu.AVX2 || size < leastBatchBytes || len(suited) < laneCount {
		return b
	}
	// With the longest first, the lanes end together.
	slices.SortFunc(suited, func(x, y int) int { return cmp.Compare(offsets[y+1]-offsets[y], offsets[x+1]-offsets[x]) })
	b.frames, b.spans = mem.Alloc(size / 2)[:0], make([]struct{ start, end int }, len(offsets)-1)
	scratch := mem.Alloc(int(unsafe.Sizeof(workspace{})))
	defer mem.Free(scratch)
	w := (*workspace)(unsafe.Pointer(&scratch[0]))
	var working [laneCount]int
	waiting := suited
	refill := func(lane int) {
		if len(waiting) == 0 {
			w.lanes.rest(lane)
			return
		}
		working[lane], waiting = waiting[0], waiting[1:]
		w.lanes.begin(lane, data[offsets[working[lane]]:offsets[working[lane]+1]])
	}
	for lane := range laneCount {
		refill(lane)
	}
	for range suited {
		lane := w.lanes.run()
		span := &b.spans[working[lane]]
		span.start, b.frames = len(b.frames), w.appendFrame(b.frames, lane)
		span.end = len(b.frames)
		refill(lane)
	}
	return b
}

// Frame returns that of a value, which is valid until Release, or nothing if the value was left.
func (b *Batch) Frame(value int) []byte {
	if b.spans == nil {
		return nil
	}
	return b.frames[b.spans[value].start:b.spans[value].end]
}

// Release frees the frames.
func (b *Batch) Release() { mem.Free(b.frames) }

// appendFrame codes the value of a lane that has finished:
//
//	u32 magic | u8 flags | the value's size | u24 the block's size << 3 | kind << 1 | 1,  and its bytes
func (w *workspace) appendFrame(out []byte, lane int) []byte {
	const blockHeader = 3
	text := w.lanes.text(lane)
	// No byte takes 12 bits as a literal, nor 20 as part of a sequence.
	out = binary.LittleEndian.AppendUint32(mem.Reserve(out, len(text)*5/2+1024), magic)
	switch size := len(text); {
	case size < 256:
		out = append(out, oneSegment, byte(size))
	case size < 256+1<<16:
		out = appendNumber(append(out, 1<<6|oneSegment), size-256, 2)
	default:
		out = appendNumber(append(out, 2<<6|oneSegment), size, 4)
	}
	start, kind := len(out)+blockHeader, compressed
	frame := w.coder.appendBlock(out[:start], &w.lanes, lane)
	if len(frame)-start >= len(text) {
		frame, kind = append(frame[:start], text...), raw
	}
	appendNumber(out, (len(frame)-start)<<3|kind<<1|1, blockHeader)
	return frame
}

// appendNumber appends the low bytes of a number.
func appendNumber(out []byte, number, size int) []byte {
	for i := range size {
		out = append(out, byte(number>>(8*i)))
	}
	return out
}
