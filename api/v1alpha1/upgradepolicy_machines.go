package v1alpha1

import "slices"

// BetweenMachines is the stage before a rollout drains a Machine. Cluster API has no lifecycle hook for it.
const BetweenMachines Hook = "BetweenMachines"

// CheckMachines waits for a rollout's last Machine to be replaced before the next one is drained.
const CheckMachines CheckName = "machines"

// MachinesHookAnnotation is the pre-drain hook by which a Machine waits at the gate between Machines.
const MachinesHookAnnotation = "pre-drain.delete.hook.machine.cluster.x-k8s.io/lockkeeper-machines"

// HeldInRolloutAnnotation marks a Machine that has waited at that gate as outdated. It keeps its place in the line
// even if the rollout is taken back.
const HeldInRolloutAnnotation = "lockkeeper.cluster.x-k8s.io/held-in-rollout"

// The conditions of the gate between Machines.
const (
	// SafeToDrainCondition on a Machine that is being deleted says why it waits, or why it was let go.
	SafeToDrainCondition = "SafeToDrain"
	// MachineLeavingCondition on a Cluster is True while a Machine is past the gate and not yet gone.
	// The time at which it last became False is the last departure.
	MachineLeavingCondition = "MachineLeaving"
)

// MachineRule turns on the gate between Machines. A rollout then drains one Machine at a time, and only once the last
// replacement is Ready, the addons are healthy, and the custom checks of stage BetweenMachines pass.
type MachineRule struct {
	// pause is the least time from one Machine's departure to the next one's drain.
	// +optional
	Pause Duration `json:"pause,omitempty"`
}

// WithoutClassRule gates the upgrades of Clusters that have no ClusterClass. A change of the control plane's version is
// refused unless it has permission and the Cluster is ready for it, and workers are not drained until the control plane has passed.
type WithoutClassRule struct {
	// maxReadinessAge is how old the standing readiness may be when the version is changed. It is worked out again
	// after half of that. The default is 10m, and the least is 1m.
	// +optional
	MaxReadinessAge Duration `json:"maxReadinessAge,omitempty"`
}

// GatesMachines reports whether the spec asks for the gate between Machines, itself or by giving a custom check that stage.
func (s *UpgradePolicySpec) GatesMachines() bool {
	return s.Machines != nil || slices.ContainsFunc(s.Checks.Custom, func(c CustomCheck) bool {
		return c.Mode != ModeOff && slices.Contains(c.Stages, BetweenMachines)
	})
}
