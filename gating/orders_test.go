package gating

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

func moving(orders []Order) (names []string) {
	for _, order := range orders {
		if !order.Frozen && !order.Remove {
			names = append(names, order.Addon.Name)
		}
	}
	return names
}

func TestWhichAddonsMayChange(t *testing.T) {
	request := callFor(beforeStep, v31, v32, v32, v32)
	held := func(name v1alpha1.CheckName, object string) []v1alpha1.CheckStatus {
		return []v1alpha1.CheckStatus{{Name: name, Result: v1alpha1.ResultFailed, Effect: v1alpha1.EffectHeld, Object: object}}
	}
	for name, tt := range map[string]struct {
		request  *v1alpha1.HookRequest
		checks   []v1alpha1.CheckStatus
		recorded v1alpha1.AddonStatus
		want     []string
	}{
		"between hooks, none":        {},
		"when healthy, those due":    {request: &request, want: []string{"base", "announcer", "cni"}},
		"when unhealthy, none":       {request: &request, checks: held(v1alpha1.CheckDatastore, "")},
		"a provider, with its needs": {request: &request, checks: held(v1alpha1.CheckVIP, ""), want: []string{"base", "announcer"}},
		"not while its check only waits": {request: &request, checks: []v1alpha1.CheckStatus{
			{Name: v1alpha1.CheckVIP, Result: v1alpha1.ResultWaiting, Effect: v1alpha1.EffectHeld},
		}},
		"one that the plan blames":      {request: &request, checks: held(v1alpha1.CheckPlan, "HelmAddon ns/csi"), want: []string{"csi"}},
		"one that may be why it is ill": {&request, held(v1alpha1.CheckDatastore, ""), v1alpha1.AddonStatus{Name: "csi", State: v1alpha1.AddonFailed}, []string{"csi"}},
		"not one that was out of reach": {&request, held(v1alpha1.CheckDatastore, ""), v1alpha1.AddonStatus{Name: "cni", State: v1alpha1.AddonUnknown}, nil},
		"not for a superseded step": {recorded: v1alpha1.AddonStatus{
			Name: "cni", State: v1alpha1.AddonPending, Follows: v1alpha1.AddonStep{Hook: beforeStep, ToVersion: v32},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := stateAt(v32, v31, end)
			s.addAddon("base", start)
			s.addAddon("announcer", beforeStep, "base").Spec.Provides = []v1alpha1.CheckName{v1alpha1.CheckVIP}
			s.addAddon("cni", beforeStep)
			s.addAddon("csi", afterStep)
			s.Gate.Status.Addons = []v1alpha1.AddonStatus{tt.recorded}
			orders := s.Orders(tt.request, tt.checks)
			g := NewWithT(t)
			g.Expect(moving(orders)).To(Equal(tt.want))
			g.Expect(orders[3]).To(And(HaveField("Follows.ToVersion", ""), HaveField("Stay", true)), "an addon that is not due takes no step")
		})
	}
}

func TestWhenANewAddonWaitsForPermission(t *testing.T) {
	request := callFor(beforeStep, v31, v32, v32, v32)
	noVIP := []v1alpha1.CheckStatus{{Name: v1alpha1.CheckVIP, Result: v1alpha1.ResultFailed, Effect: v1alpha1.EffectHeld}}
	halt := func(s *State) { s.Halts = []stored.Halt{{}} }
	policy := func(s *State) { s.Policy.Spec.AddonChanges.Approval = true }
	floor := func(s *State) {
		require := &v1alpha1.Requirements{}
		require.AddonChanges.Approval = true
		s.Fleets = []*v1alpha1.FleetPolicy{{ObjectMeta: metav1.ObjectMeta{Name: "floor"}, Spec: v1alpha1.FleetPolicySpec{Require: require}}}
	}
	for name, tt := range map[string]struct {
		state   *State
		rule    func(*State)
		age     time.Duration
		request *v1alpha1.HookRequest
		checks  []v1alpha1.CheckStatus
		waits   bool
	}{
		"on a new cluster":                     {stateAt(v31, v31), halt, time.Minute, nil, nil, false},
		"on an old one that is not available":  {stateAt(v31, v31), halt, 24 * time.Hour, nil, nil, true},
		"while Machines roll":                  {stateAt(v32, v32, end, afterStep), halt, 24 * time.Hour, nil, nil, true},
		"providing a check that passes":        {stateAt(v32, v31, end), policy, 24 * time.Hour, &request, nil, true},
		"providing one that fails":             {stateAt(v32, v31, end), policy, 24 * time.Hour, &request, noVIP, false},
		"providing one that fails, on a floor": {stateAt(v32, v31, end), floor, 24 * time.Hour, &request, noVIP, true},
	} {
		s := tt.state
		tt.rule(s)
		s.addAddon("announcer", beforeStep).Spec.Provides = []v1alpha1.CheckName{v1alpha1.CheckVIP}
		s.At, s.Cluster.Status.Conditions = noon, []metav1.Condition{{
			Type: clusterv1.ClusterControlPlaneInitializedCondition, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(noon.Add(-tt.age)),
		}}
		NewWithT(t).Expect(s.Orders(tt.request, tt.checks)).To(ConsistOf(HaveField("Bar", HaveField("Install", tt.waits))), name)
	}
}

func TestWhichAddonsAreRemoved(t *testing.T) {
	elsewhere := v1alpha1.ClusterSelector{MatchLabels: map[string]v1alpha1.LabelValue{"other": "cluster"}}
	for name, tt := range map[string]struct {
		edit     func(*v1alpha1.HelmAddon)
		recorded bool
		want     bool
	}{
		"deleted":             {func(a *v1alpha1.HelmAddon) { a.DeletionTimestamp = &metav1.Time{} }, false, true},
		"no longer selecting": {func(a *v1alpha1.HelmAddon) { a.Spec.ClusterSelector = elsewhere }, true, true},
		"never here":          {func(a *v1alpha1.HelmAddon) { a.Spec.ClusterSelector = elsewhere }, false, false},
		"kept":                {func(a *v1alpha1.HelmAddon) { a.Spec.ClusterSelector, a.Spec.DeletionPolicy = elsewhere, "" }, true, false},
		"an invalid selector": {func(a *v1alpha1.HelmAddon) { a.Spec.ClusterSelector = auditBehindInvalid()[1].Spec.ClusterSelector }, true, false},
		"moved": {func(a *v1alpha1.HelmAddon) {
			a.DeletionTimestamp, a.Annotations = &metav1.Time{}, map[string]string{"clusterctl.cluster.x-k8s.io/delete-for-move": ""}
		}, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := stateAt(v31, v31)
			addon := s.addAddon("cni", afterStep)
			addon.Spec.DeletionPolicy = v1alpha1.DeletionUninstall
			tt.edit(addon)
			s.Addons, s.Bystanders = nil, s.Addons
			if tt.recorded {
				s.Gate.Status.Addons = []v1alpha1.AddonStatus{{Name: "cni", State: v1alpha1.AddonReady}}
			}
			NewWithT(t).Expect(len(s.Orders(nil, nil)) == 1).To(Equal(tt.want))
		})
	}
}

func TestWhatAStageBeganIsResumedWithoutARecord(t *testing.T) {
	g, s := NewWithT(t), stateAt(v32, v31, end)
	s.addAddon("cni", beforeStep)
	g.Expect(s.Orders(nil, nil)).To(ConsistOf(HaveField("Resume", true)))
	g.Expect(s.Orders(new(callFor(beforeStep, v31, v32, v32, v32)), nil)).To(ConsistOf(HaveField("Resume", false)), "its stage decides afresh")
	s.Gate.Status.History = []v1alpha1.UpgradeRun{{ToVersion: v33, Result: v1alpha1.RunInProgress}}
	g.Expect(s.Orders(nil, nil)).To(ConsistOf(HaveField("Resume", false)), "the work of a superseded upgrade stops")
}

func TestDeletionUninstallsOnlyWhileClusterAPIWaits(t *testing.T) {
	g, s := NewWithT(t), stateAt(v31, v31)
	s.addAddon("lb", afterStep).Spec.UninstallOnClusterDelete = true
	s.Cluster.DeletionTimestamp = &metav1.Time{Time: noon}
	g.Expect(s.Orders(nil, nil)).To(BeEmpty())
	g.Expect(s.Orders(new(callFor(v1alpha1.BeforeClusterDelete, "", v31, v31)), nil)).To(ConsistOf(HaveField("Remove", true)))
}

func TestAddonsWaitForARolloutThatCallsNoHook(t *testing.T) {
	g, s := NewWithT(t), stateAt(v32, v32)
	s.Cluster.Spec.Topology = clusterv1.Topology{}
	s.addAddon("cni", afterStep)
	s.ControlPlane.Reported = []string{v31, v32}
	g.Expect(moving(s.Orders(nil, nil))).To(BeEmpty())
	s.ControlPlane.Reported = []string{v32}
	g.Expect(moving(s.Orders(nil, nil))).To(ConsistOf("cni"))
}
