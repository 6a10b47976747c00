//go:build !nocloud

package cloud

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"io"
	"maps"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/mem/memtest"
)

func TestMain(m *testing.M) {
	// No test may use this machine's credentials or ask a metadata service for some.
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		for _, start := range ambient {
			if strings.HasPrefix(strings.ToUpper(name), start) {
				os.Unsetenv(name)
			}
		}
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	memtest.Main(m)
}

// target is a bucket, and the options that reach it.
type target struct {
	URI     string
	Options map[string]string
}

func (b target) with(keysAndValues ...string) target {
	b.Options = maps.Clone(b.Options)
	for i := 0; i < len(keysAndValues); i += 2 {
		b.Options[keysAndValues[i]] = keysAndValues[i+1]
	}
	return b
}

// fresh opens an empty folder.
func (b target) fresh(t *testing.T) *Store {
	s, err := Open(t.Context(), b.URI+"/"+rand.Text()+"/t.lance", b.Options)
	require.NoError(t, err)
	t.Cleanup(s.(*Store).client.transport.CloseIdleConnections)
	return s.(*Store)
}

func servers(t *testing.T) (byScheme map[string]target) {
	described := os.Getenv("LANCE_GO_TEST_STORES")
	if described == "" {
		t.Skip("needs MinIO, Azurite and fake-gcs-server: `make test-heavy` starts them")
	}
	require.NoError(t, json.Unmarshal([]byte(described), &byScheme))
	return byScheme
}

func onEachServer(t *testing.T, test func(*testing.T, target)) {
	servers := servers(t)
	for _, scheme := range []string{"s3", "gs", "az"} {
		t.Run(scheme, func(t *testing.T) { test(t, servers[scheme]) })
	}
}

// A secret of the made-up accounts, which is also valid base64.
const secret = "c2VjcmV0LW9mLXRoZS10ZXN0"

// mocked returns each cloud's way to a server of the test's own.
func mocked(address string) map[string]target {
	return map[string]target{
		"s3": {"s3://bucket", map[string]string{"endpoint": address, "allow_http": "true", "access_key_id": "id", "secret_access_key": secret}},
		"gs": {"gs://bucket", map[string]string{"base_url": address, "allow_http": "true", "google_storage_token": secret}},
		"az": {"az://bucket", map[string]string{"endpoint": address, "allow_http": "true", "sas_token": "sig=" + secret}},
	}
}

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

// serveBytes answers as any of the services would for an object.
func serveBytes(w http.ResponseWriter, r *http.Request, data []byte) {
	r.Header.Set("Range", cmp.Or(r.Header.Get("X-Ms-Range"), r.Header.Get("Range")))
	w.Header().Set("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	_, _ = io.WriteString(w, "<Error><Code>"+code+"</Code><Message>Refused.</Message><StringToSign>"+secret+"</StringToSign></Error>")
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = mathrand.NewChaCha8([32]byte{}).Read(data)
	return data
}

type fate int

const (
	forwarded fate = iota
	busy           // not forwarded
	denied         // not forwarded
	halved         // forwarded, and the reply cut short
	lost           // forwarded, and no reply
)

// proxy stands before a real server, records the requests and breaks some.
type proxy struct {
	upstream    *url.URL
	connections atomic.Int32

	mutex    sync.Mutex
	requests []*http.Request
	choose   func(*http.Request) fate
}

func proxied(t *testing.T, b target) (*proxy, target) {
	key := "endpoint"
	if b.Options[key] == "" {
		key = "base_url"
	}
	upstream, err := url.Parse(b.Options[key])
	require.NoError(t, err)
	p := &proxy{upstream: upstream}
	server := httptest.NewUnstartedServer(p)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			p.connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	t.Cleanup(http.DefaultClient.CloseIdleConnections)
	return p, b.with(key, server.URL+upstream.Path)
}

// from sets the fate of the requests to come, and forgets those so far. Calls to choose do not overlap.
func (p *proxy) from(choose func(*http.Request) fate) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.choose, p.requests = choose, nil
}

func (p *proxy) seen() []*http.Request {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.requests
}

// first gives the first requests these fates.
func first(fates ...fate) func(*http.Request) fate {
	return func(*http.Request) (next fate) {
		if len(fates) > 0 {
			next, fates = fates[0], fates[1:]
		}
		return next
	}
}

func (p *proxy) decide(r *http.Request) fate {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.requests = append(p.requests, r); p.choose == nil {
		return forwarded
	}
	return p.choose(r)
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	payload, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	chosen := p.decide(r)
	switch chosen {
	case busy:
		refuse(w, http.StatusServiceUnavailable, "SlowDown")
		return
	case denied:
		refuse(w, http.StatusForbidden, "AccessDenied")
		return
	}
	onward, _ := http.NewRequest(r.Method, "http://"+p.upstream.Host+r.RequestURI, bytes.NewReader(payload))
	onward.Header, onward.Host = r.Header, r.Host
	reply, err := http.DefaultTransport.RoundTrip(onward)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	if chosen == lost {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), reply.Header)
	if r.Method != http.MethodHead {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	}
	w.WriteHeader(reply.StatusCode)
	if chosen == halved {
		body = body[:len(body)/2]
	}
	_, _ = w.Write(body)
}
