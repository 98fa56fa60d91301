package chaos

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/standin"
)

// strikeWait bounds how long a hook call is kept waiting for the faults that are to precede it. A broken gate does not
// wait for them, so there it is most of the call's timeout.
const strikeWait, brokenStrikeWait = 2 * time.Second, 8 * time.Second

// strike sets faults off, and returns when those without a delay are in place.
func (l *life) strike(faults []Fault) {
	deadline := time.Now().Add(strikeWait)
	if l.lane.BrokenGate {
		deadline = time.Now().Add(brokenStrikeWait)
	}
	for _, f := range faults {
		placed, cancel := context.WithDeadline(l.ctx, deadline)
		l.faults.Add(1)
		go func() {
			defer l.faults.Add(-1)
			defer cancel()
			l.suffer(f, cancel)
		}()
		if f.Delay == 0 {
			<-placed.Done()
		}
	}
}

// suffer plays one fault through. The Cluster's end cuts it short, but only the run's end leaves it half done.
func (l *life) suffer(f Fault, placed func()) {
	r, namespace := l.lane.rig, l.lane.namespace
	if pause(l.ctx, f.Delay); l.ctx.Err() != nil {
		// It is left for the next Cluster of this name.
		l.lane.arm(f)
		return
	}
	struck := sync.OnceFunc(func() {
		r.count(func(report *Report) { report.Faults++; report.FaultsByKind[f.Kind]++ })
		r.logf(namespace, "FAULT %s, %s after %s", f.Kind, f.Delay, f.Hook)
		placed()
	})
	l.lane.disturbed.touch()
	defer l.lane.disturbed.touch()
	switch err := l.inject(r.ctx, f, struck, func() { struck(); pause(l.ctx, f.Lasts) }); {
	case err == nil:
		struck()
	case r.ctx.Err() == nil:
		r.fail(fmt.Errorf("%s in %s: %w", f.Kind, namespace, err))
	}
}

// inject calls last for as long as a fault is to stay, or struck once one that takes time to recover from is in place.
func (l *life) inject(ctx context.Context, f Fault, struck, last func()) error {
	r, catalog := l.lane.rig, l.lane.catalog
	switch f.Kind {
	case KillLeader:
		return r.killLeader(ctx, func() { struck(); pause(ctx, f.Lasts/4) })
	case FreezeLeader:
		return r.freezeLeader(ctx, last)
	case KillWorkers:
		struck()
		r.killWorkers(ctx, f.Lasts/4)
		return nil
	case RestartClusterAPI:
		return r.restart(ctx, struck, r.ClusterAPI.Kill, r.awaitClusterAPI)
	case RestartAPIServer:
		return r.restart(ctx, struck, r.Management.Kill, func(ctx context.Context) error { return r.Management.Run(ctx, r.Management.Version()) })
	case RotateCertificate:
		return r.restart(ctx, func() {}, func() {}, func(context.Context) error { return r.reissue() })
	case ReplaceCA:
		return r.restart(ctx, func() {}, func() {}, func(ctx context.Context) error { return r.replaceCA(ctx, func() { struck(); pause(ctx, f.Lasts/4) }) })
	case SkewClock:
		return r.skewClock(ctx, f.Lasts.Milliseconds(), last)
	case CutWorkload:
		return l.cutOff(l.cluster.Workload.Endpoint.Cut, last)
	case HangWorkload:
		return l.cutOff(l.cluster.Workload.Endpoint.Hang, last)
	case StallCharts:
		catalog.repository.Stall()
		defer catalog.repository.Resume()
		last()
		return nil
	case RotateKubeconfig:
		return sandbox.Wait(ctx, "a new kubeconfig", l.rotateKubeconfig)
	case DeleteGate:
		gate := &v1alpha1.ClusterGate{ObjectMeta: metav1.ObjectMeta{Namespace: l.cluster.Namespace, Name: l.cluster.Name}}
		return sandbox.Wait(ctx, "a ClusterGate to delete", func(ctx context.Context) error { return r.Client.Delete(ctx, gate) })
	case EditAddon:
		return catalog.edit(ctx, f.Addon, func(e *edits) { e.edition++; e.patches[l.target.Load()]++ })
	case SpoilAddon:
		return catalog.editFor(ctx, f.Addon, func(e *edits) *int { return &e.spoilt }, last)
	case HostileAddon:
		return catalog.editFor(ctx, f.Addon, func(e *edits) *int { return &e.hostile }, last)
	case CutEtcd:
		return l.cutEtcd(ctx, last)
	case MigrateStore:
		return l.migrate(ctx, last)
	case StrandVIP:
		return l.giveVIP(ctx, "gone", func() { l.observer.expectHold("the VIP's holder had no Node", "", last) })
	case MoveVIP:
		return l.giveVIP(ctx, standin.ControlPlaneNodeName(clusterName, 1), last)
	case KillNode:
		return l.killNode(ctx, standin.ControlPlaneNodeName(clusterName, 2), last)
	case Halt:
		return l.halt(ctx, last)
	case RequireApproval:
		return l.requireApproval(ctx, f.Hook, last)
	case DeferAction:
		l.desk.deferred.Add(1)
		defer l.desk.deferred.Add(-1)
		last()
		return nil
	case DelayPods:
		l.podsDelayed.Add(1)
		defer l.podsDelayed.Add(-1)
		last()
		return nil
	case RecreateCluster:
		l.cancel(errRecreate)
		return nil
	default:
		return errors.New("there is no such fault")
	}
}

func (l *life) cutOff(cut, last func()) error {
	l.cutting.Lock()
	defer l.cutting.Unlock()
	cut()
	l.observer.expectHold("the cluster was cut off", "", last)
	return l.cluster.Workload.Endpoint.Restore()
}

// rotateKubeconfig puts a new ServiceAccount's token in the Cluster's Secret, and revokes the token before it.
func (l *life) rotateKubeconfig(ctx context.Context) error {
	l.rotating.Lock()
	defer l.rotating.Unlock()
	r, workload := l.lane.rig, l.cluster.Workload
	name := "admin-" + strings.ToLower(rand.Text())
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: name}},
	}
	token := &authenticationv1.TokenRequest{}
	if err := errors.Join(workload.Client.Create(ctx, account), workload.Client.Create(ctx, binding),
		workload.Client.SubResource("token").Create(ctx, account, token)); err != nil {
		return err
	}
	kubeconfig, err := clientcmd.LoadFromFile(workload.Kubeconfig)
	if err != nil {
		return err
	}
	for user := range kubeconfig.AuthInfos {
		kubeconfig.AuthInfos[user] = &clientcmdapi.AuthInfo{Token: r.keepSecret(token.Status.Token)}
	}
	data, err := clientcmd.Write(*kubeconfig)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: l.cluster.Namespace, Name: l.cluster.Name + "-kubeconfig"}}
	if err := sandbox.Edit(ctx, r.Client, secret, func() { secret.Data["value"] = data }); err != nil {
		return err
	}
	if l.account != "" {
		old := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: account.Namespace, Name: l.account}}
		err = client.IgnoreNotFound(workload.Client.Delete(ctx, old))
	}
	l.account = name
	return err
}
