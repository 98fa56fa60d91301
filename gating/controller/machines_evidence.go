package controller

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/departure"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/orders"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/progress"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/verdict"
	"github.com/lockkeeper-capi/lockkeeper/internal/inventory"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

const observationPoll = 50 * time.Millisecond

// addonObservation is what a reconcile of a ClusterGate saw of the addons. The status cannot say when that was, since
// it is not written while nothing changes.
type addonObservation struct {
	began, ended time.Time
	inputs       string
	statuses     []v1alpha1.AddonStatus
}

// counts reports whether the observation, which may be nil, is of the addons as they now are, and recent enough for a question put at a time.
func (seen *addonObservation) counts(o *stored.Objects, asked time.Time) bool {
	return seen != nil && seen.inputs == o.AddonInputs() && !seen.began.Before(departure.EvidenceFrom(o, asked)) && asked.Sub(seen.ended) <= maxHealthAge
}

// shareAddons hands the addons' statuses to the gate between Machines, if a Machine waits there.
func (e *evaluation) shareAddons(began time.Time) {
	var seen *addonObservation
	if e.objects.AnyMachineWaits() {
		seen = &addonObservation{began: began, ended: e.now(), inputs: e.objects.AddonInputs(), statuses: slices.Clone(e.addons)}
	}
	e.memory.update(client.ObjectKeyFromObject(e.objects.Cluster), func(entry *remembered) { entry.addons = seen })
}

// machineEvidence runs the custom checks of stage BetweenMachines, and reports on the addons. It never returns nil.
func (r *gateReconciler) machineEvidence(ctx context.Context, position *stored.Objects) []check.Report {
	key := client.ObjectKeyFromObject(position.Cluster)
	o, err := r.inventory.Read(ctx, key, inventory.Cached)
	if err != nil {
		return departure.Unobserved(position, err)
	}
	// The times that evidence has to follow are rounded up.
	select {
	case <-ctx.Done():
	case <-time.After(min(departure.EvidenceFrom(o, r.now()).Sub(r.now()), time.Second)):
	}
	asked := r.now()
	observed := func(context.Context) (bool, error) {
		return len(o.Addons) == 0 || r.memory.recall(key).addons.counts(o, asked), nil
	}
	// Only the gate controller may run the addon engine. It does so while the checks run here.
	if done, _ := observed(ctx); !done {
		r.wake(ctrl.Request{NamespacedName: key}, true)
	}

	request := v1alpha1.HookRequest{Hook: v1alpha1.BetweenMachines, TargetVersion: o.Target()}
	if o.ControlPlane != nil {
		request.ToVersion = o.ControlPlane.Version
	}
	e := r.newEvaluation(ctx, o, progress.Of(o), &request)
	subject := e.subject()
	subject.Request = request
	var reports []check.Report
	for _, c := range r.checks {
		if c.Name() == v1alpha1.CheckCustom {
			reports = append(reports, e.runCheck(ctx, c, subject))
		}
	}
	e.explainUnreachable(reports)
	// If the wait is in vain, the report says so.
	_ = wait.PollUntilContextTimeout(ctx, observationPoll, check.Timeout+e.workload.Allowance(), true, observed)
	return append(reports, addonEvidence(o, r.memory.recall(key).addons, asked))
}

func addonEvidence(o *stored.Objects, seen *addonObservation, asked time.Time) check.Report {
	statuses := o.Gate.Status.Addons
	if seen != nil {
		statuses = seen.statuses
	}
	// An old observation holds as long as it is the latest, and opens nothing.
	report := orders.Report(orders.All(o), statuses)
	if len(o.Addons) > 0 && !seen.counts(o, asked) {
		report.Findings = append(report.Findings, check.Finding{
			Result: v1alpha1.ResultWaiting, Reason: v1alpha1.ReasonAwaitingEvidence, Object: o.ClusterRef(),
			Message: "its addons are being observed again", Remedy: "If this lasts, read the ClusterGate's Ready condition and the manager's log",
		})
	}
	for _, removed := range o.RemovedAddons() {
		report.Findings = append(report.Findings, verdict.RecentlyRemoved(stored.AddonRef(removed.Kind, o.Cluster.Namespace, removed.Name)))
	}
	return report
}
