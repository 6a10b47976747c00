package jsonb

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/sched"
)

// ToText turns an array of JSONB into a string array. More than 2 GiB of text is column.ErrOverflow.
func ToText(documents arrow.Array) (arrow.Array, error) {
	if !arrow.IsBaseBinary(documents.DataType().ID()) {
		return nil, errNotJSON(documents)
	}
	stored := column.TextsOf(documents)
	out := column.Parts{Type: arrow.BinaryTypes.String, Rows: documents.Len(), Validity: column.ValidRows(documents)}
	defer out.Free()
	// Either form is about as large as the other.
	err := out.Spell(len(stored.All())*5/4, math.MaxInt, math.MaxInt, func(room []byte, row int) ([]byte, error) {
		text, ok := appendDocument(room, stored.At(row))
		if !ok {
			return nil, fmt.Errorf("row %d: %w", row, errDamaged)
		}
		return text, nil
	})
	if err != nil {
		return nil, err
	}
	return out.Array(), nil
}

func errNotJSON(a arrow.Array) error {
	return errs.Invalid.Errorf("an array of type %s cannot hold JSON", a.DataType())
}

// FromText turns a string or large_string array of JSON into a large_binary array of JSONB.
func FromText(texts arrow.Array) (arrow.Array, error) {
	return encodeRows(texts, 0, texts.Len())
}

// FromTextOnCores is FromText on every core that is free.
func FromTextOnCores(ctx context.Context, texts arrow.Array) (arrow.Array, error) {
	const stepBytes = 256 << 10
	rows := texts.Len()
	steps := min(int(column.Bytes(texts)/stepBytes), rows)
	if steps < 2 || sched.Threads() == 1 {
		return FromText(texts)
	}
	texts.NullN() // It is counted on first use, which the cores must not race for.
	parts, failures := make([]arrow.Array, steps), make([]error, steps)
	defer column.Release(parts)
	err := sched.Each(ctx, steps, func(_ context.Context, i int) error {
		start, end := rows*i/steps, rows*(i+1)/steps
		parts[i], failures[i] = encodeRows(texts, start, end)
		return nil
	})
	if err := cmp.Or(append(failures, err)...); err != nil { // The first bad row is named, whichever core was first.
		return nil, err
	}
	return column.Concat(parts)
}

func encodeRows(a arrow.Array, start, end int) (arrow.Array, error) {
	if !arrow.IsBaseBinary(a.DataType().ID()) {
		return nil, errNotJSON(a)
	}
	out, encoder := column.NewStringBuilder(arrow.BinaryTypes.LargeBinary, end-start), new(Encoder)
	defer out.Free()
	texts, hasNulls := column.TextsOf(a), a.NullN() > 0
	if end > start { // Either form is about as large as the other.
		out.Expect(int(column.Bytes(a)) / a.Len() * (end - start) * 5 / 4)
	}
	for row := start; row < end; row++ {
		if hasNulls && a.IsNull(row) {
			out.AppendNull()
			continue
		}
		document, err := encoder.Encode(texts.At(row))
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", row, err)
		}
		out.Append(document)
	}
	return out.Array()
}
