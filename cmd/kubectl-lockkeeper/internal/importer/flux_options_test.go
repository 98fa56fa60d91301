package importer

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

func TestFluxOptions(t *testing.T) {
	crds := func(want v1alpha1.CRDPolicy) OmegaMatcher { return HaveField("CRDs", want) }
	retries := func(n int32, rollback bool) OmegaMatcher {
		return HaveField("Remediation", v1alpha1.Remediation{Retries: &n, Rollback: rollback})
	}
	for fields, tt := range map[string]struct {
		spec OmegaMatcher
		// changed is the field that is noted.
		changed string
	}{
		"interval: 1h":                 {And(crds(""), HaveField("Remediation", BeZero()), HaveField("Readiness.BeforePostHooks", true)), ""},
		"upgrade: {disableWait: true}": {HaveField("Readiness.BeforePostHooks", false), "upgrade.disableWait"},

		"install: {crds: CreateReplace}, upgrade: {crds: CreateReplace}": {crds(v1alpha1.CRDsCreateReplace), ""},
		"install: {crds: Skip}, upgrade: {crds: Skip}":                   {crds(v1alpha1.CRDsSkip), ""},
		"install: {crds: CreateReplace}":                                 {crds(v1alpha1.CRDsCreate), "install.crds"},
		"install: {crds: Skip}":                                          {crds(v1alpha1.CRDsSkip), "upgrade.crds"},
		"install: {crds: Skip}, upgrade: {crds: Create}":                 {crds(v1alpha1.CRDsCreate), "install.crds"},
		"upgrade: {crds: CreateReplace}":                                 {crds(v1alpha1.CRDsCreateReplace), "install.crds"},
		"upgrade: {crds: Skip}":                                          {crds(""), "upgrade.crds"},

		"upgrade: {remediation: {retries: 2}}":                                        {retries(2, true), ""},
		"upgrade: {remediation: {retries: 0}}":                                        {retries(0, false), ""},
		"upgrade: {remediation: {retries: -1}}":                                       {retries(20, true), "upgrade.remediation.retries"},
		"upgrade: {remediation: {retries: 50}}":                                       {retries(20, true), "upgrade.remediation.retries"},
		"install: {remediation: {retries: 5}}":                                        {retries(5, false), "install.remediation.retries"},
		"install: {remediation: {retries: -1}}, upgrade: {remediation: {retries: 2}}": {retries(2, true), "install.remediation.retries"},
	} {
		t.Run(fields, func(t *testing.T) {
			g := NewWithT(t)
			result, notes := importFlux(t, helmRelease("name: a, namespace: team", "open", "kubeConfig: {secretRef: {name: demo-kubeconfig}}, "+fields), Options{})
			want := []string{"Changed spec.kubeConfig"}
			if tt.changed != "" {
				want = append(want, "Changed spec."+tt.changed)
			}
			g.Expect(notes).To(Equal(want))
			g.Expect(result.Items).To(ConsistOf(HaveField("Spec", tt.spec)))
		})
	}
}

func TestFluxUpgradesThatSkipCRDsReplaceNone(t *testing.T) {
	g := NewWithT(t)
	result, notes := importFlux(t, helmRelease("name: a, namespace: team", "open",
		"kubeConfig: {secretRef: {name: demo-kubeconfig}}, install: {crds: CreateReplace}, upgrade: {crds: Skip}"), Options{})
	g.Expect(result.Items).To(ConsistOf(HaveField("Spec.CRDs", v1alpha1.CRDsCreate)))
	g.Expect(notes).To(ContainElements("Changed spec.install.crds", "Changed spec.upgrade.crds"))
}
