package addons

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/readiness"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/parallel"
)

// readsAtOnce reads 500 objects in eight round trips.
const readsAtOnce = 64

// inertKinds have no status to wait for, so polling them would only load the API server.
var inertKinds = []string{
	"ConfigMap", "Secret", "ServiceAccount", "Role.rbac.authorization.k8s.io", "RoleBinding.rbac.authorization.k8s.io",
	"ClusterRole.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io",
}

// observation is what was seen of a revision's objects.
type observation struct {
	// Verdict is that of the first object in the worst state, which its message names.
	readiness.Verdict
	// rerun means that this object is a Job or a Pod that only another run can make ready.
	rerun bool
	// outcomes are to be kept on the revision.
	outcomes release.Outcomes
}

// severity ranks an object that waits for a dead Node above one that is in progress, as the other may be waiting for it.
func severity(v readiness.Verdict) int {
	switch {
	case v.State == readiness.Failed:
		return 4
	case v.Suspected:
		return 3
	case len(v.Blockers) > 0:
		return 2
	case v.State == readiness.InProgress:
		return 1
	default:
		return 0
	}
}

// observeObjects judges every object of the revision. Its outcomes are worth keeping even if it fails part of the way.
func (a *addonSync) observeObjects(ctx context.Context, revision *release.Revision) (observation, error) {
	seen := observation{outcomes: release.Outcomes{}}
	if revision.Mark != nil {
		maps.Copy(seen.outcomes, revision.Mark.Outcomes)
	}
	rules := a.addon.Spec.Readiness.Rules
	judge, err := a.engine.rules.Compile(rules)
	if err != nil {
		return seen, err
	}
	observed := slices.DeleteFunc(slices.Clone(revision.Content.Objects), func(object release.Object) bool {
		ruled := slices.ContainsFunc(rules, func(r v1alpha1.ReadinessRule) bool { return r.Kind == object.GVK.Kind })
		return !ruled && slices.Contains(inertKinds, object.GVK.GroupKind().String())
	})
	err = parallel.Read(ctx, observed, readsAtOnce, a.get, func(object release.Object, live *unstructured.Unstructured, err error) error {
		if err != nil {
			return err
		}
		verdict, outcome, err := a.judgeObject(ctx, judge, object, live, revision, seen.outcomes.Of(object))
		if err != nil {
			return err
		}
		seen.outcomes.Set(object, outcome)
		if severity(verdict) > severity(seen.Verdict) {
			seen.Verdict, seen.rerun = verdict, outcome.NeedsRerun()
			seen.Message = fmt.Sprintf("%s: %s", object, verdict.Message)
		}
		return nil
	})
	return seen, err
}

// judgeObject is given what has been recorded of the object, and returns what to record now. live is nil if it does not exist.
func (a *addonSync) judgeObject(ctx context.Context, judge *readiness.Judge, object release.Object, live *unstructured.Unstructured,
	revision *release.Revision, seen release.Outcome,
) (verdict readiness.Verdict, outcome release.Outcome, err error) {
	switch {
	case live == nil && object.RunsOnce() && judge.Exempts(object.GVK, object.Name),
		// Someone else's Job may have run, and gone, long before anything looked at it.
		live == nil && object.RunsOnce() && isObserved(a.addon) && seen != release.Failed:
		return readiness.Verdict{State: readiness.Ready}, "", nil
	case live == nil && object.RunsOnce():
		return a.judgeGoneRun(ctx, object, revision, seen)
	case live == nil:
		return readiness.Verdict{State: readiness.InProgress, Message: "does not exist"}, seen, nil
	case object.RunsOnce():
		verdict, outcome = judgeRun(ctx, judge, live, seen)
		return verdict, outcome, nil
	}

	verdict.State, verdict.Message = judge.Status(ctx, live)
	switch kind := object.GVK.GroupKind().String(); {
	case judge.HasRule(object.GVK, object.Name):
	// Lockkeeper does not know an observed addon's secrets, and a controller such as Flux quotes values.
	case isObserved(a.addon) && verdict.State != readiness.Ready && live.GetDeletionTimestamp() == nil && isCustom(object):
		verdict.Message = readiness.WithoutMessages(live)
	case kind == "DaemonSet.apps":
		verdict, err = a.judgeDaemonSet(ctx, live, verdict, seen)
	case kind == "PersistentVolumeClaim" && verdict.State == readiness.InProgress:
		verdict, err = a.judgeClaim(ctx, live, verdict)
	case kind == "StatefulSet.apps" && verdict.State == readiness.InProgress:
		verdict, err = a.judgeStatefulSet(ctx, live, verdict)
	}
	switch {
	case verdict.State == readiness.Ready:
		seen = ""
	case verdict.Suspected && !revision.Verified():
		seen = release.SickenedNodes
		a.noteSuspicion(live)
	}
	return verdict, seen, err
}

func isCustom(object release.Object) bool {
	return strings.Contains(object.GVK.Group, ".") && !scheme.Scheme.IsGroupRegistered(object.GVK.Group)
}

// get returns nil if the object, or its whole kind, does not exist.
func (a *addonSync) get(ctx context.Context, object release.Object) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(object.GVK)
	switch err := a.cluster.Workload.Client.Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: object.Name}, live); {
	case apierrors.IsNotFound(err) || meta.IsNoMatchError(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", object, err)
	default:
		return live, nil
	}
}
