// Package chaos upgrades clusters through the real Cluster API while it injects faults, and judges what happens
// without reading Lockkeeper's status. See docs/reliability.md.
package chaos

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// Kind is a kind of fault.
type Kind string

// The faults that strike every cluster at once.
const (
	KillLeader        Kind = "kill-leader"
	FreezeLeader      Kind = "freeze-leader"
	KillWorkers       Kind = "kill-workers"
	RestartClusterAPI Kind = "restart-cluster-api"
	RestartAPIServer  Kind = "restart-management-api-server"
	RotateCertificate Kind = "rotate-certificate"
	ReplaceCA         Kind = "replace-ca"
	SkewClock         Kind = "skew-clock"
)

// The faults of one cluster.
const (
	CutWorkload      Kind = "cut-workload"
	HangWorkload     Kind = "hang-workload"
	StallCharts      Kind = "stall-charts"
	RotateKubeconfig Kind = "rotate-kubeconfig"
	DeleteGate       Kind = "delete-gate"
	EditAddon        Kind = "edit-addon"
	SpoilAddon       Kind = "spoil-addon"
	HostileAddon     Kind = "hostile-addon"
	DelayPods        Kind = "delay-pods"
	RecreateCluster  Kind = "recreate-cluster"
	CutEtcd          Kind = "cut-etcd"
	MigrateStore     Kind = "migrate-store"
	StrandVIP        Kind = "strand-vip"
	MoveVIP          Kind = "move-vip"
	KillNode         Kind = "kill-node"
	Halt             Kind = "halt"
	RequireApproval  Kind = "require-approval"
	DeferAction      Kind = "defer-action"
)

// BasicKinds lists the faults that any lane can have, and that pass within seconds.
func BasicKinds() []Kind {
	return []Kind{
		KillLeader, RestartClusterAPI, RestartAPIServer, RotateCertificate, CutWorkload, HangWorkload, StallCharts,
		RotateKubeconfig, DeleteGate, EditAddon, SpoilAddon, DelayPods, RecreateCluster,
	}
}

// Kinds lists every fault that this machine can play.
func Kinds() []Kind {
	kinds := append(BasicKinds(),
		FreezeLeader, KillWorkers, ReplaceCA, HostileAddon, CutEtcd, MigrateStore, StrandVIP, MoveVIP, KillNode, Halt, RequireApproval, DeferAction)
	if runtime.GOOS == "linux" && runtime.GOARCH == "amd64" {
		kinds = append(kinds, SkewClock)
	}
	return kinds
}

// Fault strikes once, Delay after Cluster API first calls Hook. With no delay it is in place before Lockkeeper gets the call.
type Fault struct {
	Kind  Kind
	Hook  v1alpha1.Hook
	Delay time.Duration
	// Lasts is for the faults that have to be undone, and Addon for those that edit one.
	Lasts time.Duration
	Addon string
}

// Upgrade is one change of a Cluster's version. From and To index the sandbox's versions.
// If the Cluster does not run From, it is made again under the same name.
type Upgrade struct {
	From, To int
	Faults   []Fault
}

// Lane is one Cluster name, in a namespace of its own, and its upgrades in order.
type Lane struct {
	Workers, VIP, Kamaji bool
	// HA gives it three control plane Nodes, Action a question before each step, and Fleet a slot that it shares with others.
	HA, Action, Fleet bool
	// BrokenGate turns every hold of an upgrade into a pass on its way to Cluster API, to put the observer to the test.
	BrokenGate bool
	// BrokenKeys gives each question of its action a new idempotency key on its way, for the same purpose.
	BrokenKeys bool
	Upgrades   []Upgrade
}

func (l *Lane) suffers(kind Kind) bool {
	return slices.ContainsFunc(l.Upgrades, func(u Upgrade) bool { return u.has(kind) })
}

func (u Upgrade) has(kind Kind) bool {
	return slices.ContainsFunc(u.Faults, func(f Fault) bool { return f.Kind == kind })
}

// Shape is the size of a plan.
type Shape struct {
	Runs, Clusters, FaultsPerRun int
	// Versions is the number of Kubernetes minor versions, at least two.
	Versions int
	// LongestFault bounds how long a fault lasts, and is above a second.
	LongestFault time.Duration
	Kinds        []Kind
}

var laneKinds = []Lane{
	{}, {VIP: true}, {Workers: true}, {Kamaji: true},
	{VIP: true, HA: true}, {Workers: true, Fleet: true}, {Action: true, Fleet: true}, {VIP: true, HA: true, Action: true},
}

// suits reports whether a fault can be added to the lane's next upgrade.
func (l *Lane) suits(kind Kind, next Upgrade) bool {
	switch kind {
	case CutEtcd:
		return !l.Kamaji
	case MigrateStore:
		return l.Kamaji && !l.hasMigrated(next)
	case StrandVIP:
		return l.VIP
	case MoveVIP, KillNode:
		return l.HA
	case RequireApproval:
		// The policy that demands it would displace the one with the action.
		return !l.Action
	case DeferAction:
		return l.Action
	default:
		return true
	}
}

// hasMigrated reports whether the Cluster that takes the next upgrade has left its first store. There is no third.
func (l *Lane) hasMigrated(next Upgrade) bool {
	for _, u := range slices.Backward(append(slices.Clone(l.Upgrades), next)) {
		if u.has(MigrateStore) {
			return true
		}
		if u.From == 0 {
			break
		}
	}
	return false
}

// NewPlan returns lanes that depend on nothing but the seed and the shape.
func NewPlan(seed uint64, shape Shape) []Lane {
	d := &dealer{Rand: rand.New(rand.NewPCG(seed, 0)), shape: shape}
	lanes := make([]Lane, min(shape.Clusters, shape.Runs))
	for i := range lanes {
		lanes[i] = laneKinds[i%len(laneKinds)]
	}
	for run := range shape.Runs {
		lane := &lanes[run%len(lanes)]
		lane.Upgrades = append(lane.Upgrades, d.upgrade(lane))
	}
	return lanes
}

// dealer deals faults from shuffled decks, so that even a short plan has every kind.
type dealer struct {
	*rand.Rand
	shape Shape
	deck  []Kind
	decks int
}

func (d *dealer) upgrade(lane *Lane) Upgrade {
	var u Upgrade
	top := d.shape.Versions - 1
	if n := len(lane.Upgrades); n > 0 {
		u.From = lane.Upgrades[n-1].To % top
	}
	if u.To = u.From + 1; u.To < top && d.shape.Runs > d.shape.Clusters && d.IntN(5) == 0 {
		u.To++
	}
	hooks := slices.DeleteFunc(v1alpha1.UpgradeHooks(), func(hook v1alpha1.Hook) bool {
		return !lane.Workers && (hook == v1alpha1.BeforeWorkersUpgrade || hook == v1alpha1.AfterWorkersUpgrade)
	})
	hook := hooks[d.IntN(len(hooks))]
	for range d.shape.FaultsPerRun {
		// Most faults share a stage with the one before, as the worst cases take two.
		if d.IntN(3) == 0 {
			hook = hooks[d.IntN(len(hooks))]
		}
		fault := Fault{Kind: d.deal(lane, u), Hook: hook, Lasts: d.between(time.Second, d.shape.LongestFault), Addon: addons[d.IntN(len(addons))].name}
		if d.IntN(3) > 0 {
			fault.Delay = d.between(0, 1500*time.Millisecond)
		}
		switch fault.Kind {
		case StallCharts:
			// The plan check fetches every chart, so later there is nothing to stall.
			fault.Hook, fault.Delay = v1alpha1.BeforeClusterUpgrade, 0
		case MigrateStore:
			// One that begins just after a step has been let through wedges the tenant, and no gate could prevent that.
			fault.Hook, fault.Delay = v1alpha1.AfterClusterUpgrade, 0
		case DeferAction:
			fault.Hook, fault.Delay = actionStage, 0
		}
		u.Faults = append(u.Faults, fault)
	}
	return u
}

// deal takes the first fault that suits the lane. Those that it passes over stay on top for another.
func (d *dealer) deal(lane *Lane, next Upgrade) Kind {
	for {
		if i := slices.IndexFunc(d.deck, func(kind Kind) bool { return lane.suits(kind, next) }); i >= 0 {
			kind := d.deck[i]
			d.deck = slices.Delete(d.deck, i, i+1)
			return kind
		}
		deck := slices.Clone(d.shape.Kinds)
		// Later decks have more of the faults that hold up one cluster only.
		if d.decks++; d.decks > 1 {
			deck = append(deck, KillLeader, CutWorkload, CutWorkload, HangWorkload, DeleteGate, DeleteGate, DeleteGate, EditAddon, EditAddon, DelayPods)
		}
		d.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		d.deck = append(d.deck, deck...)
	}
}

func (d *dealer) between(low, high time.Duration) time.Duration {
	return (low + time.Duration(d.Int64N(int64(high-low)))).Truncate(time.Millisecond)
}
