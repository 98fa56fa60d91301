// Package report turns the record of Clusters into evidence for a change ticket.
package report

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/snapshot"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/status"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
)

// Report is the output of report.
type Report struct {
	GeneratedAt  metav1.Time     `json:"generatedAt"`
	FleetUpgrade *status.Rollout `json:"fleetUpgrade,omitempty"`
	Clusters     []Cluster       `json:"clusters"`
}

// Cluster is one Cluster's evidence. Its lists have the newest first.
type Cluster struct {
	Namespace    string                 `json:"namespace"`
	Name         string                 `json:"name"`
	UID          types.UID              `json:"uid"`
	Version      string                 `json:"version,omitempty"`
	Upgrades     []v1alpha1.UpgradeRun  `json:"upgrades"`
	AddonChanges []v1alpha1.AddonChange `json:"addonChanges"`
	// MachineDecisions are the GateApprovals for single Machines that still exist.
	MachineDecisions []status.Approval `json:"machineDecisions,omitempty"`
	// Unchecked says what the caller may not read.
	Unchecked []string `json:"unchecked,omitempty"`

	// covers reports whether a decision that was made at a time belongs in the report.
	covers func(made time.Time) bool
}

// OfCluster reports all that is on record or, given a version, only the upgrades to that.
func OfCluster(c *snapshot.Cluster, version string, now time.Time) Report {
	return Report{GeneratedAt: metav1.NewTime(now), Clusters: []Cluster{evidence(c, version)}}
}

// OfFleetUpgrade reports its Clusters' upgrades to its version, or to an earlier target that is given.
func OfFleetUpgrade(upgrade *v1alpha1.FleetUpgrade, all []*snapshot.Cluster, version string, now time.Time) Report {
	r := Report{GeneratedAt: metav1.NewTime(now), FleetUpgrade: new(status.RolloutOf(upgrade)), Clusters: []Cluster{}}
	for _, c := range all {
		if slices.ContainsFunc(upgrade.Status.Clusters, func(entry v1alpha1.FleetCluster) bool { return entry.UID == c.UID }) {
			r.Clusters = append(r.Clusters, evidence(c, cmp.Or(version, upgrade.Spec.Version)))
		}
	}
	return r
}

func evidence(c *snapshot.Cluster, version string) Cluster {
	e := Cluster{Namespace: c.Namespace, Name: c.Name, UID: c.UID, Version: c.Version(), Upgrades: []v1alpha1.UpgradeRun{}, AddonChanges: []v1alpha1.AddonChange{}}
	history := c.Gate.Status.History
	for _, run := range history {
		if version == "" || kubeversion.Same(run.ToVersion, version) {
			e.Upgrades = append(e.Upgrades, run)
		}
	}
	e.covers = func(made time.Time) bool {
		for i, run := range history {
			if kubeversion.Same(run.ToVersion, version) && couldCount(made, run, history[i+1:]) {
				return true
			}
		}
		return version == ""
	}
	if version == "" {
		e.AddonChanges = append(e.AddonChanges, c.Gate.Status.AddonHistory...)
	}
	return e
}
