package catalog

import (
	"context"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/sched"
)

// Preload is for the first search of an index on a remote store. It opens all segments side by side, and with masks
// reads their deletion files meanwhile, so that the search finds both in the caches.
func (x *Index) Preload(ctx context.Context, masks bool, open func(context.Context, *index.Segment) error) error {
	if x.Kind == nil || !x.Segments[0].Table.Remote() || x.preloaded.Swap(true) {
		return nil
	}
	live := x.Live()
	return sched.InTurn(ctx, 2*len(live), func(ctx context.Context, step int) (err error) {
		if segment := live[step/2]; step%2 == 0 {
			err = open(ctx, segment.Segment)
		} else if masks {
			_, err = segment.Mask(ctx)
		}
		if errs.KindOf(err) == errs.Unsupported { // The search scans around such a segment.
			return nil
		}
		return err
	})
}
