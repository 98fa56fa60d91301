package helm

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	helmrelease "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/fault"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/helm/chartfile"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/manifestdiff"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/values"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/worker"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// Platform is a cluster as a chart's templates see it.
type Platform struct {
	Version string
	APIs    []string
}

// Trial is values, and the chart in the job's blob, to render for a cluster that need not exist yet.
type Trial struct {
	Target   Target
	Values   *values.Values
	Platform Platform
	CRDs     v1alpha1.CRDPolicy
	Upgrade  bool
	// Revision is the number that it would get.
	Revision int
	// Unchanged is the Digest of a rendering that would make no revision, and so needs no further trying.
	Unchanged string
	// Unrendered means that Helm's apply would keep that revision without rendering.
	Unrendered bool
	// NewFolder has the crds folder tried even if no revision follows.
	NewFolder bool
	// Show asks for the Documents.
	Show bool
	// Connected lets templates look objects up, and has the API server judge the result.
	Connected bool
}

// Rendering is what Helm would apply.
type Rendering struct {
	// Objects are those of the manifest, Hooks those that are applied around it.
	Objects, Hooks []release.Object
	// Digest is as a stored revision's ManifestDigest.
	Digest string
	// HasPreHook means that a Job or a Pod runs before an upgrade's objects are applied.
	HasPreHook bool
	// Definitions are the CRDs of the crds folder, and then those of the manifest.
	Definitions []release.Definition
	// StoredBytes is what the revision would take in its Secret.
	StoredBytes int
	Objections  []release.Objection
	Documents   manifestdiff.Documents
}

// resolve loads the job's chart without the subcharts that the values turn off, and checks the values against its schema.
func resolve(env worker.Env, given *values.Values) (*chart.Chart, error) {
	resolved, err := chartfile.LoadWith(env.Memo, env.Blob)
	if err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependenciesWithMerge(resolved, given.Map()); err != nil {
		return nil, fault.Newf(v1alpha1.ReasonInvalidValues, "%v", err)
	}
	coalesced, err := chartutil.CoalesceValues(resolved, given.Map())
	if err == nil {
		err = chartfile.ValidateValues(resolved, coalesced)
	}
	if err != nil {
		return nil, fault.Newf(v1alpha1.ReasonInvalidValues, "%v", err)
	}
	return resolved, nil
}

// try renders a chart, and changes nothing.
func try(ctx context.Context, env worker.Env, trial Trial) (*Rendering, error) {
	resolved, err := resolve(env, trial.Values)
	if err != nil {
		return nil, err
	}
	var s *session
	var renderer engine.Engine
	if trial.Connected {
		if s, err = open(ctx, env, trial.Target); err != nil {
			return nil, fault.Newf(v1alpha1.ReasonObservationFailed, "%v", err)
		}
		renderer = engine.New(env.Cluster)
	}
	if s != nil && !trial.Upgrade {
		if err := s.refuseForeignHistory(ctx); err != nil {
			return nil, err
		}
	}
	var folder folder
	if trial.CRDs != v1alpha1.CRDsSkip {
		if folder, err = readFolder(env.Memo, resolved); err != nil {
			return nil, err
		}
	}
	early := folder.definitions(trial.CRDs != v1alpha1.CRDsCreateReplace)
	rendering, next := &Rendering{Digest: trial.Unchanged, Definitions: early}, (*record)(nil)
	if !trial.Unrendered {
		if next, err = trial.render(resolved, renderer, early); err != nil {
			return nil, err
		}
		if rendering, err = trial.describe(next, early); err != nil {
			return nil, err
		}
	}
	if rendering.Digest == trial.Unchanged {
		next = nil
	} else if rendering.StoredBytes, err = storedSize(next); err != nil {
		return nil, err
	}
	if s == nil || next == nil && !trial.NewFolder {
		return rendering, nil
	}
	if rendering.Objections, err = s.dryRun(ctx, next, trial, folder); err != nil {
		return nil, fault.Newf(v1alpha1.ReasonObservationFailed, "%v", err)
	}
	return rendering, nil
}

// render makes a revision as Helm would store it.
func (t Trial) render(resolved *chart.Chart, renderer engine.Engine, early []release.Definition) (*record, error) {
	version, err := chartutil.ParseKubeVersion(t.Platform.Version)
	if err != nil {
		return nil, err
	}
	apis := sets.New(t.Platform.APIs...)
	for _, definition := range early {
		definition.ApplyTo(apis)
	}
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.KubeVersion, capabilities.APIVersions = *version, sets.List(apis)
	options := chartutil.ReleaseOptions{Name: t.Target.Name, Namespace: t.Target.Namespace, Revision: t.Revision, IsInstall: !t.Upgrade, IsUpgrade: t.Upgrade}
	data, err := chartutil.ToRenderValuesWithSchemaValidation(resolved, t.Values.Map(), options, capabilities, true)
	if err != nil {
		return nil, err
	}
	files, err := renderer.Render(resolved, data)
	if err != nil {
		return nil, err
	}
	next := &record{
		Name: t.Target.Name, Namespace: t.Target.Namespace, Version: t.Revision, Chart: resolved, Config: t.Values.Map(),
		Info: &helmrelease.Info{Notes: files[path.Join(resolved.Name(), "templates", "NOTES.txt")]},
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return nil, err
	}
	var manifest strings.Builder
	for _, m := range manifests {
		fmt.Fprintf(&manifest, "---\n# Source: %s\n%s\n", m.Name, m.Content)
	}
	next.Hooks = hooks
	next.Manifest, err = patched(manifest.String(), t.Target.Patches)
	return next, err
}

func (t Trial) describe(next *record, early []release.Definition) (*Rendering, error) {
	objects, err := parse(next.Manifest)
	if err != nil {
		return nil, err
	}
	rendering := &Rendering{Objects: named(objects, t.Target.Namespace), Digest: manifestDigest(next), Definitions: slices.Concat(early, definitions(objects))}
	rendering.HasPreHook = slices.ContainsFunc(next.Hooks, func(hook *helmrelease.Hook) bool {
		return firesOn(hook, helmrelease.HookPreUpgrade) && (hook.Kind == "Job" || hook.Kind == "Pod")
	})
	if rendering.Hooks, err = objectsOf(hookManifest(next.Hooks), t.Target.Namespace); err != nil || !t.Show {
		return rendering, err
	}
	rendering.Documents, err = documentsOf(next)
	return rendering, err
}

// Allows reports whether a chart's kubeVersion constraint admits a Kubernetes version, as Helm judges it.
func Allows(constraint, version string) bool {
	return constraint == "" || chartutil.IsCompatibleRange(constraint, version)
}
