package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/test/charts"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
)

// writeAddon saves an addon as a user's file would have it.
func (s *cliShell) writeAddon(name string, addon *v1alpha1.HelmAddon) {
	s.t.Helper()
	spec, err := yaml.Marshal(map[string]v1alpha1.HelmAddonSpec{"spec": addon.Spec})
	NewWithT(s.t).Expect(err).NotTo(HaveOccurred())
	metadata, err := json.Marshal(metav1.ObjectMeta{Name: addon.Name, Annotations: addon.Annotations})
	NewWithT(s.t).Expect(err).NotTo(HaveOccurred())
	s.write(name, fmt.Sprintf("apiVersion: %s\nkind: HelmAddon\nmetadata: %s\n%s", v1alpha1.GroupVersion, metadata, spec))
}

// A release that was installed by hand has encryption on, which the addon that adopts it does not set.
func TestDiffShowsDroppedValues(t *testing.T) {
	t.Parallel()
	env := shared(t)
	r, sh, to := newAddonRig(t, env, env.NewCluster(sandbox.ClusterOptions{})), newCLIShell(t, env), env.Versions[1]
	options := []charts.Option{charts.WithoutTemplate(charts.DeploymentTemplate), charts.WithTemplate(charts.ConfigMapTemplate, `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  chart: {{ .Chart.Version | quote }}
  {{- if eq (.Values.encryption | default "none") "wireguard" }}
  enable-wireguard: "true"
  {{- end }}
  size: {{ .Values.size | default "small" | quote }}
  login: {{ .Values.auth.password | default "none" | quote }}
  encoded: {{ .Values.auth.password | default "none" | b64enc | quote }}`), charts.WithValues(map[string]any{"auth": map[string]any{}})}
	addon := r.addon("cni", options...)
	r.publish(charts.New("cni", "1.1.0", options...))
	r.helm("install", "cni", r.packed(charts.New("cni", "1.0.0", options...)), "--set", "encryption=wireguard,size=large,auth.password="+addonSecretMark)
	addon.Spec.Adoption, addon.Spec.Versions, addon.Spec.Values = v1alpha1.AdoptRelease, onlyVersion("1.1.0"), rawValues(`{"size":"large"}`)
	showsTheLoss := func(code int, result cliResult) {
		t.Helper()
		r.Expect(result).To(cliExits(code, `-  enable-wireguard: "true"`, "-  chart: 1.0.0", "+  chart: 1.1.0", "+  login: none", v1alpha1.ReasonAdoptionDropsValues, "auth.password", "encryption"))
		r.Expect(result.Stdout).NotTo(Or(ContainSubstring(addonSecretMark), ContainSubstring(base64.StdEncoding.EncodeToString([]byte(addonSecretMark))), MatchRegexp(`[-+]  size:`)))
	}

	t.Log("the file is tried before it is applied")
	sh.writeAddon("cni.yaml", addon)
	showsTheLoss(0, sh.plugin("check -f cni.yaml --diff"))
	r.Expect(env.Client.Get(r.ctx, env.Key("cni"), &v1alpha1.HelmAddon{})).To(beNotFound())

	t.Log("protectValues holds the adoption, and the upgrade")
	addon.Spec.ProtectValues = true
	r.create(addon)
	r.Expect(r.await(addon, v1alpha1.ReasonAdoptionDropsValues, "encryption").DroppedValues).To(Equal([]string{"auth.password", "encryption"}))
	showsTheLoss(1, sh.plugin("check cluster --to %s --diff", to))
	r.Expect(r.revisions("cni")).To(Equal([]string{"deployed"}))
	r.Expect(r.published()).NotTo(ContainSubstring(addonSecretMark))

	t.Log("with every path set, the adoption goes ahead")
	r.edit(addon, func() {
		addon.Spec.Values = rawValues(`{"size":"large","encryption":"wireguard","auth":{"password":""}}`)
	})
	r.Expect(r.ready(addon).DroppedValues).To(BeEmpty())
	r.Expect(r.configMap("cni").Data).To(And(HaveKeyWithValue("enable-wireguard", "true"), HaveKeyWithValue("chart", "1.1.0")))
}

// nextVersion returns an addon without a workload that goes from one chart to another in the first step.
func (r *addonRig) nextVersion(name, before, after string) *v1alpha1.HelmAddon {
	with := func(manifest string) []charts.Option {
		return []charts.Option{charts.WithoutTemplate(charts.DeploymentTemplate), charts.WithTemplate("own.yaml", manifest)}
	}
	addon := r.addon(name, with(before)...)
	r.publish(charts.New(name, "2.0.0", with(after)...))
	addon.Spec.Versions = []v1alpha1.AddonVersion{plainEntry(r.env.Versions[0], "1.0.0"), {Kubernetes: ">" + sandbox.Minor(r.env.Versions[0]), Version: "2.0.0"}}
	return addon
}

func randomText(bytes int) string {
	var text strings.Builder
	for text.Len() < bytes {
		text.WriteString(rand.Text())
	}
	return text.String()
}

// The plan finds what only the API server or Helm's storage would refuse, and does not hold for what the step itself mends.
func TestPlanAsksTheAPIServer(t *testing.T) {
	t.Parallel()
	env := shared(t)
	r, to := newAddonRig(t, env, env.NewCluster(sandbox.ClusterOptions{})), env.Versions[1]
	configMap := func(name, data string) string {
		return "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata: {data: " + data + "}\n"
	}
	operator := r.nextVersion("operator", "", dialCRD("added"))
	user := r.nextVersion("user", "", `{{ if not (.Capabilities.APIVersions.Has "added.lockkeeper.test/v1") }}{{ fail "no Dials" }}{{ end }}`+"\n"+dialManifest("added"))
	user.Spec.DependsOn = []string{"operator"}
	doomed := []*v1alpha1.HelmAddon{
		r.nextVersion("invalid", "", "apiVersion: v1\nkind: Service\nmetadata: {name: invalid}\nspec: {ports: [{port: 70000}]}"),
		r.nextVersion("immutable", configMap("fixed", "a")+"immutable: true", configMap("fixed", "b")+"immutable: true"),
		r.nextVersion("unserved", "", dialManifest("nowhere")),
		r.nextVersion("stored", dialCRD("stored"), charts.CRD("stored.lockkeeper.test", "Dial", "dials", "v2")),
		r.nextVersion("large", "", configMap("one", randomText(400<<10))+configMap("two", randomText(400<<10))),
	}
	for _, addon := range append([]*v1alpha1.HelmAddon{operator, user}, doomed...) {
		r.create(addon)
	}
	r.ready(user)
	for _, addon := range doomed {
		r.ready(addon)
	}

	r.Expect(r.cluster.Upgrade(r.ctx, to)).To(Succeed())
	r.Eventually(r.ctx, r.obstacles).Should(Equal(map[string]string{
		"invalid": v1alpha1.ReasonManifestRefused, "immutable": v1alpha1.ReasonManifestRefused, "unserved": v1alpha1.ReasonManifestRefused,
		"stored": v1alpha1.ReasonStoredVersionDropped, "large": v1alpha1.ReasonReleaseTooLarge,
	}))

	t.Log("past an override each fails as foretold, and the addon whose API came with its dependency does not")
	r.create(approvalOverriding(r.cluster, to, v1alpha1.CheckPlan))
	r.Eventually(r.cluster.Addon).WithArguments(r.ctx, "user").Should(And(HaveField("RunningVersion", "2.0.0"), HaveField("State", v1alpha1.AddonReady)))
	for name, words := range map[string]string{"invalid": "70000", "immutable": "field is immutable", "unserved": "Dial", "stored": "storedVersions", "large": "1048576 bytes"} {
		r.Eventually(r.cluster.Addon).WithArguments(r.ctx, name).Should(HaveField("Message", ContainSubstring(words)), name)
	}
}

func TestCheckInAPipeline(t *testing.T) {
	t.Parallel()
	env := isolated(t, sandbox.LockkeeperOptions{})
	r, sh, to := newAddonRig(t, env, env.NewCluster(sandbox.ClusterOptions{})), newCLIShell(t, env), env.Versions[1]
	const lines = 30000
	addon := r.nextVersion("app", "", fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: long}\ndata:\n{{- range until %d }}\n  line-{{ . }}: some text\n{{- end }}", lines))
	r.install(addon)
	policy := func(spec string) {
		sh.write("policy.yaml", "apiVersion: "+v1alpha1.GroupVersion.String()+"\nkind: UpgradePolicy\nmetadata: {name: policy}\nspec: {clusterSelector: {}, "+spec+"}")
	}

	t.Log("a long diff comes whole")
	long := sh.plugin("check cluster --to %s --diff", to)
	r.Expect(long.Code).To(BeZero(), long.Stderr)
	r.Expect(strings.Count(long.Stdout, ": some text\n")).To(Equal(lines))

	t.Log("an edit of values alone is a revision, and one that cannot be applied is refused")
	edited := addon.DeepCopy()
	edited.Spec.Values = rawValues(`{"tag":"next"}`)
	sh.writeAddon("app.yaml", edited)
	r.Expect(sh.plugin("check -f app.yaml --diff")).To(cliExits(0, "addon app 1.0.0, with other values", `"tag":"next"`, "no fault was found"))
	edited.Spec.Versions[0].Version = "9.0.0"
	sh.writeAddon("app.yaml", edited)
	r.Expect(sh.plugin("check -f app.yaml")).To(cliExits(1, v1alpha1.ReasonChartNotFound))
	edited.Spec.Namespace = "elsewhere"
	sh.writeAddon("app.yaml", edited)
	r.Expect(sh.plugin("check -f app.yaml")).To(cliExits(1, "Refused: app.yaml", "namespace is immutable"))
	r.Expect(r.revisions("app")).To(HaveLen(1))

	t.Log("a wait for an approval is no fault, and a check that would stick at a later stage is one")
	policy("approval: {stages: [BeforeClusterUpgrade]}")
	r.Expect(sh.plugin("check -f policy.yaml --to %s", to)).To(cliExits(1, v1alpha1.ReasonApprovalNeeded))
	r.Expect(sh.plugin("check -f policy.yaml --to %s --faults-only", to)).To(cliExits(0, v1alpha1.ReasonApprovalNeeded))
	policy(`checks: {custom: [
  {name: typo, stages: [AfterControlPlaneUpgrade], cel: {apiVersion: apps/v1, kind: Deploymnet, expression: "true"}},
  {name: later, stages: [AfterClusterUpgrade], cel: {apiVersion: v1, kind: Namespace, name: default, expression: "has(self.metadata.annotations)"}}]}`)
	r.Expect(sh.plugin("check -f policy.yaml --to %s --faults-only", to)).To(cliExits(1, v1alpha1.ReasonKindNotServed, "at AfterControlPlaneUpgrade", v1alpha1.ReasonNotTried))

	t.Log("a Cluster's file brings its version, and Cluster API has its say")
	sh.write("cluster.yaml", "apiVersion: cluster.x-k8s.io/v1beta2\nkind: Cluster\nmetadata: {name: cluster}\nspec: {topology: {classRef: {name: generic}, version: "+to+"}}")
	r.Expect(sh.plugin("check -f cluster.yaml")).To(cliExits(0, "control plane "+env.Versions[0]+" -> "+to, "addon app 1.0.0 -> 2.0.0"))
	halt := &v1alpha1.Halt{ObjectMeta: metav1.ObjectMeta{Name: "frozen"}, Spec: v1alpha1.HaltSpec{Reason: "a freeze"}}
	halt.Spec.ClusterSelector.MatchLabels = map[string]v1alpha1.LabelValue{"frozen": "yes"}
	r.create(halt)
	sh.write("frozen.yaml", "apiVersion: cluster.x-k8s.io/v1beta2\nkind: Cluster\nmetadata: {name: cluster, labels: {frozen: 'yes'}}\nspec: {topology: {classRef: {name: generic}, version: "+to+"}}")
	r.Eventually(func() cliResult { return sh.plugin("check -f frozen.yaml") }).Should(cliExits(1, v1alpha1.ReasonHalted), "its labels bring a halt")
	r.Expect(r.cluster.HoldControlPlane(r.ctx)).To(Succeed())
	r.Expect(r.cluster.Upgrade(r.ctx, to)).To(Succeed())
	r.Eventually(r.ctx, r.cluster.ControlPlaneVersion).Should(Equal(to))
	r.Expect(sh.plugin("check cluster --to %s", env.Versions[2])).To(cliExits(1, "would be refused by Cluster API"))

	env.Lockkeeper.Kill()
	r.Expect(sh.plugin("check cluster --to %s", env.Versions[2])).To(cliExits(2, "no manager has taken the dry run on"))
}
