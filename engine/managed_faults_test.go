package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/store/memory"
)

// writingManaged writes a row whose blob is the whole of a new object, which holds its own name.
func writingManaged(t *testing.T, mode WriteMode, name string) operation {
	member := func(name string, kind arrow.DataType) arrow.Field {
		return arrow.Field{Name: name, Type: kind, Nullable: true}
	}
	blob := member("b", arrow.StructOf(
		member("kind", arrow.PrimitiveTypes.Uint8), member("data", arrow.BinaryTypes.LargeBinary),
		member("uri", arrow.BinaryTypes.String), member("blob_id", arrow.PrimitiveTypes.Uint32),
		member("blob_size", arrow.PrimitiveTypes.Uint64), member("position", arrow.PrimitiveTypes.Uint64),
	))
	blob.Metadata = arrow.MetadataFrom(map[string]string{schema.ExtensionNameKey: schema.BlobExtension})
	layout := arrow.NewSchema([]arrow.Field{blob}, new(arrow.MetadataFrom(map[string]string{schema.ManagedBlobsKey: "true"})))
	path := "_blobs/" + name + ".blob"
	row := fmt.Sprintf(`[{"b": {"kind": 4, "uri": %q, "blob_size": %d, "position": 0}}]`, path, len(name))
	return func(ctx context.Context, d *Dataset) (*Dataset, error) {
		if err := d.table.Store.Put(ctx, path, []byte(name), store.Replace); err != nil {
			return nil, err
		}
		batch, _, err := array.RecordFromJSON(arrowmemory.DefaultAllocator, layout, strings.NewReader(row))
		require.NoError(t, err)
		rows, _ := array.NewRecordReader(layout, []arrow.RecordBatch{batch})
		return d.Place.Write(ctx, rows, WriteOptions{Mode: mode})
	}
}

// blobsIn returns all the blobs of a table, or "" if there is none.
func blobsIn(t *testing.T, disk *memory.Store, folder, branch string) (all string) {
	ds, err := placeOn(t, disk, folder).Checkout(t.Context(), Ref{Branch: branch})
	if errors.Is(err, ErrNotFound) {
		return ""
	}
	require.NoError(t, err)
	rows, err := ds.Scan(t.Context(), Request{BlobBytes: true})
	require.NoError(t, err)
	defer rows.Release()
	for rows.Next() {
		all += string(rows.RecordBatch().Column(0).(*array.LargeBinary).ValueBytes())
	}
	require.NoError(t, rows.Err())
	return all
}

func TestEveryCallOnManagedBlobsFailsInTurn(t *testing.T) {
	compacting := func(ctx context.Context, d *Dataset) (*Dataset, error) {
		return withoutCounts(d.Compact(ctx, CompactionOptions{}))
	}
	prepared, healthy := memory.New(diskURI), once(memory.None)
	for _, step := range []forkOperation{
		inPlace(writingManaged(t, Create, "a")), inPlace(branching("dev")), onDev(writingManaged(t, Append, "b")),
		onDev(compacting), inPlace(writingManaged(t, Overwrite, "x")), inPlace(writingManaged(t, Overwrite, "c")),
	} {
		var err error
		prepared, _, err = attemptFork(t, prepared, step, 1, healthy)
		require.NoError(t, err)
	}
	const before = "c ab "
	for name, kind := range map[string]struct {
		run   forkOperation
		after string
	}{
		"append": {inPlace(writingManaged(t, Append, "d")), "cd ab "}, "deep clone": {forkKinds["deep clone"], "c ab ab"},
		"cleanup": {forkKinds["cleanup"], before}, "cleanup of a branch": {forkKinds["cleanup of a branch"], before},
	} {
		for label, fault := range faults {
			for n, more := int64(1), true; more; n++ {
				disk, reached, err := attemptFork(t, prepared, kind.run, n, fault)
				where := fmt.Sprintf("%s, %s at call %d: %v", name, label, n, err)
				more, disk = reached, disk.AfterCrash()
				cleanUpForks(t, disk)
				seen := blobsIn(t, disk, "t", MainBranch) + " " + blobsIn(t, disk, "t", "dev") + " " + blobsIn(t, disk, "new", "")
				switch {
				case err == nil:
					require.Equal(t, kind.after, seen, where)
				case errors.Is(err, ErrUnknownOutcome):
					require.Contains(t, []string{before, kind.after}, seen, where)
				default:
					require.Equal(t, before, seen, where)
				}
				_, err = disk.ReadAll(t.Context(), "t/_blobs/x.blob")
				require.ErrorIs(t, err, ErrNotFound, where)
			}
		}
	}
}
