package local

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store"
)

// readMode is what a store has learnt about its file system. A cached read costs less than waking
// a goroutine, so reads run in place whenever they are sure not to wait for a device.
type readMode = int32

const (
	inPlaceIfCached readMode = iota // the kernel can refuse a read that would wait
	inPlace                         // the files are in memory
	inPool
)

// mostParts bounds the ranges that one system call fills.
const mostParts = 32

// Values of object.fd that are no descriptor.
const (
	unopened = -1
	closed   = -2
)

type object struct {
	store *Store
	path  string
	size  int64
	fd    atomic.Int32
}

// Open implements store.Store.
func (s *Store) Open(ctx context.Context, path string, size int64) (store.Object, error) {
	o := &object{store: s, path: s.Locate(path), size: size}
	o.fd.Store(unopened)
	if size >= 0 {
		return o, nil
	}
	fd, err := o.descriptor(ctx)
	if err != nil {
		return nil, err
	}
	var status unix.Stat_t
	if err := unix.Fstat(fd, &status); err != nil {
		o.Close()
		return nil, failure("inspect", o.path, err)
	}
	o.size = status.Size
	return o, nil
}

func (o *object) Size() int64 { return o.size }

func (o *object) Close() error {
	if fd := o.fd.Swap(closed); fd >= 0 {
		return unix.Close(int(fd))
	}
	return nil
}

func (o *object) descriptor(ctx context.Context) (int, error) {
	for {
		switch fd := o.fd.Load(); fd {
		case closed:
			return 0, errs.Invalid.Errorf("cannot read %s: it is closed", o.path)
		case unopened:
			if err := o.open(ctx); err != nil {
				return 0, err
			}
		default:
			return int(fd), nil
		}
	}
}

func (o *object) open(ctx context.Context) error {
	fd, ok := openIfCached(o.path)
	if !ok {
		err := blocking(ctx, func() (err error) {
			if fd, err = open(o.path, unix.O_RDONLY); err != nil {
				return failure("open", o.path, err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if !o.fd.CompareAndSwap(unopened, int32(fd)) {
		_ = unix.Close(fd) // Another goroutine was first.
	}
	return nil
}

func (o *object) Read(ctx context.Context, ranges ...store.Range) error {
	if err := store.CheckRanges(o.path, o.size, ranges); err != nil {
		return err
	}
	fd, err := o.descriptor(ctx)
	if err != nil {
		return err
	}
	reads, bytes := tally(ranges)
	o.store.Traffic.CountRequest(ctx, reads, bytes)
	missed := o.store.readWithoutWaiting(fd, ranges, reads, bytes)
	if missed == nil {
		return nil
	}
	return o.readInPool(ctx, fd, missed)
}

// TryRead fills what it can of some ranges of an open file on the store's device, without waiting for that.
func (s *Store) TryRead(fd int, ranges []store.Range) {
	reads, bytes := tally(ranges)
	s.readWithoutWaiting(fd, ranges, reads, bytes)
}

// readWithoutWaiting takes ranges with their tally, and returns the runs that are still to be read.
func (s *Store) readWithoutWaiting(fd int, ranges []store.Range, reads int, bytes int64) (missed [][]store.Range) {
	if mode := s.mode.Load(); 2*reads > len(ranges) && mode != inPool {
		ranges = readManyInPlace(fd, ranges, bytes, mode)
	}
	for len(ranges) > 0 {
		run := ranges[:store.Touching(ranges, mostParts)]
		ranges = ranges[len(run):]
		if size := int(run[len(run)-1].End() - run[0].Offset); size > 0 {
			if done := s.readInPlace(fd, run, size); done < size {
				missed = append(missed, after(run, done))
			}
		}
	}
	return missed
}

// tally counts the runs of touching ranges, and their bytes.
func tally(ranges []store.Range) (reads int, bytes int64) {
	for len(ranges) > 0 {
		count := store.Touching(ranges, mostParts)
		if size := ranges[count-1].End() - ranges[0].Offset; size > 0 {
			reads, bytes = reads+1, bytes+size
		}
		ranges = ranges[count:]
	}
	return reads, bytes
}

// readInPlace returns how much of a run it could read without waiting. It leaves errors for the pool to meet.
func (s *Store) readInPlace(fd int, run []store.Range, size int) int {
	if s.mode.Load() == inPlaceIfCached {
		done, supported := readIfCached(fd, run, size)
		if supported {
			return done
		}
		if inMemory(fd) {
			s.mode.Store(inPlace)
		} else {
			s.mode.Store(inPool)
		}
	}
	if s.mode.Load() == inPool {
		return 0
	}
	done, _ := readRun(fd, run)
	return done
}

func (o *object) readInPool(ctx context.Context, fd int, runs [][]store.Range) error {
	return sched.IO(ctx, sched.LocalIODepth, len(runs), func(_ context.Context, i int) error {
		for run := runs[i]; len(run) > 0; {
			switch done, err := readRun(fd, run); {
			case errors.Is(err, unix.EINTR):
			case err != nil:
				return failure("read", o.path, err)
			case done == 0:
				return store.Truncated(o.path, o.size)
			default:
				run = after(run, done)
			}
		}
		return nil
	})
}

// after returns a copy of a run without its first bytes.
func after(run []store.Range, bytes int) []store.Range {
	var rest []store.Range
	for _, r := range run {
		if bytes < len(r.Into) {
			rest = append(rest, store.Range{Offset: r.Offset + int64(bytes), Into: r.Into[bytes:]})
		}
		bytes = max(0, bytes-len(r.Into))
	}
	return rest
}
