package values

import (
	"bytes"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/mem"
)

// ErrBadCode says that a code lies outside its dictionary.
var ErrBadCode = errs.Corrupt.Errorf("a dictionary code is out of range")

// Above this many entries, padding them would push them out of the cache.
const mostPadded = 1024

// Dictionary is the immutable entries of a page, on the Go heap so that a cache may hold them.
type Dictionary struct {
	Count   int
	kind    arrow.DataType
	bits    int
	data    []byte
	offsets []uint32
	padded  []gather.Padded // if the entries are few and short
	longest int

	viewOnce sync.Once
	view     arrow.ArrayData
	shared   sharedCopy
}

// NewDictionary copies the values of a builder that has no members, masks or codes.
func NewDictionary(from *Builder) *Dictionary {
	data := from.Data
	if from.Bits%8 != 0 {
		data = from.flags.bits
	}
	d := &Dictionary{Count: from.Count, kind: from.Type, bits: from.Bits}
	d.data = bytes.Join([][]byte{data, make([]byte, mem.Slack)}, nil)[:len(data)] // Unlike make, it zeroes nothing.
	if !from.variable {
		return d
	}
	d.offsets = append(d.offsets, from.offsets...)
	for i := range d.Count {
		d.longest = max(d.longest, len(d.entry(i)))
	}
	if d.longest <= gather.ShortValue && d.Count <= mostPadded {
		d.padded = make([]gather.Padded, d.Count)
		for i := range d.padded {
			d.padded[i].Length = uint32(copy(d.padded[i].Bytes[:], d.entry(i)))
		}
	}
	return d
}

// Bytes is the memory that the dictionary holds.
func (d *Dictionary) Bytes() int { return 160 + cap(d.data) + 4*cap(d.offsets) + 32*len(d.padded) }

// Text returns an entry of variable width, without copying it, or nil if the entries have one width.
func (d *Dictionary) Text(i int) []byte {
	if d.offsets == nil {
		return nil
	}
	return d.entry(i)
}

// entry returns bytes that are equal exactly for equal entries.
func (d *Dictionary) entry(i int) []byte {
	switch {
	case d.offsets != nil:
		return d.data[d.offsets[i]:d.offsets[i+1]]
	case d.bits == 1:
		return []byte{d.data[i/8] >> (i % 8) & 1}
	}
	return d.data[i*d.bits/8:][:d.bits/8]
}

func (d *Dictionary) equal(other *Dictionary) bool {
	return d == other || d.Count == other.Count && bytes.Equal(d.data, other.data) && bytes.Equal(mem.Bytes(d.offsets), mem.Bytes(other.offsets))
}

// borrowed returns the entries as Arrow data on the Go heap, which must never reach C.
func (d *Dictionary) borrowed() arrow.ArrayData {
	d.viewOnce.Do(func() {
		buffers := []*memory.Buffer{nil, memory.NewBufferBytes(d.data)}
		if d.offsets != nil {
			offsets := mem.Bytes(d.offsets)
			if arrow.IsLargeBinaryLike(d.kind.ID()) {
				offsets = mem.Bytes(convert(make([]int64, len(d.offsets)), d.offsets))
			}
			buffers = []*memory.Buffer{nil, memory.NewBufferBytes(offsets), buffers[1]}
		}
		d.view = array.NewData(d.kind, d.Count, buffers, nil, 0, 0)
	})
	d.view.Retain()
	return d.view
}

// AppendCodes appends the entries that the codes name. If it fails with ErrBadCode, nothing has changed.
func (b *Builder) AppendCodes(d *Dictionary, codes []uint32) error {
	switch {
	case b.entries != nil:
		return b.keepCodes(d, codes)
	case d.padded != nil:
		return b.appendPadded(d, codes)
	case b.Bits > 0 && b.Bits%8 == 0:
		if kept := len(b.Data); !gather.Fixed(b.Grow(len(codes)), d.data, b.Bits/8, codes, 0) {
			b.Data, b.Count = b.Data[:kept], b.Count-len(codes)
			return ErrBadCode
		}
	case !within(codes, d.Count):
		return ErrBadCode
	case b.variable && d.longest <= 32: // Room for the worst case costs less than adding them up.
		if err := b.ReserveAtMost(len(codes) * d.longest); err != nil {
			return err
		}
		b.Data = gather.Variable(b.Data, b.GrowEnds(len(codes)), d.data, d.offsets, codes, 0)
	case b.variable:
		return b.appendPicks(d.data, d.offsets, codes, 0)
	default:
		for _, code := range codes {
			b.AppendFixed(d.data, encoding.Span(int(code), int(code)+1))
		}
	}
	return nil
}

func (b *Builder) appendPadded(d *Dictionary, codes []uint32) error {
	if err := b.ReserveAtMost(len(codes) * d.longest); err != nil {
		return err
	}
	var ok bool
	if b.Data, ok = gather.Short(b.Data, b.GrowEnds(len(codes)), d.padded, d.longest, codes); !ok {
		b.offsets, b.Count = b.offsets[:len(b.offsets)-len(codes)], b.Count-len(codes)
		return ErrBadCode
	}
	return nil
}

func within(codes []uint32, count int) bool {
	return gather.Below(codes, count)
}

var codeTypes = map[int]arrow.DataType{
	8: arrow.PrimitiveTypes.Uint8, 16: arrow.PrimitiveTypes.Uint16, 32: arrow.PrimitiveTypes.Uint32, 64: arrow.PrimitiveTypes.Uint64,
}

// CodeType returns the type in which to decode codes of some width, or nil if no code has that width.
func CodeType(bits int) arrow.DataType { return codeTypes[bits] }

// Codes returns a builder's integers as 32-bit codes, which live as long as the builder.
func (b *Builder) Codes() []uint32 {
	if b.Bits != 32 {
		codes := mem.AllocOf[uint32](b.Count)
		switch b.Bits {
		case 8:
			convert(codes, b.Data)
		case 16:
			convert(codes, mem.View[uint16](b.Data))
		default:
			for i, code := range mem.View[uint64](b.Data) {
				codes[i] = uint32(min(code, 1<<32-1))
			}
		}
		mem.Free(b.Data)
		b.Data, b.Bits = mem.Bytes(codes), 32
	}
	return mem.View[uint32](b.Data)
}

func convert[To, From mem.Word](to []To, from []From) []To {
	to = to[:len(from)]
	for i, value := range from {
		to[i] = To(value)
	}
	return to
}

// EntryType is the type of the values that the builder takes from a dictionary.
func (b *Builder) EntryType() arrow.DataType {
	if coded, ok := b.Type.(*arrow.DictionaryType); ok {
		return coded.ValueType
	}
	return b.Type
}

// Serves reports whether the entries have the shape of a builder's values.
func (d *Dictionary) Serves(b *Builder) bool {
	return d.kind == b.EntryType() || arrow.TypeEqual(d.kind, b.EntryType())
}
