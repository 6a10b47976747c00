// The NEON kernels that measure one query against many rows. Their Go twins are Query.twin and Levels.Multiply.

#include "textflag.h"
#include "neon_arm64.h"

// Every kernel is a rowKernel, whose values have 1<<shift bytes. Between BEGIN_ROW and END_ROW, it uses up the row at R8,
// the query at R9 and the count in R10, and leaves its measure in F0. V0 to V7 start as zeros.
#define BEGIN_ROW(shift) \
	MOVD  out+0(FP), R0; \
	MOVD  n+8(FP), R1; \
	MOVD  query+16(FP), R2; \
	MOVD  dim+24(FP), R3; \
	MOVD  rows+32(FP), R4; \
	MOVD  picks+40(FP), R5; \
	FMOVS scale+48(FP), F30; \
	FMOVS bias+52(FP), F31; \
	LSL   $shift, R3, R6; \
	MOVD  R4, R8; \
row: \
	CBZ     R5, measure; \
	MOVWU.P 4(R5), R11; \
	MADD    R6, R4, R11, R8; \
measure: \
	MOVD R2, R9; \
	MOVD R3, R10; \
	ZERO4(V0, V1, V2, V3); \
	ZERO4(V4, V5, V6, V7)

#define RESCALE FMADDS F30, F31, F0, F0

#define END_ROW \
	FMOVS.P F0, 4(R0); \
	SUB     $1, R1; \
	CBNZ    R1, row; \
	RET

// What lies between these runs for as long as R10 has a step left.
#define WHILE_AT_LEAST(step, loop, done) \
	CMP $step, R10; \
	BLT done; \
loop:

#define END_WHILE(step, loop, done) \
	SUB $step, R10; \
	CMP $step, R10; \
	BGE loop; \
done:

// Each element has three loaders, which widen stored values into V16 and on: four vectors, one vector, or one value
// followed by zeros.

#define FOUR_VECTORS VLD1.P 64(R8), [V16.S4, V17.S4, V18.S4, V19.S4]
#define ONE_VECTOR FMOVQ.P 16(R8), F16
#define ONE_FLOAT32 FMOVS.P 4(R8), F16
#define ONE_FLOAT64 FMOVD.P 8(R8), F16

#define MANY_FLOAT16 VLD1.P 32(R8), [V24.H8, V25.H8]; FCVTL(24, 16); FCVTL2(24, 17); FCVTL(25, 18); FCVTL2(25, 19)
#define SOME_FLOAT16 FMOVD.P 8(R8), F24; FCVTL(24, 16)
#define ONE_FLOAT16 MOVHU.P 2(R8), R11; FMOVD R11, F24; FCVTL(24, 16)

#define MANY_BFLOAT16 VLD1.P 32(R8), [V24.H8, V25.H8]; SHLL(24, 16); SHLL2(24, 17); SHLL(25, 18); SHLL2(25, 19)
#define SOME_BFLOAT16 FMOVD.P 8(R8), F24; SHLL(24, 16)
#define ONE_BFLOAT16 MOVHU.P 2(R8), R11; FMOVD R11, F24; SHLL(24, 16)

#define MANY_UINT8 \
	VLD1.P 16(R8), [V24.B16]; \
	VUXTL2 V24.B16, V25.H8; \
	VUXTL  V24.B8, V24.H8; \
	VUXTL  V24.H4, V16.S4; UCVTF_S4(16, 16); \
	VUXTL2 V24.H8, V17.S4; UCVTF_S4(17, 17); \
	VUXTL  V25.H4, V18.S4; UCVTF_S4(18, 18); \
	VUXTL2 V25.H8, V19.S4; UCVTF_S4(19, 19)
#define SOME_UINT8 FMOVS.P 4(R8), F24; VUXTL V24.B8, V24.H8; VUXTL V24.H4, V16.S4; UCVTF_S4(16, 16)
#define ONE_UINT8 MOVBU.P 1(R8), R11; UCVTFWS R11, F16

// Each metric adds one vector of the query and one of the row to a sum, and the cosine also to a sum of squares.
#define L2_S4(wanted, stored, sum, square) FSUB_S4(wanted, stored, stored); FMLA_S4(stored, stored, sum)
#define L2_D2(wanted, stored, sum, square) FSUB_D2(wanted, stored, stored); FMLA_D2(stored, stored, sum)
#define DOT_S4(wanted, stored, sum, square) FMLA_S4(wanted, stored, sum)
#define DOT_D2(wanted, stored, sum, square) FMLA_D2(wanted, stored, sum)
#define COSINE_S4(wanted, stored, sum, square) FMLA_S4(wanted, stored, sum); FMLA_S4(stored, stored, square)
#define COSINE_D2(wanted, stored, sum, square) FMLA_D2(wanted, stored, sum); FMLA_D2(stored, stored, square)

// SUM_ROW leaves the sums in V0 to V3, and the squares in V4 to V7.
#define SUM_ROW(metric, manyLanes, lanes, many, some, one, oneWanted) \
	WHILE_AT_LEAST(manyLanes, wide, wideDone); \
	many; \
	VLD1.P 64(R9), [V20.S4, V21.S4, V22.S4, V23.S4]; \
	metric(20, 16, 0, 4); \
	metric(21, 17, 1, 5); \
	metric(22, 18, 2, 6); \
	metric(23, 19, 3, 7); \
	END_WHILE(manyLanes, wide, wideDone); \
	WHILE_AT_LEAST(lanes, narrow, narrowDone); \
	some; \
	FMOVQ.P 16(R9), F20; \
	metric(20, 16, 0, 4); \
	END_WHILE(lanes, narrow, narrowDone); \
	WHILE_AT_LEAST(1, tail, tailDone); \
	one; \
	oneWanted; \
	metric(20, 16, 1, 5); \
	END_WHILE(1, tail, tailDone)

// These add up every lane of four registers into the first.
#define TOTAL_S4(a, b, c, d) FADD_S4(c, a, a); FADD_S4(d, b, b); FADD_S4(b, a, a); FADDP_S4(a, a, a); FADDP_S4(a, a, a)
#define TOTAL_D2(a, b, c, d) FADD_D2(c, a, a); FADD_D2(d, b, b); FADD_D2(b, a, a); FADDP_D2(a, a, a)

#define ONE_WANTED_FLOAT32 FMOVS.P 4(R9), F20
#define ONE_WANTED_FLOAT64 FMOVD.P 8(R9), F20

#define SINGLES(metric, shift, many, some, one) \
	BEGIN_ROW(shift); \
	SUM_ROW(metric, 16, 4, many, some, one, ONE_WANTED_FLOAT32); \
	TOTAL_S4(0, 1, 2, 3)

#define DOUBLES(metric) \
	BEGIN_ROW(3); \
	SUM_ROW(metric, 8, 2, FOUR_VECTORS, ONE_VECTOR, ONE_FLOAT64, ONE_WANTED_FLOAT64); \
	TOTAL_D2(0, 1, 2, 3)

// root/square is 1/root, but NaN for a length of zero or infinity.
#define DIVIDE_SINGLE TOTAL_S4(4, 5, 6, 7); FSQRTS F4, F5; FDIVS F4, F5; FMULS F5, F0
#define DIVIDE_DOUBLE TOTAL_D2(4, 5, 6, 7); FSQRTD F4, F5; FDIVD F4, F5; FMULD F5, F0

// Rounding must not take a cosine distance below zero. A NaN stays.
#define AT_LEAST_ZERO ZERO(V1); FMAXS F1, F0

TEXT ·l2Float16(SB), NOSPLIT, $0-56
	SINGLES(L2_S4, 1, MANY_FLOAT16, SOME_FLOAT16, ONE_FLOAT16)
	RESCALE
	END_ROW

TEXT ·dotFloat16(SB), NOSPLIT, $0-56
	SINGLES(DOT_S4, 1, MANY_FLOAT16, SOME_FLOAT16, ONE_FLOAT16)
	RESCALE
	END_ROW

TEXT ·cosineFloat16(SB), NOSPLIT, $0-56
	SINGLES(COSINE_S4, 1, MANY_FLOAT16, SOME_FLOAT16, ONE_FLOAT16)
	DIVIDE_SINGLE
	RESCALE
	AT_LEAST_ZERO
	END_ROW

TEXT ·l2BFloat16(SB), NOSPLIT, $0-56
	SINGLES(L2_S4, 1, MANY_BFLOAT16, SOME_BFLOAT16, ONE_BFLOAT16)
	RESCALE
	END_ROW

TEXT ·dotBFloat16(SB), NOSPLIT, $0-56
	SINGLES(DOT_S4, 1, MANY_BFLOAT16, SOME_BFLOAT16, ONE_BFLOAT16)
	RESCALE
	END_ROW

TEXT ·cosineBFloat16(SB), NOSPLIT, $0-56
	SINGLES(COSINE_S4, 1, MANY_BFLOAT16, SOME_BFLOAT16, ONE_BFLOAT16)
	DIVIDE_SINGLE
	RESCALE
	AT_LEAST_ZERO
	END_ROW

TEXT ·l2Float32(SB), NOSPLIT, $0-56
	SINGLES(L2_S4, 2, FOUR_VECTORS, ONE_VECTOR, ONE_FLOAT32)
	RESCALE
	END_ROW

TEXT ·dotFloat32(SB), NOSPLIT, $0-56
	SINGLES(DOT_S4, 2, FOUR_VECTORS, ONE_VECTOR, ONE_FLOAT32)
	RESCALE
	END_ROW

TEXT ·cosineFloat32(SB), NOSPLIT, $0-56
	SINGLES(COSINE_S4, 2, FOUR_VECTORS, ONE_VECTOR, ONE_FLOAT32)
	DIVIDE_SINGLE
	RESCALE
	AT_LEAST_ZERO
	END_ROW

TEXT ·l2Uint8(SB), NOSPLIT, $0-56
	SINGLES(L2_S4, 0, MANY_UINT8, SOME_UINT8, ONE_UINT8)
	RESCALE
	END_ROW

TEXT ·dotUint8(SB), NOSPLIT, $0-56
	SINGLES(DOT_S4, 0, MANY_UINT8, SOME_UINT8, ONE_UINT8)
	RESCALE
	END_ROW

TEXT ·l2Float64(SB), NOSPLIT, $0-56
	DOUBLES(L2_D2)
	FCVTDS F0, F0
	RESCALE
	END_ROW

TEXT ·dotFloat64(SB), NOSPLIT, $0-56
	DOUBLES(DOT_D2)
	FCVTDS F0, F0
	RESCALE
	END_ROW

TEXT ·cosineFloat64(SB), NOSPLIT, $0-56
	DOUBLES(COSINE_D2)
	DIVIDE_DOUBLE
	FCVTDS F0, F0
	RESCALE
	AT_LEAST_ZERO
	END_ROW

// A measure of bytes compares V16 with V17, and adds to V0 and V1 in 32 bits.
#define SQUARED_GAPS \
	UABD_B16(17, 16, 16); \
	UMULL_B8(16, 16, 18); UADALP_H8(18, 0); \
	UMULL2_B16(16, 16, 19); UADALP_H8(19, 1)

#define DIFFERING_BITS \
	VEOR V17.B16, V16.B16, V16.B16; \
	VCNT V16.B16, V16.B16; \
	UADDLP_B16(16, 16); \
	UADALP_H8(16, 0)

#define BYTES(compare) \
	BEGIN_ROW(0); \
	WHILE_AT_LEAST(16, wide, wideDone); \
	FMOVQ.P 16(R8), F16; \
	FMOVQ.P 16(R9), F17; \
	compare; \
	END_WHILE(16, wide, wideDone); \
	WHILE_AT_LEAST(4, narrow, narrowDone); \
	FMOVS.P 4(R8), F16; \
	FMOVS.P 4(R9), F17; \
	compare; \
	END_WHILE(4, narrow, narrowDone); \
	WHILE_AT_LEAST(1, tail, tailDone); \
	MOVBU.P 1(R8), R11; FMOVD R11, F16; \
	MOVBU.P 1(R9), R11; FMOVD R11, F17; \
	compare; \
	END_WHILE(1, tail, tailDone); \
	VADD    V1.S4, V0.S4, V0.S4; \
	VUADDLV V0.S4, V0; \
	FMOVD   F0, R11; \
	UCVTFS  R11, F0; \
	RESCALE; \
	END_ROW

TEXT ·l2Bytes(SB), NOSPLIT, $0-56
	BYTES(SQUARED_GAPS)

TEXT ·hammingBytes(SB), NOSPLIT, $0-56
	BYTES(DIFFERING_BITS)

// These load the low bits of a group's 32 levels, a byte each, into V6 and V7, which start as zeros.
#define NO_LOW_BITS NOP
#define LOW_NIBBLES VLD1.P 16(R8), [V6.B16]; VUSHR $4, V6.B16, V7.B16; VAND V26.B16, V6.B16, V6.B16
#define LOW_BYTES VLD1.P 32(R8), [V6.B16, V7.B16]

// TOP_BITS gives each of eight lanes the value of a top bit, from V29, where its own bit is set.
#define TOP_BITS(bits, places, into) VCMTST places.H8, bits.H8, into.H8; VAND V29.B16, into.B16, into.B16

// Here dim counts a row's bytes. The query's head has the value of a top bit.
#define LEVELS(groupBytes, lowBits) \
	VMOVI $0x0F, V26.B16; \
	VMOVQ $0x0008000400020001, $0x0080004000200010, V27; \
	VSHL  $8, V27.H8, V28.H8; \
	BEGIN_ROW(0); \
	VLD1R (R9), [V29.H8]; \
	ADD   $32, R9; \
	WHILE_AT_LEAST(groupBytes, group, groupDone); \
	VLD1R.P 2(R8), [V4.H8]; \
	VLD1R.P 2(R8), [V5.H8]; \
	lowBits; \
	TOP_BITS(V4, V27, V16); VUADDW V6.B8, V16.H8, V16.H8; \
	TOP_BITS(V4, V28, V17); VUADDW2 V6.B16, V17.H8, V17.H8; \
	TOP_BITS(V5, V27, V18); VUADDW V7.B8, V18.H8, V18.H8; \
	TOP_BITS(V5, V28, V19); VUADDW2 V7.B16, V19.H8, V19.H8; \
	VLD1.P 64(R9), [V20.H8, V21.H8, V22.H8, V23.H8]; \
	SMLAL_H4(20, 16, 0); SMLAL2_H8(20, 16, 1); SMLAL_H4(21, 17, 2); SMLAL2_H8(21, 17, 3); \
	SMLAL_H4(22, 18, 0); SMLAL2_H8(22, 18, 1); SMLAL_H4(23, 19, 2); SMLAL2_H8(23, 19, 3); \
	END_WHILE(groupBytes, group, groupDone); \
	SADDLV_S4(0, 0); SADDLV_S4(1, 1); SADDLV_S4(2, 2); SADDLV_S4(3, 3); \
	VADD   V1, V0; \
	VADD   V3, V2; \
	VADD   V2, V0; \
	FMOVD  F0, R11; \
	SCVTFS R11, F0; \
	RESCALE; \
	END_ROW

TEXT ·dotLevels0(SB), NOSPLIT, $0-56
	LEVELS(4, NO_LOW_BITS)

TEXT ·dotLevels4(SB), NOSPLIT, $0-56
	LEVELS(20, LOW_NIBBLES)

TEXT ·dotLevels8(SB), NOSPLIT, $0-56
	LEVELS(36, LOW_BYTES)
