package controller

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/external"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/lockkeeper-capi/lockkeeper/gating/internal/provider"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

// controlPlaneWatcher watches a provider's kind from the first time that a Cluster uses it.
func controlPlaneWatcher(mgr ctrl.Manager, controlPlanes cache.Cache, gates controller.Controller) func(context.Context, *stored.ControlPlane) error {
	tracker := &external.ObjectTracker{Controller: gates, Cache: controlPlanes, Scheme: mgr.GetScheme(), PredicateLogger: new(mgr.GetLogger())}
	return func(ctx context.Context, controlPlane *stored.ControlPlane) error {
		toOwner := handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), &clusterv1.Cluster{})
		return tracker.Watch(ctrl.LoggerFrom(ctx), controlPlane.Object, toOwner, onUpdate(controlPlaneChanged))
	}
}

// controlPlaneChanged reports whether a control plane's spec, versions or health have changed. A verdict then follows at
// once, in either direction. A migration that is asked of a TenantControlPlane shows on its owner only as a loss of readiness.
func controlPlaneChanged(before, after *unstructured.Unstructured) bool {
	a, errA := signalsOf(before)
	b, errB := signalsOf(after)
	return errA != nil || errB != nil || !equality.Semantic.DeepEqual(a, b)
}

// signalsOf leaves out the conditions' words and times, which some providers keep rewriting.
func signalsOf(object *unstructured.Unstructured) (provider.Status, error) {
	controlPlane, err := stored.DecodeControlPlane(object)
	if err != nil {
		return provider.Status{}, err
	}
	status, err := provider.DecodeStatus(controlPlane)
	for i, c := range status.Conditions {
		status.Conditions[i] = metav1.Condition{Type: c.Type, Status: c.Status}
	}
	return status, err
}
