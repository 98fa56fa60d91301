package controlplane

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/provider"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/provider/kamaji"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/provider/registry"
	kamajiv1 "github.com/lockkeeper-capi/lockkeeper/internal/kamaji"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

const (
	generic = "OtherControlPlane"
	kubeadm = "KubeadmControlPlane"
	hosted  = "KamajiControlPlane"
	eks     = "AWSManagedControlPlane"
	aks     = "AzureManagedControlPlane"
	gke     = "GCPManagedControlPlane"
	k3s     = "KThreesControlPlane"

	k3sRolls = `{type: Ready, status: "False"}, {type: MachinesSpecUpToDate, status: "False", lastTransitionTime: "2030-01-01T11:50:00Z"}`
	counters = `replicas: 3, readyReplicas: 3, availableReplicas: 3, upToDateReplicas: 3`
	surging  = `replicas: 4, readyReplicas: 3, upToDateReplicas: 1`
	refused  = `ready: true, conditions: [
		{type: TenantControlPlaneCreated, status: "False", message: refused, observedGeneration: 2}, {type: Available, status: "True", observedGeneration: 1}]`
)

// scenario is the facts, and the objects from which Kamaji's backend is derived.
type scenario struct {
	facts
	tenant         *kamaji.Tenant
	datastoreCheck v1alpha1.Mode
}

func healthyTenant() *kamaji.Tenant {
	t := &kamaji.Tenant{Ref: "TenantControlPlane ns/cp", DeploymentRef: "Deployment ns/cp", Object: &kamajiv1.Tenant{}, Deployment: &appsv1.Deployment{}}
	t.Object.Generation, t.Object.Status.ObservedGeneration = 2, 2
	t.Object.Spec.Kubernetes.Version = "v1.32.3"
	t.Object.Spec.DataStore, t.Object.Status.Storage.DataStoreName = "a", "a"
	t.Object.Status.KubernetesResources.Version.Version, t.Object.Status.KubernetesResources.Version.Status = "v1.32.3", kamajiv1.PhaseReady
	t.Deployment.Generation, t.Deployment.Spec.Replicas = 2, new(int32(3))
	t.Deployment.Status = appsv1.DeploymentStatus{ObservedGeneration: 2, Replicas: 3, ReadyReplicas: 3, AvailableReplicas: 3, UpdatedReplicas: 3}
	return t
}

func decode(g Gomega, kind, annotations, spec, status string) *check.ControlPlane {
	obj := &unstructured.Unstructured{}
	g.Expect(yaml.Unmarshal([]byte(`{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: `+kind+
		`, metadata: {namespace: ns, name: cp, generation: 2, annotations: {`+annotations+`}}, spec: {version: v1.32.3, replicas: 3, `+spec+`}, status: {`+status+`}}`), obj)).To(Succeed())
	if kind == aks || kind == gke {
		obj.SetAPIVersion("infrastructure.cluster.x-k8s.io/v1beta1")
	}
	cp, err := stored.DecodeControlPlane(obj)
	g.Expect(err).NotTo(HaveOccurred())
	return cp
}

func TestJudge(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	phase := func(phase kamajiv1.Phase) func(*scenario) {
		return func(f *scenario) { f.tenant.Object.Status.KubernetesResources.Version.Status = phase }
	}
	stalledAt := func(health string) string {
		return surging + `, conditions: [{type: RollingOut, status: "True", lastTransitionTime: "2030-01-01T10:00:00Z"},
			{type: ControlPlaneComponentsHealthy, status: "` + health + `"}, {type: EtcdClusterHealthy, status: Unknown}]`
	}
	kubelets := func(versions ...string) func(*scenario) {
		return func(f *scenario) {
			for _, version := range versions {
				f.live.kubelets = append(f.live.kubelets, kubelet{"node", version})
			}
		}
	}
	node := func(role string, ready corev1.ConditionStatus) func(*scenario) {
		return func(f *scenario) {
			f.live.addNode(&corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: "n1", Labels: map[string]string{"node-role.kubernetes.io/" + role: ""}},
				Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
			})
		}
	}
	serves := func(version string, kubeletVersions ...string) func(*scenario) {
		return func(f *scenario) { f.live.version = version; kubelets(kubeletVersions...)(f) }
	}
	for _, tc := range []struct {
		name, kind, annotations, spec, status string
		edit                                  func(*scenario)
		// want are Result/Reason, and nothing means healthy.
		want  []string
		words string
	}{
		{name: "v1beta2 contract", kind: generic, status: counters + `, version: v1.32.3, observedGeneration: 2,
			initialization: {controlPlaneInitialized: true}, conditions: [{type: Available, status: "True", observedGeneration: 2}]`},
		{name: "v1beta1 contract", kind: generic, status: `ready: true, initialized: true, replicas: 3, readyReplicas: 3, updatedReplicas: 3,
			conditions: [{type: Ready, status: "True", severity: "", lastTransitionTime: "2024-01-01T00:00:00Z"}]`},
		{name: "a provider that reports nothing", kind: generic},
		{name: "a dead member that the provider has missed", kind: kubeadm, status: counters, edit: node("control-plane", corev1.ConditionUnknown),
			want: []string{"Failed/ControlPlaneSignalsDisagree"}, words: "Node n1 has stopped reporting"},
		{name: "a member without a CNI", kind: generic, status: counters, edit: node("control-plane", corev1.ConditionFalse)},
		{name: "a dead worker", kind: generic, status: counters, edit: node("worker", corev1.ConditionUnknown)},
		{name: "conditions that tell of no fault", kind: generic, status: `conditions: [{type: EtcdClusterHealthy, status: Unknown},
			{type: EtcdUnhealthy, status: "False"}, {type: EtcdNotHealthy, status: "False"}, {type: EtcdResizing, status: "False"}]`},
		{name: "an unknown provider's etcd", kind: generic, status: `conditions: [{type: EtcdClusterHealthy, status: "False", message: alarm}]`,
			want: []string{"Failed/ControlPlaneDegraded"}, words: "EtcdClusterHealthy is False: alarm"},
		{name: "as Talos spells it", kind: generic, status: `conditions: [{type: EtcdClusterHealthyCondition, status: "False"}]`, want: []string{"Failed/ControlPlaneDegraded"}},
		{name: "an unknown provider's components", kind: generic, status: `v1beta2: {conditions: [{type: ControlPlaneComponentsHealthy, status: "False"}]}`,
			want: []string{"Failed/ControlPlaneDegraded"}},

		{name: "flag against condition", kind: hosted, status: `ready: false, conditions: [{type: KamajiControlPlaneIsReady, status: "True"}]`,
			want: []string{"Failed/ControlPlaneSignalsDisagree"}, words: "status.ready is false; but condition KamajiControlPlaneIsReady is True"},
		{name: "condition against flag", kind: generic, status: `ready: true, v1beta2: {conditions: [{type: Available, status: Unknown}]}`,
			want: []string{"Failed/ControlPlaneSignalsDisagree"}, words: "condition Available is Unknown; but status.ready is true"},
		{name: "status against the API server", kind: generic, status: `ready: true`, edit: func(f *scenario) { f.live.unready = "fails etcd" },
			want: []string{"Failed/ControlPlaneSignalsDisagree"}, words: "/readyz fails etcd; but status.ready is true"},
		{name: "all say no", kind: generic, status: `ready: false, initialized: true, failureReason: Broken`, edit: func(f *scenario) { f.live.unready = "does not answer" },
			want: []string{"Failed/ControlPlaneNotReady"}, words: "failureReason is Broken"},
		{name: "not initialized", kind: generic, status: `initialization: {controlPlaneInitialized: false}`, want: []string{"Failed/ControlPlaneSignalsDisagree"}},
		{name: "no connection", kind: generic, status: `ready: true`, want: []string{"Unknown/ClusterUnreachable"}, edit: func(f *scenario) {
			f.live, f.unobserved = nil, []check.Finding{{Result: v1alpha1.ResultUnknown, Reason: v1alpha1.ReasonClusterUnreachable, Remedy: "x"}}
		}},

		{name: "a healthy tenant", kind: hosted, status: counters + `, ready: true`},
		{name: "no Deployment", kind: hosted, status: `ready: true`, edit: func(f *scenario) { f.tenant.Deployment = nil },
			want: []string{"Failed/ControlPlaneSignalsDisagree"}, words: "Deployment ns/cp does not exist; but"},
		{name: "a Deployment that is being deleted", kind: hosted, edit: func(f *scenario) { f.tenant.Deployment.DeletionTimestamp = new(metav1.NewTime(now)) },
			want: []string{"Failed/ControlPlaneSignalsDisagree"}},
		{name: "no TenantControlPlane", kind: hosted, status: `ready: true`, edit: func(f *scenario) { f.tenant.Object = nil },
			want: []string{"Failed/ControlPlaneSignalsDisagree"}, words: "TenantControlPlane ns/cp does not exist"},
		{name: "Kamaji calls an ordinary rollout Unknown", kind: hosted, status: `ready: false`, want: []string{"Waiting/ControlPlaneRollingOut"},
			edit: func(f *scenario) { phase("Unknown")(f); f.tenant.Deployment.Status.Replicas = 6 }},
		{name: "and an unready pod", kind: hosted, status: `ready: false`, want: []string{"Failed/ControlPlaneDegraded"}, words: "2 of 3",
			edit: func(f *scenario) { phase("Unknown")(f); f.tenant.Deployment.Status.ReadyReplicas = 2 }},
		{name: "an Unknown that nothing explains", kind: hosted, status: `ready: false`, edit: phase("Unknown"), want: []string{"Failed/ControlPlaneSignalsDisagree"}},
		{name: "writes blocked", kind: hosted, edit: phase("WriteLimited"), want: []string{"Failed/ControlPlaneSignalsDisagree"}, words: "phase is WriteLimited"},
		{name: "a tenant's stalled rollout needs the next template too", kind: hosted, status: `ready: false`, want: []string{"Warning/ControlPlaneRollingOut"},
			edit: func(f *scenario) {
				phase("Unknown")(f)
				f.beforeStep, f.tenant.Deployment.Status.Replicas = true, 6
				f.tenant.Deployment.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: "False", LastTransitionTime: metav1.NewTime(now.Add(-time.Hour))}}
			}},
		{name: "a migration is the datastore check's", kind: hosted, status: `ready: false`, edit: phase(kamajiv1.PhaseMigrating), want: []string{"Warning/ControlPlaneMigrating"}},
		{name: "unless that is off", kind: hosted, status: `ready: false`, want: []string{"Failed/ControlPlaneSignalsDisagree"},
			edit: func(f *scenario) { phase(kamajiv1.PhaseMigrating)(f); f.datastoreCheck = v1alpha1.ModeOff }},
		{name: "or the API server is down too", kind: hosted, want: []string{"Failed/ControlPlaneSignalsDisagree"},
			edit: func(f *scenario) { phase(kamajiv1.PhaseMigrating)(f); f.live.unready = "does not answer" }},
		{name: "an earlier step fails under a stale ready", kind: hosted, spec: `dataStoreName: a`, status: refused,
			want: []string{"Failed/ControlPlaneDegraded", "Failed/ControlPlaneStatusStale"}, words: "TenantControlPlaneCreated is False: refused"},
		{name: "a store that Kamaji refuses is the datastore check's", kind: hosted, spec: `dataStoreName: typo`, status: refused, want: []string{"Warning/ControlPlaneMigrating"}},
		{name: "unless that holds nothing", kind: hosted, spec: `dataStoreName: typo`, status: refused, edit: func(f *scenario) { f.datastoreCheck = v1alpha1.ModeAudit },
			want: []string{"Failed/ControlPlaneDegraded", "Failed/ControlPlaneStatusStale"}},
		{name: "or the provider has not tried", kind: hosted, spec: `dataStoreName: typo`, status: `conditions: [{type: Available, status: "True", observedGeneration: 1}]`,
			want: []string{"Failed/ControlPlaneStatusStale"}},
		{name: "so is a store that Kamaji waits for", kind: hosted, spec: `dataStoreName: unready`, want: []string{"Warning/ControlPlaneMigrating"},
			edit: func(f *scenario) { f.tenant.Object.Spec.DataStore, f.tenant.Object.Generation = "unready", 3 }},
		{name: "a step that is no longer taken", kind: hosted, status: `conditions: [{type: InfrastructureClusterPatched, status: "False", observedGeneration: 1}]`},

		{name: "stale status", kind: generic, status: `observedGeneration: 1`, want: []string{"Failed/ControlPlaneStatusStale"}},
		{name: "stale tenant", kind: hosted, edit: func(f *scenario) { f.tenant.Object.Generation++ }, want: []string{"Failed/ControlPlaneStatusStale"}},
		{name: "old Kamaji has no observedGeneration", kind: hosted, edit: func(f *scenario) { f.tenant.Object.Status.ObservedGeneration = 0 }},
		{name: "stale Deployment", kind: hosted, edit: func(f *scenario) { f.tenant.Deployment.Generation++ }, want: []string{"Failed/ControlPlaneStatusStale"}},
		{name: "paused, by a provider that does not say so", kind: hosted, annotations: `cluster.x-k8s.io/paused: ""`, want: []string{"Failed/ControlPlanePaused"}, words: "is paused"},
		{name: "a pause that the provider has not seen end", kind: hosted, status: `conditions: [{type: Paused, status: "True"}]`,
			want: []string{"Failed/ControlPlanePaused"}, words: "neither it nor its Cluster is paused"},
		{name: "paused tenant", kind: hosted, edit: func(f *scenario) { f.tenant.Object.Annotations = map[string]string{kamajiv1.PausedAnnotation: ""} },
			want: []string{"Failed/ControlPlanePaused"}},

		{name: "available on a degraded cluster", kind: kubeadm, status: `replicas: 3, readyReplicas: 2, conditions: [{type: Available, status: "True"}]`,
			want: []string{"Failed/ControlPlaneDegraded"}, words: "2 of 3"},
		{name: "a counter of zero is left out", kind: generic, status: `replicas: 3`, want: []string{"Failed/ControlPlaneDegraded"}, words: "0 of 3"},
		{name: "the Deployment knows better", kind: hosted, status: counters, edit: func(f *scenario) { f.tenant.Deployment.Status.AvailableReplicas = 1 },
			want: []string{"Failed/ControlPlaneDegraded"}, words: "1 of 3"},
		{name: "rolling", kind: kubeadm, status: surging + `, conditions: [{type: RollingOut, status: "True", lastTransitionTime: "2030-01-01T11:50:00Z"}]`,
			want: []string{"Waiting/ControlPlaneRollingOut"}},
		{name: "a stalled rollout needs the next template", kind: kubeadm, status: surging + `, conditions: [{type: RollingOut, status: "True", lastTransitionTime: "2030-01-01T10:00:00Z"}]`,
			want: []string{"Warning/ControlPlaneRollingOut"}},
		{name: "its new Machine, which has no Node, is not known to be healthy", kind: kubeadm, status: stalledAt("Unknown"), want: []string{"Warning/ControlPlaneRollingOut"}},
		{name: "a known fault still holds", kind: kubeadm, status: stalledAt("False"), want: []string{"Failed/ControlPlaneDegraded", "Warning/ControlPlaneRollingOut"}},
		{name: "and so do too few ready Machines", kind: kubeadm, status: stalledAt("Unknown"), edit: func(f *scenario) { f.status.Replicas.Ready-- },
			want: []string{"Failed/ControlPlaneDegraded", "Waiting/ControlPlaneRollingOut"}},
		{name: "a stalled rollout holds after the step", kind: kubeadm, status: surging + `, conditions: [{type: RollingOut, status: "True", lastTransitionTime: "2030-01-01T10:00:00Z"}]`,
			edit: func(f *scenario) { f.beforeStep = false }, want: []string{"Waiting/ControlPlaneRollingOut"}},
		{name: "stacked etcd unknown", kind: kubeadm, status: `conditions: [{type: EtcdClusterHealthy, status: Unknown}]`, want: []string{"Failed/ControlPlaneDegraded"}},
		{name: "external etcd unknown", kind: kubeadm, spec: `kubeadmConfigSpec: {clusterConfiguration: {etcd: {external: {endpoints: [x]}}}}`,
			status: `conditions: [{type: EtcdClusterHealthy, status: Unknown}]`},

		{name: "the API server is behind its status", kind: generic, status: `version: v1.32.3`, edit: func(f *scenario) { f.live.version = "v1.31.4" },
			want: []string{"Failed/ControlPlaneVersionMismatch"}, words: "should be at v1.32.3, but the API server runs v1.31.4"},
		{name: "one instance is behind", kind: generic, status: `versions: [{version: v1.31.4}, {version: v1.32.3}]`, want: []string{"Failed/ControlPlaneVersionMismatch"}},
		{name: "the tenant refused the version", kind: hosted, edit: func(f *scenario) { f.tenant.Object.Spec.Kubernetes.Version = "v1.31.4" }, want: []string{"Failed/ControlPlaneVersionMismatch"}},
		{name: "a distribution's suffix", kind: generic, edit: func(f *scenario) { f.live.version = "v1.32.3+k3s1" }},
		{name: "a cloud's later patch", kind: generic, status: `externalManagedControlPlane: true`, edit: func(f *scenario) { f.live.version = "v1.32.9-eks-1" }},
		{name: "a cloud's later minor", kind: generic, status: `externalManagedControlPlane: true`, edit: func(f *scenario) { f.live.version = "v1.33.0" },
			want: []string{"Failed/ControlPlaneVersionMismatch"}},
		{name: "Kamaji's later patch", kind: hosted, status: `externalManagedControlPlane: true`, edit: func(f *scenario) { f.live.version = "v1.32.9" },
			want: []string{"Failed/ControlPlaneVersionMismatch"}},

		{name: "K3s surges", kind: k3s, status: surging + `, ready: true, conditions: [` + k3sRolls + `]`, want: []string{"Waiting/ControlPlaneRollingOut"}, words: "4 present"},
		{name: "K3s leaves out that none is up to date", kind: k3s, status: `replicas: 3, readyReplicas: 3, conditions: [` + k3sRolls + `]`,
			want: []string{"Waiting/ControlPlaneRollingOut"}, words: "MachinesSpecUpToDate is False"},
		{name: "a rollout does not explain Available", kind: k3s, status: `conditions: [` + k3sRolls + `, {type: Available, status: "False"}]`,
			want: []string{"Failed/ControlPlaneSignalsDisagree"}},
		{name: "K3s is not ready without one", kind: k3s, status: `conditions: [{type: Ready, status: "False"}]`, want: []string{"Failed/ControlPlaneSignalsDisagree"}},
		{name: "a stalled K3s rollout", kind: k3s, status: surging + `, conditions: [` + k3sRolls + `]`, edit: func(f *scenario) { f.now = now.Add(time.Hour) },
			want: []string{"Warning/ControlPlaneRollingOut"}},
		{name: "K3s cannot ask its etcd", kind: k3s, status: `conditions: [{type: EtcdClusterHealthyCondition, status: Unknown}]`, want: []string{"Failed/ControlPlaneDegraded"}},

		{name: "EKS ignores the patch", kind: eks, status: `ready: true, version: "1.32"`, edit: serves("v1.32.1-eks-1")},
		{name: "but not the minor", kind: eks, status: `ready: true, version: 1.32.3`, edit: serves("v1.31.9-eks-1"), want: []string{"Failed/ControlPlaneVersionMismatch"}},
		{name: "AKS has not taken the patch", kind: aks, status: `version: v1.32.3`, edit: serves("v1.32.1"), want: []string{"Failed/ControlPlaneVersionMismatch"}},
		{name: "AKS's channel has moved a minor", kind: aks, status: `ready: true, version: v1.32.3, autoUpgradeVersion: v1.33.6`, edit: serves("v1.33.6")},
		{name: "GKE's later patch", kind: gke, status: `ready: true, version: 1.32.9`, edit: serves("v1.32.9-gke.100")},
		{name: "EKS updates", kind: eks, status: `ready: true, conditions: [{type: EKSControlPlaneUpdating, status: "True"}]`, want: []string{"Waiting/ControlPlaneRollingOut"}},
		{name: "EKS is not ready after a forced upgrade", kind: eks, status: `ready: false, version: "1.33"`, edit: serves("v1.33.1-eks-1"),
			want: []string{"Warning/ControlPlaneAhead"}, words: "upgraded it to 1.33"},
		{name: "which excuses no API server", kind: eks, status: `ready: false, version: "1.33"`, edit: func(f *scenario) { f.live.unready = "fails etcd" },
			want: []string{"Failed/ControlPlaneNotReady"}},
		{name: "and no pause", kind: eks, annotations: `cluster.x-k8s.io/paused: ""`, status: `ready: false, version: "1.33"`,
			want: []string{"Failed/ControlPlanePaused", "Warning/ControlPlaneAhead"}},
		{name: "a patch that EKS ignores is no catching up", kind: eks, status: `ready: false, version: 1.32.3`, edit: func(f *scenario) { f.step = "v1.32.9" },
			want: []string{"Failed/ControlPlaneSignalsDisagree"}},
		{name: "catching up with GKE's patch", kind: gke, status: `ready: false, version: 1.32.9`, edit: func(f *scenario) { f.step = "v1.32.9" },
			want: []string{"Warning/ControlPlaneAhead"}},
		{name: "a later patch excuses no real step", kind: gke, status: `ready: false, version: 1.32.9`, want: []string{"Failed/ControlPlaneSignalsDisagree"}},
		{name: "kubelets that the cloud left behind", kind: gke, status: `version: 1.33.4`, edit: serves("v1.33.4", "v1.29.0"), want: []string{"Warning/KubeletTooOld"}},
		{name: "kubelets that the step would", kind: gke, edit: kubelets("v1.29.0"), want: []string{"Failed/KubeletTooOld"}},

		{name: "legal skew", kind: generic, edit: kubelets("v1.30.0", "v1.32.9", "")},
		{name: "a newer kubelet", kind: generic, edit: kubelets("v1.33.0"), want: []string{"Failed/KubeletTooNew"}, words: "node (v1.33.0)"},
		{name: "legal now, and not after the step", kind: generic, edit: kubelets("v1.29.0"), want: []string{"Failed/KubeletTooOld"}, words: "at v1.33.4"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			g := NewWithT(t)
			f := scenario{facts: facts{live: &live{version: "v1.32.3"}, running: "v1.32.3", step: "v1.33.4", beforeStep: true, grace: time.Minute, now: now}}
			var err error
			cp := decode(g, tc.kind, tc.annotations, tc.spec, strings.Join(strings.Fields(tc.status), " "))
			f.status, err = provider.DecodeStatus(cp)
			g.Expect(err).NotTo(HaveOccurred())
			f.traits = registry.New(nil).For(cp).Traits(cp, f.status)
			if tc.kind == hosted {
				f.tenant = healthyTenant()
				f.tenant.OwnerStore, _, _ = unstructured.NestedString(cp.Object.Object, "spec", "dataStoreName")
			}
			if tc.edit != nil {
				tc.edit(&f)
			}
			if f.tenant != nil {
				f.backend = f.tenant.Backend(f.status, f.datastoreCheck)
			}
			findings := judge(f.facts)
			var got []string
			for _, finding := range findings {
				got = append(got, string(finding.Result)+"/"+finding.Reason)
				g.Expect(finding.Remedy != "" || !finding.Result.Holds()).To(BeTrue(), "a hold needs a remedy")
				if finding.Result == v1alpha1.ResultFailed && !slices.Contains([]string{v1alpha1.ReasonKubeletTooNew, v1alpha1.ReasonKubeletTooOld}, finding.Reason) {
					g.Expect(finding.Grace).To(Equal(f.grace))
				}
			}
			if tc.want == nil {
				tc.want = []string{"Passed/ControlPlaneHealthy"}
			}
			g.Expect(got).To(Equal(tc.want))
			g.Expect(findings[0].Message).To(ContainSubstring(tc.words))
		})
	}
}

func TestStatusOutsideTheContractIsAnError(t *testing.T) {
	g := NewWithT(t)
	g.Expect(provider.DecodeStatus(decode(g, generic, "", "", `ready: "yes"`))).Error().To(MatchError(ContainSubstring("contract")))
}
