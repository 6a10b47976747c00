package txn

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/table"
)

// State is what a version holds.
type State struct {
	Manifest *pb.Manifest
	Indices  []*pb.IndexEntry
}

// Options hold what an operation's message leaves out.
type Options struct {
	FileVersion string // of the table after an Overwrite; by default that of its files
	Restored    State  // what a Restore goes back to
	// Repacks lets a group of a Rewrite keep the id of its one fragment. Its rows must then stay where they are.
	Repacks bool
	// Deferral, if not nil, lets every index follow a Rewrite through a new fragment-reuse entry.
	Deferral *Deferral
	// Origins returns the ids and the creating versions of the rows in a fragment of the current version, which may lie
	// outside the manifest. If it is nil, they must lie inside.
	Origins func(fragment uint64) (*rowid.Sequence, *rowid.Versions, error)
}

// Empty is version 0, on which the Overwrite that creates a table builds.
func Empty(stableRowIDs bool) State {
	manifest := &pb.Manifest{}
	if stableRowIDs {
		manifest.ReaderFlags, manifest.WriterFlags = table.FlagStableRowIDs, table.FlagStableRowIDs
	}
	return State{Manifest: manifest}
}

// stickyFlags stay once a table has them, even through a Restore: other versions still rely on them.
const stickyFlags = table.FlagMixedFileVersions | table.FlagTaggedReuseIndex | table.FlagManagedBlobs |
	table.FlagUniqueFieldIDs | table.FlagZoneSeeds

// draft is the next version while it is being made. Its manifest and its two lists are its own, their elements are not.
type draft struct {
	*pb.Manifest
	indices      []*pb.IndexEntry
	before       *pb.Manifest
	nextFragment uint64
	options      Options
}

// Apply returns the version that follows from a transaction. Whatever it does not understand is carried forward.
func Apply(current State, t *pb.Transaction, options Options) (State, error) {
	start := current
	if t.GetRestore() != nil {
		start = options.Restored
	}
	d := &draft{
		Manifest: table.CopyManifest(start.Manifest), indices: slices.Clone(start.Indices), before: current.Manifest, options: options,
		nextFragment: max(NextFragmentID(current.Manifest), NextFragmentID(start.Manifest)),
	}
	d.Fragments, d.Version, d.Tag = slices.Clone(d.Fragments), current.Manifest.Version+1, t.Tag
	d.NextRowId = max(d.NextRowId, current.Manifest.NextRowId)
	d.setFileVersion(table.FileVersion(start.Manifest))
	if err := d.apply(t); err != nil {
		return State{}, err
	}
	if err := d.uncoverDisputed(); err != nil {
		return State{}, err
	}
	if d.nextFragment > math.MaxUint32+1 {
		return State{}, errs.Invalid.Errorf("the table has run out of fragment ids")
	}
	if d.nextFragment > 0 {
		d.MaxFragmentId = new(uint32(d.nextFragment - 1))
	}
	slices.SortStableFunc(d.Fragments, func(a, b *pb.Fragment) int { return cmp.Compare(a.Id, b.Id) })
	d.deriveFlags()
	return State{d.Manifest, d.indices}, nil
}

func (d *draft) apply(t *pb.Transaction) error {
	switch op := t.Operation.(type) {
	case *pb.Transaction_Append:
		return d.add(op.Append.Fragments, nil)
	case *pb.Transaction_Delete:
		return d.edit(op.Delete.Updated, op.Delete.RemovedIds)
	case *pb.Transaction_Update:
		return d.update(op.Update)
	case *pb.Transaction_Overwrite:
		return d.overwrite(op.Overwrite, d.options.FileVersion)
	case *pb.Transaction_Merge:
		return d.merge(op.Merge)
	case *pb.Transaction_Project:
		return d.project(op.Project.Fields)
	case *pb.Transaction_Rewrite:
		return d.rewrite(op.Rewrite)
	case *pb.Transaction_CreateIndex:
		return d.createIndex(op.CreateIndex)
	case *pb.Transaction_UpdateConfig:
		return d.updateConfig(op.UpdateConfig)
	case *pb.Transaction_DataReplacement:
		return d.replaceData(op.DataReplacement)
	case *pb.Transaction_AddBases:
		return d.addBases(op.AddBases.Bases)
	case *pb.Transaction_ReserveFragments:
		d.nextFragment += uint64(op.ReserveFragments.Count)
	case *pb.Transaction_Restore:
		d.ReaderFlags |= d.before.ReaderFlags & stickyFlags
		d.WriterFlags |= d.before.WriterFlags & stickyFlags
		d.keepBases()
	default:
		return errs.Invalid.Errorf("the transaction has no operation")
	}
	return nil
}

func (d *draft) setFileVersion(version string) {
	if d.DataFormat.GetVersion() != version {
		d.DataFormat = &pb.Manifest_DataFormat{Name: "lance", Version: version}
	}
}

// add numbers new fragments and their rows. Those that come with ids were moved from the sources.
func (d *draft) add(fragments, sources []*pb.Fragment) error {
	origins := &origins{fragments: sources, read: d.options.Origins}
	for _, fragment := range fragments {
		if fragment.Deletions != nil && fragment.Deletions.Inline == nil && fragment.Id != d.nextFragment {
			return errs.Invalid.Errorf("a new fragment cannot have a deletion file: its name depends on the id that the commit gives")
		}
		fragment = table.CopyFragment(fragment)
		fragment.Id = d.nextFragment
		d.nextFragment++
		if err := cmp.Or(d.checkFiles(fragment), d.identifyRows(fragment, origins)); err != nil {
			return err
		}
		d.Fragments = append(d.Fragments, fragment)
	}
	return nil
}

// checkFiles refuses a fragment that no reader could make sense of.
func (d *draft) checkFiles(fragment *pb.Fragment) error {
	held := map[int32]bool{}
	for _, file := range fragment.Files {
		for _, id := range file.FieldIds {
			if held[id] && id >= 0 {
				return errs.Invalid.Errorf("fragment %d holds the field with id %d twice", fragment.Id, id)
			}
			held[id] = true
		}
	}
	for _, field := range slices.Backward(d.Fields) {
		switch {
		case held[field.Id]:
			held[field.ParentId] = true
		case field.ParentId < 0 && !field.Nullable:
			return errs.Invalid.Errorf("fragment %d lacks the column %q, which is not nullable", fragment.Id, field.Name)
		}
	}
	return nil
}

func (d *draft) edit(updated []*pb.Fragment, removed []uint64) error {
	byID := fragmentsByID(d.Fragments)
	for _, fragment := range updated {
		revised, err := d.revise(byID[fragment.Id], fragment)
		if err != nil {
			return err
		}
		byID[fragment.Id] = revised
	}
	for _, id := range removed {
		delete(byID, id)
	}
	d.Fragments = slices.AppendSeq(d.Fragments[:0], maps.Values(byID))
	return nil
}

// revise returns the next state of a fragment. A caller need not have repeated what it could not know.
func (d *draft) revise(old, fragment *pb.Fragment) (*pb.Fragment, error) {
	switch {
	case old == nil:
		return nil, errs.Invalid.Errorf("the table has no fragment %d", fragment.Id)
	case old == fragment:
		return old, nil
	case old.PhysicalRows != fragment.PhysicalRows && old.PhysicalRows != 0:
		return nil, errs.Invalid.Errorf("fragment %d has %d rows, and cannot change to %d", old.Id, old.PhysicalRows, fragment.PhysicalRows)
	}
	fragment = table.CopyFragment(fragment)
	if len(fragment.ProtoReflect().GetUnknown()) == 0 {
		fragment.ProtoReflect().SetUnknown(old.ProtoReflect().GetUnknown())
	}
	return fragment, cmp.Or(d.checkFiles(fragment), d.keepLineage(old, fragment))
}

func (d *draft) update(update *pb.Update) error {
	old := fragmentsByID(d.Fragments)
	var sources []*pb.Fragment
	for _, fragment := range update.Updated {
		sources = append(sources, old[fragment.Id])
	}
	for _, id := range update.RemovedIds {
		sources = append(sources, old[id])
	}
	if err := d.edit(update.Updated, update.RemovedIds); err != nil {
		return err
	}
	if err := d.add(update.New, slices.DeleteFunc(sources, func(f *pb.Fragment) bool { return f == nil })); err != nil {
		return err
	}
	return uncoverChanged(d.indices, d.before, d.Manifest)
}

func (d *draft) overwrite(overwrite *pb.Overwrite, fileVersion string) error {
	if len(overwrite.Bases) > 0 && d.before.Version > 0 {
		return ErrBasesNeedNewTable
	}
	if err := d.addBases(overwrite.Bases); err != nil {
		return err
	}
	fields, fragments := overwrite.Fields, overwrite.Fragments
	if d.WriterFlags&table.FlagUniqueFieldIDs != 0 {
		fields, fragments = renumberFields(fields, fragments, NextFieldID(d.before))
	}
	d.Fields, d.SchemaMetadata, d.Fragments, d.indices = fields, overwrite.SchemaMetadata, nil, nil
	if len(overwrite.Config) > 0 {
		config := map[string]string{}
		maps.Copy(config, d.Config)
		maps.Copy(config, overwrite.Config)
		d.Config = config
	}
	switch {
	case fileVersion != "":
		d.setFileVersion(fileVersion)
	case len(fragments) > 0 && len(fragments[0].Files) > 0:
		d.setFileVersion(table.FileVersionOf(fragments[0].Files[0]))
	case d.DataFormat.Version == table.LegacyFileVersion:
		d.setFileVersion(schema.Format22.String())
	}
	return d.add(fragments, nil)
}

// renumberFields moves a new schema's ids up, so that none is below first.
func renumberFields(fields []*pb.Field, fragments []*pb.Fragment, first int32) ([]*pb.Field, []*pb.Fragment) {
	if !slices.ContainsFunc(fields, func(field *pb.Field) bool { return field.Id < first }) {
		return fields, fragments
	}
	raise := func(id *int32) {
		if *id >= 0 {
			*id += first
		}
	}
	copied := proto.CloneOf(&pb.Overwrite{Fields: fields, Fragments: fragments})
	for _, field := range copied.Fields {
		raise(&field.Id)
		raise(&field.ParentId)
	}
	for _, fragment := range copied.Fragments {
		for _, file := range fragment.Files {
			for i := range file.FieldIds {
				raise(&file.FieldIds[i])
			}
		}
	}
	return copied.Fields, copied.Fragments
}

// samePlace reports whether the columns of one field can serve another.
func samePlace(old, field *pb.Field) bool {
	return old.LogicalType == field.LogicalType && old.ParentId == field.ParentId
}

func (d *draft) merge(merge *pb.Merge) error {
	known := fieldsByID(d.Fields)
	for _, field := range merge.Fields {
		if old := known[field.Id]; old != nil && !samePlace(old, field) {
			return errs.Invalid.Errorf("a Merge cannot give the id %d of %q (%s) to %q (%s)", old.Id, old.Name, old.LogicalType, field.Name, field.LogicalType)
		}
	}
	d.Fields = merge.Fields
	if len(merge.SchemaMetadata) > 0 {
		d.SchemaMetadata = merge.SchemaMetadata
	}
	given := fragmentsByID(merge.Fragments)
	for _, fragment := range d.Fragments {
		if given[fragment.Id] == nil {
			return errs.Invalid.Errorf("a Merge must list every fragment of the table, but fragment %d is missing", fragment.Id)
		}
	}
	if err := d.edit(merge.Fragments, nil); err != nil {
		return err
	}
	d.forgetDroppedFields()
	return uncoverChanged(d.indices, d.before, d.Manifest)
}

func (d *draft) project(fields []*pb.Field) error {
	known := fieldsByID(d.Fields)
	for _, field := range fields {
		if old := known[field.Id]; old == nil || !samePlace(old, field) {
			return errs.Invalid.Errorf("cannot project to %q: the table has no field of type %s with id %d", field.Name, field.LogicalType, field.Id)
		}
	}
	d.Fields = fields
	d.forgetDroppedFields()
	return nil
}

// forgetDroppedFields unlists the files that hold no live field, and the indices of dropped ones.
func (d *draft) forgetDroppedFields() {
	live := fieldsByID(d.Fields)
	unused := func(file *pb.DataFile) bool {
		return !slices.ContainsFunc(file.FieldIds, func(id int32) bool { return live[id] != nil || id < table.ReplacedFieldID })
	}
	for i, fragment := range d.Fragments {
		if !slices.ContainsFunc(fragment.Files, unused) {
			continue
		}
		pruned := table.CopyFragment(fragment)
		pruned.Files = slices.DeleteFunc(slices.Clone(fragment.Files), unused)
		if len(pruned.Files) > 0 {
			d.Fragments[i] = pruned // pylance cannot read a fragment that has no file at all.
		}
	}
	d.indices = slices.DeleteFunc(d.indices, func(entry *pb.IndexEntry) bool {
		return slices.ContainsFunc(entry.FieldIds, func(id int32) bool { return live[id] == nil })
	})
}

func (d *draft) rewrite(rewrite *pb.Rewrite) error {
	byID := fragmentsByID(d.Fragments)
	var groups []*pb.Rewrite_Group
	for _, group := range Groups(rewrite) {
		for _, fragment := range group.New {
			d.nextFragment = max(d.nextFragment, fragment.Id+1)
		}
	}
	for _, group := range Groups(rewrite) {
		numbered := &pb.Rewrite_Group{Old: group.Old}
		for _, old := range group.Old {
			if byID[old.Id] == nil {
				return errs.Invalid.Errorf("cannot rewrite fragment %d: the table has none, or two groups name it", old.Id)
			}
			byID[old.Id] = nil // Its id stays taken.
		}
		if d.options.Repacks && len(group.Old) == 1 && len(group.New) == 1 && group.Old[0].Id == group.New[0].Id {
			byID[group.New[0].Id] = group.New[0]
			continue
		}
		for _, fragment := range group.New {
			fragment = table.CopyFragment(fragment)
			if fragment.Id == 0 {
				fragment.Id = d.nextFragment
				d.nextFragment++
			}
			if _, taken := byID[fragment.Id]; taken {
				return errs.Invalid.Errorf("a rewritten fragment cannot take the id %d, which is in use", fragment.Id)
			}
			if err := cmp.Or(d.checkFiles(fragment), d.identifyRewritten(fragment)); err != nil {
				return err
			}
			byID[fragment.Id], numbered.New = fragment, append(numbered.New, fragment)
		}
		groups = append(groups, numbered)
	}
	d.Fragments = slices.DeleteFunc(slices.Collect(maps.Values(byID)), func(f *pb.Fragment) bool { return f == nil })
	return d.followRewrite(groups, rewrite.Indices)
}

func (d *draft) deriveFlags() {
	const derived = table.FlagDeletions | table.FlagInlineDeletions | table.FlagObsolete | table.FlagConfig |
		table.FlagNoTransactionFile | table.FlagBasePaths
	var both uint64
	if len(d.BasePaths) > 0 {
		both |= table.FlagBasePaths
	}
	if string(d.SchemaMetadata[schema.ManagedBlobsKey]) == "true" {
		both |= table.FlagManagedBlobs
	}
	for _, fragment := range d.Fragments {
		if fragment.Deletions != nil {
			both |= table.FlagDeletions
			if fragment.Deletions.Inline != nil {
				both |= table.FlagInlineDeletions
			}
		}
		for _, file := range fragment.Files {
			if table.FileVersionOf(file) != d.DataFormat.Version {
				both |= table.FlagMixedFileVersions
			}
		}
	}
	d.ReaderFlags, d.WriterFlags = d.ReaderFlags&^derived|both, d.WriterFlags&^derived|both
	if len(d.Config) > 0 {
		d.WriterFlags |= table.FlagConfig
	}
	if d.WriterFlags&table.FlagUniqueFieldIDs != 0 {
		d.MaxFieldId = new(max(NextFieldID(d.before), NextFieldID(d.Manifest)) - 1)
	}
	d.deriveAddressFlag()
}
