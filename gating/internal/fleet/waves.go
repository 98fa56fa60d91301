package fleet

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/verdict"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
	"github.com/lockkeeper-capi/lockkeeper/internal/stage"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// awaitWaves says which Cluster of an earlier wave keeps another from making the change that a slot is for.
func (f *Fleet) awaitWaves(policy *v1alpha1.FleetPolicy, cluster *clusterv1.Cluster, slot v1alpha1.Slot) (finding check.Finding, waits bool) {
	own := f.waveOf(policy, cluster)
	earlier := f.members[:sort.Search(len(f.members), func(i int) bool { return f.members[i].wave >= own })]
	override := "override the fleet check"
	if slot.Version == "" {
		override = "let the edit through with override --addon"
	}
	hold := func(m member, reason, what, remedy string) check.Finding {
		return check.Finding{
			Result: v1alpha1.ResultWaiting, Reason: reason, Object: text.Ref("FleetPolicy", "", policy.Name), Remedy: remedy,
			Message: fmt.Sprintf("Cluster %s/%s of wave %s %s", m.cluster.Namespace, m.cluster.Name, policy.Spec.Waves[m.wave].Name, what),
		}
	}
	for _, m := range earlier {
		if reason := failure(m.cluster, m.gate); reason != "" && m.cluster.UID != cluster.UID {
			return hold(m, v1alpha1.ReasonEarlierWaveFailing, "is failing ("+reason+")", "See to that Cluster, or take it out of the wave"), true
		}
	}
	for _, m := range earlier {
		if lacks := f.lacks(m, slot); lacks != "" && m.cluster.UID != cluster.UID {
			return hold(m, v1alpha1.ReasonWaitingForWave, "has yet to "+lacks, "Let that Cluster go first, or "+override), true
		}
	}
	for _, m := range earlier {
		soak := policy.Spec.Waves[m.wave].Soak
		if soak == "" || m.cluster.UID == cluster.UID {
			continue
		}
		since, concerned := m.changedAt(slot, f.now)
		if !concerned {
			continue
		}
		if !m.sound() {
			return hold(m, v1alpha1.ReasonWaveSoaking, "is paused, is not available, or has an addon that is not ready", "See to that Cluster, or "+override), true
		}
		// Times are recorded in whole seconds, and rounding must not shorten the wait.
		if end := later(since, m.recoveredAt()).Add(soak.Or(0) + time.Second); end.After(f.now) && end.After(finding.NotBefore) {
			finding, waits = hold(m, v1alpha1.ReasonWaveSoaking, fmt.Sprintf("has to stay healthy for %s", soak), "Wait, or "+override), true
			finding.NotBefore = end
		}
	}
	return finding, waits
}

// stoppedForWaves reports whether the Cluster's upgrade takes no step before the earlier waves have moved. slot may be nil.
func (m member) stoppedForWaves(policy *v1alpha1.FleetPolicy, slot *v1alpha1.Slot) bool {
	// An edit to an addon goes on meanwhile.
	if slot != nil && slot.Version == "" {
		return false
	}
	// While it waits for a window or an approval, the waves have yet to be asked.
	status, willAsk := &m.gate.Status, m.untried || policy.Spec.Require != nil && slot == nil
	if willAsk && verdict.AwaitsPermission(status) && stage.PrecedesStep(status.Verdict.Request.Hook) {
		return true
	}
	return slices.ContainsFunc(m.gate.Status.Checks, func(c v1alpha1.CheckStatus) bool {
		return verdict.Holds(c) && c.Reason == v1alpha1.ReasonWaitingForWave && c.Object == text.Ref("FleetPolicy", "", policy.Name)
	})
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// changedAt returns when a Cluster that has made a slot's change finished it. If the record is lost, that is when the record began.
func (m member) changedAt(slot v1alpha1.Slot, now time.Time) (at time.Time, concerned bool) {
	if slot.Version != "" && m.gated() {
		at, concerned = m.gate.CreationTimestamp.Time, true
		for _, run := range m.gate.Status.History {
			if run.Result == v1alpha1.RunCompleted && run.FinishedAt != nil && !kubeversion.ShortOf(run.ToVersion, slot.Version) {
				at = run.FinishedAt.Time
			}
		}
		if rollout := meta.FindStatusCondition(m.cluster.Status.Conditions, clusterv1.RollingOutCondition); rollout != nil && m.gate.Status.GatedWithoutClass {
			at = later(at, rollout.LastTransitionTime.Time)
		}
	}
	for _, addon := range m.gate.Status.Addons {
		if !slices.ContainsFunc(slot.Addons, func(change v1alpha1.SlotAddon) bool { return change.Name == addon.Name }) {
			continue
		}
		if concerned = true; addon.ReadySince == nil {
			return now, true
		}
		at = later(at, addon.ReadySince.Time)
	}
	return at, concerned
}

// sound is false of a paused Cluster, whose record stands still.
func (m member) sound() bool {
	return meta.IsStatusConditionTrue(m.cluster.Status.Conditions, clusterv1.ClusterAvailableCondition) && !stored.Paused(m.cluster) &&
		!slices.ContainsFunc(m.gate.Status.Addons, func(a v1alpha1.AddonStatus) bool { return !stage.Settled(a.State) })
}

// recoveredAt is when the Cluster last stopped failing or being paused. The workers' availability is left out, as scaling them interrupts it.
func (m member) recoveredAt() (at time.Time) {
	if recovered := m.gate.Status.RecoveredAt; recovered != nil {
		at = recovered.Time
	}
	for _, name := range []string{clusterv1.ClusterRemoteConnectionProbeCondition, clusterv1.ClusterControlPlaneAvailableCondition, clusterv1.PausedCondition} {
		if c := meta.FindStatusCondition(m.cluster.Status.Conditions, name); c != nil {
			at = later(at, c.LastTransitionTime.Time)
		}
	}
	return at
}

// failure returns the reason for which a Cluster stops later waves, or "".
func failure(cluster *clusterv1.Cluster, gate *v1alpha1.ClusterGate) string {
	if v := gate.Status.Verdict; v != nil && !v.Open && v.Result != v1alpha1.ResultWaiting {
		return v.Reason
	}
	for _, addon := range gate.Status.Addons {
		if addon.State == v1alpha1.AddonFailed || addon.State == v1alpha1.AddonStalled || addon.State == v1alpha1.AddonUnknown {
			return "addon " + addon.Name + ": " + addon.Reason
		}
	}
	// Between upgrades, the record of a Cluster without addons says nothing of its health.
	if ptr.Deref(cluster.Status.Initialization.ControlPlaneInitialized, false) &&
		meta.IsStatusConditionFalse(cluster.Status.Conditions, clusterv1.ClusterRemoteConnectionProbeCondition) {
		return v1alpha1.ReasonClusterUnreachable
	}
	return ""
}

// lacks says what a Cluster of an earlier wave must do before another may make the change that a slot is for.
func (f *Fleet) lacks(m member, slot v1alpha1.Slot) string {
	if slot.Version != "" && m.gated() && kubeversion.ShortOf(m.gate.Status.Version, slot.Version) {
		return "finish an upgrade to " + slot.Version
	}
	if slot.Version != "" && m.workersShortOf(slot.Version) {
		return "bring its workers to " + slot.Version
	}
	for _, change := range slot.Addons {
		i := slices.IndexFunc(m.gate.Status.Addons, func(a v1alpha1.AddonStatus) bool { return a.Name == change.Name })
		if change.Kind == v1alpha1.FleetAddonKind {
			// One definition has one edition in every namespace.
			took := i >= 0 && applied(m.gate.Status.Addons[i]) && m.gate.Status.Addons[i].Edition == change.Edition
			if !took && (f.Shared == nil || f.Shared(change.Name, m.cluster)) {
				return "take the change to addon " + change.Name
			}
			continue
		}
		if i < 0 && m.gate.Status.ObservedGeneration > 0 {
			continue
		}
		if i < 0 || !f.took(m, m.gate.Status.Addons[i], slot.Namespace, change) {
			return "take the change to addon " + change.Name
		}
	}
	return ""
}

func applied(status v1alpha1.AddonStatus) bool {
	return status.State == v1alpha1.AddonReady && status.Reason != v1alpha1.ReasonChangeDeferred
}

// took reports whether a Cluster has applied a change to an addon. In the same namespace it must have the same edition.
// Another namespace has a HelmAddon of its own, which must be applied as it now is, with a chart that is no older.
func (f *Fleet) took(m member, status v1alpha1.AddonStatus, namespace string, change v1alpha1.SlotAddon) bool {
	switch {
	case !applied(status):
		return false
	// An addon of another kind is no copy of this one, and an observed one has no version to compare.
	case status.Kind != change.Kind, status.Kind != "" && m.cluster.Namespace != namespace:
		return true
	case m.cluster.Namespace == namespace:
		return status.Edition == change.Edition
	}
	return status.ObservedGeneration == f.generations[types.NamespacedName{Namespace: m.cluster.Namespace, Name: change.Name}] &&
		kubeversion.Compare(status.RunningVersion, change.Version) >= 0
}
