package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"lance_go/engine"
	"lance_go/engine/host"
)

const schemasKept = 1024

// schemaTable names schemas by a hash of their content. Python keeps those that it has imported, and
// asks for another by its name, so a call seldom pays for exporting one.
type schemaTable struct {
	seed          maphash.Seed
	mutex         sync.Mutex
	recent, older map[uint64]*arrow.Schema
	last          atomic.Pointer[namedSchema] // a run of like queries shares one
}

type namedSchema struct {
	schema *arrow.Schema
	id     uint64
}

var schemas = schemaTable{seed: maphash.MakeSeed(), recent: map[uint64]*arrow.Schema{}}

// intern returns the name of a schema, which find knows until schemasKept others have come.
func (t *schemaTable) intern(schema *arrow.Schema) uint64 {
	if last := t.last.Load(); last != nil && last.schema == schema {
		return last.id
	}
	content := appendMetadata(make([]byte, 0, 1024), schema.Metadata())
	for i := range schema.NumFields() {
		content = appendField(content, schema.Field(i))
	}
	id := max(1, maphash.Bytes(t.seed, content))
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.recent[id] == nil {
		if len(t.recent) == schemasKept {
			t.recent, t.older = map[uint64]*arrow.Schema{}, t.recent
		}
		t.recent[id] = schema
	}
	t.last.Store(&namedSchema{schema, id})
	return id
}

func (t *schemaTable) find(id uint64) *arrow.Schema {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if schema := t.recent[id]; schema != nil {
		return schema
	}
	return t.older[id]
}

func appendText(content []byte, text string) []byte {
	return append(binary.AppendUvarint(content, uint64(len(text))), text...)
}

func appendMetadata(content []byte, metadata arrow.Metadata) []byte {
	content = binary.AppendUvarint(content, uint64(metadata.Len()))
	for i, key := range metadata.Keys() {
		content = appendText(appendText(content, key), metadata.Values()[i])
	}
	return content
}

func appendFlag(content []byte, flag bool) []byte {
	if flag {
		return append(content, 1)
	}
	return append(content, 0)
}

func appendField(content []byte, field arrow.Field) []byte {
	content = appendFlag(appendMetadata(appendText(content, field.Name), field.Metadata), field.Nullable)
	return appendType(content, field.Type)
}

func appendType(content []byte, dataType arrow.DataType) []byte {
	content = append(content, byte(dataType.ID()))
	switch t := dataType.(type) {
	case *arrow.DictionaryType:
		return appendType(appendType(appendFlag(content, t.Ordered), t.IndexType), t.ValueType)
	case *arrow.TimestampType:
		return appendText(append(content, byte(t.Unit)), t.TimeZone)
	case arrow.TemporalWithUnit:
		return append(content, byte(t.TimeUnit()))
	case arrow.DecimalType:
		return binary.AppendVarint(append(content, byte(t.GetPrecision())), int64(t.GetScale()))
	case *arrow.FixedSizeBinaryType:
		return binary.AppendUvarint(content, uint64(t.ByteWidth))
	case *arrow.FixedSizeListType:
		content = binary.AppendUvarint(content, uint64(t.Len()))
	case *arrow.MapType:
		content = appendFlag(content, t.KeysSorted)
	}
	if nested, ok := dataType.(arrow.NestedType); ok {
		content = binary.AppendUvarint(content, uint64(nested.NumFields()))
		for _, child := range nested.Fields() {
			content = appendField(content, child)
		}
	}
	return content
}

// arrowValue is a pyarrow Schema, RecordBatch or Array (as a batch of one column) inside options or a
// result, where it travels as Arrow IPC. It suits small values. A decoded batch is on the Go heap.
type arrowValue struct {
	Schema *arrow.Schema
	Batch  arrow.RecordBatch // nil for a schema alone; borrowed in a result
}

func (v arrowValue) MarshalJSON() ([]byte, error) {
	if v.Batch != nil {
		v.Schema = v.Batch.Schema()
	}
	if v.Schema == nil {
		return []byte("null"), nil
	}
	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(v.Schema))
	if v.Batch != nil {
		if err := writer.Write(v.Batch); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return json.Marshal(stream.Bytes())
}

func (v *arrowValue) UnmarshalJSON(text []byte) error {
	var given struct {
		Stream []byte             `json:"stream"`
		Maps   map[int]mapDetails `json:"maps"`
	}
	if err := json.Unmarshal(text, &given); err != nil || given.Stream == nil {
		return err
	}
	reader, err := ipc.NewReader(bytes.NewReader(given.Stream))
	if err != nil {
		return host.Errorf(engine.ErrInvalid, "cannot take an Arrow value: %w", err)
	}
	v.Schema, err = restoreMaps(reader.Schema(), given.Maps)
	if err != nil {
		return err
	}
	if reader.Next() {
		v.Batch = reader.RecordBatch()
	}
	return reader.Err()
}
