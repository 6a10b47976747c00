// Package table reads and writes the files that describe a table: manifests, deletion vectors and tags.
//
// Wire messages reachable from a Snapshot are shared between snapshots. Copy one before changing it.
package table

import (
	"context"
	"slices"
	"time"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store"
)

// The folders of a table.
const (
	VersionsFolder     = "_versions"
	TransactionsFolder = "_transactions"
	DataFolder         = "data"
	DeletionsFolder    = "_deletions"
	IndicesFolder      = "_indices"
	TagsFolder         = "_refs/tags"
	BranchesFolder     = "_refs/branches"
	BranchTreeFolder   = "tree"
)

// DeclaredMarker is the file with which a directory namespace keeps a folder for a table.
const DeclaredMarker = ".lance-reserved"

// OwnFolders are those that each branch has for itself.
var OwnFolders = []string{VersionsFolder, TransactionsFolder, DataFolder, DeletionsFolder, IndicesFolder, BlobsFolder}

// BlobsFolder holds managed blobs, which only the descriptions in data files name.
const BlobsFolder = "_blobs"

// Table is a place where a table is, or will be.
type Table struct {
	Store store.Store
	Cache *cache.Cache // of metadata; never nil
	// Elsewhere opens a folder by its URI, for files that lie outside the table's. Base is its id, if it is a base.
	Elsewhere func(ctx context.Context, uri string, base *uint32) (store.Store, error)

	Arbiter Arbiter // nil if the store alone decides about versions
	// CommitLock, if set, is held while a manifest is written.
	CommitLock func(ctx context.Context, version uint64) (unlock func(written bool), err error)

	// The rest comes from a snapshot's manifest.
	bases      map[uint32]base
	remoteBase bool
	root       store.Store // the folder of the main branch
	branch     string      // empty on that
}

// LatestOutline is ReadOutline for the latest version.
func (t Table) LatestOutline(ctx context.Context) (*ManifestFile, error) {
	for vanished := uint64(0); ; {
		history, err := t.recentHistory(ctx)
		if err != nil {
			return nil, err
		}
		file, err := t.ReadOutline(ctx, history.Naming.Path(history.Latest()))
		if errs.KindOf(err) != errs.NotFound || history.Latest() == vanished {
			return file, err
		}
		vanished = history.Latest() // A commit and a cleanup came between the listing and the read.
	}
}

// Latest opens the latest version, by one listing and one read.
func (t Table) Latest(ctx context.Context) (*Snapshot, error) { return t.latest(ctx, nil) }

// Refresh opens the latest version. It returns s itself, without parsing anything, if that is still the one.
func (s *Snapshot) Refresh(ctx context.Context) (*Snapshot, error) { return s.latest(ctx, s) }

func (t Table) latest(ctx context.Context, known *Snapshot) (*Snapshot, error) {
	for vanished := uint64(0); ; {
		history, data, err := t.readLatest(ctx, known)
		version := history.Latest()
		switch {
		case errs.KindOf(err) == errs.NotFound && version != vanished && version != 0:
			vanished, known = version, nil // A commit and a cleanup came between the listing and the read.
		case err != nil:
			return nil, err
		case known != nil && known.fingerprint == fingerprint(data) && known.Naming == history.Naming:
			return known, nil // The number alone would not do: tables get recreated in place.
		default:
			return t.open(ctx, history.Naming, version, data)
		}
	}
}

// readLatest lists the versions, and reads the manifest of the latest. On a remote store it reads that of a known
// snapshot, which may be nil, during the listing: most often it is the latest still.
func (t Table) readLatest(ctx context.Context, known *Snapshot) (history History, data []byte, err error) {
	var reading *sched.Future
	var knownData []byte
	if known != nil && t.Store.Remote() {
		early, cancel := context.WithCancel(ctx)
		reading = sched.Go(early, func(ctx context.Context) (err error) {
			knownData, err = t.Store.ReadAll(ctx, known.Naming.Path(known.Version()))
			return err
		})
		defer func() {
			cancel()
			_ = reading.Wait(ctx)
		}()
	}
	history, err = t.historySince(ctx, known)
	if err != nil {
		return History{}, nil, err
	}
	if reading != nil && history.Latest() == known.Version() && history.Naming == known.Naming {
		err = reading.Wait(ctx)
		if errs.KindOf(err) != errs.NotFound { // Else the table may have been made again meanwhile.
			return history, knownData, err
		}
	}
	data, err = t.Store.ReadAll(ctx, history.Naming.Path(history.Latest()))
	return history, data, err
}

// historySince is recentHistory, without the listing if a snapshot is sure to be the latest still. It may be nil.
func (t Table) historySince(ctx context.Context, known *Snapshot) (History, error) {
	if known != nil && known.intact != nil && known.intact() {
		// A writer that takes no lock may have come between the commit and its seal.
		if _, err := t.Store.ReadAll(ctx, known.Naming.Path(known.Version()+1)); errs.KindOf(err) == errs.NotFound {
			return History{Naming: known.Naming, Versions: []uint64{known.Version()}}, nil
		}
	}
	return t.recentHistory(ctx)
}

// Seal is for the writer of a version, before it shares the snapshot or unlocks the history. Where the store can tell
// that nothing has changed since, the next commit then needs no listing, whose cost grows with the versions.
func (s *Snapshot) Seal() {
	if sealer, ok := s.Store.(interface {
		Seal(folder string) func() bool
	}); ok && s.Arbiter == nil {
		s.intact = sealer.Seal(VersionsFolder)
	}
}

// At opens a version by its number.
func (t Table) At(ctx context.Context, version uint64) (*Snapshot, error) {
	for _, naming := range []Naming{NewestFirst, PlainNumbers} {
		data, err := t.Store.ReadAll(ctx, naming.Path(version))
		if err == nil {
			return t.open(ctx, naming, version, data)
		}
		if errs.KindOf(err) != errs.NotFound {
			return nil, err
		}
	}
	latest, err := t.LatestVersion(ctx)
	if err != nil {
		return nil, err
	}
	return nil, errs.NotFound.Errorf("version %d of %s was not found: the latest is %d", version, t.Store.Locate(""), latest)
}

// AsOf opens the last version that was committed before a moment.
func (t Table) AsOf(ctx context.Context, moment time.Time) (*Snapshot, error) {
	history, err := t.existingHistory(ctx)
	if err != nil {
		return nil, err
	}
	// Writers' clocks may disagree, so this cannot be a binary search.
	slices.Sort(history.Versions)
	const step = 64
	for end := len(history.Versions); end > 0; end -= step {
		versions, err := t.Describe(ctx, History{Naming: history.Naming, Versions: history.Versions[max(0, end-step):end]})
		if err != nil {
			return nil, err
		}
		for _, version := range slices.Backward(versions) {
			if version.Time.Before(moment) {
				return t.At(ctx, version.Number)
			}
		}
	}
	return nil, errs.NotFound.Errorf("%s is earlier than the first version of %s", moment.Format(time.RFC3339Nano), t.Store.Locate(""))
}

// Version describes one version.
type Version struct {
	Number       uint64
	Time         time.Time
	ManifestSize int64
	Totals       Totals
}

// Description describes the version that a manifest holds.
func (f *ManifestFile) Description() Version {
	return Version{f.Manifest.Version, f.Time(), f.Size, totalsOf(f.Manifest)}
}

// Totals adds up what a manifest says of its fragments.
type Totals struct {
	Fragments, DataFiles, DataBytes, PhysicalRows, DeletionFiles, DeletedRows uint64
}

func totalsOf(manifest *pb.Manifest) Totals {
	totals := Totals{Fragments: uint64(len(manifest.Fragments))}
	for _, fragment := range manifest.Fragments {
		totals.DataFiles += uint64(len(fragment.Files))
		for _, file := range fragment.Files {
			totals.DataBytes += file.Size
		}
		totals.PhysicalRows += fragment.PhysicalRows
		if fragment.Deletions != nil {
			totals.DeletionFiles++
			totals.DeletedRows += fragment.Deletions.DeletedRows
		}
	}
	return totals
}

// Describe reads the versions of a history, in its order.
func (t Table) Describe(ctx context.Context, history History) ([]Version, error) {
	versions := make([]Version, len(history.Versions))
	err := sched.Each(ctx, len(versions), func(ctx context.Context, i int) error {
		file, err := t.ReadManifest(ctx, history.Naming.Path(history.Versions[i]))
		if err == nil {
			versions[i] = file.Description()
		} else if errs.KindOf(err) != errs.NotFound { // Else it was cleaned up meanwhile.
			return err
		}
		return nil
	})
	return slices.DeleteFunc(versions, func(v Version) bool { return v.Number == 0 }), err
}

// RenameManifests gives every manifest its name in the scheme NewestFirst. It starts with the latest, so that the
// table opens at that whenever it is interrupted, and it can then be run again.
func (t Table) RenameManifests(ctx context.Context) error {
	defer t.LockHistory(ctx)()
	history, err := t.existingHistory(ctx)
	if err != nil {
		return err
	}
	versions := history.unrenamed
	if history.Naming == PlainNumbers {
		versions = history.Versions
	}
	slices.Sort(versions)
	for _, version := range slices.Backward(versions) {
		data, err := t.Store.ReadAll(ctx, PlainNumbers.Path(version))
		if err != nil {
			return err
		}
		if err := t.Store.Put(ctx, NewestFirst.Path(version), data, store.Replace); err != nil {
			return err
		}
		if err := t.Store.Delete(ctx, PlainNumbers.Path(version)); err != nil {
			return err
		}
	}
	return t.SyncHistory(ctx)
}

// CheckStillThere makes sure that no cleanup has removed the snapshot's version, and that no other has its place.
func (s *Snapshot) CheckStillThere(ctx context.Context) error {
	stored, err := s.ReadOutline(ctx, s.Naming.Path(s.Version()))
	if errs.KindOf(err) == errs.NotFound || err == nil && !stored.Same(s.ManifestFile) {
		return errs.NotFound.Errorf("version %d of %s was not found: it has been removed", s.Version(),
			s.Store.Locate(""))
	}
	return err
}

// LockHistory keeps other lance_go processes from adding or removing versions, where the store has locks.
// Commits are atomic without it. It spares them lost races, and keeps a cleanup from freeing the very number
// that a slow writer is about to claim.
func (t Table) LockHistory(ctx context.Context) (unlock func()) {
	if locker, ok := t.Store.(interface {
		Lock(ctx context.Context, folder string) func()
	}); ok {
		return locker.Lock(ctx, VersionsFolder)
	}
	return func() {}
}

// SyncHistory makes the removal of manifests durable, so that a power cut cannot bring one back without its files.
func (t Table) SyncHistory(ctx context.Context) error { return t.syncFolder(ctx, VersionsFolder) }

func (t Table) syncFolder(ctx context.Context, folder string) error {
	if syncer, ok := t.Store.(interface {
		Sync(ctx context.Context, folder string) error
	}); ok {
		return syncer.Sync(ctx, folder)
	}
	return nil
}
