package engine

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/commit"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file/filewriter"
	"lance_go/engine/internal/fragment/fragmentwriter"
	"lance_go/engine/internal/mutate/insert"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/records"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/table"
	"lance_go/engine/internal/txn"
)

// WriteMode says what a write does about a table that exists. Where there is none, every mode creates it.
type WriteMode string

// The modes.
const (
	Create    WriteMode = "create" // fail with ErrExists
	Append    WriteMode = "append"
	Overwrite WriteMode = "overwrite"
)

// DefaultFileVersion is the file format of a new table.
var DefaultFileVersion = schema.Format(0).String()

// WriteOptions are the choices for a write. The zero value appends, with the defaults.
type WriteOptions struct {
	Mode            WriteMode `json:"mode"`
	FileVersion     string    `json:"file_version"`       // "2.0", "2.1" or "2.2"; by default that of the table
	MaxRowsPerFile  int64     `json:"max_rows_per_file"`  // where a new fragment starts; by default 1,048,576
	MaxBytesPerFile int64     `json:"max_bytes_per_file"` // the same in bytes, checked between pages
	DataCacheBytes  int64     `json:"data_cache_bytes"`   // how much Arrow data gathers before pages are cut
	MaxPageBytes    int64     `json:"max_page_bytes"`     // the size at which a page is cut
	BlobPackBytes   int64     `json:"blob_pack_bytes"`    // the size of a file that blobs share

	// A blob that is given as a URI stays where it is, which must be in one of the table's bases that is no table.
	ExternalBlobs bool `json:"external_blobs"` // it may lie anywhere
	IngestBlobs   bool `json:"ingest_blobs"`   // its bytes are copied into the table, from anywhere

	// TargetBases take the new data files in turn, in place of the table's own folder. Each is a name or a path.
	TargetBases []string `json:"target_bases"`
	// TargetAllBases, if set, takes every base for a target, and if true the table's own folder before them.
	TargetAllBases *bool `json:"target_all_bases"`
	// InitialBases are those of the table that the write creates. See Dataset.AddBases for one that exists.
	InitialBases []Base `json:"initial_bases"`

	// Resident is a hint that the caller keeps all the data in memory until the write ends.
	Resident bool `json:"resident"`
	// Watch hears of each fragment before its file is made, and again once that is complete.
	Watch func(ctx context.Context, fragment FragmentMetadata, complete bool) error `json:"-"`

	Properties map[string]string `json:"properties"` // of the transaction; see MessageKey

	// These matter only where the write creates the table.
	StableRowIDs     bool              `json:"stable_row_ids"`     // rows keep their _rowid when they move
	OldManifestNames bool              `json:"old_manifest_names"` // for old readers; opening lists every version
	Config           map[string]string `json:"config"`             // see Dataset.Config
}

// Write adds rows to the latest version of a table, or replaces them, or creates it. If it fails, it leaves no file.
func (p Place) Write(ctx context.Context, data array.RecordReader, options WriteOptions) (*Dataset, error) {
	base, err := p.latestOrNone(ctx)
	if err != nil {
		return nil, err
	}
	return p.write(ctx, base, data, options)
}

// Write is Place.Write from this version on.
func (d *Dataset) Write(ctx context.Context, data array.RecordReader, options WriteOptions) (*Dataset, error) {
	return d.write(ctx, d.snapshot, data, options)
}

func (p Place) latestOrNone(ctx context.Context) (latest *table.Snapshot, err error) {
	latest, err = p.table.Latest(ctx)
	if errors.Is(err, table.ErrNoTable) {
		return nil, nil
	}
	return latest, err
}

func (p Place) write(ctx context.Context, base *table.Snapshot, data array.RecordReader, options WriteOptions,
) (*Dataset, error) {
	staged, err := p.stage(ctx, base, data, options)
	if err != nil {
		return nil, err
	}
	written, err := p.commitStaged(ctx, base, staged, options)
	if err != nil && !errors.Is(err, ErrUnknownOutcome) {
		staged.Discard(ctx)
	}
	return written, err
}

func (p Place) stage(ctx context.Context, base *table.Snapshot, data array.RecordReader, o WriteOptions,
) (insert.Staged, error) {
	switch {
	case o.Mode == Create && base != nil:
		return insert.Staged{}, errs.Exists.Errorf("dataset already exists: %s; use the mode append or overwrite",
			p.Location())
	case o.Mode != Create && o.Mode != Overwrite && o.Mode != Append && o.Mode != "":
		return insert.Staged{}, errs.Invalid.Errorf("unknown mode %q: use create, append or overwrite", o.Mode)
	}
	request := insert.Request{Base: base, Replace: o.Mode == Overwrite, Version: o.FileVersion,
		Options: fragmentwriter.Options{
			Options: filewriter.Options{
				CacheBytes: o.DataCacheBytes, MaxPageBytes: o.MaxPageBytes, PackBytes: o.BlobPackBytes,
				Resident: o.Resident,
			},
			MaxRows: o.MaxRowsPerFile, MaxBytes: o.MaxBytesPerFile,
		}}
	if o.Watch != nil {
		request.Options.Watch = func(ctx context.Context, fragment *pb.Fragment, complete bool) error {
			described := describeFragment(fragment)
			return callBack(ctx, func(ctx context.Context) error { return o.Watch(ctx, described, complete) })
		}
	}
	stream, err := records.FromReader(data)
	if err != nil {
		return insert.Staged{}, err
	}
	var bases []*pb.BasePath
	switch {
	case base == nil:
		p, bases, err = p.withInitialBases(ctx, convertAll(o.InitialBases, Base.wire))
		request.Bases = bases
	case len(o.InitialBases) > 0:
		err = txn.ErrBasesNeedNewTable
	default:
		p.table, bases = base.Table, base.Manifest.BasePaths
	}
	if err != nil {
		return insert.Staged{}, err
	}
	request.Options.External, request.Options.Managed.Find = p.externalBlobs(bases, o), p.table.ManagedBlob
	request.Options.Targets, err = p.targets(ctx, bases, o)
	if err != nil {
		return insert.Staged{}, err
	}
	return insert.Stage(ctx, p.table, stream, request)
}

func (p Place) commitStaged(ctx context.Context, base *table.Snapshot, staged insert.Staged, o WriteOptions,
) (*Dataset, error) {
	choices := commit.Options{FileVersion: staged.Format.String(), StableRowIDs: o.StableRowIDs}
	if o.OldManifestNames {
		choices.Naming = table.PlainNumbers
	}
	if base == nil {
		p.table = staged.In
		created, err := p.create(ctx, staged.Overwrite(o.Properties, o.Config), choices)
		if !errors.Is(err, errs.Exists) || o.Mode == Create || len(staged.Bases) > 0 {
			return created, err
		}
		if base, err = p.table.Latest(ctx); err != nil {
			return nil, err
		}
		if o.Mode != Overwrite && !staged.Fits(base) {
			return nil, errs.Conflict.Errorf("another writer created %s meanwhile, with another schema", p.Location())
		}
	}
	if o.Mode != Overwrite {
		return p.at(base).commit(ctx, staged.Append(o.Properties), commit.Options{})
	}
	// The new rows owe nothing to the old ones, so after a conflict only the commit runs again.
	return p.at(base).WithRetry(ctx, DefaultRetry, func(d *Dataset) (*Dataset, error) {
		return d.commit(ctx, staged.Overwrite(o.Properties, nil), choices)
	})
}

// Uncommitted is fragments that no version names yet, and what a commit of them needs.
type Uncommitted struct {
	Fragments   []FragmentMetadata `json:"fragments"`
	ReadVersion uint64             `json:"read_version"` // 0 if there is no table
	Schema      LanceSchema        `json:"schema"`       // for an Overwrite; empty for an Append
	Bases       []Base             `json:"bases"`        // for an Overwrite that creates the table
}

// WriteFragments is Write without the commit.
func (p Place) WriteFragments(ctx context.Context, data array.RecordReader, options WriteOptions) (Uncommitted, error) {
	base, err := p.latestOrNone(ctx)
	if err != nil {
		return Uncommitted{}, err
	}
	return p.writeFragments(ctx, base, data, options)
}

// WriteFragments is Write without the commit.
func (d *Dataset) WriteFragments(ctx context.Context, data array.RecordReader, options WriteOptions,
) (Uncommitted, error) {
	return d.writeFragments(ctx, d.snapshot, data, options)
}

func (p Place) writeFragments(ctx context.Context, base *table.Snapshot, data array.RecordReader, options WriteOptions,
) (written Uncommitted, err error) {
	staged, err := p.stage(ctx, base, data, options)
	if err != nil {
		return written, err
	}
	written.Fragments, written.Bases = describeFragments(staged.Fragments), convertAll(staged.Bases, describeBase)
	if base != nil {
		written.ReadVersion = base.Version()
	}
	if base == nil || options.Mode == Overwrite {
		written.Schema = lanceSchemaOf(staged.Fields)
	}
	return written, nil
}

// WriteFragment writes all the rows as one fragment. In the mode Create it takes no notice of a table that exists.
func (p Place) WriteFragment(ctx context.Context, data array.RecordReader, options WriteOptions,
) (_ FragmentMetadata, err error) {
	var base *table.Snapshot
	if options.Mode != Create {
		if base, err = p.latestOrNone(ctx); err != nil {
			return FragmentMetadata{}, err
		}
	}
	options.MaxRowsPerFile, options.MaxBytesPerFile = fragmentwriter.NoRowLimit, 0
	staged, err := p.stage(ctx, base, data, options)
	switch {
	case err != nil:
	case len(staged.Fragments) == 0:
		err = errs.Invalid.Errorf("the data is empty, and a fragment needs a row")
	case len(staged.Fragments) > 1:
		staged.Discard(ctx)
		err = errs.Invalid.Errorf("a fragment holds at most %d rows", uint32(fragmentwriter.NoRowLimit))
	default:
		return describeFragment(staged.Fragments[0]), nil
	}
	return FragmentMetadata{}, err
}
