package action

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/progress"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/verdict"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// PollInterval is the time between two looks at a Job, and between two questions to a server.
const PollInterval = 5 * time.Second

// Stage is a request that has permission to go on.
type Stage struct {
	Objects  *stored.Objects
	Progress *progress.Progress
	// Subject has the request.
	Subject *check.Subject
	// Held means that something else holds the gate. No action begins then.
	Held bool
	Now  time.Time
}

// Advance takes a stage's actions on, one at a time. It returns all the upgrade's records, and what the gate must weigh.
func (r *Runner) Advance(ctx context.Context, s Stage) (records []v1alpha1.ActionRecord, findings []check.Finding) {
	records = slices.Clone(s.Objects.Gate.Status.Actions)
	all := dueAt(s.Objects, s.Progress, s.Subject.Request)
	for i := range records {
		wanted := slices.ContainsFunc(all, func(d due) bool { return d.recordedBy(records[i]) && awaited(s.Objects, d.Action) })
		if !wanted && records[i].State == v1alpha1.ActionRunning {
			r.task(client.ObjectKeyFromObject(s.Objects.Cluster), records[i].ID).SetKey("")
			records[i] = Abandon(records[i], s.Now)
		}
	}
	for _, d := range all {
		var record v1alpha1.ActionRecord
		i := slices.IndexFunc(records, d.recordedBy)
		if i >= 0 {
			record = records[i]
		}
		record, found := r.advance(ctx, s, d, record)
		switch {
		case i >= 0:
			records[i] = record
		case record.ID != "":
			records = append(records, record)
		}
		if found != nil {
			found.Check, found.Object = d.CheckName(), objectOf(s.Objects, d.Action)
			findings = append(findings, *found)
			s.Held = s.Held || found.Result.Holds() && awaited(s.Objects, d.Action)
		}
	}
	return records, findings
}

// advance returns no finding for an action that waits its turn, since whatever it waits for holds the gate.
func (r *Runner) advance(ctx context.Context, s Stage, d due, record v1alpha1.ActionRecord) (v1alpha1.ActionRecord, *check.Finding) {
	attempt := d.attempt(s.Objects)
	stands := record.Attempt == attempt && (record.State == v1alpha1.ActionRunning || record.State == v1alpha1.ActionFailed) ||
		record.State == v1alpha1.ActionSucceeded && !expired(s, record.Snapshot, record.FinishedAt.Time)
	switch refusal := r.refuse(d.Action); {
	case stands && record.State != v1alpha1.ActionRunning:
		return record, findingOf(s.Objects, record)
	case !awaited(s.Objects, d.Action):
		return record, &check.Finding{Result: v1alpha1.ResultWaiting, Reason: v1alpha1.ReasonActionWouldRun, Message: "it is not run, as the gate does not wait for it"}
	case refusal != nil:
		return record, refusal
	case !stands && s.Held:
		return record, nil
	// Without a ClusterClass an action runs only once the control plane has moved, which happens once for a version.
	case record.ID == "" && s.Progress.RequestedAt().IsZero() && !s.Progress.WithoutClass:
		return record, &check.Finding{
			Result: v1alpha1.ResultWaiting, Reason: v1alpha1.ReasonActionRunning, Message: "it begins once Cluster API has noted the upgrade on the Cluster",
			Remedy: "If this lasts, see why the Cluster's condition TopologyReconciled is not False",
		}
	case !stands:
		record = v1alpha1.ActionRecord{
			Name: d.Name, RequiredBy: d.Origin.FleetPolicy, Kind: d.Kind(), Stage: d.Stage, Version: d.version,
			ID: cmp.Or(record.ID, d.id(s.Objects, s.Progress.RequestedAt())), Attempt: attempt,
			State: v1alpha1.ActionRunning, Reason: v1alpha1.ReasonActionRunning, Message: "it has begun", StartedAt: stamp(s.Now),
		}
		if d.EtcdSnapshot != nil {
			record.Message = fmt.Sprintf("it has begun, or waits for one of the %d snapshots that are taken at once to end", snapshotsAtOnce)
		}
	}
	record = r.follow(ctx, s, call{Action: d.Action, subject: s.Subject, record: record})
	return record, findingOf(s.Objects, record)
}

func expired(s Stage, snapshot *v1alpha1.SnapshotRecord, storedAt time.Time) bool {
	return tooOld(s.Subject, snapshot, s.Now) && s.Now.Sub(storedAt) > minUse
}

// follow takes in the latest try's outcome, and starts the next if it is time.
func (r *Runner) follow(ctx context.Context, s Stage, c call) v1alpha1.ActionRecord {
	cluster := client.ObjectKeyFromObject(s.Objects.Cluster)
	task := r.task(cluster, c.record.ID)
	task.SetKey(c.record.Attempt)
	last, busy := task.State()
	var latest outcome
	switch {
	case last == nil:
	case last.Err != nil:
		latest = failed(v1alpha1.ReasonInternalError, "it panicked, which is a bug to report")
	case !expired(s, last.Value.snapshot, last.At):
		latest = last.Value
	}
	// The wait for an earlier attempt's Job does not count against this one's.
	if c.record.Job != "" && latest.job != "" && latest.job != c.record.Job {
		c.record.StartedAt = stamp(s.Now)
	}
	// A snapshot has its own deadline. Of the others, only a look after the deadline shows that it was missed.
	if limit := timeout(c.Action); latest.state == v1alpha1.ActionRunning && c.EtcdSnapshot == nil && limit > 0 && last.At.Sub(c.record.StartedAt.Time) > limit {
		latest.state, latest.reason, latest.message = v1alpha1.ActionFailed, v1alpha1.ReasonActionTimedOut, fmt.Sprintf("after %s, %s", limit, latest.message)
	}
	c.record = apply(c.record, latest, s.Now)

	rested := latest.state == "" || s.Now.Sub(last.At) >= PollInterval-time.Second
	// A snapshot that a restart cut short begins anew, and so waits for a healthy cluster again.
	if c.record.State == v1alpha1.ActionRunning && !busy && rested && (c.EtcdSnapshot == nil || !s.Held) {
		news := true
		task.Start(ctx, &r.group, func() {
			if news {
				r.changed(cluster)
			}
		}, func(ctx context.Context) (outcome, error) {
			result := r.try(ctx, c)
			if ctx.Err() != nil {
				result = running(v1alpha1.ReasonActionRunning, "it was interrupted")
			}
			news = result != latest
			return result, nil
		})
	}
	return c.record
}

func apply(record v1alpha1.ActionRecord, o outcome, now time.Time) v1alpha1.ActionRecord {
	if o.state == "" {
		return record
	}
	record.State, record.Reason, record.Message = o.state, o.reason, text.Line(text.Stable(o.message), verdict.MaxFindingLength/2)
	record.Job, record.Snapshot = cmp.Or(o.job, record.Job), o.snapshot
	if o.state != v1alpha1.ActionRunning {
		record.FinishedAt = new(stamp(now))
	}
	return record
}

// Abandon ends a record that is still Running.
func Abandon(record v1alpha1.ActionRecord, now time.Time) v1alpha1.ActionRecord {
	if record.State == v1alpha1.ActionRunning {
		record.State, record.FinishedAt = v1alpha1.ActionAbandoned, new(stamp(now))
	}
	return record
}

func stamp(t time.Time) metav1.Time { return metav1.NewTime(t).Rfc3339Copy() }

func objectOf(o *stored.Objects, a v1alpha1.Action) string {
	if a.Origin.FleetPolicy != "" {
		return text.Ref(stored.KindFleetPolicy, "", a.Origin.FleetPolicy)
	}
	return text.Ref(stored.KindUpgradePolicy, o.Cluster.Namespace, o.Policy.Name)
}

func findingOf(o *stored.Objects, record v1alpha1.ActionRecord) *check.Finding {
	f := &check.Finding{Result: v1alpha1.ResultPassed, Reason: record.Reason, Message: record.Message}
	switch record.State {
	case v1alpha1.ActionSucceeded:
	case v1alpha1.ActionFailed:
		f.Result = v1alpha1.ResultFailed
		f.Remedy = fmt.Sprintf("Mend the cause, and run it again with: kubectl annotate cluster -n %s %s --overwrite %s=%s",
			o.Cluster.Namespace, o.Cluster.Name, v1alpha1.RetryActionsAnnotation, record.Attempt)
	default:
		f.Result, f.Remedy = v1alpha1.ResultWaiting, "Wait for it, or override it"
		if record.Reason == v1alpha1.ReasonObservationFailed {
			f.Result, f.Remedy = v1alpha1.ResultUnknown, "Mend the cause. It is tried again by itself"
		}
	}
	return f
}
