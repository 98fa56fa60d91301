package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlevent "sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/fleet"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/progress"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/verdict"
	"github.com/lockkeeper-capi/lockkeeper/internal/inventory"
	"github.com/lockkeeper-capi/lockkeeper/internal/scope"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

// +kubebuilder:rbac:groups=lockkeeper.cluster.x-k8s.io,resources=fleetpolicies/status,verbs=update

// maxSurveyAge is how long one listing of a fleet serves all its waiting Clusters.
const maxSurveyAge = 500 * time.Millisecond

// fleets gives out slots. They are kept in the FleetPolicy's status and written under its resource version,
// so the limit holds among managers and across restarts.
type fleets struct {
	client client.Client
	live   client.Reader
	scope  scope.Scope

	mu      sync.Mutex
	surveys map[types.UID]survey
	// editing keeps this manager's own reconciles from conflicting with each other when a wave is released.
	editing sync.Mutex
}

type survey struct {
	fleet      *fleet.Fleet
	generation int64
	at         time.Time
}

func (f *fleets) survey(ctx context.Context, policy *v1alpha1.FleetPolicy) (*fleet.Fleet, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.surveys, func(_ types.UID, s survey) bool { return time.Since(s.at) > maxSurveyAge })
	if s, ok := f.surveys[policy.UID]; ok && s.generation == policy.Generation {
		return s.fleet, nil
	}
	var clusters clusterv1.ClusterList
	var gates v1alpha1.ClusterGateList
	var addons v1alpha1.HelmAddonList
	if err := f.everywhere().list(ctx, &clusters, &gates, &addons); err != nil {
		return nil, err
	}
	namespaces, err := inventory.AllNamespaceLabels(ctx, f.client)
	if err != nil {
		return nil, err
	}
	s := survey{generation: policy.Generation, at: time.Now()}
	s.fleet = fleet.New(policy, f.scope, fleet.Survey{Clusters: clusters.Items, Gates: gates.Items, Addons: addons.Items, Namespaces: namespaces, At: s.at})
	s.fleet.Shared = f.sharedWith(context.WithoutCancel(ctx), namespaces)
	if f.surveys == nil {
		f.surveys = map[types.UID]survey{}
	}
	f.surveys[policy.UID] = s
	return s.fleet, nil
}

func (f *fleets) everywhere() everywhere { return everywhere{f.client, f.live, f.scope.Namespace} }

// sharedWith takes a Cluster for selected if that cannot be told, so that a later wave waits.
func (f *fleets) sharedWith(ctx context.Context, namespaces map[string]map[string]string) func(string, *clusterv1.Cluster) bool {
	return func(name string, cluster *clusterv1.Cluster) bool {
		var shared v1alpha1.FleetAddon
		labels, known := namespaces[cluster.Namespace]
		if !known || f.client.Get(ctx, client.ObjectKey{Name: name}, &shared, client.UnsafeDisableDeepCopy) != nil {
			return true
		}
		return mayMatch(stored.FleetAddonIn(&shared, cluster.Namespace, labels).Spec.ClusterSelector, cluster)
	}
}

func (f *fleets) admit(ctx context.Context, policy *v1alpha1.FleetPolicy, cluster *clusterv1.Cluster, slot v1alpha1.Slot) check.Finding {
	members, err := f.survey(ctx, policy)
	if err != nil {
		return unobserved(policy, err)
	}
	finding := members.Admit(policy, cluster, slot)
	finding.RequiredBy = fleet.RequiredBy(policy)
	return finding
}

func unobserved(policy *v1alpha1.FleetPolicy, err error) check.Finding {
	finding := check.Unobserved(check.Ref("FleetPolicy", "", policy.Name), err)
	finding.RequiredBy = fleet.RequiredBy(policy)
	return finding
}

// claim is one Cluster's wish for a slot under some policies.
type claim struct {
	cluster  *clusterv1.Cluster
	policies []*v1alpha1.FleetPolicy
	slot     v1alpha1.Slot
	// holds is false of a refusal that is audited or overridden.
	holds func(check.Finding) bool
}

// upgradeClaim returns nil if the request needs no slot.
func upgradeClaim(o *stored.Objects, p *progress.Progress, request v1alpha1.HookRequest) *claim {
	slot := fleet.UpgradeSlot(o, p, request)
	if slot == nil {
		return nil
	}
	return &claim{cluster: o.Cluster, policies: fleet.UpgradePolicies(o, p, request), slot: *slot, holds: func(refusal check.Finding) bool {
		return verdict.WouldHold(o, v1alpha1.CheckFleet, refusal)
	}}
}

// ask reports whether the slot could be had, and takes none.
func (f *fleets) ask(ctx context.Context, c *claim) check.Report {
	report := check.Report{Check: v1alpha1.CheckFleet}
	for _, policy := range c.policies {
		report.Findings = append(report.Findings, f.admit(ctx, policy, c.cluster, c.slot))
	}
	return report
}

// acquire takes the slot under every policy. It asks them all first, so that no Cluster sits on one while it waits for another.
func (f *fleets) acquire(ctx context.Context, c *claim) check.Report {
	report := f.ask(ctx, c)
	for i, policy := range c.policies {
		if slices.ContainsFunc(report.Findings, c.holds) {
			break
		}
		// A floor knows by the slot that it let the upgrade begin, so it gives one even if its refusal was overridden.
		// Otherwise nothing reads an upgrade's slot unless there is a limit, and a whole fleet would write to one object.
		binding := policy.Spec.Require != nil
		if needless := policy.Spec.MaxConcurrent == nil && c.slot.Version != ""; !binding && (needless || report.Findings[i].Result.Holds()) {
			continue
		}
		// A Cluster that a fault holds asks twice a second.
		if held := fleet.SlotOf(policy, c.slot.UID); binding && policy.Spec.MaxConcurrent == nil && held != nil && held.Version != "" && held.Version == c.slot.Version {
			continue
		}
		err := f.editStatus(ctx, policy.Name, func(current *v1alpha1.FleetPolicy) {
			finding := f.admit(ctx, current, c.cluster, c.slot)
			if report.Findings[i] = finding; !c.holds(finding) && (binding || !finding.Result.Holds()) {
				take(current, c.slot)
			}
		})
		if err != nil {
			report.Findings[i] = unobserved(policy, err)
		}
	}
	return report
}

func take(policy *v1alpha1.FleetPolicy, slot v1alpha1.Slot) {
	slot.Since = metav1.Now()
	switch held := fleet.SlotOf(policy, slot.UID); {
	case held == nil:
		policy.Status.Slots = append(policy.Status.Slots, slot)
	case slot.Reserved || (held.Version == "") != (slot.Version == ""):
		*held = slot
	default:
		held.Version, held.Addons = slot.Version, slot.Addons
	}
}

// release gives back the slots that the Cluster has no more use for.
func (f *fleets) release(ctx context.Context, objects *stored.Objects, p *progress.Progress, status *v1alpha1.ClusterGateStatus) error {
	var errs []error
	for _, policy := range objects.Fleets {
		if slot := fleet.SlotOf(policy, objects.Cluster.UID); slot == nil || fleet.Keeps(objects, p, slot, status) {
			continue
		}
		errs = append(errs, client.IgnoreNotFound(f.editStatus(ctx, policy.Name, func(current *v1alpha1.FleetPolicy) {
			current.Status.Slots = slices.DeleteFunc(current.Status.Slots, func(slot v1alpha1.Slot) bool {
				return slot.UID == objects.Cluster.UID && !fleet.Keeps(objects, p, &slot, status)
			})
		})))
	}
	return errors.Join(errs...)
}

// editStatus changes the live policy's status, and starts over if someone else has changed it first.
func (f *fleets) editStatus(ctx context.Context, name string, edit func(*v1alpha1.FleetPolicy)) error {
	f.editing.Lock()
	defer f.editing.Unlock()
	backoff := retry.DefaultRetry
	backoff.Steps, backoff.Jitter = 20, 3
	return retry.RetryOnConflict(backoff, func() error {
		var policy v1alpha1.FleetPolicy
		if err := f.live.Get(ctx, client.ObjectKey{Name: name}, &policy); err != nil {
			return fmt.Errorf("reading FleetPolicy %s: %w", name, err)
		}
		before := policy.Status.DeepCopy()
		if edit(&policy); equality.Semantic.DeepEqual(before, &policy.Status) {
			return nil
		}
		if err := f.client.Status().Update(ctx, &policy); err != nil {
			return err
		}
		ctrl.LoggerFrom(ctx).Info("Changed a fleet's status", "FleetPolicy", name, "slotsBefore", len(before.Slots), "slots", len(policy.Status.Slots))
		return nil
	})
}

// slotChanges wakes the Clusters that a change of slots concerns.
func (f *fleets) slotChanges() handler.Funcs {
	wake := func(ctx context.Context, before []v1alpha1.Slot, policy client.Object, q queue) {
		for _, request := range f.concerned(ctx, before, policy.(*v1alpha1.FleetPolicy)) {
			// A fleet can reach into namespaces that another manager has.
			if f.scope.Covers(request.Namespace) {
				q.Add(request)
			}
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e ctrlevent.CreateEvent, q queue) { wake(ctx, nil, e.Object, q) },
		UpdateFunc: func(ctx context.Context, e ctrlevent.UpdateEvent, q queue) {
			wake(ctx, e.ObjectOld.(*v1alpha1.FleetPolicy).Status.Slots, e.ObjectNew, q)
		},
	}
}

// concerned returns the Clusters whose slot has come, changed or gone, and those that are next.
func (f *fleets) concerned(ctx context.Context, before []v1alpha1.Slot, policy *v1alpha1.FleetPolicy) []ctrl.Request {
	var requests []ctrl.Request
	for _, slot := range changedSlots(before, policy.Status.Slots) {
		requests = append(requests, requestFor(slot.Namespace, slot.Name))
	}
	if members, err := f.survey(ctx, policy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list a fleet", "FleetPolicy", policy.Name)
	} else if policy.Spec.MaxConcurrent != nil {
		queue := members.Queue(policy)
		for _, cluster := range queue[:min(len(queue), 2*int(*policy.Spec.MaxConcurrent))] {
			requests = append(requests, requestFor(cluster.Namespace, cluster.Name))
		}
	}
	return requests
}

func changedSlots(before, after []v1alpha1.Slot) (changed []v1alpha1.Slot) {
	gone := make(map[types.UID]v1alpha1.Slot, len(before))
	for _, slot := range before {
		gone[slot.UID] = slot
	}
	for _, slot := range after {
		if old, had := gone[slot.UID]; !had || old.Version != slot.Version || !slices.Equal(old.Addons, slot.Addons) {
			changed = append(changed, slot)
		}
		delete(gone, slot.UID)
	}
	return slices.AppendSeq(changed, maps.Values(gone))
}

// size is the number of Clusters under a policy, or zero if that cannot be told.
func (f *fleets) size(ctx context.Context, policy *v1alpha1.FleetPolicy) int {
	members, err := f.survey(ctx, policy)
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list a fleet", "FleetPolicy", policy.Name)
		return 0
	}
	return members.Size()
}
