package cleanup

import (
	"context"
	"slices"

	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/table"
)

// Explanation is what a cleanup would do now.
type Explanation struct {
	Stats    Stats
	Files    []Candidate
	Branches []Descendant
	Notes    []string
}

// Candidate is a file that a cleanup would remove.
type Candidate struct {
	Location   string
	Kind       string
	Unverified bool // no version names it
	Size       int64
}

// CountExpired returns how many versions Run would remove. It costs much less than Explain.
func CountExpired(ctx context.Context, snapshot *table.Snapshot, policy Policy) (int64, error) {
	if err := policy.check(); err != nil {
		return 0, err
	}
	ctx = sched.WithOperation(ctx)
	s := newSweep(snapshot, policy)
	if err := s.findExpired(ctx, snapshot.Version()); err != nil {
		return 0, err
	}
	chosen, err := s.choose(ctx)
	return int64(len(chosen)), err
}

// Explain is Run without the removals.
func Explain(ctx context.Context, snapshot *table.Snapshot, policy Policy) (plan Explanation, err error) {
	if err := policy.check(); err != nil {
		return plan, err
	}
	ctx = sched.WithOperation(ctx)
	s := newSweep(snapshot, policy)
	files, err := listFiles(ctx, s.Store)
	if err != nil {
		return plan, err
	}
	if err := s.findExpired(ctx, snapshot.Version()); err != nil {
		return plan, err
	}
	chosen, err := s.choose(ctx)
	if err != nil {
		return plan, err
	}
	verified, err := s.namedBy(ctx, chosen)
	if err != nil {
		return plan, err
	}
	needed, err := s.needed(ctx, chosen)
	if err != nil {
		return plan, err
	}
	sizes := manifestSizes(files)
	manifests := convert(chosen, func(number uint64) removal { return s.removalOf(number, sizes) })
	for _, file := range slices.Concat(manifests, s.garbage(files, verified, needed)) {
		plan.Stats.count(file)
		plan.Files = append(plan.Files,
			Candidate{s.Store.Locate(file.Path), string(file.kind), file.mode == table.DeletedUnverified, file.Size})
	}
	branches, err := s.Branches(ctx)
	plan.Branches, plan.Notes = s.descendants(branches), s.notes
	return plan, err
}
