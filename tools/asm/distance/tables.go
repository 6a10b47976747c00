package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lance_go/tools/asm/routine"
)

// nearestInTile scores 16 points, one a lane, against four centroids at a time: eight running sums
// keep both multipliers busy, and the best of each lane needs no shuffle.
func nearestInTile() {
	const group = 4
	routine.Begin("nearestInTile", "func(ids *uint32, scores *float32, tile *float32, dim int, packed *float32, groups int)")
	ids, scores, tile, dim, packed, groups := routine.Load("ids"), routine.Load("scores"), routine.Load("tile"), routine.Load("dim"), routine.Load("packed"), routine.Load("groups")
	best, bestID := []reg.VecVirtual{build.YMM(), build.YMM()}, zeroed(2)
	for half := range best {
		build.VMOVUPS(at(scores, 32*half), best[half])
	}
	repeat("group", groups, func() {
		var sums [group][2]reg.VecVirtual
		for c := range sums {
			for half := range best {
				sums[c][half] = build.YMM()
				build.VBROADCASTSS(at(packed, 4*c), sums[c][half])
			}
		}
		advance(packed, 4*group)
		points, left := copyOf(tile), copyOf(dim)
		dimensions := func(label string, count int) {
			whileAtLeast(label, left, count, func() {
				for d := range count {
					values := []reg.VecVirtual{build.YMM(), build.YMM()}
					for half := range values {
						build.VMOVUPS(at(points, 64*d+32*half), values[half])
					}
					for c := range sums {
						weight := build.YMM()
						build.VBROADCASTSS(at(packed, 4*(group*d+c)), weight)
						for half := range values {
							build.VFNMADD231PS(weight, values[half], sums[c][half])
						}
					}
				}
				advance(points, 64*count)
				advance(packed, 4*group*count)
			})
		}
		dimensions("wide", 4)
		dimensions("tail", 1)
		build.Comment("Ids only rise, so the larger of the old id and the masked new one is the winner's")
		for c := range sums {
			id := build.YMM()
			build.VBROADCASTSS(at(packed, 4*c), id)
			for half := range best {
				const lessThan = 0x11
				wins := build.YMM()
				build.VCMPPS(operand.Imm(lessThan), best[half], sums[c][half], wins)
				build.VMINPS(best[half], sums[c][half], best[half])
				build.VPAND(id, wins, wins)
				build.VPMAXUD(wins, bestID[half], bestID[half])
			}
		}
		advance(packed, 4*group)
	})
	for half := range best {
		build.VMOVUPS(best[half], at(scores, 32*half))
		build.VMOVDQU(bestID[half], at(ids, 32*half))
	}
	end()
}

// fillTable computes 256 weighted sums, 64 at a time.
func fillTable() {
	routine.Begin("fillTable", "func(table *float32, weights *float32, dim int, columns *float32)")
	table, weights, dim, columns := routine.Load("table"), routine.Load("weights"), routine.Load("dim"), routine.Load("columns")
	for quarter := range 4 {
		sums := zeroed(8)
		nextWeight, nextColumn := copyOf(weights), copyOf(columns)
		repeat(fmt.Sprint("quarter", quarter), copyOf(dim), func() {
			weight := build.YMM()
			build.VBROADCASTSS(at(nextWeight, 0), weight)
			for i, sum := range sums {
				build.VFMADD231PS(at(nextColumn, 256*quarter+32*i), weight, sum)
			}
			advance(nextWeight, 4)
			advance(nextColumn, 1024)
		})
		for i, sum := range sums {
			build.VMOVUPS(sum, at(table, 256*quarter+32*i))
		}
	}
	end()
}

// lookUp adds the table entries of width code bytes to each row's sum. Scalar loads beat VGATHERDPS
// on AMD, and on Intel since its microcode fix. Half the bytes come from shifts, to spare the load ports.
func lookUp(width int) {
	routine.Begin(fmt.Sprint("lookUp", width), "func(out *float32, start *float32, n int, codes *byte, stride int, tables *float32, bias, floor float32)")
	out, start, n, codes, stride, tables := routine.Load("out"), routine.Load("start"), routine.Load("n"), routine.Load("codes"), routine.Load("stride"), routine.Load("tables")
	bias, floor := build.Load(build.Param("bias"), build.XMM()), build.Load(build.Param("floor"), build.XMM())
	repeat("row", n, func() {
		sums := make([]reg.VecVirtual, max(1, width/4))
		add := func(position int, code reg.Register) {
			entry := operand.Mem{Base: tables, Index: code, Scale: 4, Disp: 1024 * position}
			if sum := &sums[position%len(sums)]; *sum == nil {
				*sum = build.XMM()
				build.VMOVSS(entry, *sum)
			} else {
				build.VADDSS(entry, *sum, *sum)
			}
		}
		for position := 0; position < width; position += 2 {
			pair, low := build.GP64(), build.GP64()
			if width == 1 {
				build.MOVBLZX(at(codes, 0), low.As32())
				add(0, low)
				break
			}
			build.MOVWLZX(at(codes, position), pair.As32())
			build.MOVBLZX(pair.As8(), low.As32())
			build.SHRL(operand.Imm(8), pair.As32())
			add(position, low)
			add(position+1, pair)
		}
		for half := len(sums) / 2; half > 0; half /= 2 {
			for i := range half {
				build.VADDSS(sums[i+half], sums[i], sums[i])
			}
		}
		build.VADDSS(at(start, 0), sums[0], sums[0])
		build.VADDSS(bias, sums[0], sums[0])
		build.VMAXSS(sums[0], floor, sums[0])
		build.VMOVSS(sums[0], at(out, 0))
		advance(start, 4)
		advance(out, 4)
		build.ADDQ(stride, codes)
	})
	build.RET()
}
