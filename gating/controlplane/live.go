package controlplane

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/provider"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
	"github.com/lockkeeper-capi/lockkeeper/internal/mirror"
	"github.com/lockkeeper-capi/lockkeeper/internal/neterror"
	"github.com/lockkeeper-capi/lockkeeper/internal/parallel"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// live is what the workload cluster's API server says.
type live struct {
	// unready says how /readyz fails, and is empty if it passes.
	unready string
	// version is empty if it could not be read.
	version  string
	kubelets []kubelet
	// silent are the control plane Nodes whose kubelet has stopped reporting.
	silent []string
}

type kubelet struct{ node, version string }

func observeLive(ctx context.Context, subject *check.Subject) (*live, []check.Finding) {
	workload := subject.Workload
	if workload == nil {
		return nil, []check.Finding{check.Unreachable(subject.Cluster)}
	}
	l := &live{}
	var versionErr, nodesErr error
	parallel.Do(
		func() { l.unready = readReadyz(ctx, workload.REST) },
		func() { l.version, versionErr = kubeversion.Served(ctx, workload.REST) },
		func() { nodesErr = l.readNodes(ctx, workload) },
	)
	cluster := check.Ref("Cluster", subject.Cluster.Namespace, subject.Cluster.Name)
	switch {
	case l.unready != "":
		// That holds already, and explains any other failure.
	case versionErr != nil:
		return l, []check.Finding{check.Unobserved("the version of "+cluster, versionErr)}
	case nodesErr != nil:
		return l, []check.Finding{check.Unobserved("the Nodes of "+cluster, nodesErr)}
	}
	return l, nil
}

var failedCheck = regexp.MustCompile(`(?m)^\[-\](\S+) failed`)

func readReadyz(ctx context.Context, api rest.Interface) string {
	var code int
	body, err := api.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).StatusCode(&code).Raw()
	if err == nil {
		return ""
	}
	var failed []string
	for _, match := range failedCheck.FindAllSubmatch(body, -1) {
		failed = append(failed, text.Line(string(match[1]), 64))
	}
	switch {
	case len(failed) > 0:
		return "fails " + text.List(failed)
	case code >= http.StatusBadRequest:
		return "answers with status " + strconv.Itoa(code)
	case neterror.Late(err):
		return "does not answer in time"
	default:
		return "does not answer"
	}
}

func (l *live) readNodes(ctx context.Context, workload *check.Workload) error {
	nodes, err := mirror.Nodes(ctx, workload.Client, workload.Lists)
	for _, node := range nodes {
		l.addNode(node)
	}
	slices.Sort(l.silent)
	return err
}

func (l *live) addNode(node *corev1.Node) {
	// A virtual kubelet reports a version of its own making.
	if node.Labels["type"] != "virtual-kubelet" {
		l.kubelets = append(l.kubelets, kubelet{node.Name, node.Status.NodeInfo.KubeletVersion})
	}
	// Ready is False for want of a CNI too, and holding for that could keep the CNI from being applied.
	unknown := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
	}
	if _, ofControlPlane := node.Labels[provider.ControlPlaneRole]; ofControlPlane && slices.ContainsFunc(node.Status.Conditions, unknown) {
		l.silent = append(l.silent, node.Name)
	}
}
