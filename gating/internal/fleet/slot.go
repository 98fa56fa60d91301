package fleet

import (
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/progress"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/verdict"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
	"github.com/lockkeeper-capi/lockkeeper/internal/requeue"
	"github.com/lockkeeper-capi/lockkeeper/internal/stage"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// reservationLasts is how long a FleetUpgrade has to give a Cluster the version for which it took a slot.
const reservationLasts = time.Minute

// UpgradeSlot returns the slot that a request needs, or nil.
func UpgradeSlot(o *stored.Objects, p *progress.Progress, request v1alpha1.HookRequest) *v1alpha1.Slot {
	if len(UpgradePolicies(o, p, request)) == 0 {
		return nil
	}
	slot := slotFor(o.Cluster)
	slot.Version, slot.FromVersion = o.Target(), request.FromVersion
	return slot
}

// UpgradePolicies returns those under which a request needs its turn.
func UpgradePolicies(o *stored.Objects, p *progress.Progress, request v1alpha1.HookRequest) []*v1alpha1.FleetPolicy {
	return slices.DeleteFunc(slices.Clone(o.Fleets), func(policy *v1alpha1.FleetPolicy) bool {
		// A namespace can forge the signs of an upgrade that is under way, so a floor goes by its own slots.
		if policy.Spec.Require != nil {
			return !stage.PrecedesStep(request.Hook) || o.BegunUnder(policy)
		}
		return !waitsForTurn(p, request)
	})
}

// EditPolicies returns those under which an edit to an addon needs its turn. An edit can be let past them by name.
func EditPolicies(o *stored.Objects, addon *v1alpha1.HelmAddon) []*v1alpha1.FleetPolicy {
	return slices.DeleteFunc(slices.Clone(o.Fleets), func(policy *v1alpha1.FleetPolicy) bool { return !holdsEdit(o, addon, RequiredBy(policy)) })
}

func holdsEdit(o *stored.Objects, addon *v1alpha1.HelmAddon, requiredBy string) bool {
	return o.Rule(v1alpha1.CheckStatus{Name: v1alpha1.CheckFleet, Addon: addon.Name, RequiredBy: requiredBy}).Effect == v1alpha1.EffectHeld
}

// RequiredBy returns the name of a policy that no namespace can lift, and otherwise nothing.
func RequiredBy(policy *v1alpha1.FleetPolicy) string {
	if policy.Spec.Require == nil {
		return ""
	}
	return policy.Name
}

// waitsForTurn is false of an upgrade that is under way: it counts against the limit as it is, and stopping it
// halfway would help nobody.
func waitsForTurn(p *progress.Progress, request v1alpha1.HookRequest) bool {
	// Trailing workers show that even without a record.
	halfway := p.UnderWay || p.Workers.Trail && !p.Recorded.Retargeted
	// A new target has yet to be tried by the earlier waves, even if it came in the middle of a step.
	return stage.PrecedesStep(request.Hook) && (!halfway || p.Recorded.Untried())
}

// RemovedPolicies keeps a queue waiting while its FleetPolicy may be about to return.
func RemovedPolicies(o *stored.Objects, p *progress.Progress, request v1alpha1.HookRequest) (reports []check.Report) {
	for _, removed := range o.Removed(stored.KindFleetPolicy) {
		// One with a floor holds every gate.
		if waitsForTurn(p, request) && !removed.Binding {
			reports = append(reports, check.Report{Check: v1alpha1.CheckFleet, Findings: []check.Finding{verdict.RecentlyRemoved(text.Ref(removed.Kind, "", removed.Name))}})
		}
	}
	return reports
}

// AddonSlot returns the slot that the deferred changes to addons need between upgrades, or nil.
func AddonSlot(o *stored.Objects, p *progress.Progress, statuses []v1alpha1.AddonStatus) *v1alpha1.Slot {
	if len(o.Fleets) == 0 || p.Upgrading() && !p.Unmoved || o.Deleting() || p.Rolling {
		return nil
	}
	slot, anyDeferred := slotFor(o.Cluster), false
	for _, status := range statuses {
		addon := o.Addon(status.Name)
		if addon == nil {
			continue
		}
		deferred := AwaitsTurn(status) && (!p.Upgrading() || status.Waiting != nil)
		anyDeferred = anyDeferred || deferred
		// A change that has begun stays in the slot when another joins it.
		if deferred || HasTurn(o, addon) {
			slot.Addons = append(slot.Addons, v1alpha1.SlotAddon{Name: status.Name, Kind: status.Kind, Edition: o.Edition(addon), Version: status.WantedVersion})
		}
	}
	if !anyDeferred {
		return nil
	}
	return slot
}

// AwaitsTurn reports whether a change to an addon is deferred, and not for want of permission.
func AwaitsTurn(status v1alpha1.AddonStatus) bool {
	return status.Reason == v1alpha1.ReasonChangeDeferred && (status.Waiting == nil || len(status.Waiting.Checks) == 0)
}

func slotFor(cluster *clusterv1.Cluster) *v1alpha1.Slot {
	return &v1alpha1.Slot{Namespace: cluster.Namespace, Name: cluster.Name, UID: cluster.UID}
}

// Keeps reports whether the Cluster still has a use for a slot, given its new status. A change that fails keeps
// its slot, so that no more Clusters than the limit can be broken by it.
func Keeps(o *stored.Objects, p *progress.Progress, slot *v1alpha1.Slot, status *v1alpha1.ClusterGateStatus) bool {
	if slot.Reserved && !kubeversion.Same(slot.Version, o.Target()) && o.At.Sub(slot.Since.Time) < reservationLasts {
		return true
	}
	if p.Upgrading() && slot.Version != "" {
		return !verdict.AwaitsPermission(status) || p.UnderWay || slices.ContainsFunc(status.Addons, func(a v1alpha1.AddonStatus) bool {
			// A halt or the end of a window may have come after its stage broke this one.
			return kubeversion.Compare(a.Follows.ToVersion, p.Running) > 0 && !stage.Settled(a.State) && a.State != v1alpha1.AddonPending
		})
	}
	return slices.ContainsFunc(status.Addons, func(recorded v1alpha1.AddonStatus) bool {
		i := slices.IndexFunc(slot.Addons, func(change v1alpha1.SlotAddon) bool { return change.Name == recorded.Name })
		switch {
		case i < 0:
			return false
		case recorded.Waiting != nil && len(recorded.Waiting.Checks) > 0:
			return false
		case p.Upgrading() && recorded.Waiting == nil || recorded.Reason != v1alpha1.ReasonChangeDeferred:
			return !stage.Settled(recorded.State)
		default:
			// The edit has its turn, and has yet to begin. A newer edit must go to the earlier waves first, and they need the slot.
			addon := o.Addon(recorded.Name)
			return addon != nil && o.Edition(addon) == slot.Addons[i].Edition
		}
	})
}

// ReservationEnds is how soon a slot that was reserved for a version which the Cluster does not have is to be freed, or zero.
func ReservationEnds(o *stored.Objects) time.Duration {
	for _, policy := range o.Fleets {
		if slot := SlotOf(policy, o.Cluster.UID); slot != nil && slot.Reserved && !kubeversion.Same(slot.Version, o.Target()) {
			return requeue.Expiry(slot.Since.Time, reservationLasts, o.At)
		}
	}
	return 0
}

// HasTurn reports whether every FleetPolicy that counts has given the Cluster a slot for the addon as it now is.
func HasTurn(o *stored.Objects, addon *v1alpha1.HelmAddon) bool {
	for _, policy := range EditPolicies(o, addon) {
		if !HasSlotFor(o, policy, addon) {
			return false
		}
	}
	return len(o.Removed(stored.KindFleetPolicy)) == 0 || !holdsEdit(o, addon, "")
}

// HasSlotFor reports whether one policy has.
func HasSlotFor(o *stored.Objects, policy *v1alpha1.FleetPolicy, addon *v1alpha1.HelmAddon) bool {
	slot := SlotOf(policy, o.Cluster.UID)
	return slot != nil && slices.ContainsFunc(slot.Addons, func(change v1alpha1.SlotAddon) bool {
		return change.Name == addon.Name && change.Edition == o.Edition(addon)
	})
}
