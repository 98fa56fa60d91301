package action

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/errgroup"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/outbound"
	"github.com/lockkeeper-capi/lockkeeper/internal/hosts"
	"github.com/lockkeeper-capi/lockkeeper/internal/recovery"
)

// partBytes is all that an upload keeps in memory. With S3's 10,000 parts it allows ten times etcd's largest store.
const partBytes = 8 << 20

type bucket struct {
	client       *minio.Client
	name, server string
}

// openBucket takes credentials from the Secret alone, never from the manager's own identity.
func openBucket(ctx context.Context, c call) (*bucket, error) {
	spec := c.EtcdSnapshot
	data, err := secretFor(ctx, c.subject, c.Origin, spec.SecretRef.Name, spec.Endpoint)
	if err != nil {
		return nil, err
	}
	id, secret := outbound.Value(data, "accessKeyID"), outbound.Value(data, "secretAccessKey")
	roots, err := outbound.ReadRoots(data)
	if id == "" || secret == "" {
		err = errors.New("it needs the keys accessKeyID and secretAccessKey")
	}
	if err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", spec.SecretRef.Name, err)
	}
	server, _ := url.Parse(spec.Endpoint)
	client, err := minio.New(server.Host, &minio.Options{
		Creds: credentials.NewStaticV4(id, secret, outbound.Value(data, "sessionToken")), Secure: server.Scheme == "https",
		Region: cmp.Or(spec.Region, "us-east-1"), BucketLookup: minio.BucketLookupPath, MaxRetries: 3,
		Transport: oneServer{server, outbound.Transport(roots)},
	})
	if err != nil {
		return nil, err
	}
	client.SetS3EnableDualstack(false)
	return &bucket{client: client, name: spec.Bucket, server: serverOf(spec.Endpoint)}, nil
}

var errOtherServer = errors.New("is not the server of that bucket and region")

// oneServer refuses any other, since the client picks Amazon's host by the region.
type oneServer struct {
	server *url.URL
	next   http.RoundTripper
}

func (o oneServer) RoundTrip(request *http.Request) (*http.Response, error) {
	if !hosts.SameServer(o.server, request.URL) {
		return nil, errOtherServer
	}
	return o.next.RoundTrip(request)
}

func (b *bucket) location(key string) string { return "s3://" + b.name + "/" + key }

// find returns the snapshot that a manifest describes. It is nil if either cannot be read, as with credentials that may only write.
func (b *bucket) find(ctx context.Context, manifest string) (record *v1alpha1.SnapshotRecord) {
	object, err := b.client.GetObject(ctx, b.name, manifest, minio.GetObjectOptions{})
	if err != nil {
		return nil
	}
	defer object.Close()
	if json.NewDecoder(io.LimitReader(object, 4<<10)).Decode(&record) != nil || record == nil || record.TakenAt.IsZero() {
		return nil
	}
	stat, err := b.client.StatObject(ctx, b.name, strings.TrimPrefix(record.Location, b.location("")), minio.StatObjectOptions{})
	if err != nil || stat.Size <= record.Size {
		return nil
	}
	return record
}

// stream stores what produce writes. If that fails, the upload is aborted and no object appears.
func (b *bucket) stream(ctx context.Context, key string, produce func(context.Context, io.Writer) error) error {
	reader, writer := io.Pipe()
	var producer errgroup.Group
	producing, stop := context.WithCancel(ctx)
	defer stop()
	producer.Go(func() error {
		var err error
		if panicked := recovery.Run(ctx, func() { err = produce(producing, writer) }); panicked != nil {
			err = panicked
		}
		// The client takes an unexpected EOF for the end of the stream.
		if err != nil {
			writer.CloseWithError(errNotProduced)
			return err
		}
		return writer.Close()
	})
	_, err := b.client.PutObject(ctx, b.name, key, reader, -1, minio.PutObjectOptions{PartSize: partBytes, SendContentMd5: true})
	stop()
	_ = reader.Close() // It always succeeds, and ends a write that is waiting.
	if cause := producer.Wait(); err == nil || errors.Is(err, errNotProduced) {
		return cause
	}
	return b.explain(err)
}

var errNotProduced = errors.New("the content is incomplete")

func (b *bucket) describe(ctx context.Context, manifest string, record *v1alpha1.SnapshotRecord) error {
	// A record is plain data, which always encodes.
	content, _ := json.MarshalIndent(record, "", "  ")
	_, err := b.client.PutObject(ctx, b.name, manifest, bytes.NewReader(content), int64(len(content)),
		minio.PutObjectOptions{ContentType: "application/json", SendContentMd5: true})
	return b.explain(err)
}

// probe changes nothing.
func (b *bucket) probe(ctx context.Context) error {
	exists, err := b.client.BucketExists(ctx, b.name)
	if err == nil && !exists {
		return fmt.Errorf("%s has no bucket %s", b.server, b.name)
	}
	return b.explain(err)
}

var errorCode = regexp.MustCompile(`^[A-Z][A-Za-z]{2,40}$`)

// explain quotes only S3's code for an error. The rest is whatever the server chose to send.
func (b *bucket) explain(err error) error {
	switch answer := minio.ToErrorResponse(err); {
	case err == nil:
		return nil
	case errors.Is(err, errOtherServer):
		return fmt.Errorf("%s %w", b.server, errOtherServer)
	case errorCode.MatchString(answer.Code):
		return fmt.Errorf("%s answers %s for bucket %s", b.server, answer.Code, b.name)
	case answer.StatusCode != 0:
		return fmt.Errorf("%s answers with status %d for bucket %s", b.server, answer.StatusCode, b.name)
	default:
		cause, _ := outbound.Unanswered(err)
		return errors.New(b.server + " " + cause)
	}
}
