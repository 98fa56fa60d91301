package inventory

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "ns", Name: name} }

// world is one Cluster and what belongs to it.
type world struct {
	cluster        *clusterv1.Cluster
	gate           *v1alpha1.ClusterGate
	addon          *v1alpha1.HelmAddon
	addonCRD       *apiextensionsv1.CustomResourceDefinition
	infrastructure *unstructured.Unstructured
	values, login  *corev1.Secret
	others         []client.Object
}

func newWorld() *world {
	w := &world{
		cluster: &clusterv1.Cluster{ObjectMeta: named("demo")}, addon: &v1alpha1.HelmAddon{ObjectMeta: named("cni")},
		values: &corev1.Secret{ObjectMeta: named("values")}, login: &corev1.Secret{ObjectMeta: named("login")},
		addonCRD:       &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "helmaddons." + v1alpha1.GroupVersion.Group}},
		infrastructure: &unstructured.Unstructured{},
	}
	w.cluster.UID = "demo"
	w.cluster.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{APIGroup: "example.test", Kind: "Site", Name: "demo"}
	w.infrastructure.SetGroupVersionKind(w.cluster.Spec.InfrastructureRef.GroupKind().WithVersion("v1"))
	w.infrastructure.SetNamespace("ns")
	w.infrastructure.SetName("demo")
	w.others = []client.Object{&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{
		Name: "sites.example.test", Labels: map[string]string{clusterv1.GroupVersion.String(): "v1"},
	}}}
	w.addon.Spec = v1alpha1.HelmAddonSpec{
		ValuesTemplate: "a: b", Chart: v1alpha1.ChartSource{SecretRef: &v1alpha1.SecretReference{Name: "login"}},
		ValuesFrom: []v1alpha1.ValuesReference{{Kind: v1alpha1.ValuesFromSecret, Name: "values"}},
	}
	w.gate = NewGate(w.cluster)
	w.gate.UID, w.gate.Spec.Request, w.gate.Status.Verdict = "gate", &v1alpha1.HookRequest{}, &v1alpha1.Verdict{Open: true}
	return w
}

func (w *world) client(g Gomega) client.Client {
	scheme := runtime.NewScheme()
	g.Expect(errors.Join(corev1.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), clusterv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme))).To(Succeed())
	return fake.NewClientBuilder().WithScheme(scheme).
		WithObjects(append(w.others, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "ns"}}, w.cluster, w.gate, w.addon, w.addonCRD, w.infrastructure, w.values, w.login)...).
		WithIndex(&clusterv1.Machine{}, byCluster, func(o client.Object) []string { return []string{o.(*clusterv1.Machine).Spec.ClusterName} }).
		WithIndex(&v1alpha1.HelmAddon{}, byLabel, requiredLabel).WithIndex(&v1alpha1.ObservedAddon{}, byLabel, requiredLabel).
		WithIndex(&v1alpha1.FleetApproval{}, byCluster, func(o client.Object) []string { return o.(*v1alpha1.FleetApproval).Spec.Clusters }).
		WithIndex(&v1alpha1.GateApproval{}, byCluster, func(o client.Object) []string { return []string{o.(*v1alpha1.GateApproval).Spec.Cluster} }).Build()
}

func read(t *testing.T, cached, live *world, freshness Freshness) *stored.Objects {
	g := NewWithT(t)
	objects, err := (&Reader{cache: cached.client(g), live: live.client(g)}).Read(t.Context(), client.ObjectKeyFromObject(live.cluster), freshness)
	g.Expect(err).NotTo(HaveOccurred())
	return objects
}

func TestReadTakesOnlyWhatIsTheClusters(t *testing.T) {
	g, w := NewWithT(t), newWorld()
	elsewhere := v1alpha1.ClusterSelector{MatchLabels: map[string]v1alpha1.LabelValue{"env": "other"}}
	invalid := v1alpha1.ClusterSelector{MatchLabels: map[string]v1alpha1.LabelValue{"not a key": "x"}}
	w.gate.OwnerReferences[0].UID = "earlier"
	w.others = append(w.others,
		&v1alpha1.HelmAddon{ObjectMeta: named("unselected"), Spec: v1alpha1.HelmAddonSpec{ClusterSelector: elsewhere}},
		&v1alpha1.HelmAddon{ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: "foreign"}},
		&v1alpha1.UpgradePolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: "foreign"}},
		&v1alpha1.FleetPolicy{ObjectMeta: metav1.ObjectMeta{Name: "unselected"}, Spec: v1alpha1.FleetPolicySpec{ClusterSelector: elsewhere}},
		&v1alpha1.FleetPolicy{ObjectMeta: metav1.ObjectMeta{Name: "invalid"}, Spec: v1alpha1.FleetPolicySpec{ClusterSelector: invalid}},
		&v1alpha1.GateApproval{ObjectMeta: named("ours"), Spec: v1alpha1.GateApprovalSpec{Cluster: "demo"}},
		&v1alpha1.GateApproval{ObjectMeta: named("theirs"), Spec: v1alpha1.GateApprovalSpec{Cluster: "other"}},
		&clusterv1.Machine{ObjectMeta: named("ours"), Spec: clusterv1.MachineSpec{ClusterName: "demo"}},
		&clusterv1.Machine{ObjectMeta: named("theirs"), Spec: clusterv1.MachineSpec{ClusterName: "other"}},
		&clusterv1.MachinePool{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "ours", Labels: map[string]string{clusterv1.ClusterNameLabel: "demo"}}},
		&clusterv1.MachinePool{ObjectMeta: named("theirs")})
	w.cluster.Spec.Topology.Workers.MachinePools = []clusterv1.MachinePoolTopology{{Name: "mp"}}

	objects, only := read(t, w, w, Cached), func(name string) OmegaMatcher { return ConsistOf(HaveField("Name", name)) }
	g.Expect(objects.Gate.UID).To(BeEmpty(), "the record of an earlier Cluster")
	g.Expect(objects.Policy.Name).To(BeEmpty())
	g.Expect(objects.Addons).To(only("cni"))
	g.Expect(objects.Bystanders).To(BeEmpty())
	g.Expect(objects.Fleets).To(only("invalid"), "it may apply")
	g.Expect(objects.Approvals).To(only("ours"))
	g.Expect(objects.Machines).To(only("ours"))
	g.Expect(objects.MachinePools).To(only("ours"))
}

func TestFreshness(t *testing.T) {
	cached, live := newWorld(), newWorld()
	live.gate.Status.Version, live.cluster.Spec.Topology.Version = "live", "live"
	for freshness, want := range map[Freshness][2]string{Cached: {"", ""}, LiveGate: {"live", ""}, LivePosition: {"live", "live"}} {
		objects := read(t, cached, live, freshness)
		NewWithT(t).Expect([2]string{objects.Gate.Status.Version, objects.Target()}).To(Equal(want))
	}
}

func TestHandlerAndControllerAgreeOnWhatAVerdictRead(t *testing.T) {
	status := func(key string) func(*world) {
		return func(w *world) { w.infrastructure.Object["status"] = map[string]any{key: "new"} }
	}
	for name, tt := range map[string]struct {
		change func(*world)
		stands bool
	}{
		"nothing":                         {func(*world) {}, true},
		"the infrastructure's conditions": {status("conditions"), true},
		"its network":                     {status("network"), false},
		"its labels":                      {func(w *world) { w.infrastructure.SetLabels(map[string]string{"zone": "b"}) }, false},
		"the values":                      {func(w *world) { w.values.ResourceVersion = "2" }, false},
		"the chart's login":               {func(w *world) { w.login.ResourceVersion = "2" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			g, before, after := NewWithT(t), newWorld(), newWorld()
			tt.change(after)
			c := after.client(g)
			answering, err := (&Reader{cache: c, live: c}).ReadToAnswer(t.Context(), client.ObjectKeyFromObject(after.cluster), Cached)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(answering.Inputs() == read(t, before, before, LivePosition).Inputs()).To(Equal(tt.stands))
		})
	}
}

func TestDeletedAddonsCRDIsReadPastTheCache(t *testing.T) {
	g, cached, live := NewWithT(t), newWorld(), newWorld()
	live.addonCRD.DeletionTimestamp, live.addonCRD.Finalizers = new(metav1.Now()), []string{"test/keep"}
	g.Expect(read(t, cached, live, Cached).Definitions.HelmAddon.Gone).To(BeFalse())
	cached.addon.DeletionTimestamp, cached.addon.Finalizers = new(metav1.Now()), []string{"test/keep"}
	g.Expect(read(t, cached, live, Cached).Definitions.HelmAddon.Gone).To(BeTrue())
}

func TestAnAuditedHoldIsAnsweredKnowingTheCRDs(t *testing.T) {
	g, w := NewWithT(t), newWorld()
	w.gate.Status.Verdict.Open = false
	w.others = append(w.others, &v1alpha1.UpgradePolicy{ObjectMeta: named("lax"), Spec: v1alpha1.UpgradePolicySpec{Mode: v1alpha1.ModeAudit}})
	c := w.client(g)
	objects, err := (&Reader{cache: c, live: c}).ReadToAnswer(t.Context(), client.ObjectKeyFromObject(w.cluster), Cached)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(objects.Definitions).To(Equal(read(t, w, w, Cached).Definitions))
}

func TestRequestIsWrittenOnlyOverTheOneThatWasRead(t *testing.T) {
	g, w := NewWithT(t), newWorld()
	w.gate.Generation = 2
	c, stale := w.client(g), w.gate.DeepCopy()
	stale.Generation = 1
	_, err := WriteRequest(t.Context(), c, stale, &v1alpha1.HookRequest{Attempt: 7})
	g.Expect(err).To(HaveOccurred())
	stale.Generation, stale.UID = 2, "earlier"
	_, err = WriteRequest(t.Context(), c, stale, &v1alpha1.HookRequest{Attempt: 7})
	g.Expect(err).To(HaveOccurred())
	g.Expect(WriteRequest(t.Context(), c, w.gate, &v1alpha1.HookRequest{Attempt: 7})).To(HaveField("Spec.Request.Attempt", int64(7)))
}

func TestReadFindsEveryAddonThatConcernsTheCluster(t *testing.T) {
	g, w := NewWithT(t), newWorld()
	type labels = map[string]v1alpha1.LabelValue
	w.cluster.Labels = map[string]string{clusterv1.ClusterNameLabel: "demo", "env": "prod", "empty": ""}
	add := func(name string, required labels, dependsOn ...string) {
		w.others = append(w.others, &v1alpha1.HelmAddon{
			ObjectMeta: named(name), Spec: v1alpha1.HelmAddonSpec{ClusterSelector: v1alpha1.ClusterSelector{MatchLabels: required}, DependsOn: dependsOn},
		})
	}
	elsewhere := labels{"env": "other"}
	add("own", labels{clusterv1.ClusterNameLabel: "demo", "env": "prod"}, "needed")
	add("blank", labels{"empty": ""})
	add("neighbours", labels{clusterv1.ClusterNameLabel: "other", "env": "prod"})
	add("needed", elsewhere, "indirect")
	add("indirect", elsewhere, "needed")
	for _, name := range []string{"recorded", "approved", "overridden", "unrelated"} {
		add(name, elsewhere)
	}
	w.gate.Status.Addons = append(w.gate.Status.Addons, v1alpha1.AddonStatus{Name: "recorded"})
	w.others = append(w.others,
		&v1alpha1.ObservedAddon{ObjectMeta: named("observed"), Spec: v1alpha1.ObservedAddonSpec{ClusterSelector: v1alpha1.ClusterSelector{MatchLabels: labels{"env": "prod"}}}},
		&v1alpha1.GateApproval{ObjectMeta: named("decision"), Spec: v1alpha1.GateApprovalSpec{
			Cluster: "demo", Edit: &v1alpha1.AddonEdit{Addon: "approved"}, Override: []v1alpha1.CheckName{"addons/overridden"},
		}})

	names := func(addons []*v1alpha1.HelmAddon) (all []string) {
		for _, addon := range addons {
			all = append(all, addon.Name)
		}
		return all
	}
	objects := read(t, w, w, Cached)
	g.Expect(names(objects.Addons)).To(Equal([]string{"blank", "cni", "observed", "own"}))
	g.Expect(names(objects.Bystanders)).To(Equal([]string{"approved", "indirect", "needed", "overridden", "recorded"}))
}
