package chaos

import (
	"slices"
	"strings"
	"time"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// breaks are parts of what the observer has to report of BrokenPlan.
var breaks = []string{
	"has not been upgraded", "the cluster was cut off", "the API server had no etcd", "the datastore was being migrated",
	"the VIP's holder had no Node", "a control plane Node was dead", "the Cluster was halted", "nobody had approved it",
	"its action has not had a yes", "the fleet's only slot is in use", "under two keys",
}

// BrokenPlan puts each kind of obstacle before a broken gate, and alters an action's key, to put the observer to the test.
func BrokenPlan() []Lane {
	at := func(hook v1alpha1.Hook, kinds ...Kind) []Upgrade {
		u := Upgrade{From: 0, To: 1}
		for _, kind := range kinds {
			u.Faults = append(u.Faults, Fault{Kind: kind, Hook: hook, Lasts: 15 * time.Second})
		}
		return []Upgrade{u}
	}
	const step = v1alpha1.BeforeControlPlaneUpgrade
	return []Lane{
		{BrokenGate: true, Fleet: true, VIP: true, HA: true, Upgrades: at(step, StrandVIP, KillNode)},
		{BrokenGate: true, Fleet: true, Action: true, Upgrades: at(step, DeferAction, Halt, CutWorkload)},
		{BrokenGate: true, Fleet: true, Upgrades: at(step, RequireApproval, CutEtcd)},
		{BrokenGate: true, Kamaji: true, Upgrades: at(v1alpha1.AfterClusterUpgrade, MigrateStore)},
		{BrokenKeys: true, Action: true, Upgrades: at(step, DeferAction)},
	}
}

// Missed returns the breaks of BrokenPlan that a report does not have.
func (r Report) Missed() []string {
	return slices.DeleteFunc(slices.Clone(breaks), func(part string) bool {
		return slices.ContainsFunc(r.Details, func(v Violation) bool { return strings.Contains(v.Detail, part) })
	})
}
