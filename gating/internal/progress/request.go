package progress

import (
	"errors"
	"fmt"

	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
	"github.com/lockkeeper-capi/lockkeeper/internal/stage"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

// Active returns the recorded request if the live objects still bear it out.
func (p *Progress) Active() *v1alpha1.HookRequest {
	if p.WithoutClass {
		return p.requestWithoutClass()
	}
	r := p.objects.Gate.Spec.Request
	if r == nil || p.Contradiction(*r) != nil {
		return nil
	}
	return r
}

// Contradiction says why Cluster API cannot be making this request now, or returns nil if it can.
// No test here may be stricter than Cluster API's own, or a true request would be refused for ever.
func (p *Progress) Contradiction(r v1alpha1.HookRequest) error {
	o := p.objects
	switch {
	case !stored.HasClass(o.Cluster):
		return errors.New("the Cluster has no spec.topology")
	case r.Hook == v1alpha1.BeforeClusterDelete:
		return p.contradictsDelete()
	case o.Deleting():
		return errors.New("the Cluster is being deleted")
	case !kubeversion.Same(r.TargetVersion, o.Target()):
		return fmt.Errorf("the Cluster's target is %s, not %s", o.Target(), r.TargetVersion)
	case r.Hook == v1alpha1.BeforeClusterCreate:
		if o.Cluster.Spec.InfrastructureRef.IsDefined() || o.Cluster.Spec.ControlPlaneRef.IsDefined() {
			return errors.New("the Cluster has been created already")
		}
		return nil
	case o.Unreadable != nil:
		return o.Unreadable
	case o.ControlPlane == nil:
		return errors.New("the Cluster has no control plane")
	case p.Next == "":
		return errors.New("no upgrade is under way")
	case p.Next != r.Hook:
		return fmt.Errorf("the Cluster's next hook is %s", p.Next)
	case upgrading(o.ControlPlane):
		return fmt.Errorf("%s is still rolling out %s", o.ControlPlane.Ref(), o.ControlPlane.Version)
	case stage.PrecedesStep(r.Hook):
		return p.contradictsStep(r)
	default:
		return p.contradictsArrival(r)
	}
}

func (p *Progress) contradictsDelete() error {
	if !p.objects.Deleting() {
		return errors.New("the Cluster is not being deleted")
	}
	if _, past := p.objects.Cluster.Annotations[runtimev1.OkToDeleteAnnotation]; past {
		return errors.New("the Cluster's teardown has begun")
	}
	return nil
}

// contradictsStep tests a request to move the control plane on.
func (p *Progress) contradictsStep(r v1alpha1.HookRequest) error {
	o := p.objects
	steps := r.ControlPlaneSteps
	stated := steps[:min(1, len(steps))]
	if r.Hook == v1alpha1.BeforeClusterUpgrade {
		stated = []string{r.TargetVersion}
	}
	switch {
	case !kubeversion.Same(r.FromVersion, o.ControlPlane.Version):
		return fmt.Errorf("%s has version %s, not %s", o.ControlPlane.Ref(), o.ControlPlane.Version, r.FromVersion)
	case r.Hook == v1alpha1.BeforeClusterUpgrade && r.ClusterGeneration != o.Cluster.Generation:
		return errors.New("the Cluster has been edited since")
	case len(steps) == 0 || !kubeversion.Same(stated[0], r.ToVersion) || !leadsTo(r.FromVersion, steps, o.Target()):
		return fmt.Errorf("the steps do not lead from %s to %s one minor version at a time", r.FromVersion, o.Target())
	default:
		return nil
	}
}

func leadsTo(from string, steps []string, target string) bool {
	for _, step := range steps {
		a, _ := kubeversion.Parse(from)
		b, _ := kubeversion.Parse(step)
		if kubeversion.Compare(step, from) < 0 || b.Minor > a.Minor+1 {
			return false
		}
		from = step
	}
	return kubeversion.Same(from, target)
}

// contradictsArrival tests a request which says that something has reached a version.
func (p *Progress) contradictsArrival(r v1alpha1.HookRequest) error {
	o := p.objects
	if !kubeversion.Same(r.ToVersion, o.ControlPlane.Version) {
		return fmt.Errorf("%s has version %s, not %s", o.ControlPlane.Ref(), o.ControlPlane.Version, r.ToVersion)
	}
	if p.Workers.Awaited != "" && stage.Rank(r.Hook) >= stage.Rank(v1alpha1.AfterWorkersUpgrade) {
		return errors.New(p.Workers.Awaited)
	}
	return nil
}

// Replays reports whether Cluster API is calling a later hook for the version that the control plane never left.
// It does so after a failed write of the new version, and after an upgrade was taken back.
// A repeat of the last hook of an upgrade that has ended counts too.
func (p *Progress) Replays(r v1alpha1.HookRequest) bool {
	o := p.objects
	if o.ControlPlane == nil || stage.Rank(r.Hook) < stage.Rank(v1alpha1.AfterControlPlaneUpgrade) {
		return false
	}
	last := o.Gate.Spec.Request
	// Cluster API's cache may still show the last hook as pending after it has passed.
	repeated := last != nil && last.Hook == r.Hook && kubeversion.Same(last.ToVersion, r.ToVersion)
	if r.Hook == v1alpha1.AfterClusterUpgrade && (pending(o.Cluster, r.Hook) || repeated) && !p.Upgrading() {
		return kubeversion.Same(r.ToVersion, o.Target())
	}
	neverLeft := last != nil && stage.PrecedesStep(last.Hook) &&
		kubeversion.Same(r.ToVersion, last.FromVersion) && kubeversion.Same(r.ToVersion, o.ControlPlane.Version)
	switch {
	case !neverLeft:
		return false
	case r.Hook == v1alpha1.AfterClusterUpgrade:
		return p.TakenBack()
	default:
		// A request of an abandoned upgrade must not excuse the hooks of another.
		return kubeversion.Same(last.TargetVersion, o.Target())
	}
}
