package stored

import (
	"testing"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

func TestNamespaceCannotBlindAFloorsCheck(t *testing.T) {
	g, enforced := NewWithT(t), v1alpha1.CheckSettings{Mode: v1alpha1.ModeEnforce}
	blind := v1alpha1.Checks{
		Datastore:         v1alpha1.DatastoreCheck{Probe: v1alpha1.DatastoreProbeAPIServer, EtcdMaxUsedPercent: 100, EtcdQuotaBytes: 1 << 40, MaxBackupAge: "9999h"},
		VIP:               v1alpha1.VIPCheck{EndpointType: v1alpha1.EndpointLoadBalancer, GuardMachines: true, ReleaseAfter: "0s"},
		DisruptionBudgets: v1alpha1.DisruptionBudgetsCheck{Ignore: []string{"*/*"}},
		Hazards:           v1alpha1.HazardsCheck{Accept: []v1alpha1.HazardName{"cgroup-v1"}, Define: []v1alpha1.Hazard{{Name: "cgroup-v1"}}},
	}
	o := &Objects{Cluster: &clusterv1.Cluster{}, Policy: Policy{Spec: v1alpha1.UpgradePolicySpec{Checks: blind}}}
	o.Fleets = []*v1alpha1.FleetPolicy{{Spec: v1alpha1.FleetPolicySpec{Require: &v1alpha1.Requirements{}}}}
	g.Expect(o.Settings().Checks.Hazards).To(Equal(blind.Hazards), "what a floor only audits is the namespace's to set")

	o.Fleets[0].Spec.Require.Checks = v1alpha1.Checks{
		Datastore:         v1alpha1.DatastoreCheck{EtcdQuotaBytes: 1 << 30, MaxBackupAge: "1h"},
		VIP:               v1alpha1.VIPCheck{GuardMachines: true},
		DisruptionBudgets: v1alpha1.DisruptionBudgetsCheck{CheckSettings: enforced, Ignore: []string{"rook/*"}},
		Hazards:           v1alpha1.HazardsCheck{CheckSettings: enforced},
	}
	g.Expect(o.Settings().Checks).To(Equal(v1alpha1.Checks{
		Datastore:         v1alpha1.DatastoreCheck{CheckSettings: enforced, Probe: v1alpha1.DatastoreProbeAuto, EtcdMaxUsedPercent: 90, EtcdQuotaBytes: 1 << 30, MaxBackupAge: "1h"},
		VIP:               v1alpha1.VIPCheck{CheckSettings: enforced, GuardMachines: true},
		DisruptionBudgets: v1alpha1.DisruptionBudgetsCheck{Ignore: []string{"rook/*"}},
		Hazards:           v1alpha1.HazardsCheck{Define: []v1alpha1.Hazard{{Name: "cgroup-v1.local"}}},
	}))
	g.Expect(o.Policy.Spec.Checks.Hazards.Define[0].Name).To(BeEquivalentTo("cgroup-v1"), "the cache's policy is not changed")
}

func TestNoFloorLiftsAnothersGuard(t *testing.T) {
	type vip = v1alpha1.VIPCheck
	guard := func(releaseAfter, failover v1alpha1.Duration) vip {
		return vip{GuardMachines: true, ReleaseAfter: releaseAfter, FailoverTimeout: failover}
	}
	keepalived, guardedKeepalived := vip{EndpointType: v1alpha1.EndpointKeepalived}, vip{EndpointType: v1alpha1.EndpointKeepalived, GuardMachines: true}
	balancer := vip{EndpointType: v1alpha1.EndpointLoadBalancer}
	for name, tc := range map[string]struct{ one, other, want vip }{
		"a hold without end":          {guard("", ""), guard("10m", ""), guard("", "")},
		"the longer hold":             {guard("1h", ""), guard("10m", ""), guard("1h", "")},
		"the longer failover":         {guard("", "5m"), guard("", ""), guard("", "5m")},
		"or the default":              {guard("", "5s"), guard("", ""), guard("", "")},
		"a floor without the guard":   {guard("10m", "5s"), vip{}, guard("10m", "5s")},
		"a type that blinds a guard":  {guard("", ""), balancer, guard("", "")},
		"types that differ":           {vip{EndpointType: v1alpha1.EndpointKubeVIP}, keepalived, vip{}},
		"a type that a guard needs":   {guard("", ""), keepalived, guardedKeepalived},
		"the type that sees more":     {keepalived, balancer, keepalived},
		"a floor that leaves it open": {vip{}, balancer, balancer},
	} {
		for _, order := range [][]vip{{tc.one, tc.other}, {tc.other, tc.one}} {
			o := &Objects{Cluster: &clusterv1.Cluster{}}
			for _, required := range order {
				o.Fleets = append(o.Fleets, &v1alpha1.FleetPolicy{Spec: v1alpha1.FleetPolicySpec{Require: &v1alpha1.Requirements{Checks: v1alpha1.Checks{VIP: required}}}})
			}
			tc.want.Mode = v1alpha1.ModeEnforce
			NewWithT(t).Expect(o.Settings().Checks.VIP).To(Equal(tc.want), name)
		}
	}
}
