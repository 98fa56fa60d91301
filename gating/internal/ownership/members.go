package ownership

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/announcer"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/provider"
)

const (
	advertisedEndpoint = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint"
	// reportMaxAge is twice node-problem-detector's heartbeat period, which also leaves room for a wrong clock.
	reportMaxAge     = 10 * time.Minute
	maxDirectPerNode = 3
)

// readMachines makes a member of each control plane Machine, from the management cluster alone.
func (o *observation) readMachines(ctx context.Context) *Unread {
	for i := range o.Machines {
		machine := &o.Machines[i]
		if !util.IsControlPlaneMachine(machine) {
			continue
		}
		m := Member{
			Machine: client.ObjectKeyFromObject(machine), Node: machine.Status.NodeRef.Name,
			Version: machine.Spec.Version, Deleting: !machine.DeletionTimestamp.IsZero(), Starting: starting(machine, nil, time.Now()),
		}
		config, unread := o.readBootstrap(ctx, machine)
		if unread != nil {
			return unread
		}
		port := int(o.Cluster.Spec.ControlPlaneEndpoint.Port)
		if config != nil {
			m.Keepalived, m.lacksSuperAdmin = announcer.ParseKeepalived(config.Bootstrap, o.VIP), config.lacksSuperAdmin
			m.unjudged, m.Nodeless = announcer.Unjudged(config.Bootstrap, o.VIP), config.nodeless && m.Node == ""
			port = config.APIServerPort
		}
		for _, address := range machine.Status.Addresses {
			switch address.Type {
			case clusterv1.MachineInternalIP, clusterv1.MachineExternalIP:
				o.addAddress(&m, address.Address, strconv.Itoa(port))
				if o.VIP.Is(address.Address) {
					m.unjudged = cmp.Or(m.unjudged, "it has the address, and no announcer is found that would move it")
				}
			default:
				m.Hostnames = append(m.Hostnames, address.Address)
			}
		}
		o.Members = append(o.Members, m)
	}
	o.sortMembers()
	return nil
}

// addAddress leaves out the virtual IP, which providers and kubelets report as the holder's own.
func (o *observation) addAddress(m *Member, host, port string) {
	ip, err := netip.ParseAddr(host)
	address := net.JoinHostPort(host, port)
	dialable := ip.IsGlobalUnicast() || ip.IsLoopback()
	if err == nil && dialable && !o.VIP.Is(host) && len(m.apiAddresses) < maxDirectPerNode && !slices.Contains(m.apiAddresses, address) {
		m.apiAddresses = append(m.apiAddresses, address)
	}
}

func (o *observation) sortMembers() {
	slices.SortFunc(o.Members, func(a, b Member) int { return cmp.Compare(a.Name(), b.Name()) })
}

// readNodes adds what the workload cluster knows of each member, and the control plane Nodes that have no Machine.
func (o *observation) readNodes(ctx context.Context, connection *Connection) *Unread {
	list, err := connection.Core.Nodes().List(ctx, metav1.ListOptions{LabelSelector: provider.ControlPlaneRole, ResourceVersion: "0"})
	if err != nil {
		return &Unread{"Nodes", err}
	}
	nodes := map[string]*corev1.Node{}
	for i, node := range list.Items {
		nodes[node.Name] = &list.Items[i]
		if o.Member(node.Name) == nil {
			o.Members = append(o.Members, Member{Node: node.Name, Version: node.Status.NodeInfo.KubeletVersion, Deleting: !node.DeletionTimestamp.IsZero()})
		}
	}
	o.sortMembers()
	for i := range o.Members {
		m := &o.Members[i]
		if m.Node == "" {
			continue
		}
		node := nodes[m.Node]
		if node == nil {
			node, err = connection.Core.Nodes().Get(ctx, m.Node, metav1.GetOptions{})
			if m.NodeGone = apierrors.IsNotFound(err); m.NodeGone {
				continue
			} else if err != nil {
				return &Unread{check.Ref("Node", "", m.Node), err}
			}
		}
		m.NodeReady, m.KeepalivedReport = nodeReady(node), keepalivedReport(node, time.Now())
		m.Hostnames = append(m.Hostnames, hostnames(node)...)
		if j := slices.IndexFunc(o.Machines, func(machine clusterv1.Machine) bool { return machine.Name == m.Machine.Name }); j >= 0 {
			m.Starting = starting(&o.Machines[j], node, time.Now())
		}
		// The API server's cache has an index for this, where it would otherwise read every Pod from etcd.
		pods, err := connection.Core.Pods("").List(ctx, metav1.ListOptions{
			FieldSelector: fields.OneTermEqualSelector("spec.nodeName", m.Node).String(), ResourceVersion: "0",
		})
		if err != nil {
			return &Unread{"Pods of Node " + m.Node, err}
		}
		for j := range pods.Items {
			o.notePod(m, &pods.Items[j])
		}
	}
	return nil
}

func (o *observation) notePod(m *Member, pod *corev1.Pod) {
	if !pod.Spec.HostNetwork {
		return
	}
	ready := pod.DeletionTimestamp.IsZero() && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	if pod.Namespace == metav1.NamespaceSystem && pod.Name == "kube-apiserver-"+m.Node {
		m.APIServerPod = Unhealthy
		if ready {
			m.APIServerPod = Healthy
		}
		if host, port, err := net.SplitHostPort(pod.Annotations[advertisedEndpoint]); err == nil && !o.VIP.Is(host) {
			m.apiPort, m.apiAddresses = port, nil
			o.addAddress(m, host, port)
		}
	}
	kubeVIP := announcer.ParseKubeVIP(pod)
	if kubeVIP == nil || !m.prefers(kubeVIP, o.VIP) {
		return
	}
	m.KubeVIP, m.KubeVIPReady, m.kubeVIPRestarts = kubeVIP, ready, 0
	for _, status := range pod.Status.ContainerStatuses {
		m.kubeVIPRestarts += status.RestartCount
	}
}

// prefers chooses among a node's kube-vip Pods: one that announces the address, and of those one that is Ready.
func (m *Member) prefers(other *announcer.KubeVIP, vip announcer.Address) bool {
	if m.KubeVIP == nil || !m.KubeVIP.Announces(vip) {
		return true
	}
	return !m.KubeVIPReady && other.Announces(vip)
}

func nodeCondition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

func nodeReady(node *corev1.Node) bool {
	return nodeCondition(node, corev1.NodeReady).Status == corev1.ConditionTrue
}

// keepalivedReport lets True expire, as its reporter may have died. False stands until the condition changes.
func keepalivedReport(node *corev1.Node, now time.Time) Health {
	condition := nodeCondition(node, v1alpha1.KeepalivedHealthyCondition)
	switch {
	case condition.Status == corev1.ConditionFalse:
		return Unhealthy
	case condition.Status == corev1.ConditionTrue && now.Sub(condition.LastHeartbeatTime.Time).Abs() < reportMaxAge:
		return Healthy
	}
	return Unknown
}

func hostnames(node *corev1.Node) []string {
	var names []string
	for _, address := range node.Status.Addresses {
		if address.Type != corev1.NodeInternalIP && address.Type != corev1.NodeExternalIP {
			names = append(names, address.Address)
		}
	}
	if name := node.Labels[corev1.LabelHostname]; name != "" {
		names = append(names, name)
	}
	return names
}

func matchNodes(holder string, nodes []corev1.Node) []Node {
	names, ready := make([]named, len(nodes)), map[string]bool{}
	for i := range nodes {
		names[i], ready[nodes[i].Name] = named{nodes[i].Name, hostnames(&nodes[i])}, nodeReady(&nodes[i])
	}
	var matches []Node
	for _, name := range matchName(holder, names) {
		matches = append(matches, Node{name, ready[name]})
	}
	return matches
}
