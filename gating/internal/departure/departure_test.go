package departure

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	. "github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

const v31, v32 = "v1.31.4", "v1.32.3"

// world has three control plane Machines, and a MachineDeployment of two that is rolling out: a1 and a2 are old, and a3 is new.
type world struct {
	Situation
	policy UpgradePolicy
}

func newWorld() *world {
	w := &world{Situation: Situation{Now: time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC), Evidence: []check.Report{}}}
	w.policy.Name, w.policy.Spec.Machines = "policy", &MachineRule{}
	w.Objects = &stored.Objects{
		At: w.Now, Cluster: &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "demo"}},
		ControlPlane: &stored.ControlPlane{Object: &unstructured.Unstructured{}, Version: v31, Reported: []string{v31}, Replicas: new(int32(3))},
	}
	w.Objects.Cluster.Spec.ControlPlaneRef.Name = "demo"
	w.Objects.Cluster.Status.Initialization.ControlPlaneInitialized = new(true)
	w.Objects.Gate.Status.Version = v31
	w.departed(time.Hour)
	w.deployment("a", 2)
	w.add("", "cp1", "cp2", "cp3")
	w.add("a-1", "a1", "a2")
	w.add("a-2", "a3")
	return w
}

func owned(name, owner string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{{Name: owner, Controller: new(true)}}}
}

// deployment adds one with MachineSets name-1 and name-2.
func (w *world) deployment(name string, replicas int32) *clusterv1.MachineDeployment {
	for revision := 1; revision <= 2; revision++ {
		set := clusterv1.MachineSet{ObjectMeta: owned(fmt.Sprint(name, "-", revision), name)}
		set.Annotations = map[string]string{clusterv1.RevisionAnnotation: strconv.Itoa(revision)}
		w.Sets = append(w.Sets, set)
	}
	d := clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Name: name}}
	d.Spec.Replicas, d.Spec.Template.Spec.Version = &replicas, v31
	w.Deployments = append(w.Deployments, d)
	return &w.Deployments[len(w.Deployments)-1]
}

// add takes no set for the control plane.
func (w *world) add(set string, names ...string) {
	for _, name := range names {
		m := clusterv1.Machine{ObjectMeta: owned(name, set)}
		m.Annotations, m.Spec.Version, m.Status.NodeRef.Name = map[string]string{MachinesHookAnnotation: ""}, v31, name
		if set == "" {
			m.Labels = map[string]string{clusterv1.MachineControlPlaneLabel: ""}
		}
		w.Objects.Machines = append(w.Objects.Machines, m)
		for _, condition := range []string{clusterv1.MachineReadyCondition, clusterv1.MachineNodeReadyCondition, clusterv1.MachineUpToDateCondition} {
			w.set(name, condition, metav1.ConditionTrue, "", time.Hour)
		}
	}
}

func (w *world) machine(name string) *clusterv1.Machine {
	return &w.Objects.Machines[slices.IndexFunc(w.Objects.Machines, func(m clusterv1.Machine) bool { return m.Name == name })]
}

func (w *world) set(name, condition string, status metav1.ConditionStatus, reason string, ago time.Duration) {
	conditions := &w.machine(name).Status.Conditions
	meta.RemoveStatusCondition(conditions, condition)
	meta.SetStatusCondition(conditions, metav1.Condition{Type: condition, Status: status, Reason: reason, LastTransitionTime: metav1.NewTime(w.Now.Add(-ago))})
}

func (w *world) departed(ago time.Duration) {
	w.Objects.Cluster.Status.Conditions = []metav1.Condition{{
		Type: MachineLeavingCondition, Status: metav1.ConditionFalse, Reason: ReasonMachineLeft, LastTransitionTime: metav1.NewTime(w.Now.Add(-ago)),
	}}
}

type edit = func(*world)

func deleting(names ...string) edit {
	return func(w *world) {
		for _, name := range names {
			w.machine(name).DeletionTimestamp = &metav1.Time{Time: w.Now}
			w.set(name, clusterv1.MachineReadyCondition, metav1.ConditionFalse, "", 0)
		}
	}
}

func gone(name string) edit {
	return func(w *world) {
		w.Objects.Machines = slices.DeleteFunc(w.Objects.Machines, func(m clusterv1.Machine) bool { return m.Name == name })
	}
}

func node(name, reason string, ago time.Duration) edit {
	return func(w *world) {
		w.set(name, clusterv1.MachineReadyCondition, metav1.ConditionFalse, "", ago)
		w.set(name, clusterv1.MachineNodeReadyCondition, metav1.ConditionUnknown, reason, ago)
	}
}

func unready(name string) edit { return node(name, clusterv1.MachineNodeNotReadyReason, time.Second) }
func died(name string) edit    { return node(name, clusterv1.MachineNodeReadyUnknownReason, deadAfter) }

func awaitsRepair(name string) edit {
	return func(w *world) {
		died(name)(w)
		w.set(name, clusterv1.MachineOwnerRemediatedCondition, metav1.ConditionFalse, "", 0)
	}
}

// rollControlPlane has the provider add cp4, and delete cp1.
func rollControlPlane(w *world) {
	for _, name := range []string{"cp1", "cp2", "cp3"} {
		w.set(name, clusterv1.MachineUpToDateCondition, metav1.ConditionFalse, "", 0)
	}
	w.add("", "cp4")
	deleting("cp1")(w)
}

func cephFails(w *world) {
	w.policy.Spec.Checks.Custom = []CustomCheck{{Name: "ceph", Stages: []Hook{BetweenMachines}}}
	w.Evidence = append(w.Evidence, check.Report{Check: "custom/ceph", Findings: []check.Finding{{Result: ResultFailed, Reason: "Degraded"}}})
}

func decided(spec GateApprovalSpec) edit {
	return func(w *world) { w.Objects.Approvals = append(w.Objects.Approvals, GateApproval{Spec: spec}) }
}

func floor(required Requirements) edit {
	required.Deciders = &Deciders{Users: []string{"ana"}}
	return func(w *world) {
		w.Objects.Fleets = []*FleetPolicy{{ObjectMeta: metav1.ObjectMeta{Name: "floor"}, Spec: FleetPolicySpec{Require: &required}}}
	}
}

func TestDecide(t *testing.T) {
	audit := func(w *world) { w.policy.Spec.Mode = ModeAudit }
	halt := func(w *world) { w.Objects.Halts = []stored.Halt{{Kind: HaltKind}} }
	pause := func(w *world) { w.policy.Spec.Machines.Pause = "5m" }
	letGo := func(machine, author string) edit {
		return decided(GateApprovalSpec{Machine: machine, Override: []CheckName{CheckMachines}, Author: author})
	}
	classUpgradeTo := func(version string) edit {
		return func(w *world) { w.Objects.Cluster.Spec.Topology.Version = version }
	}
	withoutClass := func(w *world) { w.policy.Spec.Machines, w.policy.Spec.WithoutClass = nil, &WithoutClassRule{} }
	shortNeighbour := func(rollingOut metav1.ConditionStatus, ago time.Duration) edit {
		return func(w *world) {
			w.deployment("b", 1).Status.Conditions = []metav1.Condition{{Type: clusterv1.RollingOutCondition, Status: rollingOut, LastTransitionTime: metav1.NewTime(w.Now.Add(-ago))}}
		}
	}
	unread := func(w *world) { w.Evidence = Unobserved(w.Objects, errors.New("forbidden")) }
	a1 := deleting("a1")
	for name, tc := range map[string]struct {
		edits []edit
		// want has "machine reason" for each hold, with "goes" in between for a release.
		want string
	}{
		"a healthy rollout":                 {[]edit{a1}, "a1 goes Passed"},
		"one at a time":                     {[]edit{deleting("a1", "a2")}, "a1 goes Passed, a2 AnotherMachineFirst"},
		"the last is still being drained":   {[]edit{deleting("a1", "a2"), func(w *world) { w.machine("a1").Annotations = nil }}, "a2 AnotherMachineFirst"},
		"its replacement is not Ready":      {[]edit{gone("a2"), unready("a3"), a1}, "a1 ReplacementNotReady"},
		"its replacement was never made":    {[]edit{gone("a2"), gone("a3"), a1}, "a1 ReplacementNotReady"},
		"no surge":                          {[]edit{gone("a3"), a1}, "a1 goes Passed"},
		"a sick old Machine does not stick": {[]edit{gone("a3"), died("a2"), a1}, "a1 goes Passed"},
		"a failed replacement that a third template has outdated": {[]edit{gone("a2"), died("a3"), a1, func(w *world) {
			w.Sets = append(w.Sets, *w.Sets[1].DeepCopy())
			w.Sets[2].Name, w.Sets[2].Annotations[clusterv1.RevisionAnnotation] = "a-3", "3"
		}}, "a1 ReplacementNotReady"},
		"a neighbour's replacement":         {[]edit{a1, shortNeighbour(metav1.ConditionTrue, 2*time.Hour)}, "a1 ReplacementNotReady"},
		"a neighbour's last replacement":    {[]edit{a1, shortNeighbour(metav1.ConditionFalse, time.Hour)}, "a1 ReplacementNotReady"},
		"a neighbour that was always short": {[]edit{a1, shortNeighbour(metav1.ConditionFalse, 2*time.Hour)}, "a1 goes Passed"},
		"a sick control plane":              {[]edit{a1, unready("cp2")}, "a1 ReplacementNotReady"},
		"a pause":                           {[]edit{a1, pause, func(w *world) { w.departed(5 * time.Minute) }}, "a1 MachinePause"},
		"a pause that is over":              {[]edit{a1, pause}, "a1 goes Passed"},
		"a failing check":                   {[]edit{deleting("a1", "a2"), cephFails}, "a1 Degraded, a2 AnotherMachineFirst"},
		"a halt":                            {[]edit{a1, halt, audit}, "a1 Halted"},
		"owners that cannot be read":        {[]edit{a1, func(w *world) { w.Sets, w.Unread = nil, errors.New("forbidden") }}, "a1 ObservationFailed"},
		"a policy that was just deleted":    {[]edit{a1, func(w *world) { w.policy, w.Objects.Gate.Status.Policy = UpgradePolicy{}, "policy" }}, "a1 RecentlyRemoved"},
		"a policy that went with its CRD":   {[]edit{a1, func(w *world) { w.policy, w.LostPolicies = UpgradePolicy{}, &stored.Definition{} }}, "a1 CRDsReplaced"},

		"scale-in": {[]edit{deleting("a3"), cephFails, halt}, "a3 goes NotARollout"},
		"a rollout that is taken back": {[]edit{deleting("a1", "a2"), cephFails, func(w *world) {
			w.Sets[0].Annotations[clusterv1.RevisionAnnotation] = "3"
			w.set("a1", SafeToDrainCondition, metav1.ConditionFalse, "Degraded", 0)
			w.set("a2", SafeToDrainCondition, metav1.ConditionFalse, ReasonAnotherMachineFirst, 0)
		}}, "a1 Degraded, a2 AnotherMachineFirst"},
		"and then cannot be read for a moment": {[]edit{deleting("a1", "a2"), cephFails, func(w *world) {
			w.Sets[0].Annotations[clusterv1.RevisionAnnotation] = "3"
			for _, name := range []string{"a1", "a2"} {
				w.machine(name).Annotations[HeldInRolloutAnnotation] = ""
				w.set(name, SafeToDrainCondition, metav1.ConditionUnknown, ReasonObservationFailed, 0)
			}
		}}, "a1 Degraded, a2 AnotherMachineFirst"},
		"evidence that cannot be read":     {[]edit{a1, unread}, "a1 ObservationFailed"},
		"is no way around a floor":         {[]edit{a1, floor(Requirements{Machines: &MachineRule{}}), letGo("a1", "team"), unread}, "a1 ObservationFailed"},
		"nor holds against its deciders":   {[]edit{a1, floor(Requirements{Machines: &MachineRule{}}), letGo("a1", "ana"), unread}, "a1 goes Overridden"},
		"scale-in delays a rollout":        {[]edit{deleting("a1", "a3")}, "a3 goes NotARollout, a1 AnotherMachineFirst"},
		"scale to zero":                    {[]edit{a1, cephFails, func(w *world) { *w.Deployments[0].Spec.Replicas = 0 }}, "a1 goes NotARollout"},
		"a deleted owner":                  {[]edit{a1, cephFails, func(w *world) { w.Deployments = nil }}, "a1 goes NotARollout"},
		"remediation":                      {[]edit{awaitsRepair("a1"), a1, cephFails, halt}, "a1 goes NotARollout"},
		"no Node":                          {[]edit{a1, cephFails, func(w *world) { w.machine("a1").Status.NodeRef.Name = "" }}, "a1 goes NotApplicable"},
		"a dead Node passes the one ahead": {[]edit{died("a2"), deleting("a1", "a2"), cephFails, halt}, "a1 Halted, a2 goes Passed"},
		"dead Nodes do not all go at once": {[]edit{gone("a3"), died("a1"), died("a2"), deleting("a1", "a2")}, "a1 goes Passed, a2 ReplacementNotReady"},
		"a Node that only blinks":          {[]edit{unready("a1"), a1, cephFails}, "a1 Degraded"},
		"a lost connection kills no Node":  {[]edit{node("a1", clusterv1.MachineNodeConnectionDownReason, time.Hour), a1, cephFails}, "a1 Degraded"},

		"the control plane goes first":    {[]edit{a1, rollControlPlane}, "cp1 goes Passed, a1 AnotherMachineFirst"},
		"and waits for no worker":         {[]edit{gone("a2"), gone("a3"), rollControlPlane}, "cp1 goes Passed"},
		"but for the checks":              {[]edit{rollControlPlane, cephFails}, "cp1 Degraded"},
		"its scale-in":                    {[]edit{deleting("cp1"), cephFails}, "cp1 goes NotARollout"},
		"a provider that says nothing":    {[]edit{deleting("cp1"), cephFails, func(w *world) { w.machine("cp1").Status.Conditions = nil }}, "cp1 Degraded"},
		"a repair that it would block":    {[]edit{rollControlPlane, cephFails, halt, awaitsRepair("cp2")}, "cp1 goes RepairFirst"},
		"a Machine that it would not get": {[]edit{rollControlPlane, cephFails, gone("cp2"), gone("cp4")}, "cp1 goes RepairFirst"},
		"not at the cost of the majority": {[]edit{rollControlPlane, awaitsRepair("cp2"), died("cp3")}, "cp1 MajorityAtRisk"},

		"Audit":                           {[]edit{deleting("a1", "a2"), cephFails, audit}, "a1 goes Audited, a2 goes Audited"},
		"an override of one Machine":      {[]edit{deleting("a1", "a2"), cephFails, halt, letGo("a2", "")}, "a1 Halted, a2 goes Overridden"},
		"the Machine guard's override":    {[]edit{a1, cephFails, decided(GateApprovalSpec{Machine: "a1", Override: []CheckName{CheckVIP}})}, "a1 Degraded"},
		"an upgrade's override":           {[]edit{a1, cephFails, classUpgradeTo(v32), decided(GateApprovalSpec{Version: v32, Override: []CheckName{"custom/ceph"}})}, "a1 goes Overridden"},
		"is spent on a later rollout":     {[]edit{a1, cephFails, classUpgradeTo(v31), decided(GateApprovalSpec{Version: v31, Override: []CheckName{CheckAll}})}, "a1 Degraded"},
		"a floor binds":                   {[]edit{deleting("a1", "a2"), audit, floor(Requirements{Machines: &MachineRule{}}), letGo("a2", "team")}, "a1 goes Passed, a2 AnotherMachineFirst"},
		"and heeds its deciders":          {[]edit{deleting("a1", "a2"), floor(Requirements{Machines: &MachineRule{}}), letGo("a2", "ana")}, "a1 goes Passed, a2 goes Overridden"},
		"a floor that does not ask":       {[]edit{a1, cephFails, floor(Requirements{}), letGo("a1", "team")}, "a1 goes Overridden"},
		"without a class, nothing to ask": {[]edit{withoutClass, deleting("a1", "a2")}, "a1 goes Passed, a2 goes Passed"},
		"workers ahead of a refused edit": {[]edit{withoutClass, a1, func(w *world) { w.Deployments[0].Spec.Template.Spec.Version = v32 }}, "a1 ControlPlaneFirst"},
		"a control plane that has moved":  {[]edit{withoutClass, a1, func(w *world) { w.Objects.ControlPlane.Version, w.Objects.ControlPlane.Reported = v32, []string{v32} }}, "a1 ControlPlaneFirst"},
	} {
		t.Run(name, func(t *testing.T) {
			g, w := NewWithT(t), newWorld()
			for _, edit := range tc.edits {
				edit(w)
			}
			if w.policy.Name != "" {
				w.Objects.Policy = stored.SelectPolicy(w.Objects.Cluster, []UpgradePolicy{w.policy})
			}
			decisions, needsEvidence := Decide(w.Situation)
			var got []string
			for _, d := range decisions {
				got = append(got, d.Machine.Name+map[bool]string{true: " goes ", false: " "}[d.Releases()]+d.Condition.Reason)
				g.Expect(d.Condition.Message).NotTo(BeEmpty())
			}
			g.Expect(needsEvidence).To(BeFalse())
			g.Expect(strings.Join(got, ", ")).To(Equal(tc.want))
		})
	}
}

func TestNothingGoesWithoutEvidence(t *testing.T) {
	g, w := NewWithT(t), newWorld()
	deleting("a1")(w)
	w.Objects.Policy, w.Evidence = stored.SelectPolicy(w.Objects.Cluster, []UpgradePolicy{w.policy}), nil
	decisions, needsEvidence := Decide(w.Situation)
	g.Expect(decisions).To(BeEmpty())
	g.Expect(needsEvidence).To(BeTrue())
}

func TestLeaving(t *testing.T) {
	lost := func(w *world) { w.Objects.Cluster.Status.Conditions = nil }
	unhook := func(w *world) {
		for i := range w.Objects.Machines {
			w.Objects.Machines[i].Annotations = nil
		}
	}
	wasLeaving := func(w *world) { w.Objects.Cluster.Status.Conditions[0].Status = metav1.ConditionTrue }
	for name, tc := range map[string]struct {
		edits []edit
		want  string
	}{
		"a Machine that waits has not left": {[]edit{deleting("a1")}, ""},
		"one without the hook is leaving":   {[]edit{deleting("a1"), unhook}, ReasonMachineLeaving},
		"until it has gone":                 {[]edit{wasLeaving}, ReasonMachineLeft},
		"a new gate":                        {[]edit{lost, unhook}, ReasonNoDeparture},
		"a lost record":                     {[]edit{lost}, ReasonMachineLeft},
	} {
		t.Run(name, func(t *testing.T) {
			w, got := newWorld(), ""
			for _, edit := range tc.edits {
				edit(w)
			}
			if next := Leaving(w.Objects); next != nil {
				got = next.Reason
			}
			NewWithT(t).Expect(got).To(Equal(tc.want))
		})
	}
}

func TestEvidenceFollowsTheLastReplacement(t *testing.T) {
	g, w := NewWithT(t), newWorld()
	w.departed(time.Minute)
	g.Expect(EvidenceFrom(w.Objects, w.Now)).To(Equal(w.Now.Add(-59 * time.Second)))
	w.set("a3", clusterv1.MachineReadyCondition, metav1.ConditionTrue, "", 10*time.Second)
	w.set("a2", clusterv1.MachineReadyCondition, metav1.ConditionTrue, "", -time.Hour)
	g.Expect(EvidenceFrom(w.Objects, w.Now)).To(Equal(w.Now.Add(-9*time.Second)), "a clock that is far ahead does not count")
}
