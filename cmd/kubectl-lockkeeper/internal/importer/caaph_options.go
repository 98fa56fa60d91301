package importer

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

const awaitedAnyway = "Lockkeeper waits for readiness anyway: the addon fails if its objects are not ready within the timeout, " +
	"and holds an upgrade until they are"

// proxyOptions has every option of CAAPH's, so that one that is not here is reported as unknown.
type proxyOptions struct {
	Timeout          *metav1.Duration `json:"timeout"`
	SkipCRDs         bool             `json:"skipCRDs"`
	Atomic           bool             `json:"atomic"`
	TakeOwnership    bool             `json:"takeOwnership"`
	Wait             bool             `json:"wait"`
	DisableHooks     bool             `json:"disableHooks"`
	DependencyUpdate bool             `json:"dependencyUpdate"`
	WaitForJobs      bool             `json:"waitForJobs"`
	// These three change nothing that a HelmAddon does. The odd key is CAAPH's.
	DisableOpenAPIValidation bool `json:"disableOpenAPIValidation"`
	EnableClientCache        bool `json:"enableClientCache"`
	SubNotes                 bool `json:"options"`

	Install struct {
		CreateNamespace *bool `json:"createNamespace"`
		IncludeCRDs     bool  `json:"includeCRDs"`
	} `json:"install"`
	Upgrade struct {
		Force                bool `json:"force"`
		ResetValues          bool `json:"resetValues"`
		ReuseValues          bool `json:"reuseValues"`
		ResetThenReuseValues bool `json:"resetThenReuseValues"`
		Recreate             bool `json:"recreate"`
		CleanupOnFail        bool `json:"cleanupOnFail"`
		MaxHistory           *int `json:"maxHistory"`
	} `json:"upgrade"`
	Uninstall struct {
		KeepHistory bool   `json:"keepHistory"`
		Description string `json:"description"`
	} `json:"uninstall"`
}

func (o proxyOptions) apply(d *draft, spec *v1alpha1.HelmAddonSpec) {
	timeout := ptr.Deref(o.Timeout, metav1.Duration{Duration: proxyTimeout})
	spec.Timeout = v1alpha1.Duration(timeout.Round(time.Second).String())
	spec.Remediation.Rollback = o.Atomic
	if o.SkipCRDs {
		spec.CRDs = v1alpha1.CRDsSkip
	}
	// Whatever disableOpenAPIValidation says, Helm 3 leaves unknown fields to the API server, and lets that drop them.
	spec.FieldValidation = v1alpha1.FieldsIgnore
	// CAAPH makes atomic imply wait.
	waits := o.Wait || o.Atomic
	spec.Readiness.BeforePostHooks = waits
	if o.TakeOwnership {
		spec.Adoption = v1alpha1.AdoptObjects
	}

	const (
		defaultHistory = 10
		noSetting      = "a HelmAddon has no such setting"
		reused         = "values from earlier revisions are dropped. The HelmAddon is suspended: " +
			"add whatever else `helm get values` shows, then remove spec.suspend"
	)
	reusesValues := o.Upgrade.ReuseValues || o.Upgrade.ResetThenReuseValues
	spec.Suspend = reusesValues && !o.Upgrade.ResetValues
	for _, option := range []struct {
		set            bool
		level          Level
		field, message string
	}{
		{spec.Suspend && o.Upgrade.ReuseValues, ActionNeeded, "upgrade.reuseValues", reused},
		{spec.Suspend && o.Upgrade.ResetThenReuseValues, ActionNeeded, "upgrade.resetThenReuseValues", reused},
		{!waits, Changed, "wait", awaitedAnyway},
		{waits && !o.WaitForJobs, Changed, "waitForJobs", "the chart's Jobs must now complete too, before post hooks run and the addon is ready"},
		{o.DisableHooks, Changed, "disableHooks", "the chart's hooks always run"},
		{o.DependencyUpdate, Changed, "dependencyUpdate", "the chart must be packaged with its dependencies"},
		{o.Atomic, Changed, "atomic", "a failed upgrade is rolled back, but a failed first install is left in place"},
		{!ptr.Deref(o.Install.CreateNamespace, true), Changed, "install.createNamespace", "a missing namespace is always created"},
		{o.Upgrade.Force, Changed, "upgrade.force", noSetting},
		{o.Upgrade.Recreate, Changed, "upgrade.recreate", noSetting},
		{o.Upgrade.CleanupOnFail, Changed, "upgrade.cleanupOnFail", noSetting},
		{ptr.Deref(o.Upgrade.MaxHistory, defaultHistory) != defaultHistory, Changed, "upgrade.maxHistory", noSetting},
		{o.Uninstall.KeepHistory, Changed, "uninstall.keepHistory", noSetting},
		{o.Uninstall.Description != "", Changed, "uninstall.description", noSetting},
	} {
		if option.set {
			d.note(option.level, "spec.options."+option.field, "%s", option.message)
		}
	}
}
