// NEON instructions that Go's assembler lacks. Operands are register numbers, in Go's order: the result comes last.
// `go tool objdump` shows what each word decodes to.

#define OP2(code, n, d) WORD $((code) | (n)<<5 | (d))
#define OP3(code, m, n, d) WORD $((code) | (m)<<16 | (n)<<5 | (d))

// On four float32s.
#define FADD_S4(m, n, d) OP3(0x4E20D400, m, n, d)
#define FSUB_S4(m, n, d) OP3(0x4EA0D400, m, n, d) // n - m
#define FMUL_S4(m, n, d) OP3(0x6E20DC00, m, n, d)
#define FMAX_S4(m, n, d) OP3(0x4E20F400, m, n, d) // A NaN stays.
#define FADDP_S4(m, n, d) OP3(0x6E20D400, m, n, d) // the sums of neighbours
#define FCMGT_S4(m, n, d) OP3(0x6EA0E400, m, n, d) // n > m
#define FCMGE_S4(m, n, d) OP3(0x6E20E400, m, n, d) // n >= m
#define FMLA_S4(m, n, d) OP3(0x4E20CC00, m, n, d) // d + n*m
#define FMLS_S4_LANE(m, lane, n, d) OP3(0x4F805000 | ((lane)&1)<<21 | ((lane)>>1)<<11, m, n, d) // d - n*m[lane]

// On two float64s.
#define FADD_D2(m, n, d) OP3(0x4E60D400, m, n, d)
#define FSUB_D2(m, n, d) OP3(0x4EE0D400, m, n, d)
#define FADDP_D2(m, n, d) OP3(0x6E60D400, m, n, d)
#define FMLA_D2(m, n, d) OP3(0x4E60CC00, m, n, d)

// Conversions to and from four float32s. Here and below, a name with a 2 reads the upper halves of its registers.
#define FCVTL(n, d) OP2(0x0E217800, n, d) // from float16s
#define FCVTL2(n, d) OP2(0x4E217800, n, d)
#define SHLL(n, d) OP2(0x2E613800, n, d) // from bfloat16s
#define SHLL2(n, d) OP2(0x6E613800, n, d)
#define UCVTF_S4(n, d) OP2(0x6E21D800, n, d) // from uint32s
#define FCVTNS_S4(n, d) OP2(0x4E21A800, n, d) // to the nearest int32s

// On bytes.
#define UABD_B16(m, n, d) OP3(0x6E207400, m, n, d) // |n - m|
#define MLA_B16(m, n, d) OP3(0x4E209400, m, n, d) // d + n*m
#define UMULL_B8(m, n, d) OP3(0x2E20C000, m, n, d) // n*m, in 16 bits
#define UMULL2_B16(m, n, d) OP3(0x6E20C000, m, n, d)
#define UADDLP_B16(n, d) OP2(0x6E202800, n, d) // the sums of neighbours, in 16 bits

// On 16-bit integers.
#define SMIN_H8(m, n, d) OP3(0x4E606C00, m, n, d)
#define SMAX_H8(m, n, d) OP3(0x4E606400, m, n, d)
#define SQRDMULH_H8(m, n, d) OP3(0x6E60B400, m, n, d) // (n*m + 1<<14) >> 15
#define SMLAL_H4(m, n, d) OP3(0x0E608000, m, n, d) // d + n*m, in 32 bits
#define SMLAL2_H8(m, n, d) OP3(0x4E608000, m, n, d)
#define UADALP_H8(n, d) OP2(0x6E606800, n, d) // d + the sums of neighbours, in 32 bits

// On four int32s.
#define SADDLV_S4(n, d) OP2(0x4EB03800, n, d) // their sum, in 64 bits

#define ZERO(v) VEOR v.B16, v.B16, v.B16
#define ZERO4(a, b, c, d) ZERO(a); ZERO(b); ZERO(c); ZERO(d)
