// Package fleet decides whose turn it is under a FleetPolicy: its waves, its slots and the queue for them.
package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/progress"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
	"github.com/lockkeeper-capi/lockkeeper/internal/scope"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// Validate finds the mistakes in a FleetPolicy that its schema cannot.
func Validate(spec v1alpha1.FleetPolicySpec) error {
	var errs []error
	selector := func(field string, s v1alpha1.ClusterSelector) {
		if _, err := s.Matches(nil); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", field, err))
		}
	}
	selector("spec.clusterSelector", spec.ClusterSelector)
	selector("spec.namespaceSelector", spec.NamespaceSelector)
	for i, wave := range spec.Waves {
		selector(fmt.Sprintf("spec.waves[%d].clusterSelector", i), wave.ClusterSelector)
		selector(fmt.Sprintf("spec.waves[%d].namespaceSelector", i), wave.NamespaceSelector)
	}
	return errors.Join(errs...)
}

// Fleet is the Clusters of one FleetPolicy at a moment. It is not changed once made.
type Fleet struct {
	members []member
	line    []waiter
	// namespaces has each namespace's labels.
	namespaces map[string]map[string]string
	now        time.Time
	// generations has each HelmAddon's generation.
	generations map[types.NamespacedName]int64
	// Shared, if set, reports whether the FleetAddon of a name selects a Cluster, whose record may not show that yet.
	Shared func(addon string, cluster *clusterv1.Cluster) bool
}

type member struct {
	cluster *clusterv1.Cluster
	// gate is empty if the Cluster has no record.
	gate *v1alpha1.ClusterGate
	wave int
	// underWay is worked out once, as every waiting Cluster asks about every other.
	underWay bool
	// untried means that it has a new target, and has taken no step towards that.
	untried bool
	// since is when its upgrade was first seen.
	since time.Time
}

// gated reports whether the Cluster's upgrades pass a gate, without which they take no part in the waves.
func (m member) gated() bool {
	return m.cluster.Spec.Topology.IsDefined() || m.gate.Status.GatedWithoutClass
}

// workersShortOf is false of a Cluster with a ClusterClass. Only without one does an upgrade's record end before its workers have moved.
func (m member) workersShortOf(version string) bool {
	workers := m.cluster.Status.Workers
	return m.gate.Status.GatedWithoutClass && workers != nil &&
		slices.ContainsFunc(workers.Versions, func(v clusterv1.StatusVersion) bool { return kubeversion.Compare(v.Version, version) < 0 })
}

// Survey is all that there is in the management cluster at one moment.
type Survey struct {
	Clusters []clusterv1.Cluster
	Gates    []v1alpha1.ClusterGate
	Addons   []v1alpha1.HelmAddon
	// Namespaces has each namespace's labels.
	Namespaces map[string]map[string]string
	At         time.Time
}

// New picks a policy's Clusters out of all there are.
func New(policy *v1alpha1.FleetPolicy, own scope.Scope, all Survey) *Fleet {
	clusters, gates, addons := all.Clusters, all.Gates, all.Addons
	records := map[types.UID]*v1alpha1.ClusterGate{}
	for i := range gates {
		if owner := metav1.GetControllerOfNoCopy(&gates[i]); owner != nil {
			records[owner.UID] = &gates[i]
		}
	}
	f := &Fleet{namespaces: all.Namespaces, now: all.At, generations: map[types.NamespacedName]int64{}}
	for i := range addons {
		f.generations[types.NamespacedName{Namespace: addons[i].Namespace, Name: addons[i].Name}] = addons[i].Generation
	}
	noRecord := &v1alpha1.ClusterGate{}
	for i := range clusters {
		cluster := &clusters[i]
		selected, _ := policy.Spec.ClusterSelector.Matches(stored.FleetLabels(policy, cluster))
		if here, _ := policy.Spec.NamespaceSelector.Matches(f.namespaces[cluster.Namespace]); selected && here && cluster.DeletionTimestamp == nil {
			gate := cmp.Or(records[cluster.UID], noRecord)
			recorded := progress.RecordedOf(gate, stored.RecordedTarget(cluster, gate))
			m := member{cluster: cluster, gate: gate, wave: f.waveOf(policy, cluster), since: recorded.StartedAt, untried: recorded.Untried()}
			workersRoll := m.workersShortOf(gate.Status.Version) && meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.RollingOutCondition)
			m.underWay = progress.UnderWay(cluster, recorded) || workersRoll
			f.members = append(f.members, m)
		}
	}
	slices.SortFunc(f.members, func(a, b member) int {
		return cmp.Or(cmp.Compare(a.wave, b.wave), cmp.Compare(a.cluster.Namespace, b.cluster.Namespace), cmp.Compare(a.cluster.Name, b.cluster.Name))
	})
	f.line = lineUp(f.members, own)
	return f
}

func (f *Fleet) waveOf(policy *v1alpha1.FleetPolicy, cluster *clusterv1.Cluster) int {
	return stored.WaveOf(&policy.Spec, stored.FleetLabels(policy, cluster), f.namespaces[cluster.Namespace])
}

// Size is the number of Clusters.
func (f *Fleet) Size() int {
	return len(f.members)
}

// Admit says whether a Cluster may take a slot, given the slots in the policy's status. It may if the finding passes.
func (f *Fleet) Admit(policy *v1alpha1.FleetPolicy, cluster *clusterv1.Cluster, slot v1alpha1.Slot) check.Finding {
	hold := func(result v1alpha1.CheckResult, reason, message, remedy string) check.Finding {
		return check.Finding{Result: result, Reason: reason, Object: text.Ref("FleetPolicy", "", policy.Name), Message: message, Remedy: remedy}
	}
	if err := Validate(policy.Spec); err != nil {
		return hold(v1alpha1.ResultFailed, v1alpha1.ReasonInvalidSpec, err.Error(), "Correct that field")
	}

	if finding, waits := f.awaitWaves(policy, cluster, slot); waits {
		return finding
	}

	limit := policy.Spec.MaxConcurrent
	if limit == nil || SlotOf(policy, cluster.UID) != nil {
		return check.Passed(v1alpha1.ReasonSlotHeld, "it is this Cluster's turn under FleetPolicy "+policy.Name)
	}
	slotted, unslotted := f.busy(policy, cluster)
	free := int(*limit) - slotted - unslotted
	ahead, position := f.position(policy, cluster.UID)
	// Under a floor, or with a new target, even an upgrade that has begun needs a slot. Two without one must not wait for each other.
	if (policy.Spec.Require != nil || slot.Version != "") && slices.ContainsFunc(f.members, func(m member) bool { return m.underWay && m.cluster.UID == cluster.UID }) {
		free, ahead = int(*limit)-slotted, 0
	}
	const remedy = "Wait, or raise spec.maxConcurrent; its status lists the Clusters that are changing"
	switch {
	case ahead < free:
		return check.Passed(v1alpha1.ReasonSlotHeld, "it is this Cluster's turn under FleetPolicy "+policy.Name)
	case position < max(free, 0)+int(*limit):
		return hold(v1alpha1.ResultWaiting, v1alpha1.ReasonNextInLine, fmt.Sprintf("only %d may change at once, and this Cluster is among the next", *limit), remedy)
	default:
		return hold(v1alpha1.ResultWaiting, v1alpha1.ReasonQueued, fmt.Sprintf("only %d may change at once, and this Cluster is queued", *limit), remedy)
	}
}

// busy counts the other Clusters that are changing. One that is under way counts even without a slot, so the limit
// survives the loss of the policy's status. One that has stopped for this Cluster's wave does not, or neither would move.
func (f *Fleet) busy(policy *v1alpha1.FleetPolicy, self *clusterv1.Cluster) (slotted, unslotted int) {
	slotted, wave := len(policy.Status.Slots), f.waveOf(policy, self)
	for _, m := range f.members {
		if m.cluster.UID == self.UID || !m.underWay && m.wave <= wave {
			continue
		}
		slot := SlotOf(policy, m.cluster.UID)
		if slot == nil && !m.underWay {
			continue
		}
		switch stopped := m.wave > wave && m.stoppedForWaves(policy, slot); {
		case slot != nil && stopped:
			slotted--
		case slot == nil && !stopped:
			unslotted++
		}
	}
	return slotted, unslotted
}

// SlotOf returns the Cluster's slot, or nil.
func SlotOf(policy *v1alpha1.FleetPolicy, cluster types.UID) *v1alpha1.Slot {
	return stored.SlotOf(policy, cluster)
}
