// Package addons plans and applies addons, and observes those that others apply. It is the only door to Helm.
//
// Each reconcile reads Helm's storage, names the state of each release, and takes that state's action: see state.go.
// Helm itself runs in worker processes, which are the importing program started again with a flag of their own.
// What is kept in memory only saves work, spaces out retries or times an outage.
package addons

import (
	"cmp"
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/helm"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/readiness"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/source"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/worker"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/addonorder"
	"github.com/lockkeeper-capi/lockkeeper/internal/background"
	"github.com/lockkeeper-capi/lockkeeper/internal/mirror"
)

// Options configure an Engine.
type Options struct {
	// Management reads values and credentials. It should be uncached, so that no Secret is kept in memory.
	Management client.Reader
	// Publisher writes the ConfigMaps that observed addons ask for in the management cluster.
	Publisher client.Writer
	// ObservableNamespaces are those in the management cluster whose objects any namespace's observed addons may read.
	ObservableNamespaces []string
	// Installation tells this set of replicas from the other shards.
	Installation string
	// AllowedHosts, if set, are the only hosts that charts may come from.
	AllowedHosts []string
	// Mirrors are of the form URL=URL. A chart that lies under the first is fetched from the second.
	Mirrors []string
	// CacheBytes bounds the chart cache.
	CacheBytes int64
	// Concurrency is how many Helm jobs may run at once. The default is 10.
	Concurrency int
	// JobMemoryBytes and JobCPU are the limits of each job. The defaults are DefaultJobMemoryBytes and DefaultJobCPU.
	JobMemoryBytes int64
	JobCPU         time.Duration
	// ContainerMemoryBytes, if set, is the limit of the program and its workers together. Workers get about half of it.
	ContainerMemoryBytes int64
}

// The default limits of a Helm job, many times what kube-prometheus-stack takes.
const (
	DefaultJobMemoryBytes = 512 << 20
	DefaultJobCPU         = 30 * time.Second
)

const defaultConcurrency = 10

// limits fits the workers into the container.
func (o Options) limits() (each worker.Limits, concurrency int) {
	each = worker.Limits{MemoryBytes: cmp.Or(o.JobMemoryBytes, DefaultJobMemoryBytes), CPU: cmp.Or(o.JobCPU, DefaultJobCPU)}
	if concurrency = o.Concurrency; concurrency <= 0 {
		concurrency = defaultConcurrency
	}
	if half := o.ContainerMemoryBytes / 2; half > 0 {
		each.MemoryBytes, concurrency = min(each.MemoryBytes, half), min(concurrency, max(int(half/worker.UsualBytes), 1))
	}
	return each, concurrency
}

// Cluster is a workload cluster and its objects in the management cluster. None of them is changed.
type Cluster struct {
	Object *clusterv1.Cluster
	// ControlPlane is nil if the Cluster has none.
	ControlPlane *unstructured.Unstructured
	// Workload is nil while its API server does not answer.
	Workload *Workload
	// Unconnected says why there is no Workload, if that is not its silence.
	Unconnected string
	// AwaitingRepair has no effect.
	//
	// Deprecated: a count cannot say which Nodes are excused. Set Machines.
	AwaitingRepair int
	// Machines tell readiness which Nodes await repair, and whom to name for a dead one.
	Machines []clusterv1.Machine
	// DeleteStuckPods is the policy's consent to roll an addon's DaemonSets past a dead Node.
	DeleteStuckPods bool
	// Record, if set, records an event for a change that no addon's status shows.
	Record func(addon, reason, note string)
	// Preview is nil unless a dry run tries objects that are not applied yet.
	Preview *Preview
	// Unhurried means that nobody waits for a dry run, which then takes one worker at most.
	Unhurried bool
	// Changed is called when background work for this cluster ends. It must not block.
	Changed func()
}

// Workload is a connection to a workload cluster.
type Workload struct {
	// Client is uncached.
	Client client.Client
	Config *rest.Config
	// Lists has the copies of the cluster's long lists. If it is nil, those are read whole each time.
	Lists *mirror.Store
	// Version is what its API server reports.
	Version string
}

// Order says what may happen to one addon.
type Order = addonorder.Order

// Result is the state of an addon after a reconcile.
type Result struct {
	// Status has no observedGeneration while an edit is deferred.
	Status v1alpha1.AddonStatus
	// ReadySince is when the running revision first became ready.
	ReadySince time.Time
	// After, if set, is how soon another reconcile is needed.
	After time.Duration
}

// Engine applies addons to a fleet. Reconciles of different clusters may run at once, but not two for one.
type Engine struct {
	management   client.Reader
	publisher    client.Writer
	observable   []string
	installation string
	settings     string
	charts       *source.Fetcher
	rules        *readiness.Compiler
	workers      *worker.Pool
	helm         *helm.Client
	jobs         *background.Group
	now          func() time.Time
	// releaseKinds has a helmrelease.Kinds for revisions that Releases has decoded.
	releaseKinds *lru.Cache

	mu       sync.Mutex
	clusters map[client.ObjectKey]*clusterMemory
}

// NewEngine returns an Engine. Its Start must be run too.
func NewEngine(options Options) (*Engine, error) {
	limits, concurrency := options.limits()
	e := &Engine{
		management: options.Management, publisher: options.Publisher, observable: options.ObservableNamespaces,
		installation: options.Installation, rules: readiness.NewCompiler(),
		workers: worker.NewPool(limits, options.ContainerMemoryBytes), jobs: &background.Group{}, now: time.Now,
		clusters: map[client.ObjectKey]*clusterMemory{}, releaseKinds: lru.New(rememberedReleases),
	}
	e.helm = helm.NewClient(e.workers, concurrency)
	e.settings = digest(options.ObservableNamespaces, options.AllowedHosts, options.Mirrors, limits)
	var err error
	if e.charts, err = source.New(source.Options{Parser: e.helm, AllowedHosts: options.AllowedHosts, Mirrors: options.Mirrors, CacheBytes: options.CacheBytes}); err != nil {
		return nil, err
	}
	return e, nil
}

// Settings is a digest of the options that can decide whether a plan has obstacles.
func (e *Engine) Settings() string { return e.settings }

// Start blocks until ctx ends, and then until the jobs that are changing a release have ended or run out of time.
func (e *Engine) Start(ctx context.Context) error {
	<-ctx.Done()
	e.jobs.Stop()
	e.workers.Close()
	return nil
}

// caller says on whose behalf a job runs.
func (e *Engine) caller(cluster *Cluster, addon *v1alpha1.HelmAddon) helm.Caller {
	spec := addon.Spec
	caller := helm.Caller{
		Cluster: string(cluster.Object.UID), Tenant: cluster.Object.Namespace, Unhurried: cluster.Unhurried,
		Addon: digest(addon.UID, addon.Generation), Retry: addon.Annotations[v1alpha1.RetryAnnotation],
		Target: helm.Target{
			Namespace: addon.ReleaseNamespace(), Name: addon.ReleaseName(), Lenient: spec.FieldValidation == v1alpha1.FieldsIgnore,
			TakeObjects: spec.Adoption == v1alpha1.AdoptObjects, ProtectCRDs: spec.ProtectCRDs, BeforePostHooks: spec.Readiness.BeforePostHooks,
			Patches: spec.Patches,
		},
	}
	if cluster.Workload != nil {
		caller.Config = e.connection(cluster)
	}
	return caller
}

// releaseKey has no namespace for an observed addon, which claims no release.
func releaseKey(addon *v1alpha1.HelmAddon) client.ObjectKey {
	if isObserved(addon) {
		return client.ObjectKey{Name: addon.Name}
	}
	return client.ObjectKey{Namespace: addon.ReleaseNamespace(), Name: addon.ReleaseName()}
}

// release has no client if there is no connection.
func (c *Cluster) release(addon *v1alpha1.HelmAddon) release.Release {
	r := release.Release{Namespace: addon.ReleaseNamespace(), Name: addon.ReleaseName()}
	if c.Workload != nil {
		r.Client = c.Workload.Client
	}
	return r
}

func (c *Cluster) unreachable() *problem {
	if c.Unconnected != "" {
		return problemf(v1alpha1.ReasonClusterUnreachable, "there is no connection to the cluster: %s", c.Unconnected)
	}
	return problemf(v1alpha1.ReasonClusterUnreachable, "the cluster's API server does not answer")
}
