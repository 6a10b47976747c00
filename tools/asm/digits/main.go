// Command digits generates the AVX2 kernels that turn numbers into decimal digits and back, one number a turn.
package main

//go:generate go run . -pkg runes -out ../../../engine/internal/kernel/runes/digits_amd64.s -stubs ../../../engine/internal/kernel/runes/digits_amd64.go

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These are those of package runes.
const (
	slotBytes = 64
	notShort  = 0x7F
	ones      = 0x0101_0101_0101_0101
)

func main() {
	spell()
	read()
	build.Generate()
}

func load(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

func word(bits uint64) reg.GPVirtual {
	out := build.GP64()
	build.MOVQ(operand.U64(bits), out)
	return out
}

func spread(bits uint64) reg.VecVirtual {
	wide := build.YMM()
	build.VMOVQ(word(bits), wide.AsX())
	build.VPBROADCASTQ(wide.AsX(), wide)
	return wide
}

// spell splits a number into words of 8 digits, and then halves all the words at once, three times.
func spell() {
	build.TEXT("spellDigits", build.NOSPLIT, "func(slots *byte, extents *uint8, numbers *uint64, count int)")
	build.Pragma("noescape")
	slots, extents, numbers, count := load("slots"), load("extents"), load("numbers"), load("count")
	const eachWord, eachHalf = 0x0001_0001_0001_0001, 0x0000_0001_0000_0001
	// A product with one of these, shifted down, is a quotient by 10^8, 10^4, 100 or 10.
	inverse := word(0xABCC77118461CEFD)
	by1e4, by100, by10 := spread(0xD1B71759), spread(5243*eachHalf), spread(6554*eachWord)
	tenThousand, hundred, ten := spread(10000), spread(100*eachHalf), spread(10*eachWord)
	zero, zeroDigits := spread(0), spread('0'*ones)
	// divide leaves the last 8 digits, and returns those before them.
	divide := func(n reg.GPVirtual) reg.GPVirtual {
		quotient, product := build.GP64(), build.GP64()
		build.MOVQ(n, reg.RDX)
		build.MULXQ(inverse, product, quotient)
		build.SHRQ(operand.Imm(26), quotient)
		build.IMUL3Q(operand.U32(1e8), quotient, product)
		build.SUBQ(product, n)
		return quotient
	}

	build.Label("number")
	low, all, front, quotient, product := build.GP64(), build.YMM(), build.YMM(), build.YMM(), build.YMM()
	build.MOVQ(operand.Mem{Base: numbers}, low)
	middle := divide(low)
	build.VMOVQ(divide(middle), front.AsX())
	build.VPSLLDQ(operand.Imm(8), front.AsX(), front.AsX())
	build.VMOVQ(middle, all.AsX())
	build.VPINSRQ(operand.Imm(1), low, all.AsX(), all.AsX())
	build.VINSERTI128(operand.Imm(1), all.AsX(), front, all)
	halve := func(multiply, shiftLeft func(...operand.Op), divisor reg.VecVirtual, bits uint64) {
		multiply(divisor, quotient, product)
		build.VPSUBD(product, all, all)
		shiftLeft(operand.Imm(bits), all, all)
		build.VPOR(quotient, all, all)
	}
	build.VPMULUDQ(by1e4, all, quotient)
	build.VPSRLQ(operand.Imm(45), quotient, quotient)
	halve(build.VPMULUDQ, build.VPSLLQ, tenThousand, 32)
	build.VPMULHUW(by100, all, quotient)
	build.VPSRLW(operand.Imm(3), quotient, quotient)
	halve(build.VPMULLW, build.VPSLLD, hundred, 16)
	build.VPMULHUW(by10, all, quotient)
	halve(build.VPMULLW, build.VPSLLW, ten, 8)

	bits, first := build.GP32(), build.GP32()
	build.VPCMPGTB(zero, all, product)
	build.VPMOVMSKB(product, bits)
	build.VPOR(zeroDigits, all, all)
	build.VMOVDQU(all, operand.Mem{Base: slots})
	build.TZCNTL(bits, first)
	build.LZCNTL(bits, bits)
	build.MOVB(first.As8(), operand.Mem{Base: extents})
	build.MOVB(bits.As8(), operand.Mem{Base: extents, Disp: 1})
	build.ADDQ(operand.Imm(slotBytes), slots)
	build.ADDQ(operand.Imm(2), extents)
	build.ADDQ(operand.Imm(8), numbers)
	build.DECQ(count)
	build.JNZ(operand.LabelRef("number"))
	build.VZEROUPPER()
	build.RET()
}

// read shuffles a text's digits to the end of a vector, without its point, and then adds up neighbours.
func read() {
	build.TEXT("readNumbers", build.NOSPLIT,
		"func(numbers *uint64, forms *uint8, text *byte, starts *uint32, count int)")
	build.Pragma("noescape")
	numbers, forms, text, starts, count := load("numbers"), load("forms"), load("text"), load("starts"), load("count")
	points, zeroDigits, nines := spread('.'*ones).AsX(), spread('0'*ones).AsX(), spread(9*ones).AsX()
	tens, hundreds := spread(0x010A_010A_010A_010A).AsX(), spread(0x0001_0064_0001_0064).AsX()
	tenThousands, fromEnd := spread(0x0001_2710_0001_2710).AsX(), spread(0xF7F6F5F4F3F2F1F0).AsX()
	build.VPINSRQ(operand.Imm(1), word(0xFFFEFDFCFBFAF9F8), fromEnd, fromEnd)
	inEachByte := func(value reg.GPVirtual) reg.VecVirtual {
		out := build.XMM()
		build.VMOVQ(value, out)
		build.VPBROADCASTB(out, out)
		return out
	}

	build.Label("text")
	start, size, negative, point, places := build.GP64(), build.GP64(), build.GP64(), build.GP64(), build.GP64()
	digits, other := build.XMM(), build.XMM()
	build.MOVL(operand.Mem{Base: starts}, start.As32())
	build.MOVL(operand.Mem{Base: starts, Disp: 4}, size.As32())
	build.XORL(negative.As32(), negative.As32())
	build.CMPB(operand.Mem{Base: text, Index: start, Scale: 1}, operand.Imm('-'))
	build.SETEQ(negative.As8())
	build.ADDQ(negative, start)
	build.SUBQ(start, size)
	build.LEAQ(operand.Mem{Base: size, Disp: -1}, places)
	build.CMPQ(places, operand.Imm(16))
	build.JAE(operand.LabelRef("other"))
	build.VMOVDQU(operand.Mem{Base: text, Index: start, Scale: 1}, digits)
	build.VPCMPEQB(points, digits, other)
	build.VPMOVMSKB(other, point.As32())
	// A point that comes last is left among the digits, and so refused. Without a point, the end stands for it.
	build.BZHIQ(places, point, point)
	build.BTSQ(size, point)
	build.TZCNTQ(point, point)
	build.CMPQ(point, size)
	build.SBBQ(operand.Imm(0), size)
	build.MOVQ(size, places)
	build.SUBQ(point, places)

	picks := inEachByte(size)
	build.VPADDB(fromEnd, picks, picks)
	build.DECQ(point)
	build.VPCMPGTB(inEachByte(point), picks, other)
	build.VPSUBB(other, picks, picks)
	build.VPSUBB(zeroDigits, digits, digits)
	build.VPSHUFB(picks, digits, digits)
	build.VPSUBUSB(nines, digits, other)
	build.VPTEST(other, other)
	build.JNZ(operand.LabelRef("other"))
	build.VPMADDUBSW(tens, digits, digits)
	build.VPMADDWD(hundreds, digits, digits)
	build.VPACKUSDW(digits, digits, digits)
	build.VPMADDWD(tenThousands, digits, digits)
	build.VMOVQ(digits, start)
	build.MOVL(start.As32(), size.As32())
	build.SHRQ(operand.Imm(32), start)
	build.IMUL3Q(operand.U32(1e8), size, size)
	build.ADDQ(start, size)
	build.MOVQ(size, operand.Mem{Base: numbers})
	build.SHLQ(operand.Imm(7), negative)
	build.ORQ(negative, places)
	build.MOVB(places.As8(), operand.Mem{Base: forms})

	build.Label("next")
	build.ADDQ(operand.Imm(8), numbers)
	build.INCQ(forms)
	build.ADDQ(operand.Imm(4), starts)
	build.DECQ(count)
	build.JNZ(operand.LabelRef("text"))
	build.VZEROUPPER()
	build.RET()

	build.Label("other")
	build.MOVB(operand.Imm(notShort), operand.Mem{Base: forms})
	build.JMP(operand.LabelRef("next"))
}
