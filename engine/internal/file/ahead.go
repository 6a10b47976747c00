package file

import (
	"context"
	"slices"
	"sync/atomic"

	"lance_go/engine/internal/store"
)

// tailObject keeps what was read in search of the metadata until it is closed. The last pages
// lie there too, and on a remote store each would otherwise cost a request.
type tailObject struct {
	store.Object
	tail atomic.Pointer[store.Range]
}

func (o *tailObject) Read(ctx context.Context, ranges ...store.Range) error {
	tail := o.tail.Load()
	if tail == nil {
		err := o.Object.Read(ctx, ranges...)
		if err == nil && len(ranges) == 1 && ranges[0].End() == o.Size() {
			o.tail.Store(&store.Range{Offset: ranges[0].Offset, Into: slices.Clone(ranges[0].Into)})
		}
		return err
	}
	missing := slices.DeleteFunc(slices.Clone(ranges), func(r store.Range) bool {
		held := r.Offset >= tail.Offset && r.End() <= tail.End()
		if held {
			copy(r.Into, tail.Into[r.Offset-tail.Offset:])
		}
		return held
	})
	if len(missing) == 0 {
		return nil
	}
	return o.Object.Read(ctx, missing...)
}
