// Package cpu chooses between the assembly kernels and their Go twins.
package cpu

import (
	"os"

	"golang.org/x/sys/cpu"
)

// AVX2 says whether kernels run their assembly, which may use AVX2, BMI1, BMI2, FMA and POPCNT.
// Only tests change it, and only while nothing else runs.
var AVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasFMA && cpu.X86.HasPOPCNT &&
	os.Getenv("LANCE_GO_NO_ASSEMBLY") == ""

// AVX512 says whether the kernels that have a wider form run it. It may use F, BW, VL, VBMI and VBMI2.
// Earlier CPUs, which lack the last two, slow their clocks for wide vectors.
var AVX512 = AVX2 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512VBMI &&
	cpu.X86.HasAVX512VBMI2
