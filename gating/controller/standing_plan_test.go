package controller

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lockkeeper-capi/lockkeeper/addons"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

func TestNewLeaderGoesOnFromThePlanOnRecord(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*rig, *standingReconciler)
		stands bool
	}{
		"nothing has changed":    {func(r *rig, _ *standingReconciler) { r.wait(planLasts - time.Minute) }, true},
		"a day has passed":       {func(r *rig, _ *standingReconciler) { r.wait(planLasts) }, false},
		"an edit of an addon":    {func(r *rig, _ *standingReconciler) { r.objects.Addons[0].Generation++ }, false},
		"other values":           {func(r *rig, _ *standingReconciler) { r.objects.ValueRevisions = map[string][]string{"cni": {"2"}} }, false},
		"other signing keys":     {func(r *rig, _ *standingReconciler) { r.objects.ChartRevisions = []string{"2"} }, false},
		"a label of the Cluster": {func(r *rig, _ *standingReconciler) { r.objects.Cluster.Labels = map[string]string{"a": "b"} }, false},
		"another version":        {func(r *rig, _ *standingReconciler) { r.objects.ControlPlane.Version = v32 }, false},
		"another revision": {func(r *rig, _ *standingReconciler) {
			r.objects.Gate.Status.Addons = []v1alpha1.AddonStatus{{Name: "cni", Revision: 2}}
		}, false},
		"other flags": {func(_ *rig, s *standingReconciler) { s.settings = "other" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.objects.Cluster.Spec.Topology.ClassRef.Name, r.objects.Cluster.Spec.Topology.Version = "", ""
			addon := r.addAddon("cni", beforeStep)
			engine := &rehearsing{rig: r, plan: addons.Plan{
				Warnings:     []addons.Obstacle{{Addon: addon, Reason: v1alpha1.ReasonNotTried, Message: "a doubt", Remedy: "Look"}},
				DefinedKinds: []schema.GroupVersionKind{{Group: "example.test", Version: "v1", Kind: "Dial"}},
			}}
			r.reconciler.engine = engine
			leader, first, second := standingReconciler{gateReconciler: r.reconciler, ownChecks: r.reconciler.checks}, &scheduled{}, &scheduled{}
			r.Expect(leader.try(r.ctx, &r.objects, first)).To(Succeed())
			onRecord, err := json.Marshal(first.answer)
			r.Expect(err).NotTo(HaveOccurred())
			r.Expect(json.Unmarshal(onRecord, &second.answer)).To(Succeed())

			engine.plan = addons.Plan{Obstacles: []addons.Obstacle{{Addon: addon, Reason: v1alpha1.ReasonChartNotFound}}}
			tc.change(r, &leader)
			r.Expect(leader.try(r.ctx, &r.objects, second)).To(Succeed())
			if tc.stands {
				r.Expect(json.Marshal(second.answer)).To(MatchJSON(onRecord))
				r.Expect(second.answer.Findings).To(ContainElement(HaveField("Message", "a doubt")))
				r.Expect(r.subjects[len(r.subjects)-1].DryRun.DefinedKinds).To(ConsistOf(HaveField("Kind", "Dial")))
			} else {
				r.Expect(second.answer.Findings).To(ContainElement(HaveField("Reason", v1alpha1.ReasonChartNotFound)))
				r.Expect(second.answer.Plan).To(BeNil(), "a plan with an obstacle is made again at each try")
			}
		})
	}
}

// rehearsing is the rig's engine, with a whole plan for a dry run.
type rehearsing struct {
	*rig
	plan addons.Plan
}

func (e *rehearsing) Rehearse(context.Context, *addons.Cluster, []*v1alpha1.HelmAddon, addons.Route, bool) *addons.Plan {
	return new(e.plan)
}
