//go:build !nocloud

package cloud

import (
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	endpoints "github.com/aws/smithy-go/endpoints"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"gocloud.dev/blob/s3blob"
)

func connectS3(ctx context.Context, bucket string, o *options, data, _ *http.Client) (service, error) {
	if mode := o.explicit("conditional_put"); mode != "" && mode != "etag" {
		o.reject("conditional_put", "etag")
	}
	algorithm := o.setting("checksum_algorithm")
	if algorithm != "" && !strings.EqualFold(algorithm, "sha256") {
		o.reject("checksum_algorithm", "sha256")
	}
	shared, keys, err := loadAWSConfig(ctx, o)
	if err != nil {
		return service{}, err
	}
	b := &s3Objects{
		bucket: bucket, endpoint: o.endpoint(o.setting("endpoint_url_s3", "endpoint_url", "endpoint")),
		virtualHosted: o.flag("virtual_hosted_style_request"), storesChecksums: algorithm != "",
	}
	additions := []func(*middleware.Stack) error{s3Encryption(o)}
	if o.flag("request_payer") {
		additions = append(additions, smithyhttp.SetHeaderValue("X-Amz-Request-Payer", "requester"))
	}
	s, err := b.connect(ctx, shared, o, data, additions...)
	s.unordered = o.flag("s3_express") || strings.HasSuffix(bucket, "--x-s3")
	s.equalParts = strings.Contains(s.endpoint, "r2.cloudflarestorage.com")
	if keys != nil {
		s.renew = keys.renew
	}
	return s, err
}

// s3Objects is a bucket of any service that speaks S3's protocol.
type s3Objects struct {
	portable
	api              *s3.Client
	reads            *s3Reads
	bucket, endpoint string
	virtualHosted    bool
	storesChecksums  bool
	// forbidOverwrite is the header that the service has in place of If-None-Match, if any.
	forbidOverwrite string
}

func (b *s3Objects) connect(ctx context.Context, shared aws.Config, o *options, data *http.Client,
	additions ...func(*middleware.Stack) error,
) (service, error) {
	regions := &regionResolver{EndpointResolverV2: s3.NewDefaultEndpointResolverV2()}
	regions.region.Store(&shared.Region)
	for name, value := range o.headers() {
		additions = append(additions, smithyhttp.SetHeaderValue(name, value))
	}
	additions = append(additions, payloadSigning(!o.flag("unsigned_payload")))
	b.reads = newS3Reads(data)
	b.api = s3.NewFromConfig(shared, func(s *s3.Options) {
		s.HTTPClient, s.Retryer, s.EndpointResolverV2 = b.reads, aws.NopRetryer{}, regions
		s.RetryMaxAttempts, s.Credentials = 0, renewedKeys(o, s.Credentials)
		if b.endpoint != "" { // A virtual-hosted endpoint names the bucket, which the SDK puts back.
			s.BaseEndpoint = &b.endpoint
			if b.virtualHosted {
				s.BaseEndpoint = aws.String(strings.Replace(b.endpoint, "://"+b.bucket+".", "://", 1))
			}
		}
		s.UsePathStyle = s.BaseEndpoint != nil && !b.virtualHosted
		// Other makers' servers reject the SDK's trailing checksums, and waiting for 100 Continue costs a round trip.
		s.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		s.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		s.ContinueHeaderThresholdBytes = -1
		s.APIOptions = append(s.APIOptions, additions...)
	})
	b.reads.credentials = b.api.Options().Credentials
	var err error
	b.blobs, err = s3blob.OpenBucket(ctx, b.api, b.bucket, nil)
	const mostKeys = 1000
	return service{
		objects: b, endpoint: aws.ToString(b.api.Options().BaseEndpoint), begin: b.begin, moveTo: regions.moveTo,
		batches: batches{mostKeys, b.removeMany},
	}, err
}

// payloadSigning puts the SHA-256 of each body under the signature, or never. The SDK leaves it out over TLS, and
// then nothing finds bytes that were damaged on either side of the encrypted link.
func payloadSigning(on bool) func(*middleware.Stack) error {
	return func(stack *middleware.Stack) error {
		var step middleware.FinalizeMiddleware = &signer.UnsignedPayload{}
		if on {
			step = &signer.ComputePayloadSHA256{}
		}
		_, _ = stack.Finalize.Swap(step.ID(), step) // Not every call hashes its body.
		return nil
	}
}

func (b *s3Objects) checksum(data []byte) *string {
	if !b.storesChecksums {
		return nil
	}
	sum := sha256.Sum256(data)
	return aws.String(base64.StdEncoding.EncodeToString(sum[:]))
}

// put spares the copy that gocloud would make.
func (b *s3Objects) put(ctx context.Context, key string, data []byte, exclusive bool) error {
	body := lend(data)
	defer body.revoke()
	call := &s3.PutObjectInput{
		Bucket: &b.bucket, Key: &key, ContentType: aws.String(contentType),
		Body: body, ContentLength: aws.Int64(int64(len(data))), ChecksumSHA256: b.checksum(data),
	}
	var how []func(*s3.Options)
	if exclusive && b.forbidOverwrite != "" {
		how = append(how, s3.WithAPIOptions(smithyhttp.SetHeaderValue(b.forbidOverwrite, "true")))
	} else if exclusive {
		call.IfNoneMatch = aws.String("*")
	}
	_, err := b.api.PutObject(ctx, call, how...)
	return err
}

// remove does not first ask whether the object exists, as gocloud would.
func (b *s3Objects) remove(ctx context.Context, key string) error {
	_, err := b.api.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.bucket, Key: &key})
	return err
}

func (b *s3Objects) removeMany(ctx context.Context, keys []string) (gone []string, err error) {
	call := &s3.DeleteObjectsInput{Bucket: &b.bucket, Delete: &types.Delete{}}
	for _, key := range keys {
		call.Delete.Objects = append(call.Delete.Objects, types.ObjectIdentifier{Key: &key})
	}
	// Other makers' servers insist on Content-MD5, which the SDK no longer sends.
	reply, err := b.api.DeleteObjects(ctx, call, s3.WithAPIOptions(func(stack *middleware.Stack) error {
		if ofTheThreeClouds(b.endpoint) {
			return nil
		}
		return smithyhttp.AddContentChecksumMiddleware(stack)
	}))
	if err != nil {
		return nil, err
	}
	for _, deleted := range reply.Deleted {
		gone = append(gone, aws.ToString(deleted.Key))
	}
	return gone, nil
}

// s3Encryption adds the choice of server-side encryption to the calls that take it.
func s3Encryption(o *options) func(*middleware.Stack) error {
	method := types.ServerSideEncryption(o.setting("server_side_encryption"))
	var keyID, algorithm, key, digest *string
	var bucketKey *bool
	if id := o.setting("sse_kms_key_id"); id != "" {
		keyID, method = &id, cmp.Or(method, types.ServerSideEncryptionAwsKms)
	}
	if o.setting("sse_bucket_key_enabled") != "" {
		bucketKey = aws.Bool(o.flag("sse_bucket_key_enabled"))
	}
	const customer = "sse-c"
	if text, raw := o.encryptionKey("sse_customer_key_base64"); text != "" {
		o.need(cmp.Or(method, customer) == customer, "sse_customer_key_base64", "server_side_encryption sse-c, or none")
		sum := md5.Sum(raw)
		method, algorithm, key = "", aws.String("AES256"), &text
		digest = aws.String(base64.StdEncoding.EncodeToString(sum[:]))
	}
	switch method {
	case "", types.ServerSideEncryptionAes256, types.ServerSideEncryptionAwsKms, types.ServerSideEncryptionAwsKmsDsse:
	default:
		o.reject("server_side_encryption", "AES256, aws:kms, aws:kms:dsse, or sse-c with sse_customer_key_base64")
	}
	encrypt := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		switch call := in.Parameters.(type) {
		case *s3.PutObjectInput:
			call.ServerSideEncryption, call.SSEKMSKeyId, call.BucketKeyEnabled = method, keyID, bucketKey
			call.SSECustomerAlgorithm, call.SSECustomerKey, call.SSECustomerKeyMD5 = algorithm, key, digest
		case *s3.CreateMultipartUploadInput:
			call.ServerSideEncryption, call.SSEKMSKeyId, call.BucketKeyEnabled = method, keyID, bucketKey
			call.SSECustomerAlgorithm, call.SSECustomerKey, call.SSECustomerKeyMD5 = algorithm, key, digest
		case *s3.UploadPartInput:
			call.SSECustomerAlgorithm, call.SSECustomerKey, call.SSECustomerKeyMD5 = algorithm, key, digest
		case *s3.CompleteMultipartUploadInput:
			call.SSECustomerAlgorithm, call.SSECustomerKey, call.SSECustomerKeyMD5 = algorithm, key, digest
		case *s3.GetObjectInput:
			call.SSECustomerAlgorithm, call.SSECustomerKey, call.SSECustomerKeyMD5 = algorithm, key, digest
		case *s3.HeadObjectInput:
			call.SSECustomerAlgorithm, call.SSECustomerKey, call.SSECustomerKeyMD5 = algorithm, key, digest
		}
		return next.HandleInitialize(ctx, in)
	}
	return func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Encrypt", encrypt), middleware.Before)
	}
}

// regionResolver follows a bucket to its region. S3 names that when it refuses a request sent to
// another, so a right guess costs no look-up.
type regionResolver struct {
	s3.EndpointResolverV2
	region atomic.Pointer[string]
	moved  atomic.Bool
}

func (r *regionResolver) ResolveEndpoint(ctx context.Context, given s3.EndpointParameters) (endpoints.Endpoint, error) {
	given.Region = r.region.Load()
	return r.EndpointResolverV2.ResolveEndpoint(ctx, given)
}

var regionName = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)

// moveTo also reports true for the other requests that were under way to the old region.
func (r *regionResolver) moveTo(region string) bool {
	if regionName.MatchString(region) && *r.region.Load() != region {
		r.moved.Store(true)
		r.region.Store(&region)
	}
	return r.moved.Load()
}
