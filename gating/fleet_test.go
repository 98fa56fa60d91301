package gating

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// testFleet has a canary that has finished its upgrade, and Clusters a, b and c.
type testFleet struct {
	policy  v1alpha1.FleetPolicy
	members map[string]*State
}

func newTestFleet() *testFleet {
	f := &testFleet{members: map[string]*State{}, policy: v1alpha1.FleetPolicy{ObjectMeta: metav1.ObjectMeta{Name: "all"}, Spec: v1alpha1.FleetPolicySpec{
		MaxConcurrent: ptr.To[int32](1),
		Waves:         []v1alpha1.Wave{{Name: "first", ClusterSelector: v1alpha1.ClusterSelector{MatchLabels: map[string]v1alpha1.LabelValue{"name": "canary"}}}},
	}}}
	for _, name := range []string{"canary", "a", "b", "c"} {
		s := stateAt(v32, v31)
		s.Cluster.Name, s.Cluster.UID, s.Cluster.Labels = name, types.UID(name), map[string]string{"name": name}
		s.Gate.OwnerReferences = []metav1.OwnerReference{{UID: s.Cluster.UID, Controller: ptr.To(true)}}
		s.Gate.Status.ObservedGeneration = 1
		f.members[name] = s
	}
	f.members["canary"].Gate.Status.Version = v32
	return f
}

// queue makes a Cluster wait for a slot of each of the policies, or else of the fleet's own.
func (f *testFleet) queue(name string, since time.Duration, policies ...string) {
	status := &f.members[name].Gate.Status
	status.Verdict, status.History = &v1alpha1.Verdict{Result: v1alpha1.ResultWaiting}, []v1alpha1.UpgradeRun{{StartedAt: metav1.NewTime(noon.Add(-since))}}
	if len(policies) == 0 {
		policies = []string{f.policy.Name}
	}
	for _, policy := range policies {
		status.Checks = append(status.Checks, v1alpha1.CheckStatus{Effect: v1alpha1.EffectHeld, Reason: v1alpha1.ReasonQueued, Object: "FleetPolicy " + policy})
	}
}

func (f *testFleet) cutOff(name string, initialized bool) {
	status := &f.members[name].Cluster.Status
	status.Initialization.ControlPlaneInitialized = &initialized
	status.Conditions = []metav1.Condition{{Type: clusterv1.ClusterRemoteConnectionProbeCondition, Status: metav1.ConditionFalse}}
}

func (f *testFleet) admit(name string, slot v1alpha1.Slot) string {
	return f.finding(name, slot).Reason
}

func (f *testFleet) finding(name string, slot v1alpha1.Slot) Finding {
	var clusters []clusterv1.Cluster
	var gates []v1alpha1.ClusterGate
	for _, s := range f.members {
		clusters, gates = append(clusters, *s.Cluster), append(gates, s.Gate)
	}
	return NewFleet(f.policy.Spec, Scope{}, clusters, gates, nil).Admit(&f.policy, f.members[name].Cluster, slot)
}

func TestAdmission(t *testing.T) {
	taken := func(f *testFleet, by types.UID) { f.policy.Status.Slots = []v1alpha1.Slot{{UID: by}} }
	for name, tt := range map[string]struct {
		arrange func(*testFleet)
		want    string
	}{
		"a slot is free":           {func(*testFleet) {}, v1alpha1.ReasonSlotHeld},
		"it has the slot":          {func(f *testFleet) { taken(f, "a") }, v1alpha1.ReasonSlotHeld},
		"another has it":           {func(f *testFleet) { taken(f, "b") }, v1alpha1.ReasonNextInLine},
		"another is under way":     {func(f *testFleet) { f.members["b"].setPending(end, afterStep) }, v1alpha1.ReasonNextInLine},
		"another has waited":       {func(f *testFleet) { f.queue("a", time.Minute); f.queue("b", time.Hour) }, v1alpha1.ReasonNextInLine},
		"but is paused":            {func(f *testFleet) { f.queue("b", time.Hour); f.members["b"].Cluster.Spec.Paused = ptr.To(true) }, v1alpha1.ReasonSlotHeld},
		"further back":             {func(f *testFleet) { taken(f, "b"); f.queue("c", time.Hour) }, v1alpha1.ReasonQueued},
		"a limit of none":          {func(f *testFleet) { f.policy.Spec.MaxConcurrent = ptr.To[int32](0) }, v1alpha1.ReasonQueued},
		"the canary has not gone":  {func(f *testFleet) { f.members["canary"].Gate.Status.Version = v31 }, v1alpha1.ReasonWaitingForWave},
		"the canary has no record": {func(f *testFleet) { f.members["canary"].Gate = v1alpha1.ClusterGate{} }, v1alpha1.ReasonWaitingForWave},
		"the canary fails later": {func(f *testFleet) {
			taken(f, "a")
			f.members["canary"].Gate.Status.Addons = []v1alpha1.AddonStatus{{State: v1alpha1.AddonStalled}}
		}, v1alpha1.ReasonEarlierWaveFailing},
		"the canary is held by a fault": {func(f *testFleet) {
			f.members["canary"].Gate.Status.Verdict = &v1alpha1.Verdict{Result: v1alpha1.ResultFailed, Reason: "Broken"}
		}, v1alpha1.ReasonEarlierWaveFailing},
		"it has waited longer, for another policy": {func(f *testFleet) { f.queue("a", time.Hour, "other"); f.queue("b", time.Minute) }, v1alpha1.ReasonSlotHeld},
		"another waits for two policies":           {func(f *testFleet) { f.queue("b", time.Hour, "all", "other") }, v1alpha1.ReasonSlotHeld},
		"further back under two policies": {func(f *testFleet) {
			taken(f, "b")
			f.queue("a", time.Minute, "all", "other")
			f.queue("c", time.Hour, "all", "other")
		}, v1alpha1.ReasonQueued},
		"another has waited, and cannot be read": {func(f *testFleet) {
			f.queue("b", time.Hour)
			f.members["b"].Unreadable = errors.New("forbidden")
			f.members["b"].decide(noon)
		}, v1alpha1.ReasonSlotHeld},
		"the canary has no addon, and dies": {func(f *testFleet) { f.cutOff("canary", true) }, v1alpha1.ReasonEarlierWaveFailing},
		"the canary has yet to start":       {func(f *testFleet) { f.cutOff("canary", false) }, v1alpha1.ReasonSlotHeld},
		"an invalid wave": {func(f *testFleet) {
			f.policy.Spec.Waves[0].ClusterSelector = auditBehindInvalid()[1].Spec.ClusterSelector
		}, v1alpha1.ReasonInvalidSpec},
	} {
		t.Run(name, func(t *testing.T) {
			f := newTestFleet()
			tt.arrange(f)
			NewWithT(t).Expect(f.admit("a", v1alpha1.Slot{Version: v32})).To(Equal(tt.want))
		})
	}
}

func TestAClusterThatStoppedForAWaveLetsThatWaveGo(t *testing.T) {
	for name, slots := range map[string][]v1alpha1.Slot{"without a slot": nil, "with one": {{UID: "b", Version: v32}}} {
		g, f, slot := NewWithT(t), newTestFleet(), v1alpha1.Slot{Version: v32}
		f.policy.Status.Slots = slots
		f.members["b"].setPending(end, afterStep)
		g.Expect(f.admit("canary", slot)).To(Equal(v1alpha1.ReasonNextInLine), name)
		f.members["b"].Gate.Status.Checks = []v1alpha1.CheckStatus{{Effect: v1alpha1.EffectHeld, Reason: v1alpha1.ReasonWaitingForWave, Object: "FleetPolicy all"}}
		g.Expect(f.admit("canary", slot)).To(Equal(v1alpha1.ReasonSlotHeld), name)
		g.Expect(f.admit("a", slot)).To(Equal(v1alpha1.ReasonNextInLine), "%s, for its own wave", name)

		// Its window may be closed whenever the canary's is open.
		status := &f.members["b"].Gate.Status
		status.Checks = []v1alpha1.CheckStatus{{Name: v1alpha1.CheckWindow, Result: v1alpha1.ResultWaiting, Effect: v1alpha1.EffectHeld}}
		status.Verdict = &v1alpha1.Verdict{Result: v1alpha1.ResultWaiting, Request: v1alpha1.HookRequest{Hook: beforeStep}}
		g.Expect(f.admit("canary", slot)).To(Equal(v1alpha1.ReasonNextInLine), "%s, when it will go on unasked", name)
		status.History = []v1alpha1.UpgradeRun{{ToVersion: v32, Result: v1alpha1.RunInProgress}, {Result: v1alpha1.RunSuperseded}}
		g.Expect(f.admit("canary", slot)).To(Equal(v1alpha1.ReasonSlotHeld), "%s, when it has a new target", name)
		f.policy.Status.Slots = []v1alpha1.Slot{{UID: "b"}}
		g.Expect(f.admit("canary", slot)).To(Equal(v1alpha1.ReasonNextInLine), "while it takes an edit")
	}
}

func TestAWaveSoaksOnlyWhileItIsSeenHealthy(t *testing.T) {
	long := metav1.NewTime(time.Now().Add(-2 * time.Hour))
	available := func(status metav1.ConditionStatus) metav1.Condition {
		return metav1.Condition{Type: clusterv1.ClusterAvailableCondition, Status: status, LastTransitionTime: long}
	}
	unpaused := metav1.Condition{Type: clusterv1.PausedCondition, Status: metav1.ConditionFalse, LastTransitionTime: metav1.Now()}
	for name, tt := range map[string]struct {
		conditions []metav1.Condition
		paused     bool
		want       string
	}{
		"available":     {[]metav1.Condition{available(metav1.ConditionTrue)}, false, v1alpha1.ReasonSlotHeld},
		"unavailable":   {[]metav1.Condition{available(metav1.ConditionFalse)}, false, v1alpha1.ReasonWaveSoaking},
		"not known":     {[]metav1.Condition{available(metav1.ConditionUnknown)}, false, v1alpha1.ReasonWaveSoaking},
		"not reported":  {nil, false, v1alpha1.ReasonWaveSoaking},
		"paused":        {[]metav1.Condition{available(metav1.ConditionTrue)}, true, v1alpha1.ReasonWaveSoaking},
		"just unpaused": {[]metav1.Condition{available(metav1.ConditionTrue), unpaused}, false, v1alpha1.ReasonWaveSoaking},
	} {
		f := newTestFleet()
		canary := f.members["canary"]
		f.policy.Spec.Waves[0].Soak, canary.Gate.CreationTimestamp = "1h", long
		canary.Cluster.Status.Conditions, canary.Cluster.Spec.Paused = tt.conditions, &tt.paused
		NewWithT(t).Expect(f.admit("a", v1alpha1.Slot{Version: v32})).To(Equal(tt.want), name)
	}
}

func TestAnUpgradeThatBrokeAnAddonKeepsItsSlotUnderAHalt(t *testing.T) {
	s, slot := stateAt(v32, v31, end), &v1alpha1.Slot{Version: v32}
	for state, keeps := range map[v1alpha1.AddonState]bool{v1alpha1.AddonFailed: true, v1alpha1.AddonReady: false} {
		status := &v1alpha1.ClusterGateStatus{
			Verdict: &v1alpha1.Verdict{Result: v1alpha1.ResultWaiting},
			Checks:  []v1alpha1.CheckStatus{{Name: v1alpha1.CheckHalt, Result: v1alpha1.ResultWaiting, Reason: v1alpha1.ReasonHalted, Effect: v1alpha1.EffectHeld}},
			Addons:  []v1alpha1.AddonStatus{{Name: "cni", State: state, Follows: v1alpha1.AddonStep{Hook: beforeStep, ToVersion: v32}}},
		}
		NewWithT(t).Expect(s.Keeps(slot, status)).To(Equal(keeps), "while it is %s", state)
	}
}

func TestWavesTellBuildsApart(t *testing.T) {
	for _, tt := range []struct{ canary, target, want string }{
		{v32 + "+rke2r1", v32 + "+rke2r2", v1alpha1.ReasonWaitingForWave},
		{v32 + "-rc.1", v32, v1alpha1.ReasonWaitingForWave},
		{v32 + "+rke2r2", v32 + "+rke2r2", v1alpha1.ReasonSlotHeld},
		{v32 + "+vmware.10", v32 + "+vmware.9", v1alpha1.ReasonSlotHeld},
		{v33 + "+rke2r1", v32 + "+rke2r2", v1alpha1.ReasonSlotHeld},
	} {
		f := newTestFleet()
		f.members["canary"].Gate.Status.Version = tt.canary
		NewWithT(t).Expect(f.admit("a", v1alpha1.Slot{Version: tt.target})).To(Equal(tt.want), "%+v", tt)
	}
}

func TestAddonChangeWaitsForTheSameEdition(t *testing.T) {
	g, f := NewWithT(t), newTestFleet()
	slot := v1alpha1.Slot{Namespace: "ns", Addons: []v1alpha1.SlotAddon{{Name: "cni", Edition: "new"}}}
	g.Expect(f.admit("a", slot)).To(Equal(v1alpha1.ReasonSlotHeld), "the canary does not have the addon")
	status := &f.members["canary"].Gate.Status
	status.Addons = []v1alpha1.AddonStatus{{Name: "cni", State: v1alpha1.AddonReady, Edition: "old"}}
	g.Expect(f.admit("a", slot)).To(Equal(v1alpha1.ReasonWaitingForWave))
	g.Expect(f.finding("a", slot).Remedy).To(ContainSubstring("override --addon"), "an override of an upgrade gives no edit its turn")
	status.Addons[0].Edition, status.Addons[0].State = "new", v1alpha1.AddonProgressing
	g.Expect(f.admit("a", slot)).To(Equal(v1alpha1.ReasonWaitingForWave), "the canary has the edit, and is not ready yet")
	status.Addons[0].State = v1alpha1.AddonReady
	g.Expect(f.admit("a", slot)).To(Equal(v1alpha1.ReasonSlotHeld))
}

func TestSlotIsGivenBackWhenANewerEditIsDeferred(t *testing.T) {
	for _, state := range []v1alpha1.AddonState{v1alpha1.AddonReady, v1alpha1.AddonFailed} {
		g, s := NewWithT(t), stateAt(v31, v31)
		addon := s.addAddon("cni", afterStep)
		s.Fleets = []*v1alpha1.FleetPolicy{{}}
		status := &v1alpha1.ClusterGateStatus{Addons: []v1alpha1.AddonStatus{{Name: "cni", State: state, Reason: v1alpha1.ReasonChangeDeferred}}}
		slot := s.AddonSlot(status.Addons)
		g.Expect(s.Keeps(slot, status)).To(BeTrue())
		addon.Generation++
		g.Expect(s.Keeps(slot, status)).To(BeFalse(), "while it is %s", state)
	}
}

func TestEditKeepsItsSlotUntilTheAddonIsReady(t *testing.T) {
	s, slot := stateAt(v31, v31), &v1alpha1.Slot{Addons: []v1alpha1.SlotAddon{{Name: "cni"}}}
	for state, keeps := range map[v1alpha1.AddonState]bool{v1alpha1.AddonProgressing: true, v1alpha1.AddonFailed: true, v1alpha1.AddonReady: false} {
		status := &v1alpha1.ClusterGateStatus{Addons: []v1alpha1.AddonStatus{{Name: "cni", State: state}}}
		NewWithT(t).Expect(s.Keeps(slot, status)).To(Equal(keeps), "while it is %s", state)
	}
}

func TestSlotForOneEditDoesNotAdmitTheNext(t *testing.T) {
	g, s, policy := NewWithT(t), stateAt(v31, v31), &v1alpha1.FleetPolicy{}
	addon := s.addAddon("cni", afterStep)
	s.Fleets = []*v1alpha1.FleetPolicy{policy}
	policy.Status.Slots = []v1alpha1.Slot{*s.AddonSlot([]v1alpha1.AddonStatus{{Name: "cni", Reason: v1alpha1.ReasonChangeDeferred}})}
	g.Expect(s.Orders(nil, nil)).To(ConsistOf(HaveField("Rationed", false)))
	addon.Generation++
	g.Expect(s.Orders(nil, nil)).To(ConsistOf(HaveField("Rationed", true)))
}

func TestACanaryWithoutAClassIsDoneWhenItsWorkersAre(t *testing.T) {
	g, f, slot := NewWithT(t), newTestFleet(), v1alpha1.Slot{Version: v32}
	canary := f.members["canary"]
	canary.Cluster.Spec.Topology, canary.Cluster.Status.Workers = clusterv1.Topology{}, &clusterv1.WorkersStatus{Versions: []clusterv1.StatusVersion{{Version: v31}}}
	g.Expect(f.admit("a", slot)).To(Equal(v1alpha1.ReasonSlotHeld), "one that no policy gates takes no part")
	canary.Gate.Status.GatedWithoutClass = true
	g.Expect(f.finding("a", slot).Message).To(ContainSubstring("has yet to bring its workers to " + v32))

	f.policy.Spec.Waves = nil
	canary.Cluster.Status.Conditions = []metav1.Condition{{Type: clusterv1.RollingOutCondition, Status: metav1.ConditionTrue}}
	g.Expect(f.admit("a", slot)).To(Equal(v1alpha1.ReasonNextInLine), "its workers' rollout counts against the limit")
}
