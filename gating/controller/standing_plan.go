package controller

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lockkeeper-capi/lockkeeper/addons"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
	"github.com/lockkeeper-capi/lockkeeper/internal/version"
)

const (
	// planLasts is how long a plan stands although a chart, or the cluster's APIs, may have changed.
	planLasts = 24 * time.Hour
	// maxDefinedKinds is the most that a PlanRecord takes.
	maxDefinedKinds = 500
)

// planInputs includes the manager's version and settings, since another manager may refuse what this one allows.
func planInputs(live *stored.Objects, way v1alpha1.HookRequest, settings string) string {
	content := fmt.Appendf(nil, "%q", [][]string{{live.PlanInputs(), version.String(), settings}, way.ControlPlaneSteps, way.WorkerSteps})
	return fmt.Sprintf("%.12x", sha256.Sum256(content))
}

// recordPlan returns nil for a plan that has to be made again at the next try: an obstacle may lie outside the inputs.
func recordPlan(plan *addons.Plan, inputs string, now time.Time) *v1alpha1.PlanRecord {
	if len(plan.Obstacles) > 0 {
		return nil
	}
	record := &v1alpha1.PlanRecord{Inputs: inputs, MadeAt: metav1.NewTime(now).Rfc3339Copy()}
	for _, defined := range plan.DefinedKinds {
		if kind := metav1.GroupVersionKind(defined); !slices.Contains(record.DefinedKinds, kind) {
			record.DefinedKinds = append(record.DefinedKinds, kind)
		}
		if len(record.DefinedKinds) > maxDefinedKinds {
			return nil
		}
	}
	return record
}

// recallPlan returns as much of an earlier answer's plan as a try needs, or nil if that plan no longer stands.
func recallPlan(answer *v1alpha1.NextMinor, objects *stored.Objects, inputs string, now time.Time) *addons.Plan {
	if answer == nil || answer.Plan == nil || answer.Plan.Inputs != inputs || now.Sub(answer.Plan.MadeAt.Time).Abs() >= planLasts {
		return nil
	}
	plan := &addons.Plan{}
	for _, kind := range answer.Plan.DefinedKinds {
		plan.DefinedKinds = append(plan.DefinedKinds, schema.GroupVersionKind(kind))
	}
	for _, f := range answer.Findings {
		if addon := objects.Addon(f.Addon); addon != nil && f.Name == v1alpha1.CheckPlan && f.Result == v1alpha1.ResultWarning {
			plan.Warnings = append(plan.Warnings, addons.Obstacle{Addon: addon, Reason: f.Reason, Message: f.Message, Remedy: f.Remedy})
		}
	}
	return plan
}
