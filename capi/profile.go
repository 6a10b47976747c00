//go:build profile

package main

import (
	"errors"
	"os"
	"runtime"
	"runtime/pprof"
)

// A library built with this tag records every wait, for benchmarks/locks.py.
func init() {
	registerShort("profile.start", func(*call, none, none) (any, error) {
		runtime.SetMutexProfileFraction(1)
		runtime.SetBlockProfileRate(1)
		return nil, nil
	})
	registerShort("profile.write", func(_ *call, _ none, options struct{ Kind, Path string }) (any, error) {
		file, err := os.Create(options.Path)
		if err != nil {
			return nil, err
		}
		return nil, errors.Join(pprof.Lookup(options.Kind).WriteTo(file, 0), file.Close())
	})
}
