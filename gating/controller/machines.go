package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/departure"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/drainhook"
	"github.com/lockkeeper-capi/lockkeeper/internal/inventory"
	"github.com/lockkeeper-capi/lockkeeper/internal/requeue"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinedeployments;machinesets,verbs=list

// machineGate is the gate between Machines. It is a controller of its own, so that a Machine which is to be let through
// never waits for the checks or the addons of its Cluster.
type machineGate struct {
	gates     *gateReconciler
	positions positionReader
	hooks     drainhook.Keeper
}

// positionReader is what the gate needs of an inventory.Reader.
type positionReader interface {
	ReadPosition(context.Context, client.ObjectKey, inventory.Freshness) (*stored.Objects, error)
}

// Reconcile keeps the hooks on one Cluster's Machines, and takes them off those that may be drained.
func (m *machineGate) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	o, err := m.positions.ReadPosition(ctx, req.NamespacedName, inventory.Cached)
	switch {
	case apierrors.IsNotFound(err):
		return ctrl.Result{}, m.freeOrphans(ctx, req.NamespacedName)
	case err != nil:
		return ctrl.Result{}, err
	case stored.Paused(o.Cluster):
		return ctrl.Result{}, nil
	case !m.gates.scope.Contains(o.Cluster):
		return m.hooks.Leave(ctx, o.Cluster, o.Machines)
	}
	s := departure.Situation{Objects: o}
	if s.LostPolicies, err = m.lostPolicies(ctx, o); err != nil {
		return ctrl.Result{}, err
	}
	inDoubt := s.LostPolicies != nil || o.RulesInDoubt() && m.hooks.OnAny(o.Machines)
	if wanted := o.GatesMachines() || o.GatedWithoutClass() || inDoubt; !wanted || o.Deleting() {
		return ctrl.Result{}, m.hooks.TurnOff(ctx, o.Cluster, o.Machines)
	}

	if settled, err := m.followDepartures(ctx, o, inDoubt); err != nil || !settled {
		return ctrl.Result{RequeueAfter: requeue.GuardOutdated}, client.IgnoreNotFound(err)
	}
	// A Machine that cannot be annotated must not keep the others from being released.
	hooksErr := m.keepHooks(ctx, o, inDoubt)
	after, err := m.decide(ctx, s)
	if err := errors.Join(hooksErr, client.IgnoreNotFound(err)); err != nil {
		return ctrl.Result{}, err
	}
	if inDoubt {
		after = requeue.Sooner(after, requeue.Unreadable)
	}
	return ctrl.Result{RequeueAfter: after}, nil
}

func (m *machineGate) freeOrphans(ctx context.Context, cluster client.ObjectKey) error {
	var machines clusterv1.MachineList
	if err := m.hooks.Client.List(ctx, &machines, client.InNamespace(cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}); err != nil {
		return err
	}
	return m.hooks.FreeOrphans(ctx, cluster, machines.Items)
}

// lostPolicies returns UpgradePolicy's CRD if it has been deleted since a hook was put on, and no rule has come since.
func (m *machineGate) lostPolicies(ctx context.Context, o *stored.Objects) (*stored.Definition, error) {
	if o.Policy.Name != "" || !m.hooks.OnAny(o.Machines) || o.GatesMachines() || o.GatedWithoutClass() {
		return nil, nil
	}
	definition, err := inventory.PolicyDefinition(ctx, m.hooks.Client)
	if err != nil || !slices.ContainsFunc(o.Machines, func(machine clusterv1.Machine) bool { return m.hooks.On(&machine) && definition.Orphans(&machine) }) {
		return nil, err
	}
	return &definition, nil
}

// followDepartures reports false if the cache is behind the Cluster's MachineLeaving condition, or has just become so.
func (m *machineGate) followDepartures(ctx context.Context, o *stored.Objects, inDoubt bool) (settled bool, _ error) {
	switch {
	case !o.GatesMachines() && !inDoubt:
		return true, m.hooks.RemoveCondition(ctx, o.Cluster, v1alpha1.MachineLeavingCondition)
	case !o.GatesMachines() || departure.Leaving(o) == nil:
		return true, nil
	}
	// A departure that is dated by an old cache would let older evidence count.
	live, err := m.positions.ReadPosition(ctx, client.ObjectKeyFromObject(o.Cluster), inventory.LiveMachines)
	if err != nil {
		return false, err
	}
	if next := departure.Leaving(live); next != nil {
		return false, m.hooks.SetCondition(ctx, live.Cluster, *next)
	}
	return false, nil
}

// keepHooks puts the hook on each Machine before its deletion can begin.
func (m *machineGate) keepHooks(ctx context.Context, o *stored.Objects, inDoubt bool) error {
	var errs []error
	betweenMachines, withoutClass := o.GatesMachines(), o.GatedWithoutClass()
	for i := range o.Machines {
		switch machine := &o.Machines[i]; {
		case annotations.HasPaused(machine):
		case !departure.Covered(machine, betweenMachines, withoutClass) && !inDoubt:
			errs = append(errs, m.hooks.Clear(ctx, machine))
		case m.hooks.On(machine):
			errs = append(errs, m.hooks.Adopt(ctx, machine))
		case machine.DeletionTimestamp == nil && departure.Covered(machine, betweenMachines, withoutClass):
			errs = append(errs, m.hooks.Add(ctx, machine))
		}
	}
	return errors.Join(errs...)
}

// decide holds or releases the Machines that wait, and returns how soon to do so again.
func (m *machineGate) decide(ctx context.Context, s departure.Situation) (time.Duration, error) {
	cached := s.Objects
	if !cached.AnyMachineWaits() {
		return 0, nil
	}
	decisions, needsEvidence := m.judge(ctx, &s)
	if needsEvidence {
		if s.Evidence = m.gates.machineEvidence(ctx, cached); ctx.Err() != nil {
			return 0, nil //nolint:nilerr // What a shutdown interrupted is not evidence.
		}
		s.Now = m.gates.now()
		decisions, _ = departure.Decide(s)
	}
	// A release cannot be taken back, so it rests on the live objects, and on evidence that they do not outdate.
	if slices.ContainsFunc(decisions, departure.Decision.Releases) {
		live, err := m.positions.ReadPosition(ctx, client.ObjectKeyFromObject(cached.Cluster), inventory.LiveMachines)
		if err != nil {
			return 0, err
		}
		moved := live.GatesMachines() && departure.Leaving(live) != nil
		if moved || stored.Paused(live.Cluster) || live.Policies() != cached.Policies() {
			return requeue.GuardOutdated, nil
		}
		if now := m.gates.now(); !departure.EvidenceFrom(live, now).Equal(departure.EvidenceFrom(cached, now)) {
			s.Evidence = nil
		}
		s.Objects = live
		if decisions, needsEvidence = m.judge(ctx, &s); needsEvidence {
			return requeue.GuardOutdated, nil
		}
	}
	return m.apply(ctx, s, decisions)
}

// judge reads the workers' owners live. Nothing else needs them, so they are not cached.
func (m *machineGate) judge(ctx context.Context, s *departure.Situation) (_ []departure.Decision, needsEvidence bool) {
	var deployments clusterv1.MachineDeploymentList
	var sets clusterv1.MachineSetList
	here, ofCluster := client.InNamespace(s.Objects.Cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: s.Objects.Cluster.Name}
	s.Unread = errors.Join(m.hooks.Live.List(ctx, &deployments, here, ofCluster), m.hooks.Live.List(ctx, &sets, here, ofCluster))
	s.Deployments, s.Sets, s.Now = deployments.Items, sets.Items, m.gates.now()
	return departure.Decide(*s)
}

func (m *machineGate) apply(ctx context.Context, s departure.Situation, decisions []departure.Decision) (after time.Duration, _ error) {
	var errs []error
	for _, d := range decisions {
		if d.Releases() {
			errs = append(errs, m.release(ctx, s.Objects, d))
			continue
		}
		if d.InRollout && !metav1.HasAnnotation(d.Machine.ObjectMeta, v1alpha1.HeldInRolloutAnnotation) {
			errs = append(errs, m.hooks.Annotate(ctx, d.Machine, map[string]*string{v1alpha1.HeldInRolloutAnnotation: new("")}))
		}
		last := conditions.Get(d.Machine, v1alpha1.SafeToDrainCondition)
		if d.Fault && (last == nil || last.Reason != d.Condition.Reason) {
			m.event(ctx, d, corev1.EventTypeWarning, "Hold")
		}
		errs = append(errs, m.hooks.SetCondition(ctx, d.Machine, d.Condition))
		began := slices.MaxFunc([]time.Time{d.Machine.DeletionTimestamp.Time, stored.LastDeparture(s.Objects.Cluster)}, time.Time.Compare)
		// An observation that came too late must not have grown old by the next look.
		if d.Condition.Reason == v1alpha1.ReasonAwaitingEvidence {
			began = s.Now
		}
		after = requeue.Sooner(after, requeue.HeldMachine(began, d.NotBefore, s.Now))
	}
	return after, errors.Join(errs...)
}

// release first notes the departure, so that a crash in between loses none.
func (m *machineGate) release(ctx context.Context, o *stored.Objects, d departure.Decision) error {
	if leaving := departure.Leaving(o, d.Machine); leaving != nil && o.GatesMachines() {
		if err := m.hooks.SetCondition(ctx, o.Cluster, *leaving); err != nil {
			return err
		}
	}
	if err := m.hooks.SetCondition(ctx, d.Machine, d.Condition); err != nil {
		return err
	}
	if err := m.hooks.Remove(ctx, d.Machine); err != nil {
		return err
	}
	m.gates.metrics.MachineReleased(v1alpha1.CheckMachines, d.Condition.Reason)
	m.event(ctx, d, corev1.EventTypeNormal, "Release")
	return nil
}

func (m *machineGate) event(ctx context.Context, d departure.Decision, kind, action string) {
	ctrl.LoggerFrom(ctx).Info("Decided on a Machine's drain", "Machine", klog.KObj(d.Machine), "action", action, "reason", d.Condition.Reason, "message", d.Condition.Message)
	m.hooks.Events.Eventf(d.Machine, nil, kind, d.Condition.Reason, action, "%s", d.Condition.Message)
}
