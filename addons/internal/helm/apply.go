package helm

import (
	"context"
	"fmt"
	"io"
	"slices"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	kubefake "helm.sh/helm/v3/pkg/kube/fake"
	helmrelease "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/helm/chartfile"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/values"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// Change is values, and the chart in the job's blob, to bring a release to.
type Change struct {
	Values *values.Values
	Mark   release.Mark
	CRDs   v1alpha1.CRDPolicy
}

// apply begins an install or an upgrade. If the latest revision already is what the change would render, it is only marked.
func apply(ctx context.Context, s *session, change Change) error {
	resolved, err := resolve(s.Env, change.Values)
	if err != nil {
		return err
	}
	// CRDs are replaced before anything is rendered, and so before any object can give such a release away.
	if change.CRDs == v1alpha1.CRDsCreateReplace && len(resolved.CRDObjects()) > 0 {
		if err := s.refuseForeignHistory(ctx); err != nil {
			return err
		}
	}
	latest := s.history.Latest()
	var previous *record
	if latest != nil {
		if previous, err = s.load(latest); err != nil {
			return err
		}
	}
	// An upgrade would skip the hooks that an install failed in. Nothing but hooks has been applied then.
	install := s.history.Running() == nil || latest.FailedUnprepared()
	if install {
		if err := s.createNamespace(ctx); err != nil {
			return err
		}
	}
	if err := s.applyCRDs(ctx, resolved, change.CRDs); err != nil {
		return err
	}

	sameInput := repeats(latest, resolved, change)
	// Not rendering spares a chart with random values a needless revision.
	if sameInput && renderedAlike(latest.Mark, change.Mark) {
		return s.keep(ctx, latest, change.Mark)
	}
	next, err := s.render(change.Values, install)
	if err == nil {
		next.Manifest, err = patched(next.Manifest, s.Patches)
	}
	if err != nil {
		return err
	}
	if sameInput && manifestDigest(next) == manifestDigest(previous) {
		return s.keep(ctx, latest, change.Mark)
	}
	if latest != nil {
		next.Version, next.Labels = latest.Number+1, previous.Labels
	}
	finishesInstall := !install && latest.FailedInstall()
	if change.Mark.Install = install || finishesInstall; finishesInstall {
		if err := s.carryInstallHooks(next, previous, change.Values); err != nil {
			return err
		}
	}
	return s.begin(ctx, next, change.Mark)
}

// repeats reports whether the latest revision is deployed from the same chart version and values, with no Job to run again.
func repeats(latest *release.Revision, resolved *chart.Chart, change Change) bool {
	if !latest.Deployed() {
		return false
	}
	sameChart := latest.Content.ChartName == resolved.Name() && latest.Content.ChartVersion == resolved.Metadata.Version
	needsRerun := latest.Mark != nil && latest.Mark.Outcomes.NeedRerun()
	return sameChart && latest.Content.ValuesDigest == change.Values.Digest() && !needsRerun
}

// renderedAlike reports whether a revision was rendered from the same archive and patches for the same minor version, and nobody has asked for another rendering.
func renderedAlike(have *release.Mark, want release.Mark) bool {
	if have == nil {
		return false
	}
	retried := want.Retry != "" && want.Retry != have.Retry
	return have.Chart == want.Chart && have.Minor == want.Minor && !retried
}

// keep marks the latest revision as the one that is wanted.
func (s *session) keep(ctx context.Context, latest *release.Revision, mark release.Mark) error {
	// An adopted revision is taken as sound, or a moment's unreadiness could roll it back.
	mark.VerifiedAt = latest.ChangedAt
	if m := latest.Mark; m != nil {
		mark.VerifiedAt, mark.Outcomes, mark.Operation = m.VerifiedAt, m.Outcomes, m.Operation
		mark.Blocked, mark.ResumedAt = m.Blocked, m.ResumedAt
	}
	mark.Operation.Step++
	return s.release.Relabel(ctx, latest, mark)
}

func (s *session) createNamespace(ctx context.Context) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	err := s.release.Client.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)
	if apierrors.IsNotFound(err) {
		err = client.IgnoreAlreadyExists(s.release.Client.Create(ctx, namespace))
	}
	if err != nil {
		return fmt.Errorf("creating namespace %s: %w", s.Namespace, err)
	}
	return nil
}

// render has Helm's own install or upgrade make the next revision, as a dry run. Its templates see the real cluster.
// The rest of the dry run sees none, since the operation checks the objects itself.
func (s *session) render(given *values.Values, install bool) (next *record, err error) {
	config := &action.Configuration{
		RESTClientGetter: s, KubeClient: &kubefake.PrintingKubeClient{Out: io.Discard}, Releases: storage.Init(driver.NewMemory()), Log: s.Logf,
	}
	if config.Capabilities, err = s.capabilities(); err != nil {
		return nil, err
	}
	// Helm rewrites the chart that it is given.
	fresh, err := chartfile.LoadWith(s.Memo, s.Blob)
	if err != nil {
		return nil, err
	}
	if install {
		installer := action.NewInstall(config)
		installer.ReleaseName, installer.Namespace, installer.DryRunOption = s.Name, s.Namespace, "server"
		installer.SkipCRDs, installer.SkipSchemaValidation = true, true
		return installer.Run(fresh, given.Map())
	}
	running, err := s.load(s.history.Running())
	if err != nil {
		return nil, err
	}
	// An upgrade takes no more than this from the history.
	err = config.Releases.Create(&record{
		Name: s.Name, Namespace: s.Namespace, Version: s.history.Latest().Number,
		Info: &helmrelease.Info{Status: helmrelease.StatusDeployed, FirstDeployed: running.Info.FirstDeployed},
	})
	if err != nil {
		return nil, err
	}
	upgrader := action.NewUpgrade(config)
	// Without ResetValues an upgrade with no values keeps the old ones.
	upgrader.Namespace, upgrader.DryRunOption, upgrader.ResetValues, upgrader.SkipSchemaValidation = s.Namespace, "server", true, true
	return upgrader.Run(s.Name, fresh, given.Map())
}

// capabilities are what Helm would find, without reading discovery a second time.
func (s *session) capabilities() (*chartutil.Capabilities, error) {
	version, err := s.discovery.ServerVersion()
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's version: %w", err)
	}
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.KubeVersion = chartutil.KubeVersion{Version: version.GitVersion, Major: version.Major, Minor: version.Minor}
	capabilities.APIVersions, err = action.GetVersionSet(s.discovery)
	return capabilities, err
}

// carryInstallHooks gives an upgrade the post-install hooks that the failed install before it did not get through.
func (s *session) carryInstallHooks(next, failed *record, given *values.Values) error {
	// A chart may render them only for an install.
	asInstall, err := s.render(given, true)
	if err != nil {
		return err
	}
	for _, hook := range asInstall.Hooks {
		if !firesOn(hook, helmrelease.HookPostInstall) {
			continue
		}
		same := func(other *helmrelease.Hook) bool {
			return other.Path == hook.Path && other.Kind == hook.Kind && other.Name == hook.Name
		}
		// A name may be random, so one that the upgrade rendered from the same file stands for it.
		if !slices.ContainsFunc(next.Hooks, func(other *helmrelease.Hook) bool { return same(other) || standsFor(other, hook, asInstall) }) {
			next.Hooks = append(next.Hooks, hook)
		}
		from, to := slices.IndexFunc(failed.Hooks, same), slices.IndexFunc(next.Hooks, same)
		pastPreHooks := s.history.Latest().Mark.Operation.Phase != release.PhasePre
		// What a Job needs, such as its ServiceAccount, is deleted when that Job fails.
		cleanedUp := hook.Kind != "Job" && hook.Kind != "Pod" && deletedOn(hook, helmrelease.HookSucceeded)
		if from >= 0 && to >= 0 && pastPreHooks && !cleanedUp && failed.Hooks[from].LastRun.Phase == helmrelease.HookPhaseSucceeded {
			next.Hooks[to].LastRun = failed.Hooks[from].LastRun
		}
	}
	return nil
}

// standsFor reports whether a hook of the upgrade is an install's hook under a name that the install does not have.
func standsFor(upgrade, install *helmrelease.Hook, installed *record) bool {
	renamed := !slices.ContainsFunc(installed.Hooks, func(h *helmrelease.Hook) bool { return h.Name == upgrade.Name })
	return renamed && upgrade.Path == install.Path && upgrade.Kind == install.Kind && firesOn(upgrade, helmrelease.HookPostInstall)
}
