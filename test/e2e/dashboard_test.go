package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/test/charts"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/servers"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/standin"
	"github.com/lockkeeper-capi/lockkeeper/test/tools"
)

const observabilityDir = "../../config/observability"

// TestDashboardAgainstPrometheus gives every panel something to show. Cluster "metal" is held by its VIP and for an
// approval, and upgrades. Cluster "hosted" has a stalled addon and an unfinished migration, and is then deleted.
func TestDashboardAgainstPrometheus(t *testing.T) {
	t.Parallel()
	tools.Require(t, tools.Prometheus)
	g, ctx := NewWithT(t), t.Context()
	env := isolated(t, sandbox.LockkeeperOptions{Replicas: 2})
	prom := scrapeLockkeeper(t, env)
	from, to := env.Versions[0], env.Versions[1]

	cni := env.NewAddon("cni",
		v1alpha1.AddonVersion{Kubernetes: sandbox.Minor(from), Version: "1.0.0"},
		v1alpha1.AddonVersion{Kubernetes: sandbox.Minor(to), Version: "1.1.0"})
	g.Expect(env.Charts.Add(charts.New("broken", "1.0.0",
		charts.WithTemplate(charts.ConfigMapTemplate, "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: Not_A_Name\n")))).To(Succeed())
	broken := env.NewAddon("broken")
	broken.Spec.Versions, broken.Spec.Remediation.Retries = []v1alpha1.AddonVersion{{Kubernetes: ">=1.0", Version: "1.0.0"}}, new(int32(0))
	broken.Spec.ClusterSelector.MatchLabels = map[string]v1alpha1.LabelValue{"hosted": "true"}
	broken.Spec.Stage = v1alpha1.BeforeClusterUpgrade
	env.Create(cni, broken, &v1alpha1.UpgradePolicy{ObjectMeta: metav1.ObjectMeta{Name: "approval"}, Spec: v1alpha1.UpgradePolicySpec{
		Approval: &v1alpha1.ApprovalRule{Stages: []v1alpha1.Hook{v1alpha1.AfterClusterUpgrade}},
	}})
	metal := env.BeginCluster(sandbox.ClusterOptions{Name: "metal", VIP: true, ControlPlaneReplicas: 2})
	hosted := env.BeginCluster(sandbox.ClusterOptions{Name: "hosted", Kamaji: true, Labels: map[string]string{"hosted": "true"}})
	g.Expect(metal.WaitReady(ctx)).To(Succeed())
	g.Expect(hosted.WaitReady(ctx)).To(Succeed())
	prom.await(`count(lockkeeper_leader)`, 2)
	prom.await(`sum(lockkeeper_extension_discovered)`, 1)
	prom.await(`sum(lockkeeper_addon_state{addon="cni", state="Ready"})`, 2)
	prom.awaitAlert("LockkeeperAddonStalled", `cluster_name="hosted", addon="broken"`)
	prom.await(`count(lockkeeper_cluster_upgradeable{cluster_name="metal", status="True"})`, 1)

	t.Log("holding both upgrades")
	g.Expect(metal.StallVIP(ctx)).To(Succeed())
	g.Expect(metal.HoldControlPlane(ctx)).To(Succeed())
	g.Expect(hosted.StartMigration(ctx, standin.SecondDataStore)).To(Succeed())
	g.Expect(metal.Upgrade(ctx, to)).To(Succeed())
	g.Expect(hosted.Upgrade(ctx, to)).To(Succeed())
	prom.await(`count(lockkeeper_check_holding_since_timestamp_seconds{cluster_name="metal", check="vip", reason="VIPLeaseNotRenewed"})`, 1)
	prom.await(`count(lockkeeper_cluster_held_since_timestamp_seconds)`, 2)
	prom.awaitAlert("LockkeeperHeldTooLong", `cluster_name="metal"`)
	prom.awaitAlert("LockkeeperVIPUnowned", `cluster_name="metal"`)
	prom.awaitAlert("LockkeeperMigrationStuck", `cluster_name="hosted"`)

	t.Log("overriding one of the checks that hold the hosted cluster, and moving the other's address")
	env.Create(&v1alpha1.GateApproval{ObjectMeta: metav1.ObjectMeta{Name: "hosted"}, Spec: v1alpha1.GateApprovalSpec{
		Cluster: hosted.Name, Version: to, Override: []v1alpha1.CheckName{v1alpha1.CheckDatastore}, Reason: "free text",
	}})
	g.Expect(metal.Annotate(ctx, standin.VIPHolderAnnotation, standin.ControlPlaneNodeName(metal.Name, 1))).To(Succeed())
	g.Expect(metal.ResumeVIP(ctx)).To(Succeed())
	g.Eventually(ctx, metal.ControlPlaneVersion).Should(Equal(to))
	prom.await(`sum(lockkeeper_cluster_state{cluster_name="metal", state="Upgrading"})`, 1)
	g.Expect(metal.ReleaseControlPlane(ctx)).To(Succeed())

	t.Log("waiting for an approval, which is no override")
	prom.await(`count(lockkeeper_check_holding_since_timestamp_seconds{cluster_name="metal", check="approval", cause="permission"})`, 1)
	env.Create(&v1alpha1.GateApproval{ObjectMeta: metav1.ObjectMeta{Name: "metal"}, Spec: v1alpha1.GateApprovalSpec{
		Cluster: metal.Name, Version: to, Approve: []v1alpha1.Hook{v1alpha1.AfterClusterUpgrade}, Reason: "free text",
	}})
	g.Expect(metal.WaitUpgraded(ctx, to)).To(Succeed())

	upgrade := &v1alpha1.FleetUpgrade{ObjectMeta: metav1.ObjectMeta{Name: env.Namespace}, Spec: v1alpha1.FleetUpgradeSpec{
		NamespaceSelector: labelled(corev1.LabelMetadataName, env.Namespace), Version: to, Suspend: true,
	}}
	createUnnamespaced(t, env, upgrade)
	prom.await(`sum(lockkeeper_fleet_upgrade_clusters{state="Done"})`, 1)

	t.Log("everything is counted once")
	prom.await(`sum(lockkeeper_upgrade_duration_seconds_count{result="Completed"})`, 1)
	prom.await(`sum(lockkeeper_stage_duration_seconds_count{stage="AfterControlPlaneUpgrade"})`, 1)
	prom.await(`sum(lockkeeper_addon_duration_seconds_count{result="Ready"})`, 3)
	prom.await(`sum(lockkeeper_overrides_total)`, 1)
	prom.await(`sum(lockkeeper_vip_owner_changes_total)`, 1)
	prom.await(`max_over_time(count(lockkeeper_cluster_state)[1h:1s])`, 2)
	prom.checkDashboard(env.Namespace, metal.Name, hosted.Name)

	t.Log("the other replica takes over")
	leader := slices.IndexFunc(env.Lockkeeper.Replicas, func(m *sandbox.Manager) bool {
		value, _ := prom.value(ctx, fmt.Sprintf(`lockkeeper_leader{instance=%q}`, m.MetricsPort.Address()))
		return value == 1
	})
	g.Expect(env.Lockkeeper.Replicas[leader].Stop()).To(Succeed())
	successor := env.Lockkeeper.Replicas[1-leader]
	prom.await(fmt.Sprintf(`count(lockkeeper_cluster_state{instance=%q})`, successor.MetricsPort.Address()), 2)
	prom.await(`count(lockkeeper_cluster_override_timestamp_seconds{cluster_name="hosted", check="datastore"})`, 1)
	prom.await(`sum(lockkeeper_overrides_total)`, 0)

	t.Log("series go with their Cluster")
	g.Expect(env.Client.Delete(ctx, &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace, Name: hosted.Name}})).To(Succeed())
	prom.await(`absent({__name__=~"lockkeeper_.+", cluster_name="hosted"})`, 1)

	t.Log("the extension is unregistered, and then dies")
	prom.await(`absent(ALERTS{alertname=~"LockkeeperDown|LockkeeperUndiscovered|LockkeeperNoLeader"})`, 1)
	g.Expect(env.Client.Delete(ctx, &runtimev1.ExtensionConfig{ObjectMeta: metav1.ObjectMeta{Name: env.Lockkeeper.Name}})).To(Succeed())
	prom.awaitAlert("LockkeeperUndiscovered", fmt.Sprintf("extension_config=%q", env.Lockkeeper.Name))
	successor.Kill()
	prom.awaitAlert("LockkeeperDown", "")
}

// scraper is a Prometheus that scrapes every replica, and evaluates the alert rules.
type scraper struct {
	promv1.API
	t       *testing.T
	started time.Time
}

func scrapeLockkeeper(t *testing.T, env *sandbox.Env) *scraper {
	g := NewWithT(t)
	rules, err := filepath.Abs(filepath.Join(observabilityDir, "rules.yaml"))
	g.Expect(err).NotTo(HaveOccurred())
	options := servers.PrometheusOptions{RuleFiles: []string{rules}}
	for i, replica := range env.Lockkeeper.Replicas {
		options.Targets = append(options.Targets, servers.ScrapeTarget{Job: fmt.Sprint("replica-", i), Address: replica.MetricsPort.Address()})
	}
	server, err := servers.StartPrometheus(t.Context(), t.TempDir(), options)
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(server.Stop)
	client, err := promapi.NewClient(promapi.Config{Address: server.URL})
	g.Expect(err).NotTo(HaveOccurred())
	return &scraper{API: promv1.NewAPI(client), t: t, started: time.Now()}
}

// value fails unless the query has exactly one sample.
func (s *scraper) value(ctx context.Context, query string) (float64, error) {
	result, _, err := s.Query(ctx, query, time.Time{})
	if err != nil {
		return 0, err
	}
	if vector, ok := result.(model.Vector); ok && len(vector) == 1 {
		return float64(vector[0].Value), nil
	}
	return 0, fmt.Errorf("want one sample, got [%s]", result)
}

func (s *scraper) await(query string, want float64) {
	s.t.Helper()
	NewWithT(s.t).Eventually(s.t.Context(), s.value).WithArguments(query).Should(Equal(want), query)
}

// awaitAlert takes a pending alert, which shows that its rule fits the real series. promtool tests the timing.
func (s *scraper) awaitAlert(name, matchers string) {
	s.t.Helper()
	s.await(fmt.Sprintf(`count(ALERTS{alertname=%q, %s})`, name, matchers), 1)
}

// checkDashboard runs every query over the whole test. One about a single Cluster must have data for any of them.
func (s *scraper) checkDashboard(namespace string, clusters ...string) {
	g, ctx := NewWithT(s.t), s.t.Context()
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
	}
	data, err := os.ReadFile(filepath.Join(observabilityDir, "dashboard.json"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Unmarshal(data, &dashboard)).To(Succeed())
	g.Expect(dashboard.Panels).NotTo(BeEmpty())
	expand := func(query, cluster string) string {
		query = strings.NewReplacer("$cluster_namespace", namespace, "$cluster_name", cluster, "$__rate_interval", "1m", "$__range", "1h").Replace(query)
		g.Expect(query).NotTo(ContainSubstring("$"))
		return query
	}

	choices := map[string]model.LabelValues{}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			selector, _ := strings.CutPrefix(strings.TrimSuffix(variable.Query, ", "+variable.Name+")"), "label_values(")
			choices[variable.Name], _, err = s.LabelValues(ctx, variable.Name, []string{expand(selector, "")}, s.started, time.Now())
			g.Expect(err).NotTo(HaveOccurred(), variable.Query)
		}
	}
	g.Expect(choices["cluster_namespace"]).To(ConsistOf(model.LabelValue(namespace)))
	g.Expect(choices["cluster_name"]).To(HaveLen(len(clusters)))

	for _, panel := range dashboard.Panels {
		g.Expect(len(panel.Targets) == 0).To(Equal(panel.Type == "row"), "only a row has no query: %q", panel.Title)
		for _, target := range panel.Targets {
			shown := false
			for _, cluster := range clusters {
				// Some panels fall back on zero, which would hide a query that matches nothing.
				query := "(" + expand(target.Expr, cluster) + ") > 0"
				// A range ends with its last whole step, which could otherwise come before the newest sample.
				result, _, err := s.QueryRange(ctx, query, promv1.Range{Start: s.started, End: time.Now().Add(time.Second), Step: 250 * time.Millisecond})
				g.Expect(err).NotTo(HaveOccurred(), "panel %q", panel.Title)
				shown = shown || len(result.(model.Matrix)) > 0
			}
			if !shown {
				s.t.Errorf("panel %q never showed a value above zero: %s", panel.Title, target.Expr)
			}
		}
	}
}
