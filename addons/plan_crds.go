package addons

import (
	"context"
	"slices"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// droppedCRD is a CRD that is in an addon's manifest, and that a version on the route no longer has.
type droppedCRD struct {
	addon         *v1alpha1.HelmAddon
	name, version string
	// at is that of the leg which drops it.
	at int
}

// noteDropped notes the CRDs that a new manifest lacks.
func (r *rehearsal) noteDropped(next []release.Object, leg leg) {
	for _, object := range r.stored.Objects {
		if release.IsCRD(object.GVK) && !hasCRD(next, object.Name) {
			r.dropped = append(r.dropped, droppedCRD{addon: r.addon, name: object.Name, version: leg.entry.Version, at: leg.at})
		}
	}
}

func hasCRD(objects []release.Object, name string) bool {
	return slices.ContainsFunc(objects, func(o release.Object) bool { return release.IsCRD(o.GVK) && o.Name == name })
}

// objectsAfter returns the manifest that the addon has once a hook call's legs are taken.
func (r *rehearsal) objectsAfter(at int) []release.Object {
	if later := slices.IndexFunc(r.made, func(made revision) bool { return made.leg.at > at }); later >= 0 {
		return r.made[later].before
	}
	return r.stored.Objects
}

// droppedCRDs leaves out those that a dependency has taken over by that stage, since that is applied first.
func droppedCRDs(rehearsals []*rehearsal) (dropped []droppedCRD) {
	for i := range rehearsals {
		for _, crd := range rehearsals[i].dropped {
			takenOver := slices.ContainsFunc(rehearsals, func(other *rehearsal) bool {
				adopts := other.addon.Spec.Adoption == v1alpha1.AdoptObjects
				return adopts && slices.Contains(crd.addon.Spec.DependsOn, other.addon.Name) && hasCRD(other.objectsAfter(crd.at), crd.name)
			})
			if !takenOver {
				dropped = append(dropped, crd)
			}
		}
	}
	return dropped
}

// withCRDsInUse returns the plan with a finding for each addon that would delete custom resources.
func withCRDsInUse(ctx context.Context, cluster *Cluster, plan *Plan) *Plan {
	if cluster.Workload == nil {
		return plan
	}
	with := &Plan{Obstacles: slices.Clone(plan.Obstacles), Warnings: slices.Clone(plan.Warnings), Moves: plan.Moves, DefinedKinds: plan.DefinedKinds}
	for _, crd := range plan.dropped {
		findings := &with.Warnings
		if crd.addon.Spec.ProtectCRDs {
			findings = &with.Obstacles
		}
		if slices.ContainsFunc(*findings, func(o Obstacle) bool {
			return o.Addon == crd.addon && (crd.addon.Spec.ProtectCRDs || o.Reason == v1alpha1.ReasonCRDInUse)
		}) {
			continue
		}
		switch inUse, err := cluster.release(crd.addon).CRDInUse(ctx, crd.name); {
		case err != nil:
			*findings = append(*findings, *obstacle(crd.addon, problemOf(err, v1alpha1.ReasonObservationFailed, nil)))
		case inUse:
			*findings = append(*findings, *obstacle(crd.addon,
				problemf(v1alpha1.ReasonCRDInUse, "version %s would delete CustomResourceDefinition %s, which has objects", crd.version, crd.name)))
		}
	}
	return with
}
