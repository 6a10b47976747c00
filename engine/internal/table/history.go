package table

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"lance_go/engine/internal/errs"
)

// Naming is how a table names its manifests. It keeps one scheme for life.
type Naming int

const (
	// NewestFirst counts down in 20 digits, so that a sorted listing starts at the latest version.
	NewestFirst Naming = iota
	// PlainNumbers is the older scheme.
	PlainNumbers
)

const (
	manifestSuffix = ".manifest"
	paddedDigits   = 20
	// A version with this bit is outside the table's history, and never the latest.
	detachedBit = 1 << 63
)

// IsDetached reports whether a version is outside the table's history.
func IsDetached(version uint64) bool { return version&detachedBit != 0 }

// NewDetachedVersion returns a random number for a version outside the table's history.
func NewDetachedVersion() uint64 { return rand.Uint64() | detachedBit }

// Path returns where the manifest of a version lies.
func (n Naming) Path(version uint64) string {
	switch {
	case IsDetached(version):
		return fmt.Sprintf("%s/d%d%s", VersionsFolder, version, manifestSuffix)
	case n == NewestFirst:
		version = math.MaxUint64 - version
	}
	return VersionsFolder + "/" + strconv.FormatUint(version, 10) + manifestSuffix
}

// ParseManifestName returns the version of a file in VersionsFolder, unless that is detached or no manifest.
func ParseManifestName(name string) (version uint64, naming Naming, ok bool) {
	digits, ok := strings.CutSuffix(name, manifestSuffix)
	if !ok {
		return 0, 0, false
	}
	version, err := strconv.ParseUint(digits, 10, 64)
	if len(digits) == paddedDigits {
		return math.MaxUint64 - version, NewestFirst, err == nil
	}
	return version, PlainNumbers, err == nil
}

// History is one listing of a table's versions.
type History struct {
	Naming   Naming
	Versions []uint64 // in no order; none if there is no table

	hinted    bool     // the listing had the file of HintPath
	unrenamed []uint64 // older versions that still have the other scheme's names
}

// Latest is the highest version, or 0 if there is no table.
func (h History) Latest() uint64 {
	if len(h.Versions) == 0 {
		return 0
	}
	return slices.Max(h.Versions)
}

// History lists the versions, without reading any.
func (t Table) History(ctx context.Context) (History, error) {
	if err := t.catchUp(ctx); err != nil {
		return History{}, err
	}
	names, err := t.Store.Names(ctx, VersionsFolder)
	if err != nil {
		return History{}, err
	}
	return t.historyOf(names)
}

func (t Table) historyOf(names []string) (History, error) {
	history := History{Versions: make([]uint64, 0, len(names))}
	var plain []uint64
	for _, name := range names {
		switch version, naming, ok := ParseManifestName(name); {
		case !ok:
			history.hinted = history.hinted || name == hintName
		case naming == PlainNumbers:
			plain = append(plain, version)
		default:
			history.Versions = append(history.Versions, version)
		}
	}
	switch {
	case len(plain) == 0:
	case len(history.Versions) == 0:
		history.Naming, history.Versions = PlainNumbers, plain
	case slices.Max(plain) > history.Latest():
		return History{}, errs.Corrupt.Errorf("%s mixes two schemes of manifest names", t.Store.Locate(VersionsFolder))
	default: // RenameManifests has not finished.
		history.unrenamed = plain
	}
	return history, nil
}

// ErrNoTable is inside the errs.NotFound of a place that holds no table at all.
var ErrNoTable = errs.NotFound.Errorf("was not found")

func (t Table) noTable() error {
	return fmt.Errorf("dataset at path %s %w", t.Store.Locate(""), ErrNoTable)
}

func (t Table) existingHistory(ctx context.Context) (History, error) {
	history, err := t.History(ctx)
	if err == nil && len(history.Versions) == 0 {
		err = t.noTable()
	}
	return history, err
}

// Room for the hint, and for temporary files that sort before the manifests.
const namesOfFirstPage = 32

// recentHistory is sure to hold only the latest version. Where listings come sorted and in pages, it asks for one.
func (t Table) recentHistory(ctx context.Context) (History, error) {
	if err := t.catchUp(ctx); err != nil {
		return History{}, err
	}
	t.Arbiter = nil // It has been asked.
	paged, ok := t.Store.(interface {
		FirstNames(ctx context.Context, folder string, most int) (names []string, all bool, err error)
	})
	if ok {
		names, all, err := paged.FirstNames(ctx, VersionsFolder, namesOfFirstPage)
		if err != nil {
			return History{}, err
		}
		switch history, err := t.historyOf(names); {
		case err != nil || len(history.Versions) > 0 && (all || history.Naming == NewestFirst):
			return history, err
		case all:
			return History{}, t.noTable()
		}
	}
	return t.existingHistory(ctx)
}

// LatestVersion returns the number of the latest version, by one listing.
func (t Table) LatestVersion(ctx context.Context) (uint64, error) {
	history, err := t.recentHistory(ctx)
	return history.Latest(), err
}
