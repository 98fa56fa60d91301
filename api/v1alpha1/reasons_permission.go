package v1alpha1

// Reasons of the approval, window, soak and fleet checks.
const (
	// ReasonApproved means that the stage has its approval.
	ReasonApproved = "Approved"
	// ReasonApprovalNeeded means that the stage waits for a person's approval.
	// Remedy: Run the command in the message.
	ReasonApprovalNeeded = "ApprovalNeeded"
	// ReasonInWindow means that a maintenance window is open.
	ReasonInWindow = "InWindow"
	// ReasonOutsideWindow means that no maintenance window is open.
	// Remedy: Wait, or override `window`.
	ReasonOutsideWindow = "OutsideWindow"
	// ReasonSoak means that the cluster has to stay healthy for longer. The check also passes with this reason.
	// Remedy: Wait, or override `soak`.
	ReasonSoak = "Soak"
	// ReasonSlotHeld means that the Cluster has its slot in the fleet.
	ReasonSlotHeld = "SlotHeld"
	// ReasonNextInLine means that every slot is taken, and the Cluster gets the next one.
	// Remedy: Wait, or raise `maxConcurrent`.
	ReasonNextInLine = "NextInLine"
	// ReasonQueued means that every slot is taken, and other Clusters come first.
	// Remedy: Wait, or raise `maxConcurrent`.
	ReasonQueued = "Queued"
	// ReasonWaitingForWave means that a Cluster of an earlier wave has yet to make the change.
	// Remedy: Let it go first, or override `fleet`.
	ReasonWaitingForWave = "WaitingForWave"
	// ReasonEarlierWaveFailing means that a Cluster of an earlier wave is failing.
	// Remedy: Repair that Cluster, or take it out of the wave.
	ReasonEarlierWaveFailing = "EarlierWaveFailing"
	// ReasonWaveSoaking means that a Cluster of an earlier wave has to stay healthy for longer.
	// Remedy: Wait, or override `fleet`.
	ReasonWaveSoaking = "WaveSoaking"
	// ReasonEditNotApproved means that the upgrade would apply an edit that has no approval.
	// Remedy: Approve the edit, or take it back.
	ReasonEditNotApproved = "EditNotApproved"
)

// Reasons of the freeze and halt checks.
const (
	// ReasonFrozen means that today is in a freeze.
	// Remedy: Wait, or override `freeze`.
	ReasonFrozen = "Frozen"
	// ReasonNotFrozen means that today is in no freeze.
	ReasonNotFrozen = "NotFrozen"
	// ReasonHalted means that a Halt or a FleetHalt selects the Cluster.
	// Remedy: Run `kubectl lockkeeper resume`, or override `halt`.
	ReasonHalted = "Halted"
	// ReasonRepairFirst means that the workers catch up despite a halt, because one awaits repair and Cluster API repairs none until
	// they have. This only warns. On a Machine, it means that this was let go so that another can be replaced.
	// Remedy: To stop them, pause the Cluster.
	ReasonRepairFirst = "RepairFirst"
	// ReasonWaivedForPatch means that the policy does without this demand in an upgrade within one minor version.
	ReasonWaivedForPatch = "WaivedForPatch"
)

// Reasons for which a decision is ignored.
const (
	// ReasonUnknownCheck means that the decision names a check or an addon that the Cluster does not have.
	// Remedy: Correct the name in a new decision.
	ReasonUnknownCheck = "UnknownCheck"
	// ReasonOtherVersion means that the decision is for another version than the upgrade's final target.
	// Remedy: Make one for the final target.
	ReasonOtherVersion = "OtherVersion"
	// ReasonOtherContent means that the decision is for an edit to an addon, and the addon has been edited again.
	// Remedy: Approve the present edit.
	ReasonOtherContent = "OtherContent"
	// ReasonExpired means that the decision's `expiresAt` has passed.
	// Remedy: Make a new one.
	ReasonExpired = "Expired"
	// ReasonNotADecider means that a floor does not heed the decision, because its author is not among the `deciders` or it is a copy.
	// Remedy: Have a decider make it anew.
	ReasonNotADecider = "NotADecider"
)

// Reasons for which a gate waits for objects that should be there.
const (
	// ReasonRecentlyRemoved means that a policy or an addon stopped applying within the last minute, and may be about to return.
	// Remedy: Restore it, or wait.
	ReasonRecentlyRemoved = "RecentlyRemoved"
	// ReasonCRDsReplaced means that one of Lockkeeper's CRDs is gone or is newer than the upgrade, so its objects may be lost.
	// Remedy: Follow "Restore deleted CRDs" in the runbook.
	ReasonCRDsReplaced = "CRDsReplaced"
	// ReasonCatchingUp means that an addon missed its stage in the last step, and moves now.
	// Remedy: Wait.
	ReasonCatchingUp = "CatchingUp"
)
