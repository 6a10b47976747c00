// The NEON twins of the loops in nibbles.go.

#include "textflag.h"
#include "neon_arm64.h"

// TABLE stores 128 plus the 16 signed sums of four values, which are those bytes of V0.
#define TABLE(a, b, c, d) \
	VMOVI  $128, V1.B16; \
	VDUP   V0.B[a], V2.B16; MLA_B16(16, 2, 1); \
	VDUP   V0.B[b], V2.B16; MLA_B16(17, 2, 1); \
	VDUP   V0.B[c], V2.B16; MLA_B16(18, 2, 1); \
	VDUP   V0.B[d], V2.B16; MLA_B16(19, 2, 1); \
	VST1.P [V1.B16], 16(R0)

TEXT ·signTables(SB), NOSPLIT, $0-28
	MOVD tables+0(FP), R0
	MOVD values+8(FP), R1
	MOVD width+16(FP), R2
	MOVW factor+24(FP), R3
	VDUP R3, V20.H8
	MOVD $31, R3
	VDUP R3, V21.H8
	MOVD $-31, R3
	VDUP R3, V22.H8

	// Byte i of each of these is +1 where one bit of i is set, and else -1.
	VMOVQ $0x01FF01FF01FF01FF, $0x01FF01FF01FF01FF, V16
	VMOVQ $0x0101FFFF0101FFFF, $0x0101FFFF0101FFFF, V17
	VMOVQ $0x01010101FFFFFFFF, $0x01010101FFFFFFFF, V18
	VMOVQ $0xFFFFFFFFFFFFFFFF, $0x0101010101010101, V19

loop:
	VLD1.P 16(R1), [V0.H8]
	SQRDMULH_H8(20, 0, 0)
	SMIN_H8(21, 0, 0)
	SMAX_H8(22, 0, 0)
	TABLE(0, 2, 4, 6)
	TABLE(8, 10, 12, 14)
	SUB    $1, R2
	CBNZ   R2, loop
	RET

// LOOK_UP adds the table's entries for the 16 nibbles in V20 to two registers of 16-bit sums.
#define LOOK_UP(table, first, second) \
	VTBL    V20.B16, [table.B16], V20.B16; \
	VUADDW  V20.B8, first.H8, first.H8; \
	VUADDW2 V20.B16, second.H8, second.H8

// ADD_ROWS adds two registers, which each hold a part of the sums of eight rows, to the float32s at R0.
#define ADD_ROWS(a, b) \
	VUXTL   a.H4, V20.S4; \
	VUXTL2  a.H8, V21.S4; \
	VUADDW  b.H4, V20.S4, V20.S4; \
	VUADDW2 b.H8, V21.S4, V21.S4; \
	VLD1    (R0), [V22.S4, V23.S4]; \
	UCVTF_S4(20, 20); FADD_S4(20, 22, 22); \
	UCVTF_S4(21, 21); FADD_S4(21, 23, 23); \
	VST1.P  [V22.S4, V23.S4], 32(R0)

// Of 16 rows, the first eight have the even lanes.
#define ADD_SIXTEEN(a, b, c, d) \
	VUZP1 b.H8, a.H8, V16.H8; VUZP1 d.H8, c.H8, V17.H8; ADD_ROWS(V16, V17); \
	VUZP2 b.H8, a.H8, V16.H8; VUZP2 d.H8, c.H8, V17.H8; ADD_ROWS(V16, V17)

// The two nibbles of a code's byte have sums of their own, so that 256 entries fit 16 bits.
TEXT ·addNibbles(SB), NOSPLIT, $0-48
	MOVD  sums+0(FP), R0
	MOVD  blocks+8(FP), R1
	MOVD  n+16(FP), R2
	MOVD  stride+24(FP), R3
	VMOVI $0x0F, V31.B16

block:
	MOVD tables+32(FP), R4
	MOVD width+40(FP), R5
	MOVD R1, R6
	ZERO4(V0, V1, V2, V3)
	ZERO4(V4, V5, V6, V7)

position:
	VLD1.P 32(R6), [V16.B16, V17.B16]
	VLD1.P 32(R4), [V18.B16, V19.B16]
	VAND   V31.B16, V16.B16, V20.B16; LOOK_UP(V18, V0, V1)
	VAND   V31.B16, V17.B16, V20.B16; LOOK_UP(V19, V2, V3)
	VUSHR  $4, V16.B16, V20.B16; LOOK_UP(V18, V4, V5)
	VUSHR  $4, V17.B16, V20.B16; LOOK_UP(V19, V6, V7)
	SUB    $1, R5
	CBNZ   R5, position

	ADD_SIXTEEN(V0, V1, V2, V3)
	ADD_SIXTEEN(V4, V5, V6, V7)
	ADD  R3, R1
	SUB  $1, R2
	CBNZ R2, block
	RET

TEXT ·weighSums(SB), NOSPLIT, $0-48
	MOVD    sums+0(FP), R0
	MOVD    terms+8(FP), R1
	MOVD    scales+16(FP), R2
	MOVD    errors+24(FP), R3
	MOVD    n+32(FP), R4
	MOVD    weights+40(FP), R5
	VLD4R.P 16(R5), [V16.S4, V17.S4, V18.S4, V19.S4] // Middle, Sum, Term, Error
	VLD2R   (R5), [V20.S4, V21.S4]                   // Bias, Floor

loop:
	VLD1   (R0), [V0.S4]
	VLD1.P 16(R1), [V1.S4]
	VLD1.P 16(R2), [V2.S4]
	VLD1.P 16(R3), [V3.S4]
	FSUB_S4(16, 0, 0)
	FMUL_S4(17, 0, 0)
	VMOV   V20.B16, V4.B16
	VFMLA  V2.S4, V0.S4, V4.S4
	VFMLA  V18.S4, V1.S4, V4.S4
	VFMLS  V19.S4, V3.S4, V4.S4
	FMAX_S4(21, 4, 4)
	VST1.P [V4.S4], 16(R0)
	SUB    $4, R4
	CBNZ   R4, loop
	RET
