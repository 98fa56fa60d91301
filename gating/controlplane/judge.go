package controlplane

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/finding"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/provider"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// stalledRollout is how long a rollout runs before its template is suspected.
const stalledRollout = 30 * time.Minute

func judge(f facts) []check.Finding {
	if f.backend.Cause != nil {
		return f.backend.Cause
	}
	paused, ofStatus := judgePause(f), judgeReadiness(f)
	// A paused or unready control plane also has stale conditions and too few replicas. Reporting those would bury the cause.
	if !finding.AnyHolds(paused) && !finding.AnyHolds(ofStatus) {
		ofStatus = slices.Concat(ofStatus, judgeConditions(f), judgeFreshness(f), judgeRollout(f))
	}
	findings := slices.Concat(paused, excuseAhead(f, ofStatus), judgeVersions(f), judgeSkew(f), f.unobserved)
	if !finding.AnyHolds(findings) {
		findings = append(findings, judgeNodes(f)...)
	}
	if len(findings) > 0 {
		return findings
	}
	healthy := check.Passed(v1alpha1.ReasonControlPlaneHealthy, "its signals agree, and the API server is ready at "+f.live.version)
	healthy.Object = f.status.Ref
	return []check.Finding{healthy}
}

// fault is a finding that may be ordinary lag at first.
func (f facts) fault(reason, object, message, remedy string) []check.Finding {
	return []check.Finding{{Result: v1alpha1.ResultFailed, Reason: reason, Object: object, Message: message, Remedy: remedy, Grace: f.grace}}
}

func judgePause(f facts) []check.Finding {
	const message = "is paused, so its status is frozen and it would not take a new version"
	if f.status.Paused {
		return f.fault(v1alpha1.ReasonControlPlanePaused, f.status.Ref, message, "Remove its annotation "+clusterv1.PausedAnnotation)
	}
	// No check runs for a paused Cluster. A provider that does not watch Clusters misses the end of their pause.
	if meta.IsStatusConditionTrue(f.status.Conditions, clusterv1.PausedCondition) {
		return f.fault(v1alpha1.ReasonControlPlanePaused, f.status.Ref, "has condition Paused and a frozen status, although neither it nor its Cluster is paused",
			"Check that its provider is running, and add any annotation to it so that the provider reconciles it")
	}
	if paused := f.backend.Paused; paused != nil {
		return f.fault(v1alpha1.ReasonControlPlanePaused, paused.Object, message, paused.Remedy)
	}
	return nil
}

// judgeNodes finds a dead member that the provider does not report, since it lags, is down, or does not look at Nodes.
func judgeNodes(f facts) []check.Finding {
	if f.live == nil || len(f.live.silent) == 0 {
		return nil
	}
	return f.fault(v1alpha1.ReasonControlPlaneSignalsDisagree, f.status.Ref,
		"reports no fault, but the kubelet on control plane Node "+text.List(f.live.silent)+" has stopped reporting",
		"Repair or replace that machine; if it is gone for good, delete its Node")
}

func judgeConditions(f facts) []check.Finding {
	if f.backend.ExplainsConditions {
		return nil
	}
	var bad []string
	for _, name := range f.traits.HealthConditions {
		c := meta.FindStatusCondition(f.status.Conditions, name)
		switch {
		case c == nil || c.Status == metav1.ConditionTrue:
		case provider.Behind(c.ObservedGeneration, f.status.Generation):
			// The provider has stopped updating this condition.
		case c.Status == metav1.ConditionUnknown && f.status.Replicas != nil && f.awaitsTemplate(*f.status.Replicas):
			// A new Machine that never gets a Node causes that. The others count as ready only if their components are healthy.
		default:
			bad = append(bad, strings.TrimSuffix(fmt.Sprintf("condition %s is %s: %s", name, c.Status, text.Line(text.Stable(c.Message), 160)), ": "))
		}
	}
	if len(bad) == 0 {
		return nil
	}
	return f.fault(v1alpha1.ReasonControlPlaneDegraded, f.status.Ref, strings.Join(bad, "; "), "Repair what the condition names")
}

func judgeFreshness(f facts) []check.Finding {
	stale := func(object, what, controller string) []check.Finding {
		return f.fault(v1alpha1.ReasonControlPlaneStatusStale, object, what+" describes an older generation of its spec",
			"Check that "+controller+" is running, and read its log")
	}
	p := f.status
	if provider.Behind(p.ObservedGeneration, p.Generation) {
		return stale(p.Ref, "its status", "the control plane provider")
	}
	for _, name := range f.readinessConditions() {
		if c := meta.FindStatusCondition(p.Conditions, name); c != nil && provider.Behind(c.ObservedGeneration, p.Generation) && !f.backend.ExplainsConditions {
			return stale(p.Ref, "condition "+name, "the control plane provider")
		}
	}
	if behind := f.backend.Stale; behind != nil {
		return stale(behind.Object, "its status", behind.Controller)
	}
	return nil
}

// judgeRollout prefers the counters, which say more than a condition does.
func judgeRollout(f facts) []check.Finding {
	findings, c := judgeReplicas(f), f.traits.Rollout
	counted := slices.ContainsFunc(findings, func(found check.Finding) bool { return found.Reason == v1alpha1.ReasonControlPlaneRollingOut })
	if c == nil || counted {
		return findings
	}
	return append(findings, check.Finding{
		Result: v1alpha1.ResultWaiting, Reason: v1alpha1.ReasonControlPlaneRollingOut, Object: f.status.Ref,
		Message: fmt.Sprintf("is being updated: condition %s is %s", c.Type, c.Status), Remedy: "Wait; if it does not move, read its provider's log",
	})
}

func judgeReplicas(f facts) []check.Finding {
	// The control plane object's counters are only copies of the backend's.
	if f.backend.Replicas != nil {
		if findings := judgeCounters(f, f.backend.ReplicasOf, *f.backend.Replicas); findings != nil {
			return findings
		}
	}
	if f.status.Replicas == nil || f.backend.ReplacesCounters {
		return nil
	}
	return judgeCounters(f, f.status.Ref, *f.status.Replicas)
}

func judgeCounters(f facts, object string, r provider.Replicas) []check.Finding {
	serving := r.Serving()
	if !r.Rolling() {
		if serving >= r.Wanted {
			return nil
		}
		return f.fault(v1alpha1.ReasonControlPlaneDegraded, object,
			fmt.Sprintf("%d of %d replicas are ready and available", serving, r.Wanted), "Repair or replace the others")
	}
	rollout := check.Finding{
		Result: v1alpha1.ResultWaiting, Reason: v1alpha1.ReasonControlPlaneRollingOut, Object: object,
		Message: fmt.Sprintf("is scaling or rolling out: %d replicas wanted, %d present, %d up to date, %d ready", r.Wanted, r.Total, r.UpToDate, serving),
		Remedy:  "Wait; if it does not move, look at the newest replica",
	}
	if f.awaitsTemplate(r) {
		rollout.Result = v1alpha1.ResultWarning
		rollout.Remedy = "If its template is at fault, correct it: the correction arrives with the new version"
	}
	return []check.Finding{rollout}
}

// awaitsTemplate reports whether a rollout has stalled with enough replicas serving.
// A rollout to a bad template ends only with a new template, which Cluster API delivers together with the next version.
func (f facts) awaitsTemplate(r provider.Replicas) bool {
	rollout := cmp.Or(f.status.RolloutWhile(metav1.ConditionTrue, clusterv1.RollingOutCondition), f.traits.Rollout, f.backend.Rollout)
	return f.beforeStep && r.Rolling() && r.Serving() >= r.Wanted &&
		rollout != nil && f.now.Sub(rollout.LastTransitionTime.Time) > stalledRollout
}
