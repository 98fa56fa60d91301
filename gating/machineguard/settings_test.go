package machineguard

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

func TestGuardOutlastsTheLossOfItsPolicy(t *testing.T) {
	machineMade := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, tc := range map[string]struct {
		record v1alpha1.ClusterGateStatus
		// crdAge is how much older than the Machine the CRD is. With zero there is none.
		crdAge time.Duration
		want   v1alpha1.Mode
	}{
		"gone this instant": {v1alpha1.ClusterGateStatus{Policy: "demo"}, time.Hour, v1alpha1.ModeEnforce},
		"awaited":           {v1alpha1.ClusterGateStatus{Removed: []v1alpha1.RemovedObject{{Kind: "UpgradePolicy", Name: "demo"}}}, time.Hour, v1alpha1.ModeEnforce},
		"gone for good":     {crdAge: time.Hour, want: v1alpha1.ModeOff},
		"its CRD is gone":   {want: v1alpha1.ModeEnforce},
		"its CRD is new":    {crdAge: -time.Hour, want: v1alpha1.ModeEnforce},
	} {
		t.Run(name, func(t *testing.T) {
			g, w, ctx := NewWithT(t), newWorld(), t.Context()
			c := w.client(g)
			g.Expect(apiextensionsv1.AddToScheme(c.Scheme())).To(Succeed())
			g.Expect(c.Delete(ctx, &w.policy)).To(Succeed())
			g.Expect(c.Create(ctx, &v1alpha1.ClusterGate{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "demo"}, Status: tc.record})).To(Succeed())
			if tc.crdAge != 0 {
				g.Expect(c.Create(ctx, &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{
					Name: "upgradepolicies." + v1alpha1.GroupVersion.Group, CreationTimestamp: metav1.NewTime(machineMade.Add(-tc.crdAge)),
				}})).To(Succeed())
			}
			w.a.CreationTimestamp = metav1.NewTime(machineMade)
			s, err := readSettings(ctx, c, &w.cluster, w.a)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(s.mode).To(Equal(tc.want))
		})
	}
}

func TestGuardOutlastsAnInvalidSelector(t *testing.T) {
	g, w := NewWithT(t), newWorld()
	w.policy.Spec.ClusterSelector.MatchLabels = map[string]v1alpha1.LabelValue{strings.Repeat("a", 254) + "/key": "value"}
	// Without an older CRD the guard would stay for that reason instead.
	c := w.client(g)
	g.Expect(apiextensionsv1.AddToScheme(c.Scheme())).To(Succeed())
	g.Expect(c.Create(t.Context(), &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{
		Name: "upgradepolicies." + v1alpha1.GroupVersion.Group, CreationTimestamp: metav1.NewTime(time.Now().Add(-time.Hour)),
	}})).To(Succeed())
	w.a.CreationTimestamp = metav1.Now()
	s, err := readSettings(t.Context(), c, &w.cluster, w.a)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(s.mode).To(Equal(v1alpha1.ModeEnforce))
}
