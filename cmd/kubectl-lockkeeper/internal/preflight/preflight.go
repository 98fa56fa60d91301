// Package preflight asks Lockkeeper's controller for dry runs of upgrades.
package preflight

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/snapshot"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// The results that do not come from the controller.
const (
	// upToDate and underWay are no failures, so that a fleet can be checked again midway through its rollout.
	upToDate v1alpha1.PreflightResult = "UpToDate"
	underWay v1alpha1.PreflightResult = "UnderWay"
	// Error means that there was no answer.
	Error v1alpha1.PreflightResult = "Error"
)

const concurrency = 8

// Request is the upgrade to try.
type Request struct {
	// Version may be empty with a Preview.
	Version string
	Preview *Preview
	Diff    bool
	// Timeout bounds the wait for each Cluster.
	Timeout time.Duration
}

// Report is the output of check.
type Report struct {
	Items []Outcome `json:"items"`
	// NotTried names the objects of the files that played no part, and Refused those that could not be applied.
	NotTried []string `json:"notTried,omitempty"`
	Refused  []string `json:"refused,omitempty"`
}

// Outcome is the dry run of one Cluster.
type Outcome struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	ToVersion string `json:"toVersion"`
	v1alpha1.UpgradePreflightStatus
}

// Has reports whether any Cluster has one of the results.
func (r Report) Has(results ...v1alpha1.PreflightResult) bool {
	return slices.ContainsFunc(r.Items, func(o Outcome) bool { return slices.Contains(results, o.Result) })
}

// Passes reports whether nothing would be refused or held. With faultsOnly, a wait for an approval, a window or a fleet passes too.
func (r Report) Passes(faultsOnly bool) bool {
	fails := func(c v1alpha1.CheckStatus) bool { return !faultsOnly || !stored.AwaitsDecision(c) }
	held := func(o Outcome) bool { return slices.ContainsFunc(o.holds(), fails) }
	return len(r.Refused) == 0 && !r.Has(v1alpha1.PreflightInvalid) && !slices.ContainsFunc(r.Items, held)
}

// Run tries every Cluster. One that fails does not stop the others.
func Run(ctx context.Context, c client.Client, clusters []*snapshot.Cluster, request Request) Report {
	report, a := Report{Items: []Outcome{}}, &asker{client: c, request: request}
	if p := request.Preview; p != nil {
		// Without an object that is refused, the others would be tried in a state that nobody means.
		if report.NotTried, report.Refused = p.NotTried, p.Refused; len(p.Refused) > 0 {
			return report
		}
	}
	report.Items = make([]Outcome, len(clusters))
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i, cluster := range clusters {
		group.Go(func() error {
			status, err := a.ask(ctx, cluster)
			if err != nil {
				status = v1alpha1.UpgradePreflightStatus{Result: Error, Message: err.Error()}
			}
			to := cmp.Or(request.Version, status.FromVersion)
			if len(status.Steps) > 0 {
				to = status.Steps[len(status.Steps)-1].Version
			}
			report.Items[i] = Outcome{Namespace: cluster.Namespace, Name: cluster.Name, ToVersion: to, UpgradePreflightStatus: status}
			return nil
		})
	}
	_ = group.Wait() // Errors are in the report.
	return report
}

// arrived returns the result for a Cluster that has reached the version or begun its last step, and so needs no dry run.
func arrived(cluster *snapshot.Cluster, version string) (v1alpha1.UpgradePreflightStatus, bool) {
	status := v1alpha1.UpgradePreflightStatus{FromVersion: cluster.Target()}
	switch machines := heldMachines(cluster); {
	case !kubeversion.Same(cluster.Target(), version):
	case !cluster.Upgrading():
		status.Result = upToDate
	case !cluster.LastStepBegun():
	case len(cluster.Holds()) > 0:
		status.Result, status.Checks = v1alpha1.PreflightWouldHold, cluster.Gate.Status.Checks
		status.Message = "Its last step has begun, and it is held now"
	case len(machines) > 0:
		status.Result, status.Checks = v1alpha1.PreflightWouldHold, machines
		status.Message = "Its last step has begun, and a Machine is held now"
	default:
		status.Result = underWay
	}
	return status, status.Result != ""
}

// heldMachines returns the holds between two hooks, as findings.
func heldMachines(cluster *snapshot.Cluster) (held []v1alpha1.CheckStatus) {
	for _, hold := range cluster.MachineHolds() {
		if c := hold.Condition; c != nil && c.Status != metav1.ConditionTrue && !hold.Queued() {
			held = append(held, v1alpha1.CheckStatus{
				Name: hold.Check, Result: v1alpha1.ResultWaiting, Effect: v1alpha1.EffectHeld, Reason: c.Reason, Message: c.Message,
				Object: text.Ref("Machine", cluster.Namespace, hold.Machine), Since: hold.Since,
			})
		}
	}
	return held
}
