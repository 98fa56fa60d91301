package importer

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/manifest"
)

const fluxCharts = `apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: open, namespace: flux-system}
spec: {url: "https://127.0.0.1"}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: private, namespace: flux-system}
spec: {url: "https://127.0.0.1", secretRef: {name: login}}
`

func helmRelease(metadata, source, fields string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: HelmRelease\nmetadata: {%s}\n"+
		"spec: {chart: {spec: {chart: a, version: 1.0.0, sourceRef: {kind: HelmRepository, namespace: flux-system, name: %s}}}, %s}\n",
		FluxRelease().GroupVersion(), metadata, source, fields)
}

// importFlux returns each note as its level and field.
func importFlux(t *testing.T, releases string, options Options) (result Result, notes []string) {
	t.Helper()
	options.Kubernetes = "*"
	result, err := Import(t.Context(), manifest.Parse("file", []byte(fluxCharts+releases)), options)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for _, note := range result.Notes {
		notes = append(notes, fmt.Sprint(note.Level, " ", note.Field))
	}
	return result, notes
}
