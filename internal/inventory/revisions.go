package inventory

import (
	"context"
	"slices"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

// otherRevisions binds a verdict to the objects that values templates read. The infrastructure
// object is in no cache, so it is read only if asked for.
func (r *Reader) otherRevisions(ctx context.Context, state *stored.Objects, withInfrastructure bool) {
	if !slices.ContainsFunc(state.Addons, func(addon *v1alpha1.HelmAddon) bool { return addon.Spec.ValuesTemplate != "" }) {
		return
	}
	if state.ControlPlane != nil {
		state.OtherRevisions = append(state.OtherRevisions, stored.RevisionOf(state.ControlPlane.Object))
	}
	if ref := state.Cluster.Spec.InfrastructureRef; ref.IsDefined() && withInfrastructure {
		// The manager may not watch this kind. If it cannot read it either, the addon whose template needs it says so.
		revision := "unreadable"
		if infrastructure, err := r.follow(ctx, r.live, ref, state.Cluster.Namespace); err == nil {
			revision = stored.RevisionWithStatus(infrastructure)
		} else {
			ctrl.LoggerFrom(ctx).V(2).Info("Cannot read a Cluster's infrastructure object", "kind", ref.Kind, "name", ref.Name, "cause", err.Error())
		}
		state.OtherRevisions = append(state.OtherRevisions, revision)
	}
}
