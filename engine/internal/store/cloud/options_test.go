//go:build !nocloud

package cloud

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/store"
)

// recorder returns a server's address, and a way to see the request that a write to a target sends there.
func recorder(t *testing.T) (string, func(target) *http.Request) {
	requests := make(chan *http.Request, 1)
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"access_token": "granted", "token_type": "Bearer", "expires_in": 3600}`)
			return
		}
		requests <- r
		refuse(w, http.StatusForbidden, "AccessDenied")
	})
	return address, func(b target) *http.Request {
		require.ErrorContains(t, b.fresh(t).Put(t.Context(), "a", []byte("x"), store.Replace), "denied")
		return <-requests
	}
}

func TestS3Options(t *testing.T) {
	address, sent := recorder(t)
	for name, value := range map[string]string{
		"AWS_ENDPOINT": address, "AWS_ALLOW_HTTP": "1", "AWS_DEFAULT_REGION": "ap-south-1",
		"AWS_ACCESS_KEY_ID": "inherited", "AWS_SECRET_ACCESS_KEY": secret, "AWS_SESSION_TOKEN": "stale",
	} {
		t.Setenv(name, value)
	}
	bare := target{"s3://bucket", map[string]string{}}
	header := sent(bare).Header
	require.Regexp(t, `Credential=inherited/\d+/ap-south-1/`, header.Get("Authorization"))
	require.Equal(t, "stale", header.Get("X-Amz-Security-Token"))

	t.Setenv("AWS_ACCESS_KEY_ID", "rotated")
	require.Contains(t, sent(bare).Header.Get("Authorization"), "Credential=rotated/")

	header = sent(bare.with("AWS_Access_Key_ID", "given", "SECRET_ACCESS_KEY", secret, "Region", "eu-west-2", "user_agent", "ours",
		"aws_server_side_encryption", "aws:kms", "aws_sse_kms_key_id", "k", "aws_sse_bucket_key_enabled", "true",
		"aws_request_payer", "true", "unsigned_payload", "true", "of_another_library", "ignored")).Header
	require.Regexp(t, `Credential=given/\d+/eu-west-2/`, header.Get("Authorization"))
	for name, expected := range map[string]string{
		"X-Amz-Security-Token": "", "User-Agent": "ours", "X-Amz-Request-Payer": "requester",
		"X-Amz-Server-Side-Encryption": "aws:kms", "X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id": "k",
		"X-Amz-Server-Side-Encryption-Bucket-Key-Enabled": "true", "X-Amz-Content-Sha256": "UNSIGNED-PAYLOAD",
	} {
		require.Equal(t, expected, header.Get(name), name)
	}
	require.Empty(t, sent(bare.with("skip_signature", "true")).Header.Get("Authorization"))

	// The proxy is our server, so the made-up host is never looked up.
	viaProxy := sent(bare.with("proxy_url", address, "endpoint", "http://bucket.s3.invalid", "virtual_hosted_style_request", "true"))
	require.Equal(t, "bucket.s3.invalid", viaProxy.Host)
	require.NotContains(t, viaProxy.URL.Path, "bucket")
}

func TestS3ProfileAndNoCredentials(t *testing.T) {
	address, sent := recorder(t)
	bare := target{"s3://bucket", map[string]string{"endpoint": address, "allow_http": "true"}}
	require.ErrorContains(t, readTen(t.Context(), bare.fresh(t)), "no credentials were found")

	file := filepath.Join(t.TempDir(), "credentials")
	require.NoError(t, os.WriteFile(file, []byte("[work]\naws_access_key_id=filed\naws_secret_access_key=x\n"), 0o600))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	t.Setenv("AWS_PROFILE", "work")
	require.Contains(t, sent(bare).Header.Get("Authorization"), "Credential=filed/")
}

func TestGoogleOptions(t *testing.T) {
	address, sent := recorder(t)
	private, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)
	key, _ := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "made-up@example.invalid", "token_uri": address + "/token", "gcs_base_url": address,
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(private)})),
	})
	file := filepath.Join(t.TempDir(), "key.json")
	require.NoError(t, os.WriteFile(file, key, 0o600))
	bare := target{"gs://bucket", map[string]string{"allow_http": "true", "base_url": address}}
	require.Equal(t, "Bearer granted", sent(bare.with("Service_Account_Key", string(key), "base_url", "")).Header.Get("Authorization"))
	require.Equal(t, "Bearer granted", sent(bare.with("google_service_account", file)).Header.Get("Authorization"))
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
	require.Equal(t, "Bearer granted", sent(bare).Header.Get("Authorization"))
	require.Equal(t, "Bearer given", sent(bare.with("google_storage_token", "given")).Header.Get("Authorization"))

	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "")
	t.Setenv("STORAGE_EMULATOR_HOST", strings.TrimPrefix(address, "http://"))
	require.Empty(t, sent(target{URI: "gs://bucket"}).Header.Get("Authorization"))
}

func TestAzureOptions(t *testing.T) {
	address, sent := recorder(t)
	t.Setenv("AZURE_STORAGE_ACCOUNT_NAME", "inherited")
	t.Setenv("AZURE_STORAGE_ACCOUNT_KEY", secret)
	bare := target{"az://bucket", map[string]string{"allow_http": "true", "azure_endpoint": address}}
	require.Contains(t, sent(bare).Header.Get("Authorization"), "SharedKey inherited:")
	require.Equal(t, "Bearer given", sent(bare.with("Bearer_Token", "given")).Header.Get("Authorization"))
	require.Equal(t, "a+b", sent(bare.with("azure_storage_sas_key", "?sig=a%2Bb")).URL.Query().Get("sig"))
	connection := "DefaultEndpointsProtocol=http;AccountName=joined;AccountKey=" + secret + ";BlobEndpoint=" + address
	require.Contains(t, sent(bare.with("connection_string", connection)).Header.Get("Authorization"), "SharedKey joined:")

	t.Setenv("AZURE_STORAGE_ACCOUNT_NAME", "")
	t.Setenv("AZURITE_BLOB_STORAGE_URL", address)
	emulated := sent(target{"az://bucket", map[string]string{"use_emulator": "true"}})
	require.True(t, strings.HasPrefix(emulated.URL.Path, "/devstoreaccount1/bucket/"))
}

func TestBadOptionsAndURIsAreRefusedWithoutQuotingSecrets(t *testing.T) {
	all := mocked(serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }))
	s3, gs, az := all["s3"], all["gs"].with("google_storage_token", ""), all["az"].with("sas_token", "")
	for says, b := range map[string]target{
		"true or false":                    s3.with("allow_http", secret),
		"length of time":                   s3.with("timeout", "-1s"),
		"whole number":                     s3.with("client_max_retries", "many"),
		"without credentials":              s3.with("endpoint", "http://id:"+secret+"@127.0.0.1"),
		"together with":                    s3.with("access_key_id", ""),
		"two values":                       s3.with("ENDPOINT", "other"),
		"AES256":                           s3.with("server_side_encryption", "rot13"),
		"is not supported":                 s3.with("aws_copy_if_not_exists", secret),
		"32 bytes":                         s3.with("aws_sse_customer_key_base64", secret),
		"mean aws_server_side_encryption?": s3.with("aws_server_side_encrytpion", secret),
		"mean endpoint?":                   s3.with("endpiont", secret),
		"mean encryption_key?":             az.with("Encryption-Key", secret),
		"token, ecs or irsa":               s3.with("aws_provider_scheme", "other"),
		"irsa needs":                       s3.with("aws_provider_scheme", "irsa"),
		"valid HTTP header":                s3.with("headers.a", "\n"+secret),
		"no such credential":               az.with("sas_token", secret, "credential_type", "access_key"),
		"for the account b":                az.with("account_name", "b", "connection_string", "AccountName=a;AccountKey="+secret),
		"oss_endpoint":                     {"oss://bucket", map[string]string{}},
		"cos_secret_key":                   {"cos://bucket", map[string]string{"endpoint": s3.Options["endpoint"]}},
		"OWNER/REPOSITORY":                 {"hf://datasets/owner", map[string]string{}},
		"abfss:// URI holds":               {"abfss://box@account.dfs.example.invalid", az.Options},
		"not valid JSON":                   gs.with("service_account_key", secret),
		"cannot read the file":             gs.with("service_account", `{"private_key": "`+secret+`"}`),
		"not valid base64":                 az.with("account_name", "a", "account_key", secret+"!"),
		"account_name":                     az.with("account_key", secret),
		"only a bucket and a path":         {"s3://id:" + secret + "@bucket/a", s3.Options},
		"write ? as":                       {"az://bucket/a?sig=" + secret, az.Options},
		"no valid bucket":                  {"s3:///a", s3.Options},
		"ends in":                          {"s3://bucket/a/../b", s3.Options},
		"not supported on Azure":           {"az://bucket/a%23b", az.Options},
	} {
		_, err := Open(t.Context(), b.URI, b.Options)
		require.ErrorContains(t, err, says)
		require.NotContains(t, err.Error(), secret)
		require.Contains(t, []errs.Kind{errs.Invalid, errs.Unsupported}, errs.KindOf(err))
	}
}

func TestRedact(t *testing.T) {
	c := client{secrets: []string{"hush"}, renewedSecrets: func() []string { return nil }}
	require.Equal(t, `Get "https://host/a" by http://proxy: ***`, c.redact(`Get "https://host/a?sig=1&b=2" by http://me:pw@proxy: hush`))
}

func FuzzLocation(f *testing.F) {
	for _, seed := range []string{"s3://bucket", "GS://b/a%20b/c.lance/", "az://c//a", "s3://b/%zz"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, uri string) {
		if where, err := parseLocation(uri); err == nil {
			require.NotContains(t, "/"+where.prefix, "//")
			require.NotContains(t, where.prefix, "../")
		}
	})
}

func FuzzRefusal(f *testing.F) {
	f.Add([]byte("<Error><Code>SlowDown</Code><Message>a\nb</Message></Error>"))
	f.Add([]byte(`{"error": {"message": "a", "errors": [{"reason": "notFound"}]}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, message := parseRefusal(body)
		require.NotContains(t, message, "\n")
	})
}

func TestPlansFillEveryRange(t *testing.T) {
	data := noise(4 * usualGap)
	rapid.Check(t, func(t *rapid.T) {
		ranges := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) store.Range {
			offset := rapid.IntRange(0, len(data)).Draw(t, "offset")
			return store.Range{Offset: int64(offset), Into: make([]byte, rapid.IntRange(0, len(data)-offset).Draw(t, "size"))}
		}), 0, 12).Draw(t, "ranges")
		plan, end := planReads(ranges, usualGap), int64(-usualGap-1)
		for _, s := range plan.spans {
			require.Greater(t, s.start()-end, int64(usualGap))
			for _, r := range s {
				require.GreaterOrEqual(t, r.Offset, end)
				copy(r.Into, data[r.Offset:])
				end = r.End()
			}
		}
		plan.copyRepeats()
		for _, r := range ranges {
			require.True(t, bytes.Equal(data[r.Offset:r.End()], r.Into))
		}
	})
}
