package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/pki"
)

const replicas = 2

// rig is what the lanes share.
type rig struct {
	*sandbox.Sandbox
	*journal
	lockkeeper *sandbox.Lockkeeper
	lanes      map[string]*lane
	secrets    sync.Map
	slot       slot
	// issuer has signed the replicas' serving certificate, and is all that their callers trust.
	issuer atomic.Pointer[pki.CA]
	// programs is nil unless the plan skews clocks. skewedUntil is when they last disagreed.
	programs    []string
	skewing     sync.Mutex
	skewedUntil atomic.Pointer[time.Time]

	ctx context.Context
	// fail ends the run for a reason that is not Lockkeeper's.
	fail context.CancelCauseFunc
	// restarting is held while a part of the management cluster is down on purpose, and disturbed is when one last was.
	restarting sync.RWMutex
	disturbed  clock
}

// Namespace names the namespace of a plan's lane.
func Namespace(lane int) string { return fmt.Sprintf("lane-%d", lane) }

// Run plays a plan in a sandbox of its own, and tells out of what happens. An error means that the plan could not be
// played through. After an error or a violation the sandbox's logs are kept, unless a gate was broken on purpose.
func Run(ctx context.Context, plan []Lane, out io.Writer) (Report, error) {
	j := &journal{out: out, start: time.Now(), report: Report{FaultsByKind: map[Kind]int{}, Details: []Violation{}}}
	s, err := sandbox.Start(ctx, sandbox.Options{Progress: func(step string) { j.logf("", "%s", step) }})
	if err != nil {
		return Report{}, err
	}
	r := &rig{Sandbox: s, journal: j, lanes: map[string]*lane{}}
	r.ctx, r.fail = context.WithCancelCause(ctx)
	r.issuer.Store(s.CA)
	r.skewedUntil.Store(&time.Time{})
	err = r.run(plan)
	unplanned := slices.ContainsFunc(j.report.Details, func(v Violation) bool {
		lane := r.lanes[v.Namespace]
		return lane == nil || !lane.BrokenGate && !lane.BrokenKeys
	})
	if unplanned || err != nil && ctx.Err() == nil {
		s.KeepLogs()
		j.logf("", "the logs are in %s", s.Dir)
	}
	s.Stop()
	j.report.Seconds = int(time.Since(j.start).Seconds())
	return j.report, err
}

func (r *rig) run(plan []Lane) (err error) {
	var supervising, playing sync.WaitGroup
	defer supervising.Wait()
	defer r.fail(nil)
	for i, lane := range plan {
		if r.lanes[Namespace(i)], err = newLane(r.ctx, r, Namespace(i), lane); err != nil {
			return err
		}
	}
	if err := r.limitFleet(r.ctx); err != nil {
		return err
	}
	if slices.ContainsFunc(plan, func(l Lane) bool { return l.suffers(SkewClock) }) {
		if r.programs, err = r.buildSkewable(r.ctx); err != nil {
			return err
		}
	}
	options := sandbox.LockkeeperOptions{Replicas: replicas, Programs: r.programs, Args: []string{"--v=2", "--allowed-actions=http"}}
	if r.lockkeeper, err = r.StartLockkeeper(r.ctx, options); err != nil {
		return err
	}
	if err := r.divert(r.ctx); err != nil {
		return err
	}
	// As a kubelet would, start again whatever was killed or has given up. The next round makes up for a failed start.
	for _, m := range append([]*sandbox.Manager{r.ClusterAPI}, r.lockkeeper.Replicas...) {
		supervising.Go(func() {
			wait.UntilWithContext(r.ctx, func(ctx context.Context) {
				if !m.Process().Running() {
					_ = m.Start(ctx)
				}
			}, 500*time.Millisecond)
		})
	}
	for _, lane := range r.lanes {
		playing.Go(func() { lane.play(r.ctx) })
	}
	playing.Wait()
	return errors.Join(context.Cause(r.ctx), r.searchManagers(r.ctx))
}

// divert has Cluster API call the tap.
func (r *rig) divert(ctx context.Context) error {
	url, err := r.startTap()
	if err != nil {
		return err
	}
	config := &runtimev1.ExtensionConfig{ObjectMeta: metav1.ObjectMeta{Name: r.lockkeeper.Name}}
	if err := sandbox.Edit(ctx, r.Client, config, func() { config.Spec.ClientConfig.URL = url }); err != nil {
		return err
	}
	return sandbox.Wait(ctx, "Cluster API to discover the tap", func(ctx context.Context) error {
		if err := r.Client.Get(ctx, client.ObjectKeyFromObject(config), config); err != nil {
			return err
		}
		if !slices.ContainsFunc(config.Status.Conditions, func(c metav1.Condition) bool {
			return c.Type == runtimev1.ExtensionConfigDiscoveredCondition && c.Status == metav1.ConditionTrue && c.ObservedGeneration == config.Generation
		}) {
			return fmt.Errorf("its conditions are %v", config.Status.Conditions)
		}
		return nil
	})
}

// lifeOf returns nil unless the call is for an upgrade of a lane's present Cluster.
func (r *rig) lifeOf(c call) *life {
	if lane := r.lanes[c.Cluster.Namespace]; lane != nil && slices.Contains(v1alpha1.UpgradeHooks(), c.Hook) {
		if life := lane.life.Load(); life != nil && life.uid == c.Cluster.UID {
			return life
		}
	}
	return nil
}
