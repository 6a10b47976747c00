// Package index holds what every kind of index implements, and the handles through which it reaches its files.
//
// An index is one or more segments, each an immutable folder that covers some fragments. A segment holds
// an id for each row, and knows nothing of what became of the row since: package catalog does.
package index

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/table/indexkind"
)

// Kind is the code of one kind of index. It has no state.
type Kind interface {
	Info() *indexkind.Info
	// Check says, without I/O, why a segment cannot be used: its version, say. Such an index is scanned around.
	Check(entry *pb.IndexEntry) error
	// Write makes one segment. It serves creation, updates, merges and remaps alike.
	Write(ctx context.Context, job *Job) (Written, error)
	// Prewarm loads all of a segment into the cache. Positions are those of a text index.
	Prewarm(ctx context.Context, segment *Segment, positions bool) error
	// Describe gives what listings show of a segment.
	Describe(ctx context.Context, segment *Segment) (Description, error)
	// Statistics gives figures about a segment, to be marshalled as a JSON object.
	Statistics(ctx context.Context, segment *Segment) (any, error)
}

// The families of kinds.
const (
	Scalar = indexkind.Scalar
	Vector = indexkind.Vector
	Text   = indexkind.Text
)

// Description is what listings show of a segment.
type Description struct {
	Type    string // such as BTree, Inverted or IVF_PQ
	Details any    // marshalled as a JSON object; nil is an empty one
}

// Job asks for a segment that holds the surviving rows of some old ones, and some new rows.
type Job struct {
	Field *schema.Field
	// Params are the kind's own options, for a new index. They are nil if Like is set.
	Params any
	// Like is the segment whose settings and trained model go on. It may be untrained, and need not be among Old.
	Like *Segment
	// Retrain asks for Like's settings with a new model. Old is then empty.
	Retrain bool
	Old     []Old
	// New is never nil. It has no rows in a remap, or if the index is to be left untrained.
	New Rows
	// Sample, if not nil, is what a new model is trained on in place of New.
	Sample Rows
	// StableIDs says that the table has stable row ids, which some kinds' versions depend on.
	StableIDs bool
	Out       *Output
}

// ErrColumnType is inside the error of a Write for a column that the kind cannot index.
var ErrColumnType = errors.New("wrong type of column")

// ErrUnmergeable is inside the error of a Write that cannot take rows from the job's old segments, and has made
// no file. Their rows are then read from the table. If the error is errs.Unsupported too, a remap leaves them out.
var ErrUnmergeable = errors.New("the segments cannot be merged")

// Old is a segment whose rows go into a new one.
type Old struct {
	*Segment
	// Translate replaces each of the segment's ids by the one to write, or by rowid.Gone for a row to
	// leave out. It is safe from many goroutines.
	Translate func(ids []uint64)
	// Keeps, if not nil, reports whether Translate is known to leave an id as it is, and so all lower ones with the
	// same high half.
	Keeps func(last uint64) bool
}

// Unmergeable turns the error of an old segment in a form that is not supported into an ErrUnmergeable.
func Unmergeable(err error) error {
	if errs.KindOf(err) == errs.Unsupported {
		return fmt.Errorf("%w: %w", ErrUnmergeable, err)
	}
	return err
}

// Written is what the manifest records of a new segment.
type Written struct {
	Details *pb.Any
	Version int32
	// Untrained says that the segment holds no row, whatever the job offered, and so covers nothing.
	Untrained bool
}

// Rows is the live rows of a column in some fragments. Its chunks can be read in any order, more than
// once and from many goroutines, as by sched.Each.
type Rows interface {
	// Len is the number of rows, nulls included.
	Len() int64
	Chunks() int
	// Read calls use with one chunk, which it borrows. Each chunk is about a core's cache in size. One whose
	// values are of varying width, and turn out far larger, comes in several parts.
	Read(ctx context.Context, chunk int, use func(Chunk) error) error
	// Take returns the values at strictly ascending positions below Len, as an owned array.
	Take(ctx context.Context, positions []int64) (arrow.Array, error)
}

// Chunk is some neighbouring rows. A value below a null struct is null.
type Chunk struct {
	First  int64 // the position of the first row among all
	Values arrow.Array
	IDs    []uint64
}

// NullIDs returns the ids of the rows whose values are null.
func NullIDs(values arrow.Array, ids []uint64) []uint64 {
	if values.NullN() == 0 {
		return nil
	}
	nulls, valid := make([]uint64, 0, values.NullN()), column.ValidRows(values)
	defer mem.Free(valid)
	for row := range column.ClearBits(valid, values.Len()) {
		nulls = append(nulls, ids[row])
	}
	return nulls
}

// CheckEntry is Kind.Check for a kind that is known up to some version, and up to some field of its details.
func CheckEntry(info *indexkind.Info, entry *pb.IndexEntry, lastVersion int32, lastField int) error {
	if version := entry.GetIndexVersion(); version > lastVersion {
		return errs.Unsupported.Errorf("version %d of %s indices is not supported", version, info.Type)
	}
	details := entry.Details.GetValue()
	known := lastField > 0 || len(details) == 0
	for fields := (pb.Fields{Rest: details}); known && fields.Next(); {
		known = int(fields.Number()) <= lastField
	}
	if !known {
		return errs.Unsupported.Errorf("it has settings that %s indices did not have when this release was made", info.Type)
	}
	return nil
}
