package distance

import (
	"math"

	"lance_go/engine/internal/kernel/cpu"
)

// BlockRows is the number of rows in a block of codes, which byte shuffles look up in registers (André et al., 2015).
// For each byte of a code, a block has 32 bytes:
//
//	16 made of its low nibbles | 16 made of its high nibbles
//
// Byte t of each half holds row t/2 + 8*(t%2) in its low bits, and the row 16 further on in its high bits. This is
// also how Lance stores the signs of RaBitQ.
const BlockRows = 32

func placeInBlock(row int) (at int, shift uint) { return row%8*2 + row/8%2, uint(row / 16 * 4) }

// PackBlocks lays out rows of width bytes, which start stride bytes apart. Zeros fill the last block.
func PackBlocks(blocks, codes []byte, rows, width, stride int) {
	clear(blocks[:(rows+BlockRows-1)/BlockRows*BlockRows*width])
	for row := range rows {
		at, shift := placeInBlock(row % BlockRows)
		block := blocks[row/BlockRows*BlockRows*width+at:]
		for i, code := range codes[row*stride:][:width] {
			block[32*i] |= code & 0xF << shift
			block[32*i+16] |= code >> 4 << shift
		}
	}
}

// UnpackBlocks is the inverse of PackBlocks, for rows that lie end to end.
func UnpackBlocks(codes, blocks []byte, rows, width int) {
	for row := range rows {
		at, shift := placeInBlock(row % BlockRows)
		block, code := blocks[row/BlockRows*BlockRows*width+at:], codes[row*width:][:width]
		for i := range code {
			code[i] = block[32*i]>>shift&0xF | block[32*i+16]>>shift<<4
		}
	}
}

// SumNibbles sets each sum to the total of the table entries that its row's nibbles choose. Sums come in whole
// blocks. Tables has 16 entries for each nibble of a code, the low nibble of each byte first.
func SumNibbles(sums []float32, blocks, tables []byte) {
	const mostAtOnce = 256 // bytes of a code, since the assembly adds in 16 bits
	width, count := len(tables)/32, len(sums)/BlockRows
	blocks = blocks[:count*BlockRows*width]
	clear(sums)
	if cpu.SIMD {
		for done := 0; done < width && count > 0; done += mostAtOnce {
			addNibbles(&sums[0], &blocks[32*done], count, 32*width, &tables[32*done], min(mostAtOnce, width-done))
		}
		return
	}
	for row := range count * BlockRows {
		at, shift := placeInBlock(row % BlockRows)
		block, sum := blocks[row/BlockRows*BlockRows*width+at:], 0
		for i := 0; i < len(tables); i += 16 {
			sum += int(tables[i+int(block[i]>>shift&0xF)])
		}
		sums[row] = float32(sum)
	}
}

// SumNibblesOf is SumNibbles for one row, and for tables of floats.
func SumNibblesOf(row int, blocks []byte, tables []float32) float32 {
	at, shift := placeInBlock(row % BlockRows)
	block := blocks[row/BlockRows*len(tables):][:len(tables)]
	var low, high float32
	for ; len(tables) >= 32 && len(block) >= 32; block, tables = block[32:], tables[32:] {
		low += tables[block[at&15]>>(shift&7)&0xF]
		high += tables[16+block[16+at&15]>>(shift&7)&0xF]
	}
	return low + high
}

// SignTables makes the tables with which SumNibbles multiplies a vector from ToShorts, whose size divides by 8, by
// rows of signs: a set bit is +1, and a clear one -1. The product is unit * (sum - middle).
func SignTables(tables []byte, vector []int16) (unit, middle float32) {
	// Four values must add up within a byte. They have been rotated, so hardly any is four times the usual size.
	const largest, usualSizes = 31, 4
	tables = tables[:4*len(vector)]
	factor := int32(min(math.MaxInt16, (1<<15)*largest/usualSizes*math.Sqrt(float64(len(vector)))/ShortLength+0.5))
	unit, middle = (1<<15)/float32(factor), float32(128*len(vector)/4)
	if cpu.SIMD {
		signTables(&tables[0], &vector[0], len(vector)/8, factor)
		return unit, middle
	}
	for i := range tables {
		sum := int32(128)
		for bit, value := range vector[i/16*4:][:4] {
			sum += min(max((int32(value)*factor+1<<14)>>15, -largest), largest) * int32(i>>bit&1*2-1)
		}
		tables[i] = byte(sum)
	}
	return unit, middle
}

// Weights turn the sums of SumNibbles into distances, with three factors of each row:
//
//	max(Floor, Bias + Sum*(sum - Middle)*scale + Term*term - Error*error)
type Weights struct{ Middle, Sum, Term, Error, Bias, Floor float32 }

// Apply replaces each sum by its distance.
func (w *Weights) Apply(sums, terms, scales, errors []float32) {
	terms, scales, errors = terms[:len(sums)], scales[:len(sums)], errors[:len(sums)]
	done := inAssembly(len(sums))
	if done > 0 {
		weighSums(&sums[0], &terms[0], &scales[0], &errors[0], done, &w.Middle)
	}
	for i := done; i < len(sums); i++ {
		sums[i] = max(w.Floor, w.Bias+w.Sum*(sums[i]-w.Middle)*scales[i]+w.Term*terms[i]-w.Error*errors[i])
	}
}
