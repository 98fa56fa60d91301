package vip_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	. "github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
)

const (
	loopback = "127.0.0.1"
	quickly  = 300 * time.Millisecond
)

func (l *lab) eventually(result CheckResult, reason, text string) {
	l.EventuallyWithOffset(1, l.run, 2*time.Minute, 100*time.Millisecond).Should(found(result, reason, text))
}

func found(result CheckResult, reason, text string) types.GomegaMatcher {
	return ConsistOf(And(HaveField("Result", result), HaveField("Reason", reason), HaveField("Message", ContainSubstring(text))))
}

// TestCheck runs the whole check against a real API server. The cases share it, and so run one at a time.
func TestCheck(t *testing.T) {
	backend := startAPIServer(t)
	for name, test := range map[string]func(*testing.T, *rest.Config){
		"spellings of the endpoint": testEndpoints,
		"nobody answers":            testNobodyAnswers,
		"the holder":                testHolder,
		"fresh evidence":            testFreshEvidence,
		"other providers":           testOtherProviders,
		"no single owner":           testNoSingleOwner,
		"a hosted control plane":    testService,
	} {
		t.Run(name, func(t *testing.T) { test(t, backend) })
	}
}

func testEndpoints(t *testing.T, backend *rest.Config) {
	for name, tc := range map[string]struct{ listen, host, announced string }{
		"IPv4":     {loopback, loopback, loopback},
		"IPv6":     {"::1", "::1", "0:0:0:0:0:0:0:1"},
		"DNS name": {loopback, "localhost", loopback},
		"URL":      {loopback, "https://localhost", "localhost"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, backend, tc.listen, tc.host)
			l.addKubeVIPMember("cp-a", tc.announced)
			l.renew("kube-system", "plndr-cp-lock", "cp-a", quickly)
			l.eventually(ResultPassed, ReasonVIPHeld, "Machine default/cp-a holds")
		})
	}
}

func testNobodyAnswers(t *testing.T, backend *rest.Config) {
	l := newLab(t, backend, loopback, loopback)
	l.subject.Workload = &check.Workload{Config: trusting(newAuthority(t))}
	l.eventually(ResultFailed, ReasonEndpointNotAnswering, "its certificate is not the cluster's")
	l.server.Close()
	l.eventually(ResultFailed, ReasonEndpointNotAnswering, "the connection is refused")
	l.subject.Workload = nil
	l.eventually(ResultUnknown, ReasonObservationFailed, `"demo-kubeconfig" not found`)
	l.subject.Cluster.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{}
	l.eventually(ResultPassed, ReasonNotApplicable, "")
}

func testHolder(t *testing.T, backend *rest.Config) {
	l := newLab(t, backend, loopback, loopback)
	l.addKubeVIPMember("cp-a", loopback)
	l.addKubeVIPMember("cp-b", loopback)
	l.addNode("worker", nil)
	l.eventually(ResultFailed, ReasonVIPLeaseUnheld, "")

	lease := l.renew("kube-system", "plndr-cp-lock", "CP-A.site.example", quickly)
	l.eventually(ResultPassed, ReasonVIPHeld, "cp-a")
	l.answeredBy("cp-b")
	l.eventually(ResultFailed, ReasonVIPTwoOwners, "names cp-a as the holder, but cp-b answers")
	lease.set("cp-b", false)
	l.eventually(ResultPassed, ReasonVIPHeld, "cp-b")

	lease.set("worker", false)
	l.eventually(ResultFailed, ReasonVIPHolderNotControlPlane, "")
	lease.set("retired", false)
	l.eventually(ResultFailed, ReasonVIPFlapping, "")
	l.check.(check.Forgetter).Forget(client.ObjectKeyFromObject(l.subject.Cluster))
	l.eventually(ResultFailed, ReasonVIPHolderGone, "retired")
}

func testFreshEvidence(t *testing.T, backend *rest.Config) {
	l := newLab(t, backend, loopback, loopback)
	l.addKubeVIPMember("cp-a", loopback)
	lease := l.renew("kube-system", "plndr-cp-lock", "cp-a", 2*time.Second)
	passes := found(ResultPassed, ReasonVIPHeld, "")
	// looks runs the check for a hook, and reports whether it made a connection.
	looks := func(hook Hook) bool {
		before := l.handshakes.Load()
		l.subject.Request.Hook = hook
		l.Expect(l.run()).To(passes)
		return l.handshakes.Load() > before
	}
	l.Eventually(func() []check.Finding {
		l.check.(check.Forgetter).Forget(client.ObjectKeyFromObject(l.subject.Cluster))
		return l.run()
	}, 2*time.Minute).Should(passes, "one run sees a renewal, with nothing remembered")
	l.Expect(looks(BeforeControlPlaneUpgrade)).To(BeFalse(), "the next hook shares the observation")

	lease.set("cp-a", true)
	l.subject.NotBefore, l.subject.Request.Hook = time.Now(), BeforeClusterUpgrade
	l.Expect(l.run()).To(found(ResultFailed, ReasonVIPLeaseNotRenewed, "cp-a"), "what was seen before an addon changed does not count")
	lease.set("cp-a", false)
	l.eventually(ResultPassed, ReasonVIPHeld, "")
}

func testNoSingleOwner(t *testing.T, backend *rest.Config) {
	l := newLab(t, backend, loopback, loopback)
	l.answeredBy("cp-a", "cp-b", "cp-c", "cp-a", "cp-b")
	l.eventually(ResultPassed, ReasonEndpointAnswering, "no single owner")

	bgp := []corev1.EnvVar{{Name: "bgp_enable", Value: "true"}, {Name: "control_plane_health_check_address", Value: "https://localhost:6443/livez"}}
	l.addKubeVIPMember("cp-a", loopback, bgp...)
	l.addKubeVIPMember("cp-b", loopback, bgp...)
	l.eventually(ResultPassed, ReasonEndpointAnswering, "no single owner")

	// The same answers are a fault where one node is meant to have the address.
	l.subject.Policy.Checks.VIP.EndpointType = EndpointKeepalived
	l.eventually(ResultFailed, ReasonVIPTwoOwners, "cp-a, cp-b take turns")
	l.subject.Policy.Checks.VIP.EndpointType = EndpointLoadBalancer
	l.eventually(ResultPassed, ReasonEndpointAnswering, "")
}

func testService(t *testing.T, backend *rest.Config) {
	hosted := func(t *testing.T, annotations map[string]string) *lab {
		l := newLab(t, backend, loopback, loopback)
		l.addNode("host-1", nil)
		service := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "tenant", Annotations: annotations},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: l.subject.Cluster.Spec.ControlPlaneEndpoint.Port}}},
		}
		l.create(service)
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: loopback}}
		l.Expect(l.client.Status().Update(t.Context(), service)).To(Succeed())
		return l
	}
	t.Run("Cilium", func(t *testing.T) {
		l := hosted(t, nil)
		l.renew("kube-system", "plndr-svcs-lock", "another announcer's", quickly)
		l.eventually(ResultPassed, ReasonEndpointAnswering, "")
		lease := l.renew("kube-public", "cilium-l2announce-default-tenant", "host-1", quickly)
		l.eventually(ResultPassed, ReasonVIPHeld, "Node host-1 announces Service default/tenant through Cilium")
		lease.set("host-1", true)
		l.eventually(ResultFailed, ReasonVIPLeaseNotRenewed, "host-1")
	})
	t.Run("kube-vip", func(t *testing.T) {
		l := hosted(t, map[string]string{"kube-vip.io/vipHost": "host-1"})
		l.create(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-public", Name: "plndr-svcs-lock"}})
		l.renew("kube-system", "plndr-svcs-lock", "HOST-1.site.example", quickly)
		l.eventually(ResultPassed, ReasonVIPHeld, "host-1 announces Service default/tenant through kube-vip")
		l.renew("default", "kubevip-tenant", "host-2", quickly)
		l.eventually(ResultFailed, ReasonVIPHolderGone, "host-2")
	})
	t.Run("MetalLB", func(t *testing.T) {
		l := hosted(t, nil)
		_, err := envtest.InstallCRDs(backend, envtest.CRDInstallOptions{CRDs: []*apiextensionsv1.CustomResourceDefinition{metalLBStatus()}, MaxTime: 2 * time.Minute})
		l.Expect(err).NotTo(HaveOccurred())
		announce := func(node string) {
			l.create(&unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "metallb.io/v1beta1", "kind": "ServiceL2Status", "status": map[string]any{"node": node},
				"metadata": map[string]any{
					"namespace": "kube-system", "generateName": "l2-",
					"labels": map[string]any{"metallb.io/service-name": "tenant", "metallb.io/service-namespace": "default"},
				},
			}})
		}
		announce("host-1")
		l.eventually(ResultPassed, ReasonVIPHeld, "through MetalLB")
		announce("host-2")
		l.eventually(ResultFailed, ReasonVIPTwoOwners, "host-1, host-2")
	})
	t.Run("stated, and missing", func(t *testing.T) {
		l := newLab(t, backend, loopback, loopback)
		l.subject.Policy.Checks.VIP.EndpointType = EndpointService
		l.eventually(ResultFailed, ReasonVIPServiceNotFound, "")
	})
}

// metalLBStatus stands in for MetalLB's CRD.
func metalLBStatus() *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "servicel2statuses.metallb.io"},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "metallb.io", Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "ServiceL2Status", Plural: "servicel2statuses"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1beta1", Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			}},
		},
	}
}
