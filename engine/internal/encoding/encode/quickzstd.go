package encode

import "lance_go/engine/internal/kernel/enzstd"

// quickZstd compresses values in the fastest way, while trials against the usual level show that this costs little room.
type quickZstd struct {
	values          *values
	batch           enzstd.Batch
	batched, others trials
	usual, fastest  *compressor
	scratch         *buffer
}

// trials is how a faster way has done.
type trials struct {
	seen, tried         int // raw bytes
	usualSize, fastSize int // of those tried
}

// due counts a value's bytes, and reports whether it is time for another trial.
func (t *trials) due(size int) bool {
	t.seen += size
	return t.tried*128 < t.seen
}

func (t *trials) add(size, usualSize, fastSize int) {
	t.tried, t.usualSize, t.fastSize = t.tried+size, t.usualSize+usualSize, t.fastSize+fastSize
}

func (t *trials) passed() bool { return t.fastSize*100 <= t.usualSize*115 }

// newQuickZstd's batch must be released.
func (e *encoder) newQuickZstd(v *values) *quickZstd {
	return &quickZstd{
		values: v, batch: enzstd.Compress(v.data, v.offsets[:v.count+1]),
		usual: newCompressor("zstd", 0), fastest: newCompressor("zstd", 1), scratch: e.temp.buffer(0),
	}
}

func (q *quickZstd) compress(out *buffer, value int) {
	raw, frame, start := q.values.at(value), q.batch.Frame(value), out.size()
	switch {
	case len(frame) == 0:
		q.levelFor(raw).compress(out, raw)
	case !q.batched.due(len(raw)) && q.batched.passed():
		out.word(len(raw), zstdSizeBytes)
		out.write(frame)
	default: // This is a trial at no cost, so one odd value does not decide for all that follow.
		q.usual.compress(out, raw)
		q.batched.add(len(raw), out.size()-start, zstdSizeBytes+len(frame))
	}
}

func (q *quickZstd) levelFor(raw []byte) *compressor {
	const longestTried = 64 << 10
	if q.others.due(len(raw)) {
		sample := raw[max(len(raw)-longestTried, 0)/2:][:min(len(raw), longestTried)]
		q.others.add(len(sample), q.sizeWith(q.usual, sample), q.sizeWith(q.fastest, sample))
	}
	if q.others.passed() {
		return q.fastest
	}
	return q.usual
}

func (q *quickZstd) sizeWith(level *compressor, raw []byte) int {
	q.scratch.cut(0)
	level.compress(q.scratch, raw)
	return q.scratch.size()
}
