package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The conditions of a ClusterGate that are about its next upgrade.
const (
	// UpgradeableCondition says whether the Cluster could go to its next minor version now.
	UpgradeableCondition = "Upgradeable"
	// ProtectedCondition says whether a gate would hold an upgrade that is not safe.
	ProtectedCondition = "Protected"
)

// Reasons of the Upgradeable and Protected conditions. Upgradeable can also have the reason of its main finding.
const (
	// ReasonUpgradeable means that nothing is in the way of the next minor version. There may be warnings.
	// Result: `Upgradeable` is True.
	ReasonUpgradeable = "Upgradeable"
	// ReasonNoControlPlane means that the Cluster has no control plane object, so there is no version to go on from.
	// Result: `Upgradeable` is Unknown.
	ReasonNoControlPlane = "NoControlPlane"

	// ReasonProtected means that a gate would hold an unsafe upgrade.
	// Result: `Protected` is True.
	ReasonProtected = "Protected"
	// ReasonNoClusterClass means that the Cluster has no ClusterClass, so Cluster API calls no hook for it.
	// Result: `Protected` is False.
	// Remedy: Set `withoutClass` in its policy, or read `Upgradeable` before you upgrade it.
	ReasonNoClusterClass = "NoClusterClass"
	// ReasonExtensionConfigMissing means that no ExtensionConfig registers Lockkeeper.
	// Result: `Protected` is False.
	// Remedy: Follow "LockkeeperUndiscovered" in the runbook.
	ReasonExtensionConfigMissing = "ExtensionConfigMissing"
	// ReasonExtensionNotDiscovered means that Cluster API has not found Lockkeeper's handlers.
	// Result: `Protected` is False.
	// Remedy: Follow "LockkeeperUndiscovered" in the runbook.
	ReasonExtensionNotDiscovered = "ExtensionNotDiscovered"
	// ReasonNamespaceNotSelected means that the ExtensionConfig's `namespaceSelector` leaves the Cluster out.
	// Result: `Protected` is False.
	// Remedy: Widen the selector, or label the namespace.
	ReasonNamespaceNotSelected = "NamespaceNotSelected"
	// ReasonAuditMode means that the Cluster's policy records findings and holds nothing.
	// Result: `Protected` is False.
	// Remedy: Set the UpgradePolicy's `mode` to `Enforce`.
	ReasonAuditMode = "AuditMode"
)

// Reasons that only a dry run and the standing readiness give.
const (
	// ReasonVersionNotOffered means that the ClusterClass lists versions, and has no way to the next minor version.
	// Remedy: Add the version to the ClusterClass.
	ReasonVersionNotOffered = "VersionNotOffered"
	// ReasonPassesNow means that a custom check of a later stage passes on the cluster as it is now.
	ReasonPassesNow = "PassesNow"
	// ReasonDeselected means that with the previewed files, an addon would no longer select the Cluster. This only warns.
	// Remedy: If that is not meant, correct the selector or the Cluster's labels.
	ReasonDeselected = "Deselected"
)

// NextMinor is what a dry run of the upgrade to the next minor version finds. Approvals, windows and fleets play no part.
type NextMinor struct {
	// fromVersion is the control plane's version.
	FromVersion string `json:"fromVersion"`

	// version is the newest of the next minor that the ClusterClass lists, or else that minor's first.
	Version string `json:"version"`

	// triedAt is when it was worked out. It is kept only for a Cluster that is gated without a ClusterClass.
	// +optional
	TriedAt *metav1.Time `json:"triedAt,omitempty"`

	// inputs is a digest of the policies and addons that it was worked out for. It is kept along with triedAt.
	// +optional
	Inputs string `json:"inputs,omitempty"`

	// findings are those that did not pass, worst first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Findings []CheckStatus `json:"findings,omitempty"`

	// plan stands for the addon plan, if that had no obstacle. Its warnings are among the findings.
	// +optional
	Plan *PlanRecord `json:"plan,omitempty"`
}

// PlanRecord lets later tries, also those of another leader, go on from an addon plan without fetching a chart.
type PlanRecord struct {
	// inputs is a digest of all that the plan was made from.
	Inputs string `json:"inputs"`

	// madeAt is when the charts were rendered. After a day they are rendered again.
	MadeAt metav1.Time `json:"madeAt"`

	// definedKinds are those whose CRDs the addons would apply on the way.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=500
	DefinedKinds []metav1.GroupVersionKind `json:"definedKinds,omitempty"`
}
