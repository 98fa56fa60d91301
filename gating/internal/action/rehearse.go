package action

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/finding"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/provider"
	"github.com/lockkeeper-capi/lockkeeper/internal/parallel"
)

// Rehearse lists the actions, and tries what can be tried of each without running it. It dials the bucket and tries
// the Job only if someone asked, which nobody has for the standing readiness.
func (r *Runner) Rehearse(ctx context.Context, s Stage, asked bool) []check.Finding {
	all := Wanted(s.Objects, s.Progress)
	ctx, cancel := s.Subject.WithTimeout(ctx, check.Timeout)
	defer cancel()
	return parallel.Map(all, func(a v1alpha1.Action) check.Finding {
		finding := r.rehearse(ctx, call{Action: a, subject: s.Subject, record: v1alpha1.ActionRecord{ID: "dry-run"}}, asked)
		finding.Check, finding.Object = a.CheckName(), objectOf(s.Objects, a)
		return finding
	})
}

func (r *Runner) rehearse(ctx context.Context, c call, asked bool) check.Finding {
	if refusal := r.refuse(c.Action); refusal != nil {
		return *refusal
	}
	var err error
	switch {
	case c.EtcdSnapshot != nil:
		err = r.rehearseSnapshot(ctx, c, asked)
	case c.HTTP != nil:
		_, err = senderFor(ctx, c.subject, c.Origin, c.HTTP)
	case asked && c.subject.Workload != nil:
		if err = c.subject.Workload.Client.Create(ctx, newJob(c), client.DryRunAll); apierrors.IsNotFound(err) {
			return finding.As(v1alpha1.ResultWarning, finding.Failed(v1alpha1.ReasonActionWouldRun, "", err.Error(), "Create the Job's namespace, unless an addon will"))
		}
	}
	switch {
	case errors.Is(err, provider.ErrNoEtcd):
		return finding.Failed(v1alpha1.ReasonSnapshotUnsupported, "", err.Error(), "Give this Cluster a policy without the action, and back it up by other means")
	case err != nil:
		return finding.Failed(v1alpha1.ReasonActionFailed, "", "it would fail: "+err.Error(), "Mend the cause before the upgrade")
	default:
		return finding.Passed(v1alpha1.ReasonActionWouldRun, "", fmt.Sprintf("%s would run at %s", c.Kind(), c.Stage))
	}
}

func (r *Runner) rehearseSnapshot(ctx context.Context, c call, asked bool) error {
	if _, err := r.etcdOf(ctx, c.subject); err != nil {
		return err
	}
	store, err := openBucket(ctx, c)
	if err != nil || !asked {
		return err
	}
	return store.probe(ctx)
}
