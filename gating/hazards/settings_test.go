package hazards

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

// outline gives each finding as "<hazard> <result>".
func outline(findings []check.Finding) string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, strings.TrimPrefix(string(f.Check), "hazards/")+" "+string(f.Result))
	}
	return strings.Join(lines, ", ")
}

func objectOf(g Gomega, kind, fields string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	g.Expect(yaml.Unmarshal([]byte("{kind: "+kind+", "+fields+"}"), object)).To(Succeed())
	return object
}

func TestRemovedSettings(t *testing.T) {
	const kamaji, secret = "KamajiControlPlane", "hunter2"
	cluster := func(fields string) string { return "kubeadmConfigSpec: {clusterConfiguration: {" + fields + "}}" }
	for name, tc := range map[string]struct{ kind, spec, from, to, want string }{
		"a list of names and values": {kubeadmControlPlane, cluster("apiServer: {extraArgs: [{name: cloud-config, value: " + secret + "}]}"), "v1.32.3", "v1.33.0", "kube-apiserver-flag-cloud-config Failed"},
		"a map, as in v1beta1":       {kubeadmControlPlane, cluster("apiServer: {extraArgs: {cloud-provider: external}}"), "v1.32.3", "v1.33.0", "kube-apiserver-flag-cloud-provider Failed"},
		"a list of texts":            {kamaji, "apiServer: {extraArgs: [--cloud-provider=external]}", "v1.31.0", "v1.34.0", "kube-apiserver-flag-cloud-provider Failed"},
		"without dashes":             {"KThreesControlPlane", "kthreesConfigSpec: {serverConfig: {kubeAPIServerArg: [cloud-provider=external]}}", "v1.32.3+k3s1", "v1.33.0+k3s1", "kube-apiserver-flag-cloud-provider Failed"},
		"not yet":                    {kamaji, "apiServer: {extraArgs: [--cloud-provider=external]}", "v1.31.0", "v1.32.9", ""},
		"on a build that takes it":   {kamaji, "apiServer: {extraArgs: [--cloud-provider=external]}", "v1.33.0", "v1.34.0", ""},
		"of another component":       {kamaji, "controllerManager: {extraArgs: [--cloud-provider=external]}", "v1.32.0", "v1.33.0", ""},
		"a worker's kubelet":         {"KubeadmConfigTemplate", "template: {spec: {joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: pod-infra-container-image, value: x}]}}}}", "v1.34.0", "v1.35.0", "kubelet-flag-pod-infra-container-image Failed"},
		"a gate that has gone":       {kamaji, `scheduler: {extraArgs: ["--feature-gates=A=true, CronJobTimeZone=true,KMSv2=true"]}`, "v1.31.0", "v1.32.0", "gate-kmsv2 Failed"},
		"a gate that is locked":      {kamaji, "apiServer: {extraArgs: [--feature-gates=SidecarContainers=False]}", "v1.32.0", "v1.33.0", "gate-sidecarcontainers-false Failed"},
		"to the value that is set":   {kamaji, "apiServer: {extraArgs: [--feature-gates=SidecarContainers=true]}", "v1.32.0", "v1.33.0", ""},
		"a gate of kubeadm":          {kubeadmControlPlane, cluster("featureGates: {EtcdLearnerMode: true}"), "v1.32.0", "v1.33.0", "kubeadm-gate-etcdlearnermode Failed"},
		"a plugin in a flag":         {kamaji, `apiServer: {extraArgs: ["--enable-admission-plugins=NodeRestriction,PersistentVolumeLabel"]}`, "v1.30.0", "v1.31.0", "kube-apiserver-plugin-persistentvolumelabel Failed"},
		"a plugin in a field":        {kamaji, "admissionControllers: [PersistentVolumeLabel]", "v1.30.0", "v1.31.0", "kube-apiserver-plugin-persistentvolumelabel Failed"},
		"a team's own":               {kamaji, "scheduler: {extraArgs: [--old-thing]}", "v1.98.0", "v1.99.0", "ours Failed"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			c := catalogFor(v1alpha1.HazardsCheck{Define: []v1alpha1.Hazard{
				{Name: "ours", Since: "1.99", Remedy: "Drop it", Setting: &v1alpha1.SettingHazard{Type: v1alpha1.SettingFlag, Names: []string{"old-*"}}},
			}})
			steps, err := group{controlPlane: true, live: objectOf(g, tc.kind, "spec: {"+tc.spec+"}"), steps: []string{tc.to}}.configurations(t.Context())
			g.Expect(err).NotTo(HaveOccurred())
			unchanged := func() []setting { return steps[0].settings }
			findings := c.judgeSettings("it", tc.from, steps, unchanged)
			g.Expect(outline(findings)).To(Equal(tc.want))
			for _, f := range findings {
				g.Expect(f.Message).NotTo(ContainSubstring(secret))
				g.Expect(f.Remedy).NotTo(BeEmpty())
			}
			steps[0].exact = false
			g.Expect(outline(c.judgeSettings("it", tc.from, steps, unchanged))).To(Equal(strings.ReplaceAll(tc.want, "Failed", "Warning")), "under an external patch")
		})
	}
}

func TestRemovedSettingThatTheStepAdds(t *testing.T) {
	g := NewWithT(t)
	with := func(arg string) group {
		return group{controlPlane: true, live: objectOf(g, "KamajiControlPlane", "spec: {apiServer: {extraArgs: ["+arg+"]}}"), steps: []string{"v1.34.0"}}
	}
	for _, tc := range []struct{ now, next, want string }{
		{"--v=2", "--cloud-provider=external", "kube-apiserver-flag-cloud-provider Failed"},
		{"--feature-gates=SidecarContainers=true", "--feature-gates=SidecarContainers=false", "gate-sidecarcontainers-false Failed"},
		{"--cloud-provider=aws", "--cloud-provider=external", ""},
	} {
		current, err := with(tc.now).currentSettings(t.Context())
		g.Expect(err).NotTo(HaveOccurred())
		steps, err := with(tc.next).configurations(t.Context())
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(outline(builtin().judgeSettings("it", "v1.33.0", steps, func() []setting { return current }))).To(Equal(tc.want), tc.next)
	}
}

func TestEtcdRoute(t *testing.T) {
	step := func(version, tag string, flags ...string) configuration {
		c := configuration{version: version, etcdTag: tag, exact: true}
		for _, name := range flags {
			c.settings = append(c.settings, setting{component: etcd, kind: v1alpha1.SettingFlag, name: name})
		}
		return c
	}
	for name, tc := range map[string]struct {
		oldest string
		steps  []configuration
		want   string
	}{
		"below the floor":             {"3.5.21", []configuration{step("v1.34.1", "")}, "etcd-3.6-floor Failed"},
		"at the floor":                {"3.5.26", []configuration{step("v1.34.1", "")}, ""},
		"pinned to its minor":         {"3.5.21", []configuration{step("v1.34.1", "3.5.21-0")}, ""},
		"pinned to the next, early":   {"3.5.15", []configuration{step("v1.32.1", "3.6.5-0")}, "etcd-3.6-floor Failed"},
		"a pin that skips a minor":    {"3.4.30", []configuration{step("v1.32.1", "3.6.5-0")}, "etcd-skips-minor Failed, etcd-3.6-floor Failed"},
		"a pin that goes back":        {"3.6.5", []configuration{step("v1.35.0", "3.5.26-0")}, "etcd-skips-minor Failed"},
		"an old pin that is dropped":  {"3.5.30", []configuration{step("v1.37.0", "")}, "etcd-skips-minor Failed, etcd-3.7-floor Failed"},
		"a step on the way lowers it": {"3.5.30", []configuration{step("v1.33.4", ""), step("v1.34.1", "")}, "etcd-3.6-floor Warning"},
		"a tag that is no version":    {"3.5.30", []configuration{step("v1.34.1", "latest")}, "etcd-skips-minor Warning"},
		"a flag that 3.6 removes":     {"3.5.30", []configuration{step("v1.34.1", "", "enable-v2")}, "etcd-3.6-flags Failed"},
		"which 3.5 still takes":       {"3.5.30", []configuration{step("v1.34.1", "3.5.30-0", "enable-v2")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(outline(builtin().judgeEtcd("it", tc.oldest, tc.steps))).To(Equal(tc.want))
		})
	}
}

func TestANamespaceUnderAFloorOnlyAddsToWhatIsKnownOfEtcd(t *testing.T) {
	for since, want := range map[v1alpha1.MinorVersion]string{"1.0": "3.7", "1.37": "3.7", "1.90": "9.9"} {
		c := catalogFor(v1alpha1.HazardsCheck{Define: []v1alpha1.Hazard{{Name: "ours" + stored.LocalHazard, Since: since, Etcd: &v1alpha1.EtcdHazard{Minor: "9.9"}}}})
		NewWithT(t).Expect(c.defaultEtcd("v1.90.0")).To(HavePrefix(want), "since %s", since)
	}
}

func TestSetByOthers(t *testing.T) {
	g := NewWithT(t)
	owned := func(manager, fields string) bool {
		object := objectOf(g, "ControlPlane", `metadata: {managedFields: [{manager: `+manager+`, fieldsV1: {"f:spec": {"f:args": `+fields+`}}}]}`)
		return setByOthers(object, "/args", "mine")
	}
	g.Expect(owned("kubectl", "{}")).To(BeTrue(), "an atomic list")
	g.Expect(owned("kubectl", `{'k:{"name":"mine","value":"x"}': {}}`)).To(BeTrue())
	g.Expect(owned("kubectl", `{"f:mine": {}}`)).To(BeTrue())
	g.Expect(owned("kubectl", `{"f:other": {}}`)).To(BeFalse())
	g.Expect(owned(topologyManager, "{}")).To(BeFalse())
}
