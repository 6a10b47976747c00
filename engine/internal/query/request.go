// Package query answers a Request on a snapshot. Prepare binds it to a Plan, and for each run the planner makes
// that a tree of nodes, which running, counting, explaining and analysing all use.
package query

import (
	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/rowid/rowset"
	"lance_go/engine/internal/table"
)

// Columns that every table has, though no schema lists them.
const (
	RowID      = "_rowid"
	RowAddress = "_rowaddr"
	RowOffset  = "_rowoffset" // the row's position among the live rows
	CreatedAt  = "_row_created_at_version"
	UpdatedAt  = "_row_last_updated_at_version"
)

// Defaults of a Request.
const (
	DefaultBatchSize    = 8192
	DefaultIOBufferSize = 2 << 30
)

// Source is what a query reads.
type Source struct {
	Snapshot *table.Snapshot
	Indices  *cache.Cache
}

// Request says what to read. The zero value reads every row of every column.
type Request struct {
	Columns   []Column // nil for all; empty for none, which still counts rows
	Filter    Filter
	Fragments []*table.Fragment // nil for all; they need not be in the snapshot
	Limit     *int64
	Offset    int64
	OrderBy   []Ordering

	// TextFilter, if not nil, keeps only the rows that it matches. It is tested when Filter is.
	TextFilter *TextSearch
	// These three may be nil, and apply before any search. Condition is bound to the snapshot's top-level fields,
	// by their places. The sets hold row ids.
	Condition        *expr.Expr
	Rows, ExceptRows *rowset.Set
	// Computed are further columns, which come last. They are bound as Condition is, and cannot go with OrderBy.
	Computed []*expr.Expr

	WithRowID      bool
	WithRowAddress bool
	WithDeleted    bool // dead rows too, with a null RowID
	Blobs          BlobHandling
	Stored         bool // JSON stays JSONB, as a rewrite wants it

	Nearest    *Nearest
	Text       *TextSearch
	Postfilter bool // filter the rows that a search finds, not those that it looks among
	FastSearch bool // leave out the rows that a search's index does not cover
	NoIndex    bool // use no scalar index
	// OnlyListedScores leaves out a search's score or distance unless Columns is nil or lists it.
	OnlyListedScores bool

	BatchSize       int   // most rows a batch
	BatchBytes      int64 // a target, if not 0
	StrictBatchSize bool  // every batch but the last is full
	Bundled         bool  // small batches may come joined
	IOBufferSize    int64 // most bytes read ahead
	BatchReadahead  int   // most batches decoded ahead, if not 0

	// OnEnd is called once with what a run cost, when it ends for any reason.
	OnEnd func(Stats)
}

func (r *Request) searches() bool { return r.Nearest != nil || r.Text != nil }

func (r *Request) check() error {
	switch {
	case r.Limit != nil && *r.Limit < 0 || r.Offset < 0:
		return errs.Invalid.Errorf("limit and offset must be non-negative")
	case r.BatchSize < 0 || r.BatchBytes < 0 || r.IOBufferSize < 0 || r.BatchReadahead < 0:
		return errs.Invalid.Errorf("the sizes of batches and of the read-ahead must be positive")
	case r.StrictBatchSize && r.BatchBytes > 0:
		return errs.Invalid.Errorf("strict_batch_size cannot be combined with batch_size_bytes")
	case r.WithDeleted && !r.WithRowID:
		return errs.Invalid.Errorf("include_deleted_rows needs with_row_id, which is null for a deleted row")
	case r.WithDeleted && (r.searches() || r.TextFilter != nil):
		return errs.Invalid.Errorf("a search cannot include deleted rows")
	case r.WithDeleted && (r.Rows != nil || r.ExceptRows != nil):
		return errs.Invalid.Errorf("a list of row ids cannot include deleted rows, which have none")
	}
	return nil
}

// Column is one column of a result. Without SQL, Name is a column or a dotted path into one.
type Column struct {
	Name string
	SQL  string
}

// Filter is a condition in SQL, or a pickled pyarrow Expression. The zero value keeps every row.
type Filter struct {
	SQL   string
	Arrow []byte
}

// Ordering is one key of a sort.
type Ordering struct {
	Column     string
	Descending bool
	NullsFirst bool
}

// BlobHandling says how blob columns come back.
type BlobHandling int

const (
	// BlobDescriptions gives a struct that says where each value lies.
	BlobDescriptions BlobHandling = iota
	// BlobBytes gives the values as large_binary.
	BlobBytes
)

// Stats is what one run of a plan cost.
type Stats struct {
	OutputRows       int64
	IOPS             int64
	Requests         int64
	BytesRead        int64
	IndicesLoaded    int64
	PartsLoaded      int64
	IndexComparisons int64
	IndexCacheHits   int64
	IndexCacheMisses int64
	DiskCacheHits    int64
	DiskCacheBytes   int64
}
