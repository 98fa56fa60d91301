package chaos

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/kubelet"
)

// life is one Cluster, from its creation until it is to be deleted.
type life struct {
	lane     *lane
	cluster  *sandbox.Cluster
	uid      types.UID
	workload kubernetes.Interface
	observer *observer
	// version is the one that it last settled on, and target the minor version that it is on its way to.
	version string
	target  atomic.Uint64

	ctx    context.Context
	cancel context.CancelCauseFunc
	// faults counts those that are under way, and podsDelayed those of them that keep Pods from starting.
	faults, podsDelayed atomic.Int64
	// These keep one fault from ending another of its sort.
	cutting, rotating, announcing, killing, permitting sync.Mutex

	// needsPerson is set while there is a halt, or a policy that demands an approval.
	needsPerson atomic.Bool
	desk        desk
	// account is the ServiceAccount in the kubeconfig, once that has been rotated.
	account string
}

func newLife(ctx context.Context, l *lane, version string) (*life, error) {
	options := sandbox.ClusterOptions{Namespace: l.namespace, Name: clusterName, Version: version, VIP: l.VIP, Kamaji: l.Kamaji}
	if l.HA {
		options.ControlPlaneReplicas = 3
	}
	if l.Workers {
		options.Workers = 1
	}
	created := &life{lane: l, version: version}
	// A creation whose answer is lost could not be repeated, so restarts wait for it.
	l.rig.restarting.RLock()
	defer l.rig.restarting.RUnlock()
	err := sandbox.Wait(ctx, "the Cluster's creation", func(ctx context.Context) (err error) {
		created.cluster, err = l.rig.CreateCluster(ctx, options)
		return err
	})
	if err != nil {
		return nil, err
	}
	object, err := created.cluster.Get(ctx)
	if err != nil {
		return nil, err
	}
	config := created.cluster.Workload.LocalConfig()
	config.Timeout, config.WarningHandler = 30*time.Second, rest.NoWarnings{}
	l.rig.keepSecret(string(config.KeyData))
	if created.workload, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	created.uid, created.observer = object.UID, newObserver(l.rig.journal, l.namespace, created.workload, minorOf(version))
	created.target.Store(minorOf(version))
	created.ctx, created.cancel = context.WithCancelCause(ctx)
	go wait.UntilWithContext(created.ctx, created.startPods, 500*time.Millisecond)
	return created, nil
}

// end returns once every fault that concerns this Cluster has been undone.
func (l *life) end() {
	if l == nil {
		return
	}
	l.cancel(nil)
	l.lane.rig.slot.free(l.lane.namespace)
	for l.faults.Load() > 0 {
		time.Sleep(sandbox.PollInterval)
	}
}

func (l *life) upgrade(to string) error {
	l.target.Store(minorOf(to))
	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error { return l.cluster.Upgrade(ctx, to) },
		func(ctx context.Context) error { return l.cluster.WaitUpgraded(ctx, to) },
	} {
		if err := l.lane.await(l.ctx, step); err != nil {
			return err
		}
	}
	l.observer.arrived(minorOf(l.version), minorOf(to))
	l.version = to
	err := l.lane.await(l.ctx, l.settled)
	if err != nil && l.ctx.Err() == nil {
		l.lane.rig.violated(AddonsUnharmed, l.lane.namespace, err.Error())
	}
	return err
}

// settled returns nil if the faults are over and every addon is at rest on what was last asked of it.
func (l *life) settled(ctx context.Context) error {
	if l.faults.Load() > 0 {
		return errors.New("a fault is still under way")
	}
	seen, ok := l.observer.look(ctx)
	if !ok {
		return errors.New("the workload cluster cannot be read")
	}
	for _, a := range addons {
		version, edition := l.lane.catalog.wanted(a.name, l.target.Load())
		if err := judgeSettled(a.name, seen.releases[a.name], version, edition); err != nil {
			// Each look decodes every revision, so they are spaced out.
			pause(ctx, 500*time.Millisecond)
			return err
		}
	}
	return nil
}

// startPods lets each Deployment become ready with the image that it has now. The next round makes up for an error.
func (l *life) startPods(ctx context.Context) {
	deployments := l.workload.AppsV1().Deployments(metav1.NamespaceDefault)
	list, err := deployments.List(ctx, metav1.ListOptions{})
	if err != nil || l.podsDelayed.Load() > 0 {
		return
	}
	for _, d := range list.Items {
		if image := d.Spec.Template.Spec.Containers[0].Image; d.Annotations[kubelet.ReleaseAnnotation] != image {
			patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, kubelet.ReleaseAnnotation, image)
			_, _ = deployments.Patch(ctx, d.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
	}
}

func (l *life) asked(c call) {
	if c.Hook == v1alpha1.AfterClusterUpgrade {
		l.lane.rig.slot.free(l.lane.namespace)
	}
	l.observer.ask(l.ctx, stageOf(c), func() { l.strike(l.lane.disarm(c.Hook)) })
}

func (l *life) held(c call, message string) { l.observer.hold(stageOf(c), message) }

func (l *life) passed(c call, at time.Time) {
	p := pass{stage: stageOf(c), at: at, mayQueue: l.lane.Fleet || l.needsPerson.Load(), skewedUntil: *l.lane.rig.skewedUntil.Load()}
	_, consented := l.desk.consents.Load(p.minor)
	p.unconsented = l.lane.Action && c.Hook == actionStage && !consented
	if l.lane.Fleet && c.Hook == v1alpha1.BeforeControlPlaneUpgrade && l.ctx.Err() == nil {
		p.rivals = l.lane.rig.slot.take(l.lane.namespace)
	}
	l.observer.pass(l.ctx, p)
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
