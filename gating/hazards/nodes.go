package hazards

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/internal/mirror"
	"github.com/lockkeeper-capi/lockkeeper/internal/parallel"
)

const (
	cgroupMetric = "kubelet_cgroup_version"
	// samplesAtOnce bounds the kubelets that are asked together, and maxMetricsBytes what is read of each.
	samplesAtOnce   = 16
	maxMetricsBytes = 32 << 20
)

// sample is one Node that stands for all that have its group and its system.
type sample struct {
	node *corev1.Node
	// group and machine are nil if the Node has no Machine of a group.
	group   *group
	machine *clusterv1.Machine

	cgroupVersion int32
	err           error
}

func (r *run) checkNodes(ctx context.Context, groups []group) (findings []check.Finding) {
	ahead := slices.DeleteFunc(slices.Clone(r.hazards), func(h v1alpha1.Hazard) bool {
		return h.Node == nil || !crosses(oldestOf(groups), r.Request.TargetVersion, h.Since)
	})
	if len(ahead) == 0 {
		return nil
	}
	nodes, err := mirror.Nodes(ctx, r.Workload.Client, r.Workload.Lists)
	if err != nil {
		return r.unread(nodesUnread, "the Nodes of "+r.clusterRef(), err)
	}
	samples := sampleNodes(nodes, r.Machines, groups)
	if slices.ContainsFunc(ahead, func(h v1alpha1.Hazard) bool { return h.Node.CgroupVersion != 0 }) {
		for batch := range slices.Chunk(samples, samplesAtOnce) {
			parallel.Map(batch, func(s *sample) bool {
				s.cgroupVersion, s.err = r.readCgroupVersion(ctx, s.node.Name)
				return true
			})
		}
	}
	for _, s := range samples {
		object := check.Ref("Node", "", s.node.Name)
		if s.err != nil {
			findings = append(findings, r.unread(nodesUnread, "the kubelet's metrics of "+object, s.err)...)
		}
		for _, h := range ahead {
			trait := s.trait(h.Node)
			if trait == "" || !crosses(s.node.Status.NodeInfo.KubeletVersion, r.Request.TargetVersion, h.Since) {
				continue
			}
			f := r.raise(h.Name, v1alpha1.ReasonNodeUnsupported, object, fmt.Sprintf("it has %s, on which the kubelet does not run from %s on", trait, h.Since))
			if !s.keepsImage(ctx) {
				f = warning(f)
				f.Message += ". Its successor may get another image"
			}
			findings = append(findings, f)
		}
	}
	return findings
}

// sampleNodes prefers Nodes that are ready, as only those have a kubelet to ask.
func sampleNodes(nodes []*corev1.Node, machines []clusterv1.Machine, groups []group) (samples []*sample) {
	type likeness struct {
		group                        *group
		os, kernel, runtime, kubelet string
	}
	byNode, seen := map[string]*clusterv1.Machine{}, map[likeness]bool{}
	for i := range machines {
		byNode[machines[i].Status.NodeRef.Name] = &machines[i]
	}
	for _, node := range nodes {
		s, info := &sample{node: node, machine: byNode[node.Name]}, node.Status.NodeInfo
		if s.machine != nil {
			s.group = find(groups, func(g group) bool {
				value, labelled := s.machine.Labels[g.label]
				return labelled && (g.value == "" || g.value == value)
			})
		}
		ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		if key := (likeness{s.group, info.OSImage, info.KernelVersion, info.ContainerRuntimeVersion, info.KubeletVersion}); ready && !seen[key] {
			seen[key], samples = true, append(samples, s)
		}
	}
	return samples
}

// trait words what the hazard finds on the Node. It is empty if that is nothing.
func (s *sample) trait(h *v1alpha1.NodeHazard) string {
	switch runtime := s.node.Status.NodeInfo.ContainerRuntimeVersion; {
	case h.CgroupVersion != 0 && h.CgroupVersion == s.cgroupVersion:
		return fmt.Sprint("cgroup v", s.cgroupVersion)
	case h.ContainerRuntime != "" && strings.HasPrefix(runtime, h.ContainerRuntime):
		return runtime
	default:
		return ""
	}
}

// keepsImage reports whether the Node's successor is known to be made from the same infrastructure template.
func (s *sample) keepsImage(ctx context.Context) bool {
	g := s.group
	if g == nil || g.holder == nil || !g.machines.IsDefined() {
		return g != nil && g.holder == nil
	}
	desired, err := g.source.render(ctx, g.machines, g.holder(g.steps[len(g.steps)-1]), "")
	if err != nil || !desired.Exact {
		return false
	}
	// The provider adds fields to what the template gave.
	live, err := g.source.get(ctx, s.machine.Spec.InfrastructureRef)
	return err == nil && equality.Semantic.DeepDerivative(desired.Fields, specOf(live))
}

// readCgroupVersion returns 0 for a kubelet that does not say, as one on Windows or before 1.31 does not.
func (r *run) readCgroupVersion(ctx context.Context, node string) (int32, error) {
	body, err := r.Workload.REST.Get().AbsPath("/api/v1/nodes", node, "proxy/metrics").SetHeader("Accept", "text/plain").MaxRetries(0).Stream(ctx)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	lines := bufio.NewScanner(io.LimitReader(body, maxMetricsBytes))
	for lines.Scan() {
		if value, found := strings.CutPrefix(lines.Text(), cgroupMetric+" "); found {
			version, err := strconv.ParseInt(value, 10, 32)
			return int32(version), err
		}
	}
	return 0, lines.Err()
}
