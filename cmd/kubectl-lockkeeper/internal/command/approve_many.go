package command

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/snapshot"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/status"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/terminal"
)

// decideForSelection makes a GateApproval for each selected Cluster that the decision can apply to. It goes on past one
// that fails, and says so.
func (a *app) decideForSelection(cmd *cobra.Command, d *decision) error {
	c, q, err := a.connectTo(&d.selection, nil)
	if err != nil {
		return err
	}
	clusters, err := snapshot.Read(cmd.Context(), c, q)
	if err != nil {
		return err
	}
	if len(clusters) == 0 {
		return errors.New(noClusters(q))
	}
	list := &v1alpha1.GateApprovalList{TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "GateApprovalList"}, Items: []v1alpha1.GateApproval{}}
	var described []func(*terminal.Printer)
	var errs []error
	for _, cluster := range clusters {
		approval, err := d.approval(cluster, cmd.Name())
		if err != nil {
			a.warn(cluster.Namespace + "/" + cluster.Name + " is left out: " + err.Error())
			continue
		}
		outcome, err := createDecision(cmd.Context(), c, approval, d.dryRun)
		if errs = append(errs, err); err == nil {
			list.Items = append(list.Items, *approval)
			described = append(described, func(p *terminal.Printer) { describeApproval(p, approval, cluster, outcome) })
		}
	}
	if len(errs) == 0 {
		return errors.New("the decision applies to none of the selected Clusters")
	}
	return errors.Join(append(errs, a.print(list, func(p *terminal.Printer) {
		for _, describe := range described {
			describe(p)
		}
	}))...)
}

// approveFleetUpgrade makes one FleetApproval for the Clusters that a FleetUpgrade has now.
func (a *app) approveFleetUpgrade(cmd *cobra.Command, d *decision, name string) error {
	if d.addon != "" {
		return errors.New("--addon cannot go with a FleetUpgrade: select the Clusters with -l or -A")
	}
	if d.selector != "" {
		return errors.New("--selector cannot go with a FleetUpgrade, which is approved as a whole: leave one of them out")
	}
	c, _, err := a.connect()
	if err != nil {
		return err
	}
	upgrade, err := readFleetUpgrade(cmd.Context(), c, name)
	if err != nil {
		return err
	}
	if d.version != "" && "v"+strings.TrimPrefix(d.version, "v") != upgrade.Spec.Version {
		return fmt.Errorf("--version: FleetUpgrade %s goes to %s, not %s", name, upgrade.Spec.Version, d.version)
	}
	if len(upgrade.Status.Clusters) == 0 {
		return fmt.Errorf("FleetUpgrade %s lists no Cluster yet: see kubectl lockkeeper status fleetupgrade/%[1]s", name)
	}
	approval := &v1alpha1.FleetApproval{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.FleetApprovalKind},
		ObjectMeta: metav1.ObjectMeta{Name: decisionName(name, "approve")},
		Spec:       v1alpha1.FleetApprovalSpec{Version: upgrade.Spec.Version, Approve: unique[v1alpha1.Hook](d.stages), ExpiresAt: d.expiry(), Reason: d.reason},
	}
	if len(d.stages) == 0 {
		approval.Spec.Approve = []v1alpha1.Hook{v1alpha1.BeforeClusterUpgrade, v1alpha1.BeforeControlPlaneUpgrade}
	}
	for _, cluster := range upgrade.Status.Clusters {
		approval.Spec.Clusters = append(approval.Spec.Clusters, cluster.Namespace+"/"+cluster.Name)
	}
	outcome, err := createDecision(cmd.Context(), c, approval, d.dryRun)
	if err != nil {
		return err
	}
	return a.print(approval, func(p *terminal.Printer) {
		p.Printf(terminal.Plain, "FleetApproval %s %s. It %s, on the %s that FleetUpgrade %s has now.", approval.Name, outcome,
			status.Decision(approval.For("").Spec), terminal.Count(len(approval.Spec.Clusters), "Cluster"), name)
	})
}
