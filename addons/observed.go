package addons

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/readiness"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
	"github.com/lockkeeper-capi/lockkeeper/internal/observedversion"
	"github.com/lockkeeper-capi/lockkeeper/internal/requeue"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

func isObserved(addon *v1alpha1.HelmAddon) bool { return addon.Origin.Observed != nil }

// observedMemory is what Helm's storage holds for an addon of Lockkeeper's own.
type observedMemory struct {
	history release.History
	// outcomes are those of what its owner has applied last.
	applied  string
	outcomes release.Outcomes
}

// watch reports on an addon that someone else applies. It writes nothing but the versions that it publishes.
func (a *addonSync) watch(ctx context.Context) {
	a.result.Status.Proven, a.result.Status.SuspectedSince = a.order.Proven, a.order.SuspectedSince
	if !a.valid() || !a.connected() {
		return
	}
	a.judgeObserved(ctx)
	// Nothing of an owner's is watched.
	switch {
	case a.result.Status.State == v1alpha1.AddonReady:
		a.requeueAfter(requeue.AddonForeign)
	case a.order.Due:
		a.requeueAfter(requeue.AddonSoon)
	default:
		a.requeueAfter(requeue.AddonUnobserved)
	}
}

func (a *addonSync) judgeObserved(ctx context.Context) {
	status := &a.result.Status
	seen, fault := looker{a.engine, a.cluster, a.addon}.look(ctx, a.memory.observed.history)
	a.memory.observed.history, status.RunningVersion, status.Revision = seen.history, publishable(seen.Version, nil), 0
	if latest := seen.history.Latest(); latest != nil {
		status.Revision = int64(latest.Number)
	}
	// This comes before any fault of the addon's, since its owner may need the ConfigMap to install it.
	want, ok := a.ask(ctx, seen)
	if !ok {
		return
	}
	switch {
	case fault != nil && fault.reason == v1alpha1.ReasonOwnerNotFound:
		a.show(v1alpha1.AddonPending, fault.reason, fault.message)
	case fault != nil:
		a.fail(fault)
	case seen.Failed:
		a.show(v1alpha1.AddonFailed, v1alpha1.ReasonOwnerFailed, fmt.Sprintf("%s: %s. Kubernetes %s needs %s", seen.object, seen.Behind, want.kubernetes, want.Text))
	case seen.Version != "" && !want.Has(observedversion.Parse(seen.Version)):
		a.show(v1alpha1.AddonPending, v1alpha1.ReasonVersionNeeded, fmt.Sprintf("it runs %s, and Kubernetes %s needs %s", seen.Version, want.kubernetes, want.Text))
		status.Remedy = publishable(a.howToMove(seen, want), nil)
	case seen.Behind != "":
		a.show(v1alpha1.AddonProgressing, v1alpha1.ReasonOwnerNotCurrent, fmt.Sprintf("%s: %s. Kubernetes %s needs %s", seen.object, seen.Behind, want.kubernetes, want.Text))
	default:
		a.judgeObservedObjects(ctx, seen)
	}
	if want.ahead && status.State == v1alpha1.AddonReady {
		a.show(status.State, v1alpha1.ReasonNewerVersionRunning, fmt.Sprintf("it stays in %s, which was published for Kubernetes %s", want.Text, want.kubernetes))
	}
	if want.deferred && status.State != v1alpha1.AddonUnknown {
		status.ObservedGeneration = 0
		// Only this reason asks for a turn in the fleet.
		if status.State == v1alpha1.AddonReady || !a.order.Frozen {
			a.show(status.State, v1alpha1.ReasonChangeDeferred, "another range waits to be published at the addon's stage, with permission, or in its turn in the fleet. "+status.Message)
		}
	}
}

// asked is the range that an observed addon has to be in.
type asked struct {
	*observedversion.Range
	kubernetes string
	// deferred means that another would be asked for, were it the addon's stage or turn.
	deferred bool
	// ahead means that it is for a later Kubernetes version than the Cluster is going to.
	ahead bool
}

// ask chooses the range, and publishes it. It reports false, having said why, if that is all for now.
func (a *addonSync) ask(ctx context.Context, seen sighting) (want asked, ok bool) {
	spec, running := a.addon.Origin.Observed, observedversion.Parse(seen.Version)
	board, err := a.readPublished(ctx)
	if err != nil {
		a.fail(problemOf(err, v1alpha1.ReasonObservationFailed, nil))
		return want, false
	}
	step := a.order.Follows
	step.ToVersion = cmp.Or(step.ToVersion, board.kubernetes(), a.cluster.Workload.Version)
	ranges, _ := observedversion.ParseRanges(spec.Versions)
	// Where a person moves the addon, any version that fits will do.
	stay := a.order.Stay || spec.Publish == nil
	want = asked{kubernetes: step.ToVersion, Range: ranges.Choose(step, stay, func(r *observedversion.Range) bool { return r.Has(running) || r.Text == board.version() })}
	if want.Range == nil {
		a.fail(noVersionFor(step.ToVersion))
		return want, false
	}
	// An upgrade was called off after the owner had moved the addon for it, and a lower version is never asked for.
	calledOff := kubeversion.Compare(kubeversion.Minor(board.kubernetes()), kubeversion.Minor(step.ToVersion)) > 0
	if ahead := ranges.Ahead(want.Range, board.version(), running); calledOff && ahead != nil {
		want = asked{Range: ahead, kubernetes: board.kubernetes(), ahead: true}
	}
	sameMinor := kubeversion.Minor(board.kubernetes()) == kubeversion.Minor(step.ToVersion)
	if last := board.lastRange(); last != nil && (a.order.Frozen || a.order.Bar != nil || a.order.Rationed && sameMinor) {
		want.Range, want.deferred = last, last.Text != want.Text
		if a.order.Frozen || a.order.Bar != nil {
			want.kubernetes = board.kubernetes()
		}
	}
	a.result.Status.WantedVersion = want.Text

	moves := running != nil && !want.Has(running) || board.configMap != nil && !board.has(want)
	if waiting := a.awaitedDependencies(); moves && len(waiting) > 0 {
		a.show(v1alpha1.AddonPending, v1alpha1.ReasonWaitingForDependency, "waits for addon "+text.List(waiting))
		return want, false
	}
	if err := board.publish(ctx, want); err != nil {
		a.fail(problemOf(err, v1alpha1.ReasonPublishFailed, nil))
		return want, false
	}
	return want, true
}

func (a *addonSync) howToMove(seen sighting, want asked) string {
	if a.addon.Origin.Observed.Publish != nil {
		return fmt.Sprintf("Wait for %s to take %s from %s. If this lasts, look at it", seen.object, want.Text, a.board().object)
	}
	return fmt.Sprintf("Change %s to a version in %s, at its source if a tool applies it", seen.object, want.Text)
}

// judgeObservedObjects asks the live objects, since an owner's Ready is about its last apply. Until a change has been
// seen ready, a Node that fell sick after it is no excuse, as for a revision of Lockkeeper's own.
func (a *addonSync) judgeObservedObjects(ctx context.Context, seen sighting) {
	memory, change := &a.memory.observed, digest(seen.Version, seen.Change)
	proven := a.order.Proven == change
	// An earlier release of Lockkeeper has recorded the digest without these.
	if seen.Inputs != "" {
		change = digest(change, seen.Inputs)
		proven = proven || a.order.Proven == change
	}
	// An edit of the workload alone, such as its scaling, runs no Job again.
	if applied := seen.applied + seen.Inputs; memory.applied != applied {
		memory.applied, memory.outcomes = applied, nil
	}
	revision := release.Revision{Number: 1, Content: &release.Content{Objects: seen.Objects}, Mark: &release.Mark{Outcomes: memory.outcomes}}
	if running := seen.history.Running(); running != nil {
		revision.CreatedAt = running.CreatedAt
	}
	// A return to what was proven has yet to heal what came between.
	if proven && a.order.SuspectedSince == nil {
		revision.Mark.VerifiedAt = a.now
	}
	a.memory.history = release.History{revision}
	found, err := a.observeObjects(ctx, &revision)
	memory.outcomes = found.outcomes
	switch {
	case err != nil:
		a.failToObserve(err)
	case found.State == readiness.Ready:
		a.show(v1alpha1.AddonReady, v1alpha1.ReasonReady, "")
		if a.result.Status.Proven, a.result.Status.SuspectedSince = change, nil; !proven {
			a.result.ReadySince = time.Now()
		}
	case found.State == readiness.Failed:
		a.show(v1alpha1.AddonFailed, v1alpha1.ReasonReadinessFailed, found.Message)
	case len(found.Blockers) > 0:
		found.Clearable = false
		a.blocked(found, true)
	default:
		a.show(v1alpha1.AddonProgressing, v1alpha1.ReasonNotReady, found.Message)
	}
}
