//go:build !amd64

package fsstenc

// cpu.AVX2 is false here, so nothing calls these.

func joinValues(_, _ *byte, _ *uint32, _ int) {}

func encodeLanes(_ *uint64, _, _ *byte, _ *int, _ int) {}

func separate(_ *byte, _ int, _ *byte, _ *uint32, _ int) {}
