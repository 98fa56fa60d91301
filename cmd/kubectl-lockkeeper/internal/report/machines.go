package report

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/status"
)

// ReadMachineDecisions adds the GateApprovals for single Machines, of which a ClusterGate keeps no copy.
// If they may not be listed, the report says so.
func (r Report) ReadMachineDecisions(ctx context.Context, reader client.Reader) error {
	type listing struct {
		v1alpha1.GateApprovalList
		err error
	}
	namespaces := map[string]*listing{}
	for i := range r.Clusters {
		c := &r.Clusters[i]
		list := namespaces[c.Namespace]
		if list == nil {
			list = &listing{}
			list.err = reader.List(ctx, &list.GateApprovalList, client.InNamespace(c.Namespace))
			namespaces[c.Namespace] = list
		}
		switch {
		case apierrors.IsForbidden(list.err):
			c.Unchecked = append(c.Unchecked, "decisions about single Machines, as GateApprovals may not be listed")
		case list.err != nil:
			return list.err
		default:
			c.addMachineDecisions(list.Items)
		}
	}
	return nil
}

func (c *Cluster) addMachineDecisions(approvals []v1alpha1.GateApproval) {
	for _, a := range approvals {
		if a.Spec.Cluster == c.Name && a.Spec.Machine != "" && c.covers(a.CreationTimestamp.Time) {
			c.MachineDecisions = append(c.MachineDecisions, status.Approval{Name: a.Name, GateApprovalSpec: a.Spec, CreatedAt: &a.CreationTimestamp})
		}
	}
	slices.SortStableFunc(c.MachineDecisions, func(a, b status.Approval) int { return b.CreatedAt.Compare(a.CreatedAt.Time) })
}

// couldCount reports whether a decision about a Machine, which names no version, could have counted in a run.
// It can be made in advance, but a completed upgrade has replaced the Machines of earlier ones.
func couldCount(made time.Time, run v1alpha1.UpgradeRun, earlier []v1alpha1.UpgradeRun) bool {
	endedBefore := func(r v1alpha1.UpgradeRun) bool { return r.FinishedAt != nil && r.FinishedAt.Time.Before(made) }
	return !endedBefore(run) && !slices.ContainsFunc(earlier, func(r v1alpha1.UpgradeRun) bool { return r.Result == v1alpha1.RunCompleted && !endedBefore(r) })
}
