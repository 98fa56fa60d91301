// Package stored holds the objects of the management cluster that a decision about one Cluster rests on.
// Package inventory reads them. Nothing here does I/O.
package stored

import (
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// Objects are shared with the cache, and must not be changed.
type Objects struct {
	Cluster *clusterv1.Cluster
	// ControlPlane is nil if the Cluster has none.
	ControlPlane *ControlPlane
	// Unreadable is set if the Cluster has a control plane that could not be read. Nothing can then be said of its upgrade.
	Unreadable error
	// Machines are in the order of their names.
	Machines []clusterv1.Machine
	// MachinePools are those of the topology, in the order of their names.
	MachinePools []clusterv1.MachinePool
	// Gate is empty if there is no record, or only that of an earlier Cluster of the same name.
	Gate   v1alpha1.ClusterGate
	Policy Policy
	// Addons are the addons that select the Cluster and are not being deleted, by name. Those of other kinds stand as HelmAddons.
	Addons []*v1alpha1.HelmAddon
	// Bystanders are other addons that concern it, and whose name is not in Addons, by name: they do not select the Cluster, or are
	// being deleted. They are read because one that used to apply may have a release to uninstall.
	Bystanders []*v1alpha1.HelmAddon
	// Approvals are the GateApprovals that name the Cluster, by name, and then the FleetApprovals that list it.
	Approvals []v1alpha1.GateApproval
	// ValueRevisions has, by addon, the resource version of each of its ValueReferences.
	ValueRevisions map[string][]string
	// ChartRevisions are the resource versions of the addons' chart credentials and signing keys.
	ChartRevisions []string
	// Fleets are the FleetPolicies that select the Cluster, or whose selector is invalid, by name.
	Fleets []*v1alpha1.FleetPolicy
	// NamespaceLabels are those of the Cluster's namespace. They are read only if there is a FleetPolicy.
	NamespaceLabels map[string]string
	// Halts are those that stop the Cluster.
	Halts []Halt
	// At is when the objects were read. Decisions expire by it.
	At time.Time
	// OtherRevisions identify the content of the objects that a values template is given.
	OtherRevisions []string
	// Definitions are the CRDs of the addons and policies.
	Definitions Definitions

	// target, if set, takes the place of the version that the Cluster asks for.
	target string
}

// Target is the version that the Cluster asks for. Without a ClusterClass it is the control plane's, or empty if no rule gates that.
func (o *Objects) Target() string {
	switch {
	case o.target != "":
		return o.target
	case o.ControlPlane != nil && o.GatedWithoutClass():
		return o.ControlPlane.Version
	default:
		return o.Cluster.Spec.Topology.Version
	}
}

// Deleting reports whether the Cluster is being deleted.
func (o *Objects) Deleting() bool {
	return o.Cluster.DeletionTimestamp != nil
}

// ClusterRef names the Cluster in a message.
func (o *Objects) ClusterRef() string {
	return text.Ref("Cluster", o.Cluster.Namespace, o.Cluster.Name)
}

// Addon returns the addon of that name among Addons, or nil.
func (o *Objects) Addon(name string) *v1alpha1.HelmAddon {
	if i := slices.IndexFunc(o.Addons, func(a *v1alpha1.HelmAddon) bool { return a.Name == name }); i >= 0 {
		return o.Addons[i]
	}
	return nil
}

// RecordedAddon returns what the ClusterGate says of an addon. It is empty if that is nothing.
func (o *Objects) RecordedAddon(name string) v1alpha1.AddonStatus {
	for _, status := range o.Gate.Status.Addons {
		if status.Name == name {
			return status
		}
	}
	return v1alpha1.AddonStatus{}
}

// Selects reports whether an addon belongs in Addons. One whose selector has become invalid stays where it was,
// so that it is reported there rather than dropped.
func (o *Objects) Selects(addon *v1alpha1.HelmAddon) bool {
	selector, labels := addon.Spec.ClusterSelector, o.Cluster.Labels
	matches := SurelyMatches(selector, labels) || o.RecordedAddon(addon.Name).State != "" && MayMatch(selector, labels)
	return matches && addon.DeletionTimestamp == nil
}

// HeldOnRecord reports whether the last verdict holds a Cluster that is not being deleted. A hook call can then be
// answered without addons: a hold counts however outdated it is, and only a deletion asks about uninstalls.
func (o *Objects) HeldOnRecord() bool {
	verdict := o.Gate.Status.Verdict
	return verdict != nil && !verdict.Open && !o.Deleting()
}

// WithTarget returns the objects as they would be if the Cluster asked for another version.
func (o *Objects) WithTarget(version string) *Objects {
	copied := *o
	copied.Gate.Status.Verdict = nil
	if o.GatedWithoutClass() {
		copied.target = version
		return &copied
	}
	copied.Cluster = o.Cluster.DeepCopy()
	copied.Cluster.Spec.Topology.Version = version
	return &copied
}

// Paused reports whether Cluster API has been told to leave the Cluster alone.
func Paused(cluster *clusterv1.Cluster) bool {
	return annotations.IsPaused(cluster, cluster)
}

// Moved reports whether clusterctl is deleting the addon because it has copied it to another management cluster.
func Moved(addon *v1alpha1.HelmAddon) bool {
	_, moved := addon.Annotations["clusterctl.cluster.x-k8s.io/delete-for-move"]
	return moved
}
