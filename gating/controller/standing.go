package controller

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	ctrlevent "sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/finding"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/progress"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/verdict"
	"github.com/lockkeeper-capi/lockkeeper/internal/inventory"
	"github.com/lockkeeper-capi/lockkeeper/internal/requeue"
	"github.com/lockkeeper-capi/lockkeeper/internal/stage"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
	"github.com/lockkeeper-capi/lockkeeper/internal/upgradeplan"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusterclasses,verbs=list;watch

const standingAtOnce = 4

// standingReconciler tries each Cluster's next minor version as a dry run that nobody has asked for. It writes nothing.
type standingReconciler struct {
	*gateReconciler
	// ownChecks share no observation with the gates' checks, so that no gate opens on one of theirs.
	ownChecks []check.Check
	// settings are those of the addon engine.
	settings string
}

func setupStanding(mgr ctrl.Manager, gates *gateReconciler, options GateOptions) error {
	classEdited := handler.Funcs{UpdateFunc: func(ctx context.Context, e ctrlevent.UpdateEvent, _ queue) {
		ofClass := func(c *clusterv1.Cluster) bool { return c.GetClassKey() == client.ObjectKeyFromObject(e.ObjectNew) }
		for _, request := range gates.clustersWhere(ctx, metav1.NamespaceAll, ofClass) {
			gates.standing.changed(request.NamespacedName, gates.now())
		}
	}}
	return ctrl.NewControllerManagedBy(mgr).Named("readiness").
		WithOptions(controller.Options{MaxConcurrentReconciles: standingAtOnce}).
		WatchesRawSource(source.Func(gates.standing.start)).
		WatchesMetadata(&clusterv1.ClusterClass{}, classEdited, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(standingReconciler{gates, options.ReadinessChecks, options.Addons.Settings()})
}

func (r standingReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	trying, stop := context.WithTimeout(ctx, preflightTimeout)
	defer stop()
	kept, wait := r.standing.begin(req.NamespacedName, stop, r.now())
	if kept == nil {
		return ctrl.Result{RequeueAfter: wait}, nil
	}
	objects, err := r.inventory.Read(trying, req.NamespacedName, inventory.LivePosition)
	if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if stored.Paused(objects.Cluster) || !atRest(objects, progress.Of(objects)) {
		r.standing.end(req.NamespacedName, kept, r.now().Add(requeue.ReadinessSpread))
		return ctrl.Result{}, nil
	}
	err = r.try(trying, objects, kept)
	for _, c := range r.ownChecks {
		if forgetter, ok := c.(check.Forgetter); ok {
			forgetter.Forget(req.NamespacedName)
		}
	}
	// What an upgrade or a shutdown interrupted is not evidence.
	if errors.Is(trying.Err(), context.Canceled) {
		return ctrl.Result{}, nil
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	now := r.now()
	interval := r.standing.interval
	if maxAge := objects.MaxReadinessAge(); maxAge > 0 {
		interval = min(interval, maxAge/2)
	}
	r.standing.end(req.NamespacedName, kept, now.Add(requeue.Readiness(kept.answer.Findings, interval, now)))
	if !equality.Semantic.DeepEqual(kept.answer, objects.Gate.Status.NextMinor) {
		r.wake(req, false)
	}
	return ctrl.Result{}, nil
}

// try replaces the answer that is kept.
func (r standingReconciler) try(ctx context.Context, live *stored.Objects, kept *scheduled) error {
	way, refusal := upgradeplan.ToNextMinor(ctx, r.live, live)
	if errors.Is(refusal, upgradeplan.ErrClassUnread) {
		return refusal
	}
	began, objects := r.now(), asIfUpgrading(live, way.Target())
	request := stage.BeforeFirstStep(live.ControlPlane.Version, way.Target(), way.Steps, way.WorkerSteps)
	e := r.newEvaluation(ctx, objects, progress.Of(objects), &request)
	inputs := planInputs(live, request, r.settings)
	recalled := recallPlan(kept.answer, objects, inputs, began)
	e.checks, e.dryRun = r.ownChecks, &dryRun{unasked: true, plan: recalled}
	if kept.answer != nil {
		// With these on record a finding keeps its date, and its grace runs out.
		objects.Gate.Status.Verdict, objects.Gate.Status.Checks = &v1alpha1.Verdict{Request: request}, kept.answer.Findings
	}
	if refusal != nil {
		e.dryRun.notes = finding.Only(finding.Failed(v1alpha1.ReasonVersionNotOffered, live.ClusterRef(), refusal.Error(),
			"List a version of the next minor in the ClusterClass's spec.kubernetesVersions"))
	}
	e.rehearse(ctx)

	answer := &v1alpha1.NextMinor{
		FromVersion: request.FromVersion, Version: way.Target(),
		Findings: slices.DeleteFunc(e.findings(), func(c v1alpha1.CheckStatus) bool { return c.Result == v1alpha1.ResultPassed }),
	}
	switch {
	// A full list of findings may have lost some of the plan's warnings.
	case len(objects.Addons) == 0 || len(answer.Findings) == verdict.MaxFindings:
	case recalled != nil:
		answer.Plan = kept.answer.Plan
	default:
		answer.Plan = recordPlan(e.dryRun.plan, inputs, began)
	}
	// Only admission needs these, and they cost a write for each try.
	if live.GatedWithoutClass() {
		answer.TriedAt, answer.Inputs = new(metav1.NewTime(began).Rfc3339Copy()), live.ReadinessInputs()
	}
	kept.answer = answer
	return nil
}

// asIfUpgrading returns the objects as they would be on the way to a version.
func asIfUpgrading(live *stored.Objects, version string) *stored.Objects {
	if live.Cluster.Spec.Topology.IsDefined() {
		return live.WithTarget(version)
	}
	objects := *live
	if live.GatedWithoutClass() {
		objects = *live.WithTarget(version)
	}
	// Without a ClusterClass every addon follows the control plane.
	objects.Addons = nil
	for _, addon := range live.Addons {
		following := addon.DeepCopy()
		following.Spec.Stage = v1alpha1.AfterControlPlaneUpgrade
		objects.Addons = append(objects.Addons, following)
	}
	return &objects
}
