package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/kubelet"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/standin"
)

const (
	// The namespaces, each named after the shard that serves it.
	gated, rival, distantRival = "gated", "rival", "distant"

	rivalRetry = 10 * time.Second
	// leastHold lets the hold settle into its rhythm of retries.
	leastHold = 3 * time.Second
	// longHold is long enough for the retry to have grown to its most.
	longHold = 5 * time.Minute
	// A little over a second, so that the samples do not fall into step with each other.
	sampleInterval = 1370 * time.Millisecond
	// unreleasedImage keeps a Deployment unready until it is let run.
	unreleasedImage = "example.invalid/" + kubelet.ImageGated
)

// obstacle is something that holds an upgrade.
type obstacle struct {
	// key begins the names of its figures, and reason is part of its message.
	key, reason string
	// lasts is how long it holds at least, if that is not leastHold.
	lasts time.Duration
	// place is nil if it is in place already.
	place, clear func(context.Context, *clusterv1.Cluster) error
}

// resumption has the times from the end of an obstacle to the open verdict, if there is one, and to the next version.
type resumption struct{ verdict, version time.Duration }

// resume times the real Cluster API from the end of an obstacle to its write of the control plane's next version.
func (r *run) resume(ctx context.Context) (err error) {
	f, err := startRig(ctx, sandbox.Options{})
	if err != nil {
		return err
	}
	defer f.close(&err)
	n := r.Sizes.Samples
	r.logf("  making %d Clusters", 6*n+r.Sizes.Others+1)
	// One of the others takes the only slot, and keeps it.
	clusters, err := f.provision(ctx, gated, 3*n+r.Sizes.Others+1, func(i int) bool { return i >= 3*n })
	if err != nil {
		return err
	}
	rivals, err := f.provision(ctx, rival, 2*n, func(int) bool { return false })
	if err != nil {
		return err
	}
	distant, err := f.provision(ctx, distantRival, n, func(int) bool { return false })
	if err != nil {
		return err
	}
	m, err := startManager(ctx, f.Sandbox, gated)
	if err != nil {
		return err
	}
	var retries sync.Map
	if err := errors.Join(f.startRival(ctx, rival, 0, &retries), f.startRival(ctx, distantRival, time.Millisecond, &retries)); err != nil {
		return err
	}
	if err := f.addSlowAddons(ctx, clusters[n:2*n]); err != nil {
		return err
	}
	r.logf("  queueing %d of them", r.Sizes.Others)
	if err := f.queue(ctx, clusters[3*n:]); err != nil {
		return err
	}
	if err := f.awaitClusterAPI(ctx); err != nil {
		return err
	}

	defer r.profile(ctx, m, "resume")()
	report := func(available metav1.ConditionStatus) func(context.Context, *clusterv1.Cluster) error {
		return func(ctx context.Context, c *clusterv1.Cluster) error { return f.reportControlPlane(ctx, c, available) }
	}
	// Cluster API sees this one end too, and that costs it a further second: see docs/performance.md.
	unavailable := obstacle{
		key: "resume", reason: v1alpha1.ReasonControlPlaneSignalsDisagree, place: report(metav1.ConditionFalse), clear: report(metav1.ConditionTrue),
	}
	long := unavailable
	long.key, long.lasts = "resume_long", longHold
	// The rival knows at once. The control plane's status changes as it does for Lockkeeper, so that Cluster API behaves alike.
	rivalWith := func(key string, retry time.Duration) obstacle {
		return obstacle{
			key: key,
			place: func(ctx context.Context, c *clusterv1.Cluster) error {
				retries.Store(c.Name, retry)
				return unavailable.place(ctx, c)
			},
			clear: func(ctx context.Context, c *clusterv1.Cluster) error {
				err := unavailable.clear(ctx, c)
				retries.Delete(c.Name)
				return err
			},
		}
	}
	for _, timed := range []struct {
		obstacle
		clusters []*clusterv1.Cluster
	}{
		{unavailable, clusters[:n]}, {rivalWith("resume_floor", time.Second), rivals[:n]}, {rivalWith("resume_baseline", rivalRetry), rivals[n:]},
		{rivalWith("resume_floor_1ms", time.Second), distant},
		{obstacle{key: "resume_addon", reason: v1alpha1.ReasonNotReady, clear: f.startPods}, clusters[n : 2*n]}, {long, clusters[2*n : 3*n]},
	} {
		if err := r.timeObstacle(ctx, f, timed.obstacle, timed.clusters); err != nil {
			return err
		}
	}
	r.record("resume_floor_ratio", r.report.Figures["resume_median_s"]/r.report.Figures["resume_floor_median_s"])
	return nil
}

// awaitClusterAPI waits until it has stopped writing Clusters. While it works off the new ones, each request takes a second.
func (r *rig) awaitClusterAPI(ctx context.Context) error {
	var last []string
	return until(ctx, "Cluster API to come to rest", func(ctx context.Context) error {
		var clusters clusterv1.ClusterList
		if err := errors.Join(sleep(ctx, 5*time.Second), r.Client.List(ctx, &clusters)); err != nil {
			return err
		}
		before := last
		last = nil
		for _, cluster := range clusters.Items {
			last = append(last, cluster.ResourceVersion)
		}
		if !slices.Equal(before, last) {
			return errors.New("it still writes Clusters")
		}
		return nil
	})
}

func (r *run) timeObstacle(ctx context.Context, f *rig, o obstacle, clusters []*clusterv1.Cluster) error {
	r.logf("  timing %s", o.key)
	n := len(clusters)
	verdicts, versions := make([]time.Duration, n), make([]time.Duration, n)
	err := each(ctx, n, n, func(ctx context.Context, i int) error {
		if err := sleep(ctx, time.Duration(i)*sampleInterval); err != nil {
			return err
		}
		// The obstacles end at moments that are spread evenly over a retry, whether that is long or short.
		hold := max(leastHold, o.lasts) + rivalRetry*time.Duration(2*i+1)/time.Duration(2*n) + time.Second*time.Duration(i)/time.Duration(2*n)
		if err := f.holdFor(ctx, clusters[i], o, hold); err != nil {
			return err
		}
		took, err := f.timeResume(ctx, clusters[i], func() error { return o.clear(ctx, clusters[i]) })
		verdicts[i], versions[i] = took.verdict, took.version
		return err
	})
	if err != nil {
		return err
	}
	r.logf("  in order, they resumed after %v", versions)
	if o.reason != "" {
		r.record(o.key+"_verdict_median_s", quantile(verdicts, 0.5).Seconds())
	}
	r.record(o.key+"_median_s", quantile(versions, 0.5).Seconds())
	r.record(o.key+"_p95_s", quantile(versions, 0.95).Seconds())
	return nil
}

func (r *rig) holdFor(ctx context.Context, cluster *clusterv1.Cluster, o obstacle, hold time.Duration) error {
	if o.place != nil {
		if err := o.place(ctx, cluster); err != nil {
			return err
		}
	}
	handle := r.Cluster(cluster.Namespace, cluster.Name)
	if err := handle.Upgrade(ctx, r.to); err != nil {
		return err
	}
	if _, err := handle.WaitHeld(ctx, o.reason); err != nil {
		return err
	}
	return sleep(ctx, hold)
}

// addSlowAddons gives each Cluster an addon of its own name, whose next version is not ready until startPods.
func (r *rig) addSlowAddons(ctx context.Context, clusters []*clusterv1.Cluster) error {
	for _, cluster := range clusters {
		addon, err := sandbox.NewAddon(r.Charts, cluster.Name, v1alpha1.AddonVersion{Kubernetes: sandbox.Minor(r.from), Version: "1.0.0"},
			v1alpha1.AddonVersion{Kubernetes: sandbox.Minor(r.to), Version: "1.1.0", Values: sandbox.ImageValues(unreleasedImage)})
		if err != nil {
			return err
		}
		addon.Namespace, addon.Spec.Stage = cluster.Namespace, v1alpha1.BeforeControlPlaneUpgrade
		addon.Spec.ClusterSelector.MatchLabels = map[string]v1alpha1.LabelValue{clusterv1.ClusterNameLabel: v1alpha1.LabelValue(cluster.Name)}
		if err := r.Client.Create(ctx, addon); err != nil {
			return err
		}
	}
	return r.awaitAddons(ctx, clusters, 1)
}

func (r *rig) startPods(ctx context.Context, cluster *clusterv1.Cluster) error {
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: cluster.Name}}
	return r.workloadClient.Patch(ctx, deployment, mergePatch(`{"metadata":{"annotations":{%q:%q}}}`, kubelet.ReleaseAnnotation, unreleasedImage))
}

// timeResume measures from the end of cause.
func (r *rig) timeResume(ctx context.Context, cluster *clusterv1.Cluster, cause func() error) (took resumption, _ error) {
	ctx, cancel := context.WithTimeout(ctx, sandbox.Timeout)
	defer cancel()
	hasNext := func(object *unstructured.Unstructured) bool {
		version, _, _ := unstructured.NestedString(object.Object, "spec", "version")
		return version == r.to
	}
	controlPlane := standin.ControlPlane.New(cluster.Namespace, cluster.Spec.ControlPlaneRef.Name)
	if err := r.Client.Get(ctx, client.ObjectKeyFromObject(controlPlane), controlPlane); err != nil {
		return took, err
	}
	if hasNext(controlPlane) {
		return took, fmt.Errorf("the control plane of Cluster %s was not held", cluster.Name)
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(controlPlane.GroupVersionKind().GroupVersion().WithKind(controlPlane.GetKind() + "List"))
	here := client.InNamespace(cluster.Namespace)
	controlPlanes, err := r.Client.Watch(ctx, list, here, client.MatchingFields{"metadata.name": controlPlane.GetName()})
	if err != nil {
		return took, err
	}
	defer controlPlanes.Stop()
	gates, err := r.Client.Watch(ctx, &v1alpha1.ClusterGateList{}, here, client.MatchingFields{"metadata.name": cluster.Name})
	if err != nil {
		return took, err
	}
	defer gates.Stop()
	if err := cause(); err != nil {
		return took, err
	}
	for began, watching := time.Now(), true; watching; {
		var change watch.Event
		select {
		case change, watching = <-gates.ResultChan():
		case change, watching = <-controlPlanes.ResultChan():
		}
		switch object := change.Object.(type) {
		case *v1alpha1.ClusterGate:
			if verdict := object.Status.Verdict; took.verdict == 0 && verdict != nil && verdict.Open {
				took.verdict = time.Since(began)
			}
		case *unstructured.Unstructured:
			if hasNext(object) {
				took.version = time.Since(began)
				return took, nil
			}
		}
	}
	return took, fmt.Errorf("the control plane of Cluster %s did not get version %s", cluster.Name, r.to)
}
