package departure

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/conditions"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/drainhook"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

// deadAfter tells a dead Node from one whose kubelet or network plugin is restarting.
const deadAfter = time.Minute

// Covered reports whether the rules want the hook on a Machine. A MachinePool's are replaced by its provider, which heeds none.
func Covered(machine *clusterv1.Machine, betweenMachines, withoutClass bool) bool {
	if util.IsControlPlaneMachine(machine) {
		return betweenMachines
	}
	return (betweenMachines || withoutClass) && metav1.HasLabel(machine.ObjectMeta, clusterv1.MachineDeploymentNameLabel)
}

// pastTheGate reports whether a Machine's Node is being drained or shut down.
func pastTheGate(machine *clusterv1.Machine) bool {
	return machine.DeletionTimestamp != nil && !stored.WaitsToDrain(machine) && machine.Status.NodeRef.IsDefined()
}

// ready goes by the Node alone once a Machine is being deleted, since Cluster API then never calls it Ready.
func ready(machine *clusterv1.Machine) bool {
	if machine.DeletionTimestamp != nil {
		return conditions.IsTrue(machine, clusterv1.MachineNodeReadyCondition)
	}
	return conditions.IsTrue(machine, clusterv1.MachineReadyCondition)
}

// dead is false if Cluster API has merely lost its connection to the cluster, which makes every Node's condition Unknown.
func dead(machine *clusterv1.Machine, now time.Time) bool {
	node := conditions.Get(machine, clusterv1.MachineNodeReadyCondition)
	seen := []string{clusterv1.MachineNodeNotReadyReason, clusterv1.MachineNodeReadyUnknownReason, clusterv1.MachineNodeDeletedReason}
	return node != nil && slices.Contains(seen, node.Reason) && now.Sub(node.LastTransitionTime.Time) >= deadAfter
}

// remediated reports whether a person or a MachineHealthCheck has asked for the Machine to be replaced.
func remediated(machine *clusterv1.Machine) bool {
	return metav1.HasAnnotation(machine.ObjectMeta, clusterv1.RemediateMachineAnnotation) || conditions.IsFalse(machine, clusterv1.MachineOwnerRemediatedCondition)
}

// heldInRollout reports whether the gate has held a Machine as outdated. Taking the rollout back makes it up to date
// again, yet its deletion stands, and all that wait would be drained at once.
func heldInRollout(machine *clusterv1.Machine) bool {
	if metav1.HasAnnotation(machine.ObjectMeta, v1alpha1.HeldInRolloutAnnotation) {
		return true
	}
	// An earlier release of Lockkeeper left only this.
	c := conditions.Get(machine, v1alpha1.SafeToDrainCondition)
	unjudged := []string{v1alpha1.ReasonObservationFailed, v1alpha1.ReasonOutOfScope}
	return c != nil && c.Status != metav1.ConditionTrue && !slices.Contains(unjudged, c.Reason)
}

// Leaving returns the Cluster's MachineLeaving condition, if that has to change. releasing are the Machines that are about to be let go.
func Leaving(o *stored.Objects, releasing ...*clusterv1.Machine) *metav1.Condition {
	next := &metav1.Condition{Type: v1alpha1.MachineLeavingCondition, Status: metav1.ConditionFalse}
	last := conditions.Get(o.Cluster, v1alpha1.MachineLeavingCondition)
	leaves := slices.ContainsFunc(o.Machines, func(m clusterv1.Machine) bool { return pastTheGate(&m) }) ||
		slices.ContainsFunc(releasing, func(m *clusterv1.Machine) bool { return m.Status.NodeRef.IsDefined() })
	switch {
	case last != nil && leaves == (last.Status == metav1.ConditionTrue):
		return nil
	case leaves:
		next.Status, next.Reason = metav1.ConditionTrue, v1alpha1.ReasonMachineLeaving
	// The condition is written before the first hook. Hooks without it show that it was lost, perhaps with a departure.
	case last != nil || drainhook.Machines().OnAny(o.Machines):
		next.Reason = v1alpha1.ReasonMachineLeft
	default:
		next.Reason = v1alpha1.ReasonNoDeparture
	}
	return next
}

// EvidenceFrom is the time from which an observation counts: after the last departure, and after the last replacement became Ready.
func EvidenceFrom(o *stored.Objects, now time.Time) time.Time {
	from := stored.LastDeparture(o.Cluster)
	for i := range o.Machines {
		c := conditions.Get(&o.Machines[i], clusterv1.MachineReadyCondition)
		// Cluster API's clock wrote it, in whole seconds. One that is far ahead must not hold for as long.
		if c != nil && c.Status == metav1.ConditionTrue && !c.LastTransitionTime.After(now) && c.LastTransitionTime.Add(time.Second).After(from) {
			from = c.LastTransitionTime.Add(time.Second)
		}
	}
	return from
}
