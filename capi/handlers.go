package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine"
	"lance_go/engine/host"
)

// none is the target of a handler that needs no handle, or the options of one that has none.
type none = struct{}

// call is what a handler knows of its job.
type call struct {
	// ctx carries the job's events and progress. It ends with the job, which a stream keeps alive.
	ctx context.Context
	// binary is the caller's binary argument. It is a copy on the Go heap.
	binary []byte

	// epilogue, if set, is the value of a last step that has no other. A stream may set it from any goroutine.
	epilogue atomic.Value

	stream    host.Stream
	kept      []uint64
	source    *source
	questions chan *question
}

// work is a handler with its target and options bound. What it returns goes to the caller as JSON.
type work func(*call) (any, error)

type handler struct {
	short bool
	bind  func(target uint64, options []byte) (work, error)
}

var handlers = map[string]*handler{}

// register names a handler, from init. It runs on a goroutine while the caller steps, so it may ask
// the caller for things. T is the type behind the handle that it is called on. O is decoded from JSON,
// and a key that O lacks is an error.
func register[T, O any](name string, handle func(*call, T, O) (any, error)) {
	registerDecoding(name, decodeNew[O], handle)
}

func registerDecoding[T, O any](name string, decode func([]byte) (*O, error), handle func(*call, T, O) (any, error)) {
	if handlers[name] != nil {
		panic("two handlers are named " + name)
	}
	handlers[name] = &handler{bind: func(id uint64, text []byte) (work, error) {
		var (
			target T
			err    error
		)
		if _, untargeted := any(target).(none); !untargeted {
			if target, err = lookUp[T](id); err != nil {
				return nil, err
			}
		}
		options, err := decode(text)
		if err != nil {
			return nil, err
		}
		return func(c *call) (any, error) { return handle(c, target, *options) }, nil
	}}
}

// registerShort is register for work that is often quick. It runs on the caller's thread, which saves
// two hand-offs. Ctrl-C still cancels it, but it can neither ask nor show progress.
func registerShort[T, O any](name string, handle func(*call, T, O) (any, error)) {
	register(name, handle)
	handlers[name].short = true
}

func prepare(name []byte, target uint64, options []byte) (*handler, work, error) {
	h := handlers[string(name)]
	if h == nil {
		return nil, nil, host.Errorf(engine.ErrInternal, "the library has no handler named %q: rebuild it", name)
	}
	bound, err := h.bind(target, options)
	return h, bound, err
}

func decodeNew[O any](text []byte) (*O, error) {
	options := new(O)
	return options, decode(text, options)
}

func decode(text []byte, into any) error {
	if len(text) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return describeMismatch(mismatch)
	}
	if err != nil && errors.Is(engine.KindOf(err), engine.ErrInternal) {
		return host.Errorf(engine.ErrInvalid, "bad options: %w", err)
	}
	return err
}

func describeMismatch(mismatch *json.UnmarshalTypeError) error {
	err := host.Errorf(engine.ErrInvalid, "%s cannot be the %s: it takes %s", mismatch.Field, mismatch.Value,
		mismatch.Type)
	number := bytes.TrimPrefix([]byte(mismatch.Value), []byte("number "))
	if len(bytes.Trim(number, "-0123456789")) == 0 {
		return raiseAs("OverflowError", err)
	}
	return raiseAs("TypeError", err)
}

// returnStream makes a stream the job's batches. The job closes it.
func (c *call) returnStream(stream host.Stream) { c.stream = stream }

// returnBatches makes batches, which it takes over, the job's result.
func (c *call) returnBatches(schema *arrow.Schema, batches ...arrow.RecordBatch) {
	c.returnStream(&batchList{schema, batches})
}

// keep returns a handle to object, for Python to wrap in a Handle. When that goes, the object's
// Close() runs if it has one. So it does if the job fails.
func (c *call) keep(object any) uint64 {
	id := newHandle(object)
	c.kept = append(c.kept, id)
	return id
}

// Handles are never reused, so a stale one is an error and not another object.
var (
	handles    sync.Map
	lastHandle atomic.Uint64
)

// Python gives sessions of the default sizes their handles, from here on, and the first use makes one. That spares each
// opening of a table a call.
const firstDefaultSession = 1 << 62

func newHandle(object any) uint64 {
	id := lastHandle.Add(1)
	handles.Store(id, object)
	return id
}

func lookUp[T any](id uint64) (T, error) {
	object, found := handles.Load(id)
	if !found && id >= firstDefaultSession {
		session, _ := engine.NewSession(engine.SessionOptions{}) // Only a size can be wrong.
		object, _ = handles.LoadOrStore(id, session)
	}
	typed, ok := object.(T)
	if !ok {
		return typed, host.Errorf(engine.ErrInvalid, "this object has been closed (handle %d is no %T)", id, typed)
	}
	return typed, nil
}

func drop(id uint64) {
	object, _ := handles.LoadAndDelete(id)
	_ = host.Guard(func() error { // Nobody is there to hear of a failure.
		switch closer := object.(type) {
		case interface{ Close() }:
			closer.Close()
		case interface{ Close() error }:
			return closer.Close()
		}
		return nil
	})
}
