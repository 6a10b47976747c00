package table

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/store"
)

// base is another folder that holds some of a table's files, as the source of a clone does.
type base struct {
	listed  string // its path in the manifest
	store   store.Store
	isTable bool // it has a table's folders; any other base holds data files directly
}

// WithBases returns the table with some bases in place of its own. It reads nothing, unless it is a moved branch.
func (t Table) WithBases(ctx context.Context, listed []*pb.BasePath) (Table, error) {
	known := t.bases
	t.bases, t.remoteBase = nil, false
	if len(listed) == 0 {
		return t, nil
	}
	t.bases = map[uint32]base{}
	relocate := func(uri string) string { return uri }
	if slices.ContainsFunc(listed, func(entry *pb.BasePath) bool { return known[entry.Id].listed != entry.Path }) {
		var err error
		relocate, err = t.relocation(ctx, listed)
		if err != nil {
			return t, err
		}
	}
	for _, entry := range listed {
		b := known[entry.Id]
		if b.store == nil || b.listed != entry.Path {
			opened, err := t.openFolder(ctx, relocate(entry.Path), &entry.Id)
			if err != nil {
				return t, fmt.Errorf("%s: %w", describeBase(entry), err)
			}
			b.listed, b.store = entry.Path, baseStore{opened, describeBase(entry)}
		}
		b.isTable = entry.IsTableRoot
		t.bases[entry.Id], t.remoteBase = b, t.remoteBase || b.store.Remote()
	}
	return t, nil
}

// relocation returns what finds the bases of a branch where they are now. A branch names its parents by their full
// paths, which are out of date in a table that was moved or copied, and which pylance may have stored as relative.
func (t Table) relocation(ctx context.Context, listed []*pb.BasePath) (func(uri string) string, error) {
	unchanged := func(uri string) string { return uri }
	if t.branch == "" {
		return unchanged, nil
	}
	now := store.URI(t.root)
	if slices.ContainsFunc(listed, func(entry *pb.BasePath) bool { return entry.Path == now }) {
		return unchanged, nil
	}
	main, err := t.at(t.root, "").LatestOutline(ctx)
	if errs.KindOf(err) == errs.NotFound {
		return unchanged, nil
	} else if err != nil {
		return nil, err
	}
	// The main branch is the first base without a name that it does not have itself.
	for _, entry := range sortedBases(listed) {
		inherited := slices.ContainsFunc(main.Manifest.BasePaths, func(b *pb.BasePath) bool {
			return b.Id == entry.Id && b.Path == entry.Path
		})
		if inherited || entry.Name != nil || !entry.IsTableRoot {
			continue
		}
		was := strings.TrimSuffix(entry.Path, "/")
		return func(uri string) string {
			rest, below := strings.CutPrefix(strings.TrimSuffix(uri, "/"), was)
			if below && (rest == "" || strings.HasPrefix(rest, "/"+BranchTreeFolder+"/")) {
				return now + rest
			}
			return uri
		}, nil
	}
	return unchanged, nil
}

func sortedBases(listed []*pb.BasePath) []*pb.BasePath {
	return slices.SortedFunc(slices.Values(listed), func(a, b *pb.BasePath) int { return cmp.Compare(a.Id, b.Id) })
}

func (t Table) openFolder(ctx context.Context, uri string, base *uint32) (store.Store, error) {
	if t.Elsewhere == nil {
		return nil, errs.Unsupported.Errorf("files outside the table cannot be reached")
	}
	return t.Elsewhere(ctx, uri, base)
}

// Base returns the folder of a base that the table has.
func (t Table) Base(id uint32) store.Store { return t.bases[id].store }

// Absolute returns copies of some bases, with paths that hold in any working directory.
func (t Table) Absolute(ctx context.Context, listed []*pb.BasePath) ([]*pb.BasePath, error) {
	listed = slices.Clone(listed)
	for i, entry := range listed {
		opened, err := t.openFolder(ctx, entry.Path, nil)
		if err != nil {
			return nil, fmt.Errorf("the base at %q: %w", entry.Path, err)
		}
		listed[i] = shallowCopy(entry)
		if !strings.Contains(entry.Path, "://") {
			listed[i].Path = store.URI(opened)
		}
	}
	return listed, nil
}

// FindBase returns the id of the base with some name or path, or nil for the table's own path.
func (t Table) FindBase(ctx context.Context, listed []*pb.BasePath, reference string) (*uint32, error) {
	for _, entry := range listed {
		if entry.Name != nil && *entry.Name == reference {
			return &entry.Id, nil
		}
	}
	var known []string
	folder, err := t.openFolder(ctx, reference, nil)
	for _, entry := range sortedBases(listed) {
		if err == nil && t.Base(entry.Id).Locate("") == folder.Locate("") {
			return &entry.Id, nil
		}
		known = append(known, cmp.Or(entry.GetName(), entry.Path))
	}
	if err == nil && folder.Locate("") == t.Store.Locate("") {
		return nil, nil
	}
	return nil, errs.Invalid.Errorf("the base %q was not found among the table's, which are %q", reference, known)
}

func describeBase(entry *pb.BasePath) string {
	if entry.Name == nil {
		return fmt.Sprintf("the table's base %d", entry.Id)
	}
	return fmt.Sprintf("the table's base %d, %q", entry.Id, *entry.Name)
}

// baseStore says which base a missing file should be in.
type baseStore struct {
	store.Store
	description string
}

func (b baseStore) explain(err error) error {
	if err == nil || errs.KindOf(err) != errs.NotFound {
		return err
	}
	return fmt.Errorf("%w (it should be in %s, at %s)", err, b.description, b.Locate(""))
}

func (b baseStore) ReadAll(ctx context.Context, path string) ([]byte, error) {
	data, err := b.Store.ReadAll(ctx, path)
	return data, b.explain(err)
}

func (b baseStore) Open(ctx context.Context, path string, size int64) (store.Object, error) {
	object, err := b.Store.Open(ctx, path, size)
	if err != nil {
		return nil, b.explain(err)
	}
	return baseObject{object, b}, nil
}

type baseObject struct {
	store.Object
	in baseStore
}

func (o baseObject) Read(ctx context.Context, ranges ...store.Range) error {
	return o.in.explain(o.Object.Read(ctx, ranges...))
}

// IsAnotherTable reports whether a base has versions of its own, as the source of a clone does. Nil is no base.
func (t Table) IsAnotherTable(ctx context.Context, id *uint32) (bool, error) {
	if id == nil || !t.bases[*id].isTable || t.Base(*id).Locate("") == t.Store.Locate("") {
		return false, nil
	}
	history, err := Table{Store: t.Base(*id)}.History(ctx)
	return len(history.Versions) > 0, err
}

// BlobBases returns the locations of the bases in which external blobs may lie, by their ids.
func (t Table) BlobBases(listed []*pb.BasePath) map[uint32]string {
	locations := map[uint32]string{}
	for _, entry := range listed {
		if !entry.IsTableRoot && entry.Id != 0 { // In a blob's description, 0 stands for no base.
			locations[entry.Id] = t.Base(entry.Id).Locate("")
		}
	}
	return locations
}
