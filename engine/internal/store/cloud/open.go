//go:build !nocloud

package cloud

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/store/diskcache"
	"lance_go/engine/internal/trace"
)

// client reaches one bucket with one set of options. Its tables share connections, tokens and the throttle.
type client struct {
	location // without a prefix
	service
	limits    limits
	transport *http.Transport
	throttle  throttle
	pace      pace
	gap       int64 // between ranges that always share a request
	fixedGap  bool  // the user chose it, so none is wider
	secrets   []string
	answered  atomic.Bool // whether the endpoint has ever replied

	renewedSecrets func() []string
	// hasFolders is set once a listing has shown that folders are objects of their own.
	hasFolders atomic.Bool
	conditions conditions
	disk       *diskcache.Cache // may be nil
}

// service is what differs between the clouds.
type service struct {
	objects
	endpoint string // may be empty for the cloud's own
	// begin starts an upload in parts.
	begin   func(ctx context.Context, c *client, key string) (upload, error)
	batches batches
	// renew, if set, follows the refusal of credentials, and reports whether they have changed since the attempt began.
	renew func(ctx context.Context, began time.Time) bool
	// versioned, if set, reports whether the bucket keeps versions, and for that reason overwrites regardless.
	versioned func(ctx context.Context, c *client) bool
	// moveTo, if set, is told the region that a refusal named, and reports whether to try again.
	moveTo func(region string) bool
	// unordered listings do not come sorted by name.
	unordered bool
	// equalParts is for a service that wants all parts but the last of one size.
	equalParts bool
	// orderedParts is for one that takes a part only after the one before.
	orderedParts bool
	readOnly     bool
}

// A driver sends requests for data through `data`, and those for credentials through `plain`.
type driver struct {
	prefixes []string // of its options and environment variables
	keys     keys
	connect  func(ctx context.Context, bucket string, o *options, data, plain *http.Client) (service, error)
}

var drivers = map[string]driver{
	"s3":    {[]string{"aws_"}, s3Keys, connectS3},
	"gs":    {[]string{"google_"}, googleKeys, connectGCS},
	"az":    {[]string{"azure_storage_", "azure_"}, azureKeys, connectAzure},
	"abfss": {[]string{"azure_storage_", "azure_"}, azureKeys, connectAzure},
	"oss":   {[]string{"oss_", "alibaba_cloud_"}, ossKeys, alibaba.connect},
	"cos":   {[]string{"cos_", "tencentcloud_"}, cosKeys, tencent.connect},
	"hf":    {[]string{"hf_", "huggingface_"}, hubKeys, connectHub},
}

const (
	clientsKept      = 64
	defaultCacheSize = 10 << 30
)

var (
	connecting sync.Mutex
	clients, _ = lru.NewWithEvict(clientsKept, func(_ string, c *client) { c.transport.CloseIdleConnections() })
)

// Open returns the store of the folder that uri names. It makes no request to the bucket.
func Open(ctx context.Context, uri string, storageOptions map[string]string) (store.Store, error) {
	return OpenRenewed(ctx, uri, storageOptions, nil, nil)
}

// OpenRenewed is Open for credentials that expire. The renewal may be nil.
func OpenRenewed(ctx context.Context, uri string, storageOptions map[string]string, renewal *store.Renewal,
	traffic *trace.Traffic,
) (store.Store, error) {
	where, err := parseLocation(uri)
	if err != nil {
		return nil, err
	}
	o, err := newOptions(storageOptions, drivers[where.scheme].prefixes)
	if err != nil {
		return nil, err
	}
	s := &Store{location: where, traffic: traffic}
	where.prefix = ""
	identity := where.Locate("") + o.fingerprint()
	if renewal != nil {
		o.renewal, identity = renewal, fmt.Sprintf("%s%p", identity, renewal.Source)
	}
	err = sched.Wait(ctx, func() (err error) {
		connecting.Lock()
		defer connecting.Unlock()
		var known bool
		s.client, known = clients.Get(identity)
		if known {
			return nil
		}
		if s.client, err = connect(where, o); err == nil {
			clients.Add(identity, s.client)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func connect(where location, o *options) (*client, error) {
	if err := drivers[where.scheme].checkKeys(o.given); err != nil {
		return nil, err
	}
	c := &client{location: where, limits: readLimits(o)}
	c.gap, c.fixedGap = int64(o.count("merge_gap_bytes", usualGap)), o.setting("merge_gap_bytes") != ""
	c.transport = newTransport(o)
	var wire http.RoundTripper = c.transport
	if o.setting("hedge_reads") == "" || o.flag("hedge_reads") {
		wire = &hedger{next: wire}
	}
	data := &http.Client{
		Transport: &watcher{
			next: wire, allowHTTP: o.flag("allow_http", "use_http", "use_emulator") || o.emulated(),
			userAgent: o.setting("user_agent"),
		},
		// A redirect would carry the request, signed for another host, to wherever it points.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if o.renewal != nil {
		data.Transport = renewing{data.Transport, o}
	}
	c.renewedSecrets = o.renewedSecrets
	plain := &http.Client{Transport: c.transport, Timeout: c.limits.timeout}
	if o.err != nil {
		return nil, o.err
	}
	// The client outlives the call that made it, and renews its tokens under this context.
	service, err := drivers[where.scheme].connect(context.Background(), where.bucket, o, data, plain)
	c.service, c.secrets = service, o.secrets
	if o.flag("disable_bulk_delete") {
		c.batches = batches{}
	}
	cacheSize := o.count("cache_size_bytes", defaultCacheSize)
	switch {
	case o.err != nil:
		return nil, o.err
	case err != nil:
		return nil, errs.Invalid.Errorf("cannot use %s: %s", where.Locate(""), c.redact(err.Error()))
	}
	if folder := o.setting("cache_dir"); folder != "" {
		c.disk, err = diskcache.Open(folder, int64(cacheSize))
	}
	return c, err
}
