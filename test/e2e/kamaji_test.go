package e2e

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/standin"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/stores"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/stores/kine"
)

func configMapInDefault(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}
}

// liftFreeze is the remedy for the freeze that a migration leaves in the new store.
func liftFreeze(ctx context.Context, g Gomega, cluster *sandbox.Cluster) {
	g.Expect(cluster.Workload.Client.Delete(ctx, &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: standin.FreezeName}})).To(Succeed())
	g.Eventually(func() error {
		return cluster.Workload.Client.Create(ctx, configMapInDefault("thawed"), client.DryRunAll)
	}).Should(Succeed())
}

// A copy loses one object while no upgrade is under way. By the time a gate asks, the stores alone no longer show it.
func TestMigrationBetweenUpgradesIsRemembered(t *testing.T) {
	t.Parallel()
	old, current := stores.StartEtcd(t, "old"), stores.StartEtcd(t, "new")
	g, ctx, env := NewWithT(t), t.Context(), isolated(t, sandbox.LockkeeperOptions{})
	source, target := env.AddDataStore("old", old.Store()), env.AddDataStore("new", current.Store())
	cluster := env.NewCluster(onDataStore(source))
	workload := cluster.Workload.Client
	for _, name := range []string{"lost", "neighbour"} {
		g.Expect(workload.Create(ctx, configMapInDefault(name))).To(Succeed())
	}
	const lostKey = "configmaps/default/lost"
	reports := func(reasons ...string) OmegaMatcher {
		return WithTransform(func(gate *v1alpha1.ClusterGate) (found []string) {
			for _, finding := range gate.Status.Checks {
				if finding.Result != v1alpha1.ResultPassed {
					found = append(found, finding.Reason+string(finding.Effect))
				}
			}
			return found
		}, ConsistOf(reasons))
	}

	t.Log("the migration is followed, and its stores are compared although the freeze is still there")
	g.Expect(cluster.Annotate(ctx, standin.LoseKeysAnnotation, lostKey)).To(Succeed())
	g.Expect(cluster.Edit(ctx, func(c *clusterv1.Cluster) { changeBoth(c, env.Versions[0], target) })).To(Succeed())
	g.Eventually(ctx, cluster.Gate).Should(reports(v1alpha1.ReasonMigrationCopying))
	g.Expect(cluster.FinishMigration(ctx)).To(Succeed())
	g.Expect(current.Client.Get(ctx, tenantPrefix(ctx, g, cluster)+lostKey)).To(HaveField("Kvs", BeEmpty()), "the stand-in should have lost the key")
	g.Eventually(ctx, cluster.Gate).Should(And(
		reports(v1alpha1.ReasonMigrationLostData, v1alpha1.ReasonMigrationFreezeLeftBehind),
		HaveField("Status.Migration", And(HaveField("From", source), HaveField("To", target), HaveField("LostKeys", ConsistOf(lostKey))))))

	t.Log("the neighbour's deletion and a compaction remove the evidence, while the manager is down")
	env.Lockkeeper.Kill()
	liftFreeze(ctx, g, cluster)
	g.Expect(workload.Delete(ctx, configMapInDefault("neighbour"))).To(Succeed())
	// Once the old store has lost it too, the neighbour's write passes for that of the lost object.
	g.Expect(old.Client.Delete(ctx, tenantPrefix(ctx, g, cluster)+"configmaps/default/neighbour")).To(HaveField("Deleted", int64(1)))
	current.Compact()
	g.Expect(env.Lockkeeper.Start(ctx)).To(Succeed())
	g.Expect(cluster.HoldControlPlane(ctx)).To(Succeed())
	g.Expect(cluster.Upgrade(ctx, env.Versions[1])).To(Succeed())
	g.Expect(cluster.WaitHeld(ctx, v1alpha1.ReasonMigrationLostData, "lacks "+lostKey+".")).Error().NotTo(HaveOccurred())

	t.Log("restoring the object opens the gate, and ends the watch")
	g.Expect(workload.Create(ctx, configMapInDefault("lost"))).To(Succeed())
	g.Eventually(ctx, cluster.Gate).Should(And(
		HaveField("Status.Migration", And(HaveField("Verified", true), HaveField("Settled", true), HaveField("LostKeys", BeEmpty()))),
		HaveField("Status.Conditions", ContainElement(And(HaveField("Type", string(v1alpha1.BeforeControlPlaneUpgrade)), HaveField("Status", metav1.ConditionTrue))))))
}

// The second copy is faithful, and so lacks what the first one lost.
func TestLossOutlastsAFurtherMigration(t *testing.T) {
	t.Parallel()
	g, ctx, env := NewWithT(t), t.Context(), shared(t)
	add := func(name string) string { return env.AddDataStore(name, stores.StartEtcd(t, name).Store()) }
	origin := stores.StartEtcd(t, "first")
	first, second, third := env.AddDataStore("first", origin.Store()), add("second"), add("third")
	cluster := env.NewCluster(onDataStore(first))
	for _, name := range []string{"lost", "lost-too", "neighbour"} {
		g.Expect(cluster.Workload.Client.Create(ctx, configMapInDefault(name))).To(Succeed())
	}
	const lostKey, missedKey = "configmaps/default/lost", "configmaps/default/lost-too"
	migrate := func(to string, outcome OmegaMatcher) {
		g.Expect(cluster.Edit(ctx, func(c *clusterv1.Cluster) { changeBoth(c, env.Versions[0], to) })).To(Succeed())
		g.Eventually(ctx, cluster.Gate).Should(HaveField("Status.Checks", ContainElement(HaveField("Reason", v1alpha1.ReasonMigrationCopying))))
		g.Expect(cluster.FinishMigration(ctx)).To(Succeed())
		g.Eventually(ctx, cluster.Gate).Should(HaveField("Status.Migration", And(HaveField("To", to), outcome)))
		liftFreeze(ctx, g, cluster)
	}
	g.Expect(cluster.Annotate(ctx, standin.LoseKeysAnnotation, lostKey)).To(Succeed())
	migrate(second, HaveField("LostKeys", ConsistOf(lostKey, missedKey)))
	migrate(third, HaveField("Verified", true))

	g.Expect(cluster.HoldControlPlane(ctx)).To(Succeed())
	g.Expect(cluster.Upgrade(ctx, env.Versions[1])).To(Succeed())
	g.Expect(cluster.WaitHeld(ctx, v1alpha1.ReasonMigrationLostData, "from DataStore "+first, lostKey)).Error().NotTo(HaveOccurred())

	t.Log("one object is restored, and the loss of the other is accepted")
	g.Expect(cluster.Workload.Client.Create(ctx, configMapInDefault("lost"))).To(Succeed())
	g.Expect(cluster.WaitHeld(ctx, v1alpha1.ReasonMigrationLostData, "lacks "+missedKey+".")).Error().NotTo(HaveOccurred())
	g.Expect(origin.Client.Delete(ctx, tenantPrefix(ctx, g, cluster), clientv3.WithPrefix())).Error().NotTo(HaveOccurred())
	g.Eventually(ctx, cluster.ControlPlaneVersion).Should(Equal(env.Versions[1]))
}

func tenantPrefix(ctx context.Context, g Gomega, cluster *sandbox.Cluster) string {
	live, err := cluster.Get(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	return "/" + string(live.UID) + "/"
}

// A real API server runs on real kine and PostgreSQL, and the id sequence begins again, as it does after Kamaji's copy.
func TestRestartedSequenceHolds(t *testing.T) {
	t.Parallel()
	const database = "tenant"
	db := stores.StartPostgreSQL(t)
	server := kine.Start(t, db, database)
	g, ctx, env := NewWithT(t), t.Context(), shared(t)
	cluster := env.NewCluster(onDataStore(env.AddPostgreSQL("pg", standin.PostgreSQL{
		Kine: server.Store, Address: db.Port.Address(), Database: database, Username: stores.Username, Password: stores.Password,
	})))
	workload, object := cluster.Workload.Client, configMapInDefault("settings")
	g.Expect(workload.Create(ctx, object)).To(Succeed())
	edit := func() error {
		live := configMapInDefault(object.Name)
		g.Expect(workload.Get(ctx, client.ObjectKeyFromObject(live), live)).To(Succeed())
		live.Data = map[string]string{"after": live.ResourceVersion}
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		return workload.Update(ctx, live)
	}

	t.Log("a write is acknowledged and never seen, while the API server calls its store ready")
	db.Exec(database, "ALTER SEQUENCE kine_id_seq RESTART")
	g.Expect(edit()).To(Succeed())
	g.Expect(workload.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
	g.Expect(object.Data).To(BeEmpty())
	g.Expect(cluster.HoldControlPlane(ctx)).To(Succeed())
	g.Expect(cluster.Upgrade(ctx, env.Versions[1])).To(Succeed())
	message, err := cluster.WaitHeld(ctx, v1alpha1.ReasonDatastoreSequenceBehind, "is behind its rows")
	g.Expect(err).NotTo(HaveOccurred())

	t.Log("the remedy mends the sequence, and the gate stays closed for the object that still refuses writes")
	db.Exec(database, regexp.MustCompile("SELECT setval.* FROM kine").FindString(message))
	g.Expect(workload.Create(ctx, configMapInDefault("new"))).To(Succeed())
	g.Expect(edit()).NotTo(Succeed())
	g.Expect(cluster.WaitHeld(ctx, v1alpha1.ReasonDatastoreSequenceBehind, "refuse writes")).Error().NotTo(HaveOccurred())

	t.Log("a compaction frees it, and the gate opens")
	server.Compact()
	g.Eventually(ctx, cluster.Gate).Should(HaveField("Status.Checks", ContainElement(HaveField("Reason", v1alpha1.ReasonDatastoreHealthy))))
	g.Eventually(edit).Should(Succeed())
}

// Every check needs the API server of a tenant that sleeps. None gives a remedy but to wake it.
func TestSleepingTenantGetsOneRemedy(t *testing.T) {
	t.Parallel()
	g, ctx, env := NewWithT(t), t.Context(), shared(t)
	from, to := env.Versions[0], env.Versions[1]
	env.Create(env.NewAddon("cni",
		v1alpha1.AddonVersion{Kubernetes: sandbox.Minor(from), Version: "1.0.0"}, v1alpha1.AddonVersion{Kubernetes: sandbox.Minor(to), Version: "1.1.0"}))
	cluster := env.NewCluster(sandbox.ClusterOptions{Kamaji: true})
	g.Eventually(cluster.Addon).WithContext(ctx).WithArguments("cni").Should(HaveField("State", v1alpha1.AddonReady))
	tenant, err := cluster.Tenant(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(cluster.Annotate(ctx, standin.PauseAnnotation, "true")).To(Succeed())
	g.Expect(env.Client.Patch(ctx, tenant, storePatch(`{"spec":{"controlPlane":{"deployment":{"replicas":0}}}}`))).To(Succeed())
	cluster.Workload.Endpoint.Cut()

	g.Expect(cluster.Upgrade(ctx, to)).To(Succeed())
	message, err := cluster.WaitHeld(ctx, v1alpha1.ReasonControlPlaneAsleep)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(strings.Count(message, "Wake it")).To(Equal(1), message)
	gate, err := cluster.Gate(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(gate.Status.Checks).To(HaveEach(Or(HaveField("Remedy", BeEmpty()), HaveField("Reason", v1alpha1.ReasonControlPlaneAsleep))))
	g.Expect(gate.Status.Addons).To(HaveEach(HaveField("Remedy", ContainSubstring("Wake it"))))
	g.Expect(heldBy(cluster, v1alpha1.CheckVIP)(ctx)).To(ConsistOf(v1alpha1.ReasonControlPlaneAsleep))
}
