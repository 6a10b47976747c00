package jsonpath

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/pb"
)

// Write gives a new index the type of the values at its path, which must all have one. Rows that are added later are
// converted as the function that the index serves converts them, so no value can stop its upkeep.
func (k kind) Write(ctx context.Context, job *index.Job) (index.Written, error) {
	if !job.Field.IsJSON() {
		return index.Written{}, errs.Invalid.Errorf("%w: a JSON index needs a JSON column, but %q is %s",
			index.ErrColumnType, job.Field.Name, job.Field.Type)
	}
	inner := &index.Job{StableIDs: job.StableIDs, Out: job.Out}
	p, _ := job.Params.(params)
	var of pb.JsonDetails_Type
	if job.Like != nil {
		like, err := k.continueFrom(job, inner)
		if err != nil {
			return index.Written{}, err
		}
		p = params{path: like.details.Path, kind: like.kind}
		if !like.Untrained {
			of = like.details.Type
		}
	}
	values, err := valuesAt(job.New, p.path)
	if err != nil {
		return index.Written{}, err
	}
	values.of = of
	if of == pb.JsonDetails_UNKNOWN {
		values.strict = job.Like == nil
		values.of, err = values.inferFrom(ctx, cmp.Or(job.Sample, job.New))
		if err != nil {
			return index.Written{}, err
		}
	}
	inner.Params, inner.New = p.target, values
	written, err := p.write(ctx, inner, values)
	if errors.Is(err, errFraction) {
		values.of = pb.JsonDetails_FLOAT64
		written, err = p.write(ctx, inner, values)
	}
	return written, err
}

// continueFrom hands a job's earlier segments on to the target's job.
func (k kind) continueFrom(job, inner *index.Job) (like target, err error) {
	like, err = k.open(job.Like)
	if err != nil {
		return like, err
	}
	inner.Like = like.Segment
	for _, old := range job.Old {
		t, err := k.open(old.Segment)
		if err != nil {
			return like, err
		}
		if !t.matches(like) {
			return like, index.ErrUnmergeable
		}
		old.Segment = t.Segment
		inner.Old = append(inner.Old, old)
	}
	return like, nil
}

func (p params) write(ctx context.Context, job *index.Job, values *rows) (written index.Written, err error) {
	job.Field, err = fieldOf(p.path, values.of)
	if err != nil {
		return written, err
	}
	inner, err := p.kind.Write(ctx, job)
	if err != nil {
		return written, err
	}
	details, err := proto.Marshal(&pb.JsonDetails{
		Path: p.path, Target: inner.Details, Type: values.of, TargetVersion: &inner.Version,
	})
	written.Details = &pb.Any{TypeUrl: "/lance.index.pb." + kind{}.Info().Message(), Value: details}
	if job.StableIDs {
		written.Version = 1
	}
	return written, err
}
