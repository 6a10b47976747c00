package query

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/fragment"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/table"
)

// BlobColumns returns the top-level fields that hold blobs of the second generation.
func BlobColumns(in *schema.Schema) []*schema.Field {
	return slices.DeleteFunc(slices.Clone(in.Fields), func(f *schema.Field) bool {
		return !slices.ContainsFunc(slices.Collect(f.All()), (*schema.Field).IsBlobV2)
	})
}

// ManagedBlobs visits the objects that a fragment's managed blobs lie in, perhaps more than once. No manifest lists
// those, so it reads the blobs' descriptions.
func ManagedBlobs(ctx context.Context, snapshot *table.Snapshot, f *table.Fragment, withDeleted bool,
	visit func(fragment.ManagedBlob),
) error {
	fields := BlobColumns(snapshot.Schema)
	if len(fields) == 0 || snapshot.Manifest.ReaderFlags&table.FlagManagedBlobs == 0 {
		return nil
	}
	request := Request{
		Fragments: []*table.Fragment{f}, WithDeleted: withDeleted, WithRowID: withDeleted, Stored: true, NoIndex: true,
	}
	for _, field := range fields {
		request.Columns = append(request.Columns, Column{Name: field.Name})
	}
	plan, err := Prepare(ctx, Source{Snapshot: snapshot}, request)
	if err != nil {
		return err
	}
	return plan.Run(ctx).Drain(ctx, func(batch arrow.RecordBatch) error {
		for i, field := range fields {
			err := fragment.EachManagedBlob(snapshot.Table, f.Wire, field, batch.Column(i).Data(), visit)
			if err != nil {
				return err
			}
		}
		return nil
	})
}
