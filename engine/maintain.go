package engine

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"lance_go/engine/internal/catalog"
	"lance_go/engine/internal/commit"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/maintain/chores"
	"lance_go/engine/internal/maintain/cleanup"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/table"
)

// Chore is a piece of upkeep that a table is due for.
type Chore struct {
	Kind   string `json:"kind"`  // retrain, index, compact or cleanup
	Index  string `json:"index"` // the index to retrain or bring up to date
	Reason string `json:"reason"`
	Rows   int64  `json:"rows"` // about how many it rewrites
	// TargetRows is the size of a compaction's fragments, or 0 for the table's own.
	TargetRows int64 `json:"target_rows"`
}

// Chores lists the upkeep that this version is due for, in the order to do it. It changes nothing.
func (d *Dataset) Chores(ctx context.Context) ([]Chore, error) {
	due, err := d.chores(sched.WithOperation(ctx), 0)
	if err != nil {
		return nil, err
	}
	old, err := d.expiredVersions(ctx)
	return append(due, old...), err
}

// chores leaves out the cleanup, which reads the manifest of every version.
func (d *Dataset) chores(ctx context.Context, mostRows int64) ([]Chore, error) {
	if errors.Is(commit.CheckWritable(d.snapshot, false), errs.Unsupported) {
		return nil, nil
	}
	due, err := chores.OfIndices(ctx, d.source())
	if err != nil {
		return nil, err
	}
	compaction, err := chores.OfFragments(ctx, d.source(), len(due) > 0, mostRows)
	if compaction != nil {
		due = append(due, *compaction)
	}
	return convertAll(due, func(chore chores.Chore) Chore { return Chore(chore) }), err
}

func (d *Dataset) expiredVersions(ctx context.Context) ([]Chore, error) {
	policy, err := cleanup.Retention(d.snapshot.Manifest.Config)
	if err != nil {
		return nil, err
	}
	return cleanupChore(cleanup.CountExpired(ctx, d.snapshot, policy))
}

// cleanupChore is for so many expired versions. A table with features that cleanup does not know is due for none.
func cleanupChore(versions int64, err error) ([]Chore, error) {
	switch {
	case versions > 0:
		return []Chore{Chore(chores.OfVersions(versions))}, err
	case errors.Is(err, errs.Unsupported):
		return nil, nil
	}
	return nil, err
}

// MaintainOptions bound what Maintain does. The zero value does all that is due.
type MaintainOptions struct {
	// Budget is the time after which no further step starts, or nil for no limit. A step is one index, one task of a
	// compaction, or the cleanup.
	Budget *time.Duration `json:"budget"`
	// MostRows, if not 0, leaves out the steps that would rewrite more rows.
	MostRows int64 `json:"most_rows"`
}

// Maintenance is what Maintain did, and what its options kept it from doing.
type Maintenance struct {
	Done []Chore `json:"done"`
	Left []Chore `json:"left"`
}

// Maintain does the Chores of the latest version, and returns the version that they leave. It is safe beside readers
// and writers. Called again at once, it has nothing to do.
func (d *Dataset) Maintain(ctx context.Context, options MaintainOptions) (*Dataset, Maintenance, error) {
	latest, err := d.snapshot.Refresh(ctx)
	if err != nil {
		return nil, Maintenance{}, err
	}
	m := &maintainer{MaintainOptions: options, current: d.at(latest), began: time.Now()}
	err = m.run(ctx)
	if err == nil {
		err = m.cleanUp(ctx, m.current)
	}
	return m.current, m.Maintenance, err
}

type maintainer struct {
	MaintainOptions
	Maintenance
	current *Dataset
	began   time.Time
}

// maintainingKey marks the context of commits that must not start further upkeep.
type maintainingKey struct{}

func (m *maintainer) outOfTime() bool { return m.Budget != nil && time.Since(m.began) >= *m.Budget }

// run does one chore at a time, since each changes what the next should be.
func (m *maintainer) run(ctx context.Context) error {
	ctx = sched.WithOperation(context.WithValue(ctx, maintainingKey{}, true))
	// Writers could keep a chore due for ever. It gets a second turn, since one kind can make another due.
	const mostTurns = 2
	turns := map[Chore]int{}
	identity := func(c Chore) Chore { return Chore{Kind: c.Kind, Index: c.Index} }
	for {
		due, err := m.current.chores(ctx, m.MostRows)
		if err != nil {
			return err
		}
		next := slices.IndexFunc(due, func(c Chore) bool {
			return turns[identity(c)] < mostTurns && (m.MostRows == 0 || c.Rows <= m.MostRows || c.Kind == chores.Compact)
		})
		if next < 0 || m.outOfTime() {
			m.Left = due
			return nil
		}
		chore, before := due[next], m.current.Version()
		turns[identity(chore)]++
		if err := m.do(ctx, chore); err != nil {
			return err
		}
		if m.current.Version() == before {
			turns[identity(chore)] = mostTurns
		} else {
			m.Done = append(m.Done, chore)
		}
	}
}

// advance moves on to the version that a step has left, if it has succeeded.
func (m *maintainer) advance(to *Dataset, err error) error {
	if err == nil {
		m.current = to
	}
	return err
}

func (m *maintainer) do(ctx context.Context, chore Chore) error {
	if chore.Kind == chores.Compact {
		return m.compact(ctx, chore)
	}
	options := OptimizeOptions{Retrain: chore.Kind == chores.Retrain}
	if chore.Index != "" {
		options.Names = []string{chore.Index}
	}
	if err := m.advance(m.current.OptimizeIndices(ctx, options)); err != nil || !options.Retrain {
		return err
	}
	known, err := catalog.Of(ctx, m.current.snapshot, m.current.session.indices)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(known.Indices, func(x *catalog.Index) bool { return x.Name == chore.Index })
	if at < 0 {
		return nil
	}
	_, note, err := chores.Unfit(ctx, m.current.snapshot, known.Indices[at])
	if err != nil || note == "" {
		return err
	}
	return m.advance(m.current.setConfig(ctx, chores.TrainedKey(chore.Index), &note))
}

func (m *maintainer) compact(ctx context.Context, chore Chore) error {
	var options CompactionOptions
	if chore.TargetRows != 0 {
		options.TargetRows = &chore.TargetRows
	}
	switch {
	case m.MostRows != 0: // A task holds up to twice the rows that a fragment is to have.
		options.MaxSourceRows = new(2 * m.MostRows)
	case m.Budget != nil: // One task at a time.
		options.MaxSourceCount, options.BudgetMode = new(int64(1)), "soft"
	}
	for most := len(m.current.snapshot.Fragments); ; most-- {
		compacted, metrics, err := m.current.Compact(ctx, options)
		err = m.advance(compacted, err)
		if err != nil || options.BudgetMode == "" || metrics == (CompactionMetrics{}) || most == 0 || m.outOfTime() {
			return err
		}
	}
}

// cleanUp spares a version, and all that came after it.
func (m *maintainer) cleanUp(ctx context.Context, spared *Dataset) error {
	if m.outOfTime() {
		due, err := spared.expiredVersions(ctx)
		m.Left = append(m.Left, due...)
		return err
	}
	policy, err := cleanup.Retention(spared.snapshot.Manifest.Config)
	if err != nil {
		return err
	}
	policy.OnlyIfExpired = true
	removed, err := cleanup.Run(ctx, spared.snapshot, policy)
	done, err := cleanupChore(removed.Versions, err)
	m.Done = append(m.Done, done...)
	return err
}

// The config keys by which a table has its writers do some upkeep.
const (
	maintainIntervalKey = "lance_go.maintain.interval" // after every so many versions
	maintainRowsKey     = "lance_go.maintain.max_rows" // that one step may rewrite
	defaultShareOfRows  = 100_000
)

// maintainIfDue does a writer's share of the upkeep, if the config asks for it after the version that has landed.
func (d *Dataset) maintainIfDue(ctx context.Context) error {
	config := d.snapshot.Manifest.Config
	if config[maintainIntervalKey] == "" || ctx.Value(maintainingKey{}) != nil || table.IsDetached(d.Version()) {
		return nil
	}
	numbers := map[string]int64{maintainRowsKey: defaultShareOfRows}
	for _, key := range []string{maintainIntervalKey, maintainRowsKey} {
		if text, ok := config[key]; ok {
			number, err := strconv.ParseInt(text, 10, 48)
			if err != nil || number < 1 {
				return errs.Invalid.Errorf("%s must be a positive whole number, not %q", key, text)
			}
			numbers[key] = number
		}
	}
	if d.Version()%uint64(numbers[maintainIntervalKey]) != 0 {
		return nil
	}
	m := &maintainer{MaintainOptions: MaintainOptions{MostRows: numbers[maintainRowsKey]}, current: d}
	if err := m.run(ctx); err != nil {
		return err
	}
	return m.cleanUp(ctx, d) // The writer is about to read the version that it made.
}
