package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterGate is Lockkeeper's record of one Cluster: what Cluster API last asked, whether it may go on, and why not.
// Lockkeeper makes it, under the Cluster's name, and rebuilds it if it is deleted. It is not for editing.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=cluster-api;lockkeeper
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Stage",type=string,JSONPath=`.status.verdict.request.hook`
// +kubebuilder:printcolumn:name="Step",type=string,JSONPath=`.status.verdict.request.toVersion`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.verdict.reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Upgradeable",type=string,JSONPath=`.status.conditions[?(@.type=="Upgradeable")].status`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ClusterGate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is written by the hook handlers.
	// +optional
	Spec ClusterGateSpec `json:"spec,omitzero"`

	// status is written by the controller.
	// +optional
	Status ClusterGateStatus `json:"status,omitzero"`
}

// ClusterGateSpec is written by the hook handlers.
type ClusterGateSpec struct {
	// request is the last hook call that the live objects bore out. It counts only while they still do.
	// +optional
	Request *HookRequest `json:"request,omitempty"`
}

// HookRequest is what Cluster API asked at a lifecycle hook.
type HookRequest struct {
	// hook is the lifecycle hook.
	// +kubebuilder:validation:Enum=BeforeClusterCreate;BeforeClusterUpgrade;BeforeControlPlaneUpgrade;AfterControlPlaneUpgrade;BeforeWorkersUpgrade;AfterWorkersUpgrade;AfterClusterUpgrade;BeforeClusterDelete
	Hook Hook `json:"hook"`

	// fromVersion is the Kubernetes version that the step leaves: the control plane's, or at the worker hooks
	// the oldest worker's. It is empty if neither Cluster API nor the previous request tells.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	FromVersion string `json:"fromVersion,omitempty"`

	// toVersion is the Kubernetes version of the step. At BeforeClusterUpgrade it is the final target.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	ToVersion string `json:"toVersion,omitempty"`

	// targetVersion is the Cluster's spec.topology.version.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	TargetVersion string `json:"targetVersion,omitempty"`

	// controlPlaneSteps are the versions that the control plane has still to take, in order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=256
	ControlPlaneSteps []string `json:"controlPlaneSteps,omitempty"`

	// workerSteps are the versions that the workers have still to take, in order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=256
	WorkerSteps []string `json:"workerSteps,omitempty"`

	// clusterGeneration is the Cluster's generation at BeforeClusterUpgrade. It keeps the request of an upgrade
	// that was taken back from counting for a later one to the same version.
	// +optional
	ClusterGeneration int64 `json:"clusterGeneration,omitempty"`

	// requestedAt is when the request was first recorded.
	// +optional
	RequestedAt metav1.Time `json:"requestedAt,omitzero"`

	// attempt goes up whenever a handler asks for a verdict, or for an old one to be confirmed.
	// +optional
	Attempt int64 `json:"attempt,omitempty"`
}

// ClusterGateStatus is written by the controller.
type ClusterGateStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions holds Ready, Paused, Upgradeable, Protected, and one condition for each stage, whose type is the hook's name.
	// Stage conditions are reset at each step of a chained upgrade, and their message names the step's version.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// version is the Kubernetes version at which the Cluster was last seen with no upgrade under way.
	// +optional
	Version string `json:"version,omitempty"`

	// gatedWithoutClass means that the Cluster has no ClusterClass, and a policy gates its upgrades all the same.
	// +optional
	GatedWithoutClass bool `json:"gatedWithoutClass,omitempty"`

	// policy is the name of the UpgradePolicy that applies, if any does.
	// +optional
	Policy string `json:"policy,omitempty"`

	// fleetPolicies are the names of the FleetPolicies that apply.
	// +optional
	// +listType=atomic
	FleetPolicies []string `json:"fleetPolicies,omitempty"`

	// inForce are the policies and halts that apply, and what each demands.
	// +optional
	// +listType=atomic
	InForce []PolicyRecord `json:"inForce,omitempty"`

	// ignoredDecisions are the first approvals and overrides for this Cluster that do not count, and why.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	IgnoredDecisions []IgnoredDecision `json:"ignoredDecisions,omitempty"`

	// recoveredAt is when the last addon that had failed stopped failing. A wave's soak begins no earlier.
	// +optional
	RecoveredAt *metav1.Time `json:"recoveredAt,omitempty"`

	// removed lists the policies and addons that stopped applying within the last minute. Gates wait for them to return.
	// +optional
	// +listType=atomic
	Removed []RemovedObject `json:"removed,omitempty"`

	// soak is the clock of a soak that is under way.
	// +optional
	Soak *SoakClock `json:"soak,omitempty"`

	// actions are those of the upgrade that is under way.
	// +optional
	// +listType=atomic
	Actions []ActionRecord `json:"actions,omitempty"`

	// migration is a Kamaji tenant's latest move to another DataStore, if it has had one.
	// +optional
	Migration *MigrationRecord `json:"migration,omitempty"`

	// nextMinor has the findings behind condition Upgradeable. It is absent during an upgrade.
	// +optional
	NextMinor *NextMinor `json:"nextMinor,omitempty"`

	// verdict is the decision on spec.request. It is absent while Cluster API is not waiting at a hook.
	// +optional
	Verdict *Verdict `json:"verdict,omitempty"`

	// checks are the findings behind the latest verdict, and those of a migration between two hooks. A check may have several.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Checks []CheckStatus `json:"checks,omitempty"`

	// addons is the state of each addon on this Cluster.
	// +optional
	// +listType=map
	// +listMapKey=name
	Addons []AddonStatus `json:"addons,omitempty"`

	// history holds the last upgrades, newest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	History []UpgradeRun `json:"history,omitempty"`

	// addonHistory holds the last changes to addons that no stage of an upgrade made, newest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=30
	AddonHistory []AddonChange `json:"addonHistory,omitempty"`
}

// RemovedObject is a policy or an addon that applied to the Cluster, and has been deleted or no longer selects it.
type RemovedObject struct {
	// kind is UpgradePolicy, FleetPolicy or a kind of addon.
	Kind string `json:"kind"`

	// name is the object's name.
	Name string `json:"name"`

	// binding means that it was a FleetPolicy with spec.require.
	// +optional
	Binding bool `json:"binding,omitempty"`

	// since is when it was first missed.
	Since metav1.Time `json:"since"`
}

// SoakClock keeps the time during which nothing was observed out of a soak.
type SoakClock struct {
	// observedAt is a recent time at which the cluster was seen healthy.
	ObservedAt metav1.Time `json:"observedAt"`

	// unobservedSeconds is the time since the soak began that does not count, such as a pause or a time without a leader.
	// +optional
	UnobservedSeconds int64 `json:"unobservedSeconds,omitempty"`
}

// Verdict is the controller's decision on one request.
type Verdict struct {
	// request is the request that was decided.
	Request HookRequest `json:"request"`

	// inputs is a digest of the Cluster's identity and of the addons, policy and approvals that the decision rests on.
	Inputs string `json:"inputs"`

	// policies is a digest of the content of the UpgradePolicy and the FleetPolicies that the decision rests on.
	// +optional
	Policies string `json:"policies,omitempty"`

	// open is true if Cluster API may go on.
	Open bool `json:"open"`

	// result is the worst result among the findings that hold, or Passed.
	Result CheckResult `json:"result"`

	// reason is the main cause, as one word.
	Reason string `json:"reason"`

	// message is what Cluster API is told about a hold.
	// +optional
	Message string `json:"message,omitempty"`

	// notBefore is the earliest that time alone can end the hold, such as when a maintenance window opens.
	// +optional
	NotBefore *metav1.Time `json:"notBefore,omitempty"`

	// decidedAt is when the verdict last changed or was confirmed.
	DecidedAt metav1.Time `json:"decidedAt"`
}

// CheckResult is what a check found.
// +kubebuilder:validation:Enum=Passed;Warning;Waiting;Failed;Unknown
type CheckResult string

// The results. Waiting, Failed and Unknown hold an upgrade.
const (
	// ResultPassed means that all is well, or that the check does not apply.
	ResultPassed CheckResult = "Passed"
	// ResultWarning is a fault that holding would not help.
	ResultWarning CheckResult = "Warning"
	// ResultWaiting is something that is expected to clear by itself.
	ResultWaiting CheckResult = "Waiting"
	// ResultFailed is a fault that needs a person.
	ResultFailed CheckResult = "Failed"
	// ResultUnknown means that there is no evidence either way.
	ResultUnknown CheckResult = "Unknown"
)

// Holds reports whether the result holds an upgrade when it is enforced. One that is not recognised does.
func (r CheckResult) Holds() bool {
	return r != ResultPassed && r != ResultWarning
}

// Effect is what became of a finding that would hold.
// +kubebuilder:validation:Enum=Held;Audited;Overridden
type Effect string

// The effects.
const (
	EffectHeld       Effect = "Held"
	EffectAudited    Effect = "Audited"
	EffectOverridden Effect = "Overridden"
)

// CheckStatus is one finding of a check.
type CheckStatus struct {
	// name is the check's name, as a GateApproval takes it.
	Name CheckName `json:"name"`

	// result is Passed, Warning, Waiting (expected to clear by itself), Failed (needs a person) or Unknown (no evidence).
	Result CheckResult `json:"result"`

	// effect says whether a Waiting, Failed or Unknown finding Held the upgrade, or was Audited or Overridden.
	// +optional
	Effect Effect `json:"effect,omitempty"`

	// reason is the cause, as one word.
	Reason string `json:"reason"`

	// object is what the finding is about, as "Kind namespace/name".
	// +optional
	Object string `json:"object,omitempty"`

	// message says what was seen.
	// +optional
	Message string `json:"message,omitempty"`

	// remedy says what to do about it.
	// +optional
	Remedy string `json:"remedy,omitempty"`

	// stage is the stage that a finding of the approval check is about. It may be earlier than the one that holds.
	// +optional
	Stage Hook `json:"stage,omitempty"`

	// addon is the addon that the finding is about, by which it can be overridden alone.
	// +optional
	Addon string `json:"addon,omitempty"`

	// requiredBy names a FleetPolicy whose spec.require demands it. Only its deciders can lift it.
	// +optional
	RequiredBy string `json:"requiredBy,omitempty"`

	// since is when this reason was first seen for this object at this stage.
	// +optional
	Since metav1.Time `json:"since,omitzero"`

	// notBefore is when a finding that only time can clear will.
	// +optional
	NotBefore *metav1.Time `json:"notBefore,omitempty"`
}

// ClusterGateList is a list of ClusterGates.
// +kubebuilder:object:root=true
type ClusterGateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterGate `json:"items"`
}
