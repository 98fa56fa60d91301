package discover

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// nameReader has one name for each kind of list and namespace, and forbids any other list.
type nameReader struct {
	client.Reader
	names map[string]string
}

func (r nameReader) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	page := list.(*metav1.PartialObjectMetadataList)
	name, allowed := r.names[page.Kind+"/"+(&client.ListOptions{}).ApplyOptions(options).Namespace]
	if !allowed {
		return apierrors.NewForbidden(schema.GroupResource{}, "", nil)
	}
	page.Items = []metav1.PartialObjectMetadata{{ObjectMeta: metav1.ObjectMeta{Name: name}}}
	return nil
}

func TestNamesOfOtherClustersAddonsAreTaken(t *testing.T) {
	for name, tt := range map[string]struct {
		names    map[string]string
		want     string
		warnings int
	}{
		"every kind":           {map[string]string{"ObservedAddonList/team": "dns", "HelmAddonList/team": "dns-2", "FleetAddonList/": "dns-3"}, "dns-4", 0},
		"a namespace's rights": {map[string]string{"ObservedAddonList/team": "dns", "HelmAddonList/team": "cni"}, "dns-2", 1},
	} {
		t.Run(name, func(t *testing.T) {
			g, warnings := NewWithT(t), 0
			facts := Facts{Workloads: []Workload{{ObjectMeta: metav1.ObjectMeta{Name: "dns"}, Kind: "Deployment", Image: "dns:1.2.3"}}}
			g.Expect(facts.readNames(t.Context(), nameReader{names: tt.names}, "team", func(string) { warnings++ })).To(Succeed())
			g.Expect(Describe(facts, "team", v1alpha1.ClusterSelector{}).Items).To(ConsistOf(HaveField("Name", tt.want)))
			g.Expect(warnings).To(Equal(tt.warnings))
		})
	}
}
