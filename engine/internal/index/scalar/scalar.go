// Package scalar implements the indices on a column's own values: the exact BTREE, BITMAP and LABEL_LIST, and
// ZONEMAP and BLOOMFILTER, which find the zones that may hold a value.
package scalar

import (
	"context"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/table/indexkind"
)

// The kinds. A label list is a bitmap index whose keys are the elements of lists.
var (
	BTree     index.ScalarKind = &btree{traits{indexkind.BTree}}
	Bitmap    index.ScalarKind = &bitmap{traits{indexkind.Bitmap}}
	LabelList index.ScalarKind = &bitmap{traits{indexkind.LabelList}}
)

func init() {
	index.Register(BTree)
	index.Register(Bitmap)
	index.Register(LabelList)
	index.Register(&zoneMap{traits{indexkind.ZoneMap}})
	index.Register(&bloomFilter{traits{indexkind.BloomFilter}})
}

// traits is the code that the kinds share.
type traits struct{ info *indexkind.Info }

func (t *traits) Info() *indexkind.Info { return t.info }

func (t *traits) Check(entry *pb.IndexEntry) error {
	return index.CheckEntry(t.info, entry, t.info.LastRowIDVersion+1, 0)
}

func (t *traits) Describe(context.Context, *index.Segment) (index.Description, error) {
	return index.Description{Type: t.info.Type}, nil
}

// domain returns the type of the keys of an index on a field, or says why there can be no such index.
func (t *traits) domain(field *schema.Field) (Domain, error) {
	of := field.Type
	if t.info.OfLists {
		if id := of.ID(); id != arrow.LIST && id != arrow.LARGE_LIST {
			return Domain{}, errs.Invalid.Errorf("%w: a %s index needs a list, but %q is %s", index.ErrColumnType, t.info.Type, field.Name, of)
		}
		of = of.(arrow.ListLikeType).Elem()
	}
	domain, ok := DomainOf(of)
	switch {
	case !ok && t.info.OfLists:
		return domain, errs.Invalid.Errorf("the labels of %q are %s, but they must be plain and not nested", field.Name, of)
	case !ok || field.IsBlob():
		return domain, errs.Invalid.Errorf("%w: a %s index needs numbers, booleans, strings, binaries, decimals or times, and no blobs, but %q is %s",
			index.ErrColumnType, t.info.Type, field.Name, of)
	}
	return domain, nil
}

func (t *traits) written(job *index.Job) index.Written {
	details := &pb.Any{TypeUrl: "/lance.table." + t.info.Message()}
	written := index.Written{Details: details, Version: t.info.LastRowIDVersion}
	if job.StableIDs { // Without them, row ids are addresses, and older readers can take the earlier version.
		written.Version++
	}
	return written
}

// indexFile is an open file whose columns are known to be there, with the right types.
type indexFile struct {
	*file.Reader
	domain   Domain
	metadata map[string]string
}

// A layout gives the type of each column of a file. Nil stands for the type of the keys.
type layout map[string]arrow.DataType

func (t *traits) open(ctx context.Context, segment *index.Segment, name string, columns layout) (*indexFile, error) {
	domain, err := t.domain(segment.Field)
	if err != nil {
		return nil, errs.Unsupported.Errorf("%w", err)
	}
	return openFile(ctx, segment, name, domain, columns)
}

func openFile(ctx context.Context, segment *index.Segment, name string, domain Domain, columns layout,
) (*indexFile, error) {
	reader, err := segment.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	opened := &indexFile{Reader: reader, domain: domain}
	if err := opened.check(ctx, name, columns); err != nil {
		opened.Close()
		return nil, segment.Blame(err)
	}
	return opened, nil
}

func (f *indexFile) check(ctx context.Context, name string, columns layout) error {
	found, err := f.Schema(ctx)
	if err != nil {
		return err
	}
	for wanted, want := range columns {
		domain := f.domain
		if want != nil {
			domain, _ = DomainOf(want)
		}
		if field := found.Field(wanted); field == nil || !domain.Holds(field.Type) {
			return errs.Corrupt.Errorf("%s has no column %s of type %s", name, wanted, domain.of)
		}
	}
	f.metadata = found.Metadata
	return nil
}

// with lends some rows of some columns to use, in the order of names.
func (f *indexFile) with(ctx context.Context, start, end int64, names []string, use func(columns []arrow.Array) error) error {
	if start > end || end > f.Rows() || end-start > math.MaxInt32 {
		return errs.Corrupt.Errorf("a file of %d rows cannot give rows %d to %d", f.Rows(), start, end)
	}
	_, columns, err := f.ReadColumns(ctx, names, encoding.Span(int(start), int(end)))
	if err != nil {
		return err
	}
	defer column.Release(columns)
	return use(columns)
}

// eachPart loads n parts. Those of a warm cache take far less time than waking a core, unless they are many.
func eachPart(ctx context.Context, n int, load sched.Step) error {
	if n < 32 {
		return sched.InTurn(ctx, n, load)
	}
	return sched.Each(ctx, n, load)
}
