package machineguard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/drainhook"
	"github.com/lockkeeper-capi/lockkeeper/internal/inventory"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

// +kubebuilder:rbac:groups=lockkeeper.cluster.x-k8s.io,resources=upgradepolicies;fleetpolicies;gateapprovals,verbs=get;list;watch
// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=*,verbs=get

// settings are what people have told the guard about one Cluster.
type settings struct {
	// mode is Off unless the policy asks for the guard.
	mode            v1alpha1.Mode
	endpointType    v1alpha1.EndpointType
	handover        bool
	failoverTimeout time.Duration
	// releaseAfter is nil if holds do not expire.
	releaseAfter *time.Duration
	// approvals has the name of a GateApproval for each Machine that one names.
	approvals map[string]string
}

// readRules returns a Cluster with its policies. It needs no index, since the CLI and webhooks read this way too.
func readRules(ctx context.Context, c client.Reader, cluster *clusterv1.Cluster) (_ *stored.Objects, err error) {
	o, policies, fleets := &stored.Objects{Cluster: cluster, At: time.Now()}, &v1alpha1.UpgradePolicyList{}, &v1alpha1.FleetPolicyList{}
	if err := errors.Join(c.List(ctx, policies, client.InNamespace(cluster.Namespace), client.UnsafeDisableDeepCopy), c.List(ctx, fleets, client.UnsafeDisableDeepCopy)); err != nil {
		return nil, fmt.Errorf("listing policies: %w", err)
	}
	if len(fleets.Items) > 0 {
		o.NamespaceLabels, err = inventory.NamespaceLabels(ctx, c, cluster.Namespace)
	}
	o.Policy = stored.SelectPolicy(cluster, policies.Items)
	o.SetFleets(fleets.Items)
	return o, err
}

func readSettings(ctx context.Context, c client.Reader, cluster *clusterv1.Cluster, machines ...clusterv1.Machine) (settings, error) {
	o, err := readRules(ctx, c, cluster)
	if err != nil {
		return settings{}, err
	}
	if !o.Settings().Checks.VIP.GuardMachines {
		lost, err := policyLost(ctx, c, o, machines)
		if err != nil || !lost {
			return settings{mode: v1alpha1.ModeOff}, err
		}
		// The guard carries on with its defaults, so that a hold still says why, and ends when it is safe.
		o.Policy = stored.Policy{}
	}
	approvals := &v1alpha1.GateApprovalList{}
	if err := c.List(ctx, approvals, client.InNamespace(cluster.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return settings{}, fmt.Errorf("listing approvals: %w", err)
	}
	o.Approvals = slices.DeleteFunc(approvals.Items, func(a v1alpha1.GateApproval) bool { return a.Spec.Cluster != cluster.Name || a.Spec.Machine == "" })
	slices.SortFunc(o.Approvals, func(a, b v1alpha1.GateApproval) int { return strings.Compare(a.Name, b.Name) })
	return settingsFor(o), nil
}

// policyLost reports whether Machines are guarded under a policy that is gone, though perhaps not on purpose:
// it was removed a moment ago, its selector is invalid, or it was deleted with its CRD and no other has come since.
func policyLost(ctx context.Context, c client.Reader, objects *stored.Objects, machines []clusterv1.Machine) (bool, error) {
	guarded := slices.DeleteFunc(slices.Clone(machines), func(m clusterv1.Machine) bool { return !hooked(&m) })
	if len(guarded) == 0 {
		return false, nil
	}
	if err := c.Get(ctx, client.ObjectKeyFromObject(objects.Cluster), &objects.Gate); client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("reading the ClusterGate: %w", err)
	}
	if objects.RulesInDoubt() {
		return true, nil
	}
	if objects.Policy.Name != "" {
		return false, nil
	}
	definition, err := inventory.PolicyDefinition(ctx, c)
	return slices.ContainsFunc(guarded, func(m clusterv1.Machine) bool { return definition.Orphans(&m) }), err
}

func settingsFor(o *stored.Objects) settings {
	vip := o.Settings().Checks.VIP
	s := settings{
		mode: o.Policy.Mode(v1alpha1.CheckVIP), endpointType: vip.EndpointType, handover: vip.LeaseHandover,
		failoverTimeout: vip.FailoverTimeout.Or(stored.DefaultFailoverTimeout), approvals: map[string]string{},
	}
	if vip.ReleaseAfter != "" {
		s.releaseAfter = new(vip.ReleaseAfter.Or(0))
	}
	// A floor binds the guard only if it asks for it.
	rules := slices.DeleteFunc(o.Rules(), func(r stored.Rule) bool {
		own := r.Spec.Checks.VIP
		return r.Floor != nil && (!own.GuardMachines || !slices.Contains(o.FloorsEnforcing(v1alpha1.CheckVIP), r.Floor))
	})
	if len(rules) > 1 {
		s.mode = v1alpha1.ModeEnforce
	}
	for i := range o.Approvals {
		machine := o.Approvals[i].Spec.Machine
		overrides := o.MachineApprovals(machine).Overriding(v1alpha1.CheckStatus{Name: v1alpha1.CheckVIP})
		if !slices.ContainsFunc(rules, func(r stored.Rule) bool { return len(r.Heeds(overrides)) == 0 }) {
			s.approvals[machine] = rules[len(rules)-1].Heeds(overrides)[0].Name
		}
	}
	return s
}

// ownerLeaving reports whether the control plane object that owns a Machine is being deleted, or is gone.
func ownerLeaving(ctx context.Context, live client.Reader, machine *clusterv1.Machine) (bool, error) {
	ref := metav1.GetControllerOf(machine)
	if ref == nil {
		return false, nil
	}
	owner := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: ref.APIVersion, Kind: ref.Kind}}
	switch err := live.Get(ctx, client.ObjectKey{Namespace: machine.Namespace, Name: ref.Name}, owner); {
	case apierrors.IsNotFound(err):
		return true, nil
	// Cluster API skips the hook for a control plane that is being deleted, so not knowing does no harm.
	case apierrors.IsForbidden(err), meta.IsNoMatchError(err):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("reading %s %s: %w", ref.Kind, ref.Name, err)
	}
	return !owner.DeletionTimestamp.IsZero(), nil
}

func hooked(machine *clusterv1.Machine) bool { return drainhook.VIP().On(machine) }

func deleting(machine *clusterv1.Machine) bool { return !machine.DeletionTimestamp.IsZero() }
