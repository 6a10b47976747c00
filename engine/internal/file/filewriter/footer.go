package filewriter

import (
	"encoding/binary"
	"maps"

	"google.golang.org/protobuf/proto"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file/annex"
	"lance_go/engine/internal/file/checksum"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
)

var (
	plainColumn = &pb.ColumnEncoding{Kind: &pb.ColumnEncoding_Plain{Plain: &pb.Empty{}}}
	blobColumn  = &pb.ColumnEncoding{Kind: &pb.ColumnEncoding_Blob_{Blob: &pb.ColumnEncoding_Blob{Descriptors: plainColumn}}}

	plainColumnBox, blobColumnBox = columnBox(plainColumn), columnBox(blobColumn)
)

func columnBox(encoding *pb.ColumnEncoding) *pb.EncodingBox {
	wire, _ := proto.Marshal(encoding) // It has no text, which alone can fail.
	return boxed(&pb.Any{TypeUrl: "/lance.encodings.ColumnEncoding", Value: wire})
}

// addMetadata ends the file, and returns how many bytes that took:
//
//	descriptor (global buffer 0) | annex | the metadata of each column | their extents | those of the global buffers |
//	u64 where each of the last three starts | u32 global buffers | u32 columns | u16 major | u16 minor | "LANC"
func (w *Writer) addMetadata(to *appender) (size int64, err error) {
	descriptor, err := proto.MarshalOptions{Deterministic: true}.Marshal(w.descriptor())
	if err != nil {
		return 0, errs.Invalid.Errorf("the schema cannot be stored: %w", err)
	}
	sections := w.addZones(to)
	sums := w.addChecksums(to)
	globals := append([]extent{to.add(descriptor)}, w.globals...)
	if sections == nil && sums == nil {
		tail, err := w.tail(to.size, globals)
		to.addUnaligned(tail)
		return int64(to.size - globals[0].position), err
	}
	// The annex holds the sum of what follows it, which says where the annex ends. So its size is found first.
	position := to.add().position
	stored := func() []byte {
		if sums == nil {
			return sections.Stored(position)
		}
		return sections.With(annex.Checksums, sums.Stored()).Stored(position)
	}
	tail, err := w.tail(position+uint64(len(stored())), globals)
	if sums != nil {
		sums.Descriptor, sums.Metadata = checksum.Of(descriptor), checksum.Of(tail)
	}
	to.addUnaligned(stored(), tail)
	return int64(to.size - globals[0].position), err
}

// tail returns all that follows the global buffers, which end at a position.
func (w *Writer) tail(position uint64, globals []extent) (_ []byte, err error) {
	tail, columns := make([]byte, 0, 256*len(w.columns)), make([]extent, len(w.columns))
	for i, c := range w.columns {
		metadata, start := &pb.ColumnMetadata{Encoding: plainColumnBox, Pages: c.pages}, len(tail)
		if w.format == schema.Format20 && c.Field().IsBlobV1() {
			metadata.Encoding = blobColumnBox
		}
		if tail, err = (proto.MarshalOptions{}).MarshalAppend(tail, metadata); err != nil {
			return nil, errs.Internal.Errorf("describing column %q: %w", c.Name(), err)
		}
		columns[i] = extent{position + uint64(start), uint64(len(tail) - start)}
	}
	starts := []uint64{position}
	for _, extents := range [][]extent{columns, globals} {
		starts = append(starts, position+uint64(len(tail)))
		for _, at := range extents {
			tail = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(tail, at.position), at.size)
		}
	}
	for _, start := range starts {
		tail = binary.LittleEndian.AppendUint64(tail, start)
	}
	tail = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(tail, uint32(len(globals))), uint32(len(columns)))
	major, minor := byte(2), byte(w.format.Minor())
	if w.format == schema.Format20 {
		major, minor = 0, 3 // Its number before it was released.
	}
	return append(tail, major, 0, minor, 0, 'L', 'A', 'N', 'C'), nil
}

func (w *Writer) descriptor() *pb.FileDescriptor {
	stored := schema.Schema{Fields: w.schema.Fields, Metadata: map[string]string{}}
	maps.Copy(stored.Metadata, w.schema.Metadata)
	maps.Copy(stored.Metadata, w.metadata)
	fields, metadata := storedFields(&stored)
	return &pb.FileDescriptor{Schema: &pb.FileSchema{Fields: fields, Metadata: metadata}, Rows: uint64(w.rows)}
}
