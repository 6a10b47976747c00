package engine

import (
	"cmp"
	"context"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file/filewriter"
	"lance_go/engine/internal/fragment/fragmentwriter"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/table"
	"lance_go/engine/internal/txn"
)

// Base is another folder that holds some of a table's files. No cleanup of the table removes any there.
type Base struct {
	ID      uint32  `json:"id"`              // in a new base, 0 asks for the next
	Name    *string `json:"name"`            // by which a write can target it
	Path    string  `json:"path"`            // or a URI. A relative one is stored as absolute
	IsTable bool    `json:"is_dataset_root"` // data files lie in its folder "data", and not directly in it
}

func (b Base) wire() *pb.BasePath {
	return &pb.BasePath{Id: b.ID, Name: b.Name, Path: b.Path, IsTableRoot: b.IsTable}
}

func describeBase(b *pb.BasePath) Base { return Base{b.Id, b.Name, b.Path, b.IsTableRoot} }

// Bases returns the table's bases, in no order. The source of a shallow clone or a branch is one.
func (d *Dataset) Bases() []Base { return convertAll(d.snapshot.Manifest.BasePaths, describeBase) }

// AddBases commits a version with more bases. Properties are those of the transaction.
func (d *Dataset) AddBases(ctx context.Context, bases []Base, properties map[string]string) (*Dataset, error) {
	added, err := d.table.Absolute(ctx, convertAll(bases, Base.wire))
	if err != nil {
		return nil, err
	}
	return d.change(ctx, DefaultRetry, func(context.Context, *table.Snapshot) (*pb.Transaction, error) {
		operation := &pb.Transaction_AddBases{AddBases: &pb.AddBases{Bases: added}}
		return &pb.Transaction{Properties: properties, Operation: operation}, nil
	})
}

// withInitialBases returns the place of a new table with some bases, and those with their ids and absolute paths.
func (p Place) withInitialBases(ctx context.Context, given []*pb.BasePath) (_ Place, bases []*pb.BasePath, err error) {
	bases, err = p.table.Absolute(ctx, given)
	if err != nil {
		return p, nil, err
	}
	bases, err = txn.WithBases(nil, bases)
	if err != nil {
		return p, nil, err
	}
	p.table, err = p.table.WithBases(ctx, bases)
	return p, bases, err
}

// targets returns the folders that take the data files of a write in turn, or none for the table's own.
func (p Place) targets(ctx context.Context, bases []*pb.BasePath, o WriteOptions) ([]fragmentwriter.Target, error) {
	var ids []*uint32
	if o.TargetAllBases != nil {
		if len(o.TargetBases) > 0 || len(bases) == 0 && !*o.TargetAllBases {
			return nil, errs.Invalid.Errorf("target_all_bases cannot go with target_bases, and needs a base to write to")
		}
		if *o.TargetAllBases {
			ids = append(ids, nil)
		}
		byID := func(a, b *pb.BasePath) int { return cmp.Compare(a.Id, b.Id) }
		for _, base := range slices.SortedFunc(slices.Values(bases), byID) {
			ids = append(ids, &base.Id)
		}
	}
	for _, reference := range o.TargetBases {
		id, err := p.table.FindBase(ctx, bases, reference)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	var targets []fragmentwriter.Target
	for _, id := range ids {
		switch other, err := p.table.IsAnotherTable(ctx, id); {
		case err != nil:
			return nil, err
		case !other:
			targets = append(targets, fragmentwriter.Target{Base: id, Folder: p.table.DataFolderOf(id)})
		case o.TargetAllBases == nil:
			return nil, errs.Invalid.Errorf("base %d, at %s, is another table, whose cleanup would remove the new files",
				*id, p.table.Base(*id).Locate(""))
		}
	}
	return targets, nil
}

func (p Place) externalBlobs(bases []*pb.BasePath, o WriteOptions) filewriter.External {
	external := filewriter.External{Bases: p.table.BlobBases(bases), Anywhere: o.ExternalBlobs}
	if !o.IngestBlobs {
		return external
	}
	external.Find = func(ctx context.Context, uri string) (store.File, error) {
		if !strings.Contains(uri, "://") {
			path, err := filepath.Abs(uri)
			if err != nil {
				return store.File{}, errs.Invalid.Errorf("cannot find the blob %q: %w", uri, err)
			}
			uri = (&url.URL{Scheme: "file", Path: path}).String()
		}
		return p.table.ExternalBlob(ctx, uri, map[string]store.Store{})
	}
	return external
}
