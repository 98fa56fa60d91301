package e2e

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
)

// Three managers look after a namespace each, with two Clusters in it.
func TestFleetUpgrade(t *testing.T) {
	t.Parallel()
	g, ctx := NewWithT(t), t.Context()
	mayWrite := sandbox.LockkeeperOptions{Values: "rbac: {upgradeClusters: true}"}
	envs := []*sandbox.Env{isolated(t, mayWrite), isolated(t, mayWrite), isolated(t, mayWrite)}
	env, name := envs[0], envs[0].Namespace
	sh, from, to := newCLIShell(t, env), env.Versions[0], env.Versions[1]
	createUnnamespaced(t, env, &v1alpha1.FleetPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.FleetPolicySpec{
		ClusterSelector: labelled("fleet", name), MaxConcurrent: new(int32(2)),
		Waves: []v1alpha1.Wave{{Name: "canary", ClusterSelector: labelled(clusterv1.ClusterNameLabel, "canary")}},
	}})
	only := func(cluster string, addon *v1alpha1.HelmAddon) *v1alpha1.HelmAddon {
		addon.Spec.ClusterSelector, addon.Spec.Timeout = labelled(clusterv1.ClusterNameLabel, cluster), "1s"
		return addon
	}
	env.Create(only("canary", env.NewAddon("probe", plainEntry(from, "1.0.0"), gatedEntry(to, "1.1.0"))))
	outdated := only("unfit", envs[1].NewAddon("outdated", plainEntry(from, "1.0.0")))
	envs[1].Create(outdated)
	clusters := map[string]*sandbox.Cluster{}
	for i, cluster := range []string{"canary", "unfit", "scaled", "a", "b", "git"} {
		options := sandbox.ClusterOptions{Name: cluster, Labels: map[string]string{"fleet": name}}
		if cluster == "scaled" {
			options.Workers = 1
		}
		clusters[cluster] = envs[i%3].BeginCluster(options)
	}
	for _, e := range envs {
		e.Create(upgradePolicy("approval", v1alpha1.UpgradePolicySpec{Approval: &v1alpha1.ApprovalRule{Stages: []v1alpha1.Hook{v1alpha1.BeforeClusterUpgrade}}}))
	}
	for _, cluster := range clusters {
		g.Expect(cluster.WaitReady(ctx)).To(Succeed())
		g.Eventually(ctx, gateReady(cluster)).Should(Equal(v1alpha1.ReasonReady))
	}
	most := watchConcurrency(ctx, t, env.Client, client.MatchingLabels{"fleet": name})
	states := func(ctx context.Context) (map[string]string, error) {
		upgrade, found := &v1alpha1.FleetUpgrade{}, map[string]string{}
		err := env.Client.Get(ctx, client.ObjectKey{Name: name}, upgrade)
		for _, entry := range upgrade.Status.Clusters {
			found[entry.Name] = string(entry.State) + " " + entry.Reason
		}
		return found, err
	}
	given := func(ctx context.Context) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(clusters)), func(name string) bool {
			live, err := clusters[name].Get(ctx)
			return err == nil && live.Spec.Topology.Version == from
		})
	}

	t.Log("Nobody is given the version before the one approval. Then the canary is, and fails.")
	t.Cleanup(func() {
		_ = env.Client.Delete(context.Background(), &v1alpha1.FleetUpgrade{ObjectMeta: metav1.ObjectMeta{Name: name}})
	})
	g.Expect(sh.plugin("upgrade %s --version %s -A -l fleet=%[1]s", name, to)).To(cliExits(0, "was created"))
	g.Eventually(ctx, states).Should(And(HaveLen(6), HaveEach("Waiting ApprovalNeeded")))
	g.Expect(given(ctx)).To(BeEmpty())
	// Every installation's webhook is asked, and other tests stop theirs.
	g.Eventually(sh.plugin).WithArguments("approve fleetupgrade/%s --reason CHG-7", name).Should(cliExits(0, "6 Clusters"))
	g.Eventually(ctx, states).Should(And(HaveKeyWithValue("canary", "Failing ReadinessFailed"), HaveKeyWithValue("scaled", "Waiting EarlierWaveFailing")))
	g.Eventually(sh.plugin).WithArguments("status fleetupgrade/%s", name).Should(HaveField("Stdout", MatchRegexp(`canary +0 +0 +0 +1\n\(last\) +0 +0 +5 +0`)))

	t.Log("A Cluster that waits is not frozen.")
	g.Expect(clusters["scaled"].Edit(ctx, func(c *clusterv1.Cluster) { c.Spec.Topology.Workers.MachineDeployments[0].Replicas = new(int32(2)) })).To(Succeed())
	g.Eventually(ctx, clusters["scaled"].Machines).Should(And(HaveLen(2), HaveEach(HaveField("Status.NodeRef.Name", Not(BeEmpty())))))
	g.Expect(given(ctx)).To(ConsistOf("canary"))

	t.Log("It stays suspended across a restart, although the canary recovers.")
	g.Expect(sh.plugin("upgrade %s --version %s", name, to)).To(cliExits(2, "selects other Clusters"), "it names one namespace")
	g.Expect(sh.plugin("upgrade %s --suspend", name)).To(cliExits(0, "is suspended"))
	for _, e := range envs {
		e.Lockkeeper.Kill()
	}
	g.Expect(letBeReady(ctx, clusters["canary"], "probe", "1.1.0")).To(Succeed())
	for _, e := range envs {
		g.Expect(e.Lockkeeper.Start(ctx)).To(Succeed())
	}
	g.Eventually(ctx, states).Should(And(HaveKeyWithValue("canary", "Done "), HaveKeyWithValue("a", "Waiting Suspended")))
	g.Consistently(ctx, given, aFewRetries).Should(ConsistOf("canary"))

	t.Log("Git takes one Cluster's version back as soon as it is given. One whose dry run fails is never given it.")
	git := clusters["git"]
	g.Expect(git.Annotate(ctx, clusterv1.BeforeClusterUpgradeHookAnnotationPrefix+"/git", "slow")).To(Succeed())
	g.Expect(sh.plugin("upgrade %s --suspend=false", name)).To(cliExits(0))
	g.Eventually(ctx, given).Should(ContainElement("git"))
	g.Expect(git.Edit(ctx, func(c *clusterv1.Cluster) {
		metav1.SetMetaDataAnnotation(&c.ObjectMeta, clusterv1.ClusterTopologyUnsafeUpdateVersionAnnotation, "")
		c.Spec.Topology.Version = from
	})).To(Succeed())
	g.Eventually(ctx, states).Should(Equal(map[string]string{
		"canary": "Done ", "scaled": "Done ", "a": "Done ", "b": "Done ", "git": "Reverted VersionReverted", "unfit": "Blocked NoFittingVersion",
	}))
	g.Expect(given(ctx)).To(ConsistOf("canary", "scaled", "a", "b"))

	t.Log("Once both are mended, it completes.")
	next := plainEntry(to, "1.1.0")
	envs[1].NewAddon("outdated", next)
	g.Expect(sandbox.Edit(ctx, env.Client, outdated, func() { outdated.Spec.Versions = append(outdated.Spec.Versions, next) })).To(Succeed())
	g.Expect(git.Annotate(ctx, clusterv1.BeforeClusterUpgradeHookAnnotationPrefix+"/git", "")).To(Succeed())
	g.Expect(git.Upgrade(ctx, to)).To(Succeed())
	g.Eventually(sh.plugin).WithArguments("status fleetupgrade/%s", name).Should(cliExits(0, "Completed, 6 of 6"))
	for _, cluster := range clusters {
		g.Expect(cluster.WaitUpgraded(ctx, to)).To(Succeed())
	}
	g.Expect(most()).To(BeNumerically("<=", 2))

	var report struct {
		Clusters []struct{ Upgrades []v1alpha1.UpgradeRun }
	}
	g.Expect(json.Unmarshal([]byte(sh.plugin("report fleetupgrade/%s -o json", name).Stdout), &report)).To(Succeed())
	g.Expect(report.Clusters).To(And(HaveLen(6), HaveEach(HaveField("Upgrades", ContainElement(HaveField("Overrides", ConsistOf(HaveField("Reason", "CHG-7"))))))))
}
