package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/fleetupgrade"
	"github.com/lockkeeper-capi/lockkeeper/internal/inventory"
	"github.com/lockkeeper-capi/lockkeeper/internal/recovery"
	"github.com/lockkeeper-capi/lockkeeper/internal/requeue"
)

// +kubebuilder:rbac:groups=lockkeeper.cluster.x-k8s.io,resources=fleetupgrades,verbs=get;list;watch
// +kubebuilder:rbac:groups=lockkeeper.cluster.x-k8s.io,resources=fleetupgrades/status,verbs=update

const (
	fleetUpgradesAtOnce = 4
	// turnsAtOnce is how many of one FleetUpgrade's Clusters have their dry run at once.
	turnsAtOnce = 4
	// passLasts is how long a reconcile goes on beginning dry runs before it writes what it has found.
	passLasts = 10 * time.Second
)

// fleetUpgrades gives this manager's Clusters their version, and reports on them. Other managers do so for theirs.
type fleetUpgrades struct {
	*gateReconciler
	mu sync.Mutex
	// refusals has, for each FleetUpgrade, the dry runs that failed. They are too dear to repeat at every pass.
	refusals map[string]map[types.UID]refusal
}

func setupFleetUpgrades(mgr ctrl.Manager, gates *gateReconciler) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.FleetUpgrade{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: fleetUpgradesAtOnce,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](requeue.MinErrorBackoff, requeue.MaxErrorBackoff),
		}).
		Complete(&fleetUpgrades{gateReconciler: gates, refusals: map[string]map[types.UID]refusal{}})
}

func (r *fleetUpgrades) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	r.mu.Lock()
	refused := r.refusals[req.Name]
	delete(r.refusals, req.Name)
	r.mu.Unlock()

	// Only the status that was last written says for sure which Clusters have been given the version.
	upgrade := &v1alpha1.FleetUpgrade{}
	if err := r.live.Get(ctx, req.NamespacedName, upgrade); err != nil || upgrade.DeletionTimestamp != nil || fleetupgrade.Ended(upgrade) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var clusters clusterv1.ClusterList
	namespaces, err := inventory.AllNamespaceLabels(ctx, r.client)
	if err := errors.Join(err, r.fleets.everywhere().list(ctx, &clusters)); err != nil {
		return ctrl.Result{}, err
	}
	selected, invalid := fleetupgrade.Select(upgrade.Spec, clusters.Items, namespaces)
	turns := r.pass(ctx, upgrade, selected, refused)
	if ctx.Err() != nil {
		return ctrl.Result{}, nil //nolint:nilerr // What a shutdown interrupted is not evidence.
	}
	own, refused := map[types.UID]v1alpha1.FleetCluster{}, map[types.UID]refusal{}
	for _, t := range turns {
		if t.entry.State != "" {
			own[t.entry.UID] = t.entry
		}
		if t.refusal.inputs != "" {
			refused[t.entry.UID] = t.refusal
		}
	}
	r.mu.Lock()
	r.refusals[req.Name] = refused
	r.mu.Unlock()
	return ctrl.Result{RequeueAfter: requeue.FleetUpgrade(len(selected))}, r.writeStatus(ctx, upgrade, selected, own, invalid)
}

// pass looks at each of this manager's Clusters, and tries those that have permission, earlier waves first.
func (r *fleetUpgrades) pass(ctx context.Context, upgrade *v1alpha1.FleetUpgrade, selected []*clusterv1.Cluster, refused map[types.UID]refusal) (turns []*turn) {
	recorded := fleetupgrade.Recorded(upgrade)
	for _, cluster := range selected {
		if r.scope.Contains(cluster) {
			t := &turn{gateReconciler: r.gateReconciler, upgrade: upgrade, key: client.ObjectKeyFromObject(cluster), refusal: refused[cluster.UID]}
			t.entry = cmp.Or(recorded[cluster.UID], v1alpha1.FleetCluster{Namespace: cluster.Namespace, Name: cluster.Name, UID: cluster.UID})
			turns = append(turns, t)
		}
	}
	permitted := slices.DeleteFunc(slices.Clone(turns), func(t *turn) bool { return t.look(ctx, inventory.Cached) == nil })
	slices.SortFunc(permitted, func(a, b *turn) int {
		return cmp.Or(cmp.Compare(a.entry.Wave.Number, b.entry.Wave.Number), cmp.Compare(a.key.String(), b.key.String()))
	})
	var trying errgroup.Group
	trying.SetLimit(turnsAtOnce)
	began := r.now()
	for _, t := range permitted {
		if r.now().Sub(began) > passLasts {
			t.entry = fleetupgrade.Set(t.entry, v1alpha1.TurnWaiting, v1alpha1.ReasonPending, "its dry run has yet to be made")
			continue
		}
		trying.Go(func() error {
			if recovery.Run(ctx, func() { t.take(ctx) }) != nil {
				t.refuse(v1alpha1.ReasonInternalError, "its dry run panicked. Report this as a bug")
			}
			return nil
		})
	}
	_ = trying.Wait()
	return turns
}

func (r *fleetUpgrades) writeStatus(ctx context.Context, judged *v1alpha1.FleetUpgrade, selected []*clusterv1.Cluster, own map[types.UID]v1alpha1.FleetCluster, invalid error) error {
	current := judged
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if current == nil {
			current = &v1alpha1.FleetUpgrade{}
			// An edit brings another reconcile.
			if err := r.live.Get(ctx, client.ObjectKeyFromObject(judged), current); err != nil || current.UID != judged.UID || current.Generation != judged.Generation {
				return err
			}
		}
		next := current.DeepCopy()
		next.Status = fleetupgrade.Status(current, selected, own, invalid)
		unchanged := equality.Semantic.DeepEqual(next.Status, current.Status)
		if current = nil; unchanged {
			return nil
		}
		return r.client.Status().Update(ctx, next)
	}))
}
