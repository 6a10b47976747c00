package engine

import (
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/query"
	"lance_go/engine/internal/table"
)

// Request says what to read. The zero value reads every row of every column, in the table's order.
type Request struct {
	Columns   []Column // nil for all; empty for none, which still counts rows
	Filter    Filter
	Fragments []Fragment // nil for all; they may be of another version of the table
	Limit     *int64     // nil for no limit
	Offset    int64      // rows to skip first
	OrderBy   []Ordering

	// TextFilter keeps only the rows that it matches, beside Filter. It adds no score.
	TextFilter *TextQuery
	// If Rows is set, no other rows count, and those of ExceptRows never do. Both apply before any search.
	Rows, ExceptRows *RowSet

	WithRowID      bool // add the column _rowid
	WithRowAddress bool // add the column _rowaddr
	WithDeleted    bool // give deleted rows too, with a null _rowid
	BlobBytes      bool // give blobs as large_binary, and not as structs that say where they lie

	// Nearest makes the request a vector search, which adds the column _distance.
	Nearest *Nearest
	// Text makes it a full-text search, which adds the column _score.
	Text *TextQuery
	// Postfilter applies Filter and TextFilter to the rows that a search finds, and so may give fewer than were asked
	// for. By default a search looks only among the rows that pass. A condition on _distance or _score always follows.
	Postfilter bool
	// FastSearch leaves out the rows that a search's index does not cover yet.
	FastSearch bool
	// NoIndex evaluates Filter without any scalar index.
	NoIndex bool
	// OnlyListedScores leaves out _distance and _score unless Columns is nil or lists them.
	OnlyListedScores bool

	BatchSize       int   // most rows a batch; by default Settings.BatchSize
	BatchBytes      int64 // cut batches to about this size, if not 0
	StrictBatchSize bool  // every batch but the last is full
	Bundled         bool  // small batches may come joined, for a caller that slices them by BatchSize itself
	IOBufferSize    int64 // most bytes read ahead; by default Settings.IOBufferSize
	BatchReadahead  int   // most batches decoded ahead, if not 0

	// OnEnd is called once with what a run cost, when it ends for any reason.
	OnEnd func(ScanStats)
}

// Column is one column of a result.
type Column struct {
	Name string // without SQL, a column or a dotted path into one
	SQL  string // an expression that computes the column
}

// Columns lists stored columns by their names or dotted paths.
func Columns(names ...string) []Column {
	return convertAll(names, func(name string) Column { return Column{Name: name} })
}

// Filter is a condition on rows. The zero value keeps every row.
type Filter struct {
	SQL   string
	Arrow []byte // in place of SQL, a compute expression as Arrow's C++ library serialises it
}

// Ordering is one key of a sort.
type Ordering struct {
	Column     string
	Descending bool
	NullsFirst bool
}

// ScanStats is what one run of a plan cost.
type ScanStats struct {
	OutputRows       int64
	IOPS             int64 // reads of the store
	Requests         int64 // calls that asked for them
	BytesRead        int64
	IndicesLoaded    int64 // index segments that were not in the cache
	PartsLoaded      int64 // their pages, partitions and posting lists that were not
	IndexComparisons int64 // of keys, distances or scores
	IndexCacheHits   int64
	IndexCacheMisses int64
	DiskCacheHits    int64 // calls that the disk cache served, in whole or in part
	DiskCacheBytes   int64
}

func (r *Request) internal() (query.Request, error) {
	request := query.Request{
		Columns: internalColumns(r.Columns), Filter: query.Filter(r.Filter), Limit: r.Limit, Offset: r.Offset,
		WithRowID: r.WithRowID, WithRowAddress: r.WithRowAddress, WithDeleted: r.WithDeleted,
		Postfilter: r.Postfilter, FastSearch: r.FastSearch, NoIndex: r.NoIndex, OnlyListedScores: r.OnlyListedScores,
		BatchSize: r.BatchSize, BatchBytes: r.BatchBytes, StrictBatchSize: r.StrictBatchSize, Bundled: r.Bundled,
		IOBufferSize: r.IOBufferSize, BatchReadahead: r.BatchReadahead,
		Rows: r.Rows.internal(), ExceptRows: r.ExceptRows.internal(),
	}
	for _, key := range r.OrderBy {
		request.OrderBy = append(request.OrderBy, query.Ordering(key))
	}
	if r.BlobBytes {
		request.Blobs = query.BlobBytes
	}
	if r.Nearest != nil {
		request.Nearest = r.Nearest.internal()
	}
	if r.Text != nil {
		request.Text = r.Text.internal()
	}
	if r.TextFilter != nil {
		request.TextFilter = r.TextFilter.internal()
	}
	if onEnd := r.OnEnd; onEnd != nil {
		request.OnEnd = func(stats query.Stats) { onEnd(ScanStats(stats)) }
	}
	if r.Fragments != nil {
		request.Fragments = make([]*table.Fragment, len(r.Fragments))
	}
	for i, fragment := range r.Fragments {
		if fragment.stored == nil {
			return request, errs.Invalid.Errorf("fragment %d was not taken from a dataset", fragment.ID)
		}
		request.Fragments[i] = fragment.stored
	}
	return request, nil
}

// internalColumns keeps nil apart from empty.
func internalColumns(columns []Column) []query.Column {
	if columns == nil {
		return nil
	}
	return convertAll(columns, func(c Column) query.Column { return query.Column(c) })
}

// Fragment is a run of rows of one version. A table's fragments can be scanned apart, through Request.Fragments.
type Fragment struct {
	ID           uint64
	Rows         int64
	PhysicalRows int64 // deleted ones too

	stored *table.Fragment
}

func fragmentOf(stored *table.Fragment) Fragment {
	return Fragment{ID: uint64(stored.ID), Rows: stored.LiveRows, PhysicalRows: stored.PhysicalRows, stored: stored}
}

// Fragments returns the fragments in row order.
func (d *Dataset) Fragments() []Fragment { return convertAll(d.snapshot.Fragments, fragmentOf) }

// Fragment returns the fragment with an id, or an ErrNotFound.
func (d *Dataset) Fragment(id uint64) (Fragment, error) {
	if stored := d.snapshot.Fragment(id); stored != nil {
		return fragmentOf(stored), nil
	}
	return Fragment{}, errs.NotFound.Errorf("version %d of %s has no fragment %d", d.Version(), d.Location(), id)
}
