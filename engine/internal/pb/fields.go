package pb

import "google.golang.org/protobuf/encoding/protowire"

// The wire types of a tag: whether a varint or a length follows.
const (
	Varint    = 0
	Delimited = 2
)

// Fields steps through an encoded message, for the few parsers that cannot afford the library's allocations.
type Fields struct {
	Rest   []byte
	Failed bool
	Tag    uint64 // number << 3 | wire type
	Value  uint64 // of a varint
	Bytes  []byte // of a length-delimited field; nil for any other
}

// Next reports whether there is another field. If not, Failed says whether the message is broken.
func (f *Fields) Next() bool {
	if len(f.Rest) == 0 || f.Failed {
		return false
	}
	f.Tag, f.Value, f.Bytes = f.varint(), 0, nil
	switch number, kind := protowire.DecodeTag(f.Tag); {
	case number < protowire.MinValidNumber:
		f.Failed = true
	case kind == protowire.VarintType:
		f.Value = f.varint()
	case kind == protowire.BytesType:
		if size := f.varint(); size <= uint64(len(f.Rest)) {
			f.Bytes, f.Rest = f.Rest[:size:size], f.Rest[size:]
		} else {
			f.Failed = true
		}
	default:
		f.skip(protowire.ConsumeFieldValue(number, kind, f.Rest))
	}
	return !f.Failed
}

// Number is that of the current field.
func (f *Fields) Number() uint64 { return f.Tag >> 3 }

func (f *Fields) varint() uint64 {
	if len(f.Rest) > 0 && f.Rest[0] < 0x80 {
		value := f.Rest[0]
		f.Rest = f.Rest[1:]
		return uint64(value)
	}
	value, size := protowire.ConsumeVarint(f.Rest)
	f.skip(size)
	return value
}

func (f *Fields) skip(size int) {
	if size < 0 {
		f.Failed = true
	} else {
		f.Rest = f.Rest[size:]
	}
}

// AppendNumbers appends the numbers of the current field, packed or not.
func (f *Fields) AppendNumbers(to []uint64) []uint64 {
	if f.Bytes == nil {
		return append(to, f.Value)
	}
	packed := Fields{Rest: f.Bytes}
	for len(packed.Rest) > 0 && !packed.Failed {
		to = append(to, packed.varint())
	}
	f.Failed = packed.Failed
	return to
}

// FieldOf returns the bytes of a message's first field with some number, or nil.
func FieldOf(message []byte, number uint64) []byte {
	for fields := (Fields{Rest: message}); fields.Next(); {
		if fields.Number() == number {
			return fields.Bytes
		}
	}
	return nil
}
