package source

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/index"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

const (
	indexFile             = "index.yaml"
	maxCachedListingBytes = 1 << 20
)

var sha256Hex = regexp.MustCompile(`^[a-f0-9]{64}$`)

// fromRepository downloads an archive from a Helm repository.
func (f *Fetcher) fromRepository(ctx context.Context, s *session, ref Ref, want *semver.Version, listingKey string) ([]byte, error) {
	// A remembered listing may be out of date, so only a fresh one can give an error.
	if listing, ok := f.listings.Get(listingKey); ok {
		if data, err := f.getListed(ctx, s, listing.([]index.Entry), ref, want); err == nil {
			return data, nil
		}
	}
	data, err := s.get(ctx, s.origin.JoinPath(indexFile), maxIndexBytes, indexFile)
	if err != nil {
		return nil, err
	}
	listing, err := f.parser.ReadIndex(ctx, data, ref.Name)
	if err != nil {
		return nil, parseError(err)
	}
	if listingBytes(listing) <= maxCachedListingBytes {
		f.listings.Add(listingKey, listing, listingTTL)
	}
	return f.getListed(ctx, s, listing, ref, want)
}

func listingBytes(listing []index.Entry) (bytes int) {
	for _, entry := range listing {
		bytes += 64 + len(entry.Version) + len(entry.Digest) + len(strings.Join(entry.URLs, " "))
	}
	return bytes
}

func (f *Fetcher) getListed(ctx context.Context, s *session, listing []index.Entry, ref Ref, want *semver.Version) ([]byte, error) {
	versions := make([]string, len(listing))
	for i, entry := range listing {
		versions[i] = entry.Version
	}
	chosen, err := choose(versions, want)
	if err != nil {
		return nil, err
	}
	entry, pinned := listing[chosen], ref.Digest
	location, err := s.resolve(entry.URLs)
	if err != nil {
		return nil, err
	}
	if location.Scheme == "oci" {
		return f.pullListed(ctx, s, location, ref, want)
	}
	// A mirror's index is often a copy, whose URLs still name the original.
	if location, err = url.Parse(f.mirrors.replace(location.String())); err != nil {
		return nil, err
	}
	var listed string
	if hex := strings.ToLower(strings.TrimPrefix(entry.Digest, "sha256:")); sha256Hex.MatchString(hex) {
		listed = "sha256:" + hex
	}

	s.verified = cmp.Or(pinned, listed) != ""
	defer func() { s.verified = false }()
	data, err := s.get(ctx, location, maxArchiveBytes, "the archive")
	if err != nil {
		return nil, err
	}
	// A pin overrules the index, which is the way to use a repository whose digests are wrong.
	switch digest := digestOf(data); {
	case pinned != "" && digest != pinned:
		return nil, errorf(v1alpha1.ReasonChartDigestMismatch, "the archive has digest %s, not the pinned %s", digest, pinned)
	case pinned == "" && listed != "" && digest != listed:
		// The digest found is left out: that of an error page differs each time.
		return nil, errorf(v1alpha1.ReasonChartDigestMismatch, "the archive does not have the digest that index.yaml lists, %s", listed)
	}
	return data, s.verifyFile(ctx, location, data)
}

// pullListed follows an index's entry into a registry, as in oci://host/charts/name:1.0.0.
func (f *Fetcher) pullListed(ctx context.Context, repository *session, location *url.URL, ref Ref, want *semver.Version) ([]byte, error) {
	name, manifest, _ := strings.Cut(location.Path, "@")
	name, tag, _ := strings.Cut(name, ":")
	if tagged, err := semver.NewVersion(strings.ReplaceAll(tag, "_", "+")); err == nil {
		want = tagged
	}
	creds, home := repository.creds, location.Host == repository.origin.Host
	if !home {
		creds = creds.forOtherHost()
	}
	listed := Ref{
		Repository: "oci://" + location.Host + path.Dir(name), Name: path.Base(name), Digest: cmp.Or(ref.Digest, manifest),
		// A host that serves its index without TLS is taken to do the same for its registry.
		PlainHTTP: repository.origin.Scheme == "http" && location.Hostname() == repository.origin.Hostname(),
	}
	listed, creds = f.mirrors.apply(listed, creds)
	s, err := f.newSession(listed, creds, repository.turn)
	if err != nil {
		return nil, err
	}
	defer s.close()
	data, err := pull(ctx, s, listed, want)
	if err != nil {
		// The caller knows only the repository's login.
		return nil, errorf(reasonOf(s.explain(err)), "index.yaml points to %s: %s", listed.Repository, creds.secrets(listed).Redact(s.explain(err).Error()))
	}
	return data, nil
}

// resolve reads an index's URL as Helm does: a relative one lies under the repository and inherits its query.
func (s *session) resolve(urls []string) (*url.URL, error) {
	var listed string
	if len(urls) > 0 {
		listed = urls[0]
	}
	location, err := url.Parse(listed)
	switch {
	case err != nil || listed == "":
		return nil, errorf(v1alpha1.ReasonChartInvalid, "index.yaml has no valid URL for this version")
	case location.IsAbs():
		return location, nil
	}
	location = s.origin.JoinPath("/").ResolveReference(location)
	if location.RawQuery == "" && sameOrigin(s.origin, location) {
		location.RawQuery = s.origin.RawQuery
	}
	return location, nil
}

func (s *session) get(ctx context.Context, location *url.URL, limit int64, what string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, location.String(), nil)
	if err != nil {
		return nil, err
	}
	if what != indexFile {
		// Some servers label a .tgz as gzip-encoded, and net/http would then unzip it.
		req.Header.Set("Accept-Encoding", "identity")
	}
	resp, err := s.client().Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, s.statusError(resp.StatusCode, "asked for "+what+", "+s.lastHost)
	}
	return readAtMost(resp.Body, resp.ContentLength, limit, what)
}
