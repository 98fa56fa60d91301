package lint

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/manifest"
)

// expectInBothKinds lints the fields of a spec as a HelmAddon and as a FleetAddon. field is "" if they are sound.
func expectInBothKinds(t *testing.T, fields, field string) {
	t.Helper()
	spec := "{clusterSelector: {}, versions: [{kubernetes: '*', version: 1.0.0}], " + fields + "}"
	for _, kind := range []struct{ name, spec, prefix string }{
		{"HelmAddon", spec, "spec."},
		{v1alpha1.FleetAddonKind, "{namespaceSelector: {}, referencesFrom: a, helm: " + spec + "}", "spec.helm."},
	} {
		t.Run(kind.name+" "+fields, func(t *testing.T) {
			file := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: a}\nspec: %s\n", v1alpha1.GroupVersion, kind.name, kind.spec)
			want := BeEmpty()
			if field != "" {
				want = ConsistOf(HaveField("Field", kind.prefix+field))
			}
			NewWithT(t).Expect(Lint(t.Context(), manifest.Parse("file", []byte(file))).Problems).To(want)
		})
	}
}

func TestRegistryNames(t *testing.T) {
	expectInBothKinds(t, "chart: {repository: 'oci://127.0.0.1/a', name: net}", "")
	expectInBothKinds(t, "chart: {repository: 'oci://127.0.0.1/a', name: NET}", "chart.name")
	expectInBothKinds(t, "chart: {repository: 'oci://127.0.0.1/A', name: net}", "chart.repository")
}
