package e2e

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/test/charts"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
)

// dialCRDWith has a schema, in place of one that takes any fields.
func dialCRDWith(group, properties string) string {
	return strings.Replace(dialCRD(group), "x-kubernetes-preserve-unknown-fields: true", "properties: {"+properties+"}", 1)
}

// nextChart is nextVersion for charts that differ in more than a template.
func (r *addonRig) nextChart(name string, before, after []charts.Option) *v1alpha1.HelmAddon {
	addon, bare := r.nextVersion(name, "", ""), charts.WithoutTemplate(charts.DeploymentTemplate)
	r.publish(charts.New(name, "1.0.1", append(before, bare)...))
	r.publish(charts.New(name, "2.0.1", append(after, bare)...))
	addon.Spec.Versions[0].Version, addon.Spec.Versions[1].Version = "1.0.1", "2.0.1"
	return addon
}

// Each of these faults would otherwise show only after the control plane has moved.
func TestPlanTriesWhatTheStageWillDo(t *testing.T) {
	t.Parallel()
	env := shared(t)
	r, sh, to := newAddonRig(t, env, env.NewCluster(sandbox.ClusterOptions{})), newCLIShell(t, env), env.Versions[1]
	folder := func(manifest string) []charts.Option { return []charts.Option{charts.WithCRD("own.yaml", manifest)} }
	withNewField := func(name string) *v1alpha1.HelmAddon {
		return r.nextChart(name, folder(dialCRDWith(name, "old: {type: string}")),
			append(folder(dialCRDWith(name, "old: {type: string}, added: {type: string}")), charts.WithTemplate("dial.yaml", dialManifest(name)+"added: x")))
	}
	const theirs = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: theirs, namespace: default}\n"
	r.createLive(theirs)
	stale, replaced := withNewField("stale"), withNewField("replaced")
	replaced.Spec.CRDs = v1alpha1.CRDsCreateReplace
	random := r.addon("random", charts.WithTemplate("key.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: key}\ndata: {key: k{{ randAlpha 20 }}}"))
	r.createLive(dialCRD("narrowed"))
	narrowed := r.addon("narrowed", folder(charts.CRD("narrowed.lockkeeper.test", "Dial", "dials", "v2"))...)
	all := []*v1alpha1.HelmAddon{
		stale, replaced, random, narrowed,
		r.nextChart("sound", nil, folder(dialCRDWith("sound", "field: {type: string, unheardOf: true}"))),
		// Kubernetes 1.32 is the first that takes this rule.
		r.nextChart("newer", nil, folder(dialCRDWith("newer", `field: {type: string, maxLength: 63, x-kubernetes-validations: [{rule: "!format.dns1123Label().validate(self).hasValue()"}]}`))),
		r.nextChart("untyped", nil, folder(dialCRDWith("untyped", "field: {}"))),
		r.nextChart("beside", nil, folder("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: Not_A_Name}")),
		r.nextVersion("grabs", "", theirs),
	}
	for _, addon := range all {
		r.create(addon)
	}
	for _, addon := range all {
		r.ready(addon)
	}

	t.Run("an edit of the CRD policy alone replaces CRDs", func(t *testing.T) {
		narrowed.Spec.CRDs = v1alpha1.CRDsCreateReplace
		sh.writeAddon("narrowed.yaml", narrowed)
		NewWithT(t).Expect(sh.plugin("check -f narrowed.yaml")).To(cliExits(1, v1alpha1.ReasonStoredVersionDropped))
	})
	t.Run("a retry renders the chart again", func(t *testing.T) {
		random.Annotations = map[string]string{v1alpha1.RetryAnnotation: "1"}
		sh.writeAddon("random.yaml", random)
		NewWithT(t).Expect(sh.plugin("check -f random.yaml")).To(cliExits(0, "addon random 1.0.0"))
	})

	const refused = v1alpha1.ReasonManifestRefused
	r.Expect(r.cluster.Upgrade(r.ctx, to)).To(Succeed())
	r.Eventually(r.ctx, r.obstacles).Should(Equal(map[string]string{"stale": refused, "untyped": refused, "beside": refused, "grabs": refused}))
	r.Expect(r.cluster.Gate(r.ctx)).To(HaveField("Status.Checks", ContainElement(And(HaveField("Addon", "stale"), HaveField("Message", ContainSubstring("CreateReplace"))))))

	t.Log("past an override each fails as foretold, and the others do not")
	r.create(approvalOverriding(r.cluster, to, v1alpha1.CheckPlan))
	for name, words := range map[string]string{"stale": "added", "untyped": "must not be empty", "beside": "Not_A_Name", "grabs": "theirs"} {
		r.Eventually(r.cluster.Addon).WithArguments(r.ctx, name).Should(HaveField("Message", ContainSubstring(words)), name)
	}
	for _, name := range []string{"replaced", "sound", "newer"} {
		r.Eventually(r.cluster.Addon).WithArguments(r.ctx, name).Should(And(HaveField("RunningVersion", "2.0.1"), HaveField("State", v1alpha1.AddonReady)), name)
	}
}
