package commit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/table"
	"lance_go/engine/internal/txn"
)

var writer = &pb.Manifest_Writer{Library: "lance_go", Version: "0.2.0"}

var errLostRace = errors.New("another writer took the version")

// publish makes one try at the version after latest.
func (c *committer) publish(ctx context.Context, latest *table.Snapshot, t *pb.Transaction) (*table.Snapshot, error) {
	next, err := c.apply(ctx, latest, t)
	if err != nil {
		return nil, err
	}
	if c.Detached {
		next.Manifest.Version = table.NewDetachedVersion()
	}
	return write(ctx, latest.Table, latest.Naming, next, t, func(ours *table.Snapshot) error {
		if c.Detached {
			return nil
		}
		ours.Seal()
		return claimed{previous: latest, ours: ours, transaction: t}.confirm(ctx, c.start)
	})
}

// write stores a version and its transaction. Once it has claimed the number, confirm says whether that stands.
func write(ctx context.Context, at table.Table, naming table.Naming, next txn.State, t *pb.Transaction,
	confirm func(*table.Snapshot) error,
) (*table.Snapshot, error) {
	record, err := proto.Marshal(t)
	if err != nil {
		return nil, errs.Invalid.Errorf("cannot encode this %s: %w", txn.Name(t), err)
	}
	manifest, now, in := next.Manifest, time.Now(), at.Store
	manifest.Writer, manifest.Timestamp = writer, &pb.Timestamp{Seconds: now.Unix(), Nanos: int32(now.Nanosecond())}
	// The manifest holds the transaction. The copy in a file serves older readers, and is not worth a request or a sync.
	inline := len(record) <= table.LongestInlineTransaction
	manifest.TransactionFile = ""
	if !inline || !in.Remote() {
		manifest.TransactionFile = transactionName(t)
	}
	file, data, err := table.EncodeManifest(manifest, next.Indices, record)
	if err != nil {
		return nil, err
	}
	snapshot, err := at.NewSnapshot(ctx, naming, file)
	if err != nil {
		return nil, invalid(t, err)
	}
	if manifest.TransactionFile != "" {
		mode := store.Replace
		if inline {
			mode = store.Hint
		}
		err = in.Put(ctx, table.TransactionRef(manifest.TransactionFile).Path(), record, mode)
	}
	if err == nil {
		err = claimAlone(ctx, at, naming, manifest.Version, data)
	}
	if err == nil {
		err = confirm(snapshot)
	}
	if err == nil {
		return snapshot, nil
	}
	if manifest.TransactionFile != "" && !errors.Is(err, ErrUnknownOutcome) {
		// If this fails, a cleanup will remove the file.
		_ = in.Delete(context.WithoutCancel(ctx), table.TransactionRef(manifest.TransactionFile).Path())
	}
	return nil, err
}

// transactionName is new each time, since a caller may choose the transaction's id and use it twice.
func transactionName(t *pb.Transaction) string {
	return fmt.Sprintf("%d-%s.txn", t.ReadVersion, uuid.NewString())
}

func (c *committer) apply(ctx context.Context, latest *table.Snapshot, t *pb.Transaction) (txn.State, error) {
	options := txn.Options{FileVersion: c.FileVersion, Repacks: c.Repacks, Deferral: c.Deferral}
	options.Origins = func(id uint64) (*rowid.Sequence, *rowid.Versions, error) {
		ids, err := latest.Fragment(id).RowIDs(ctx)
		if err != nil {
			return nil, nil, err
		}
		created, err := latest.Fragment(id).CreatedAt(ctx)
		return ids, created, err
	}
	if restore := t.GetRestore(); restore != nil {
		restored, err := latest.At(ctx, restore.Version)
		if err == nil {
			err = CheckWritable(restored, false)
		}
		if err != nil {
			return txn.State{}, err
		}
		options.Restored = stateOf(restored)
	}
	return txn.Apply(stateOf(latest), t, options)
}

func unknownOutcome(cause error) error {
	return errs.IO.Errorf("%w (%w: check the latest version before trying again)", cause, ErrUnknownOutcome)
}

// claim writes a manifest unless its name is taken. A failure proves little: the reply may have been lost,
// or a retry may have collided with its own first try. So it looks at what is there.
func claim(ctx context.Context, at table.Table, naming table.Naming, version uint64, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	in, path := at.Store, naming.Path(version)
	failure := at.PutManifest(ctx, naming, version, data)
	if failure != nil {
		if !in.Remote() {
			ctx = context.WithoutCancel(ctx)
		}
		found, err := in.ReadAll(ctx, path)
		missing := errs.KindOf(err) == errs.NotFound
		switch {
		case errors.Is(failure, store.ErrNotDurable):
			table.Audit(ctx, in, table.Created, table.ManifestType, path)
			return fmt.Errorf("%w: %w", failure, ErrUnknownOutcome)
		case err == nil && bytes.Equal(found, data):
		case err == nil, missing && (!in.Remote() || at.Arbitrated(version)) && errs.KindOf(failure) == errs.Exists:
			return errLostRace
		case missing && !in.Remote() && !at.Arbitrated(version):
			return failure
		default: // A request may still be on its way.
			return unknownOutcome(failure)
		}
	}
	table.Audit(ctx, in, table.Created, table.ManifestType, path)
	return nil
}
