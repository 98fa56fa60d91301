package addons

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/helm"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/source"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/values"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/apilifecycle"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
)

// rehearsal follows one addon along a route, fetching and rendering what would be applied.
type rehearsal struct {
	*planner
	addon   *v1alpha1.HelmAddon
	history release.History
	// differ is nil unless diffs are asked for.
	differ *differ

	legs []leg
	// deadEnd is why there are no more legs than those, if the route goes on.
	deadEnd *problem

	// stored, mark and number are what Helm's storage would hold by now. number is 0 before the first install.
	stored release.Content
	mark   release.Mark
	number int
	// adopting means that the next revision replaces someone else's values.
	adopting bool
	// secrets are those of the latest values. Every leg reads the same Secrets.
	secrets *values.Values

	made     []revision
	moves    []Move
	dropped  []droppedCRD
	warnings []*problem
	fault    *problem
}

func (r *rehearsal) begin(ctx context.Context) *problem {
	if fault := ownership(r.addon, r.history); fault != nil {
		return fault
	}
	if running := r.history.Running(); running != nil {
		r.stored, r.number, r.adopting = *running.Content, r.history.Latest().Number, adopts(r.addon, r.history)
		if running.Deployed() && running.Mark != nil {
			r.mark = *running.Mark
		}
		// A revision that failed is followed by another, whatever that renders.
		if !running.Deployed() {
			r.stored.ManifestDigest = ""
		}
	}
	if r.differ != nil {
		r.differ.begin(ctx, r)
	}
	versions, _ := parseCatalog(r.addon.Spec.Versions)
	r.legs, r.deadEnd = r.route.legs(r.addon, versions, runningChart(r.addon, r.history))
	return nil
}

// play takes the legs of one hook call.
func (r *rehearsal) play(ctx context.Context, at int) (fault *problem) {
	for _, leg := range r.legs {
		switch {
		case leg.at != at || fault != nil:
		case leg.step:
			fault = r.step(leg.server)
		case leg.entry != nil:
			fault = r.apply(ctx, leg)
		default:
			fault = r.allows(leg.follows.ToVersion)
		}
	}
	return fault
}

// finish weighs what the API server had against the revisions, now that those of all addons are known.
func (r *rehearsal) finish() {
	var doubt *problem
	for _, made := range r.made {
		fault, unsure := r.outlookOf(made).judge()
		r.fault, doubt = cmp.Or(r.fault, fault), cmp.Or(doubt, unsure)
	}
	if r.fault = cmp.Or(r.fault, r.deadEnd); r.fault == nil && doubt != nil {
		r.warnings = append(r.warnings, doubt)
	}
}

func (r *rehearsal) obstacle(fault *problem) *Obstacle {
	return obstacle(r.addon, problemf(fault.reason, "%s", r.secrets.Redact(fault.message)))
}

// step is the control plane taking a version. Helm can neither upgrade nor uninstall a release whose
// stored manifest it can no longer read, so that is the moment that counts.
func (r *rehearsal) step(version string) *problem {
	return removedAPI(r.stored.Objects, version, "would reach "+version+" with version "+r.stored.ChartVersion+", whose manifest")
}

func removedAPI(objects []release.Object, version, subject string) *problem {
	for _, object := range objects {
		removal, removed := apilifecycle.Removed(object.GVK, version)
		if !removed {
			continue
		}
		replacement := ""
		if !removal.Replacement.Empty() {
			replacement = " in favour of " + removal.Replacement.GroupVersion().String()
		}
		return problemf(v1alpha1.ReasonRemovedAPI, "it %s has %s as %s, which Kubernetes %s removes%s",
			subject, object, object.GVK.GroupVersion(), removal.In, replacement)
	}
	return nil
}

func (r *rehearsal) allows(kubernetes string) *problem {
	if kubernetes = r.cluster.reportedAt(kubernetes); helm.Allows(r.stored.KubeVersion, kubernetes) {
		return nil
	}
	return problemf(v1alpha1.ReasonKubeVersionIncompatible, "chart version %s has kubeVersion %q, which does not allow %s",
		r.stored.ChartVersion, r.stored.KubeVersion, kubernetes)
}

func (r *rehearsal) apply(ctx context.Context, leg leg) *problem {
	if r.addon.Spec.Suspend {
		return r.allows(leg.follows.ToVersion)
	}
	move := Move{Addon: r.addon.Name, Cause: v1alpha1.MoveChart, At: leg.follows, From: r.stored.ChartVersion, To: leg.entry.Version}
	if r.number == 0 {
		move.Cause = v1alpha1.MoveInstall
	}
	// A change of version is listed even if it cannot be made.
	if leg.moves {
		r.moves = append(r.moves, move)
	}
	if leg.skips {
		r.warnings = append(r.warnings, skipped(move.From, move.To))
	}

	want, fault := r.engine.want(ctx, r.cluster, r.addon, leg.entry, leg.follows.ToVersion)
	if fault == nil {
		r.secrets = want.values
	}
	if fault == nil && want.config == r.mark.Config && kubeversion.Minor(leg.server) == r.mark.Minor && (!r.mark.KnowsRetry() || !want.retries(r.mark)) {
		return r.allows(leg.follows.ToVersion)
	}
	// Before a cluster exists, neither do its objects, the Secrets made for it, or its other addons' APIs.
	creating := r.route.creates()
	if fault != nil && !creating {
		return fault
	}
	selfSufficient := fault == nil && len(r.addon.Spec.DependsOn) == 0
	renderable := !creating || selfSufficient

	archive, fault := r.fetch(ctx, leg)
	if fault != nil {
		return fault
	}
	if fault := cmp.Or(r.allows(leg.follows.ToVersion), r.allows(leg.server)); fault != nil || !renderable {
		return fault
	}
	if fault := r.adopt(ctx, want); fault != nil {
		return fault
	}
	return r.render(ctx, leg, move, archive, want)
}

// adopt looks at what the first revision of an adoption would drop.
func (r *rehearsal) adopt(ctx context.Context, want *wanted) *problem {
	if !r.adopting {
		return nil
	}
	r.adopting = false
	stored, err := r.engine.storedValues(ctx, r.cluster, r.addon, r.history.Running())
	if err != nil {
		return problemOf(err, v1alpha1.ReasonObservationFailed, nil)
	}
	switch paths := want.values.Dropped(stored); {
	case len(paths) == 0:
	case r.addon.Spec.ProtectValues:
		// The rest is played all the same, since its diff shows what is at stake.
		r.deadEnd = dropsValues(paths)
	default:
		r.warnings = append(r.warnings, dropsValues(paths))
	}
	return nil
}

func (r *rehearsal) fetch(ctx context.Context, leg leg) (*source.Archive, *problem) {
	archive, fault := r.engine.fetch(ctx, r.addon, leg.entry)
	if fault != nil {
		return nil, fault
	}
	r.stored.ChartVersion, r.stored.KubeVersion = archive.Version, archive.KubeVersion
	return archive, nil
}

// render makes a revision where Helm's own apply would: unless the same chart version and values give the same manifest.
func (r *rehearsal) render(ctx context.Context, leg leg, move Move, archive *source.Archive, want *wanted) *problem {
	last := r.mark
	r.mark = release.Mark{Config: want.config, Chart: withPatches(r.addon, digest(archive.Digest)), Minor: kubeversion.Minor(leg.server), Retry: want.retry}
	sameInput := !leg.moves && want.values.Digest() == r.stored.ValuesDigest
	renderedAlike := sameInput && last.Chart == r.mark.Chart && last.Minor == r.mark.Minor && !want.retries(last)
	// The crds folder is applied even where no revision follows, as when only its policy is edited.
	newFolder := last.Config != want.config && r.addon.Spec.CRDs != v1alpha1.CRDsSkip
	if renderedAlike && !newFolder {
		return nil
	}
	apis, err := r.apis(r.addon, leg)
	if err != nil {
		return problemOf(err, v1alpha1.ReasonObservationFailed, nil)
	}
	trial := helm.Trial{
		Values: want.values, Platform: helm.Platform{Version: r.cluster.reportedAt(leg.server), APIs: sets.List(apis)},
		CRDs: r.addon.Spec.CRDs, Upgrade: r.number > 0, Revision: r.number + 1, Show: r.differ != nil,
		Unrendered: renderedAlike, NewFolder: newFolder,
	}
	if sameInput {
		trial.Unchanged = r.stored.ManifestDigest
	}
	rendering, err := r.engine.helm.Try(ctx, r.engine.caller(r.cluster, r.addon), archive, trial)
	if err != nil {
		fault := problemOf(err, v1alpha1.ReasonRenderFailed, want.values)
		return problemf(fault.reason, "version %s on Kubernetes %s: %s", leg.entry.Version, leg.server, fault.message)
	}
	if rendering.Digest == trial.Unchanged && newFolder {
		r.made = append(r.made, revision{addon: r.addon, leg: leg, before: r.stored.Objects, folderOnly: true, Rendering: rendering})
	}
	if rendering.Digest != trial.Unchanged {
		if !leg.moves {
			if move.Cause = v1alpha1.MoveValues; sameInput {
				move.Cause = v1alpha1.MoveRendering
			}
			r.moves = append(r.moves, move)
		}
		if r.differ != nil {
			r.moves[len(r.moves)-1].Diff, rendering.Documents = r.differ.next(ctx, leg, archive, want, rendering.Documents), nil
		}
		r.store(leg, want, rendering)
	}
	if rendering.StoredBytes > corev1.MaxSecretSize {
		return problemf(v1alpha1.ReasonReleaseTooLarge, "version %s would make a revision that is over the 1 MiB that its Secret can hold", leg.entry.Version)
	}
	return removedAPI(slices.Concat(rendering.Objects, rendering.Hooks), leg.server,
		"would apply version "+leg.entry.Version+" on "+leg.server+", whose manifest")
}

func (r *rehearsal) store(leg leg, want *wanted, rendering *helm.Rendering) {
	r.noteDropped(rendering.Objects, leg)
	r.note(leg, rendering)
	r.stored.Objects, r.stored.ValuesDigest, r.stored.ManifestDigest = rendering.Objects, want.values.Digest(), rendering.Digest
	r.number++
}

func (r *rehearsal) note(leg leg, rendering *helm.Rendering) {
	r.made = append(r.made, revision{addon: r.addon, leg: leg, before: r.stored.Objects, Rendering: rendering})
}

// reportedAt predicts what the API server will call a version of the topology, which is all that Helm sees. The two
// may differ in their suffix, as in v1.32.7-eks-abc or v1.32.3-k0s.0, and to a chart's constraint that is a prerelease.
func (c *Cluster) reportedAt(version string) string {
	suffixAt := func(v string) int { return strings.IndexAny(v+"+", "-+") }
	bare := version[:suffixAt(version)]
	if c.Workload == nil {
		return bare
	}
	return bare + c.Workload.Version[suffixAt(c.Workload.Version):]
}
