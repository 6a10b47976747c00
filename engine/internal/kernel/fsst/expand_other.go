//go:build !amd64

package fsst

// cpu.AVX2 is false here, so this never runs.
var expandBlocks func(table *uint64, out *byte, at uint32, codes *byte, blocks int, marks *uint32) uint32
