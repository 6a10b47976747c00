package distance

import (
	"encoding/binary"

	"lance_go/engine/internal/kernel/cpu"
	"lance_go/engine/internal/mem"
)

// Levels is a layout for rows of small whole numbers, each a top bit and up to 8 low bits. A row is groups of 32:
//
//	4 bytes of top bits | the low bits
//
// Up to 4 low bits take 16 bytes, with number i in the low nibble of byte i and number 16+i in the high one. More take
// a byte each.
type Levels struct{ Dim, LowBits int }

const (
	levelGroup = 32
	// QueryHead is the number of int16s that a query of Levels needs before its own.
	QueryHead = 16
)

// lowBytes is the size of a group's low bits.
func (l Levels) lowBytes() int { return (l.LowBits + 3) / 4 * 16 }

func (l Levels) groups() int { return (l.Dim + levelGroup - 1) / levelGroup }

// RowBytes is the size of a row.
func (l Levels) RowBytes() int { return l.groups() * (4 + l.lowBytes()) }

// QuerySize is the number of int16s in a query: the head, the values, and zeros that fill the last group.
func (l Levels) QuerySize() int { return QueryHead + l.groups()*levelGroup }

// Pack writes a row from its top bits, and from a byte of low bits for each number of every group.
func (l Levels) Pack(row, top, low []byte) {
	size := l.lowBytes()
	for g := range l.groups() {
		group := row[g*(4+size):][:4+size]
		clear(group[:4])
		copy(group[:4], top[4*g:])
		if size == levelGroup {
			copy(group[4:], low[g*levelGroup:])
			continue
		}
		for i := 0; i < size; i += 8 {
			numbers := low[g*levelGroup+i:]
			first, second := binary.LittleEndian.Uint64(numbers), binary.LittleEndian.Uint64(numbers[16:])
			binary.LittleEndian.PutUint64(group[4+i:], first|second<<4)
		}
	}
}

// At returns one number of a row.
func (l Levels) At(row []byte, i int) int {
	group, at := row[i/levelGroup*(4+l.lowBytes()):], i%levelGroup
	level := int(group[at/8]>>(at%8)&1) << l.LowBits
	switch l.lowBytes() {
	case 0:
		return level
	case levelGroup:
		return level | int(group[4+at])
	}
	return level | int(group[4+at%16]>>(at/16*4)&0xF)
}

// Prepare fills in a query's head, and the zeros after its values.
func (l Levels) Prepare(query []int16) {
	query[0] = 1 << l.LowBits
	clear(query[QueryHead+l.Dim : l.QuerySize()])
}

// Multiply sets out[i] to scale times the product of a prepared query and row picks[i], plus bias. The query's values
// are from ToShorts.
func (l Levels) Multiply(out []float32, query []int16, rows []byte, picks []uint32, scale, bias float32) {
	const mostInAssembly = 1 << 18 // dimensions, which it adds in 32 bits
	if len(picks) == 0 {
		return
	}
	size := l.RowBytes()
	out, query = out[:len(picks)], query[:l.QuerySize()]
	_ = rows[(int(largest(picks))+1)*size-1]
	if cpu.SIMD && l.Dim <= mostInAssembly {
		switch l.lowBytes() {
		case 0:
			dotLevels0(&out[0], len(out), &mem.Bytes(query)[0], size, &rows[0], &picks[0], scale, bias)
		case levelGroup:
			dotLevels8(&out[0], len(out), &mem.Bytes(query)[0], size, &rows[0], &picks[0], scale, bias)
		default:
			dotLevels4(&out[0], len(out), &mem.Bytes(query)[0], size, &rows[0], &picks[0], scale, bias)
		}
		return
	}
	for i, pick := range picks {
		row, sum := rows[int(pick)*size:], 0
		for d, value := range query[QueryHead:][:l.Dim] {
			sum += int(value) * l.At(row, d)
		}
		out[i] = float32(sum)*scale + bias
	}
}

func largest(picks []uint32) (last uint32) {
	for _, pick := range picks {
		last = max(last, pick)
	}
	return last
}
