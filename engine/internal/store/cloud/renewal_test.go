//go:build !nocloud

package cloud

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/store"
)

func TestEachRequestTakesTheLatestCredentials(t *testing.T) {
	var seen atomic.Value
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen.Store(r.Header.Get("Authorization") + r.Header.Get("X-Amz-Security-Token") + r.URL.RawQuery)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()
	for _, kind := range []struct{ uri, key, prefix string }{
		{"s3://bucket", "access_key_id", ""}, {"s3://bucket", "session_token", ""}, {"gs://bucket", "storage_token", ""},
		{"az://bucket", "bearer_token", ""}, {"az://bucket", "sas_token", "se=1&sig="},
	} {
		first := map[string]string{"endpoint": server.URL, "allow_invalid_certificates": "true", "account_name": "a"}
		if kind.uri == "s3://bucket" {
			first["access_key_id"], first["secret_access_key"] = "id", "made-up"
		}
		first[kind.key] = kind.prefix + "FIRST"
		latest := maps.Clone(first)
		renewal := &store.Renewal{Source: new(int), Options: func() map[string]string { return latest }}
		in, err := OpenRenewed(t.Context(), kind.uri, first, renewal, nil)
		require.NoError(t, err)
		for _, value := range []string{"FIRST", "SECOND"} {
			latest[kind.key] = kind.prefix + value
			_, err = in.ReadAll(t.Context(), "file")
			require.ErrorContains(t, err, "access was denied")
			require.Contains(t, seen.Load(), value, kind.key)
		}
		require.NotContains(t, seen.Load(), "FIRST", kind.key)
	}
}
