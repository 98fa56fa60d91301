package progress

import (
	"slices"
	"time"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
)

// Recorded is what the ClusterGate remembers of the latest upgrade. Decisions read this, and never the history itself.
type Recorded struct {
	// InProgress means that an upgrade is on record as not having ended. It may be one to an earlier target.
	InProgress bool
	// Current means that the upgrade in progress is to the Cluster's target.
	Current bool
	// Completed means that the upgrade to the target was seen to end.
	Completed bool
	// Retargeted means that the Cluster's target changed in the middle of this upgrade or of the one before it.
	Retargeted bool
	// LeftTarget means that the latest upgrade was seen to start from the version that is now the target.
	LeftTarget bool
	// StepTaken means that Cluster API has got past a BeforeControlPlaneUpgrade.
	StepTaken bool
	// stepSeen means that it was seen to, on the way to the present target.
	stepSeen bool
	// From is the version that the latest upgrade left, before any change of its target. It is empty if the record
	// began in the middle of a step.
	From      string
	StartedAt time.Time

	history []v1alpha1.UpgradeRun
}

// RecordedOf reads a ClusterGate, given its Cluster's target.
func RecordedOf(gate *v1alpha1.ClusterGate, target string) Recorded {
	history := gate.Status.History
	if len(history) == 0 {
		return Recorded{}
	}
	latest := &history[0]
	toTarget := kubeversion.Same(latest.ToVersion, target)
	r := Recorded{InProgress: latest.Result == v1alpha1.RunInProgress, From: origin(history), StartedAt: latest.StartedAt.Time, history: history}
	r.Current = r.InProgress && toTarget
	r.Completed = latest.Result == v1alpha1.RunCompleted && toTarget
	r.Retargeted = r.InProgress && !toTarget
	for _, run := range history[:min(len(history), 2)] {
		r.Retargeted = r.Retargeted || run.Result == v1alpha1.RunSuperseded
	}
	for _, s := range latest.Stages {
		switch {
		case s.Hook == v1alpha1.BeforeClusterUpgrade && s.Result != v1alpha1.ReasonUnobserved:
			r.LeftTarget = kubeversion.Same(latest.FromVersion, target)
		case s.Hook == v1alpha1.BeforeControlPlaneUpgrade && s.FinishedAt != nil:
			r.StepTaken, r.stepSeen = true, r.stepSeen || toTarget && s.Result != v1alpha1.ReasonUnobserved
		}
	}
	return r
}

// Untried reports whether the Cluster has been given a new target, and has taken no step towards it.
func (r Recorded) Untried() bool { return r.Retargeted && !r.stepSeen }

// origin follows the latest upgrade back through the targets that it had before. Cluster API does not call
// BeforeClusterUpgrade again for a new target.
func origin(history []v1alpha1.UpgradeRun) string {
	continued := slices.ContainsFunc(history[0].Stages, func(s v1alpha1.StageRecord) bool {
		return s.Hook == v1alpha1.BeforeClusterUpgrade && s.Result == v1alpha1.ReasonUnobserved
	})
	if continued && len(history) > 1 && history[1].Result == v1alpha1.RunSuperseded {
		return origin(history[1:])
	}
	return history[0].FromVersion
}

// openedNow is opened for the upgrade that is in progress alone.
func (r Recorded) openedNow(hook v1alpha1.Hook, version string) bool {
	return r.Current && Recorded{history: r.history[:1]}.opened(hook, version)
}

// opened reports whether a stage of the step to a version was seen to open. That may have been under an earlier target.
func (r Recorded) opened(hook v1alpha1.Hook, version string) bool {
	open := []string{v1alpha1.ReasonPassed, v1alpha1.ReasonOverridden, v1alpha1.ReasonAudited}
	return slices.ContainsFunc(r.history, func(run v1alpha1.UpgradeRun) bool {
		return slices.ContainsFunc(run.Stages, func(s v1alpha1.StageRecord) bool {
			return s.Hook == hook && kubeversion.Same(s.Version, version) && slices.Contains(open, s.Result)
		})
	})
}
