//go:build nocloud

package cloud

import (
	"context"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/trace"
)

// OpenRenewed refuses every URI: this build has no drivers.
func OpenRenewed(_ context.Context, uri string, _ map[string]string, _ *store.Renewal, _ *trace.Traffic,
) (store.Store, error) {
	where, err := parseLocation(uri)
	if err != nil {
		return nil, err
	}
	return nil, errs.Unsupported.Errorf("cannot open %s: this library was built with the tag nocloud, which leaves out %s://",
		where.Locate(""), where.scheme)
}
