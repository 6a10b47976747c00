// Package rowid says which row is which: addresses, deletion vectors, stable ids and row versions.
package rowid

import (
	"math"

	"lance_go/engine/internal/kernel/radix"
)

// MaxRows is the most rows that a fragment can hold.
const MaxRows = math.MaxUint32

// Address is the place of a row. Without stable ids it is also the row's id.
func Address(fragment, offset uint32) uint64 { return uint64(fragment)<<32 | uint64(offset) }

// Split is the inverse of Address.
func Split(address uint64) (fragment, offset uint32) { return uint32(address >> 32), uint32(address) }

// Count fills dst with first, first+1, and so on.
func Count[T uint32 | uint64](dst []T, first T) { radix.Count(dst, first) }

// PickAddresses fills dst with the address of each offset.
func PickAddresses(dst []uint64, fragment uint32, offsets []uint32) {
	dst = dst[:len(offsets)]
	for i, offset := range offsets {
		dst[i] = Address(fragment, offset)
	}
}
