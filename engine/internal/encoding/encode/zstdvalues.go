package encode

import (
	"context"

	"lance_go/engine/internal/kernel/enzstd"
	"lance_go/engine/internal/sched"
)

// Idle cores share a page's values in stretches of about this size.
const zstdStretchBytes = 2 << 20

// withZstd compresses each value. LZ4 would find too little within one.
func (e *encoder) withZstd(v *values) (*values, error) {
	var scratch arena
	defer scratch.Free()
	compressed := *v
	compressed.codec, compressed.offsets = newCompressor("zstd", 0).around(v.codec), allocWords[uint32](&e.temp, v.count+1)
	var stretches []stretch
	for start := 0; start < v.count; {
		end := v.stretchEnd(start, zstdStretchBytes)
		raw := &values{count: end - start, data: v.data, offsets: v.offsets[start : end+1], offsetBytes: v.offsetBytes}
		stretches = append(stretches, stretch{raw, scratch.buffer(raw.size() / 2), compressed.offsets[start+1 : end+1]})
		start = end
	}
	err := sched.Each(e.ctx, len(stretches), func(_ context.Context, i int) error {
		stretches[i].compress(&e.hints)
		return nil
	})
	if err != nil {
		return nil, err
	}
	size := 0
	for _, each := range stretches {
		size += each.out.size()
	}
	compressed.offsets[0], compressed.data = 0, e.temp.alloc(size)[:0]
	for _, each := range stretches {
		for i := range each.ends {
			each.ends[i] += uint32(len(compressed.data))
		}
		compressed.data = append(compressed.data, each.out.bytes...)
	}
	return &compressed, nil
}

// stretch is some values that one core compresses.
type stretch struct {
	raw  *values
	out  *buffer
	ends []uint32 // of each value in out
}

func (s stretch) compress(asked *hints) {
	general := newCompressor("zstd", asked.level)
	compress := func(out *buffer, value int) { general.compress(out, s.raw.at(value)) }
	if asked.level == 0 && asked.compression == "" {
		quick := quickZstd{values: s.raw, batch: enzstd.Compress(s.raw.data, s.raw.offsets)}
		defer quick.batch.Release()
		compress = quick.compress
	}
	for value := range s.ends {
		compress(s.out, value)
		s.ends[value] = uint32(s.out.size())
	}
}

// quickZstd compresses values in a fast way, while trials against the usual level show that this costs little room.
type quickZstd struct {
	values              *values
	batch               enzstd.Batch
	seen, tried         int // raw bytes
	usualSize, fastSize int // of those tried
}

func (q *quickZstd) compress(out *buffer, value int) {
	const triedShare = 128
	raw := q.values.at(value)
	// A long value needs far matches, which the fastest ways miss, and a trial of it would cost too much.
	if len(raw) > enzstd.MostBytes {
		newCompressor("zstd", 2).compress(out, raw)
		return
	}
	q.seen += len(raw)
	due, small := q.tried*triedShare < q.seen, q.fastSize*8 < q.usualSize*9
	switch {
	case small && !due:
		q.compressFast(out, value)
	// A frame of the batch makes a trial free, so that one odd value does not decide for all that follow.
	case due || len(q.batch.Frame(value)) > 0:
		q.try(out, value)
	default:
		newCompressor("zstd", usualZstdLevel).compress(out, raw)
	}
}

// try compresses a value both ways, and keeps the usual one.
func (q *quickZstd) try(out *buffer, value int) {
	raw, start := q.values.at(value), out.size()
	q.compressFast(out, value)
	q.fastSize += out.size() - start
	out.cut(start)
	newCompressor("zstd", usualZstdLevel).compress(out, raw)
	q.tried, q.usualSize = q.tried+len(raw), q.usualSize+out.size()-start
}

func (q *quickZstd) compressFast(out *buffer, value int) {
	raw, frame := q.values.at(value), q.batch.Frame(value)
	if len(frame) == 0 {
		newCompressor("zstd", 1).compress(out, raw)
		return
	}
	out.word(len(raw), zstdSizeBytes)
	out.write(frame)
}
