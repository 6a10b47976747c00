// The NEON twins of the loops in floats.go, nearest.go and table.go. A count of values is a multiple of 8, and not 0.

#include "textflag.h"
#include "neon_arm64.h"

TEXT ·subtract(SB), NOSPLIT, $0-36
	MOVD  out+0(FP), R0
	MOVD  values+8(FP), R1
	MOVD  others+16(FP), R2
	MOVD  n+24(FP), R3
	FMOVS weight+32(FP), F4

loop:
	VLD1.P 32(R1), [V0.S4, V1.S4]
	VLD1.P 32(R2), [V2.S4, V3.S4]
	FMLS_S4_LANE(4, 0, 2, 0)
	FMLS_S4_LANE(4, 0, 3, 1)
	VST1.P [V0.S4, V1.S4], 32(R0)
	SUB    $8, R3
	CBNZ   R3, loop
	RET

TEXT ·multiply(SB), NOSPLIT, $0-24
	MOVD values+0(FP), R0
	MOVD factors+8(FP), R1
	MOVD n+16(FP), R2

loop:
	VLD1   (R0), [V0.S4, V1.S4]
	VLD1.P 32(R1), [V2.S4, V3.S4]
	FMUL_S4(2, 0, 0)
	FMUL_S4(3, 1, 1)
	VST1.P [V0.S4, V1.S4], 32(R0)
	SUB    $8, R2
	CBNZ   R2, loop
	RET

TEXT ·roundToShorts(SB), NOSPLIT, $0-36
	MOVD  out+0(FP), R0
	MOVD  values+8(FP), R1
	MOVD  n+16(FP), R2
	FMOVS scale+24(FP), F2
	VDUP  V2.S[0], V2.S4
	ZERO(V3)

loop:
	VLD1.P 32(R1), [V0.S4, V1.S4]
	FMUL_S4(2, 0, 0); FCVTNS_S4(0, 0)
	FMUL_S4(2, 1, 1); FCVTNS_S4(1, 1)
	VADD   V0.S4, V3.S4, V3.S4
	VADD   V1.S4, V3.S4, V3.S4
	VUZP1  V1.H8, V0.H8, V0.H8
	VST1.P [V0.H8], 16(R0)
	SUB    $8, R2
	CBNZ   R2, loop
	VADDV  V3.S4, V3
	VMOV   V3.S[0], R3
	MOVW   R3, ret+32(FP)
	RET

// Three times over, the sums of neighbours go to the first half and their differences to the second. That transforms
// eight values, and leaves them in order.
#define NEIGHBOURS VUZP1 V1.S4, V0.S4, V2.S4; VUZP2 V1.S4, V0.S4, V3.S4; FADD_S4(3, 2, 0); FSUB_S4(3, 2, 1)

TEXT ·hadamardOfEights(SB), NOSPLIT, $0-16
	MOVD values+0(FP), R0
	MOVD n+8(FP), R1

loop:
	VLD1   (R0), [V0.S4, V1.S4]
	NEIGHBOURS
	NEIGHBOURS
	NEIGHBOURS
	VST1.P [V0.S4, V1.S4], 32(R0)
	SUB    $8, R1
	CBNZ   R1, loop
	RET

TEXT ·butterflies(SB), NOSPLIT, $0-24
	MOVD values+0(FP), R0
	MOVD blocks+8(FP), R1
	MOVD half+16(FP), R2

block:
	ADD  R2<<2, R0, R3
	MOVD R2, R4

loop:
	VLD1   (R0), [V0.S4, V1.S4]
	VLD1   (R3), [V2.S4, V3.S4]
	FADD_S4(2, 0, 4); FADD_S4(3, 1, 5)
	FSUB_S4(2, 0, 6); FSUB_S4(3, 1, 7)
	VST1.P [V4.S4, V5.S4], 32(R0)
	VST1.P [V6.S4, V7.S4], 32(R3)
	SUB    $8, R4
	CBNZ   R4, loop
	MOVD   R3, R0
	SUB    $1, R1
	CBNZ   R1, block
	RET

// skipAbove counts the values in the first whole eights that have none within the limit. Its n is any from 8 up.
TEXT ·skipAbove(SB), NOSPLIT, $0-32
	MOVD  values+0(FP), R0
	MOVD  n+8(FP), R1
	FMOVS limit+16(FP), F2
	VDUP  V2.S[0], V2.S4
	AND   $~7, R1
	MOVD  ZR, R2

loop:
	VLD1.P 32(R0), [V0.S4, V1.S4]
	FCMGE_S4(0, 2, 0)
	FCMGE_S4(1, 2, 1)
	VORR   V1.B16, V0.B16, V0.B16
	VUZP1  V0.H8, V0.H8, V0.H8
	FMOVD  F0, R3
	CBNZ   R3, done
	ADD    $8, R2
	CMP    R1, R2
	BLT    loop

done:
	MOVD R2, ret+24(FP)
	RET

TEXT ·prefetch(SB), NOSPLIT, $0-8
	MOVD values+0(FP), R0
	PRFM (R0), PLDL1KEEP
	PRFM 64(R0), PLDL1KEEP
	PRFM 128(R0), PLDL1KEEP
	RET

// Each of a group's centroids has four registers of scores, which have a lane for each point. V28 has a lane for each
// centroid: first its starting score, then its value in each dimension, and last its id.
#define START(lane, a, b, c, d) \
	VDUP V28.S[lane], a.S4; VDUP V28.S[lane], b.S4; VDUP V28.S[lane], c.S4; VDUP V28.S[lane], d.S4

#define WEIGH(lane, a, b, c, d) \
	FMLS_S4_LANE(28, lane, 24, a); FMLS_S4_LANE(28, lane, 25, b); \
	FMLS_S4_LANE(28, lane, 26, c); FMLS_S4_LANE(28, lane, 27, d)

// KEEP takes a score, and the id in V30, in the lanes of V29.
#define KEEP(score, best, id) VBIT V29.B16, score.B16, best.B16; VBIT V29.B16, V30.B16, id.B16

#define KEEP_LOWER(lane, a, b, c, d, va, vb, vc, vd) \
	VDUP V28.S[lane], V30.S4; \
	FCMGT_S4(a, 16, 29); KEEP(va, V16, V20); \
	FCMGT_S4(b, 17, 29); KEEP(vb, V17, V21); \
	FCMGT_S4(c, 18, 29); KEEP(vc, V18, V22); \
	FCMGT_S4(d, 19, 29); KEEP(vd, V19, V23)

TEXT ·nearestInTile(SB), NOSPLIT, $0-48
	MOVD ids+0(FP), R0
	MOVD scores+8(FP), R1
	MOVD packed+32(FP), R4
	MOVD groups+40(FP), R5
	VLD1 (R1), [V16.S4, V17.S4, V18.S4, V19.S4]
	ZERO4(V20, V21, V22, V23)

group:
	MOVD   tile+16(FP), R2
	MOVD   dim+24(FP), R3
	VLD1.P 16(R4), [V28.S4]
	START(0, V0, V1, V2, V3)
	START(1, V4, V5, V6, V7)
	START(2, V8, V9, V10, V11)
	START(3, V12, V13, V14, V15)

dimension:
	VLD1.P 64(R2), [V24.S4, V25.S4, V26.S4, V27.S4]
	VLD1.P 16(R4), [V28.S4]
	WEIGH(0, 0, 1, 2, 3)
	WEIGH(1, 4, 5, 6, 7)
	WEIGH(2, 8, 9, 10, 11)
	WEIGH(3, 12, 13, 14, 15)
	SUB    $1, R3
	CBNZ   R3, dimension

	VLD1.P 16(R4), [V28.S4]
	KEEP_LOWER(0, 0, 1, 2, 3, V0, V1, V2, V3)
	KEEP_LOWER(1, 4, 5, 6, 7, V4, V5, V6, V7)
	KEEP_LOWER(2, 8, 9, 10, 11, V8, V9, V10, V11)
	KEEP_LOWER(3, 12, 13, 14, 15, V12, V13, V14, V15)
	SUB    $1, R5
	CBNZ   R5, group
	VST1   [V16.S4, V17.S4, V18.S4, V19.S4], (R1)
	VST1   [V20.S4, V21.S4, V22.S4, V23.S4], (R0)
	RET

// fillTable computes its 256 sums 32 at a time.
TEXT ·fillTable(SB), NOSPLIT, $0-32
	MOVD table+0(FP), R0
	MOVD columns+24(FP), R3
	MOVD $8, R4

part:
	MOVD weights+8(FP), R1
	MOVD dim+16(FP), R2
	MOVD R3, R5
	ZERO4(V0, V1, V2, V3)
	ZERO4(V4, V5, V6, V7)

dimension:
	VLD1R.P 4(R1), [V24.S4]
	VLD1.P  64(R5), [V16.S4, V17.S4, V18.S4, V19.S4]
	VLD1    (R5), [V20.S4, V21.S4, V22.S4, V23.S4]
	FMLA_S4(24, 16, 0); FMLA_S4(24, 17, 1); FMLA_S4(24, 18, 2); FMLA_S4(24, 19, 3)
	FMLA_S4(24, 20, 4); FMLA_S4(24, 21, 5); FMLA_S4(24, 22, 6); FMLA_S4(24, 23, 7)
	ADD     $(1024-64), R5
	SUB     $1, R2
	CBNZ    R2, dimension

	VST1.P [V0.S4, V1.S4, V2.S4, V3.S4], 64(R0)
	VST1.P [V4.S4, V5.S4, V6.S4, V7.S4], 64(R0)
	ADD    $128, R3
	SUB    $1, R4
	CBNZ   R4, part
	RET
