package controller

import (
	"encoding/json"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

func TestPreviewedObjectsKeepToTheirCRDsLimits(t *testing.T) {
	r := newRig(t)
	read := func(checks int) error {
		policy := v1alpha1.UpgradePolicy{
			TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "UpgradePolicy"}, ObjectMeta: metav1.ObjectMeta{Name: "policy"},
		}
		for i := range checks {
			policy.Spec.Checks.Custom = append(policy.Spec.Checks.Custom, v1alpha1.CustomCheck{
				Name: fmt.Sprint("check-", i), Stages: []v1alpha1.Hook{beforeStep}, CEL: &v1alpha1.CELCheck{APIVersion: "v1", Kind: "Pod", Expression: "true"},
			})
		}
		data, err := json.Marshal(policy)
		r.Expect(err).NotTo(HaveOccurred())
		preview := &v1alpha1.UpgradePreview{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: fmt.Sprint("with-", checks)}}
		preview.Spec.Objects = []runtime.RawExtension{{Raw: data}}
		r.Expect(r.reconciler.client.Create(r.ctx, preview)).To(Succeed())
		_, err = preflightReconciler{gateReconciler: r.reconciler}.readPreview(r.ctx, r.objects.Cluster, preview.Name)
		return err
	}
	r.Expect(read(32)).To(Succeed())
	r.Expect(read(3000)).To(And(MatchError(errUnusablePreview), MatchError(ContainSubstring("spec.objects[0]: spec.checks.custom: Too many"))))
}
