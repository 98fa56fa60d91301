package orders

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/permission"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/verdict"
	"github.com/lockkeeper-capi/lockkeeper/internal/addonorder"
	"github.com/lockkeeper-capi/lockkeeper/internal/stage"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// bar returns nil if a change to the addon has permission.
func bar(o *stored.Objects, addon *v1alpha1.HelmAddon, atStage bool) *addonorder.Bar {
	holding := slices.DeleteFunc(permission.ForAddon(o, addon, atStage), func(c v1alpha1.CheckStatus) bool { return !verdict.Holds(c) })
	if len(holding) == 0 {
		return nil
	}
	// An addon that comes to a working cluster is a change. One that a cluster starts with, or has lost, is not.
	last := o.RecordedAddon(addon.Name)
	arrives := last.Name == "" && established(o)
	stillWaits := last.Waiting != nil && last.Revision == 0
	return &addonorder.Bar{Findings: holding, Install: arrives || stillWaits}
}

// established reports whether a Cluster is no longer new. Available alone would not do, since scaling interrupts it.
func established(o *stored.Objects) bool {
	const newFor = time.Hour
	started := meta.FindStatusCondition(o.Cluster.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition)
	return meta.IsStatusConditionTrue(o.Cluster.Status.Conditions, clusterv1.ClusterAvailableCondition) ||
		started != nil && started.Status == metav1.ConditionTrue && o.At.Sub(started.LastTransitionTime.Time) > newFor
}

// noteEdit adds to an addon's status which content it has taken, and what a change that waits is waiting for.
func noteEdit(o *stored.Objects, order addonorder.Order, last v1alpha1.AddonStatus, status *v1alpha1.AddonStatus) {
	edit, deferred := o.EditOf(order.Addon), status.Reason == v1alpha1.ReasonChangeDeferred
	status.Content = last.Content
	// Without a record, a revision may be older than the edit.
	applied := last.Name != "" && status.Revision > last.Revision && order.Bar == nil
	if inSync := status.State == v1alpha1.AddonReady; !order.Remove && !deferred && (inSync || applied) {
		status.Content = edit.Content
	}
	switch bar := order.Bar; {
	case bar != nil && (deferred || bar.Install && status.Revision == 0):
		status.Waiting = &v1alpha1.WaitingEdit{Content: edit.Content}
		for _, finding := range bar.Findings {
			if !slices.Contains(status.Waiting.Checks, finding.Name) {
				status.Waiting.Checks = append(status.Waiting.Checks, finding.Name)
			}
		}
		if main := bar.Findings[0]; deferred {
			status.Message, status.Remedy = text.Line(status.Message+"; "+main.Object+": "+main.Message, verdict.MaxFindingLength), main.Remedy
		}
	case deferred && order.Rationed && !order.Frozen:
		status.Waiting = &v1alpha1.WaitingEdit{Content: edit.Content}
	}
}

// Unapproved reports on the edits on record that would hold a request.
func Unapproved(o *stored.Objects, request v1alpha1.HookRequest) []check.Finding {
	return situation{objects: o, request: &request}.unapproved(o.Gate.Status.Addons)
}

// unapproved holds an upgrade whose stage would apply an edit that is not approved. It does so before the control
// plane's step too, which cannot be taken back.
func (s situation) unapproved(statuses []v1alpha1.AddonStatus) (findings []check.Finding) {
	for _, status := range statuses {
		addon := s.objects.Addon(status.Name)
		if addon == nil || status.Waiting == nil || !stage.PrecedesStep(s.request.Hook) && !stage.Due(addon.Stage(), s.request.Hook) {
			continue
		}
		if bar := bar(s.objects, addon, true); bar != nil {
			main := bar.Findings[0]
			findings = append(findings, check.Finding{
				Result: v1alpha1.ResultWaiting, Reason: v1alpha1.ReasonEditNotApproved, Object: Ref(addon), Addon: addon.Name,
				Message: "the upgrade would apply an edit that waits: " + main.Object + ": " + main.Message, Remedy: main.Remedy,
			})
		}
	}
	return findings
}
