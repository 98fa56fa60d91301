package addons

import (
	"fmt"
	"time"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/addonorder"
	"github.com/lockkeeper-capi/lockkeeper/internal/requeue"
)

// abandonedAfter is how long someone else's operation may stay pending before it is taken for dead.
const abandonedAfter = 30 * time.Minute

// assessment is a release's state, and what its action needs.
type assessment struct {
	state releaseState
	// shown, reason and message are empty if the action says how the addon stands. The message may quote values.
	shown           v1alpha1.AddonState
	reason, message string
	// try numbers an apply; good is the revision to roll back to.
	try  int
	good *release.Revision
	// wait is how soon the state could change by time alone.
	wait time.Duration
}

// situation is everything that an assessment rests on. No job of this manager's is changing the release.
type situation struct {
	order   Order
	history release.History
	// wanted is nil if a newer version is to be left running, and for a removal.
	wanted *wanted
	// minor is the API server's, and writer is this manager's mark.
	minor, writer string
	// kills are the tries at what is wanted that were stopped at a limit before they made a revision.
	kills kills
	// dependants are the addons that have to be removed first.
	dependants []string
	now        time.Time
}

// assess names the state of a release that is to stay.
func (s situation) assess() assessment {
	found := s.assessStorage()
	if found.state.action() == apply && s.wanted != nil && s.kills.count > s.retries() {
		return s.stalled(s.kills.count, s.kills.message)
	}
	return found
}

func (s situation) assessStorage() assessment {
	latest, mark := s.history.Latest(), s.ownMark()
	switch {
	case s.waits() && !s.stillWanted(mark):
		return assessment{state: stateUnwanted}
	case s.waits():
		return assessment{state: stateWaiting}
	case s.order.Addon.Spec.Suspend:
		return s.suspended()
	case latest == nil && s.order.Bar != nil && s.order.Bar.Install:
		return barred("its install")
	case s.history.Running() == nil:
		return assessment{state: stateAbsent, try: 1}
	case latest.Busy() && mark != nil && mark.Operation.Uninstalls > 0:
		return assessment{state: stateUnwanted}
	case latest.Busy():
		return s.locked()
	case s.wanted == nil && latest.Deployed():
		return assessment{state: stateNewer}
	case s.wanted == nil:
		return assessment{state: stateNewerFailed, shown: v1alpha1.AddonFailed, reason: v1alpha1.ReasonNewerVersionRunning, message: fmt.Sprintf(
			"revision %d, made by someone else, failed, and the release is on a newer version than any that fits", latest.Number)}
	case s.triedAndFailed(mark):
		return s.remediate(mark)
	case !latest.Deployed():
		return assessment{state: stateOutOfDate, try: 1}
	case s.upToDate(mark):
		return assessment{state: stateInSync}
	default:
		return s.outOfDate(mark)
	}
}

// ownMark returns the latest revision's mark, if this addon made or adopted it.
func (s situation) ownMark() *release.Mark {
	if latest := s.history.Latest(); latest != nil && latest.Mark != nil && latest.Mark.Addon == s.order.Addon.Name {
		return latest.Mark
	}
	return nil
}

// waits reports whether an operation of the addon's is stored as waiting. Tests are part of a deployed revision's verification.
func (s situation) waits() bool {
	mark := s.ownMark()
	return mark != nil && mark.Operation.Awaits != "" && s.history.Latest().Busy()
}

// stillWanted reports whether an operation that waits is to go on. An edit that leaves chart and values alone does not restart a hook.
func (s situation) stillWanted(mark *release.Mark) bool {
	// Once its objects have been deleted an uninstall has to end, so that a whole install follows.
	if s.history.Latest().Status == release.StatusUninstalling {
		return mark.Operation.Phase.Post()
	}
	if s.order.Addon.Spec.Suspend {
		return false
	}
	if mark.Rollback {
		return true
	}
	return s.wanted != nil && mark.Config == s.wanted.config && !s.retried(mark)
}

// retried reports whether the retry annotation has changed since the revision was made.
func (s situation) retried(mark *release.Mark) bool {
	return mark.KnowsRetry() && s.wanted.retries(*mark)
}

func (s situation) triedAndFailed(mark *release.Mark) bool {
	if mark == nil || mark.Attempt != s.wanted.attempt {
		return false
	}
	return mark.Rollback || !s.history.Latest().Deployed()
}

// upToDate reports whether a deployed revision with this mark is what is wanted, and needs no other run of its Jobs.
func (s situation) upToDate(mark *release.Mark) bool {
	if mark == nil || mark.Rollback || mark.Config != s.wanted.config || s.retried(mark) {
		return false
	}
	rerunAsked := mark.Outcomes.NeedRerun() && mark.Attempt != s.wanted.attempt
	renderedForMinor := mark.Minor == s.minor || addonorder.TimingOf(s.order) == addonorder.AtStage
	return renderedForMinor && !rerunAsked
}

// outOfDate defers a change only to a revision that has been ready, since the change may be the cure for one that has not.
func (s situation) outOfDate(mark *release.Mark) assessment {
	sound := mark == nil || !mark.VerifiedAt.IsZero()
	sameMinor := mark == nil || mark.Minor == s.minor
	switch timing := addonorder.TimingOf(s.order); {
	case timing == addonorder.AtStage && sound:
		return assessment{state: stateDeferred, reason: v1alpha1.ReasonChangeDeferred, message: "a change waits for the addon's stage, or for the upgrade to end"}
	case timing == addonorder.WhenPermitted && sound:
		return assessment{state: stateDeferred, reason: v1alpha1.ReasonChangeDeferred, message: "a change waits for permission"}
	case timing == addonorder.InTurn && sound && sameMinor:
		return assessment{state: stateDeferred, reason: v1alpha1.ReasonChangeDeferred, message: "a change waits for its turn in the fleet"}
	default:
		return assessment{state: stateOutOfDate, try: 1}
	}
}

func barred(what string) assessment {
	return assessment{state: stateBarred, shown: v1alpha1.AddonPending, reason: v1alpha1.ReasonChangeDeferred, message: what + " waits for permission"}
}

// locked assesses an operation that has not ended. Only the leader runs any, and it runs none on this release,
// so one of this writer's own is dead.
func (s situation) locked() assessment {
	latest, limit := s.history.Latest(), timeout(s.order.Addon)
	patience := max(abandonedAfter, limit)
	// Someone else's uninstall makes no revision of its own, so the mark does not say who began it.
	if mark := latest.Mark; mark != nil && latest.Status.Pending() {
		if mark.Writer == s.writer {
			return assessment{state: stateInterrupted}
		}
		// The Cluster has been moved or has changed shard. Its last manager may still be at work.
		patience = 2 * limit
	}
	left := patience - s.now.Sub(latest.ChangedAt)
	if left <= 0 {
		return assessment{state: stateInterrupted}
	}
	return assessment{state: stateLocked, shown: v1alpha1.AddonProgressing, reason: v1alpha1.ReasonReleaseBusy, wait: min(left, requeue.AddonWatch),
		message: fmt.Sprintf("revision %d is %s in an operation that this manager is not running", latest.Number, latest.Status)}
}

// suspended keeps a suspended addon out of an upgrade's way, unless the upgrade needs another version of it.
func (s situation) suspended() assessment {
	running := runningChart(s.order.Addon, s.history)
	found := assessment{state: stateSuspended, shown: v1alpha1.AddonSuspended, reason: v1alpha1.ReasonSuspended, message: "spec.suspend is set"}
	if s.wanted == nil {
		return found
	}
	// An operation that was stopped has hooks left, whatever version it names.
	mark := s.ownMark()
	stopped := mark != nil && mark.Failure == release.FailureStopped
	switch {
	case running == nil || stopped || !s.wanted.entry.is(running.version):
		found.shown, found.message = v1alpha1.AddonPending, fmt.Sprintf("it should run %s, and spec.suspend forbids the change", s.wanted.entry.Version)
	case !s.history.Running().Deployed():
		found.shown, found.message = v1alpha1.AddonPending, "no revision is deployed, and spec.suspend forbids another try"
	}
	return found
}
