package command

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/importer"
)

// imported returns the addons, and each note as its level and field.
func imported(t *testing.T, stdin string, args ...string) (addons []v1alpha1.HelmAddon, notes []string) {
	t.Helper()
	g := NewWithT(t)
	code, stdout, stderr := run(t, stdin, append([]string{"import", "-o", "json"}, args...)...)
	var result importer.Result
	g.Expect(json.Unmarshal([]byte(stdout), &result)).To(Succeed(), stderr)
	want := exitOK
	for _, note := range result.Notes {
		notes = append(notes, strings.TrimSpace(fmt.Sprint(note.Level, " ", note.Field)))
		g.Expect(stderr).To(ContainSubstring(note.Source))
		if note.Level != importer.Changed {
			want = exitNo
		}
	}
	g.Expect(code).To(Equal(want))
	return result.Items, notes
}

func TestImportProxy(t *testing.T) {
	g := NewWithT(t)
	code, stdout, stderr := run(t, "", "import", "testdata/proxy.yaml", "--kubernetes", "<1.35")
	g.Expect(code).To(BeZero())
	g.Expect(stderr).To(ContainSubstring("deleting a HelmChartProxy uninstalls"))
	g.Expect(stdout).To(MatchYAML(`
apiVersion: lockkeeper.cluster.x-k8s.io/v1alpha1
kind: HelmAddon
metadata: {name: ingress, namespace: team}
spec:
  adoption: Release
  protectValues: true
  clusterSelector: {matchLabels: {ingress: enabled}}
  chart: {repository: "https://charts.example", name: gateway}
  releaseName: edge
  namespace: edge-system
  versions: [{kubernetes: "<1.35", version: 4.12.1}]
  crds: Skip
  fieldValidation: Ignore
  readiness: {beforePostHooks: true}
  timeout: 1m30s
  values: {replicas: 2, motd: Grüß Gott}
`))
}

func TestImportSaysWhatItCouldNotCarry(t *testing.T) {
	const options = "  options:\n"
	for name, tt := range map[string]struct {
		old, new string
		notes    []string
		// spec is nil if no addon may be made.
		spec OmegaMatcher
	}{
		"latest version":   {"  version: 4.12.1\n", "", []string{"Skipped spec.version"}, nil},
		"short version":    {"4.12.1", `"4.12"`, []string{"Skipped spec.version"}, nil},
		"generated name":   {"  releaseName: edge\n", "", []string{"Skipped spec.releaseName"}, nil},
		"no selector":      {"clusterSelector:", "selector:", []string{"Skipped spec.clusterSelector"}, nil},
		"broken values":    {"replicas: 2", "replicas: [", []string{"Skipped spec.valuesTemplate"}, nil},
		"random function":  {"replicas: 2", "token: {{ randAlpha 8 }}", []string{"Skipped"}, nil},
		"password in URL":  {"https://", "https://user:password@", []string{"Skipped"}, nil},
		"template":         {"Grüß Gott", "{{ .Cluster.metadata.name }}", nil, HaveField("ValuesTemplate", HaveSuffix("name }}\n"))},
		"a null":           {"replicas: 2", "limits: [{cpu: null}]", nil, HaveField("ValuesTemplate", HavePrefix("limits: [{cpu: null}]\n"))},
		"two documents":    {"replicas: 2", "replicas: 2\n    ---", []string{"Skipped spec.valuesTemplate"}, nil},
		"one document":     {"replicas: 2", "---\n    replicas: 2", nil, HaveField("Values.Raw", ContainSubstring("replicas"))},
		"being deleted":    {"  name: ingress\n", "  name: ingress\n  deletionTimestamp: 2026-01-02T03:04:05Z\n", []string{"Skipped metadata.deletionTimestamp"}, nil},
		"long name":        {"name: ingress\n", "name: " + strings.Repeat("ingress-", 7) + "a\n", []string{"Changed metadata.name"}, HaveField("ReleaseName", "edge")},
		"labels":           {"  name: ingress\n", "  name: ingress\n  labels: {owner: edge}\n", []string{"Changed metadata"}, HaveField("Suspend", false)},
		"unknown field":    {options, "  rollout: {}\n" + options, []string{"ActionNeeded spec.rollout"}, HaveField("Suspend", false)},
		"install once":     {options, "  reconcileStrategy: InstallOnce\n" + options, []string{"ActionNeeded spec.reconcileStrategy"}, HaveField("Suspend", true)},
		"reused values":    {options, options + "    upgrade: {reuseValues: true}\n", []string{"ActionNeeded spec.options.upgrade.reuseValues"}, HaveField("Suspend", true)},
		"atomic":           {options, options + "    atomic: true\n", []string{"Changed spec.options.atomic"}, HaveField("Remediation.Rollback", true)},
		"take ownership":   {options, options + "    takeOwnership: true\n", nil, HaveField("Adoption", v1alpha1.AdoptObjects)},
		"defaults":         {options, options + "    upgrade: {maxHistory: 10}\n    install: {createNamespace: true}\n", nil, HaveField("Suspend", false)},
		"usable Secret":    {options, "  credentials: {secret: {name: login}, key: .dockerconfigjson}\n" + options, nil, HaveField("Chart.SecretRef.Name", "login")},
		"Secret elsewhere": {options, "  tlsConfig: {caSecret: {name: ca, namespace: shared}}\n" + options, []string{"ActionNeeded spec.tlsConfig.caSecret"}, HaveField("Chart.SecretRef.Name", "ca")},
		"path in the name": {"https://charts.example\n  chartName: ", "oci://registry.example\n  chartName: team/", nil,
			HaveField("Chart", v1alpha1.ChartSource{Repository: "oci://registry.example/team", Name: "gateway"})},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			addons, notes := imported(t, sample(t, "proxy.yaml", tt.old, tt.new), "-")
			g.Expect(notes).To(Equal(tt.notes))
			if tt.spec == nil {
				g.Expect(addons).To(BeEmpty())
			} else {
				g.Expect(addons).To(ConsistOf(HaveField("Spec", tt.spec)))
			}
		})
	}
}

func TestImportKeepsAPinnedVersion(t *testing.T) {
	g := NewWithT(t)
	input := sample(t, "proxy.yaml") + "---\n" + sample(t, "proxy.yaml", "namespace: team", "namespace: other", "  version: 4.12.1\n", "")
	at := func(version string) OmegaMatcher {
		return HaveField("Spec.Versions", ConsistOf(HaveField("Version", version)))
	}

	addons, notes := imported(t, input, "-", "--chart-version", "ingress=5.0.0")
	g.Expect(addons).To(HaveExactElements(at("4.12.1"), at("5.0.0")))
	g.Expect(notes).To(ConsistOf("ActionNeeded spec.version"))

	addons, notes = imported(t, input, "-", "--chart-version", "other/ingress=5.0.0")
	g.Expect(addons).To(HaveExactElements(at("4.12.1"), at("5.0.0")))
	g.Expect(notes).To(BeEmpty())
}

func TestImportTakesAChartsShortVersionAsExact(t *testing.T) {
	g, charts := NewWithT(t), t.TempDir()
	g.Expect(os.Mkdir(filepath.Join(charts, "cni"), 0o700)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(charts, "cni", "Chart.yaml"), []byte("name: cni\nversion: v1\n"), 0o600)).To(Succeed())
	addons, _ := imported(t, "addonStages: {BeforeClusterUpgrade: [{name: cni, action: apply}]}",
		"-", "--charts", charts, "--repository", "oci://registry.example/stack", "--cluster-selector", "stack=one")
	g.Expect(addons).To(ConsistOf(HaveField("Spec.Versions", ConsistOf(HaveField("Version", "v1")))))
}

func TestImportSkipsAChartThatCannotBePublished(t *testing.T) {
	g, charts := NewWithT(t), t.TempDir()
	g.Expect(os.Mkdir(filepath.Join(charts, "net"), 0o700)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(charts, "net", "Chart.yaml"), []byte("name: NET\nversion: v1\n"), 0o600)).To(Succeed())
	code, _, stderr := run(t, "addonStages: {BeforeClusterUpgrade: [{name: net, action: apply}]}",
		"import", "-", "--charts", charts, "--repository", "oci://registry.example/stack", "--cluster-selector", "stack=one")
	g.Expect(code).To(Equal(exitNo))
	g.Expect(stderr).To(And(ContainSubstring("Skipped"), ContainSubstring(`"NET"`)))
}

func TestImportDoesNotPassOverAMisspeltKind(t *testing.T) {
	code, _, stderr := run(t, sample(t, "proxy.yaml")+"---\n"+sample(t, "proxy.yaml", "HelmChartProxy", "HelmchartProxy"), "import", "-")
	NewWithT(t).Expect(stderr).To(ContainSubstring(`<stdin>:24: kind "HelmchartProxy"`))
	NewWithT(t).Expect(code).To(Equal(exitError))
}

func TestImportFollowsGeneratedReleaseNames(t *testing.T) {
	g := NewWithT(t)
	release := func(namespace, cluster, name string) string {
		return fmt.Sprintf(`---
kind: HelmReleaseProxy
metadata: {namespace: %s, labels: {helmreleaseproxy.addons.cluster.x-k8s.io/helmchartproxy-name: ingress}}
spec: {clusterRef: {name: %s}, releaseName: %s}
`, namespace, cluster, name)
	}
	input := sample(t, "proxy.yaml", "  releaseName: edge\n", "") + release("team", "a", "gateway-1") + release("other", "b", "gateway-9")
	addons, notes := imported(t, input, "-")
	g.Expect(notes).To(BeEmpty())
	g.Expect(addons).To(ConsistOf(And(HaveField("Name", "ingress"), HaveField("Spec.ReleaseName", "gateway-1"))))

	addons, notes = imported(t, input+release("team", "b", "gateway-2"), "-")
	g.Expect(notes).To(ConsistOf("ActionNeeded spec.releaseName"))
	g.Expect(addons).To(HaveExactElements(HaveField("Spec.ReleaseName", "gateway-1"), HaveField("Spec.ReleaseName", "gateway-2")))
	b := map[string]string{"ingress": "enabled", "cluster.x-k8s.io/cluster-name": "b"}
	g.Expect(addons[0].Spec.ClusterSelector.Matches(b)).To(BeFalse())
	g.Expect(addons[1].Spec.ClusterSelector.Matches(b)).To(BeTrue())

	// These differ only beyond the length that a HelmAddon's name may have.
	long := strings.Repeat("east.", 10)
	addons, notes = imported(t, input+release("team", long+"1", "gateway-2")+release("team", long+"2", "gateway-3"), "-")
	g.Expect(notes).To(ConsistOf("ActionNeeded spec.releaseName", "Changed metadata.name", "Changed metadata.name"))
	g.Expect(addons).To(HaveExactElements(HaveField("Name", "ingress-a"), HaveField("Name", HavePrefix("ingress-east.")), HaveField("Name", Not(Equal(addons[1].Name)))))
}

func TestImportClusterAddon(t *testing.T) {
	g := NewWithT(t)
	args := []string{"testdata/stack/clusteraddon.yaml", "--repository", "oci://registry.example/stack", "--cluster-selector", "stack=ferrol", "-n", "team"}
	addons, notes := imported(t, "", append(args, "--chart-version", "metrics=2.0.0")...)
	g.Expect(notes).To(Equal([]string{
		"Changed waitForPostCondition", "Changed overwrite.yaml", "Changed overwrite.yaml",
		"ActionNeeded dependsOn", "ActionNeeded", "ActionNeeded waitForPreCondition", "Skipped action",
	}))
	g.Expect(addons).To(And(HaveLen(3), HaveEach(And(
		HaveField("Namespace", "team"), HaveField("Spec.Namespace", "kube-system"), HaveField("Spec.Adoption", v1alpha1.AdoptObjects),
		HaveField("Spec.Stage", v1alpha1.BeforeClusterUpgrade), HaveField("Spec.ClusterSelector.MatchLabels", HaveKey("stack")),
	))))
	cni, metrics, ingress := addons[0].Spec, addons[1].Spec, addons[2].Spec
	g.Expect(cni).To(And(HaveField("Chart.Name", "stack-cni"), HaveField("ReleaseName", ""), HaveField("DependsOn", BeEmpty()),
		HaveField("Readiness.Rules", ConsistOf(HaveField("Ready", "[self].all(agent, agent.status.numberReady > 0)")))))
	g.Expect(metrics).To(And(HaveField("ReleaseName", "cluster-addon"), HaveField("DependsOn", ConsistOf("cni")),
		HaveField("Versions", ConsistOf(HaveField("Version", "2.0.0"))), HaveField("ValuesTemplate", HavePrefix("  metrics:\n"))))
	g.Expect(ingress).To(And(HaveField("Suspend", true), HaveField("DependsOn", ConsistOf("metrics"))))

	// Without a version the chart in the middle is skipped, and nothing may depend on it.
	addons, _ = imported(t, "", args...)
	g.Expect(addons).To(HaveExactElements(HaveField("Name", "cni"), HaveField("Spec.DependsOn", ConsistOf("cni"))))
}

func TestImportFlux(t *testing.T) {
	g := NewWithT(t)
	items, notes := imported(t, "", "testdata/flux.yaml")
	g.Expect(notes).To(ConsistOf("Changed spec.kubeConfig", "Changed spec.kubeConfig", "Changed spec.install.crds", "ActionNeeded spec.commonMetadata", "ActionNeeded spec.storageNamespace",
		"Skipped spec.chart.spec.sourceRef", "Skipped spec.kubeConfig"))
	g.Expect(items).To(HaveLen(2))
	g.Expect(json.Marshal(items[0].Spec)).To(MatchYAML(`
clusterSelector: {matchLabels: {cluster.x-k8s.io/cluster-name: demo}}
chart: {repository: "https://charts.example", name: cilium}
releaseName: cilium
namespace: kube-system
versions: [{kubernetes: "*", version: 1.17.4}]
values: {motd: "Grüß {{ Gott }}"}
patches: [{target: {kind: DaemonSet}, patch: "[{op: remove, path: /spec/minReadySeconds}]"}]
crds: CreateReplace
fieldValidation: Ignore
readiness: {beforePostHooks: true}
remediation: {retries: 2, rollback: true}
adoption: Release
protectValues: true
drift: {mode: Correct}`))
	g.Expect(items[1].Spec).To(And(
		HaveField("Suspend", true), HaveField("ReleaseName", "kube-system-dns"), HaveField("DependsOn", ConsistOf("cni")), HaveField("Versions", ConsistOf(HaveField("Version", "1.2.0"))),
		HaveField("Chart", And(HaveField("Repository", "oci://registry.example/charts"), HaveField("Name", "dns"), HaveField("Verify.SecretRef.Name", "keys")))))
}
