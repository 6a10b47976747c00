package filewriter

import (
	"context"
	"fmt"
	"math/bits"
	"path"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file/checksum"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/store"
)

// blobLimits are the largest blobs that go into the data file and into a pack, and the size of a full pack.
type blobLimits struct{ inline, packed, pack int64 }

func limitsOf(field *schema.Field, packBytes int64) (blobLimits, error) {
	limits := blobLimits{64 << 10, 4 << 20, 1 << 30}
	for key, limit := range map[string]*int64{"inline": &limits.inline, "dedicated": &limits.packed, "pack-file": &limits.pack} {
		key = "lance-encoding:blob-" + key + "-size-threshold"
		if text, ok := field.Metadata[key]; ok {
			size, err := strconv.ParseUint(text, 10, 64)
			if err != nil {
				return limits, errs.Invalid.Errorf("%s is %q, not a number of bytes", key, text)
			}
			*limit = int64(min(size, 1<<62))
		}
	}
	if packBytes > 0 {
		limits.pack = packBytes
	}
	return limits, nil
}

// blob is one value on its way from the caller's array to its descriptor.
type blob struct {
	null           bool
	data           []byte
	kind           uint8
	position, size uint64
	id             uint32
	uri            string
}

// blobWriter stores the bytes of blobs at once, so that only their descriptors wait for a page.
// It takes binary arrays, and structs of data and uri, with or without position and size. It also takes a
// schema.CarriedBlob, whose references it trusts.
type blobWriter struct {
	store    store.Store
	dataPath string
	output   *output
	options  Options
	pack     *output
	packID   uint32
	paths    []string
	summers  []*checksum.Summer // of each path, if there are checksums
	finished bool

	takesManaged bool
	written      map[string]uint64 // the sizes of the caller's blob files, by location
}

func (b *blobWriter) describe(ctx context.Context, field *schema.Field, a arrow.Array) (arrow.Array, error) {
	blobs, err := b.read(ctx, a)
	if err == nil {
		err = b.options.Managed.place(blobs)
	}
	if err != nil {
		return nil, err
	}
	if b.options.External.Find != nil && a.DataType() != schema.CarriedBlob {
		if err := b.ingest(ctx, field, blobs); err != nil {
			return nil, err
		}
	}
	// Beside the caller's own blob files, the writer makes none: their ids could be the same.
	if field.IsBlobV2() && !b.options.PreparedBlobs {
		if err := b.storeOutside(ctx, field, blobs); err != nil {
			return nil, err
		}
	}
	err = b.output.append(ctx, func(to *appender) error {
		for i := range blobs {
			if value := &blobs[i]; value.kind == schema.BlobInDataFile && len(value.data) > 0 {
				value.position = to.add(value.data).position
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return descriptors(blobs, field.IsBlobV2())
}

func (b *blobWriter) read(ctx context.Context, a arrow.Array) ([]blob, error) {
	members, _ := a.(*array.Struct)
	if members != nil && IsPreparedBlob(a.DataType()) {
		return b.readPrepared(ctx, members)
	}
	if a.DataType() == schema.CarriedBlob {
		return readCarried(members), nil
	}
	member := func(name string, id arrow.Type) arrow.Array {
		if members != nil {
			if i, ok := members.DataType().(*arrow.StructType).FieldIdx(name); ok && members.Field(i).DataType().ID() == id {
				return members.Field(i)
			}
		}
		return nil
	}
	data, uris := member("data", arrow.LARGE_BINARY), member("uri", arrow.STRING)
	positions, sizes := member("position", arrow.UINT64), member("size", arrow.UINT64)
	if arrow.IsBaseBinary(a.DataType().ID()) {
		data = a
	} else if data == nil {
		return nil, errs.Invalid.Errorf("the type %s holds no blobs", a.DataType())
	}
	blobs, bytesAt := make([]blob, a.Len()), column.BytesAt(data)
	for row := range blobs {
		has := func(member arrow.Array) bool { return member != nil && member.IsValid(row) }
		switch value := &blobs[row]; {
		case a.IsNull(row):
			value.null = true
		case has(data) == has(uris) || has(positions) != has(sizes) || has(data) && has(sizes):
			return nil, errs.Invalid.Errorf("a blob must have either data or a uri, and only a uri may come with a position and a size")
		case has(data):
			value.data = bytesAt(row)
			value.size = uint64(len(value.data))
		default:
			if value.kind, value.uri = schema.BlobExternal, uris.(*array.String).Value(row); has(sizes) {
				value.position, value.size = column.Values[uint64](positions)[row], column.Values[uint64](sizes)[row]
			}
			if has(sizes) && value.size == 0 {
				return nil, errs.Invalid.Errorf("the range of the blob %q is empty", value.uri)
			}
			if err := b.options.External.refer(value); err != nil {
				return nil, err
			}
		}
	}
	return blobs, nil
}

func readCarried(a *array.Struct) []blob {
	kinds, ids := column.Values[uint8](a.Field(0)), column.Values[uint32](a.Field(3))
	positions, sizes := column.Values[uint64](a.Field(1)), column.Values[uint64](a.Field(2))
	blobs, uris, bytesAt := make([]blob, a.Len()), a.Field(4).(*array.String), column.BytesAt(a.Field(5))
	for row := range blobs {
		switch {
		case a.IsNull(row):
			blobs[row].null = true
		case kinds[row] >= schema.BlobExternal:
			blobs[row] = blob{kind: kinds[row], position: positions[row], size: sizes[row], id: ids[row], uri: uris.Value(row)}
		default:
			blobs[row] = blob{data: bytesAt(row), size: uint64(len(bytesAt(row)))}
		}
	}
	return blobs
}

// storeOutside writes the blobs that are too large for the data file.
func (b *blobWriter) storeOutside(ctx context.Context, field *schema.Field, blobs []blob) error {
	limits, err := limitsOf(field, b.options.PackBytes)
	for i := 0; i < len(blobs) && err == nil; i++ {
		switch value, size := &blobs[i], int64(len(blobs[i].data)); {
		case size > limits.packed:
			err = b.storeAlone(ctx, value)
		case size > limits.inline:
			err = b.storeInPack(ctx, value, limits.pack)
		}
	}
	return err
}

func (b *blobWriter) folder() string { return strings.TrimSuffix(b.dataPath, path.Ext(b.dataPath)) }

// fileOf names a blob file by its id in binary, lowest digit first.
func (b *blobWriter) fileOf(id uint32) string {
	return fmt.Sprintf("%s/%032b.blob", b.folder(), bits.Reverse32(id))
}

// create starts the next blob file.
func (b *blobWriter) create(ctx context.Context) (_ *output, id uint32, err error) {
	id = uint32(len(b.paths) + 1)
	name := b.fileOf(id)
	file, err := b.store.Create(ctx, name)
	if err != nil {
		return nil, 0, err
	}
	created := newOutput(file, b.options.Checksums)
	b.paths, b.summers = append(b.paths, name), append(b.summers, created.summer)
	return created, id, nil
}

func (b *blobWriter) storeAlone(ctx context.Context, value *blob) error {
	file, id, err := b.create(ctx)
	if err != nil {
		return err
	}
	defer file.Abort()
	value.kind, value.id = schema.BlobInOwnFile, id
	if err := file.Write(ctx, value.data); err != nil {
		return err
	}
	return file.Commit(ctx)
}

func (b *blobWriter) storeInPack(ctx context.Context, value *blob, full int64) error {
	if b.pack != nil && b.pack.size+int64(value.size) > full {
		if err := b.closePack(ctx); err != nil {
			return err
		}
	}
	if b.pack == nil {
		pack, id, err := b.create(ctx)
		if err != nil {
			return err
		}
		b.pack, b.packID = pack, id
	}
	return b.pack.append(ctx, func(to *appender) error {
		value.kind, value.id, value.position = schema.BlobInPack, b.packID, to.addUnaligned(value.data).position
		return nil
	})
}

func (b *blobWriter) closePack(ctx context.Context) error {
	if b.pack == nil {
		return nil
	}
	err := b.pack.file.Commit(ctx)
	if err == nil {
		b.pack = nil
	}
	return err
}

func (b *blobWriter) abort(ctx context.Context) {
	if b.finished || len(b.paths) == 0 {
		return
	}
	if b.pack != nil {
		b.pack.file.Abort()
	}
	// What cannot be removed now is left to a cleanup.
	for _, name := range b.paths {
		_ = b.store.Delete(ctx, name)
	}
	_ = b.store.Prune(ctx, b.folder())
	b.pack, b.paths = nil, nil
}

func descriptors(blobs []blob, secondGeneration bool) (arrow.Array, error) {
	position := descriptorMember(blobs, arrow.PrimitiveTypes.Uint64, func(b *blob) uint64 { return b.position })
	size := descriptorMember(blobs, arrow.PrimitiveTypes.Uint64, func(b *blob) uint64 { return b.size })
	parts := column.Parts{Type: schema.BlobV1Description, Rows: len(blobs), Children: []arrow.ArrayData{position, size}}
	parts.Validity = mem.Zeroed(column.BitmapBytes(len(blobs)))
	uris := column.NewStringBuilder(arrow.BinaryTypes.String, len(blobs))
	defer uris.Free()
	for row, value := range blobs {
		uris.Append([]byte(value.uri))
		if !value.null {
			column.SetBit(parts.Validity, row)
		}
	}
	if !secondGeneration {
		return parts.Array(), nil
	}
	uri, err := uris.Array()
	if err != nil {
		parts.Free()
		return nil, err
	}
	defer uri.Release()
	uri.Data().Retain()
	kind := descriptorMember(blobs, arrow.PrimitiveTypes.Uint8, func(b *blob) uint8 { return b.kind })
	id := descriptorMember(blobs, arrow.PrimitiveTypes.Uint32, func(b *blob) uint32 { return b.id })
	parts.Type, parts.Children = schema.BlobV2Description, []arrow.ArrayData{kind, position, size, id, uri.Data()}
	return parts.Array(), nil
}

func descriptorMember[T mem.Word](blobs []blob, t arrow.DataType, get func(*blob) T) arrow.ArrayData {
	words := mem.AllocOf[T](len(blobs))
	for i := range blobs {
		words[i] = get(&blobs[i])
	}
	parts := column.Parts{Type: t, Rows: len(blobs), Values: mem.Bytes(words)}
	return parts.Data()
}

// storedFields lists the fields as the file's own schema has them. There a second-generation blob is
// its descriptor, whose members follow it without ids.
func storedFields(s *schema.Schema) (fields []*pb.Field, metadata map[string][]byte) {
	stored, blobs := &schema.Schema{Metadata: s.Metadata}, map[int32]bool{}
	for _, field := range s.Fields {
		stored.Fields = append(stored.Fields, field.Replace(func(f *schema.Field) *schema.Field {
			if !f.IsBlobV2() {
				return nil
			}
			blobs[f.ID] = true
			return schema.BlobDescription(f)
		}))
	}
	listed, metadata := stored.Wire()
	for _, field := range listed {
		if fields = append(fields, field); blobs[field.Id] {
			members, _ := schema.FromArrow(arrow.NewSchema(schema.BlobV2Description.Fields(), nil)) // Its types are plain.
			memberFields, _ := members.Wire()
			for _, member := range memberFields {
				member.Id, fields = -1, append(fields, member)
			}
		}
	}
	return fields, metadata
}
