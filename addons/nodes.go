package addons

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/readiness"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/internal/mirror"
	"github.com/lockkeeper-capi/lockkeeper/internal/paged"
	"github.com/lockkeeper-capi/lockkeeper/internal/parallel"
)

const (
	// heartbeat is how often a kubelet renews its Lease.
	heartbeat = 10 * time.Second
	// aftermath is how long after a revision has been replaced a Node that it broke may still be found out.
	aftermath = time.Minute
)

// readNodes returns the cluster's Nodes by name.
func (c *Cluster) readNodes(ctx context.Context) ([]readiness.Node, error) {
	machines := map[string]*clusterv1.Machine{}
	for i := range c.Machines {
		machines[c.Machines[i].Status.NodeRef.Name] = &c.Machines[i]
	}
	live, err := mirror.Nodes(ctx, c.Workload.Client, c.Workload.Lists)
	nodes := make([]readiness.Node, len(live))
	for i, node := range live {
		nodes[i] = readiness.NewNode(node, machines[node.Name], time.Now())
	}
	if err == nil {
		err = c.dateSilence(ctx, nodes)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the Nodes: %w", err)
	}
	return nodes, nil
}

// dateSilence moves a silent Node's sickness back to the first heartbeat that it missed. Its condition changes
// most of a minute later, which could be after a change that had nothing to do with it.
func (c *Cluster) dateSilence(ctx context.Context, nodes []readiness.Node) error {
	var silent []*readiness.Node
	for i := range nodes {
		if nodes[i].Silent() {
			silent = append(silent, &nodes[i])
		}
	}
	readLease := func(ctx context.Context, node *readiness.Node) (*coordinationv1.Lease, error) {
		lease := &coordinationv1.Lease{}
		return lease, c.Workload.Client.Get(ctx, client.ObjectKey{Namespace: corev1.NamespaceNodeLease, Name: node.Name}, lease)
	}
	return parallel.Read(ctx, silent, readsAtOnce, readLease, func(node *readiness.Node, lease *coordinationv1.Lease, err error) error {
		if renewed := lease.Spec.RenewTime; renewed != nil && renewed.Add(heartbeat).Before(node.SickSince) {
			node.SickSince = renewed.Add(heartbeat)
		}
		return client.IgnoreNotFound(err)
	})
}

// trials returns when the release ran revisions that have not proved sound. They come from Helm's storage,
// so neither a retry, a restart nor the loss of the ClusterGate makes a Node's sickness look older than its cause.
func trials(history release.History) readiness.Trials {
	var periods readiness.Trials
	var previous release.Revision
	for i, revision := range history {
		// A rollback inherits its proof, and has yet to heal what the failed revision broke.
		rolledBack := revision.Mark != nil && revision.Mark.Rollback
		if rolledBack || !revision.Verified() {
			period := readiness.Period{From: revision.CreatedAt}
			// Nothing is known of the revisions that Helm has pruned.
			if revision.Number != previous.Number+1 {
				period.From = previous.CreatedAt
			}
			if i+1 < len(history) {
				period.Until = history[i+1].CreatedAt.Add(aftermath)
			}
			periods = append(periods, period)
		}
		previous = revision
	}
	return periods
}

// trialsOf dates a change that no Helm revision records by the last write to the workload's spec.
func (a *addonSync) trialsOf(workload metav1.Object) readiness.Trials {
	periods := trials(a.memory.history)
	if !isObserved(a.addon) || len(periods) != 1 {
		return periods
	}
	if periods[0].From.IsZero() {
		for _, entry := range workload.GetManagedFields() {
			if entry.Subresource == "" && entry.Time != nil && entry.Time.After(periods[0].From) && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:spec"`)) {
				periods[0].From = entry.Time.Time
			}
		}
	}
	if since := a.order.SuspectedSince; since != nil && since.Time.Before(periods[0].From) {
		periods[0].From = since.Time
	}
	return periods
}

// noteSuspicion keeps the start of an observed addon's trial, which a later change would otherwise move past the sickness.
func (a *addonSync) noteSuspicion(workload metav1.Object) {
	status := &a.result.Status
	if periods := a.trialsOf(workload); isObserved(a.addon) && len(periods) == 1 && !periods[0].From.IsZero() {
		if from := metav1.NewTime(periods[0].From).Rfc3339Copy(); status.SuspectedSince == nil || from.Before(status.SuspectedSince) {
			status.SuspectedSince = &from
		}
	}
}

// judgeDaemonSet corrects the verdict of a DaemonSet's status where Nodes are sick, and acts on the policy's consent.
func (a *addonSync) judgeDaemonSet(ctx context.Context, live *unstructured.Unstructured, byStatus readiness.Verdict, seen release.Outcome) (readiness.Verdict, error) {
	set := &appsv1.DaemonSet{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, set); err != nil {
		return byStatus, fmt.Errorf("decoding DaemonSet %s: %w", live.GetName(), err)
	}
	if set.DeletionTimestamp != nil || set.Status.ObservedGeneration < set.Generation {
		return byStatus, nil
	}
	verdict, verified := byStatus, a.memory.history.Latest().Verified()
	if settled := verified && byStatus.State == readiness.Ready && set.Status.NumberMisscheduled == 0; !settled {
		nodes, err := a.nodes()
		if err != nil {
			return byStatus, err
		}
		if slices.ContainsFunc(nodes, readiness.Node.Sick) {
			rollout := readiness.Rollout{
				DaemonSet: set, Nodes: nodes, Trials: a.trialsOf(set), Verified: verified, MayClear: a.cluster.DeleteStuckPods && !isObserved(a.addon), Now: a.now,
			}
			if verdict, err = a.judgeRollout(ctx, rollout); err != nil {
				return byStatus, err
			}
		}
	}
	switch {
	case verdict.State != readiness.Ready:
	case byStatus.State != readiness.Ready && !verdict.Excused:
		verdict = byStatus
	case seen == release.SickenedNodes && set.Status.NumberAvailable == 0:
		// Remediation removes the sick Nodes, and a DaemonSet without Nodes reads as ready.
		verdict = readiness.Verdict{State: readiness.InProgress, Message: "the Nodes that fell sick under it have gone, and it runs on no other"}
	}
	return verdict, a.clear(ctx, set, verdict)
}

func (a *addonSync) judgeRollout(ctx context.Context, rollout readiness.Rollout) (verdict readiness.Verdict, err error) {
	set := rollout.DaemonSet
	if rollout.Hash, err = a.currentHash(ctx, set); err != nil {
		return verdict, fmt.Errorf("reading the revisions of DaemonSet %s: %w", set.Name, err)
	}
	if rollout.Pods, err = a.podsByNode(ctx, set, set.Spec.Selector); err != nil {
		return verdict, err
	}
	return rollout.Judge(), nil
}

// judgeStatefulSet names the dead Nodes that keep a StatefulSet from being ready.
func (a *addonSync) judgeStatefulSet(ctx context.Context, live *unstructured.Unstructured, byStatus readiness.Verdict) (readiness.Verdict, error) {
	nodes, err := a.nodes()
	if err != nil || !slices.ContainsFunc(nodes, readiness.Node.Silent) {
		return byStatus, err
	}
	set := &appsv1.StatefulSet{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, set); err != nil {
		return byStatus, fmt.Errorf("decoding StatefulSet %s: %w", live.GetName(), err)
	}
	pods, err := a.podsByNode(ctx, set, set.Spec.Selector)
	return readiness.StatefulSetBlockers(byStatus, pods, nodes, a.trialsOf(set)), err
}

// currentHash returns the label by which the DaemonSet controller knows a Pod that is up to date.
func (a *addonSync) currentHash(ctx context.Context, set *appsv1.DaemonSet) (string, error) {
	selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector)
	if err != nil {
		return "", err
	}
	var hash string
	var highest int64
	err = paged.Each(ctx, a.cluster.Workload.Client, &appsv1.ControllerRevisionList{}, func(page *appsv1.ControllerRevisionList) error {
		for i := range page.Items {
			if revision := &page.Items[i]; metav1.IsControlledBy(revision, set) && revision.Revision >= highest {
				hash, highest = revision.Labels[appsv1.DefaultDaemonSetUniqueLabelKey], revision.Revision
			}
		}
		return nil
	}, client.InNamespace(set.Namespace), client.MatchingLabelsSelector{Selector: selector})
	return hash, err
}
