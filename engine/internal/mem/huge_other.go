//go:build !linux

package mem

import "time"

func askForHugePages([]byte)     {}
func askForSmallPages([]byte)    {}
func touch([]byte) time.Duration { return 0 }
