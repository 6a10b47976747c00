package distance

//go:noescape
func l2Float16(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func dotFloat16(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func cosineFloat16(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func l2Float32(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func dotFloat32(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func cosineFloat32(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func l2Float64(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func dotFloat64(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func cosineFloat64(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func l2BFloat16(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func dotBFloat16(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func cosineBFloat16(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func l2Uint8(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func dotUint8(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func l2Bytes(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func hammingBytes(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func nearestInTile(ids *uint32, scores *float32, tile *float32, dim int, packed *float32, groups int)

//go:noescape
func fillTable(table *float32, weights *float32, dim int, columns *float32)

//go:noescape
func subtract(out *float32, values *float32, others *float32, n int, weight float32)

//go:noescape
func multiply(values *float32, factors *float32, n int)

//go:noescape
func roundToShorts(out *int16, values *float32, n int, scale float32) int32

//go:noescape
func hadamardOfEights(values *float32, n int)

//go:noescape
func butterflies(values *float32, blocks int, half int)

//go:noescape
func signTables(tables *byte, values *int16, width int, factor int32)

//go:noescape
func addNibbles(sums *float32, blocks *byte, n int, stride int, tables *byte, width int)

//go:noescape
func weighSums(sums *float32, terms *float32, scales *float32, errors *float32, n int, weights *float32)

//go:noescape
func dotLevels0(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func dotLevels4(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func dotLevels8(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

//go:noescape
func skipAbove(values *float32, n int, limit float32) int

//go:noescape
func prefetch(values *uint32)
