// Package inventory reads the stored objects that a decision about one Cluster rests on.
package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters;machines;machinepools,verbs=get;list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get;list;watch
// +kubebuilder:rbac:groups=lockkeeper.cluster.x-k8s.io,resources=helmaddons,verbs=get;list;watch
// +kubebuilder:rbac:groups=lockkeeper.cluster.x-k8s.io,resources=clustergates,verbs=get;list;watch;create;patch;delete

const byCluster = "lockkeeper.cluster"

// Reader reads from the manager's cache, and past it where asked to.
type Reader struct {
	cache, live   client.Reader
	controlPlanes *providerCache
	// namespaces are the only ones that are cached, if there are any.
	namespaces map[string]ctrlcache.Config
	// contracts has the contract of each schema.GroupKind of control plane.
	contracts sync.Map
}

// NewReader sets up the informers, so that every replica has them whether it leads or not.
// The options are those that the manager's cache was given.
func NewReader(ctx context.Context, mgr ctrl.Manager, options ctrlcache.Options) (*Reader, error) {
	cache := mgr.GetCache()
	if err := cache.IndexField(ctx, &clusterv1.Machine{}, byCluster, func(o client.Object) []string {
		return []string{o.(*clusterv1.Machine).Spec.ClusterName}
	}); err != nil {
		return nil, fmt.Errorf("indexing Machines: %w", err)
	}
	if err := errors.Join(indexApprovals(ctx, cache), indexAddons(ctx, cache)); err != nil {
		return nil, err
	}
	for _, object := range []client.Object{
		&clusterv1.Cluster{}, &clusterv1.MachinePool{}, definitionMetadata(), &v1alpha1.ClusterGate{}, &v1alpha1.HelmAddon{}, &v1alpha1.UpgradePolicy{}, &v1alpha1.FleetPolicy{},
		&v1alpha1.ObservedAddon{}, &v1alpha1.FleetAddon{}, &v1alpha1.Halt{}, &v1alpha1.FleetHalt{},
		&corev1.Namespace{}, Metadata(v1alpha1.ValuesFromSecret), Metadata(v1alpha1.ValuesFromConfigMap),
	} {
		if _, err := cache.GetInformer(ctx, object); err != nil {
			return nil, fmt.Errorf("watching %T: %w", object, err)
		}
	}
	controlPlanes, err := newProviderCache(mgr, options)
	if err != nil {
		return nil, err
	}
	return &Reader{cache: cache, live: mgr.GetAPIReader(), controlPlanes: controlPlanes, namespaces: options.DefaultNamespaces}, nil
}

// ControlPlanes is the only cache in which a control plane's kind may be watched.
func (r *Reader) ControlPlanes() ctrlcache.Cache { return r.controlPlanes }

// Metadata is how Secrets and ConfigMaps are cached: without their data.
func Metadata(kind v1alpha1.ValuesKind) *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(string(kind)))
	return object
}

// Freshness says how much is read past the cache.
type Freshness int

const (
	// Cached reads nothing from the API server.
	Cached Freshness = iota
	// LiveGate reads the ClusterGate.
	LiveGate
	// LivePosition also reads the Cluster and its control plane.
	LivePosition
	// LiveMachines also reads the Machines and MachinePools.
	LiveMachines
)

// Read returns the state of a Cluster. The error is NotFound only if the Cluster is.
func (r *Reader) Read(ctx context.Context, key client.ObjectKey, freshness Freshness) (*stored.Objects, error) {
	state, err := r.ReadPosition(ctx, key, freshness)
	if err != nil {
		return nil, err
	}
	// The controller decides only from what it has read live.
	return state, r.inputs(ctx, state, freshness >= LivePosition)
}

// ReadToAnswer is Read for State.Answer alone. It leaves out the addons if the answer cannot depend on them.
func (r *Reader) ReadToAnswer(ctx context.Context, key client.ObjectKey, freshness Freshness) (*stored.Objects, error) {
	state, err := r.ReadPosition(ctx, key, freshness)
	switch {
	// Audit opens despite a hold, unless a stricter policy may have been lost with its CRD.
	case err == nil && state.HeldOnRecord() && state.OnlyAudited():
		return state, r.definitions(ctx, state)
	case err != nil || state.HeldOnRecord():
		return state, err
	}
	// Only a verdict on the latest attempt has its inputs compared.
	verdict, request := state.Gate.Status.Verdict, state.Gate.Spec.Request
	return state, r.inputs(ctx, state, verdict != nil && request != nil && verdict.Request.Attempt == request.Attempt)
}

// ReadPosition is Read without the addons and the CRDs.
func (r *Reader) ReadPosition(ctx context.Context, key client.ObjectKey, freshness Freshness) (*stored.Objects, error) {
	cluster := &clusterv1.Cluster{}
	// The Cluster is read before its control plane, which Cluster API writes first. The other way round,
	// an old control plane could seem to have finished a step that it has not begun.
	if err := r.from(freshness, LivePosition).Get(ctx, key, cluster, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	return r.around(ctx, cluster, freshness)
}

// ReadAs returns the cached state as it would be with the Cluster as given.
func (r *Reader) ReadAs(ctx context.Context, cluster *clusterv1.Cluster) (*stored.Objects, error) {
	state, err := r.around(ctx, cluster, Cached)
	if err != nil {
		return nil, err
	}
	return state, r.inputs(ctx, state, false)
}

func (r *Reader) from(freshness, needed Freshness) client.Reader {
	if freshness >= needed {
		return r.live
	}
	return r.cache
}

func (r *Reader) around(ctx context.Context, cluster *clusterv1.Cluster, freshness Freshness) (*stored.Objects, error) {
	state, key := &stored.Objects{Cluster: cluster, At: time.Now()}, client.ObjectKeyFromObject(cluster)
	state.ControlPlane, state.Unreadable = r.controlPlane(ctx, state.Cluster, freshness)

	if err := r.from(freshness, LiveGate).Get(ctx, key, &state.Gate, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the ClusterGate: %w", err)
	}
	if !metav1.IsControlledBy(&state.Gate, state.Cluster) {
		state.Gate = v1alpha1.ClusterGate{}
	}

	var machines clusterv1.MachineList
	var ofCluster client.ListOption = client.MatchingFields{byCluster: key.Name}
	if freshness >= LiveMachines {
		ofCluster = client.MatchingLabels{clusterv1.ClusterNameLabel: key.Name}
	}
	if err := r.from(freshness, LiveMachines).List(ctx, &machines, client.InNamespace(key.Namespace), ofCluster, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing Machines: %w", err)
	}
	state.Machines = machines.Items
	// SortFunc would copy two Machines for each comparison.
	sort.Slice(state.Machines, func(i, j int) bool { return state.Machines[i].Name < state.Machines[j].Name })

	if err := r.machinePools(ctx, r.from(freshness, LiveMachines), state); err != nil {
		return nil, err
	}
	if err := Rules(ctx, r.cache, state); err != nil {
		return nil, err
	}
	return state, nil
}

// inputs adds what the controller works from, and a handler needs only to trust an open verdict.
func (r *Reader) inputs(ctx context.Context, state *stored.Objects, withInfrastructure bool) error {
	if err := r.addons(ctx, state); err != nil {
		return err
	}
	r.otherRevisions(ctx, state, withInfrastructure)
	return r.definitions(ctx, state)
}

func (r *Reader) machinePools(ctx context.Context, from client.Reader, state *stored.Objects) error {
	if len(state.Cluster.Spec.Topology.Workers.MachinePools) == 0 {
		return nil
	}
	var pools clusterv1.MachinePoolList
	if err := from.List(ctx, &pools, client.InNamespace(state.Cluster.Namespace), client.UnsafeDisableDeepCopy,
		client.MatchingLabels{clusterv1.ClusterNameLabel: state.Cluster.Name}); err != nil {
		return fmt.Errorf("listing MachinePools: %w", err)
	}
	state.MachinePools = pools.Items
	slices.SortFunc(state.MachinePools, func(a, b clusterv1.MachinePool) int { return cmp.Compare(a.Name, b.Name) })
	return nil
}
