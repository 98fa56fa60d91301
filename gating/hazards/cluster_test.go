package hazards

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/internal/helmrelease"
)

const day = 24 * time.Hour

func runOn(workload ...client.Object) *run {
	return &run{catalog: builtin(), Subject: &check.Subject{
		Cluster:  &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "demo"}},
		Workload: &check.Workload{Client: fake.NewClientBuilder().WithObjects(workload...).Build(), Config: &rest.Config{}},
	}}
}

// certificateFor returns one that began a year ago.
func certificateFor(g Gomega, left time.Duration) []byte {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotBefore: time.Now().Add(-365 * day), NotAfter: time.Now().Add(left)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	g.Expect(err).NotTo(HaveOccurred())
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func TestWebhooks(t *testing.T) {
	g, named := NewWithT(t), metav1.ObjectMeta{Namespace: "ns", Name: "hook", Labels: map[string]string{discoveryv1.LabelServiceName: "hook"}}
	valid, expired := certificateFor(g, day), certificateFor(g, -day)
	type hook = admissionv1.MutatingWebhook
	for name, tc := range map[string]struct {
		ready bool
		edit  func(*hook)
		want  string
	}{
		"sound":                  {true, func(*hook) {}, ""},
		"no ready endpoint":      {false, func(*hook) {}, "webhook-unusable Failed"},
		"no Service":             {true, func(h *hook) { h.ClientConfig.Service.Name = "gone" }, "webhook-unusable Failed"},
		"an expired CA":          {true, func(h *hook) { h.ClientConfig.CABundle = expired }, "webhook-unusable Failed"},
		"a CA that was rotated":  {true, func(h *hook) { h.ClientConfig.CABundle = []byte(string(expired) + string(valid)) }, ""},
		"one that fails open":    {false, func(h *hook) { h.FailurePolicy = new(admissionv1.Ignore) }, ""},
		"one for its own kinds":  {false, func(h *hook) { h.Rules[0].APIGroups = []string{"example.test"} }, "webhook-unusable Warning"},
		"one outside a Service":  {false, func(h *hook) { h.ClientConfig.Service = nil }, ""},
		"one with no rules left": {false, func(h *hook) { h.Rules = nil }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			h := hook{
				ClientConfig: admissionv1.WebhookClientConfig{CABundle: valid, Service: &admissionv1.ServiceReference{Namespace: "ns", Name: "hook"}},
				Rules:        []admissionv1.RuleWithOperations{{Rule: admissionv1.Rule{APIGroups: []string{""}}}},
			}
			tc.edit(&h)
			r := runOn(
				&admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "hook"}, Webhooks: []hook{h}}, &corev1.Service{ObjectMeta: named},
				&discoveryv1.EndpointSlice{ObjectMeta: named, Endpoints: []discoveryv1.Endpoint{{Conditions: discoveryv1.EndpointConditions{Ready: &tc.ready}}}})
			NewWithT(t).Expect(outline(r.checkWebhooks(t.Context()))).To(Equal(tc.want))
		})
	}
}

func TestCertificates(t *testing.T) {
	g := NewWithT(t)
	judge := func(ca, machine time.Duration, policy v1alpha1.UpgradePolicySpec) string {
		r := runOn()
		r.Policy, r.Machines = policy, []clusterv1.Machine{{Status: clusterv1.MachineStatus{CertificatesExpiryDate: metav1.NewTime(time.Now().Add(machine))}}}
		r.Management = fake.NewClientBuilder().WithObjects(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "demo-ca"}, Data: map[string][]byte{corev1.TLSCertKey: certificateFor(g, ca)},
		}).Build()
		return outline(r.checkCertificates(t.Context()))
	}
	none, windows := v1alpha1.UpgradePolicySpec{}, v1alpha1.UpgradePolicySpec{Maintenance: &v1alpha1.Maintenance{}}
	g.Expect(judge(10*day, 10*day, none)).To(BeEmpty())
	g.Expect(judge(10*day, 99*day, windows)).To(Equal("certificate-expiring Failed"))
	g.Expect(judge(99*day, day, none)).To(Equal("certificate-expiring Warning"), "a hold would keep it from being renewed")
}

func TestNodes(t *testing.T) {
	kubelets := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if version, answers := map[string]int{"old": 1, "new": 2}[strings.Split(r.URL.Path, "/")[4][:3]]; answers {
			fmt.Fprintf(w, "# TYPE %[1]s gauge\n%[1]s %[2]d\n", cgroupMetric, version)
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer kubelets.Close()
	for name, tc := range map[string]struct{ node, runtime, target, want string }{
		"cgroup v1":            {"old", "containerd://2.1.0", "v1.35.0", "cgroup-v1 Failed"},
		"while it is allowed":  {"old", "containerd://1.7.0", "v1.34.9", ""},
		"cgroup v2":            {"new", "containerd://1.7.0", "v1.35.0", ""},
		"containerd 1":         {"new", "containerd://1.7.0", "v1.38.0", "containerd-1 Failed"},
		"a kubelet that fails": {"mute", "containerd://2.1.0", "v1.35.0", "nodes-unread Unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			r := runOn(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: tc.node}, Status: corev1.NodeStatus{
				NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: "v1.34.0", ContainerRuntimeVersion: tc.runtime},
				Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			}})
			r.Request.TargetVersion, r.Workload.REST = tc.target, discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: kubelets.URL}).RESTClient()
			groups := []group{{running: "v1.34.0", label: "pool"}}
			NewWithT(t).Expect(outline(r.checkNodes(t.Context(), groups))).To(Equal(strings.ReplaceAll(tc.want, "Failed", "Warning")), "with no Machine")
			r.Machines = []clusterv1.Machine{{
				ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"pool": "a"}}, Status: clusterv1.MachineStatus{NodeRef: clusterv1.MachineNodeReference{Name: tc.node}},
			}}
			NewWithT(t).Expect(outline(r.checkNodes(t.Context(), groups))).To(Equal(tc.want))
		})
	}

	t.Run("the last of many systems", func(t *testing.T) {
		var nodes []client.Object
		for i := range 40 {
			nodes = append(nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("new-", i)}, Status: corev1.NodeStatus{
				NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: "v1.34.0", KernelVersion: fmt.Sprint("6.", i)},
				Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			}})
		}
		nodes[0].SetName("old")
		r := runOn(nodes...)
		r.Request.TargetVersion, r.Workload.REST = "v1.35.0", discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: kubelets.URL}).RESTClient()
		NewWithT(t).Expect(outline(r.checkNodes(t.Context(), []group{{running: "v1.34.0"}}))).To(Equal("cgroup-v1 Warning"))
	})
}

func TestReleases(t *testing.T) {
	g := NewWithT(t)
	c := catalogFor(v1alpha1.HazardsCheck{Define: []v1alpha1.Hazard{
		{Name: "ours", Since: "1.99", API: &v1alpha1.APIHazard{APIVersion: "apps/v1", Kind: "Deployment"}},
		{Name: "hides-nothing", Since: "1.97", API: &v1alpha1.APIHazard{APIVersion: "flowcontrol.apiserver.k8s.io/v1beta3", Kind: "FlowSchema"}},
	}})
	releases := []helmrelease.Kinds{{Kinds: []schema.GroupVersionKind{
		{Group: "flowcontrol.apiserver.k8s.io", Version: "v1beta3", Kind: "FlowSchema"}, {Group: "apps", Version: "v1", Kind: "Deployment"},
	}}}
	g.Expect(outline(c.judgeReleases(releases, "v1.31.0", "v1.33.0"))).To(Equal("helm-removed-api Failed"))
	g.Expect(c.judgeReleases(releases, "v1.30.0", "v1.31.0")).To(BeEmpty())
	g.Expect(c.judgeReleases(releases, "v1.32.0", "v1.33.0")).To(BeEmpty(), "the step makes it no worse")
	g.Expect(outline(c.judgeReleases(releases, "v1.98.0", "v1.99.0"))).To(Equal("ours Failed"))
	g.Expect(outline(c.judgeReleases([]helmrelease.Kinds{{Unreadable: "it is not gzip"}}, "v1.31.0", "v1.32.0"))).To(Equal("helm-removed-api Warning"))
}
