package engine

import (
	"context"

	"lance_go/engine/internal/store"
	"lance_go/engine/internal/store/cloud"
)

func init() {
	for _, scheme := range cloud.Schemes {
		schemes[scheme] = func(ctx context.Context, uri string, options Options) (store.Store, error) {
			return cloud.OpenRenewed(ctx, uri, options.StorageOptions, options.renewal, options.Session.counted())
		}
	}
}
