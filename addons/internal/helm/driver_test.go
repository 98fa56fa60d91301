package helm

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"helm.sh/helm/v3/pkg/chart"
	helmrelease "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	helmtime "helm.sh/helm/v3/pkg/time"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/worker"
)

func revisionWith(manifest string) *record {
	return &record{
		Name: "app", Namespace: "apps", Version: 3, Manifest: manifest, Labels: map[string]string{"team": "a"},
		Info: &helmrelease.Info{Status: helmrelease.StatusPendingUpgrade}, Config: map[string]any{"html": "<b>"},
		Chart: &chart.Chart{Metadata: &chart.Metadata{Name: "app"}, Templates: []*chart.File{{Name: "a.yaml", Data: []byte("{}")}}},
		Hooks: []*helmrelease.Hook{{Name: "migrate"}},
	}
}

func TestHelmReadsARevisionAsIfItHadStoredIt(t *testing.T) {
	g := NewWithT(t)
	ours, helms := fake.NewClientset().CoreV1().Secrets("apps"), fake.NewClientset().CoreV1().Secrets("apps")
	revision := revisionWith("kind: ConfigMap")
	for _, write := range []func(driver.Driver, string, *record) error{driver.Driver.Create, driver.Driver.Update} {
		g.Expect(write(newDriver(ours, &written{}), "key", revision)).To(Succeed())
		g.Expect(write(driver.NewSecrets(helms), "key", revision)).To(Succeed())

		got, err := ours.Get(t.Context(), "key", metav1.GetOptions{})
		g.Expect(err).NotTo(HaveOccurred())
		want, err := helms.Get(t.Context(), "key", metav1.GetOptions{})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(got.Type).To(Equal(want.Type))
		g.Expect(got.Labels).To(HaveLen(len(want.Labels)))
		for name, value := range want.Labels {
			if !strings.HasSuffix(name, "At") {
				g.Expect(got.Labels).To(HaveKeyWithValue(name, value))
			}
		}
		read, err := driver.NewSecrets(ours).Get("key")
		g.Expect(err).NotTo(HaveOccurred())
		read.Labels = revision.Labels
		g.Expect(read).To(Equal(revision))
		revision.Info.Status = helmrelease.StatusDeployed
	}
}

func TestWhatIsReadBackIsWhatWouldBeDecoded(t *testing.T) {
	g, s := NewWithT(t), &session{Target: Target{Namespace: "apps"}, converted: map[string]documents{}}
	g.Expect(s.readBack()).To(BeNil(), "nothing has been stored")
	revision := revisionWith("---\n# empty\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: a, annotations: {helm.sh/resource-policy: keep}}}")
	revision.Config["large"], revision.Info.FirstDeployed = int64(1<<60+1), helmtime.Now()
	g.Expect(newDriver(fake.NewClientset().CoreV1().Secrets("apps"), &s.written).Create("key", revision)).To(Succeed())
	revision.Info.Description = "changed after it was stored"

	decoded, err := readContent(t.Context(), worker.Env{Blob: s.written.data}, "apps")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(decoded.Objects).To(HaveLen(1))
	g.Expect(s.readBack().Content).To(Equal(decoded))
}

func TestWhatFitsForHelmFits(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 0))
	var manifest strings.Builder
	grow := func() {
		for range 4000 {
			fmt.Fprintf(&manifest, "- {name: variable-%d, value: setting-%d}\n", random.IntN(300), random.IntN(300))
		}
	}
	for size := 0; size <= corev1.MaxSecretSize; {
		grow()
		data, err := encode(revisionWith(manifest.String()))
		g.Expect(err).NotTo(HaveOccurred())
		size = len(data)
	}
	g.Expect(storedSize(revisionWith(manifest.String()))).To(BeNumerically("<=", corev1.MaxSecretSize))
}
