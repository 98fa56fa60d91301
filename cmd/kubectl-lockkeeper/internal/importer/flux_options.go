package importer

import (
	"cmp"

	"k8s.io/utils/ptr"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// maxRetries is the most that a HelmAddon's schema takes.
const maxRetries = 20

// fluxAction is spec.install or spec.upgrade. A HelmAddon has one setting for both.
type fluxAction struct {
	CRDs            v1alpha1.CRDPolicy `json:"crds"`
	CreateNamespace bool               `json:"createNamespace"`
	DisableWait     bool               `json:"disableWait"`
	Remediation     struct {
		Retries *int32 `json:"retries"`
	} `json:"remediation"`
}

func (r *fluxRelease) applyOptions(d *draft, spec *v1alpha1.HelmAddonSpec) {
	from := r.Spec
	spec.Timeout, spec.Suspend, spec.Readiness.HelmTests = from.Timeout, spec.Suspend || from.Suspend, from.Test.Enable
	spec.FieldValidation = v1alpha1.FieldsIgnore
	spec.Drift.Mode = map[string]v1alpha1.DriftMode{"enabled": v1alpha1.DriftCorrect, "warn": v1alpha1.DriftWarn}[from.DriftDetection.Mode]
	spec.CRDs, spec.Remediation = fluxCRDs(from.Install.CRDs, from.Upgrade.CRDs), fluxRemediation(d, from.Install, from.Upgrade)
	// Flux has Helm wait unless it is told not to, and Helm then waits before the post hooks.
	spec.Readiness.BeforePostHooks = !from.Install.DisableWait && !from.Upgrade.DisableWait

	for _, action := range []struct {
		name string
		fluxAction
	}{{"install", from.Install}, {"upgrade", from.Upgrade}} {
		// Flux's code defaults both to Create, although its API's comment says that an upgrade applies no CRDs.
		if was, is := cmp.Or(action.CRDs, v1alpha1.CRDsCreate), cmp.Or(spec.CRDs, v1alpha1.CRDsCreate); was != is {
			d.note(Changed, "spec."+action.name+".crds", "it was %s and is now %s, as a HelmAddon has one policy for installs and upgrades", was, is)
		}
		if action.DisableWait {
			d.note(Changed, "spec."+action.name+".disableWait", "post hooks run at once, in installs and upgrades alike, but %s", awaitedAnyway)
		}
	}
}

// fluxCRDs replaces CRDs only if Flux's upgrades did, and skips them only if its installs did, since a new Cluster needs them.
func fluxCRDs(install, upgrade v1alpha1.CRDPolicy) v1alpha1.CRDPolicy {
	switch {
	case upgrade == v1alpha1.CRDsCreate, upgrade == v1alpha1.CRDsCreateReplace:
		return upgrade
	case install == v1alpha1.CRDsCreateReplace:
		return v1alpha1.CRDsCreate
	default:
		return install
	}
}

// fluxRemediation prefers the upgrade's retries, since the release is there already. A negative number means no limit.
func fluxRemediation(d *draft, install, upgrade fluxAction) v1alpha1.Remediation {
	onInstall, onUpgrade := install.Remediation.Retries, upgrade.Remediation.Retries
	given := cmp.Or(onUpgrade, onInstall)
	if given == nil {
		return v1alpha1.Remediation{}
	}
	retries := *given
	if retries < 0 || retries > maxRetries {
		retries = maxRetries
	}
	if onInstall != nil && (*onInstall != 0 || retries != 0) {
		d.note(Changed, "spec.install.remediation.retries", "installs and upgrades now share retries: %d, and a failed install is not uninstalled before it is tried again", retries)
	}
	if onUpgrade != nil && *onUpgrade != retries {
		d.note(Changed, "spec.upgrade.remediation.retries", "a HelmAddon tries again at most %d times", maxRetries)
	}
	return v1alpha1.Remediation{Retries: &retries, Rollback: ptr.Deref(onUpgrade, 0) != 0}
}
