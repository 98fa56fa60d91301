package orders

import (
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/fleet"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/progress"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/verdict"
	"github.com/lockkeeper-capi/lockkeeper/internal/addonorder"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
	"github.com/lockkeeper-capi/lockkeeper/internal/observedversion"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

// helmAddon is an addon of any kind as an Addon.
type helmAddon struct{ *v1alpha1.HelmAddon }

func (a helmAddon) Ref() string                    { return Ref(a.HelmAddon) }
func (a helmAddon) DependsOn() []string            { return a.Spec.DependsOn }
func (a helmAddon) Provides() []v1alpha1.CheckName { return a.Spec.Provides }

// followingAddon is an addon of a Cluster without a ClusterClass, where nothing can move ahead of the control plane.
type followingAddon struct{ helmAddon }

func (followingAddon) Stage() v1alpha1.Hook { return v1alpha1.AfterControlPlaneUpgrade }

// Outgrown is false if spec.versions does not list the running version, since its Kubernetes range is then unknown.
func (a helmAddon) Outgrown(running, kubernetes string) bool {
	if observed := a.Origin.Observed; observed != nil {
		// The addon reports its invalid spec itself.
		ranges, _ := observedversion.ParseRanges(observed.Versions)
		return ranges.Outgrown(running, kubernetes)
	}
	current, err := semver.NewVersion(running)
	if err != nil {
		return false
	}
	listed, laterFits := false, false
	for _, entry := range a.Spec.Versions {
		version, errVersion := semver.NewVersion(entry.Version)
		ranges, errRanges := semver.NewConstraint(entry.Kubernetes)
		if errVersion != nil || errRanges != nil {
			// The addon reports its invalid spec itself.
			return false
		}
		switch fits := kubeversion.InRange(kubernetes, ranges); {
		case version.Equal(current) && fits:
			return false
		case version.Equal(current):
			listed = true
		case version.GreaterThan(current) && fits:
			laterFits = true
		}
	}
	return listed && laterFits
}

// Ref names an addon in a finding.
func Ref(addon *v1alpha1.HelmAddon) string {
	return stored.AddonRef(addon.AddonKind(), addon.Namespace, addon.Name)
}

// For decides what may happen to each addon. request is the active one or nil, and checks are the
// findings of everything that comes before addons in its stage.
func For(o *stored.Objects, p *progress.Progress, request *v1alpha1.HookRequest, checks []v1alpha1.CheckStatus) []addonorder.Order {
	var orders []addonorder.Order
	switch {
	case !o.Deleting():
		orders = append(situation{objects: o, progress: p, request: request, checks: checks}.helmOrders(), removals(o)...)
	// Nothing is uninstalled unless Cluster API really waits at BeforeClusterDelete.
	case request != nil:
		orders = teardown(o)
	}
	for i := range orders {
		last := o.RecordedAddon(orders[i].Addon.Name)
		orders[i].Revision, orders[i].Proven, orders[i].SuspectedSince = last.Revision, last.Proven, last.SuspectedSince
	}
	return orders
}

func (s situation) helmOrders() []addonorder.Order {
	o := s.objects
	addons := make([]Addon, len(o.Addons))
	for i, addon := range o.Addons {
		if addons[i] = (helmAddon{addon}); s.progress.WithoutClass {
			addons[i] = followingAddon{helmAddon{addon}}
		}
	}
	orders := s.decide(addons)
	halted := slices.ContainsFunc(s.checks, func(c v1alpha1.CheckStatus) bool { return verdict.Holds(c) && c.Name == v1alpha1.CheckHalt })
	for i, addon := range o.Addons {
		between := s.betweenUpgrades(addons[i])
		orders[i].Frozen = orders[i].Frozen && !s.mendsRollout(addon)
		// Between upgrades, an edit to an addon waits until the Cluster has a fleet slot for it.
		orders[i].Addon, orders[i].Rationed = addon, between && !fleet.HasTurn(o, addon)
		// Between two hooks no stage weighs a halt or a window, and being frozen does not stop a first install.
		unweighed := s.request == nil && o.RecordedAddon(addon.Name).Revision == 0
		orders[i].Bar = bar(o, addon, !between && !halted && !unweighed)
		// The cure for a failing check is installed at once, unless a floor is in the way.
		if bar := orders[i].Bar; bar != nil && s.cures(addons[i]) {
			bar.Install = bar.Install && slices.ContainsFunc(bar.Findings, func(c v1alpha1.CheckStatus) bool { return c.RequiredBy != "" })
		}
	}
	return orders
}

// mendsRollout reports whether an addon that keeps a Machine from being drained has been edited. The edit may be the
// cure, and the rollout that it would otherwise wait for cannot end without it.
func (s situation) mendsRollout(addon *v1alpha1.HelmAddon) bool {
	last := s.objects.RecordedAddon(addon.Name)
	// The edition is recorded once the edit is seen, and the content only once it is applied.
	edited := func() bool {
		return last.Edition != s.objects.Edition(addon) || last.Content != "" && last.Content != s.objects.Content(addon)
	}
	return inTrouble(last) && edited() && s.objects.AnyMachineWaits() && !s.superseded(last.Follows)
}
