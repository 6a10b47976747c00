package main

import (
	"cmp"
	"encoding/binary"
	"runtime"
	"time"

	"lance_go/engine"
	"lance_go/engine/host"
)

// Beyond one thread a token: room for callers that are entering or leaving, and for the collector.
const spareProcs = 1

func init() {
	registerShort("configure", configure)
	registerShort("runtime", describeRuntime)
	registerShort("session.new", newSession)
	registerShort("session.stats", sessionStats)
	registerShort("session.io", func(_ *call, session *engine.Session, reset bool) (any, error) {
		return session.IOStats(reset), nil
	})
	registerShort("dataset.open", openDataset)
	registerShort("dataset.fragments", listFragments)
}

type configureOptions struct {
	Environment map[string]string `json:"environment"`
	// Defaults stand in for variables that are not set. They stay out of the process's environment.
	Defaults map[string]string `json:"defaults"`
}

func configure(_ *call, _ none, options configureOptions) (any, error) {
	followEnvironment(options.Environment)
	getenv := func(name string) string { return cmp.Or(options.Environment[name], options.Defaults[name]) }
	if err := engine.Configure(getenv); err != nil {
		return nil, err
	}
	runtime.GOMAXPROCS(engine.CurrentSettings().CPUThreads + spareProcs)
	return nil, nil
}

func describeRuntime(*call, none, none) (any, error) {
	open := 0
	for range handles.Range {
		open++
	}
	settings := engine.CurrentSettings()
	return map[string]any{
		"threads":        settings.CPUThreads,
		"io_buffer_size": settings.IOBufferSize,
		"pooled_bytes":   host.PooledBytes(),
		"goroutines":     runtime.NumGoroutine(),
		"handles":        open,
	}, nil
}

func newSession(c *call, _ none, options engine.SessionOptions) (any, error) {
	session, err := engine.NewSession(options)
	if err != nil {
		return nil, err
	}
	return c.keep(session), nil
}

func sessionStats(_ *call, session *engine.Session, _ none) (any, error) {
	return map[string]engine.CacheStats{"index": session.IndexCache(), "metadata": session.MetadataCache()}, nil
}

// placeOptions is a Python Place inside options: an open dataset's, or one that a URI names.
type placeOptions struct {
	Dataset        uint64                       `json:"dataset"`
	URI            string                       `json:"uri"`
	StorageOptions map[string]string            `json:"storage_options"`
	BaseOptions    map[string]map[string]string `json:"base_store_params"`
	Environment    map[string]string            `json:"environment"` // given where the URI depends on it
	Session        uint64                       `json:"session"`
	Credentials    uint64                       `json:"credentials"`
	Catalog        hook                         `json:"catalog"`
	CommitLock     hook                         `json:"commit_lock"`
}

// open returns the dataset that the place was taken from, or nil if a URI names it.
func (o placeOptions) open() (*engine.Dataset, error) {
	if o.Dataset == 0 {
		return nil, nil
	}
	return lookUp[*engine.Dataset](o.Dataset)
}

func (o placeOptions) locate(c *call) (engine.Place, error) {
	ds, err := o.open()
	if err != nil {
		return engine.Place{}, err
	}
	if ds != nil {
		return ds.Place, nil
	}
	options, err := o.reach()
	if err != nil {
		return engine.Place{}, err
	}
	return engine.Locate(c.ctx, o.URI, options)
}

// reach returns what the engine needs to find the URI.
func (o placeOptions) reach() (options engine.Options, err error) {
	followEnvironment(o.Environment)
	options = engine.Options{StorageOptions: o.StorageOptions, BaseStorageOptions: o.BaseOptions}
	options.CommitLock = commitLock(o.CommitLock)
	if o.Catalog != 0 {
		options.Catalog = catalog{o.Catalog}
	}
	options.Session, err = lookUp[*engine.Session](o.Session)
	if err == nil && o.Credentials != 0 {
		options.Credentials, err = lookUp[*engine.Credentials](o.Credentials)
	}
	return options, err
}

type openOptions struct {
	Place   placeOptions `json:"place"`
	Branch  string       `json:"branch"`
	Version uint64       `json:"version"`
	Tag     string       `json:"tag"`
	AsOf    *int64       `json:"asof"` // microseconds since 1970
}

func openDataset(c *call, _ none, options openOptions) (any, error) {
	place, err := options.Place.locate(c)
	if err != nil {
		return nil, err
	}
	ref := engine.Ref{Branch: options.Branch, Version: options.Version, Tag: options.Tag}
	if options.AsOf != nil {
		ref.AsOf = time.UnixMicro(*options.AsOf)
	}
	return c.version(place.Checkout(c.ctx, ref))
}

// version is a dataset as Python's Snapshot wants it.
type version struct {
	Handle       uint64 `json:"handle"`
	URI          string `json:"uri"`
	Location     string `json:"location"`
	Version      uint64 `json:"version"`
	Time         int64  `json:"time"` // nanoseconds since 1970
	Rows         int64  `json:"rows"`
	Schema       uint64 `json:"schema"`
	FileVersion  string `json:"file_version"`
	StableRowIDs bool   `json:"stable_row_ids"`
}

// version gives Python a dataset, as a handler's result or a part of it. It passes an error through.
func (c *call) version(ds *engine.Dataset, err error) (*version, error) {
	if err != nil {
		return nil, err
	}
	return &version{
		Handle:       c.keep(ds),
		URI:          ds.URI(),
		Location:     ds.Location(),
		Version:      ds.Version(),
		Time:         ds.Time().UnixNano(),
		Rows:         ds.Rows(),
		Schema:       schemas.intern(ds.Schema()),
		FileVersion:  ds.FileVersion(),
		StableRowIDs: ds.StableRowIDs(),
	}, nil
}

// numbers reads the binary argument as 64-bit integers.
func (c *call) numbers() []uint64 {
	numbers := make([]uint64, len(c.binary)/8)
	for i := range numbers {
		numbers[i] = binary.NativeEndian.Uint64(c.binary[8*i:])
	}
	return numbers
}

// listFragments gives the id, the physical rows and the live rows of every fragment, or of one.
func listFragments(_ *call, ds *engine.Dataset, only struct{ ID *uint64 }) (any, error) {
	var fragments []engine.Fragment
	if only.ID == nil {
		fragments = ds.Fragments()
	} else if fragment, err := ds.Fragment(*only.ID); err == nil {
		fragments = append(fragments, fragment)
	}
	listed := make([][3]int64, len(fragments))
	for i, fragment := range fragments {
		listed[i] = [3]int64{int64(fragment.ID), fragment.PhysicalRows, fragment.Rows}
	}
	return listed, nil
}
