package helm

import (
	"context"
	"net/http"

	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/storage"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/worker"
)

// session is Helm set up for one job. Discovery is shared within it and dropped with it,
// so it is neither stale after an upgrade nor kept for a whole fleet.
type session struct {
	worker.Env
	Target
	release release.Release
	storage *storage.Storage
	kube    *kube.Client

	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
	mapper    *restmapper.DeferredDiscoveryRESTMapper

	// history has the revisions as they were when the job began, without their Content.
	history release.History
	// records has those that have been read whole, by number.
	records map[int]*record
	// converted has the manifests that have been read.
	converted map[string]documents
	// written is the revision that was stored last.
	written written
}

func open(ctx context.Context, env worker.Env, target Target) (*session, error) {
	s := &session{Env: env, Target: target, config: rest.CopyConfig(env.Cluster), records: map[int]*record{}, converted: map[string]documents{}}
	core, err := corev1client.NewForConfig(env.Cluster)
	if err != nil {
		return nil, err
	}
	s.storage = storage.Init(newDriver(core.Secrets(target.Namespace), &s.written))
	discoverer, err := discovery.NewDiscoveryClientForConfig(env.Cluster)
	if err != nil {
		return nil, err
	}
	s.discovery = memory.NewMemCacheClient(discoverer)
	s.mapper = restmapper.NewDeferredDiscoveryRESTMapper(s.discovery)
	s.release = release.Release{Namespace: target.Namespace, Name: target.Name}
	if s.release.Client, err = client.New(env.Cluster, client.Options{Mapper: s.mapper}); err != nil {
		return nil, err
	}
	s.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return strictFields{next, s} })
	s.kube = kube.New(s)
	s.kube.Namespace, s.kube.Log = target.Namespace, env.Logf
	s.history, err = s.release.Revisions(ctx)
	return s, err
}

// outdated reports whether the release has changed since the manager decided on this job. It will decide again.
func (s *session) outdated() bool {
	return s.history.Latest().Version() != s.Seen
}

func (s *session) convert(manifest string) (converted documents, err error) {
	if converted = s.converted[manifest]; converted == nil {
		converted, err = convert(manifest)
		s.converted[manifest] = converted
	}
	return converted, err
}

func (s *session) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(s.config), nil }

func (s *session) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return s.discovery, nil
}

func (s *session) ToRESTMapper() (meta.RESTMapper, error) { return s.mapper, nil }

func (s *session) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	overrides := &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: s.Namespace}}
	return clientcmd.NewDefaultClientConfig(*clientcmdapi.NewConfig(), overrides)
}

// strictFields has the API server refuse unknown fields, which costs far less than Helm's own validation against
// the OpenAPI document.
type strictFields struct {
	next    http.RoundTripper
	session *session
}

func (s strictFields) RoundTrip(request *http.Request) (*http.Response, error) {
	writes := request.Method == http.MethodPost || request.Method == http.MethodPut || request.Method == http.MethodPatch
	if writes && !s.session.Lenient {
		request = request.Clone(request.Context())
		query := request.URL.Query()
		query.Set("fieldValidation", metav1.FieldValidationStrict)
		request.URL.RawQuery = query.Encode()
	}
	return s.next.RoundTrip(request)
}
