package distance

import (
	"math"

	"lance_go/engine/internal/kernel/cpu"
)

// TableSize is the number of entries in the table of one code byte.
const TableSize = 256

// FillTable sets table[j] to the sum over d of weights[d] * columns[d*TableSize+j].
func FillTable(table, weights, columns []float32) {
	table, columns = table[:TableSize], columns[:len(weights)*TableSize]
	if cpu.SIMD {
		fillTable(&table[0], &weights[0], len(weights), &columns[0])
		return
	}
	clear(table)
	for d, weight := range weights {
		for j, value := range columns[d*TableSize:][:TableSize] {
			table[j] += weight * value
		}
	}
}

// LookUp sets out[r] to start[r] + bias plus, for each byte of row r's code, that entry of the byte's
// table; but to no less than floor. Codes lie row after row, and have one byte for each table.
func LookUp(out, start []float32, codes []byte, tables []float32, bias, floor float32) {
	if len(out) == 0 {
		return
	}
	width := len(tables) / TableSize
	start, codes = start[:len(out)], codes[:len(out)*width]
	if !cpu.AVX2 {
		for r := range out {
			sum := start[r]
			for position, code := range codes[r*width:][:width] {
				sum += tables[position*TableSize+int(code)]
			}
			out[r] = max(sum+bias, floor)
		}
		return
	}
	// Sixteen tables at a time stay in the first-level cache.
	for done := 0; done < width; start = out {
		kernel, step := lookUp1, 1
		if width-done >= 16 {
			kernel, step = lookUp16, 16
		} else if width-done >= 4 {
			kernel, step = lookUp4, 4
		}
		lastBias, lastFloor := bias, floor
		if done+step < width {
			lastBias, lastFloor = 0, float32(math.Inf(-1))
		}
		kernel(&out[0], &start[0], len(out), &codes[done], width, &tables[done*TableSize], lastBias, lastFloor)
		done += step
	}
}
