package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/test/charts"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/kubelet"
	"github.com/lockkeeper-capi/lockkeeper/test/tools"
)

// storageSample reads a sample policy, without its pause of minutes.
func storageSample(t *testing.T, name string) *v1alpha1.UpgradePolicy {
	t.Helper()
	g, policy := NewWithT(t), &v1alpha1.UpgradePolicy{}
	root, err := tools.Root()
	g.Expect(err).NotTo(HaveOccurred())
	text, err := os.ReadFile(filepath.Join(root, "config/samples", name+".yaml"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(yaml.UnmarshalStrict(text, policy)).To(Succeed())
	policy.Spec.Machines.Pause = ""
	return policy
}

// report stands in for a storage operator: it defines a kind in the workload cluster, and writes one object's status.
func report(t *testing.T, cluster *sandbox.Cluster, group, version, kind, plural, namespace, status string) {
	t.Helper()
	g := NewWithT(t)
	objects, err := sandbox.ParseObjects(fmt.Sprintf("%s\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s}}\n---\n"+
		"{apiVersion: %s/%s, kind: %s, metadata: {name: one, namespace: %[2]s}, status: %[6]s}", charts.CRD(group, kind, plural, version), namespace, group, version, kind, status))
	g.Expect(err).NotTo(HaveOccurred())
	for _, object := range objects {
		g.Eventually(t.Context(), cluster.Workload.Client.Apply).WithArguments(client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("operator")).Should(Succeed())
	}
}

func drainHeldBy(reason string, texts ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{HaveField("Reason", reason)}
	for _, text := range texts {
		matchers = append(matchers, HaveField("Message", ContainSubstring(text)))
	}
	return And(matchers...)
}

// rollAllAtOnce starts a rollout in which Cluster API deletes every old worker without waiting for a new one.
func rollAllAtOnce(spec *clusterv1.MachineDeploymentSpec) {
	spec.Template.Spec.FailureDomain += "x"
	spec.Rollout.Strategy.RollingUpdate = clusterv1.MachineDeploymentRolloutStrategyRollingUpdate{MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromString("100%"))}
}

// The control plane's side of this is in package kubeadm.
func TestGateBetweenMachines(t *testing.T) {
	t.Parallel()
	g, ctx, env := NewWithT(t), t.Context(), isolated(t, sandbox.LockkeeperOptions{})
	sh, policy, agent := newCLIShell(t, env), storageSample(t, "rook-ceph"), env.NewAddon("agent", v1alpha1.AddonVersion{Kubernetes: ">=1.0", Version: "1.0.0"})
	env.Create(policy, agent)
	cluster := env.NewCluster(sandbox.ClusterOptions{Name: "demo", NoClass: true, Workers: 4, Labels: map[string]string{"storage": "rook-ceph"}})
	ceph := func(health string) {
		// Rook writes whole seconds, and the last departure is rounded up.
		time.Sleep(2 * time.Second)
		report(t, cluster, "ceph.rook.io", "v1", "CephCluster", "cephclusters", "rook-ceph",
			fmt.Sprintf("{ceph: {health: %s, lastChecked: %q}}", health, time.Now().UTC().Format(time.RFC3339)))
	}
	queued := drainHeldBy(v1alpha1.ReasonAnotherMachineFirst)
	heldByCeph := drainHeldBy(v1alpha1.ReasonExpressionFalse, "CephCluster rook-ceph/one", "ceph status")
	ceph("HEALTH_WARN")
	g.Eventually(ctx, cluster.HookedMachines).Should(HaveLen(4))

	t.Log("Scale-in is let through while Ceph is unwell.")
	g.Expect(cluster.EditWorkers(ctx, func(spec *clusterv1.MachineDeploymentSpec) { spec.Replicas = new(int32(3)) })).To(Succeed())
	g.Eventually(ctx, cluster.Machines).Should(HaveLen(3))
	// Cluster API works out how many it may delete from these.
	g.Eventually(ctx, cluster.MachineDeployments).Should(ConsistOf(And(
		HaveField("Status.Replicas", HaveValue(BeEquivalentTo(3))), HaveField("Status.AvailableReplicas", HaveValue(BeEquivalentTo(3))))))
	old, err := cluster.HookedMachines(ctx)
	g.Expect(old, err).To(HaveLen(3))

	t.Log("A rollout is not: no Node is even cordoned.")
	g.Expect(cluster.HoldWorkers(ctx)).To(Succeed())
	g.Expect(cluster.EditWorkers(ctx, rollAllAtOnce)).To(Succeed())
	g.Eventually(ctx, cluster.HeldDrains).Should(ConsistOf(heldByCeph, queued, queued))
	g.Expect(cluster.Machines(ctx)).To(ContainElement(HaveField("Annotations", HaveKey(v1alpha1.HeldInRolloutAnnotation))))
	nodes := &corev1.NodeList{}
	g.Expect(cluster.Workload.Client.List(ctx, nodes)).To(Succeed())
	g.Expect(nodes.Items).To(HaveEach(HaveField("Spec.Unschedulable", false)))
	g.Eventually(sh.plugin).WithArguments("status").Should(cliExits(0, "Held", v1alpha1.ReasonExpressionFalse))

	t.Log("One Machine goes, and the next waits for its replacement.")
	ceph("HEALTH_OK")
	g.Eventually(ctx, cluster.HeldDrains).Should(ConsistOf(drainHeldBy(v1alpha1.ReasonReplacementNotReady, "2 of its 3"), queued))

	t.Log("Ceph's HEALTH_OK is from before that departure, and counts for no new leader either.")
	env.Lockkeeper.Kill()
	g.Expect(cluster.ReleaseWorkers(ctx)).To(Succeed())
	g.Expect(env.Lockkeeper.Start(ctx)).To(Succeed())
	g.Eventually(ctx, cluster.HeldDrains).Should(ConsistOf(heldByCeph, queued))

	t.Log("A sick addon holds too, and the edit that mends it gets through.")
	g.Expect(sandbox.Edit(ctx, env.Client, agent, func() { agent.Spec.Values = sandbox.ImageValues(kubelet.ImageNeverReady) })).To(Succeed())
	g.Eventually(ctx, cluster.Addon).WithArguments("agent").Should(HaveField("Revision", BeEquivalentTo(2)))
	ceph("HEALTH_OK")
	g.Eventually(ctx, cluster.HeldDrains).Should(ConsistOf(And(HaveField("Message", ContainSubstring("HelmAddon")), Not(heldByCeph)), queued))
	g.Expect(cluster.Remaining(old)(ctx)).To(HaveLen(2))
	g.Expect(sandbox.Edit(ctx, env.Client, agent, func() { agent.Spec.Values = nil })).To(Succeed())
	g.Eventually(ctx, cluster.HeldDrains).Should(ConsistOf(heldByCeph))

	t.Log("The command that explain prints lets the last one go.")
	g.Expect(sh.follow(sh.awaitCause("Hold", v1alpha1.ReasonExpressionFalse), "Override")).To(cliExits(0))
	g.Eventually(ctx, cluster.Remaining(old)).Should(BeEmpty())

	t.Log("Clean-up finds the hooks, and so does a policy that no longer asks for them.")
	g.Expect(cluster.WaitReady(ctx)).To(Succeed())
	g.Eventually(ctx, cluster.HookedMachines).Should(HaveLen(3))
	g.Expect(sh.plugin("cleanup --dry-run")).To(cliExits(0, "would remove "+v1alpha1.MachinesHookAnnotation))
	g.Expect(sandbox.Edit(ctx, env.Client, policy, func() { policy.Spec.Machines, policy.Spec.Checks.Custom = nil, nil })).To(Succeed())
	g.Eventually(ctx, cluster.HookedMachines).Should(BeEmpty())
	g.Eventually(ctx, cluster.Get).Should(HaveField("Status.Conditions", Not(ContainElement(HaveField("Type", v1alpha1.MachineLeavingCondition)))))
}

func TestMachinesWaitInAClusterClassUpgrade(t *testing.T) {
	t.Parallel()
	g, ctx, env := NewWithT(t), t.Context(), shared(t)
	policy := storageSample(t, "longhorn")
	policy.Spec.Checks.Custom[0].Stages = []v1alpha1.Hook{v1alpha1.BetweenMachines}
	env.Create(policy)
	cluster := env.NewCluster(sandbox.ClusterOptions{Workers: 1, Labels: map[string]string{"storage": "longhorn"}})
	volume := func(status string) {
		report(t, cluster, "longhorn.io", "v1beta2", "Volume", "volumes", "longhorn-system", status)
	}
	volume("{state: attached, robustness: degraded}")
	g.Eventually(ctx, cluster.HookedMachines).Should(HaveLen(1))
	old, err := cluster.HookedMachines(ctx)
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(cluster.Upgrade(ctx, env.Versions[1])).To(Succeed())
	held := ConsistOf(drainHeldBy(v1alpha1.ReasonExpressionFalse, "Volume longhorn-system/one"))
	g.Eventually(ctx, cluster.HeldDrains).Should(held)
	volume("{state: attached, robustness: unknown}")
	g.Consistently(ctx, cluster.HeldDrains, aFewRetries).Should(held)
	volume("{state: detached, robustness: unknown}")
	g.Expect(cluster.WaitUpgraded(ctx, env.Versions[1])).To(Succeed())
	g.Expect(cluster.Remaining(old)(ctx)).To(BeEmpty())

	t.Log("A Cluster's deletion is let through.")
	volume("{state: attached, robustness: faulted}")
	g.Eventually(ctx, cluster.HookedMachines).Should(HaveLen(1))
	g.Expect(env.Client.Delete(ctx, &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: cluster.Name}})).To(Succeed())
	g.Eventually(ctx, cluster.Machines).Should(BeEmpty())
}

// The kubeadm provider's side of this is in package kubeadm.
func TestClusterWithoutClassIsGated(t *testing.T) {
	t.Parallel()
	g, ctx, env := NewWithT(t), t.Context(), isolated(t, sandbox.LockkeeperOptions{Args: []string{"--allowed-actions=job"}})
	sh, from, to := newCLIShell(t, env), env.Versions[0], env.Versions[1]
	cni := env.NewAddon("cni", v1alpha1.AddonVersion{Kubernetes: sandbox.Minor(from), Version: "1.0.0"})
	cni.Spec.Stage = v1alpha1.BeforeControlPlaneUpgrade
	g.Expect(env.Charts.Add(charts.New("cni", "2.0.0", charts.WithValues(map[string]any{"image": kubelet.ImageGated})))).To(Succeed())
	env.Create(cni)
	createUnnamespaced(t, env, &v1alpha1.FleetPolicy{ObjectMeta: metav1.ObjectMeta{Name: env.Namespace}, Spec: v1alpha1.FleetPolicySpec{
		NamespaceSelector: labelled(corev1.LabelMetadataName, env.Namespace), Waves: []v1alpha1.Wave{{Name: "canary", ClusterSelector: labelled("wave", "canary")}},
		Require: &v1alpha1.Requirements{WithoutClass: &v1alpha1.WithoutClassRule{}},
	}})
	env.Create(upgradePolicy("smoke", v1alpha1.UpgradePolicySpec{Actions: []v1alpha1.Action{jobAction("smoke", v1alpha1.BeforeWorkersUpgrade, "example.invalid/smoke")}}))
	cluster := env.BeginCluster(sandbox.ClusterOptions{Name: "demo", NoClass: true, Workers: 1, Labels: map[string]string{"wave": "canary"}})
	later := env.NewCluster(sandbox.ClusterOptions{Name: "later", NoClass: true})
	g.Expect(cluster.WaitReady(ctx)).To(Succeed())
	g.Eventually(ctx, cluster.HookedMachines).Should(HaveLen(1))
	setVersion := func(of *sandbox.Cluster, version string, options ...client.PatchOption) func(context.Context) error {
		return func(ctx context.Context) error {
			controlPlane, err := of.ControlPlane(ctx)
			if err != nil {
				return err
			}
			patch := client.MergeFrom(controlPlane.DeepCopy())
			if err := unstructured.SetNestedField(controlPlane.Object, version, "spec", "version"); err != nil {
				return err
			}
			return env.Client.Patch(ctx, controlPlane, patch, options...)
		}
	}

	t.Log("An addon that cannot follow refuses the edit, and so does an earlier wave.")
	g.Expect(setVersion(cluster, to)(ctx)).To(MatchError(And(ContainSubstring("spec.version"), ContainSubstring(v1alpha1.ReasonNoFittingVersion))))
	g.Expect(sandbox.Edit(ctx, env.Client, cni, func() {
		cni.Spec.Versions = append(cni.Spec.Versions, v1alpha1.AddonVersion{Kubernetes: sandbox.Minor(to), Version: "2.0.0"})
	})).To(Succeed())
	g.Eventually(ctx, setVersion(later, to, client.DryRunAll)).Should(MatchError(ContainSubstring(v1alpha1.ReasonWaitingForWave)))
	g.Eventually(sh.plugin).WithArguments("explain demo").Should(cliExits(0))

	t.Log("A change can be taken back during a halt, and not made again.")
	g.Expect(cluster.HoldControlPlane(ctx)).To(Succeed())
	g.Eventually(ctx, setVersion(cluster, to)).Should(Succeed())
	g.Eventually(ctx, latestRun(cluster)).Should(HaveField("Result", v1alpha1.RunInProgress))
	halt := &v1alpha1.Halt{ObjectMeta: metav1.ObjectMeta{Name: "stop"}, Spec: v1alpha1.HaltSpec{Reason: "incident"}}
	env.Create(halt)
	g.Eventually(ctx, cluster.Gate).Should(HaveField("Status.InForce", ContainElement(HaveField("Kind", v1alpha1.HaltKind))))
	g.Expect(setVersion(cluster, from)(ctx)).To(Succeed())
	g.Expect(setVersion(cluster, to)(ctx)).To(MatchError(ContainSubstring(v1alpha1.ReasonHalted)))
	g.Expect(env.Client.Delete(ctx, halt)).To(Succeed())
	g.Expect(cluster.ReleaseControlPlane(ctx)).To(Succeed())

	t.Log("The worker waits until the addon, which follows the control plane, is ready.")
	g.Eventually(ctx, setVersion(cluster, to)).Should(Succeed())
	g.Expect(cluster.EditWorkers(ctx, func(spec *clusterv1.MachineDeploymentSpec) {
		rollAllAtOnce(spec)
		spec.Template.Spec.Version = to
	})).To(Succeed())
	g.Eventually(ctx, cluster.Addon).WithArguments("cni").Should(HaveField("Revision", BeEquivalentTo(2)))
	g.Eventually(ctx, cluster.HeldDrains).Should(ConsistOf(drainHeldBy(v1alpha1.ReasonControlPlaneFirst, string(v1alpha1.AfterControlPlaneUpgrade))))
	g.Eventually(sh.plugin).WithArguments("status demo").Should(cliExits(0, "is held at AfterControlPlaneUpgrade of "+to, "cni"))
	g.Expect(cluster.ReleaseImage(ctx, cni.ReleaseNamespace(), "cni", kubelet.ImageGated)).To(Succeed())
	g.Expect(cluster.WaitUpgraded(ctx, to)).To(Succeed())
	run, err := latestRun(cluster)(ctx)
	g.Expect(run, err).To(And(HaveField("Result", v1alpha1.RunCompleted), HaveField("Actions", ConsistOf(HaveField("State", v1alpha1.ActionSucceeded)))))
	g.Expect(slices.DeleteFunc(run.Stages, func(s v1alpha1.StageRecord) bool { return s.Result == v1alpha1.ReasonNoHook })).To(HaveExactElements(
		And(HaveField("Hook", v1alpha1.AfterControlPlaneUpgrade), HaveField("Result", v1alpha1.ReasonPassed)), HaveField("Hook", v1alpha1.BeforeWorkersUpgrade)))
	g.Eventually(ctx, setVersion(later, to, client.DryRunAll)).Should(Succeed())
}
