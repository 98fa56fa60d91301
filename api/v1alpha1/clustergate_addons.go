package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AddonState is the state of an addon on one Cluster.
// +kubebuilder:validation:Enum=Pending;Progressing;Ready;Suspended;Failed;Stalled;Unknown;Removing;Removed
type AddonState string

// The states of an addon.
const (
	// AddonPending waits for a dependency, or for the cluster to exist.
	AddonPending AddonState = "Pending"
	// AddonProgressing is being fetched, applied or tested, or is not ready yet.
	AddonProgressing AddonState = "Progressing"
	// AddonReady runs its wanted version and is ready.
	AddonReady AddonState = "Ready"
	// AddonSuspended is left alone, and is in no upgrade's way.
	AddonSuspended AddonState = "Suspended"
	// AddonFailed has a fault, and is tried or looked at again.
	AddonFailed AddonState = "Failed"
	// AddonStalled has used up its retries, and waits for an edit.
	AddonStalled AddonState = "Stalled"
	// AddonUnknown could not be looked at.
	AddonUnknown AddonState = "Unknown"
	// AddonRemoving is being uninstalled.
	AddonRemoving AddonState = "Removing"
	// AddonRemoved has been uninstalled.
	AddonRemoved AddonState = "Removed"
)

// AddonStatus is the state of one addon on one Cluster.
type AddonStatus struct {
	// name is the addon's name.
	Name string `json:"name"`

	// kind is ObservedAddon or FleetAddon. It is empty for a HelmAddon.
	// +optional
	Kind string `json:"kind,omitempty"`

	// observedGeneration is the HelmAddon's generation that was last acted on. It trails while an edit waits for its stage.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// edition is a digest of the addon's generation and of the values that all its Clusters share, as last acted on.
	// Clusters with the same edition have taken the same change.
	// +optional
	Edition string `json:"edition,omitempty"`

	// state is Pending, Progressing, Ready, Suspended, Failed, Stalled, Unknown, Removing or Removed.
	State AddonState `json:"state"`

	// reason is the cause of the state, as one word.
	// +optional
	Reason string `json:"reason,omitempty"`

	// message says what was seen.
	// +optional
	Message string `json:"message,omitempty"`

	// remedy says what to do about it.
	// +optional
	Remedy string `json:"remedy,omitempty"`

	// warning says that the change to wantedVersion skips a minor version of the chart. It stays until that changes.
	// +optional
	Warning string `json:"warning,omitempty"`

	// deadMachines are worker Machines that keep the addon from becoming ready, and that can be deleted to free it.
	// +optional
	// +listType=atomic
	DeadMachines []string `json:"deadMachines,omitempty"`

	// needsRerun means that one of its Jobs or Pods has ended badly. The retry annotation runs that again.
	// +optional
	NeedsRerun bool `json:"needsRerun,omitempty"`

	// wantedVersion is the chart version that should run now, or the range of an observed addon.
	// +optional
	WantedVersion string `json:"wantedVersion,omitempty"`

	// runningVersion is the chart version of the deployed revision.
	// +optional
	RunningVersion string `json:"runningVersion,omitempty"`

	// revision is the number of the release's latest revision, as it was last read.
	// +optional
	Revision int64 `json:"revision,omitempty"`

	// chartDigest is the start of the SHA-256 of the deployed revision's chart archive, if Lockkeeper applied that.
	// +optional
	ChartDigest string `json:"chartDigest,omitempty"`

	// content is a digest of the addon's spec and of its sources of values, as they were last applied.
	// +optional
	Content string `json:"content,omitempty"`

	// readySince is when that content and that revision were first seen ready.
	// +optional
	ReadySince *metav1.Time `json:"readySince,omitempty"`

	// waiting is a change that waits for permission or for its turn.
	// +optional
	Waiting *WaitingEdit `json:"waiting,omitempty"`

	// follows is the Kubernetes version for which the chart version is chosen, and the stage that allowed it.
	// +optional
	Follows AddonStep `json:"follows,omitzero"`

	// proven is a digest of the last change to an observed addon that was seen ready.
	// +optional
	Proven string `json:"proven,omitempty"`

	// suspectedSince dates the first change to an observed addon that may have made a Node sick. Later changes do not
	// excuse that Node. It goes when the addon is ready.
	// +optional
	SuspectedSince *metav1.Time `json:"suspectedSince,omitempty"`

	// droppedValues are the first paths that an adopted release has, or had, in its values and the addon does not set.
	// They stay until the addon is next edited.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	DroppedValues []string `json:"droppedValues,omitempty"`

	// drift lists the first few objects and fields that differ from the manifest.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	Drift []string `json:"drift,omitempty"`
}

// AddonStep is the Kubernetes version for which an addon's chart version is chosen.
type AddonStep struct {
	// hook is the stage at which the addon was let change. It is empty between upgrades.
	// +optional
	Hook Hook `json:"hook,omitempty"`

	// fromVersion is a Kubernetes version that the chart should support as well, if one does.
	// +optional
	FromVersion string `json:"fromVersion,omitempty"`

	// toVersion is the Kubernetes version that the chart must support.
	// +optional
	ToVersion string `json:"toVersion,omitempty"`
}
