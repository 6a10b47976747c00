package posting

import (
	"encoding/binary"
	"slices"
	"sync"
	"unsafe"
)

// List is a checked list, ready to search. It stays packed, and is immutable.
type List struct {
	Count  int
	Blocks []Block
	Best   float32 // of any block
	Bitmap Bitmap  // without Words, unless the token is common
	// data has every block in the full form, without its score. A short one repeats its last document.
	// A Group of the documents' lengths follows each: looking those up would miss the CPU's caches every time.
	data []byte
}

// Block is what a search knows of a block without unpacking it.
type Block struct {
	Last uint32
	// Best is the highest Weight of its documents, at the mean length of their partition. It is worked
	// out here: the file's own bounds may be stale or absent.
	Best   float32
	offset int
}

var loadBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Load checks a list and copies it to the Go heap.
func (s *Stored) Load(lengths Lengths) (*List, error) {
	list := &List{Count: s.Count, Blocks: make([]Block, s.Blocks.Len()), Bitmap: newBitmap(s.Count, len(lengths.Of))}
	buffer := loadBuffers.Get().(*[]byte)
	defer loadBuffers.Put(buffer)
	data := (*buffer)[:0]
	var impacts frontier
	err := s.each(len(lengths.Of), func(block int, documents, frequencies []uint32) error {
		var own Group
		impacts.addBlock(frequencies, lengths.gather(&own, documents))
		list.Blocks[block] = Block{documents[len(documents)-1], bestWeight(impacts.take(), lengths.Mean), len(data)}
		list.Best = max(list.Best, list.Blocks[block].Best)
		if list.Bitmap.Words != nil {
			list.Bitmap.add(documents)
		}
		if len(documents) == BlockSize {
			stored := s.Blocks.At(block)[scoreSize:]
			data = append(data, stored[:len(stored)-len(skipGroup(skipGroup(stored[4:])))]...)
		} else {
			data = appendPadded(data, documents, frequencies)
		}
		data = appendPacked(data, &own)
		return nil
	})
	*buffer, list.data = data, slices.Clone(data)
	list.Bitmap.count()
	return list, err
}

func appendPadded(out []byte, documents, frequencies []uint32) []byte {
	var padded [2]Group
	copy(padded[1][:], frequencies)
	for i := range padded[0] {
		padded[0][i] = documents[min(i, len(documents)-1)]
	}
	return appendBlock(out, padded[0][:], padded[1][:])
}

// Size is the number of bytes that the list holds.
func (l *List) Size() int64 {
	return int64(unsafe.Sizeof(*l)) + int64(cap(l.data)+12*len(l.Bitmap.Words)) +
		int64(cap(l.Blocks))*int64(unsafe.Sizeof(Block{}))
}

// First returns a block's first document.
func (l *List) First(block int) uint32 {
	return binary.LittleEndian.Uint32(l.data[l.Blocks[block].offset:])
}

// Documents unpacks a block's documents into a buffer.
func (l *List) Documents(block int, buffer *Group) []uint32 {
	data := l.data[l.Blocks[block].offset:]
	unpack(buffer, data[4:])
	accumulateGroup(buffer, binary.LittleEndian.Uint32(data))
	return buffer[:l.sizeOf(block)]
}

// Frequencies unpacks a block's frequencies into a buffer.
func (l *List) Frequencies(block int, buffer *Group) []uint32 {
	unpack(buffer, l.packedFrequencies(block))
	return buffer[:l.sizeOf(block)]
}

// Weights works out the Weight of each document of a block.
func (l *List) Weights(weights *[BlockSize]float32, block int, meanLength float32, buffers *[2]Group) {
	packed := l.packedFrequencies(block)
	unpack(&buffers[0], packed)
	unpack(&buffers[1], skipGroup(packed))
	weighGroup(weights, &buffers[0], &buffers[1], meanLength)
}

// Weight returns that of a block's i-th document.
func (l *List) Weight(block, i int, meanLength float32) float32 {
	packed := l.packedFrequencies(block)
	return Weight(unpackOne(packed, i), unpackOne(skipGroup(packed), i), meanLength)
}

func (l *List) sizeOf(block int) int { return min(l.Count-block*BlockSize, BlockSize) }

func (l *List) packedFrequencies(block int) []byte {
	return skipGroup(l.data[l.Blocks[block].offset+4:])
}

func skipGroup(data []byte) []byte { return data[packedSize(data[0]):] }
