//go:build !nocloud

package cloud

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"
)

// s3Reads spares reads the SDK's stack of some sixty steps, which takes more CPU than all else in a request. The SDK
// makes the first read, and so applies every setting. Later ones copy that, with another key, range and signature.
type s3Reads struct {
	client      *http.Client
	credentials aws.CredentialsProvider
	signer      *signer.Signer
	model       atomic.Pointer[modelRead] // nil until the SDK has made a read that can be copied
}

// modelRead is what all reads of a bucket have in common.
type modelRead struct {
	bucket url.URL // up to the key
	header http.Header
	region string // empty if reads are not signed
}

func newS3Reads(client *http.Client) *s3Reads {
	escapedOnce := func(o *signer.SignerOptions) { o.DisableURIPathEscaping = true }
	return &s3Reads{client: client, signer: signer.NewSigner(escapedOnce)}
}

// readKey holds the key of the read that the SDK is making.
type readKey struct{}

// Do sends the SDK's requests.
func (r *s3Reads) Do(request *http.Request) (*http.Response, error) {
	reply, err := r.client.Do(request)
	key, isRead := request.Context().Value(readKey{}).(string)
	if isRead && err == nil && reply.StatusCode < http.StatusMultipleChoices {
		r.model.Store(modelOf(request, key))
	}
	return reply, err
}

// Directory buckets and access points of several regions have other signatures.
var plainSignature = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=[^,]*/\d{8}/([^/,]+)/s3/aws4_request,`)

// modelOf returns nil for a read that takes more than copying.
func modelOf(request *http.Request, key string) *modelRead {
	m := &modelRead{bucket: *request.URL, header: request.Header.Clone()}
	var endsInKey bool
	m.bucket.RawPath, endsInKey = strings.CutSuffix(request.URL.EscapedPath(), httpbinding.EscapePath(key, false))
	m.bucket.Path = strings.TrimSuffix(request.URL.Path, key)
	if !endsInKey {
		return nil
	}
	if signature := m.header.Get("Authorization"); signature != "" {
		scope := plainSignature.FindStringSubmatch(signature)
		// The SDK makes up for a clock that is wrong.
		signed, _ := time.Parse("20060102T150405Z", m.header.Get("X-Amz-Date"))
		if scope == nil || time.Since(signed).Abs() > time.Minute {
			return nil
		}
		m.region = scope[1]
	}
	for _, name := range []string{
		"Authorization", "Range", "X-Amz-Date", "X-Amz-Security-Token", "Amz-Sdk-Invocation-Id", "Amz-Sdk-Request",
	} {
		m.header.Del(name)
	}
	return m
}

// errReadRefused needs no details, since a failure is judged by what the wire showed.
var errReadRefused = errors.New("the read was refused")

func (b *s3Objects) get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, int64, error) {
	model := b.reads.model.Load()
	if model == nil {
		return b.portable.get(context.WithValue(ctx, readKey{}, key), key, offset, length)
	}
	request, err := b.reads.request(ctx, model, key, offset, length)
	if err != nil {
		return nil, 0, err
	}
	reply, err := b.reads.client.Do(request)
	if err != nil {
		return nil, 0, err
	}
	if reply.StatusCode >= http.StatusMultipleChoices {
		reply.Body.Close()
		if reply.StatusCode < http.StatusNotFound { // The bucket may have moved.
			b.reads.model.Store(nil)
		}
		return nil, 0, errReadRefused
	}
	_, whole, isPart := strings.Cut(reply.Header.Get("Content-Range"), "/")
	if !isPart {
		return reply.Body, reply.ContentLength, nil
	}
	size, err := strconv.ParseInt(whole, 10, 64)
	if err != nil {
		size = -1
	}
	return reply.Body, size, nil
}

func (r *s3Reads) request(ctx context.Context, model *modelRead, key string, offset, length int64,
) (*http.Request, error) {
	address := model.bucket
	address.Path, address.RawPath = address.Path+key, address.RawPath+httpbinding.EscapePath(key, false)
	request := (&http.Request{Method: http.MethodGet, URL: &address, Header: model.header.Clone()}).WithContext(ctx)
	if length >= 0 {
		request.Header.Set("Range", "bytes="+strconv.FormatInt(offset, 10)+"-"+strconv.FormatInt(offset+length-1, 10))
	}
	if model.region == "" {
		return request, nil
	}
	keys, err := r.credentials.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	digest := request.Header.Get("X-Amz-Content-Sha256")
	return request, r.signer.SignHTTP(ctx, keys, request, digest, "s3", model.region, time.Now())
}
