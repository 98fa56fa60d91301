package controller

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/custom"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/action"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/fleet"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/permission"
	"github.com/lockkeeper-capi/lockkeeper/internal/inventory"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// +kubebuilder:rbac:groups=lockkeeper.cluster.x-k8s.io,resources=upgradepolicies/status,verbs=update

// policyReconciler says on each policy whether it is valid, and frees the slots of Clusters that have gone.
type policyReconciler struct {
	client     client.Client
	live       client.Reader
	validators []func(v1alpha1.UpgradePolicySpec) error
}

// SetupPolicies adds the controllers of UpgradePolicy's and FleetPolicy's status. Each validator covers a check's own settings.
func SetupPolicies(mgr ctrl.Manager, validators ...func(v1alpha1.UpgradePolicySpec) error) error {
	r := &policyReconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), validators: append(validators, permission.Validate, action.Validate)}
	leaving := onUpdate(func(before, after *clusterv1.Cluster) bool {
		return after.DeletionTimestamp != nil || before.UID != after.UID || !maps.Equal(before.Labels, after.Labels)
	})
	return errors.Join(
		ctrl.NewControllerManagedBy(mgr).For(&v1alpha1.UpgradePolicy{}).
			Watches(&v1alpha1.ClusterGate{}, handler.EnqueueRequestsFromMapFunc(policyOfGate), builder.WithPredicates(onUpdate(snapshotsChanged))).
			Complete(reconcile.AsReconciler(r.client, upgradePolicies{r})),
		ctrl.NewControllerManagedBy(mgr).For(&v1alpha1.FleetPolicy{}).
			Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(r.fleetsHeldBy), builder.WithPredicates(leaving)).
			Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(r.fleetsHeldBy), builder.WithPredicates(predicate.LabelChangedPredicate{})).
			Complete(reconcile.AsReconciler(r.client, fleetPolicies{r})),
	)
}

type upgradePolicies struct{ *policyReconciler }

func (r upgradePolicies) Reconcile(ctx context.Context, policy *v1alpha1.UpgradePolicy) (ctrl.Result, error) {
	var errs []error
	for _, validate := range r.validators {
		errs = append(errs, validate(policy.Spec))
	}
	noted, err := r.noteSnapshots(ctx, policy)
	if err != nil {
		return ctrl.Result{}, err
	}
	if !meta.SetStatusCondition(&policy.Status.Conditions, validity(policy.Generation, errors.Join(errs...))) && !noted {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, ignoreOutdated(r.client.Status().Update(ctx, policy))
}

type fleetPolicies struct{ *policyReconciler }

func (r fleetPolicies) Reconcile(ctx context.Context, policy *v1alpha1.FleetPolicy) (ctrl.Result, error) {
	before := policy.Status.DeepCopy()
	meta.SetStatusCondition(&policy.Status.Conditions, validity(policy.Generation, validateFleet(policy.Spec)))
	var errs []error
	policy.Status.Slots = slices.DeleteFunc(policy.Status.Slots, func(slot v1alpha1.Slot) bool {
		// The cache may lack the Cluster because it is another manager's, so only the API server can say that it has gone.
		if gone, _ := r.vacated(ctx, r.client, policy, slot); !gone {
			return false
		}
		gone, err := r.vacated(ctx, r.live, policy, slot)
		errs = append(errs, err)
		if !gone || err != nil {
			return false
		}
		ctrl.LoggerFrom(ctx).Info("Releasing the slot of a Cluster that has left the fleet", "Cluster", slot.Namespace+"/"+slot.Name)
		return true
	})
	if !equality.Semantic.DeepEqual(before, &policy.Status) {
		errs = append(errs, ignoreOutdated(r.client.Status().Update(ctx, policy)))
	}
	return ctrl.Result{}, errors.Join(errs...)
}

func validateFleet(spec v1alpha1.FleetPolicySpec) error {
	return errors.Join(fleet.Validate(spec), permission.ValidateFloor(spec.Require), custom.ValidateFloor(spec.Require), action.ValidateFloor(spec.Require))
}

func (r fleetPolicies) vacated(ctx context.Context, from client.Reader, policy *v1alpha1.FleetPolicy, slot v1alpha1.Slot) (bool, error) {
	var cluster clusterv1.Cluster
	if err := from.Get(ctx, client.ObjectKey{Namespace: slot.Namespace, Name: slot.Name}, &cluster); err != nil {
		return true, client.IgnoreNotFound(err)
	}
	namespace, err := inventory.NamespaceLabels(ctx, r.client, slot.Namespace)
	return cluster.UID != slot.UID || cluster.DeletionTimestamp != nil || !stored.InFleet(&policy.Spec, stored.FleetLabels(policy, &cluster), namespace), err
}

// fleetsHeldBy takes a Cluster or a Namespace.
func (r *policyReconciler) fleetsHeldBy(ctx context.Context, object client.Object) []ctrl.Request {
	var list v1alpha1.FleetPolicyList
	if err := r.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list FleetPolicies")
	}
	var requests []ctrl.Request
	for i := range list.Items {
		if slices.ContainsFunc(list.Items[i].Status.Slots, func(slot v1alpha1.Slot) bool {
			return slot.UID == object.GetUID() || object.GetNamespace() == "" && slot.Namespace == object.GetName()
		}) {
			requests = append(requests, requestFor("", list.Items[i].Name))
		}
	}
	return requests
}

func validity(generation int64, invalid error) metav1.Condition {
	c := metav1.Condition{Type: v1alpha1.ReadyCondition, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonReady, ObservedGeneration: generation}
	if invalid != nil {
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, v1alpha1.ReasonInvalidSpec, text.Line(invalid.Error(), maxNote)
	}
	return c
}
