// Package joinkey finds rows by the values of some columns, with a hash table. It works a column at a time.
package joinkey

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/mem"
)

// List holds the keys of some rows, in blocks from mem. The zero List is empty.
type List struct {
	// Words has the hash of each key. A lone number or time is its own, and has no parts.
	Words   []uint64
	Present []byte // a bitmap of the rows without a null, which alone can match
	parts   []part
}

// part is a word for each row, or else some bytes.
type part struct {
	words []uint64 // where there are bytes: where each row's start, and then where the last row's end
	bytes []byte
}

func (p *part) bytesAt(row int) []byte { return p.bytes[p.words[row]:p.words[row+1]] }

func (p *part) equal(row int, other *part, otherRow int) bool {
	if p.bytes == nil {
		return p.words[row] == other.words[otherRow]
	}
	return bytes.Equal(p.bytesAt(row), other.bytesAt(otherRow))
}

// grow lengthens a block of words, and returns the new ones.
func grow(words *[]uint64, extra int) []uint64 {
	*words = mem.View[uint64](mem.Extend(mem.Bytes(*words), 8*extra))
	return (*words)[len(*words)-extra:]
}

// part returns the part with some number, which may be the next.
func (l *List) part(number int, ofBytes bool) *part {
	if number == len(l.parts) {
		l.parts = append(l.parts, part{})
	}
	p := &l.parts[number]
	if ofBytes && len(p.words) == 0 {
		p.bytes, grow(&p.words, 1)[0] = mem.Reserve(p.bytes, 0), 0
	}
	return p
}

// Add appends the keys that some columns make. Those always have the same types, but for dictionaries and offsets.
func (l *List) Add(coded []arrow.Array) (err error) {
	columns := make([]arrow.Array, len(coded))
	defer column.Release(columns)
	for i, a := range coded {
		columns[i], err = column.Decode(a)
		if err != nil {
			return err
		}
	}
	first, rows := len(l.Words), columns[0].Len()
	hashes, present := grow(&l.Words, rows), presentRows(columns)
	defer mem.Free(present)
	l.Present = mem.Extend(l.Present, column.BitmapBytes(first+rows)-len(l.Present))
	column.CopyBits(l.Present, first, present, 0, rows)
	if len(columns) == 1 && column.HasOrderWords(columns[0].DataType()) {
		column.OrderWords(columns[0], hashes)
		return nil
	}
	clear(hashes)
	number := 0
	for _, a := range columns {
		switch t := a.DataType(); {
		case column.HasOrderWords(t):
			words := grow(&l.part(number, false).words, rows)
			column.OrderWords(a, words)
			mixAll(hashes, words)
			number++
		case column.HasDecimalWords(t):
			limbs, each := column.Limbs(a)
			for limb := range each {
				words := grow(&l.part(number, false).words, rows)
				for row := range words {
					words[row] = limbs[row*each+limb]
				}
				mixAll(hashes, words)
				number++
			}
		default:
			l.part(number, true).addBytes(a, present, hashes)
			number++
		}
	}
	return nil
}

// presentRows returns a bitmap from mem of the rows without a null.
func presentRows(columns []arrow.Array) []byte {
	present := column.ValidRows(columns[0])
	for _, a := range columns[1:] {
		column.KeepValid(present, a)
	}
	return present
}

func mix(hash, word uint64) uint64 {
	high, low := bits.Mul64(hash^word^0x2D358DCCAA6C78A5, 0x8BB84B93962EACC9)
	return high ^ low
}

func mixAll(hashes, words []uint64) {
	for row, word := range words[:len(hashes)] {
		hashes[row] = mix(hashes[row], word)
	}
}

// addBytes appends strings, or the encoded keys of any other type, and mixes them into the rows' hashes.
func (p *part) addBytes(a arrow.Array, present []byte, hashes []uint64) {
	start := uint64(len(p.bytes))
	ends := grow(&p.words, a.Len())
	switch id := a.DataType().ID(); {
	case a.Len() == 0:
	case arrow.IsBaseBinary(id) || id == arrow.FIXED_SIZE_BINARY:
		texts := column.TextsOf(a)
		shift := len(p.bytes) - texts.Start(0)
		for row := range ends {
			ends[row] = uint64(texts.Start(row+1) + shift)
		}
		p.bytes = append(mem.Reserve(p.bytes, len(texts.All())), texts.All()...)
	default:
		var key []byte
		encode := column.KeyEncoder(a)
		for row := range ends {
			if column.Bit(present, row) {
				key = encode(key[:0], row)
				p.bytes = append(mem.Reserve(p.bytes, len(key)), key...)
			}
			ends[row] = uint64(len(p.bytes))
		}
	}
	for row, end := range ends {
		hashes[row], start = mix(hashes[row], xxh3.Hash(p.bytes[start:end])), end
	}
}

// AppendStored appends the bytes that AddStored takes for a row. A key that is its own word has none.
func (l *List) AppendStored(out []byte, row int) []byte {
	for i := range l.parts {
		if p := &l.parts[i]; p.bytes == nil {
			out = binary.LittleEndian.AppendUint64(out, p.words[row])
		} else {
			out = append(binary.AppendUvarint(out, uint64(len(p.bytesAt(row)))), p.bytesAt(row)...)
		}
	}
	return out
}

// AddStored appends a key that has no null. Lists that are made so compare only with each other.
func (l *List) AddStored(word uint64, stored []byte) {
	row := len(l.Words)
	grow(&l.Words, 1)[0], l.Present = word, mem.Extend(l.Present, column.BitmapBytes(row+1)-len(l.Present))
	column.SetBit(l.Present, row)
	if len(stored) > 0 {
		p := l.part(0, true)
		p.bytes = append(mem.Reserve(p.bytes, len(stored)), stored...)
		grow(&p.words, 1)[0] = uint64(len(p.bytes))
	}
}

func (l *List) equal(row int, other *List, otherRow int) bool {
	if l.Words[row] != other.Words[otherRow] {
		return false
	}
	for i := range l.parts {
		if !l.parts[i].equal(row, &other.parts[i], otherRow) {
			return false
		}
	}
	return true
}

// Free empties the list.
func (l *List) Free() {
	mem.FreeOf(l.Words)
	mem.Free(l.Present)
	for _, p := range l.parts {
		mem.FreeOf(p.words)
		mem.Free(p.bytes)
	}
	*l = List{}
}

// AppendLasting appends, for each row without a null, a word that is the same in every process and release.
// Transactions hold those, so that commits can compare the keys that they insert.
func AppendLasting(words []uint64, coded []arrow.Array) (_ []uint64, err error) {
	const partMark = 1
	columns, encoders := make([]arrow.Array, len(coded)), make([]func([]byte, int) []byte, len(coded))
	defer column.Release(columns)
	for i, a := range coded {
		columns[i], err = column.Decode(a)
		if err != nil {
			return nil, err
		}
		encoders[i] = column.KeyEncoder(columns[i])
	}
	present := presentRows(columns)
	defer mem.Free(present)
	var key []byte
	for row := range column.SetBits(present, columns[0].Len()) {
		key = key[:0]
		for _, encode := range encoders {
			key = encode(append(key, partMark), row)
		}
		switch t := columns[0].DataType(); {
		case len(columns) > 1 || !column.HasOrderWords(t):
			words = append(words, xxh3.Hash(key))
		case t.ID() == arrow.INT64:
			words = append(words, column.Values[uint64](columns[0])[row])
		default:
			words = append(words, binary.BigEndian.Uint64(key[1:]))
		}
	}
	return words, nil
}
