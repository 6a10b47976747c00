// Package cpu chooses between the assembly kernels and their Go twins.
package cpu

import (
	"os"
	"runtime"

	"golang.org/x/sys/cpu"
)

var allowed = os.Getenv("LANCE_GO_NO_ASSEMBLY") == ""

// AVX2 says whether kernels run their x86 assembly, which may use AVX2, BMI1, BMI2, F16C, FMA, LZCNT and POPCNT.
// Only tests change these variables, and only while nothing else runs.
var AVX2 = allowed && cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasF16C && cpu.X86.HasFMA &&
	cpu.X86.HasPOPCNT

// NEON says whether kernels run their arm64 assembly, which uses only what every such CPU has.
var NEON = allowed && runtime.GOARCH == "arm64"

// SIMD is for the kernels that have assembly for both.
var SIMD = AVX2 || NEON

// AVX512 says whether the kernels that have a wider form run it. It may use F, BW, VL, VNNI, VBMI and VBMI2.
// Earlier CPUs, which lack the last two, slow their clocks for wide vectors.
var AVX512 = AVX2 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512VBMI &&
	cpu.X86.HasAVX512VBMI2 && cpu.X86.HasAVX512VNNI
