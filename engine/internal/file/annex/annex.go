// Package annex is the buffer in which our files say more than the format asks. Other readers pass over it.
//
// It lies between global buffer 0 and the metadata of the columns, so that it comes with them. It is not listed as a
// global buffer, since Lance copies no pages out of a file that has several.
//
//	u32 CRC-32C of the rest | u32 version | "lance_go" | u64 its own position | sections
//	section = u32 kind | u32 size | bytes
//
// A reader passes over a later version, and over sections of a kind that it does not know. A section is small,
// and points to whatever is large.
package annex

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"lance_go/engine/internal/errs"
)

const (
	version    = 1
	magic      = "lance_go"
	headerSize = 24
)

// Alignment divides its position.
const Alignment = 64

// Kind names a section.
type Kind uint32

// The sections of the packages zones and checksum.
const (
	Zones     Kind = 1
	Checksums Kind = 2
)

// ErrDamaged is the error for an annex that is not as it was written.
var ErrDamaged = errs.Corrupt.Errorf("its annex does not match its checksum")

// Sum is the CRC-32C of some bytes.
func Sum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// Annex is the sections. The zero value has none.
type Annex []byte

// With adds a section.
func (a Annex) With(kind Kind, section []byte) Annex {
	a = binary.LittleEndian.AppendUint32(a, uint32(kind))
	return append(binary.LittleEndian.AppendUint32(a, uint32(len(section))), section...)
}

// Section returns nil if there is none of the kind.
func (a Annex) Section(kind Kind) []byte {
	for len(a) >= 8 {
		size := int(binary.LittleEndian.Uint32(a[4:]))
		if size > len(a)-8 {
			break
		}
		if Kind(binary.LittleEndian.Uint32(a)) == kind {
			return a[8:][:size]
		}
		a = a[8+size:]
	}
	return nil
}

// Stored returns the buffer that is to lie at a position of its file.
func (a Annex) Stored(position uint64) []byte {
	stored := binary.LittleEndian.AppendUint32(make([]byte, 4, headerSize+len(a)), version)
	stored = append(binary.LittleEndian.AppendUint64(append(stored, magic...), position), a...)
	binary.LittleEndian.PutUint32(stored, Sum(stored[4:]))
	return stored
}

// Occurs reports whether an annex starts among some bytes, which lie at a position of their file.
func Occurs(data []byte, position uint64) bool {
	mark := append(binary.LittleEndian.AppendUint32(nil, version), magic...)
	for at := 0; ; at++ {
		found := bytes.Index(data[at:], mark)
		at += found
		if found < 0 || at+len(mark)+8 > len(data) {
			return false
		}
		if binary.LittleEndian.Uint64(data[at+len(mark):]) == position+uint64(at)-4 {
			return true
		}
	}
}

// Parse gives no sections for a buffer that is something else. So it does for an annex that lies at another position
// than it says: that has been copied out of the file that it describes.
func Parse(stored []byte, position uint64) (Annex, error) {
	if len(stored) < headerSize {
		return nil, nil
	}
	named, inPlace := string(stored[8:16]) == magic, binary.LittleEndian.Uint64(stored[16:]) == position
	current := binary.LittleEndian.Uint32(stored[4:]) == version
	sound := binary.LittleEndian.Uint32(stored) == Sum(stored[4:])
	switch {
	case sound && named && inPlace && current:
		return stored[headerSize:], nil
	case !sound && (named && inPlace || named && current || inPlace && current):
		return nil, ErrDamaged
	}
	return nil, nil
}
