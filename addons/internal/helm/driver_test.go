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
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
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
		g.Expect(write(newDriver(ours), "key", revision)).To(Succeed())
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
