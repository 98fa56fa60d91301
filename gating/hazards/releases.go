package hazards

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/internal/apilifecycle"
	"github.com/lockkeeper-capi/lockkeeper/internal/helmrelease"
	"github.com/lockkeeper-capi/lockkeeper/internal/neterror"
)

// checkReleases leaves the addons' releases to the plan check, which knows whether they move in time.
func (r *run) checkReleases(ctx context.Context) []check.Finding {
	if !r.newMinor() {
		return nil
	}
	releases, err := r.releases.Releases(ctx, r.Cluster, r.Workload.Client, r.AddonReleases)
	findings := r.judgeReleases(releases, r.Request.FromVersion, r.Request.TargetVersion)
	if err == nil {
		return findings
	}
	unread := r.unread(helmRemovedAPI, "the Helm releases of "+r.clusterRef(), err)
	if neterror.Late(err) {
		// The next run goes on from those that have been decoded.
		unread[0].Result = v1alpha1.ResultWaiting
	}
	return append(findings, unread...)
}

func (c catalog) judgeReleases(releases []helmrelease.Kinds, from, to string) (findings []check.Finding) {
	for _, release := range releases {
		object := check.Ref("Helm release", release.Namespace, release.Name)
		// Anyone who may write a Secret can make one of these, and must not hold the upgrade by that.
		if release.Unreadable != "" {
			findings = append(findings, warning(c.raise(helmRemovedAPI, v1alpha1.ReasonObservationFailed, object, "it cannot be read: "+release.Unreadable)))
		}
		for _, kind := range release.Kinds {
			if name, since := c.removalOf(kind, from, to); crosses(from, to, since) {
				findings = append(findings, c.raise(name, v1alpha1.ReasonReleaseUsesRemovedAPI, object, fmt.Sprintf(
					"its stored manifest has a %s of %s, which Kubernetes %s removes. Helm could then neither upgrade nor uninstall it", kind.Kind, kind.GroupVersion(), since)))
			}
		}
	}
	return findings
}

// removalOf returns no version for a kind that is not known to go. An entry for another step hides no removal in this one.
func (c catalog) removalOf(kind schema.GroupVersionKind, from, to string) (v1alpha1.HazardName, v1alpha1.MinorVersion) {
	for _, h := range c.hazards {
		if h.API != nil && h.API.APIVersion == kind.GroupVersion().String() && h.API.Kind == kind.Kind && crosses(from, to, h.Since) {
			return h.Name, h.Since
		}
	}
	removal, _ := apilifecycle.Removed(kind, to)
	return helmRemovedAPI, v1alpha1.MinorVersion(removal.In)
}
