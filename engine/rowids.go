package engine

import (
	"math"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/rowid"
)

// EncodeRowIDs returns what a FragmentMetadata holds for the stable ids of its first rows.
func EncodeRowIDs(ids []uint64) []byte { return rowid.EncodeSequence(ids) }

// DecodeRowIDs is the inverse of EncodeRowIDs.
func DecodeRowIDs(encoded []byte) ([]uint64, error) {
	rows, err := rowid.SequenceLength(encoded)
	if err != nil {
		return nil, err
	}
	// A few bytes can stand for a range of any length.
	if rows > math.MaxInt32/8 {
		return nil, errs.Invalid.Errorf("%d row ids are too many to list", rows)
	}
	sequence, err := rowid.DecodeSequence(encoded, rows)
	if err != nil {
		return nil, err
	}
	ids := make([]uint64, rows)
	if rows > 0 {
		sequence.Fill(ids, 0)
	}
	return ids, nil
}
