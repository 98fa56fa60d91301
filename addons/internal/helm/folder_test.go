package helm

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/discovery/fake"
	"k8s.io/client-go/restmapper"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/lru"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/test/charts"
)

func TestFolderIsRememberedByContentAndNotByName(t *testing.T) {
	g, memo := NewWithT(t), lru.New(10)
	read := func(content string) (folder, error) {
		return readFolder(memo, charts.New("app", "1.0.0", charts.WithCRD("dials.yaml", content)))
	}
	const other = "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: beside}}"
	for _, versions := range [][]string{{"v1"}, {"v1", "v2"}, {"v1"}} {
		got, err := read(charts.CRD("lockkeeper.test", "Dial", "dials", versions...) + "\nstatus: {storedVersions: [v0]}" + other)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(got.definitions(true)).To(ConsistOf(And(HaveField("Served", versions), HaveField("IfMissing", true))))
		g.Expect(string(got.crds[0].data)).NotTo(ContainSubstring("storedVersions"))
		g.Expect(got.others).To(ConsistOf(HaveField("GetName()", "beside")))
	}
	g.Expect(memo.Len()).To(Equal(2))

	_, err := read("not: an object")
	g.Expect(err).To(MatchError(ContainSubstring("dials.yaml: document 1")))
}

func TestACRDIsNotServedByAnotherThatHasItsKind(t *testing.T) {
	served := &fake.FakeDiscovery{Fake: &clienttesting.Fake{Resources: []*metav1.APIResourceList{
		{GroupVersion: "lockkeeper.test/v1", APIResources: []metav1.APIResource{{Name: "dials", Kind: "Dial"}}},
	}}}
	s := &session{mapper: restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(served))}
	for name, want := range map[string]bool{"dials.lockkeeper.test": true, "knobs.lockkeeper.test": false} {
		crd := release.Definition{Name: name, Kind: schema.GroupKind{Group: "lockkeeper.test", Kind: "Dial"}, Served: []string{"v1"}}
		NewWithT(t).Expect(s.serves(crd)).To(Equal(want), name)
	}
}
