package gating

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/orders"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/permission"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/progress"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/verdict"
	"github.com/lockkeeper-capi/lockkeeper/internal/requeue"
	"github.com/lockkeeper-capi/lockkeeper/internal/stage"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

const (
	defaultHandoverAfter = 3 * time.Minute
	defaultDeleteTimeout = 10 * time.Minute
	// maxClockSkew is how far the leader's clock may be ahead of that of the replica that answers.
	maxClockSkew = 2 * time.Second
)

// Answer is what a hook handler tells Cluster API, and what it has to do first.
type Answer struct {
	// Open lets Cluster API go on. Otherwise Message says why not, and Retry when to ask again.
	Open    bool
	Message string
	Retry   time.Duration

	// Record, if set, is to be written to the ClusterGate's spec.
	Record *v1alpha1.HookRequest
	// Provisional means that a better answer is likely within moments.
	Provisional bool
	// Contradicted means that the objects do not bear the call out. A cache may be behind.
	Contradicted bool
}

// Stretched is the retry, lengthened as more clusters are held, since each call takes one of Cluster API's workers.
func (a Answer) Stretched(held int) time.Duration {
	return requeue.Stretch(a.Retry, held, a.Provisional)
}

// Answer decides a hook call, which must have passed ValidateRequest.
func (s *State) Answer(call v1alpha1.HookRequest, now time.Time) Answer {
	o := new(*s.objects())
	o.At = now
	if stored.Paused(o.Cluster) {
		return Answer{Contradicted: true, Retry: requeue.FaultRetry, Message: o.ClusterRef() + " is paused, so nothing is checked. Unpause it to go on."}
	}
	p := progress.Of(o)
	if p.Replays(call) {
		return Answer{Open: true}
	}
	call = complete(call, o.Cluster.Generation, o.Gate.Spec.Request)
	halts := verdict.Ranked(verdict.Weigh(o, call, permission.Halts(o, p, call), now))
	unconditional := !verdict.Held(halts) && holdsNothing(o, p, call, now)
	if err := p.Contradiction(call); err != nil {
		return Answer{Contradicted: true, Open: unconditional, Retry: requeue.MinRetry, Message: fmt.Sprintf(
			"The live objects do not bear this %s call out: %s. It was not recorded. If this lasts, look at %s.",
			call.Hook, text.Line(text.Stable(err.Error()), verdict.MaxMessage/2), o.ClusterRef())}
	}
	deleting := call.Hook == v1alpha1.BeforeClusterDelete
	if deleting && !awaitsUninstalls(o, now) {
		return Answer{Open: true}
	}

	answer, request := answerFromRecord(o, call, now)
	switch {
	case verdict.Held(halts):
		// This needs no leader. A hold at the first hook would stop Cluster API's repairs, so the second takes it over.
		if answer.Open || answer.Provisional {
			answer.Message, answer.Retry = verdict.Of(o, p, call, halts, now).Message, max(answer.Retry, requeue.MinRetry)
		}
		answer.Open = call.Hook == v1alpha1.BeforeClusterUpgrade
	case answer.Open:
	case unconditional:
		// The request is still recorded and briefly awaited, so that addons move and findings are kept.
		answer.Open = true
	case deleting:
		answer.Retry = max(requeue.MinRetry, min(answer.Retry, deleteDeadline(o).Sub(now)))
	default:
		answer.Open = handsOver(o, p, request, now)
	}
	return answer
}

// holdsNothing reports whether every gate is open, even without a verdict.
func holdsNothing(o *stored.Objects, p *progress.Progress, call v1alpha1.HookRequest, now time.Time) bool {
	audited := o.OnlyAudited() && !o.PolicyInDoubt() && permission.Doubts(o, p, call, now) == nil
	return audited || o.OverridesOfAll() != nil
}

// answerFromRecord returns the verdict's answer, and the request as it is, or is about to be, recorded.
func answerFromRecord(o *stored.Objects, call v1alpha1.HookRequest, now time.Time) (Answer, v1alpha1.HookRequest) {
	// To a replica whose clock is well ahead of the leader's, every verdict is too old.
	undecided := Answer{Provisional: true, Retry: requeue.MinRetry, Message: "Waiting for Lockkeeper's controller to run the checks for " +
		o.ClusterRef() + ". If this lasts, see whether a lockkeeper-manager replica is leader, read its log, and see that the replicas' clocks agree."}

	recorded, decided := o.Gate.Spec.Request, o.Gate.Status.Verdict
	if recorded == nil || !stage.SameRequest(*recorded, call) {
		call.RequestedAt, call.Attempt = metav1.NewTime(now), 1
		if recorded != nil {
			call.Attempt = recorded.Attempt + 1
		}
		undecided.Record = &call
		return undecided, call
	}

	switch {
	case decided == nil || !stage.SameRequest(decided.Request, call):
		undecided.Retry = requeue.Backoff(v1alpha1.ResultFailed, now.Sub(recorded.RequestedAt.Time))
	case !decided.Open:
		// An outdated hold is still a hold, and keeping its message keeps the Cluster from being rewritten.
		progressing := decided.Result == v1alpha1.ResultWaiting && decided.NotBefore == nil && !verdict.AwaitsPermission(&o.Gate.Status)
		return Answer{Message: decided.Message, Retry: requeue.Retry(decided, now), Provisional: progressing}, *recorded
	case decided.Request.Attempt != recorded.Attempt:
	case decided.DecidedAt.Sub(now) > maxClockSkew:
		// It would count as fresh until this replica's clock had caught up.
		undecided.Message = "The verdict on " + o.ClusterRef() + " is dated in the future, so its age is not known. " +
			"If this lasts, synchronise the clocks of the nodes that run lockkeeper-manager."
		undecided.Record = nextAttempt(recorded)
	case decided.Inputs != o.Inputs() || now.Sub(decided.DecidedAt.Time) > requeue.FreshFor:
		undecided.Record = nextAttempt(recorded)
	default:
		return Answer{Open: true}, *recorded
	}
	return undecided, *recorded
}

func nextAttempt(request *v1alpha1.HookRequest) *v1alpha1.HookRequest {
	again := request.DeepCopy()
	again.Attempt++
	return again
}

// handsOver reports whether a hold moves on from BeforeClusterUpgrade, where it stops Cluster API's repairs,
// to BeforeControlPlaneUpgrade, which demands the same and does not.
func handsOver(o *stored.Objects, p *progress.Progress, r v1alpha1.HookRequest, now time.Time) bool {
	if r.Hook != v1alpha1.BeforeClusterUpgrade {
		return false
	}
	awaitsPermission := verdict.AwaitsPermission(&o.Gate.Status) && stage.SameRequest(o.Gate.Status.Verdict.Request, r)
	heldTooLong := now.Sub(r.RequestedAt.Time) >= o.Policy.Spec.HandoverAfter.Or(defaultHandoverAfter)
	return awaitsPermission || heldTooLong || p.Workers.AwaitingRepair > 0
}

func awaitsUninstalls(o *stored.Objects, now time.Time) bool {
	return now.Before(deleteDeadline(o)) && len(orders.UninstalledWithCluster(o)) > 0
}

func deleteDeadline(o *stored.Objects) time.Time {
	return o.Cluster.DeletionTimestamp.Add(o.Policy.Spec.DeleteTimeout.Or(defaultDeleteTimeout))
}
