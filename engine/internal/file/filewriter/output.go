package filewriter

import (
	"context"
	"slices"
	"sync"

	"lance_go/engine/internal/file/annex"
	"lance_go/engine/internal/file/checksum"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store"
)

const (
	bufferAlignment = annex.Alignment
	leastSharedSum  = 1 << 20
)

var padding [bufferAlignment]byte

// extent is where a buffer lies in its file.
type extent struct{ position, size uint64 }

// output is a file that pages and blobs take turns at.
type output struct {
	file   store.Writer
	turn   chan struct{}
	size   int64
	summer *checksum.Summer // nil without checksums
}

func newOutput(file store.Writer, checksums bool) *output {
	o := &output{file: file, turn: make(chan struct{}, 1)}
	if checksums {
		o.summer = &checksum.Summer{}
	}
	return o
}

// append writes whatever gather adds, in one call to the store.
func (o *output) append(ctx context.Context, gather func(*appender) error) error {
	sched.Send(ctx, o.turn)
	defer func() { <-o.turn }()
	to := appender{size: uint64(o.size), summer: o.summer}
	if err := gather(&to); err != nil || len(to.parts) == 0 {
		return err
	}
	o.size = int64(to.size)
	if to.summer == nil || to.unsummed < leastSharedSum {
		to.sum()
		return o.file.Write(ctx, to.parts...)
	}
	// A file takes one write at a time, so an idle core does the sums meanwhile. If there is none, they come after.
	sum := sync.OnceFunc(to.sum)
	defer sum()
	sched.Go(ctx, func(context.Context) error { sum(); return nil })
	return o.file.Write(ctx, to.parts...)
}

// Write implements store.Writer, for a file that holds nothing but these bytes.
func (o *output) Write(ctx context.Context, parts ...[]byte) error {
	return o.append(ctx, func(to *appender) error {
		to.addUnaligned(parts...)
		return nil
	})
}

// Commit implements store.Writer.
func (o *output) Commit(ctx context.Context) error { return o.file.Commit(ctx) }

// Abort implements store.Writer.
func (o *output) Abort() { o.file.Abort() }

// appender lays buffers out at the end of a file.
type appender struct {
	parts    [][]byte
	size     uint64
	summer   *checksum.Summer
	summed   int // parts
	unsummed int // bytes
}

// sum gives the summer, if there is one, the parts that it has not seen.
func (a *appender) sum() {
	if a.summer != nil {
		for _, part := range a.parts[a.summed:] {
			a.summer.Write(part)
		}
	}
	a.summed, a.unsummed = len(a.parts), 0
}

// add places an aligned buffer.
func (a *appender) add(parts ...[]byte) extent {
	a.addUnaligned(padding[:-a.size%bufferAlignment])
	return a.addUnaligned(parts...)
}

func (a *appender) addUnaligned(parts ...[]byte) extent {
	start := a.size
	a.parts = slices.Grow(a.parts, len(parts))
	for _, part := range parts {
		if len(part) > 0 {
			a.parts, a.size = append(a.parts, part), a.size+uint64(len(part))
		}
	}
	a.unsummed += int(a.size - start)
	return extent{start, a.size - start}
}
