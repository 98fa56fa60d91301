package v1alpha1

// Reasons of the controlPlane check. `grace` is the policy's `checks.controlPlane.grace`.
const (
	// ReasonControlPlaneHealthy means that the signals agree, and the API server is ready at the version that the hook claims.
	// Result: Passed.
	ReasonControlPlaneHealthy = "ControlPlaneHealthy"
	// ReasonControlPlaneNotReady means that every signal says that the control plane is not ready.
	// Result: Failed after `grace`.
	// Remedy: Repair the control plane.
	ReasonControlPlaneNotReady = "ControlPlaneNotReady"
	// ReasonControlPlaneSignalsDisagree means that some signals say ready and others do not. The message quotes both sides.
	// Result: Failed after `grace`.
	// Remedy: Repair what is not ready. If the status is wrong, check the provider's controller.
	ReasonControlPlaneSignalsDisagree = "ControlPlaneSignalsDisagree"
	// ReasonControlPlaneStatusStale means that a status or condition describes an older generation of the spec.
	// Result: Failed after `grace`.
	// Remedy: Check that the controller that is named is running.
	ReasonControlPlaneStatusStale = "ControlPlaneStatusStale"
	// ReasonControlPlaneAsleep means that a Kamaji tenant has 0 replicas. Every check that needs its API server says the same, and
	// nothing else.
	// Result: Failed.
	// Remedy: Raise `spec.replicas` of the KamajiControlPlane, and `spec.topology.controlPlane.replicas`. The latter alone does not
	// arrive during a hold.
	ReasonControlPlaneAsleep = "ControlPlaneAsleep"
	// ReasonControlPlanePaused means that the control plane object or the TenantControlPlane is paused, or condition `Paused` has
	// outlasted a pause.
	// Result: Failed after `grace`.
	// Remedy: Remove the annotation that is named. To clear the condition, add any annotation to the object, so that its provider
	// looks again.
	ReasonControlPlanePaused = "ControlPlanePaused"
	// ReasonControlPlaneDegraded means that the control plane serves, but a replica is not ready or a health condition is not True.
	// Result: Failed after `grace`.
	// Remedy: Repair the replica, or what the condition names.
	ReasonControlPlaneDegraded = "ControlPlaneDegraded"
	// ReasonControlPlaneRollingOut means that replicas are being added, removed or replaced. Before the control plane's step it
	// is a Warning once `RollingOut` has lasted 30 minutes with enough replicas ready, because a corrected template arrives only
	// with the version. Health conditions that are Unknown then do not hold either. For Kamaji the 30 minutes begin when its
	// Deployment passes its progress deadline.
	// Result: Waiting.
	// Remedy: Wait, or look at the newest replica.
	ReasonControlPlaneRollingOut = "ControlPlaneRollingOut"
	// ReasonControlPlaneMigrating means that a Kamaji tenant is migrating or is asked to, and the datastore check judges that. With
	// that check `Off`, phase `Migrating` counts as not ready. Unless it is enforced, a request that Kamaji does not act on counts as
	// a stale status.
	// Result: Warning.
	ReasonControlPlaneMigrating = "ControlPlaneMigrating"
	// ReasonControlPlaneVersionMismatch means that the API server, the status or the TenantControlPlane is not at the version that the
	// hook claims.
	// Result: Failed after `grace`.
	// Remedy: Find the instance on another version, and check where the endpoint leads.
	ReasonControlPlaneVersionMismatch = "ControlPlaneVersionMismatch"
	// ReasonKubeletTooNew means that a kubelet's minor is newer than the API server's.
	// Result: Failed.
	// Remedy: Replace those Nodes.
	ReasonKubeletTooNew = "KubeletTooNew"
	// ReasonKubeletTooOld means that a kubelet is more than three minors behind the API server (two before 1.25), now or after this
	// step. It is a Warning if a cloud has taken the step already.
	// Result: Failed.
	// Remedy: Upgrade or remove those Nodes.
	ReasonKubeletTooOld = "KubeletTooOld"
)
