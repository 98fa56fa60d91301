package controller

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/action"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/provider/registry"
	"github.com/lockkeeper-capi/lockkeeper/internal/concurrency"
	"github.com/lockkeeper-capi/lockkeeper/internal/inventory"
	"github.com/lockkeeper-capi/lockkeeper/internal/metrics"
	"github.com/lockkeeper-capi/lockkeeper/internal/registration"
	"github.com/lockkeeper-capi/lockkeeper/internal/requeue"
	"github.com/lockkeeper-capi/lockkeeper/internal/workload"
)

// SetupGates adds the controller that keeps a ClusterGate for each Cluster, and those that make dry runs by the same code.
func SetupGates(ctx context.Context, mgr ctrl.Manager, options GateOptions) error {
	recorder, err := metrics.Registered()
	if err != nil {
		return err
	}
	r, pool := newGateReconciler(ctx, mgr, options)
	r.metrics = recorder
	if r.actions, err = action.New(action.Options{
		Kinds: options.AllowedActions, Hosts: options.ActionHosts, Providers: r.providers,
		Changed: func(cluster client.ObjectKey) { r.wake(ctrl.Request{NamespacedName: cluster}, true) },
	}); err != nil {
		return err
	}
	r.memory.forUpgrade = append(r.memory.forUpgrade, r.actions.Forget)
	limited, controllerOptions := concurrency.Limit(r, options.Concurrency,
		workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](requeue.MinErrorBackoff, requeue.MaxErrorBackoff), pool.Failing)
	edited := builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}))
	rewritten := builder.WithPredicates(predicate.ResourceVersionChangedPredicate{})

	b := ctrl.NewControllerManagedBy(mgr).Named("clustergate").
		WithOptions(controllerOptions).
		For(&clusterv1.Cluster{}, builder.WithPredicates(onUpdate(clusterChanged))).
		Watches(&v1alpha1.ClusterGate{}, &handler.EnqueueRequestForObject{}, builder.WithPredicates(onUpdate(r.writtenByOthers))).
		Watches(&v1alpha1.ClusterGate{}, newRequests()).
		Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(r.upgradingClusterOf), rewritten).
		Watches(&clusterv1.MachinePool{}, handler.EnqueueRequestsFromMapFunc(r.upgradingClusterOf), rewritten).
		Watches(&v1alpha1.UpgradePolicy{}, handler.EnqueueRequestsFromMapFunc(r.clustersOfPolicy), edited).
		Watches(&v1alpha1.FleetPolicy{}, handler.EnqueueRequestsFromMapFunc(r.clustersOfFleet), edited).
		Watches(&v1alpha1.FleetPolicy{}, r.fleets.slotChanges(), rewritten).
		Watches(&v1alpha1.GateApproval{}, handler.EnqueueRequestsFromMapFunc(clusterOfApproval), rewritten).
		Watches(&v1alpha1.FleetApproval{}, handler.EnqueueRequestsFromMapFunc(r.clustersOfFleetApproval), rewritten).
		Watches(&v1alpha1.Halt{}, handler.EnqueueRequestsFromMapFunc(r.clustersOfHalt), edited).
		Watches(&v1alpha1.FleetHalt{}, handler.EnqueueRequestsFromMapFunc(r.clustersOfHalt), edited).
		Watches(inventory.Metadata(v1alpha1.ValuesFromSecret), handler.EnqueueRequestsFromMapFunc(r.clusterOfKubeconfig), rewritten).
		WatchesRawSource(source.Func(func(_ context.Context, q queue) error {
			r.queue.Store(&q)
			return nil
		}))
	for _, kind := range []v1alpha1.ValuesKind{v1alpha1.ValuesFromSecret, v1alpha1.ValuesFromConfigMap} {
		b = b.Watches(inventory.Metadata(kind), handler.EnqueueRequestsFromMapFunc(r.clustersReading(kind)), rewritten)
	}
	for _, addon := range addonObjects() {
		b = b.Watches(addon, handler.EnqueueRequestsFromMapFunc(r.clustersOfAddon), edited)
	}
	// Its labels choose its shard and its FleetAddons.
	b = b.Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(r.clustersOfNamespace), builder.WithPredicates(options.Scope.Relabelled()))
	for _, c := range options.Checks {
		if watcher, ok := c.(check.Watcher); ok {
			b = b.WatchesRawSource(watcher.Source())
		}
	}
	built, err := b.Build(limited)
	if err != nil {
		return err
	}
	r.watchControlPlane = controlPlaneWatcher(mgr, options.Inventory.ControlPlanes(), built)
	errs := []error{
		indexOfGates.register(context.Background(), mgr.GetFieldIndexer()), mgr.Add(r.actions), metrics.Connections(pool.Count),
		setupPreflights(mgr, r), setupFleetMembers(mgr, r), setupFleetUpgrades(mgr, r), setupMachineGate(mgr, r, options),
	}
	if options.ReadinessInterval > 0 {
		r.standing = &schedule{interval: options.ReadinessInterval, entries: map[client.ObjectKey]*scheduled{}}
		r.memory.forCluster = append(r.memory.forCluster, r.standing.forget)
		errs = append(errs, setupStanding(mgr, r, options))
	}
	if options.ExtensionConfig != "" {
		r.protection = &protection{gates: r, name: options.ExtensionConfig}
		r.protection.configs, err = registration.NewReader(mgr)
		errs = append(errs, err, mgr.Add(r.protection))
	}
	return errors.Join(errs...)
}

func newGateReconciler(ctx context.Context, mgr ctrl.Manager, options GateOptions) (*gateReconciler, *workload.Pool) {
	r := &gateReconciler{
		inventory: options.Inventory, engine: options.Addons, checks: options.Checks, scope: options.Scope, memory: newMemory(), now: time.Now,
		client: mgr.GetClient(), live: mgr.GetAPIReader(), recorder: mgr.GetEventRecorder("lockkeeper"), providers: registry.New(nil),
		judgesEdits: options.JudgesEdits,
	}
	r.fleets = &fleets{client: r.client, live: r.live, scope: options.Scope}
	pool := workload.NewPool(ctx, workload.Options{
		Cache: mgr.GetCache(), Live: r.live, Scheme: mgr.GetScheme(), UserAgent: mgr.GetConfig().UserAgent,
		Changed: func(cluster client.ObjectKey) { r.wake(ctrl.Request{NamespacedName: cluster}, false) },
	})
	r.clusters = pool

	r.memory.forCluster = append(r.memory.forCluster, options.Addons.Forget, pool.Forget)
	r.memory.forUpgrade = append(r.memory.forUpgrade, options.Addons.ForgetPlan)
	for _, c := range options.Checks {
		if forgetter, ok := c.(check.Forgetter); ok {
			r.memory.forUpgrade = append(r.memory.forUpgrade, forgetter.Forget)
		}
	}
	return r, pool
}
