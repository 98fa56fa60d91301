package ownership

import (
	"cmp"
	"context"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
)

// +kubebuilder:rbac:groups="",resources=services;nodes,verbs=get;list
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;list
// +kubebuilder:rbac:groups=metallb.io,resources=servicel2statuses;servicebgpstatuses,verbs=list

// readService looks in the management cluster for a hosted control plane's Service, and for who announces it.
func (o *observation) readService(ctx context.Context) *Unread {
	service, unread := o.findService(ctx)
	if unread != nil {
		return unread
	}
	if service == nil {
		o.Type = cmp.Or(o.Stated, v1alpha1.EndpointLoadBalancer)
		return nil
	}
	o.Type, o.Balanced, o.Service = v1alpha1.EndpointService, true, check.Ref("Service", service.Namespace, service.Name)
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer && len(service.Spec.ExternalIPs) == 0 {
		return nil
	}
	for _, read := range []func(context.Context, *corev1.Service) *Unread{o.readMetalLB, o.readServiceLease} {
		if unread := read(ctx, service); unread != nil {
			return unread
		}
		if o.Record != nil {
			return o.matchHost(ctx)
		}
	}
	return nil
}

// findService tries the control plane's name, which hosted providers give their Service, then the Cluster's label.
// The whole namespace is listed only if the policy says that there is a Service.
func (o *observation) findService(ctx context.Context) (*corev1.Service, *Unread) {
	stated, namespace := o.Stated == v1alpha1.EndpointService, o.Cluster.Namespace
	if !stated && o.HasMachines() {
		return nil, nil
	}
	if name := o.Cluster.Spec.ControlPlaneRef.Name; name != "" {
		service := &corev1.Service{}
		if err := o.Management.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, service); client.IgnoreNotFound(err) != nil {
			return nil, &Unread{check.Ref("Service", namespace, name), err}
		} else if err == nil && o.exposes(*service) {
			return service, nil
		}
	}
	options := []client.ListOption{client.InNamespace(namespace)}
	if !stated {
		options = append(options, client.MatchingLabels{clusterv1.ClusterNameLabel: o.Cluster.Name})
	}
	services := &corev1.ServiceList{}
	if err := o.Management.List(ctx, services, options...); err != nil {
		return nil, &Unread{"Services in " + namespace, err}
	}
	if i := slices.IndexFunc(services.Items, o.exposes); i >= 0 {
		return &services.Items[i], nil
	}
	return nil, nil
}

func (o *observation) exposes(service corev1.Service) bool {
	addresses := slices.Concat(service.Spec.ClusterIPs, service.Spec.ExternalIPs)
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		addresses = append(addresses, ingress.IP, ingress.Hostname)
	}
	return slices.ContainsFunc(addresses, o.VIP.Is) &&
		slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == o.Cluster.Spec.ControlPlaneEndpoint.Port })
}

func (o *observation) readMetalLB(ctx context.Context, service *corev1.Service) *Unread {
	for _, kind := range []string{"ServiceL2Status", "ServiceBGPStatus"} {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(schema.GroupVersionKind{Group: "metallb.io", Version: "v1beta1", Kind: kind + "List"})
		err := o.Management.List(ctx, list, client.MatchingLabels{"metallb.io/service-name": service.Name, "metallb.io/service-namespace": service.Namespace})
		if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return &Unread{kind + " of " + o.Service, err}
		}
		var nodes []string
		for _, item := range list.Items {
			if node, _, _ := unstructured.NestedString(item.Object, "status", "node"); node != "" {
				nodes = append(nodes, node)
			}
		}
		if len(nodes) > 0 {
			slices.Sort(nodes)
			o.Exclusive = kind == "ServiceL2Status"
			o.Record = &Record{Announcer: "MetalLB", Object: o.Service, Holders: slices.Compact(nodes)}
			return nil
		}
	}
	return nil
}

func (o *observation) readServiceLease(ctx context.Context, service *corev1.Service) (unread *Unread) {
	// An empty namespace is the announcer's own, wherever that is.
	sources := []leaseSource{
		{announcer: "Cilium", key: client.ObjectKey{Name: "cilium-l2announce-" + service.Namespace + "-" + service.Name}},
		{announcer: "kube-vip", key: client.ObjectKey{Namespace: service.Namespace, Name: "kubevip-" + service.Name}},
	}
	if name := service.Annotations["kube-vip.io/leaseName"]; name != "" {
		sources[1].key.Name = name
		if namespace, name, ok := strings.Cut(name, "/"); ok {
			sources[1].key = client.ObjectKey{Namespace: namespace, Name: name}
		}
	}
	if servedByKubeVIP(service) {
		sources = append(sources, leaseSource{announcer: "kube-vip", key: client.ObjectKey{Name: "plndr-svcs-lock"}})
	}
	for _, source := range sources {
		leases := &coordinationv1.LeaseList{}
		if err := o.Management.List(ctx, leases, client.InNamespace(source.key.Namespace), client.MatchingFields{"metadata.name": source.key.Name}); err != nil {
			return &Unread{check.Ref("Lease", source.key.Namespace, source.key.Name), err}
		}
		if len(leases.Items) == 0 {
			continue
		}
		// An announcer that has moved to another namespace leaves its Lease behind.
		key := client.ObjectKeyFromObject(new(slices.MaxFunc(leases.Items, func(a, b coordinationv1.Lease) int {
			return ptr.Deref(a.Spec.RenewTime, metav1.MicroTime{}).Compare(ptr.Deref(b.Spec.RenewTime, metav1.MicroTime{}).Time)
		})))
		source.key, source.get = key, func(ctx context.Context) (*coordinationv1.Lease, error) {
			lease := &coordinationv1.Lease{}
			return lease, o.Management.Get(ctx, key, lease)
		}
		o.Exclusive = true
		o.Record, unread = o.watchLease(ctx, source)
		return unread
	}
	return nil
}

// servedByKubeVIP keeps the Lease that all of kube-vip's Services share from being read for another announcer's.
func servedByKubeVIP(service *corev1.Service) bool {
	return service.Annotations["kube-vip.io/vipHost"] != "" || service.Annotations["kube-vip.io/loadbalancerIPs"] != "" ||
		service.Labels["implementation"] == "kube-vip" || strings.HasPrefix(ptr.Deref(service.Spec.LoadBalancerClass, ""), "kube-vip.io/")
}

// matchHost finds the management cluster's Node that the record names.
func (o *observation) matchHost(ctx context.Context) *Unread {
	if !o.Exclusive || len(o.Record.Holders) == 0 {
		return nil
	}
	holder, node, nodes := o.Record.Holders[0], &corev1.Node{}, &corev1.NodeList{}
	// The holder's name need not be a Node's, or even a valid one, so any failure leads to the list.
	if o.Management.Get(ctx, client.ObjectKey{Name: holder}, node) == nil {
		nodes.Items = []corev1.Node{*node}
	} else if err := o.Management.List(ctx, nodes); err != nil {
		return &Unread{"Nodes of the management cluster", err}
	}
	o.Record.Matches = matchNodes(holder, nodes.Items)
	return nil
}
