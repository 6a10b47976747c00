package engine

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/store/local"
	"lance_go/engine/internal/table"
)

// Options says how to reach a table. The zero value suits a local one.
type Options struct {
	// StorageOptions configures a cloud store, by the names that Lance uses.
	StorageOptions map[string]string
	// BaseStorageOptions take the place of StorageOptions for the URIs that are their keys, and for all below those.
	// Any other base gets StorageOptions, in which a key such as "base_2.region" holds for the base with that id alone.
	BaseStorageOptions map[string]map[string]string
	// Session is shared with other datasets. Without one, the table gets its own.
	Session *Session
	// Credentials, if set, renew the StorageOptions.
	Credentials *Credentials
	// Catalog, if set, decides about the table's versions.
	Catalog Catalog
	// CommitLock makes commits safe on a server that does not enforce conditional writes.
	CommitLock CommitLock

	renewal *store.Renewal // of the store being opened
}

// CommitLock takes a lock that all writers of a table share, for the commit of a version. An error that is
// ErrConflict says that another writer has that version. Unlock hears whether the version was written.
type CommitLock func(ctx context.Context, version uint64) (unlock func(written bool), err error)

// storeOpener returns the store of the folder that a URI names.
type storeOpener func(ctx context.Context, uri string, options Options) (store.Store, error)

// schemes is complete once the package is initialised: files that bring a store add to it in init.
var schemes = map[string]storeOpener{"file": openFileURI, "memory": openMemory}

var (
	schemePrefix  = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*):(/{0,2})`)
	baseScope     = regexp.MustCompile(`^base_\d+\.`)
	percentEscape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
)

// Place is where a table is, or will be.
type Place struct {
	uri     string
	table   table.Table
	session *Session
}

// Locate resolves a path or URI, and reads nothing. A path is taken literally, but for a leading "~/".
func Locate(ctx context.Context, uri string, options Options) (place Place, err error) {
	if options.Session == nil {
		if options.Session, err = NewSession(SessionOptions{}); err != nil {
			return Place{}, err
		}
	}
	folder, err := options.open(ctx, uri, Options.unscoped)
	if err != nil {
		return Place{}, err
	}
	elsewhere := func(ctx context.Context, uri string, base *uint32) (store.Store, error) {
		return options.open(ctx, uri, func(o Options) map[string]string { return o.forFolder(uri, base) })
	}
	at := table.Table{Store: folder, Cache: options.Session.metadata, Elsewhere: elsewhere, CommitLock: options.CommitLock}
	if options.Catalog != nil {
		at.Arbiter = arbiter{options.Catalog}
	}
	return Place{uri, at, options.Session}, nil
}

// open returns the store of a folder, with the storage options that `choose` picks for it.
func (o Options) open(ctx context.Context, uri string, choose func(Options) map[string]string) (store.Store, error) {
	open, err := openerOf(uri)
	if err != nil {
		return nil, err
	}
	chosen := o
	chosen.StorageOptions = choose(o)
	if o.Credentials != nil {
		chosen.renewal = &store.Renewal{Source: o.Credentials, Options: func() map[string]string {
			now := o
			if latest := o.Credentials.latest.Load(); latest != nil {
				now.StorageOptions = *latest
			}
			return choose(now)
		}}
	}
	return open(ctx, uri, chosen)
}

// unscoped returns the storage options that are not for one base alone.
func (o Options) unscoped() map[string]string {
	options := map[string]string{}
	for key, value := range o.StorageOptions {
		if !baseScope.MatchString(key) {
			options[key] = value
		}
	}
	return options
}

// forFolder returns the storage options for a folder beside the table's. Base is its id, if it is a base.
func (o Options) forFolder(uri string, base *uint32) map[string]string {
	closest := ""
	for key := range o.BaseStorageOptions {
		if len(key) > len(closest) && strings.HasPrefix(uri+"/", strings.TrimSuffix(key, "/")+"/") {
			closest = key
		}
	}
	if closest != "" {
		return o.BaseStorageOptions[closest]
	}
	options := o.unscoped()
	if base == nil {
		return options
	}
	for key, value := range o.StorageOptions {
		if name, scoped := strings.CutPrefix(key, fmt.Sprintf("base_%d.", *base)); scoped {
			options[name] = value
		}
	}
	return options
}

// openerOf tells a URI from a path, which may have a colon in its first name.
func openerOf(uri string) (storeOpener, error) {
	prefix := schemePrefix.FindStringSubmatch(uri)
	if prefix == nil {
		return openPath, nil
	}
	scheme, slashes := strings.ToLower(prefix[1]), len(prefix[2])
	switch open := schemes[scheme]; {
	case open == nil && slashes == 2:
		known := strings.Join(slices.Sorted(maps.Keys(schemes)), ", ")
		return nil, errs.Unsupported.Errorf("no store has the scheme %q; the schemes are %s", scheme, known)
	case slashes == 2, scheme == "file" && slashes == 1:
		return open, nil
	case open != nil && slashes == 1, scheme == "file": // A pathlib.Path turns s3://bucket into s3:/bucket.
		const local = `for a local folder of such a name, put "./" before it`
		return nil, errs.Invalid.Errorf(`a %s URI starts with "%[1]s://"%w`, scheme,
			errs.Advice{Go: "; " + local, Python: ", in a string and not a Path; " + local})
	}
	return openPath, nil
}

func openPath(_ context.Context, path string, options Options) (store.Store, error) {
	if path == "" || strings.ContainsRune(path, 0) {
		return nil, errs.Invalid.Errorf("%q is not a path", path)
	}
	if path == "~" || strings.HasPrefix(path, "~/") {
		home := os.Getenv("HOME")
		if home == "" {
			return nil, errs.Invalid.Errorf("cannot expand %q: HOME is not set", path)
		}
		path = home + path[1:]
	}
	opened, err := local.New(path)
	if err != nil {
		return nil, err
	}
	opened.Traffic = options.Session.counted()
	return opened, nil
}

func openFileURI(ctx context.Context, uri string, options Options) (store.Store, error) {
	_, path, _ := strings.Cut(uri, ":")
	if rest, hasHost := strings.CutPrefix(path, "//"); hasHost {
		host, _, _ := strings.Cut(rest, "/")
		if host != "" && !strings.EqualFold(host, "localhost") {
			return nil, errs.Invalid.Errorf("%q names the host %q; a local path reads file:///path", uri, host)
		}
		path = rest[len(host):]
	}
	if strings.ContainsAny(uri, "?#") {
		return nil, errs.Invalid.Errorf("%q has a query or a fragment: write ? as %%3F and # as %%23, or give a plain path", uri)
	}
	return openPath(ctx, unescapePath(path), options)
}

// unescapePath decodes the path of a file URI. A percent sign that starts no escape stands for itself.
func unescapePath(path string) string {
	return percentEscape.ReplaceAllStringFunc(path, func(escape string) string {
		decoded, _ := url.PathUnescape(escape) // The pattern has checked it.
		return decoded
	})
}

func openMemory(_ context.Context, uri string, options Options) (store.Store, error) {
	return options.Session.memoryStore(uri), nil
}

// URI is the path or URI as it was given, or that of the branch which was checked out since.
func (p Place) URI() string { return p.uri }

// Location is an absolute path on local disk, and a URI elsewhere.
func (p Place) Location() string { return p.table.Store.Locate("") }

// Session is the session whose caches serve the table.
func (p Place) Session() *Session { return p.session }
