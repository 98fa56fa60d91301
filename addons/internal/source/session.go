package source

import (
	"cmp"
	"crypto/tls"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/cache"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/hosts"
)

const maxRedirects = 10

// session makes the requests for one chart, one after the other. As their transport it sees every one, whether it
// comes of a redirect, an index or a token challenge, so it alone decides who is contacted and told what.
type session struct {
	origin   *url.URL // the repository, by http or https
	oci      bool
	hosts    hosts.AllowList
	creds    Credentials
	login    auth.Credential
	verifier verifier
	turn     *turn
	// throttled is the Fetcher's.
	throttled *cache.LRUExpireCache

	// Only home has the client certificate.
	home, foreign *http.Transport
	// verified is set while what is fetched will be checked against a digest, and so needs no TLS.
	verified bool

	// What explain needs to know.
	lastHost         string
	lastWithheld     bool
	answered         bool
	certificateAsked atomic.Bool
}

func (f *Fetcher) newSession(ref Ref, creds Credentials, own *turn) (*session, error) {
	origin, err := url.Parse(ref.Repository)
	if err != nil || origin.Hostname() == "" || !slices.Contains([]string{"oci", "https", "http"}, origin.Scheme) {
		return nil, errorf(v1alpha1.ReasonRepositoryNotAllowed, "the repository is not a URL that starts with https://, http:// or oci://")
	}
	if origin.User != nil {
		return nil, errorf(v1alpha1.ReasonRepositoryNotAllowed, "the repository URL holds credentials: put them in a Secret")
	}
	s := &session{origin: origin, oci: origin.Scheme == "oci", hosts: f.hosts, throttled: f.throttled, turn: own, creds: creds, lastHost: origin.Host}
	if s.oci {
		origin.Scheme, origin.Host = "https", registry.Reference{Registry: origin.Host}.Host()
		if ref.PlainHTTP {
			origin.Scheme = "http"
		}
	}
	if s.login, err = creds.login(origin.Host, path.Join(origin.Path, ref.Name)); err != nil {
		return nil, err
	}
	if s.verifier, err = creds.Trust.verifier(); err != nil {
		return nil, err
	}
	roots, err := creds.roots()
	if err != nil {
		return nil, err
	}
	certificate, err := creds.certificate()
	if err != nil {
		return nil, err
	}
	s.foreign = &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		TLSClientConfig:        &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		MaxResponseHeaderBytes: 1 << 20,
	}
	s.home = s.foreign.Clone()
	s.home.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		s.certificateAsked.Store(true)
		return certificate, nil
	}
	return s, nil
}

func (s *session) close() {
	s.home.CloseIdleConnections()
	s.foreign.CloseIdleConnections()
}

func (s *session) client() *http.Client {
	return &http.Client{Transport: s, CheckRedirect: func(req *http.Request, via []*http.Request) error {
		if len(via) >= maxRedirects {
			return errorf(v1alpha1.ReasonChartUnavailable, "%s redirects more than %d times", via[0].URL.Host, maxRedirects)
		}
		req.Header.Del("Referer") // it would pass on a token in the query
		if !sameOrigin(via[0].URL, req.URL) {
			// net/http keeps this header for subdomains and other ports, and resends a form with a refresh token.
			req.Header.Del("Authorization")
			if req.Method == http.MethodPost {
				return errorf(v1alpha1.ReasonChartAccessDenied, "%s redirects the login to %s", via[0].URL.Host, req.URL.Host)
			}
		}
		return nil
	}}
}

// RoundTrip implements http.RoundTripper.
func (s *session) RoundTrip(req *http.Request) (*http.Response, error) {
	home := sameOrigin(s.origin, req.URL)
	s.lastHost, s.lastWithheld = req.URL.Host, !home && req.Header.Get("Authorization") == ""
	if err := cmp.Or(s.permit(req, home), s.paused(req.URL)); err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	resp, err := s.send(req.Clone(req.Context()), home)
	if err == nil {
		s.notePause(req.URL, resp)
		resp.Body = &pacedBody{ReadCloser: resp.Body, wait: func() error { return s.turn.take(req.Context(), req.URL.Host) }}
	}
	return resp, err
}

func (s *session) send(req *http.Request, home bool) (*http.Response, error) {
	req.Header.Set("User-Agent", "lockkeeper")
	if !home {
		return s.foreign.RoundTrip(req)
	}
	if !s.oci && s.login.Username != "" {
		req.SetBasicAuth(s.login.Username, s.login.Password)
	}
	resp, err := s.home.RoundTrip(req)
	s.answered = s.answered || err == nil
	return resp, err
}

func (s *session) permit(req *http.Request, home bool) error {
	const notAllowed = v1alpha1.ReasonRepositoryNotAllowed
	target := req.URL
	hasLogin := req.Header.Get("Authorization") != "" || req.Method == http.MethodPost
	sendsLogin := s.oci && !home && hasLogin
	needsTLS := !s.verified || sendsLogin
	switch {
	case target.Scheme != "https" && target.Scheme != "http":
		return errorf(notAllowed, "the repository points to a URL of scheme %q", target.Scheme)
	case !s.hosts.Allows(target):
		return errorf(notAllowed, "%s is not among the hosts that the manager allows for charts", target.Host)
	case target.Scheme == "http" && s.origin.Scheme == "https" && needsTLS:
		return errorf(notAllowed, "the repository uses TLS but points to http://%s, with no digest to check the answer by", target.Host)
	case sendsLogin && !s.trustsTokenService(target):
		return errorf(v1alpha1.ReasonChartAccessDenied,
			"the registry wants a login at %s, in another domain: to allow that, add the host to the Secret's .dockerconfigjson", target.Host)
	}
	return nil
}

// trustsTokenService decides the one case in which a login goes to another host: registries such as Docker Hub
// and GitLab have it exchanged for a token there.
func (s *session) trustsTokenService(target *url.URL) bool {
	if sameDomain(s.origin.Hostname(), target.Hostname()) {
		return true
	}
	listed, err := dockerLogin(s.creds.DockerConfigJSON, target.Host, "")
	return err == nil && listed != auth.EmptyCredential
}

// readAtMost reads a body whose announced size is -1 if unknown.
func readAtMost(body io.Reader, announced, limit int64, what string) ([]byte, error) {
	if announced > limit {
		return nil, tooLarge(what, limit)
	}
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge(what, limit)
	}
	return data, err
}

func tooLarge(what string, limit int64) error {
	return errorf(v1alpha1.ReasonChartInvalid, "%s is larger than the limit of %d MiB", what, limit>>20)
}
