package importer

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestFluxPlace(t *testing.T) {
	const own = "name: a, namespace: flux-system"
	placed := func(addon, release string) OmegaMatcher {
		return And(HaveField("Namespace", addon), HaveField("Spec.Namespace", release))
	}
	for name, tt := range map[string]struct {
		releases, namespace string
		notes               []string
		items               OmegaMatcher
	}{
		"it goes to the Clusters":  {helmRelease(own, "open", ""), "team", nil, ConsistOf(placed("team", "flux-system"))},
		"no namespace of Clusters": {helmRelease(own, "open", ""), "", []string{"ActionNeeded metadata.namespace"}, ConsistOf(placed("flux-system", "flux-system"))},
		"the chart's Secret":       {helmRelease(own, "private", ""), "team", []string{"ActionNeeded spec.chart.spec.sourceRef"}, HaveLen(1)},
		"values": {
			helmRelease(own, "open", "valuesFrom: [{kind: Secret, name: a, optional: true}]"), "team",
			[]string{"ActionNeeded spec.valuesFrom"}, ConsistOf(HaveField("Spec.Suspend", true)),
		},
		"the release's namespace is not guessed": {helmRelease("name: a", "open", ""), "team", []string{"Skipped metadata.namespace"}, BeEmpty()},
		"nor is that of its storage":             {helmRelease("name: a", "open", "targetNamespace: b"), "team", []string{"Skipped metadata.namespace"}, BeEmpty()},
		"both are given":                         {helmRelease("name: a", "open", "targetNamespace: b, storageNamespace: b"), "team", nil, ConsistOf(placed("team", "b"))},
		"a dependency that moves too": {
			helmRelease(own, "open", "dependsOn: [{name: b, namespace: other}, {name: c, namespace: other}]") + helmRelease("name: b, namespace: other", "open", ""), "team",
			[]string{"Changed spec.dependsOn"}, HaveExactElements(HaveField("Spec.DependsOn", ConsistOf("b")), placed("team", "other")),
		},
		"one with a kubeConfig stays": {helmRelease(own, "private", "kubeConfig: {secretRef: {name: remote}}"), "team", nil, ConsistOf(placed("flux-system", "flux-system"))},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			result, notes := importFlux(t, tt.releases, Options{Namespace: tt.namespace, Selector: &metav1.LabelSelector{}})
			g.Expect(notes).To(Equal(tt.notes))
			g.Expect(result.Items).To(tt.items)
		})
	}
}
