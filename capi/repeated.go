package main

import (
	"bytes"
	"hash/maphash"
	"sync/atomic"
)

// registerRepeated is registerShort for a handler that is often called with the same options. It decodes those only
// once, and so must not change what they point at.
func registerRepeated[T, O any](name string, handle func(*call, T, O) (any, error)) {
	recent := &recentOptions[O]{seed: maphash.MakeSeed()}
	registerDecoding(name, recent.decode, handle)
	handlers[name].short = true
}

// recentOptions holds decoded options by a hash of their text. A newcomer takes the place of the one before.
type recentOptions[O any] struct {
	seed   maphash.Seed
	places [64]atomic.Pointer[decodedOptions[O]]
}

type decodedOptions[O any] struct {
	text    []byte
	options O
}

const longestRecentOptions = 2 << 10

func (r *recentOptions[O]) decode(text []byte) (*O, error) {
	if len(text) > longestRecentOptions {
		return decodeNew[O](text)
	}
	place := &r.places[maphash.Bytes(r.seed, text)%uint64(len(r.places))]
	if known := place.Load(); known != nil && bytes.Equal(known.text, text) {
		return &known.options, nil
	}
	made := &decodedOptions[O]{text: bytes.Clone(text)}
	if err := decode(text, &made.options); err != nil {
		return nil, err
	}
	place.Store(made)
	return &made.options, nil
}
