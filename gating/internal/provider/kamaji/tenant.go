package kamaji

import (
	"cmp"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/finding"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/provider"
	kamajiv1 "github.com/lockkeeper-capi/lockkeeper/internal/kamaji"
	"github.com/lockkeeper-capi/lockkeeper/internal/parallel"
)

// Tenant is what Kamaji runs for one KamajiControlPlane.
type Tenant struct {
	Ref, DeploymentRef string
	// Object and Deployment are nil if they do not exist.
	Object     *kamajiv1.Tenant
	Deployment *appsv1.Deployment
	// OwnerStore is the DataStore that the KamajiControlPlane names, if any.
	OwnerStore string
}

// observeTenant returns nil, and why, unless everything could be read.
func (p *Provider) observeTenant(ctx context.Context, subject *check.Subject) (*Tenant, []check.Finding) {
	owner, host, unobserved := p.locate(ctx, subject)
	if host == nil {
		return nil, unobserved
	}
	t := &Tenant{
		Ref:           check.Ref(kamajiv1.TenantKind.Kind, host.Tenant.Namespace, host.Tenant.Name),
		DeploymentRef: check.Ref("Deployment", host.Tenant.Namespace, host.Tenant.Name),
		OwnerStore:    owner.Spec.DataStoreName,
	}
	var tenantErr, deploymentErr error
	parallel.Do(
		func() { t.Object, tenantErr = host.ReadTenant(ctx) },
		func() { t.Deployment, deploymentErr = host.ReadDeployment(ctx) },
	)
	switch {
	case tenantErr != nil:
		return nil, finding.Only(check.Unobserved(t.Ref, tenantErr))
	case deploymentErr != nil:
		return nil, finding.Only(check.Unobserved(t.DeploymentRef, deploymentErr))
	}
	return t, nil
}

// Backend reduces the objects to what the control plane check judges. A migration is left to the datastore check
// unless that is off. A tenant that could not take a new version is left to it only if it is enforced.
func (t *Tenant) Backend(owner provider.Status, datastoreCheck v1alpha1.Mode) provider.Backend {
	var backend provider.Backend
	if t.Deployment != nil {
		backend.Replicas, backend.ReplicasOf, backend.Rollout = new(t.replicas()), t.DeploymentRef, t.stalledRollout()
	}
	if t.Object == nil {
		backend.Signals = []provider.Signal{{Text: t.Ref + " does not exist"}, t.deploymentSignal()}
		return backend
	}

	backend.Cause = judgeSleep(t.Object, owner.Ref)
	enforced := cmp.Or(datastoreCheck, v1alpha1.ModeEnforce) == v1alpha1.ModeEnforce
	migrating := datastoreCheck != v1alpha1.ModeOff && t.Object.Phase() == kamajiv1.PhaseMigrating
	switching := enforced && t.asksForAnotherStore()
	awaitsStore := migrating || switching
	backend.ExplainsConditions = enforced && t.refusesOwnerStore(owner)
	if awaitsStore || backend.ExplainsConditions {
		backend.Migrating = t.Ref
	}

	// During a migration or a rollout Kamaji says "not ready" of an API server that serves.
	if backend.ExplainsReadiness = migrating || t.countersExplainPhase(); !backend.ExplainsReadiness {
		backend.Signals = append(backend.Signals, t.phaseSignal())
	}
	backend.Signals = append(backend.Signals, t.deploymentSignal())
	backend.Stale = t.stale(awaitsStore)
	backend.Versions = []provider.Version{
		{Source: "the TenantControlPlane asks for", Version: t.Object.Spec.Kubernetes.Version},
		{Source: "the TenantControlPlane reports", Version: t.Object.Status.KubernetesResources.Version.Version},
	}
	if t.Object.Paused() {
		backend.Paused = &provider.Paused{
			Object: t.Ref, Remedy: "Remove annotation " + kamajiv1.PausedAnnotation + " from it, and from " + owner.Ref + " if it is there",
		}
	}
	return backend
}

// stalledRollout is nil until the Deployment has passed its progress deadline. Kamaji's own objects do not date a rollout.
func (t *Tenant) stalledRollout() *metav1.Condition {
	for _, c := range t.Deployment.Status.Conditions {
		if c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse {
			return &metav1.Condition{Type: string(c.Type), Status: metav1.ConditionFalse, LastTransitionTime: c.LastTransitionTime}
		}
	}
	return nil
}

func (t *Tenant) asksForAnotherStore() bool {
	wanted, current := t.Object.Spec.DataStore, t.Object.Status.Storage.DataStoreName
	return wanted != "" && current != "" && wanted != current
}

// refusesOwnerStore reports whether the provider has failed to pass its DataStore on, as when Kamaji's admission refuses
// one that does not exist. The conditions of the provider's later steps are then stale.
func (t *Tenant) refusesOwnerStore(owner provider.Status) bool {
	update := meta.FindStatusCondition(owner.Conditions, tenantUpdatedCondition)
	updateFailed := update != nil && update.Status == metav1.ConditionFalse && !provider.Behind(update.ObservedGeneration, owner.Generation)
	return updateFailed && t.OwnerStore != "" && t.OwnerStore != t.Object.Spec.DataStore
}

// countersExplainPhase reports whether the phase is Unknown for a rollout or an unready Pod, for which Kamaji has no other.
func (t *Tenant) countersExplainPhase() bool {
	if t.Deployment == nil || t.Object.Phase() != kamajiv1.PhaseUnknown {
		return false
	}
	replicas := t.replicas()
	return replicas.Rolling() || replicas.Serving() < replicas.Wanted
}

// stale excuses the TenantControlPlane while it awaits a store, as Kamaji finishes no reconcile until it is on that store.
func (t *Tenant) stale(awaitsStore bool) *provider.Stale {
	switch {
	case t.Deployment == nil:
		return nil
	case !awaitsStore && provider.Behind(t.Object.Status.ObservedGeneration, t.Object.Generation):
		return &provider.Stale{Object: t.Ref, Controller: "Kamaji"}
	case provider.Behind(t.Deployment.Status.ObservedGeneration, t.Deployment.Generation):
		return &provider.Stale{Object: t.DeploymentRef, Controller: "the hosting cluster's controller manager"}
	}
	return nil
}

func (t *Tenant) phaseSignal() provider.Signal {
	phase := t.Object.Phase()
	return provider.Signal{
		Ready: phase == kamajiv1.PhaseReady || phase == kamajiv1.PhaseUpgrading,
		Text:  fmt.Sprintf("the TenantControlPlane's phase is %s", cmp.Or(phase, "not set")),
	}
}

func (t *Tenant) deploymentSignal() provider.Signal {
	switch {
	case t.Deployment == nil:
		return provider.Signal{Text: t.DeploymentRef + " does not exist"}
	case t.Deployment.DeletionTimestamp != nil:
		return provider.Signal{Text: t.DeploymentRef + " is being deleted"}
	case t.Deployment.Status.ReadyReplicas == 0:
		return provider.Signal{Text: t.DeploymentRef + " has no ready pod"}
	}
	return provider.Signal{Ready: true, Text: "the Deployment has ready pods"}
}

func (t *Tenant) replicas() provider.Replicas {
	status := t.Deployment.Status
	return provider.Replicas{
		Wanted: ptr.Deref(t.Deployment.Spec.Replicas, 1), Total: status.Replicas,
		Ready: status.ReadyReplicas, Available: status.AvailableReplicas, UpToDate: status.UpdatedReplicas,
	}
}
