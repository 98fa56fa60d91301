package addons

import (
	"slices"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/helm"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
)

// revision is one that a plan would make.
type revision struct {
	addon *v1alpha1.HelmAddon
	leg   leg
	// before are the objects of the manifest that it replaces.
	before []release.Object
	// folderOnly means that Helm stores no revision, and only the crds folder is applied.
	folderOnly bool
	*helm.Rendering
}

// drops reports whether the revision deletes the object of an objection.
func (r revision) drops(objection release.Objection) bool {
	same := func(o release.Object) bool {
		if objection.ClusterWide {
			o.Namespace = objection.Object.Namespace
		}
		return o.Is(objection.Object)
	}
	return slices.ContainsFunc(r.before, func(o release.Object) bool { return same(o) && !o.Kept }) && !slices.ContainsFunc(r.Objects, same)
}

// definition returns the revision's CRD for an object, or nil.
func (r revision) definition(object release.Object) *release.Definition {
	// The manifest's come last, and are applied last.
	for _, d := range slices.Backward(r.Definitions) {
		if d.Kind == object.GVK.GroupKind() {
			return &d
		}
	}
	return nil
}

// outlook is what a plan changes before a revision is applied. The API server's dry run knows nothing of it.
type outlook struct {
	revision
	// earlier are the other revisions that come before it, or at the same stage.
	earlier []revision
	// needs are the addons that it depends on.
	needs map[string]bool
	// needsObserved means that someone else applies one of those, and may add any API by then.
	needsObserved bool
	// newMinor means that the cluster has another Kubernetes minor by then, and served that it has the kind.
	newMinor bool
	served   func(release.Object) bool
}

// stands reports whether an objection that the cluster has now is sure to be there at the revision's stage.
func (o outlook) stands(objection release.Objection) bool {
	object := objection.Object
	anyEarlier := func(test func(revision) bool) bool {
		return slices.ContainsFunc(o.earlier, func(r revision) bool { return !r.folderOnly && test(r) })
	}
	// An operator may change its CRDs when it starts, which no manifest shows.
	byOperator := !scheme.Scheme.IsGroupRegistered(object.GVK.Group) && !release.IsCRD(object.GVK) &&
		(o.needsObserved || anyEarlier(func(r revision) bool { return r.addon == o.addon || o.needs[r.addon.Name] }))
	defines := func(r revision) bool { return r.definition(object) != nil }
	// A CRD of the crds folder stays as it is, unless the policy replaces it or a hook of the chart does.
	redefines := func(r revision, hooked bool) bool { return defines(r) && (!r.definition(object).IfMissing || hooked) }
	dropsIt := func(r revision) bool { return r.addon == o.addon && !slices.ContainsFunc(r.Objects, object.Is) }
	// Charts use a hook to delete what cannot be changed, and to migrate stored versions.
	prepared := o.HasPreHook || anyEarlier(func(r revision) bool { return r.addon == o.addon && len(r.Hooks) > 0 })

	switch objection.Cause {
	case release.Invalid, release.TooNew:
		replaced := objection.Exists && (prepared || anyEarlier(dropsIt))
		redefined := byOperator || redefines(o.revision, o.HasPreHook) ||
			slices.ContainsFunc(o.earlier, func(r revision) bool { return redefines(r, len(r.Hooks) > 0 && !r.folderOnly) })
		return !replaced && !redefined && (objection.Cause == release.Invalid || !o.newMinor)
	case release.StoredVersion:
		return !prepared
	case release.Unserved:
		return !byOperator && !o.served(object) && !slices.ContainsFunc(o.earlier, defines)
	case release.Denied:
		return !anyEarlier(func(revision) bool { return true })
	case release.Foreign:
		return !anyEarlier(func(r revision) bool { return o.needs[r.addon.Name] || r.drops(objection) })
	default:
		return false
	}
}

// judge returns the first objection that stands, or else a doubt if there is one that may.
func (o outlook) judge() (fault, doubt *problem) {
	objections := slices.Concat(o.Objections, o.plannedStorage())
	where := "version " + o.leg.entry.Version + " on Kubernetes " + kubeversion.Minor(o.leg.server)
	for _, objection := range objections {
		if !o.stands(objection) {
			continue
		}
		reason := v1alpha1.ReasonManifestRefused
		if objection.Cause == release.StoredVersion {
			reason = v1alpha1.ReasonStoredVersionDropped
		}
		refused := "would be refused"
		if d := o.definition(objection.Object); d != nil && d.IfMissing && objection.Cause != release.Denied && objection.Cause != release.Foreign {
			refused += " by the cluster's own CRD, which only crds: CreateReplace updates"
		}
		return problemf(reason, "%s: %s %s: %s", where, objection.Object, refused, objection.Message), nil
	}
	if len(objections) == 0 {
		return nil, nil
	}
	first := objections[0]
	return nil, problemf(v1alpha1.ReasonNotTried, "%s: only its stage can tell whether %d of its objects are taken. Now the answer for %s is: %s",
		where, len(objections), first.Object, first.Message)
}

// plannedStorage finds the CRDs that drop a version in which an earlier revision of the plan stores objects.
func (o outlook) plannedStorage() (objections []release.Objection) {
	for _, next := range o.Definitions {
		for _, earlier := range o.earlier {
			for _, d := range earlier.Definitions {
				if d.Name == next.Name && !d.IfMissing && !next.IfMissing && !slices.Contains(next.Versions, d.Storage) {
					objections = append(objections, release.Objection{
						Object: release.Object{GVK: release.CRDKind, Name: d.Name}, Cause: release.StoredVersion,
						Message: "it lacks " + d.Storage + ", which version " + earlier.leg.entry.Version + " of " + earlier.addon.Name + " adds to status.storedVersions",
					})
				}
			}
		}
	}
	return objections
}
