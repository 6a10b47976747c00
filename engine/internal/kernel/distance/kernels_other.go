//go:build !amd64

package distance

// cpu.AVX2 and cpu.AVX512 are false here, so these never run.

func nearestInTileWide(ids *uint32, scores, tile *float32, dim int, packed *float32, groups int) {
	panic("unreachable")
}

var (
	l2BytesWide                rowKernel
	screenRows                 func(passed *uint16, rows *int16, factors *float32, groups, pairs int, panel *int16, slack float32)
	lookUp16, lookUp4, lookUp1 func(out, start *float32, n int, codes *byte, stride int, tables *float32, bias, floor float32)
)
