// Command fsstwide generates the AVX-512 kernel that expands FSST codes, a block of 64 at a time.
//
// Byte shuffles look up the first byte of every code's symbol, then the second, and so on. Those eight
// planes are transposed into symbols, and one instruction squeezes the padding out of eight of them.
package main

//go:generate go run . -pkg fsst -out ../../../engine/internal/kernel/fsst/wide_amd64.s -stubs ../../../engine/internal/kernel/fsst/wide_amd64.go

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lance_go/tools/asm/prefetch"
)

const (
	block     = 64
	lane      = 16 // bytes, beyond which the cheap shuffles do not reach
	planes    = 8  // of bytes. One of lengths follows.
	planeSize = 256
)

type expander struct {
	planes, out, codes, marks reg.Register
	count, at                 reg.GPVirtual
	carry                     reg.Register // 1 if the block before ended in an escape
	// On the stack, a byte for each code: a bit for each byte of its text, and where that starts in its lane's.
	kept, starts operand.Mem
	// Constants.
	order, ones, escape, bitsOfLength, firstHalfSum reg.Register
}

func main() {
	build.TEXT("expandWide", build.NOSPLIT, "func(planes, out *byte, at uint32, codes *byte, count int, marks *uint32) uint32")
	build.Pragma("noescape")
	e := newExpander()

	build.Label("block")
	codes, present := e.loadCodes()
	literal, quarters := e.literals(codes), quartersOf(codes)
	lengths, first := quarters.lookUp(operand.Mem{Base: e.planes, Disp: planes * planeSize}), quarters.lookUp(operand.Mem{Base: e.planes})
	build.VMOVDQU8(e.ones, literal, lengths)
	build.VMOVDQU8_Z(lengths, present, lengths)
	e.place(lengths)
	build.VMOVDQU8(codes, literal, first)

	build.VPERMB(first, e.order, first)
	build.VPERMB(codes, e.order, codes)
	found, quarters := []reg.Register{first}, quartersOf(codes)
	for plane := 1; plane < planes; plane++ {
		found = append(found, quarters.lookUp(operand.Mem{Base: e.planes, Disp: plane * planeSize}))
	}
	e.store(transpose(found, build.VPUNPCKLBW, build.VPUNPCKHBW, build.VPUNPCKLWD, build.VPUNPCKHWD, build.VPUNPCKLDQ, build.VPUNPCKHDQ))

	build.ADDQ(operand.Imm(block), e.codes)
	build.ADDQ(operand.U32(4*block), e.marks)
	build.SUBQ(operand.Imm(block), e.count)
	build.JG(operand.LabelRef("block"))

	build.Store(e.at.As32(), build.ReturnIndex(0))
	build.VZEROUPPER()
	build.RET()
	build.Generate()
}

func newExpander() expander {
	load := func(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }
	e := expander{
		planes: load("planes"), out: load("out"), codes: load("codes"), marks: load("marks"),
		count: build.GP64(), at: build.GP64(), carry: build.GP64(),
		kept: build.AllocLocal(block), starts: build.AllocLocal(block),
	}
	build.Load(build.Param("count"), e.count)
	build.Load(build.Param("at"), e.at.As32())
	build.XORQ(e.carry, e.carry)

	// The transposition stays within lanes, so each pair of codes first moves to the lane it must end in.
	e.order = constant("order", func(i int) int { return i%lane/2*planes + i/lane*2 + i%2 })
	e.ones = constant("ones", func(int) int { return 1 })
	e.escape = constant("escape", func(int) int { return 255 })
	e.bitsOfLength = constant("bitsOfLength", func(i int) int { return 1<<(i%lane) - 1 })
	e.firstHalfSum = constant("firstHalfSum", func(i int) int { return []int{0x80, 7}[i%lane/8] }) // 0x80 picks a zero.
	return e
}

func constant(name string, byteAt func(i int) int) reg.Register {
	data, vector := build.GLOBL(name, build.RODATA|build.NOPTR), build.ZMM()
	for at := 0; at < block; at += 8 {
		var word operand.U64
		for i := range 8 {
			word |= operand.U64(uint8(byteAt(at+i))) << (8 * i)
		}
		build.DATA(at, word)
	}
	build.VMOVDQU8(data, vector)
	return vector
}

// loadCodes reads nothing past the last code.
func (e expander) loadCodes() (codes, present reg.Register) {
	codes, present = build.ZMM(), build.K()
	count, bits := build.GP64(), build.GP64()
	build.MOVQ(operand.U32(block), count)
	build.CMPQ(e.count, count)
	build.CMOVQLT(e.count, count)
	build.MOVQ(operand.I32(-1), bits)
	build.BZHIQ(count, bits, bits)
	build.KMOVQ(bits, present)
	build.VMOVDQU8_Z(operand.Mem{Base: e.codes}, present, codes)
	return codes, present
}

// literals finds the codes that follow an escape, and so stand for themselves.
func (e expander) literals(codes reg.Register) reg.Register {
	mask, escapes, literals, both := build.K(), build.GP64(), build.GP64(), build.GP64()
	build.VPCMPEQB(e.escape, codes, mask)
	build.KMOVQ(mask, escapes)

	build.Comment("The first escape that follows another is none, which decides about those after it")
	build.Label("escapes")
	build.LEAQ(operand.Mem{Base: e.carry, Index: escapes, Scale: 2}, literals)
	build.MOVQ(literals, both)
	build.ANDQ(escapes, both)
	build.JZ(operand.LabelRef("settled"))
	build.BLSIQ(both, both)
	build.XORQ(both, escapes)
	build.JMP(operand.LabelRef("escapes"))

	build.Label("settled")
	build.SHRQ(operand.Imm(block-1), escapes)
	build.MOVQ(escapes, e.carry)
	build.KMOVQ(literals, mask)
	return mask
}

// quarters says which codes to look up in the later quarters of a plane, since a shuffle reaches 64 bytes.
type quarters struct {
	codes reg.Register
	later [3]reg.Register
}

func quartersOf(codes reg.Register) quarters {
	bit6, bit7, both, doubled := build.K(), build.K(), build.K(), build.ZMM()
	build.VPMOVB2M(codes, bit7)
	build.VPSLLW(operand.Imm(1), codes, doubled)
	build.VPMOVB2M(doubled, bit6)
	build.KANDQ(bit6, bit7, both)
	return quarters{codes, [...]reg.Register{bit6, bit7, both}}
}

func (q quarters) lookUp(plane operand.Mem) reg.Register {
	found := build.ZMM()
	build.VPERMB(plane, q.codes, found)
	for i, mask := range q.later {
		build.VPERMB(plane.Offset((i+1)*block), q.codes, mask, found)
	}
	return found
}

// place fills kept and starts.
func (e expander) place(lengths reg.Register) {
	sums, scratch := build.ZMM(), build.ZMM()
	build.VPSHUFB(lengths, e.bitsOfLength, scratch)
	build.VMOVDQU8(scratch, e.kept)
	build.VMOVDQA64(lengths, sums)
	for _, bits := range []uint64{8, 16, 32} {
		build.VPSLLQ(operand.Imm(bits), sums, scratch)
		build.VPADDB(scratch, sums, sums)
	}
	build.VPSHUFB(e.firstHalfSum, sums, scratch)
	build.VPADDB(scratch, sums, sums)
	build.VPSUBB(lengths, sums, sums)
	build.VMOVDQU8(sums, e.starts)
}

// transpose interleaves neighbouring rows, with a low and a high instruction for each doubling of the unit.
func transpose(rows []reg.Register, unpack ...func(...operand.Op)) (columns []reg.Register) {
	if len(rows) == 1 {
		return rows
	}
	for _, half := range unpack[:2] {
		var joined []reg.Register
		for i := 0; i < len(rows); i += 2 {
			joined = append(joined, build.ZMM())
			half(rows[i+1], rows[i], joined[i/2])
		}
		columns = append(columns, transpose(joined, unpack[2:]...)...)
	}
	return columns
}

// store writes the text and the marks of a block whose symbols come eight to a vector.
func (e expander) store(vectors []reg.Register) {
	for i, symbols := range vectors {
		if code := i * block / len(vectors); code%lane == 0 {
			marks, first := build.ZMM(), build.ZMM()
			build.VPMOVZXBD(e.starts.Offset(code), marks)
			build.VPBROADCASTD(e.at.As32(), first)
			build.VPADDD(first, marks, marks)
			build.VMOVDQU32(marks, operand.Mem{Base: e.marks, Disp: 4 * code})
			prefetch.Beyond(operand.Mem{Base: e.out, Index: e.at, Scale: 1})
		}
		kept, length := build.K(), build.GP64()
		build.KMOVQ(e.kept.Offset(8*i), kept)
		build.POPCNTQ(e.kept.Offset(8*i), length)
		build.VPCOMPRESSB(symbols, kept, symbols)
		build.VMOVDQU8(symbols, operand.Mem{Base: e.out, Index: e.at, Scale: 1})
		build.ADDQ(length, e.at)
	}
}
