// Package source fetches Helm charts from HTTP repositories and OCI registries, and caches them for the fleet.
package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/hosts"
	"github.com/lockkeeper-capi/lockkeeper/internal/recovery"
)

const (
	defaultCacheBytes = 256 << 20
	defaultTimeout    = 2 * time.Minute

	// failureTTL spares a repository the retries of a whole fleet, yet lets a fix show soon.
	failureTTL     = 5 * time.Second
	cachedFailures = 1024
	// listingTTL lets the versions of one upgrade plan share a read of the index.
	listingTTL     = time.Minute
	cachedListings = 32
)

// Ref names one version of a chart.
type Ref struct {
	Repository, Name, Version string
	// Digest, if set, is the SHA-256 that the archive or its OCI manifest must have.
	Digest    string
	PlainHTTP bool
}

// Options configure a Fetcher. Zero values get defaults, except for the Parser.
type Options struct {
	Parser Parser
	// AllowedHosts lists the only hosts to contact, as host, host:port, *.domain or *.domain:port. Empty allows all.
	AllowedHosts []string
	// Mirrors are of the form URL=URL. What lies under the first is fetched from the second.
	Mirrors []string
	// CacheBytes bounds the archives kept in memory. The default is 256 MiB.
	CacheBytes int64
	// Timeout bounds all requests for one chart together. The default is two minutes.
	Timeout time.Duration
}

// Fetcher downloads charts. It is safe for concurrent use.
type Fetcher struct {
	parser  Parser
	hosts   hosts.AllowList
	mirrors mirrors
	timeout time.Duration

	flights  singleflight.Group
	large    *turns
	archives *archiveCache
	failures *cache.LRUExpireCache
	listings *cache.LRUExpireCache
	// throttled has the servers that have asked for a pause, until it is over.
	throttled *cache.LRUExpireCache
}

// New returns a Fetcher with an empty cache.
func New(opts Options) (*Fetcher, error) {
	if opts.CacheBytes < 0 || opts.Timeout < 0 {
		return nil, errors.New("the chart cache size and the chart timeout must not be negative")
	}
	allowed, err := hosts.Parse(opts.AllowedHosts)
	if err != nil {
		return nil, err
	}
	table, err := parseMirrors(opts.Mirrors)
	if err != nil {
		return nil, err
	}
	return &Fetcher{
		mirrors:   table,
		large:     newTurns(),
		parser:    opts.Parser,
		hosts:     allowed,
		timeout:   cmp.Or(opts.Timeout, defaultTimeout),
		archives:  newArchiveCache(cmp.Or(opts.CacheBytes, defaultCacheBytes)),
		failures:  cache.NewLRUExpireCache(cachedFailures),
		listings:  cache.NewLRUExpireCache(cachedListings),
		throttled: cache.NewLRUExpireCache(cachedFailures),
	}, nil
}

// Cached returns the archive if an earlier Fetch with the same arguments left it in memory.
func (f *Fetcher) Cached(ref Ref, creds Credentials) (*Archive, bool) {
	return f.archives.get(archiveKey(f.mirrors.apply(ref, creds)))
}

// Fetch returns a chart's archive, which loads and has the name and version asked for. Its error is an *Error.
// Concurrent callers share one download, which runs on and fills the cache even if they all give up.
func (f *Fetcher) Fetch(ctx context.Context, ref Ref, creds Credentials) (*Archive, error) {
	ref, creds = f.mirrors.apply(ref, creds)
	key := archiveKey(ref, creds)
	if archive, ok := f.archives.get(key); ok {
		return archive, nil
	}
	flight := f.flights.DoChan(key, func() (any, error) {
		// Another flight may have landed since the cache was read above.
		if archive, ok := f.archives.get(key); ok {
			return archive, nil
		}
		if failure, ok := f.failures.Get(key); ok {
			return nil, failure.(error)
		}
		var archive *Archive
		var err error
		// A panic in a flight would end the process, whatever the callers recover.
		panicked := recovery.Run(ctx, func() { archive, err = f.download(context.WithoutCancel(ctx), ref, creds) })
		if err = cmp.Or(panicked, err); err != nil {
			err = about(ref, creds, err)
			f.failures.Add(key, err, failureTTL)
			return nil, err
		}
		f.archives.add(key, archive)
		return archive, nil
	})
	select {
	case <-ctx.Done():
		return nil, about(ref, creds, errorf(v1alpha1.ReasonChartUnavailable, "the download has not finished: %w", ctx.Err()))
	case result := <-flight:
		if result.Err != nil {
			return nil, result.Err
		}
		return result.Val.(*Archive), nil
	}
}

func (f *Fetcher) download(ctx context.Context, ref Ref, creds Credentials) (*Archive, error) {
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()

	want, err := parseVersion(ref.Version)
	if err != nil {
		return nil, err
	}
	own := &turn{turns: f.large, namespace: creds.Namespace}
	defer own.end()
	s, err := f.newSession(ref, creds, own)
	if err != nil {
		return nil, err
	}
	defer s.close()

	var data []byte
	if s.oci {
		data, err = pull(ctx, s, ref, want)
	} else {
		data, err = f.fromRepository(ctx, s, ref, want, cacheKey(Ref{Repository: ref.Repository, Name: ref.Name}, creds))
	}
	var archive *Archive
	if err != nil {
		err = s.explain(err)
	} else {
		archive, err = f.newArchive(ctx, data, ref.Name, want)
	}
	if err != nil && ctx.Err() != nil {
		return nil, errorf(v1alpha1.ReasonChartUnavailable, "the download took longer than the limit of %s", f.timeout)
	}
	return archive, err
}

// archiveKey also separates by the keys that are trusted, so that no archive is taken as verified under others.
func archiveKey(ref Ref, creds Credentials) string {
	return fmt.Sprintf("%s%x", cacheKey(ref, creds), sha256.Sum256(fmt.Appendf(nil, "%q", creds.Trust)))
}

// cacheKey separates what was fetched with credentials by namespace and by the credentials themselves.
// What needed none is shared.
func cacheKey(ref Ref, creds Credentials) string {
	if creds.empty() {
		creds = Credentials{}
	}
	hash := sha256.New()
	for _, field := range []string{
		ref.Repository, ref.Name, ref.Version, ref.Digest, fmt.Sprint(ref.PlainHTTP),
		creds.Namespace, creds.Username, creds.Password,
		string(creds.DockerConfigJSON), string(creds.CA), string(creds.Cert), string(creds.Key),
	} {
		fmt.Fprintf(hash, "%d:%s", len(field), field)
	}
	return string(hash.Sum(nil))
}
