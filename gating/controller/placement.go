package controller

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/inventory"
)

// placement is an addon on one Cluster. status is nil until the Cluster's gate has reported on it.
type placement struct {
	// name tells the Cluster from the addon's others.
	name     string
	cluster  *clusterv1.Cluster
	selected bool
	status   *v1alpha1.AddonStatus
	// shadowedBy is the kind of the addon that has its name there instead, if one has.
	shadowedBy string
}

func (r *addonReconciler) placements(ctx context.Context, object client.Object) ([]placement, error) {
	if fleet, ok := object.(*v1alpha1.FleetAddon); ok {
		return r.fleetPlacements(ctx, fleet)
	}
	var all []placement
	addon := asAddon(object)
	clusters, err := indexOfAddons.clustersOf(ctx, r.client, object.GetNamespace(), addon)
	for i := range clusters {
		cluster := &clusters[i]
		// A Cluster of another manager counts once that one has reported on it.
		if p := place(addon, cluster, cachedGate(ctx, r.client, client.ObjectKeyFromObject(cluster))); p.status != nil || p.selected && r.scope.Contains(cluster) {
			all = append(all, p)
		}
	}
	return all, err
}

// fleetPlacements goes by the ClusterGates, and not by this manager's scope, so that every shard comes to the same status.
func (r *addonReconciler) fleetPlacements(ctx context.Context, fleet *v1alpha1.FleetAddon) (all []placement, _ error) {
	var clusters clusterv1.ClusterList
	var gates v1alpha1.ClusterGateList
	if err := (everywhere{r.client, r.live, r.scope.Namespace}).list(ctx, &clusters, &gates); err != nil {
		return nil, err
	}
	records := make(map[client.ObjectKey]*v1alpha1.ClusterGate, len(gates.Items))
	for i := range gates.Items {
		records[client.ObjectKeyFromObject(&gates.Items[i])] = &gates.Items[i]
	}
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		key := client.ObjectKeyFromObject(cluster)
		addon, err := inventory.FleetAddonIn(ctx, r.client, fleet, cluster.Namespace)
		if err != nil {
			return nil, err
		}
		if p := place(addon, cluster, records[key]); p.status != nil || p.selected && records[key] != nil {
			p.name = key.String()
			all = append(all, p)
		}
	}
	return all, nil
}

func place(addon *v1alpha1.HelmAddon, cluster *clusterv1.Cluster, gate *v1alpha1.ClusterGate) placement {
	p := placement{name: cluster.Name, cluster: cluster, status: addonOn(gate, cluster, addon.Name)}
	p.selected, _ = addon.Spec.ClusterSelector.Matches(cluster.Labels)
	if p.status != nil && p.status.AddonKind() != addon.AddonKind() {
		p.status, p.shadowedBy = nil, p.status.AddonKind()
	}
	return p
}

// addonOn returns what a Cluster's gate, which may be nil, records under an addon's name, or nil.
func addonOn(gate *v1alpha1.ClusterGate, cluster *clusterv1.Cluster, addon string) *v1alpha1.AddonStatus {
	if gate == nil || !metav1.IsControlledBy(gate, cluster) {
		return nil
	}
	for i := range gate.Status.Addons {
		if gate.Status.Addons[i].Name == addon {
			return &gate.Status.Addons[i]
		}
	}
	return nil
}
