//go:build !amd64 && !arm64

package distance

// cpu.SIMD is false here, so these never run.
var (
	l2Float16, l2Float32, l2Float64, l2Uint8, l2Bytes, hammingBytes rowKernel
	dotFloat16, dotFloat32, dotFloat64, dotUint8                    rowKernel
	cosineFloat16, cosineFloat32, cosineFloat64                     rowKernel
	l2BFloat16, dotBFloat16, cosineBFloat16                         rowKernel
	dotLevels0, dotLevels4, dotLevels8                              rowKernel

	subtract         func(out, values, others *float32, n int, weight float32)
	multiply         func(values, factors *float32, n int)
	roundToShorts    func(out *int16, values *float32, n int, scale float32) int32
	hadamardOfEights func(values *float32, n int)
	butterflies      func(values *float32, blocks, half int)
	signTables       func(tables *byte, values *int16, width int, factor int32)
	addNibbles       func(sums *float32, blocks *byte, n, stride int, tables *byte, width int)
	weighSums        func(sums, terms, scales, errors *float32, n int, weights *float32)
	prefetch         func(values *uint32)
	skipAbove        func(values *float32, n int, limit float32) int

	nearestInTile func(ids *uint32, scores, tile *float32, dim int, packed *float32, groups int)
	fillTable     func(table, weights *float32, dim int, columns *float32)
)
