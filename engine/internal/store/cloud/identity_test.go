//go:build !nocloud

package cloud

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/store"
)

func TestHeadersAndCustomerKeysAreSent(t *testing.T) {
	address, sent := recorder(t)
	key := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", 32)))
	for scheme, b := range mocked(address) {
		header := sent(b.with("headers.X-Amz-Acl", "private", "aws_sse_customer_key_base64", key, "encryption_key", key)).Header
		require.Equal(t, "private", header.Get("X-Amz-Acl"))
		switch scheme {
		case "s3":
			require.Regexp(t, `SignedHeaders=.*x-amz-acl;.*customer-key-md5`, header.Get("Authorization"))
			require.Equal(t, key, header.Get("X-Amz-Server-Side-Encryption-Customer-Key"))
		case "az":
			require.Equal(t, key, header.Get("X-Ms-Encryption-Key"))
			require.Equal(t, []string{azureVersion}, header.Values("X-Ms-Version"))
		}
	}
}

func TestS3SignsTheBodyOverTLS(t *testing.T) {
	digests := make(chan string, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		digests <- r.Header.Get("X-Amz-Content-Sha256")
	}))
	defer server.Close()
	s := mocked(server.URL)["s3"].with("allow_invalid_certificates", "true").fresh(t)
	require.NoError(t, s.Put(t.Context(), "a", []byte("x"), store.Replace))
	require.Equal(t, fmt.Sprintf("%x", sha256.Sum256([]byte("x"))), <-digests)
}

// tokenService gives keys that are named after the action and their number.
func tokenService(t *testing.T, lifetime time.Duration) string {
	var given atomic.Int32
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		end, action := time.Now().Add(lifetime).UTC().Format(time.RFC3339Nano), r.FormValue("Action")
		if action == "" {
			fmt.Fprintf(w, `{"AccessKeyId": "task", "SecretAccessKey": "x", "Token": "t", "Expiration": %q}`, end)
			return
		}
		fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%[1]s%[2]d</AccessKeyId>"+
			"<SecretAccessKey>x</SecretAccessKey><SessionToken>t</SessionToken><Expiration>%[3]s</Expiration>"+
			"</Credentials></%[1]sResult></%[1]sResponse>", action, given.Add(1), end)
	})
}

func TestS3Identities(t *testing.T) {
	address, sent := recorder(t)
	tokens, file := tokenService(t, time.Hour), filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(file, []byte("made-up"), 0o600))
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "ambient", "AWS_SECRET_ACCESS_KEY": secret, "AWS_CONTAINER_CREDENTIALS_FULL_URI": tokens,
	} {
		t.Setenv(name, value)
	}
	const role = "arn:aws:iam::000000000000:role/r"
	bare := target{"s3://bucket", map[string]string{"endpoint": address, "allow_http": "true", "endpoint_url_sts": tokens}}
	for identity, b := range map[string]target{
		"ambient":                   bare.with("aws_provider_scheme", "token"),
		"task":                      bare.with("aws_provider_scheme", "ecs"),
		"AssumeRole":                bare.with("role_arn", role),
		"AssumeRoleWithWebIdentity": bare.with("role_arn", role, "web_identity_token_file", file),
	} {
		require.Regexp(t, "Credential="+identity+`\d*/`, sent(b).Header.Get("Authorization"))
	}
}

func TestS3KeysAreRenewedEarly(t *testing.T) {
	address, _ := recorder(t)
	b := mocked(address)["s3"].with("role_arn", "arn:aws:iam::000000000000:role/r", "endpoint_url_sts", tokenService(t, time.Hour))
	keys := b.fresh(t).client.objects.(*s3Objects).api.Options().Credentials.(*awsCredentials)
	for _, expected := range []string{"AssumeRole1", "AssumeRole2"} {
		current, err := keys.Retrieve(t.Context())
		require.NoError(t, err)
		require.Equal(t, expected, current.AccessKeyID)
		require.WithinDuration(t, current.Expires.Add(-renewalMargin), keys.renewAt, time.Second)
		keys.renewAt = time.Now()
	}
}

func TestS3ReadsARotatedFileWhenRefused(t *testing.T) {
	file := filepath.Join(t.TempDir(), "credentials")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	var valid atomic.Value
	logIn := func(id string) {
		valid.Store("Credential=" + id)
		require.NoError(t, os.WriteFile(file, []byte("[default]\naws_access_key_id="+id+"\naws_secret_access_key=x\n"), 0o600))
	}
	logIn("old")
	s := mocked(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), valid.Load().(string)) {
			refuse(w, http.StatusBadRequest, "ExpiredToken")
			return
		}
		serveBytes(w, r, noise(100))
	}))["s3"].with("access_key_id", "", "secret_access_key", "").fresh(t)
	require.NoError(t, readTen(t.Context(), s))
	logIn("new")
	require.NoError(t, readTen(t.Context(), s))
}

func TestRequestsForTokensOutlastAnOutage(t *testing.T) {
	var attempts atomic.Int32
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if attempts.Add(1) < 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.Copy(w, r.Body)
	})
	patient := &http.Client{Transport: persistent{&http.Transport{DisableKeepAlives: true}}}
	reply, err := patient.Post(address, "text/plain", strings.NewReader("grant"))
	require.NoError(t, err)
	defer reply.Body.Close()
	echo, _ := io.ReadAll(reply.Body)
	require.Equal(t, "200 OK grant", reply.Status+" "+string(echo))
}

func TestAzureIdentityIsTheOneAskedFor(t *testing.T) {
	address, sent := recorder(t)
	t.Setenv("AZURE_STORAGE_ACCOUNT_KEY", secret)
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING",
		"DefaultEndpointsProtocol=http;AccountName=other;AccountKey="+secret+";BlobEndpoint="+address)
	bare := target{"az://bucket", map[string]string{"allow_http": "true"}}
	require.Contains(t, sent(bare).Header.Get("Authorization"), "SharedKey other:")
	given := bare.with("account_name", "given", "endpoint", address)
	require.Contains(t, sent(given).Header.Get("Authorization"), "SharedKey given:")
	chosen := given.with("bearer_token", "unwanted", "azure_credential_type", "access_key")
	require.Contains(t, sent(chosen).Header.Get("Authorization"), "SharedKey given:")
}

func TestKeysOfOtherCloudsAndLibrariesPass(t *testing.T) {
	given := map[string]string{}
	for key := range strings.FieldsSeq(`anon secret key region_name client_kwargs project use_ssl verify
		azure_storage_account_name oss_endpoint cos_endpoint hf_token google_service_account`) {
		given[key] = "x"
	}
	for scheme, d := range drivers {
		require.NoError(t, d.checkKeys(given), scheme)
	}
}

func TestLaterS3ReadsAreLikeTheSDKs(t *testing.T) {
	requests := make(chan *http.Request, 1)
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests <- r.Clone(t.Context())
		serveBytes(w, r, []byte("0123456789"))
	})
	key := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", 32)))
	signed := mocked(address)["s3"].with("sse_customer_key_base64", key, "request_payer", "true", "session_token", "t")
	anonymous := target{"s3://bucket", map[string]string{"endpoint": address, "allow_http": "1", "skip_signature": "1"}}
	for _, b := range []target{signed.with("headers.X-Mine", "1"), anonymous} {
		s := b.fresh(t)
		read := func() *http.Request {
			file, err := s.Open(t.Context(), "数据/a b+c%&=.lance", 10)
			require.NoError(t, err)
			got := make([]byte, 3)
			require.NoError(t, file.Read(t.Context(), store.Range{Offset: 2, Into: got}))
			require.Equal(t, "234", string(got))
			return <-requests
		}
		theirs, ours := read(), read()
		require.Empty(t, ours.Header.Get("Amz-Sdk-Invocation-Id"))
		require.Equal(t, theirs.Host+theirs.RequestURI, ours.Host+ours.RequestURI)
		for _, r := range []*http.Request{theirs, ours} {
			identity, _, _ := strings.Cut(r.Header.Get("Authorization"), "/")
			r.Header.Set("Authorization", identity)
			for _, name := range []string{"X-Amz-Date", "Amz-Sdk-Invocation-Id", "Amz-Sdk-Request"} {
				r.Header.Del(name)
			}
		}
		require.Equal(t, theirs.Header, ours.Header)
	}
}
