package preflight

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/snapshot"
	"github.com/lockkeeper-capi/lockkeeper/gating"
)

func TestAFleetCanBeCheckedMidway(t *testing.T) {
	const old, target, pending = "v1.32.3", "v1.33.4", "AfterClusterUpgrade,AfterWorkersUpgrade"
	for name, tt := range map[string]struct {
		step, pending    string
		unreadable, held bool
		// want is empty if the controller has to be asked.
		want v1alpha1.PreflightResult
	}{
		"not begun":                        {step: old},
		"not begun, and unreadable":        {step: old, unreadable: true},
		"at an earlier step":               {step: old, pending: pending},
		"workers roll":                     {step: target, pending: pending, want: underWay},
		"the control plane cannot be read": {step: target, pending: pending, unreadable: true, want: underWay},
		"held after its last step":         {step: target, pending: pending, held: true, want: v1alpha1.PreflightWouldHold},
		"finished":                         {step: target, want: upToDate},
	} {
		t.Run(name, func(t *testing.T) {
			c := &snapshot.Cluster{Cluster: &clusterv1.Cluster{}}
			c.Spec.Topology.Version, c.Gate.Status.Version = target, old
			c.Annotations = map[string]string{runtimev1.PendingHooksAnnotation: tt.pending, clusterv1.ClusterTopologyUpgradeStepAnnotation: tt.step}
			if !tt.unreadable {
				c.ControlPlane = &gating.ControlPlane{Version: tt.step}
			}
			if tt.held {
				c.Gate.Status.Verdict = &v1alpha1.Verdict{Request: v1alpha1.HookRequest{Hook: v1alpha1.AfterWorkersUpgrade, ToVersion: target, TargetVersion: target}}
				c.Gate.Status.Checks = []v1alpha1.CheckStatus{{Name: v1alpha1.CheckVIP, Effect: v1alpha1.EffectHeld}}
			}
			status, known := arrived(c, target)
			NewWithT(t).Expect(status).To(And(HaveField("Result", tt.want), HaveField("Checks", c.Gate.Status.Checks)))
			NewWithT(t).Expect(known).To(Equal(tt.want != ""))
		})
	}
}

func TestAHeldMachineFailsTheCheck(t *testing.T) {
	const target = "v1.33.4"
	c := &snapshot.Cluster{Cluster: &clusterv1.Cluster{}, ControlPlane: &gating.ControlPlane{Version: target}}
	c.Spec.Topology.Version = target
	c.Annotations = map[string]string{runtimev1.PendingHooksAnnotation: "AfterClusterUpgrade", clusterv1.ClusterTopologyUpgradeStepAnnotation: target}
	c.Machines = []clusterv1.Machine{{
		ObjectMeta: metav1.ObjectMeta{Name: "cp", DeletionTimestamp: &metav1.Time{}, Annotations: map[string]string{v1alpha1.VIPHookAnnotation: ""}},
		Status:     clusterv1.MachineStatus{Conditions: []metav1.Condition{{Type: v1alpha1.VIPSafeToDeleteCondition, Status: metav1.ConditionFalse}}},
	}}
	status, _ := arrived(c, target)
	NewWithT(t).Expect(Report{Items: []Outcome{{UpgradePreflightStatus: status}}}.Passes(true)).To(BeFalse())
}
