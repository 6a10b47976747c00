// Package jsonb reads and writes JSONB, the binary form in which Lance stores JSON.
//
// Unlike the rest of the format it is big-endian:
//
//	document = header:u32  entry:u32 ...  payload ...
//	header   = 0x8 array | 0x4 object | 0x2 lone scalar, in the top nibble; below it, the number of items
//	entry    = a Kind in the top nibble; below it, the payload's size
//
// An object has the entries and payloads of all its keys, sorted, before those of its values. The payload of a
// nested array or object is a document.
package jsonb

import (
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"lance_go/engine/internal/errs"
)

// Kind is the type of a value. The first five are the tags of entries.
type Kind uint8

// The kinds. Missing is what a lookup gives when it finds nothing.
const (
	Null Kind = iota
	String
	Number
	False
	True
	Array // as a tag, any nested document
	Object
	Missing
)

const (
	scalarHeader = 0x2 << 28
	objectHeader = 0x4 << 28
	arrayHeader  = 0x8 << 28
	maxSize      = 1<<28 - 1

	// maxDepth bounds recursion.
	maxDepth = 1000
)

// The first byte of a number. An integer of 1, 2, 4 or 8 bytes or a double follows the last three.
const (
	zeroTag     = 0x00
	nanTag      = 0x10
	plusInfTag  = 0x20
	minusInfTag = 0x30
	signedTag   = 0x40
	unsignedTag = 0x50
	doubleTag   = 0x60
)

var errDamaged = errs.Corrupt.Errorf("a stored JSON value is not valid JSONB")

// Value points into a document. Its own level has been checked, but not what is nested in it.
type Value struct {
	Kind    Kind
	payload []byte
}

var missing = Value{Kind: Missing}

// Parse opens a document. No bytes at all, which is what a null row holds, are JSON's null.
func Parse(document []byte) (Value, error) {
	if len(document) == 0 {
		return Value{}, nil
	}
	if len(document) >= 8 && binary.BigEndian.Uint32(document) == scalarHeader {
		if entry := binary.BigEndian.Uint32(document[4:]); int(entry&maxSize) == len(document)-8 {
			return valueOf(entry, document[8:])
		}
	}
	return container(document)
}

func valueOf(entry uint32, payload []byte) (Value, error) {
	switch kind := Kind(entry >> 28); {
	case kind == Array:
		return container(payload)
	case kind > Array || kind == Number && !validNumber(payload):
		return missing, errDamaged
	default:
		return Value{kind, payload}, nil
	}
}

func container(document []byte) (Value, error) {
	if len(document) < 4 {
		return missing, errDamaged
	}
	v := Value{Array, document}
	switch binary.BigEndian.Uint32(document) &^ maxSize {
	case arrayHeader:
	case objectHeader:
		v.Kind = Object
	default:
		return missing, errDamaged
	}
	if start := 4 + 4*v.entries(); start > len(document) || start+sizeOf(document[4:start]) != len(document) {
		return missing, errDamaged
	}
	return v, nil
}

// sizeOf adds up the payloads of some entries.
func sizeOf(entries []byte) (size int) {
	for at := 0; at+4 <= len(entries); at += 4 {
		size += int(binary.BigEndian.Uint32(entries[at:at+4]) & maxSize)
	}
	return size
}

func validNumber(payload []byte) bool {
	if len(payload) == 0 {
		return false
	}
	switch size := len(payload) - 1; payload[0] {
	case zeroTag, nanTag, plusInfTag, minusInfTag:
		return size == 0
	case signedTag, unsignedTag:
		return size == 1 || size == 2 || size == 4 || size == 8
	default:
		return payload[0] == doubleTag && size == 8
	}
}

// Len is the number of items of an array or members of an object, and otherwise 0.
func (v Value) Len() int {
	if v.Kind != Array && v.Kind != Object {
		return 0
	}
	return int(binary.BigEndian.Uint32(v.payload) & maxSize)
}

func (v Value) entries() int {
	if v.Kind == Object {
		return 2 * v.Len()
	}
	return v.Len()
}

func (v Value) entry(i int) uint32 { return binary.BigEndian.Uint32(v.payload[4+4*i:]) }

// cursor walks the entries of an array or object.
type cursor struct {
	of        Value
	index, at int
}

func (v Value) cursorAt(index int) cursor {
	c := cursor{of: v, at: 4 + 4*v.entries()}
	for c.index < index {
		c.skip()
	}
	return c
}

func (c *cursor) skip() (entry uint32, payload []byte) {
	entry = c.of.entry(c.index)
	payload = c.of.payload[c.at:][:entry&maxSize]
	c.index, c.at = c.index+1, c.at+len(payload)
	return entry, payload
}

func (c *cursor) next() (Value, error) { return valueOf(c.skip()) }

// AppendItems appends the items of an array or the values of an object.
func (v Value) AppendItems(out []Value) ([]Value, error) {
	items := v.cursorAt(v.entries() - v.Len())
	for range v.Len() {
		item, err := items.next()
		if err != nil {
			return out, err
		}
		out = append(out, item)
	}
	return out, nil
}

// Item returns an array's item, counting from 0.
func (v Value) Item(index int) (Value, error) {
	if v.Kind != Array || index < 0 || index >= v.Len() {
		return missing, nil
	}
	items := v.cursorAt(index)
	return items.next()
}

// Member returns an object's member.
func (v Value) Member(name []byte) (Value, error) {
	if v.Kind != Object {
		return missing, nil
	}
	document, half := v.payload, 4*v.Len()
	entries, at := document[4:4+2*half], 4+2*half
	for own := 0; own < half; own += 4 {
		size := int(binary.BigEndian.Uint32(entries[own:own+4]) & maxSize)
		if size == len(name) && string(document[at:at+size]) == string(name) {
			entry := binary.BigEndian.Uint32(entries[half+own:])
			return valueOf(entry, document[at+sizeOf(entries[own:half+own]):][:entry&maxSize])
		}
		at += size
	}
	return missing, nil
}

// Get returns an object's member, or the item of an array if the key is a number.
func (v Value) Get(key []byte) (Value, error) {
	if v.Kind != Array {
		return v.Member(key)
	}
	if index, err := strconv.Atoi(string(key)); err == nil {
		return v.Item(index)
	}
	return missing, nil
}

// Follow is Parse, and then Get with each key in turn. It checks an object in the same pass that finds its member.
func Follow(document []byte, keys [][]byte) (v Value, err error) {
	entry, taken := uint32(0), 0
	for ; taken < len(keys) && len(document) >= 4 && document[0]>>4 == objectHeader>>28; taken++ {
		count := int(binary.BigEndian.Uint32(document) & maxSize)
		at, name, found := 4+8*count, keys[taken], -1
		if at > len(document) {
			return missing, errDamaged
		}
		names, values := document[4:4+4*count], document[4+4*count:at]
		for own := 0; own+4 <= len(names); own += 4 {
			size := int(binary.BigEndian.Uint32(names[own:own+4]) & maxSize)
			if size == len(name) && found < 0 && at+size <= len(document) &&
				string(document[at:at+size]) == string(name) {
				found = own
			}
			at += size
		}
		start := at
		for own := 0; own+4 <= len(values); own += 4 {
			value := binary.BigEndian.Uint32(values[own : own+4])
			if own == found {
				entry, start = value, at
			}
			at += int(value & maxSize)
		}
		switch {
		case at != len(document):
			return missing, errDamaged
		case found < 0:
			return missing, nil
		}
		document = document[start:][:entry&maxSize]
		if Kind(entry>>28) != Array {
			taken++
			break
		}
	}
	if taken == 0 {
		v, err = Parse(document)
	} else {
		v, err = valueOf(entry, document)
	}
	for ; taken < len(keys) && err == nil; taken++ {
		v, err = v.Get(keys[taken])
	}
	return v, err
}

// AppendDocument appends the value as a document of its own.
func (v Value) AppendDocument(out []byte) []byte {
	if v.Kind < Array {
		out = binary.BigEndian.AppendUint32(out, scalarHeader)
		out = binary.BigEndian.AppendUint32(out, uint32(v.Kind)<<28|uint32(len(v.payload)))
	}
	return append(out, v.payload...)
}

// integer returns the bits of a number that is stored as one.
func (v Value) integer() (bits uint64, ok bool) {
	if v.Kind != Number || v.payload[0] != zeroTag && v.payload[0] != signedTag && v.payload[0] != unsignedTag {
		return 0, false
	}
	return integerBits(v.payload), true
}

func integerBits(payload []byte) (bits uint64) {
	if payload[0] == signedTag && payload[1] >= 0x80 {
		bits = math.MaxUint64
	}
	for _, b := range payload[1:] {
		bits = bits<<8 | uint64(b)
	}
	return bits
}

// IsInteger reports whether the value is a number without a fraction or exponent.
func (v Value) IsInteger() bool {
	_, ok := v.integer()
	return ok
}

// Float converts a number, a boolean, or a string that holds a number.
func (v Value) Float() (float64, bool) {
	switch v.Kind {
	case False, True:
		return float64(v.Kind - False), true
	case String:
		number, err := strconv.ParseFloat(string(v.payload), 64)
		return number, err == nil
	case Number:
		switch bits, _ := v.integer(); v.payload[0] {
		case nanTag:
			return math.NaN(), true
		case plusInfTag:
			return math.Inf(1), true
		case minusInfTag:
			return math.Inf(-1), true
		case doubleTag:
			return math.Float64frombits(binary.BigEndian.Uint64(v.payload[1:])), true
		case signedTag:
			return float64(int64(bits)), true
		default:
			return float64(bits), true
		}
	}
	return 0, false
}

// Int converts what Float does, rounding a fraction.
func (v Value) Int() (int64, bool) {
	if bits, ok := v.integer(); ok {
		return int64(bits), v.payload[0] == signedTag || bits <= math.MaxInt64
	}
	if v.Kind == String {
		if number, err := strconv.ParseInt(string(v.payload), 10, 64); err == nil {
			return number, true
		}
	}
	number, ok := v.Float()
	if number = math.Round(number); ok && number >= -(1<<63) && number < 1<<63 {
		return int64(number), true
	}
	return 0, false
}

// Bool converts a boolean, a number, or the strings true, false, yes and no.
func (v Value) Bool() (value, ok bool) {
	if v.Kind != String {
		number, ok := v.Float()
		return number != 0, ok
	}
	word := strings.ToLower(string(v.payload))
	value = word == "true" || word == "yes"
	return value, value || word == "false" || word == "no"
}

// AppendString appends a string without its quotes, or the text of a number or boolean.
func (v Value) AppendString(out []byte) ([]byte, bool) {
	switch v.Kind {
	case String:
		return append(out, v.payload...), true
	case Number:
		return appendNumber(out, v.payload), true
	case False, True:
		return strconv.AppendBool(out, v.Kind == True), true
	}
	return out, false
}
