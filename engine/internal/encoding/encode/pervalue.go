package encode

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/fsst/fsstenc"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
)

const (
	// Less text than this does not pay for finding a symbol table, and a quarter of it not for storing one.
	leastFSSTBytes = 32 << 10
	fsstTableBytes = 2312
	// FSST can double a value, and positions are 32 bits.
	mostFSSTBytes = 1 << 30
	// The encoder's scratch space for this much text stays in the cache.
	fsstSegmentBytes = 128 << 10
	// A value of this size gives zstd enough to work on by itself.
	hugeBytes = 32 << 10
)

// withFSST compresses variable-width values if that was asked for, or if they are text and it pays.
func (e *encoder) withFSST(v *values) *values {
	forced, least := e.hints.compression == "fsst", leastFSSTBytes
	if e.MaxPageBytes > 0 && e.MaxPageBytes < 2*least {
		least /= 4
	}
	if size := v.size(); size == 0 || size > mostFSSTBytes || !forced && (!v.text || e.hints.compression != "" || size+v.count*v.offsetBytes < least) {
		return v
	}
	table, share := fsstenc.Train(sampleText(v))
	defer table.Release()
	if saved := (1-share)*float64(v.size()) - fsstTableBytes; !forced && saved < float64(v.size()+v.count*v.offsetBytes)/16 {
		return v
	}
	coded := *v
	coded.codec, coded.offsets = fsstCodec(table.Stored(), v.codec), allocWords[uint32](&e.temp, v.count+1)
	coded.offsets[0] = 0
	out := e.temp.buffer(int(share*1.1*float64(v.size())) + fsstenc.Room(min(v.size(), fsstSegmentBytes)))
	for start := 0; start < v.count; {
		end := v.stretchEnd(start, fsstSegmentBytes)
		out.bytes = mem.Reserve(out.bytes, fsstenc.Room(len(v.span(start, end))))
		out.bytes = table.Encode(out.bytes, coded.offsets[start+1:end+1], v.data, v.offsets[start:end+1])
		start = end
	}
	coded.data = out.bytes
	return &coded
}

// sampleText takes stretches that are evenly spread over the bytes, and cuts them at the ends of values.
func sampleText(v *values) (sample [][]byte) {
	const stretch = 192
	first, last := int(v.offsets[0]), int(v.offsets[v.count])
	// Training on all of a small page would take many times as long as encoding it.
	size := min(max((last-first)/8, fsstenc.SampleBytes/3), fsstenc.SampleBytes)
	expected := v.count*size/max(last-first, 1)*5/4 + size/stretch
	sample = make([][]byte, 0, min(v.count, expected, size))
	for at, step := first, max((last-first)/(size/stretch), stretch); at < last; at += step {
		value, _ := slices.BinarySearch(v.offsets, uint32(at+1))
		start := at
		if at-int(v.offsets[value-1]) < stretch/2 {
			start = int(v.offsets[value-1])
		}
		for limit := min(start+stretch, last); start < limit; value++ {
			end := min(int(v.offsets[value]), start+stretch)
			if end > start {
				sample = append(sample, v.data[start:end])
			}
			if start = end; end < int(v.offsets[value]) {
				break
			}
		}
	}
	return sample
}

// perValue encodes variable-width values so that each can be decoded alone.
func (e *encoder) perValue(v *values) (*values, error) {
	if e.hints.general() != nil {
		return e.withZstd(v)
	}
	if e.hints.compression != "" || v.longest() <= hugeBytes || !e.compressible(v) {
		return e.withFSST(v), nil
	}
	// A few huge values may stand among many small ones, on which zstd is slow and gains little.
	if v.size()/v.count < hugeBytes/8 {
		if coded := e.withFSST(v); coded.size() < e.estimateZstd(v)*17/16 {
			return coded, nil
		}
	}
	return e.withZstd(v)
}

// estimateZstd tries the values at evenly spread bytes, so that each counts by its size.
func (e *encoder) estimateZstd(v *values) int {
	const samples = 96
	general, out := newCompressor("zstd", 1), e.temp.buffer(hugeBytes)
	shares, share, last := 0.0, 0.0, -1
	for i := range samples {
		at := int(v.offsets[0]) + v.size()*(2*i+1)/(2*samples)
		if past, _ := slices.BinarySearch(v.offsets, uint32(at+1)); past != last {
			value := v.at(past - 1)
			value = value[:min(len(value), hugeBytes)]
			out.cut(0)
			general.compress(out, value)
			share, last = float64(out.size())/float64(len(value)), past
		}
		shares += share
	}
	return int(shares / samples * float64(v.size()))
}

// compressible tries a few stretches, so that images and the like are left alone.
func (e *encoder) compressible(v *values) bool {
	const stretches, stretch = 6, 8 << 10
	all, out, tried := v.span(0, v.count), e.temp.buffer(stretches*stretch), 0
	for at := len(all) / (2 * stretches); at < len(all); at += len(all) / stretches {
		part := all[at:min(at+stretch, len(all))]
		newCompressor("zstd", 1).compress(out, part)
		tried += len(part)
	}
	return out.size() < tried*15/16
}

// packedValues joins the members of a struct row by row. present says which rows must have them all.
func (e *encoder) packedValues(a arrow.Array, present []byte) (*values, error) {
	fields := a.DataType().(*arrow.StructType).Fields()
	members, scalars := make([]*values, len(fields)), true
	for i, field := range fields {
		child := e.temp.hold(column.Child(a, i))
		member, err := e.valuesOf(child)
		if err != nil {
			return nil, err
		}
		for _, mask := range append(member.masks, itemMask{e.validityOf(child), 1}) {
			if mask.hasNullIn(present, a.Len()) {
				return nil, errs.Invalid.Errorf("a packed struct cannot hold a null in its member %q", field.Name)
			}
		}
		if member.masks = nil; member.variable() && !e.Field().IsBlob() {
			member, err = e.perValue(member)
			if err != nil {
				return nil, err
			}
		}
		for list := member.codec.GetFixedList(); list != nil; list = list.Items.GetFixedList() {
			list.HasValidity = false
		}
		members[i], scalars = member, scalars && member.codec.GetFlat() != nil
	}
	if scalars || e.format == schema.Format20 {
		return e.joinFixed(members), nil
	}
	return e.joinVariable(members)
}

func (m itemMask) hasNullIn(present []byte, count int) bool {
	if m.bitmap != nil {
		for item := range column.ClearBits(m.bitmap, count*m.perValue) {
			if present == nil || column.Bit(present, item/m.perValue) {
				return true
			}
		}
	}
	return false
}

func (e *encoder) joinFixed(members []*values) *values {
	layout, bits := &pb.Codec_FixedStruct{}, 0
	for _, member := range members {
		layout.ChildBits, bits = append(layout.ChildBits, uint64(member.bits)), bits+member.bits
	}
	rows := fixedValues(e.temp.alloc(members[0].count*bits/8), members[0].count, bits)
	layout.Values, rows.codec = rows.codec, &pb.Codec{Kind: &pb.Codec_FixedStruct_{FixedStruct: layout}}
	at := 0
	for row := range rows.count {
		for _, member := range members {
			at += copy(rows.data[at:], member.at(row))
		}
	}
	return rows
}

func (e *encoder) joinVariable(members []*values) (*values, error) {
	layout, count, size := &pb.Codec_VariableStruct{}, members[0].count, 0
	for _, member := range members {
		child := &pb.Codec_VariableStruct_Child{Values: member.codec, Width: &pb.Codec_VariableStruct_Child_ValueBits{ValueBits: uint64(member.bits)}}
		if member.variable() {
			child.Width = &pb.Codec_VariableStruct_Child_LengthBits{LengthBits: uint64(8 * member.offsetBytes)}
		}
		layout.Children, size = append(layout.Children, child), size+member.size()+count*member.offsetBytes
	}
	if size > mostVariableBytes {
		return nil, errs.Invalid.Errorf("a row of %d bytes is too large for a packed struct", size)
	}
	out, offsets := e.temp.buffer(size), append(allocWords[uint32](&e.temp, count+1)[:0], 0)
	for row := range count {
		for _, member := range members {
			value := member.at(row)
			out.word(len(value), member.offsetBytes)
			out.write(value)
		}
		offsets = append(offsets, uint32(out.size()))
	}
	codec := &pb.Codec{Kind: &pb.Codec_VariableStruct_{VariableStruct: layout}}
	return &values{count: count, codec: codec, data: out.bytes, offsets: offsets, offsetBytes: 4}, nil
}
