package main

/*
// With this in CGO_CFLAGS, libzstd checks that each Huffman stream ends where it should, as the Go coder does.
#ifdef HUF_DISABLE_FAST_DECODE
#define ZSTD_CHECKS_STREAMS 1
#else
#define ZSTD_CHECKS_STREAMS 0
#endif
*/
import "C"

import (
	"github.com/DataDog/zstd"

	"lance_go/engine/host"
)

// This library needs a C compiler anyway, so it can have the reference coder, which is faster than the one in Go.
func init() {
	if C.ZSTD_CHECKS_STREAMS == 1 {
		host.UseZstd(func() host.ZstdCoder { return zstd.NewCtx() })
	}
}
