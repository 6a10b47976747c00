package table

import (
	"bytes"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"lance_go/engine/internal/pb"
)

const manifestFragments = 2

// The tags of the fields: each is a number and a wire type.
const (
	fieldTag, fragmentTag = 1<<3 | pb.Delimited, manifestFragments<<3 | pb.Delimited

	fragmentID, fragmentFile, fragmentDeletions = 1<<3 | pb.Varint, 2<<3 | pb.Delimited, 3<<3 | pb.Delimited
	fragmentRows, fragmentRowIDs                = 4<<3 | pb.Varint, 5<<3 | pb.Delimited
	fragmentUpdatedAt, fragmentCreatedAt        = 7<<3 | pb.Delimited, 9<<3 | pb.Delimited

	filePath, fileFieldIDs, fileColumns = 1<<3 | pb.Delimited, 2<<3 | pb.Delimited, 3<<3 | pb.Delimited
	fileMajor, fileMinor                = 4<<3 | pb.Varint, 5<<3 | pb.Varint
	fileSize, fileMetadataSize          = 6<<3 | pb.Varint, 8<<3 | pb.Varint
)

// parseWhole is proto.Unmarshal, several times faster, and keeps data. Fields and fragments are nearly all of a
// manifest: it parses the usual ones by hand, fragments into shared blocks, and leaves any other to the library.
func parseWhole(data []byte, manifest *pb.Manifest) error {
	var (
		parser    fragmentParser
		columns   []*pb.Field
		fragments []*pb.Fragment
		rest      []byte
	)
	for fields := (pb.Fields{Rest: data}); len(fields.Rest) > 0; {
		start := fields.Rest
		if !fields.Next() {
			return proto.Unmarshal(data, manifest)
		}
		if fields.Tag == fieldTag {
			field := new(pb.Field)
			if !parseField(fields.Bytes, field) {
				if err := proto.Unmarshal(fields.Bytes, field); err != nil {
					return err
				}
			}
			columns = append(columns, field)
			continue
		}
		if fields.Tag != fragmentTag {
			rest = append(rest, start[:len(start)-len(fields.Rest)]...)
			continue
		}
		if fragments == nil {
			const smallestFragment = 64
			parser.blockSize = min(1+len(fields.Rest)/max(len(fields.Bytes), smallestFragment), 1024)
			fragments = make([]*pb.Fragment, 0, parser.blockSize)
		}
		fragment := &take(&parser.fragments, parser.blockSize)[0]
		if !parser.fragment(fields.Bytes, fragment) {
			if err := proto.Unmarshal(fields.Bytes, fragment); err != nil {
				return err
			}
		}
		fragments = append(fragments, fragment)
	}
	err := proto.Unmarshal(rest, manifest)
	manifest.Fields, manifest.Fragments = columns, fragments
	return err
}

type fragmentParser struct {
	blockSize         int
	fragments         []pb.Fragment
	files             []pb.DataFile
	lists             []*pb.DataFile
	fieldIDs, columns [4]packedList // by a file's place in its fragment
}

// take returns the next element of a block, as a slice that cannot grow into the one after.
func take[T any](block *[]T, size int) []T {
	if len(*block) == 0 {
		*block = make([]T, size)
	}
	taken := (*block)[:1:1]
	*block = (*block)[1:]
	return taken
}

func (p *fragmentParser) fragment(data []byte, fragment *pb.Fragment) bool {
	fields := pb.Fields{Rest: data}
	for fields.Next() {
		switch fields.Tag {
		case fragmentID:
			fragment.Id = fields.Value
		case fragmentRows:
			fragment.PhysicalRows = fields.Value
		case fragmentRowIDs:
			fragment.RowIds = fields.Bytes
		case fragmentUpdatedAt:
			fragment.UpdatedAt = fields.Bytes
		case fragmentCreatedAt:
			fragment.CreatedAt = fields.Bytes
		case fragmentDeletions:
			repeated := fragment.Deletions != nil
			fragment.Deletions = new(pb.DeletionFile)
			if repeated || proto.Unmarshal(fields.Bytes, fragment.Deletions) != nil {
				return false
			}
		case fragmentFile:
			file := &take(&p.files, p.blockSize)[0]
			if !p.file(fields.Bytes, file, len(fragment.Files)%len(p.columns)) {
				return false
			}
			if fragment.Files == nil {
				fragment.Files = take(&p.lists, p.blockSize)[:0]
			}
			fragment.Files = append(fragment.Files, file)
		default:
			return false
		}
	}
	return !fields.Failed
}

func (p *fragmentParser) file(data []byte, file *pb.DataFile, place int) bool {
	fields, ok := pb.Fields{Rest: data}, true
	for ok && fields.Next() {
		switch fields.Tag {
		case filePath:
			file.Path, ok = sharedText(fields.Bytes)
		case fileFieldIDs:
			ok = p.fieldIDs[place].parse(fields.Bytes, &file.FieldIds)
		case fileColumns:
			ok = p.columns[place].parse(fields.Bytes, &file.Columns)
		case fileMajor:
			file.Major = uint32(fields.Value)
		case fileMinor:
			file.Minor = uint32(fields.Value)
		case fileSize:
			file.Size = fields.Value
		case fileMetadataSize:
			file.MetadataSize = fields.Value
		default:
			ok = false
		}
	}
	return ok && !fields.Failed
}

// packedList remembers a list of numbers, since the next fragment is likely to have the same one.
type packedList struct {
	packed []byte
	values []int32
}

func (l *packedList) parse(packed []byte, into *[]int32) bool {
	if *into != nil {
		return false
	}
	if !bytes.Equal(packed, l.packed) {
		values := make([]int32, 0, len(packed))
		for rest := packed; len(rest) > 0; {
			value, size := protowire.ConsumeVarint(rest)
			if size < 0 {
				return false
			}
			values, rest = append(values, int32(value)), rest[size:]
		}
		l.packed, l.values = packed, values[:len(values):len(values)]
	}
	*into = l.values
	return true
}

func parseOutline(data []byte, manifest *pb.Manifest) error {
	return proto.Unmarshal(withoutField(data, manifestFragments), manifest)
}

// withoutField copies a message but for one field. Bytes that do not parse stay, for the parser to refuse.
func withoutField(message []byte, unwanted protowire.Number) (rest []byte) {
	for len(message) > 0 {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		if number != unwanted {
			rest = append(rest, message[:size]...)
		}
		message = message[size:]
	}
	return append(rest, message...)
}
