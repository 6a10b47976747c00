// Package ngram is the NGRAM index, which finds the rows that may hold a substring.
//
// It is one file with a row for each trigram that occurs, ascending: tokens, and posting_list, a 64-bit Roaring
// bitmap of its rows. Token 0 lists the null rows.
package ngram

import (
	"bytes"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/rowid/rowset"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/table/indexkind"
)

const (
	fileName                = "ngram_postings.lance"
	tokenColumn, listColumn = "tokens", "posting_list"
	// The rows that have this many of a long needle's trigrams are few enough to test.
	mostSought = 24
)

type kind struct{}

func init() { index.Register(kind{}) }

func (kind) Info() *indexkind.Info { return indexkind.NGram }

func (k kind) Check(entry *pb.IndexEntry) error { return index.CheckEntry(k.Info(), entry, 1, 0) }

func (k kind) Params(options map[string]any) (any, error) {
	return nil, index.DecodeOptions(k, options, &struct{}{})
}

func (k kind) Describe(context.Context, *index.Segment) (index.Description, error) {
	return index.Description{Type: k.Info().Type}, nil
}

func (kind) Statistics(ctx context.Context, segment *index.Segment) (any, error) {
	tokens, err := tokensOf(ctx, segment)
	return map[string]int{"num_ngrams": len(tokens)}, err
}

func (kind) Prewarm(ctx context.Context, segment *index.Segment, _ bool) error {
	tokens, err := tokensOf(ctx, segment)
	if err != nil {
		return err
	}
	return sched.Each(ctx, len(tokens), func(ctx context.Context, row int) error {
		_, err := listAt(ctx, segment, row)
		return err
	})
}

// read returns some rows of a column of the file, as an owned array. A negative end stands for the file's.
func read(ctx context.Context, segment *index.Segment, name string, start, end int) (arrow.Array, error) {
	file, err := segment.Open(ctx, fileName)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	columns, err := file.Schema(ctx)
	if err != nil {
		return nil, err
	}
	tokens, lists := columns.Field(tokenColumn), columns.Field(listColumn)
	if tokens == nil || tokens.Type.ID() != arrow.UINT32 || lists == nil || !arrow.IsBaseBinary(lists.Type.ID()) ||
		file.Rows() > tokenCount || int64(end) > file.Rows() {
		return nil, errs.Corrupt.Errorf("%s is not a list of trigrams", fileName)
	}
	if end < 0 {
		end = int(file.Rows())
	}
	batch, err := file.Read(ctx, []string{name}, encoding.Span(start, end))
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	batch.Column(0).Retain()
	return batch.Column(0), nil
}

func tokensOf(ctx context.Context, segment *index.Segment) ([]uint32, error) {
	return index.Header(ctx, segment, func() ([]uint32, int64, error) {
		if err := segment.Preload(ctx); err != nil {
			return nil, 0, err
		}
		stored, err := read(ctx, segment, tokenColumn, 0, -1)
		if err != nil {
			return nil, 0, err
		}
		defer stored.Release()
		tokens := slices.Clone(column.Values[uint32](stored))
		if !slices.IsSorted(tokens) {
			return nil, 0, errs.Corrupt.Errorf("its trigrams are out of order")
		}
		return tokens, int64(4 * cap(tokens)), nil
	})
}

func listAt(ctx context.Context, segment *index.Segment, row int) (*rowset.Set, error) {
	return index.Part(ctx, segment, "trigram", int64(row), func() (*rowset.Set, int64, error) {
		stored, err := read(ctx, segment, listColumn, row, row+1)
		if err != nil {
			return nil, 0, err
		}
		defer stored.Release()
		set, err := rowset.Decode64(bytes.Clone(column.BytesAt(stored)(0)))
		if err != nil {
			return nil, 0, err
		}
		set = set.After(segment.Moves)
		return set, set.Bytes(), nil
	})
}

// Plan has no answer for a needle without a trigram, such as a Chinese one, which any row may hold.
func (kind) Plan(_ *index.Segment, condition *expr.Expr) (*index.Answer, error) {
	if !index.TestsColumn(condition) {
		return nil, nil
	}
	var sought query
	for _, literal := range literalsOf(condition) {
		sought = appendTrigrams(sought, []byte(literal))
	}
	if len(sought) == 0 {
		return nil, nil
	}
	slices.Sort(sought)
	sought = slices.Compact(sought)
	if count := len(sought); count > mostSought {
		for i := range mostSought {
			sought[i] = sought[i*count/mostSought]
		}
		sought = sought[:mostSought]
	}
	return &index.Answer{Queries: []index.Query{sought}}, nil
}

// query finds the rows that have all of some trigrams.
type query []uint16

func (q query) Search(ctx context.Context, segment *index.Segment) (index.Search, error) {
	tokens, err := tokensOf(ctx, segment)
	if err != nil {
		return nil, err
	}
	rows := make([]int, len(q))
	for i, token := range q {
		var occurs bool
		rows[i], occurs = slices.BinarySearch(tokens, uint32(token))
		if !occurs {
			return index.Found{}, nil
		}
	}
	lists := make([]*rowset.Set, len(q))
	err = sched.InTurn(ctx, len(q), func(ctx context.Context, i int) (err error) {
		lists[i], err = listAt(ctx, segment, rows[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	index.Compared(ctx, len(lists))
	return index.Found{Sets: []*rowset.Set{rowset.Intersect(lists)}}, nil
}
