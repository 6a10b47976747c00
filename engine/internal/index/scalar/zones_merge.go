package scalar

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/rowid/rowset"
)

// copyOld writes the zones of an old segment that still have rows, and notes its null rows. A summary cannot give its
// rows back, so a segment is unmergeable if any have moved.
func (z zoning[S]) copyOld(ctx context.Context, old index.Old, to *index.File, nulls *rowset.Builder) error {
	from, err := openFile(ctx, old.Segment, z.name, Domain{}, withPlaces(layout{}))
	if err != nil {
		return err
	}
	defer from.Close()
	found, err := from.Schema(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, wanted := range z.columns.Fields() {
		field := found.Field(wanted.Name)
		if field == nil || !arrow.TypeEqual(field.Type, wanted.Type) || from.metadata[nullRowsKey] == "" {
			return index.ErrUnmergeable // An earlier form of the file says less.
		}
		names = append(names, wanted.Name)
	}
	places, err := from.places(ctx)
	if err != nil {
		return err
	}
	kept, err := zonesThatStay(ctx, old, places)
	if err != nil {
		return err
	}
	const rowsAtOnce = 1 << 21
	for some := range slices.Chunk(kept, int(rowsAtOnce/z.rows)+1) {
		stored, err := from.Read(ctx, names, encoding.Picked(some, 0))
		if err != nil {
			return err
		}
		err = to.WriteColumns(ctx, z.columns, len(some), func(i int) (arrow.Array, error) {
			stored.Column(i).Retain()
			return stored.Column(i), nil
		})
		stored.Release()
		if err != nil {
			return err
		}
	}
	nullRows, err := from.setAt(ctx, nullRowsKey)
	if err == nil {
		nulls.AddSet(nullRows, old.Translate, old.Keeps)
	}
	return err
}

// zonesThatStay returns the numbers of the zones that have a live row.
func zonesThatStay(ctx context.Context, old index.Old, places []index.Range) (kept []uint32, err error) {
	var room [256]uint64
	for number, place := range places {
		// Rows move a whole fragment at a time, so the first that is left speaks for the zone.
		for done := uint64(0); done < uint64(place.Rows); done += uint64(len(room)) {
			ids := room[:min(uint64(place.Rows)-done, uint64(len(room)))]
			first := rowid.Address(place.Fragment, place.First) + done
			rowid.Count(ids, first)
			old.Translate(ids)
			if at := slices.IndexFunc(ids, func(id uint64) bool { return id != rowid.Gone }); at >= 0 {
				if ids[at] != first+uint64(at) {
					return nil, index.ErrUnmergeable
				}
				kept = append(kept, uint32(number))
				break
			}
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return kept, nil
}
