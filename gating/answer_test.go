package gating

import (
	"errors"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/requeue"
)

const (
	start       = v1alpha1.BeforeClusterUpgrade
	beforeStep  = v1alpha1.BeforeControlPlaneUpgrade
	afterStep   = v1alpha1.AfterControlPlaneUpgrade
	beforeNodes = v1alpha1.BeforeWorkersUpgrade
	afterNodes  = v1alpha1.AfterWorkersUpgrade
	end         = v1alpha1.AfterClusterUpgrade
)

func TestOnlyRequestsThatTheObjectsBearOutAreRecorded(t *testing.T) {
	with := func(s *State, edit func(*State)) *State {
		edit(s)
		return s
	}
	for name, tt := range map[string]struct {
		state *State
		call  v1alpha1.HookRequest
		// refusal is empty for a request that is borne out.
		refusal string
	}{
		"the start":            {stateAt(v33, v31), callFor(start, v31, v33, v33, v32, v33), ""},
		"the start, repeated":  {stateAt(v33, v31, end), callFor(start, v31, v33, v33, v32, v33), "next hook is BeforeControlPlaneUpgrade"},
		"a step":               {stateAt(v33, v31, end), callFor(beforeStep, v31, v32, v33, v32, v33), ""},
		"a step over a minor":  {stateAt(v33, v31, end), callFor(beforeStep, v31, v33, v33, v33), "one minor version at a time"},
		"an earlier step":      {stateAt(v33, v32, end), callFor(beforeStep, v31, v32, v33, v32, v33), "has version " + v32},
		"a change of build":    {stateAt(v31+"+b", v31+"+a", end), callFor(beforeStep, v31+"+a", v31+"+b", v31+"+b"), ""},
		"another target":       {stateAt(v32, v31, end), callFor(beforeStep, v31, v32, v33, v32, v33), "target is " + v32},
		"an arrival":           {stateAt(v33, v32, end, afterStep), callFor(afterStep, "", v32, v33), ""},
		"an earlier arrival":   {stateAt(v33, v33, end, afterStep), callFor(afterStep, "", v32, v33), "has version " + v33},
		"a stray deletion":     {stateAt(v31, v31), callFor(v1alpha1.BeforeClusterDelete, "", v31, v31), "not being deleted"},
		"a paused Cluster":     {with(stateAt(v32, v31), func(s *State) { s.Cluster.Spec.Paused = new(true) }), callFor(start, v31, v32, v32), "is paused"},
		"workers out of order": {stateAt(v32, v32, end, afterStep, beforeNodes), callFor(beforeNodes, v31, v32, v32), "next hook is AfterControlPlaneUpgrade"},
		"the end":              {stateAt(v32, v32, end), callFor(end, "", v32, v32), ""},
		"an arrival too soon": {with(stateAt(v33, v32, end, afterStep), func(s *State) { s.ControlPlane.Reported = []string{v31, v32} }),
			callFor(afterStep, "", v32, v33), "still rolling"},
		"an arrival of a build too soon": {with(stateAt(v31+"+b", v31+"+b", end, afterStep), func(s *State) { s.ControlPlane.Reported = []string{v31 + "+a"} }),
			callFor(afterStep, "", v31+"+b", v31+"+b"), "still rolling"},
		"an arrival that reports a suffix": {with(stateAt(v32, v32, end, afterStep), func(s *State) { s.ControlPlane.Reported = []string{v32 + "+k3s1"} }),
			callFor(afterStep, "", v32, v32), ""},
		"workers too soon": {with(stateAt(v32, v32, end, afterNodes), func(s *State) { s.addWorker(v31) }),
			callFor(afterNodes, "", v32, v32), "Machine ns/worker still has version " + v31},
		"workers still rolling midway": {with(stateAt(v33, v32, end, afterNodes), func(s *State) { s.addWorker(v31); s.addWorker(v32) }),
			callFor(afterNodes, "", v32, v33, v33), "Machine ns/worker still has version " + v31},
		"deferred workers that skip a step after a change of target": {with(stateAt(v33, v32, end, afterNodes), func(s *State) {
			s.addWorker(v31).Labels[clusterv1.ClusterTopologyMachineDeploymentNameLabel] = "deferred"
			s.addWorker(v32)
			s.Cluster.Spec.Topology.Workers.MachineDeployments = []clusterv1.MachineDeploymentTopology{{Name: "md"}, {Name: "deferred"}}
		}), callFor(afterNodes, "", v32, v33, v33), ""},
		"an unreadable control plane": {with(stateAt(v32, v31), func(s *State) { s.ControlPlane, s.Unreadable = nil, errors.New("forbidden") }),
			callFor(start, v31, v32, v32), "forbidden"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			answer := tt.state.Answer(tt.call, noon)
			g.Expect(answer.Open).To(BeFalse())
			g.Expect(answer.Record != nil).To(Equal(tt.refusal == ""))
			g.Expect(answer.Message).To(ContainSubstring(tt.refusal))
		})
	}
}

func TestOpenVerdictIsBoundAndFresh(t *testing.T) {
	call := callFor(beforeStep, v31, v32, v32)
	for name, tt := range map[string]struct {
		change func(*State)
		later  time.Duration
		open   bool
	}{
		"nothing changes":    {func(*State) {}, requeue.FreshFor, true},
		"it is old":          {func(*State) {}, requeue.FreshFor + time.Second, false},
		"an addon is edited": {func(s *State) { s.Addons[0].Generation++ }, 0, false},
		"its values change":  {func(s *State) { s.ValueRevisions = map[string][]string{"cni": {"2"}} }, 0, false},
		"an addon is added":  {func(s *State) { s.addAddon("csi", afterStep) }, 0, false},
		"a policy appears": {func(s *State) {
			s.Policy = SelectPolicy(s.Cluster, []v1alpha1.UpgradePolicy{{ObjectMeta: s.Cluster.ObjectMeta}})
		}, 0, false},
		"an approval is gone":  {func(s *State) { s.Approvals = nil }, 0, false},
		"a fleet appears":      {func(s *State) { s.Fleets = []*v1alpha1.FleetPolicy{{}} }, 0, false},
		"it's another Cluster": {func(s *State) { s.Cluster.UID = "other" }, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			g, s, now := NewWithT(t), stateAt(v32, v31, end), noon.Add(tt.later)
			s.addAddon("cni", afterStep)
			s.addOverride(v32, v1alpha1.CheckDatastore)
			s.call(call, noon)
			s.decide(noon, healthy)
			tt.change(s)
			g.Expect(s.call(call, now).Open).To(Equal(tt.open))
			if !tt.open {
				g.Expect(s.call(call, now)).To(And(HaveField("Record", BeNil()), HaveField("Retry", time.Second)), "it asks only once")
				s.decide(now, healthy)
				g.Expect(s.call(call, now).Open).To(BeTrue())
			}
		})
	}
}

func TestWaysPastAHold(t *testing.T) {
	for name, tt := range map[string]struct {
		hook   v1alpha1.Hook
		change func(*State)
		later  time.Duration
		open   bool
	}{
		"none":                         {start, func(*State) {}, time.Minute, false},
		"the start hands over in time": {start, func(*State) {}, defaultHandoverAfter, true},
		"and at once for a repair": {start, func(s *State) {
			s.addWorker(v31).Annotations = map[string]string{clusterv1.RemediateMachineAnnotation: ""}
		}, 0, true},
		"a step never does":             {beforeStep, func(*State) {}, 24 * time.Hour, false},
		"audit":                         {beforeStep, func(s *State) { s.Policy.Spec.Mode = v1alpha1.ModeAudit }, 0, true},
		"an override of all":            {beforeStep, func(s *State) { s.addOverride(v32, v1alpha1.CheckAll) }, 0, true},
		"one for another version":       {beforeStep, func(s *State) { s.addOverride(v33, v1alpha1.CheckAll) }, 0, false},
		"one for an earlier Cluster":    {beforeStep, func(s *State) { s.addOverride(v32, v1alpha1.CheckAll); s.Cluster.CreationTimestamp.Time = noon }, 0, false},
		"one that is being deleted":     {beforeStep, func(s *State) { s.addOverride(v32, v1alpha1.CheckAll).DeletionTimestamp = &metav1.Time{Time: noon} }, 0, false},
		"audit behind an unread policy": {beforeStep, func(s *State) { s.Policy = SelectPolicy(s.Cluster, auditBehindInvalid()) }, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			s, call := stateAt(v32, v31), callFor(tt.hook, v31, v32, v32)
			if tt.hook == beforeStep {
				s.setPending(end)
			}
			s.call(call, noon)
			s.decide(noon, broken)
			tt.change(s)
			NewWithT(t).Expect(s.call(call, noon.Add(tt.later)).Open).To(Equal(tt.open))
		})
	}
}

func auditBehindInvalid() []v1alpha1.UpgradePolicy {
	invalid := v1alpha1.ClusterSelector{MatchLabels: map[string]v1alpha1.LabelValue{"not a key": "x"}}
	return []v1alpha1.UpgradePolicy{
		{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a"}, Spec: v1alpha1.UpgradePolicySpec{Mode: v1alpha1.ModeAudit}},
		{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "b"}, Spec: v1alpha1.UpgradePolicySpec{Priority: 1, ClusterSelector: invalid}},
	}
}

func TestReplayWithTheOldVersionPassesUnrecorded(t *testing.T) {
	g, s := NewWithT(t), stateAt(v32, v31, end)
	s.call(callFor(beforeStep, v31, v32, v32), noon)
	s.setPending(end, afterStep)
	g.Expect(s.Answer(callFor(afterStep, "", v31, v32), noon)).To(Equal(Answer{Open: true}))
	g.Expect(s.Answer(callFor(afterStep, "", v32, v32), noon).Open).To(BeFalse())
}

func TestLastHookRepeatedAfterTheEndPasses(t *testing.T) {
	g, s, call := NewWithT(t), stateAt(v32, v32, end), callFor(end, "", v32, v32)
	s.call(call, noon)
	s.decide(noon, healthy)
	s.setPending()
	s.decide(noon)
	ended := s.Gate.Status

	s.setPending(end)
	s.decide(noon, broken)
	g.Expect(s.Gate.Status).To(Equal(ended))
	g.Expect(s.Answer(call, noon)).To(Equal(Answer{Open: true}))
}

func TestDeletionPassesAtItsDeadline(t *testing.T) {
	g, s := NewWithT(t), stateAt(v31, v31)
	call := callFor(v1alpha1.BeforeClusterDelete, "", v31, v31)
	s.Cluster.DeletionTimestamp = &metav1.Time{Time: noon}
	addon := s.addAddon("lb", afterStep)
	g.Expect(s.Answer(call, noon)).To(Equal(Answer{Open: true}), "nothing asks to be uninstalled")

	addon.Spec.UninstallOnClusterDelete = true
	s.addOverride(v31, v1alpha1.CheckAll)
	g.Expect(s.Answer(call, noon.Add(defaultDeleteTimeout-time.Second)).Open).To(BeFalse(), "the last upgrade's override does not count")
	g.Expect(s.Answer(call, noon.Add(defaultDeleteTimeout))).To(Equal(Answer{Open: true}))
}

func TestHoldMessage(t *testing.T) {
	g, s := NewWithT(t), stateAt(v32, v32, end, afterStep)
	s.addWorker(v31)
	call := callFor(afterStep, "", v32, v32)
	long := Finding{Result: v1alpha1.ResultFailed, Reason: "Aloud", Object: "Node a", Remedy: "Quieten it",
		Message: "at 2026-03-02T12:00:00Z\n\x1b[31m https://user:secret@127.0.0.1/x " + strings.Repeat("é", 2000)}
	s.call(call, noon)
	s.decide(noon, broken, long)
	message := s.call(call, noon).Message
	g.Expect(len(message)).To(BeNumerically("<", 1024))
	g.Expect(message).To(MatchRegexp(`^vip \(Aloud\) Node a: at <time> \[31m https://127.0.0.1/x é+\.\.\. Quieten it\. The ClusterGate lists 1 more\. Cluster API repairs no worker`))

	before := s.Gate.Status
	s.decide(noon.Add(time.Hour), long, broken)
	g.Expect(s.Gate.Status).To(Equal(before), "neither time nor the order of findings causes a write")
}

func TestAHoldOnRecordIsAnsweredWithoutAddons(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	held := callFor(beforeStep, v31, v32, v33, v32, v33)
	s := stateAt(v33, v31, end)
	s.addAddon("cni", afterStep).Spec.UninstallOnClusterDelete = true
	s.call(held, now)
	g.Expect(s.HeldOnRecord()).To(BeFalse())
	s.decide(now, broken)
	g.Expect(s.HeldOnRecord()).To(BeTrue())

	bare := *s
	bare.Addons = nil
	for _, call := range []v1alpha1.HookRequest{held, callFor(beforeStep, v31, v32, v33), callFor(afterStep, "", v31, v33), callFor(v1alpha1.BeforeClusterDelete, "", v33, v33)} {
		g.Expect(bare.Answer(call, now)).To(Equal(s.Answer(call, now)))
	}

	s.Cluster.DeletionTimestamp = &metav1.Time{Time: now}
	g.Expect(s.HeldOnRecord()).To(BeFalse())
}

func TestUnreadableControlPlaneRestartsNoWait(t *testing.T) {
	g, s := NewWithT(t), stateAt(v32, v31)
	s.call(callFor(start, v31, v32, v32), noon)
	s.decide(noon, broken)
	controlPlane := s.ControlPlane
	s.ControlPlane, s.Unreadable = nil, errors.New("its conversion webhook is down")
	s.decide(noon.Add(time.Minute))
	s.ControlPlane, s.Unreadable = controlPlane, nil
	s.decide(noon.Add(2*time.Minute), broken)
	g.Expect(s.Gate.Status.Checks).To(ContainElement(And(HaveField("Reason", broken.Reason), HaveField("Since.Time", BeTemporally("==", noon)))))
}

func TestNoStageIsPassedWhileAnotherBuildRollsOut(t *testing.T) {
	from, to := v31+"+rke2r1", v31+"+rke2r2"
	s := stateAt(to, from, end)
	s.decide(noon)
	// Cluster API has written the version, and has yet to mark the step's hooks.
	s.ControlPlane.Version = to
	s.decide(noon)
	NewWithT(t).Expect(s.Gate.Status.Conditions).To(ContainElement(And(HaveField("Type", string(afterStep)), HaveField("Reason", v1alpha1.ReasonPending))))
}

func TestVerdictAnswersOnlyItsOwnRequest(t *testing.T) {
	g, s := NewWithT(t), stateAt(v32, v31, end)
	s.call(callFor(beforeStep, v31, v32, v32), noon)
	s.decide(noon, broken)

	s.ControlPlane.Version, s.ControlPlane.Reported = v32, []string{v32}
	s.setPending(end, afterStep)
	arrival := callFor(afterStep, "", v32, v32)
	s.call(arrival, noon)
	g.Expect(s.call(arrival, noon).Message).To(HavePrefix("Waiting for Lockkeeper's controller"))
}

func TestOtherStepsAreANewRequest(t *testing.T) {
	g, s := NewWithT(t), stateAt(v33, v31)
	s.call(callFor(start, v31, v33, v33, v32, v33), noon)
	s.decide(noon, healthy)
	answer := s.call(callFor(start, v31, v33, v33, "v1.32.9", v33), noon)
	g.Expect(answer.Open).To(BeFalse())
	g.Expect(answer.Record).To(HaveField("ControlPlaneSteps", []string{"v1.32.9", v33}))
}

func TestEditToTheClusterEndsTheFirstRequest(t *testing.T) {
	g, s := NewWithT(t), stateAt(v32, v31)
	s.call(callFor(start, v31, v32, v32), noon)
	g.Expect(s.Active()).NotTo(BeNil())
	s.Cluster.Generation++
	g.Expect(s.Active()).To(BeNil())
}

func TestWaitForPermissionIsHandedOverAtOnce(t *testing.T) {
	g, s, call := NewWithT(t), stateAt(v32, v31), callFor(start, v31, v32, v32)
	s.Policy.Spec.Approval = &v1alpha1.ApprovalRule{Stages: []v1alpha1.Hook{start}}
	g.Expect(s.call(call, noon).Open).To(BeFalse())
	s.decide(noon, healthy)
	g.Expect(s.call(call, noon).Open).To(BeTrue())

	s.Cluster.Generation++
	g.Expect(s.call(call, noon).Open).To(BeFalse(), "the request that follows an edit has yet to be judged")
}

func TestRequestOfAnAbandonedUpgradeExcusesNoHook(t *testing.T) {
	g, s := NewWithT(t), stateAt(v32, v31, end)
	s.call(callFor(beforeStep, v31, v32, v32), noon)
	s.Cluster.Spec.Topology.Version = v33
	s.setPending(end, afterStep)
	g.Expect(s.Answer(callFor(afterStep, "", v31, v33), noon).Open).To(BeFalse())
}

func TestTheLastHookPassesAgainOnceItsUpgradeHasEnded(t *testing.T) {
	g, s, call := NewWithT(t), stateAt(v32, v32), callFor(end, "", v32, v32)
	g.Expect(s.Answer(call, noon).Open).To(BeFalse(), "it was never asked for")
	s.Gate.Spec.Request = &call
	g.Expect(s.Answer(call, noon)).To(Equal(Answer{Open: true}))
	s.setPending(end)
	s.Gate.Status.History = []v1alpha1.UpgradeRun{{ToVersion: v32, Result: v1alpha1.RunInProgress}}
	g.Expect(s.Answer(call, noon).Open).To(BeFalse(), "while it is pending, it needs a verdict")
}
