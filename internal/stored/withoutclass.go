package stored

import (
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

const (
	defaultMaxReadinessAge = 10 * time.Minute
	leastMaxReadinessAge   = time.Minute
)

// HasClass is Topology.IsDefined, which allocates, for the path that every hook call takes.
func HasClass(cluster *clusterv1.Cluster) bool {
	return cluster.Spec.Topology.ClassRef.Name != "" || cluster.Spec.Topology.IsDefined()
}

// GatedWithoutClass reports whether the Cluster has no ClusterClass, and a rule gates its upgrades all the same.
// That goes on while the rule may be about to return.
func (o *Objects) GatedWithoutClass() bool {
	if HasClass(o.Cluster) || !o.Cluster.Spec.ControlPlaneRef.IsDefined() {
		return false
	}
	asked := o.Policy.Spec.WithoutClass != nil || slices.ContainsFunc(o.Fleets, func(policy *v1alpha1.FleetPolicy) bool {
		return policy.Spec.Require != nil && policy.Spec.Require.WithoutClass != nil
	})
	return asked || o.Gate.Status.GatedWithoutClass && o.RulesInDoubt()
}

// RulesInDoubt reports whether a rule that applied a moment ago, or that cannot be evaluated, may still be meant.
func (o *Objects) RulesInDoubt() bool {
	return o.PolicyInDoubt() || o.FloorRemoved()
}

// MaxReadinessAge is the shortest that a rule allows. It is zero unless the Cluster is gated without a ClusterClass.
func (o *Objects) MaxReadinessAge() time.Duration {
	if !o.GatedWithoutClass() {
		return 0
	}
	var ages []time.Duration
	for _, rule := range o.Rules() {
		if own := rule.Spec.WithoutClass; own != nil {
			ages = append(ages, max(own.MaxReadinessAge.Or(defaultMaxReadinessAge), leastMaxReadinessAge))
		}
	}
	if len(ages) == 0 {
		return defaultMaxReadinessAge
	}
	return slices.Min(ages)
}

// ReadinessInputs is a digest of the policies and addons that a standing readiness was worked out for.
func (o *Objects) ReadinessInputs() string {
	return o.Policies() + o.AddonInputs()
}

// RecordedTarget is a Cluster's target, for a reader that has only its ClusterGate beside it.
func RecordedTarget(cluster *clusterv1.Cluster, gate *v1alpha1.ClusterGate) string {
	status := &gate.Status
	switch {
	case !status.GatedWithoutClass:
		return cluster.Spec.Topology.Version
	case len(status.History) > 0 && status.History[0].Result == v1alpha1.RunInProgress:
		return status.History[0].ToVersion
	default:
		return status.Version
	}
}
