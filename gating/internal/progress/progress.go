// Package progress works out where a Cluster's upgrade stands. That comes from the live objects, since no hook is
// called while Machines roll. The ClusterGate adds only what they cannot show.
package progress

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
	"github.com/lockkeeper-capi/lockkeeper/internal/stage"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

// Progress is where one Cluster's upgrade stands. It is computed once, and not changed.
type Progress struct {
	// WithoutClass means that Cluster API calls no hook, and Lockkeeper takes the Cluster through the stages by itself.
	WithoutClass bool
	// Next is the upgrade hook that Cluster API calls next. It is empty between upgrades.
	Next v1alpha1.Hook
	// Running is the oldest version that the control plane runs. It is empty if only its API server can tell.
	Running string
	// Rolling means that some instance of the control plane is still on an older release than its spec.
	Rolling bool
	// UnderWay means that the control plane has moved in an upgrade that has not ended.
	UnderWay bool
	// Unmoved means that an upgrade has been asked for, and the control plane has yet to take its first step.
	Unmoved bool
	// Patch means that the whole upgrade, for the control plane and the workers, is known to lie within one minor version.
	Patch bool
	// Missed are the stages of the control plane's present step that Cluster API is past, and that no gate was seen to
	// open, itself or by demanding the same. Cluster API loses its note of the hooks to call if it dies at the wrong moment.
	Missed   []v1alpha1.Hook
	Workers  Workers
	Recorded Recorded

	objects *stored.Objects
}

// Of works out the progress of a Cluster.
func Of(objects *stored.Objects) *Progress {
	p := &Progress{objects: objects, Workers: workersOf(objects), Recorded: RecordedOf(&objects.Gate, objects.Target())}
	p.WithoutClass, p.UnderWay = objects.GatedWithoutClass(), UnderWay(objects.Cluster, p.Recorded)
	if cp := objects.ControlPlane; cp != nil {
		p.Running = cp.Version
		if len(cp.Reported) > 0 {
			p.Running = slices.MinFunc(cp.Reported, kubeversion.Compare)
		}
		// Suffixes are ignored, since without a ClusterClass nothing makes a provider report the one that it was given.
		p.Rolling = kubeversion.Compare(p.Running, cp.Version) < 0
		if p.Next = nextHook(objects, p.Recorded); p.WithoutClass {
			p.Next = p.nextWithoutClass()
		}
		p.Missed = p.missed()
		p.Unmoved = stage.PrecedesStep(p.Next) && !p.UnderWay && !p.Rolling && !p.Workers.Trail && len(p.Missed) == 0
		p.Patch = p.withinMinor()
	}
	return p
}

func (p *Progress) withinMinor() bool {
	if !p.Upgrading() {
		return false
	}
	versions := []string{p.Running}
	// Once the control plane has moved, only the record says where from.
	if p.WithoutClass {
		versions = append(versions, p.objects.Gate.Status.Version)
	} else if p.Recorded.InProgress || !p.Unmoved {
		versions = append(versions, p.Recorded.From)
	}
	for _, worker := range p.objects.Workers() {
		versions = append(versions, worker.Running)
	}
	return !slices.ContainsFunc(versions, func(v string) bool { return v == "" || kubeversion.Minor(v) != kubeversion.Minor(p.objects.Target()) })
}

func (p *Progress) missed() (missed []v1alpha1.Hook) {
	step := p.objects.ControlPlane.Version
	beginsAnew := p.Next == v1alpha1.BeforeClusterUpgrade && !p.Recorded.Current
	atStart := !p.Recorded.InProgress || beginsAnew || kubeversion.Same(p.Recorded.From, step)
	noStepTaken := stage.PrecedesStep(p.Next) && atStart
	if !p.Upgrading() || noStepTaken || p.TakenBack() {
		return nil
	}
	for _, hook := range stage.InEachStep() {
		switch {
		case !p.Past(hook, step):
		case p.Recorded.opened(hook, step):
			// That gate demanded whatever was missed before it.
			missed = nil
		case p.Workers.Arrived || !stage.OfWorkers(hook):
			missed = append(missed, hook)
		}
	}
	return missed
}

// RequestedAt is when Cluster API began to work on the target, by its own condition. It is zero if that does not tell.
func (p *Progress) RequestedAt() time.Time {
	reconciled := meta.FindStatusCondition(p.objects.Cluster.Status.Conditions, clusterv1.ClusterTopologyReconciledCondition)
	if reconciled == nil || reconciled.Status != metav1.ConditionFalse {
		return time.Time{}
	}
	return reconciled.LastTransitionTime.Time
}

// Upgrading reports whether an upgrade has been asked for and has not ended.
func (p *Progress) Upgrading() bool {
	return p.Next != ""
}

// Idle reports whether neither the live objects nor the ClusterGate show anything under way.
func (p *Progress) Idle() bool {
	o := p.objects
	quiet := !p.Upgrading() && !o.Deleting() && o.Unreadable == nil
	recordedQuiet := o.Gate.UID != "" && !p.Recorded.InProgress && o.Gate.Status.Verdict == nil
	return quiet && recordedQuiet && o.Gate.Status.ObservedGeneration == o.Gate.Generation
}

// Past reports whether Cluster API is past a stage of the step to a version.
func (p *Progress) Past(hook v1alpha1.Hook, version string) bool {
	switch {
	case p.Next == "":
		return true
	case hook == v1alpha1.AfterClusterUpgrade:
		return false
	case hook == v1alpha1.BeforeClusterUpgrade:
		return p.Next != hook
	case kubeversion.Same(version, p.objects.ControlPlane.Version):
		return stage.PrecedesStep(p.Next) || stage.Rank(hook) < stage.Rank(p.Next)
	default:
		return kubeversion.Compare(version, p.objects.ControlPlane.Version) < 0
	}
}

// TakenBack reports whether the last upgrade was seen to start from the version that is again the target.
func (p *Progress) TakenBack() bool {
	return p.Next == v1alpha1.AfterClusterUpgrade && p.Recorded.LeftTarget
}

func nextHook(o *stored.Objects, recorded Recorded) v1alpha1.Hook {
	if !stored.HasClass(o.Cluster) {
		return ""
	}
	started := pending(o.Cluster, v1alpha1.AfterClusterUpgrade)
	behind := !kubeversion.Same(o.ControlPlane.Version, o.Target())
	// Cluster API marks a step's hooks as pending only after it has written the control plane's version.
	stepUnmarked := started && upgrading(o.ControlPlane)
	switch {
	case pending(o.Cluster, v1alpha1.AfterControlPlaneUpgrade) || stepUnmarked:
		return v1alpha1.AfterControlPlaneUpgrade
	case pending(o.Cluster, v1alpha1.BeforeWorkersUpgrade):
		return v1alpha1.BeforeWorkersUpgrade
	case pending(o.Cluster, v1alpha1.AfterWorkersUpgrade):
		return v1alpha1.AfterWorkersUpgrade
	case behind && started:
		return v1alpha1.BeforeControlPlaneUpgrade
	case behind:
		return v1alpha1.BeforeClusterUpgrade
	// After an upgrade has ended, Cluster API can write this marker back as it tidies the Cluster's annotations.
	case started && !recorded.Completed:
		return v1alpha1.AfterClusterUpgrade
	default:
		return ""
	}
}

// pending reports whether the hook is in the Cluster's annotation of hooks that Cluster API has yet to get past.
func pending(cluster *clusterv1.Cluster, hook v1alpha1.Hook) bool {
	for name := range strings.SplitSeq(cluster.Annotations[runtimev1.PendingHooksAnnotation], ",") {
		if name == string(hook) {
			return true
		}
	}
	return false
}

// upgrading is the test by which Cluster API holds back a ClusterClass Cluster's hooks.
func upgrading(cp *stored.ControlPlane) bool {
	return slices.ContainsFunc(cp.Reported, func(v string) bool { return kubeversion.ShortOf(v, cp.Version) })
}

// UnderWay is Progress.UnderWay for a Cluster of which nothing else has been read.
func UnderWay(cluster *clusterv1.Cluster, recorded Recorded) bool {
	// Without a ClusterClass an upgrade is on record only once the control plane has been given its version.
	if !stored.HasClass(cluster) {
		return recorded.InProgress
	}
	if slices.ContainsFunc(stage.InEachStep(), func(hook v1alpha1.Hook) bool { return pending(cluster, hook) }) {
		return true
	}
	return pending(cluster, v1alpha1.AfterClusterUpgrade) && recorded.InProgress && recorded.StepTaken
}
