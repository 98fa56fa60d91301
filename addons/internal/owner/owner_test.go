package owner

import (
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// edited merges a change into a sound object.
func edited(g Gomega, sound, change string) *unstructured.Unstructured {
	base, err := yaml.YAMLToJSON([]byte(sound))
	g.Expect(err).NotTo(HaveOccurred())
	patch, err := yaml.YAMLToJSON([]byte("{" + change + "}"))
	g.Expect(err).NotTo(HaveOccurred())
	merged, err := jsonpatch.MergePatch(base, patch)
	g.Expect(err).NotTo(HaveOccurred())
	object := &unstructured.Unstructured{}
	g.Expect(object.UnmarshalJSON(merged)).To(Succeed())
	return object
}

// verdict is "current <version>" only for a report that a gate could open on.
func verdict(report Report, err error) string {
	switch {
	case err != nil:
		return "refused: " + err.Error()
	case report.Failed:
		return "failed: " + report.Behind
	case report.Behind != "":
		return "behind: " + report.Behind
	default:
		return "current " + report.Version
	}
}

func TestApplication(t *testing.T) {
	const spec = `source: {chart: cilium, targetRevision: 1.17.x, helm: {values: a}}, destination: {server: "https://API.test", namespace: a}`
	const sound = `{kind: Application, spec: {` + spec + `}, status: {reconciledAt: "2026-03-02T11:58:00Z", health: {status: Healthy},
  operationState: {phase: Succeeded}, sync: {status: Synced, revision: 1.17.4, comparedTo: {` + spec + `}}}}`
	const several = "source: null, sources: [{repoURL: git}, {chart: cilium}]"
	hydrated := func(branch string) string {
		return "spec: {source: null, sourceHydrator: {syncSource: {path: app, targetBranch: " + branch + "}}}, " +
			"status: {sync: {comparedTo: {source: {chart: null, helm: null, path: app, targetRevision: live}}}}"
	}
	for change, want := range map[string]string{
		"": "current 1.17.4",
		"status: {sync: {comparedTo: {destination: {name: inferred}}}}":                                      "current 1.17.4",
		"status: {conditions: [{type: OrphanedResourceWarning}]}":                                            "current 1.17.4",
		"spec: {" + several + "}, status: {sync: {revisions: [abc, 1.17.5], comparedTo: {" + several + "}}}": "current 1.17.5",
		hydrated("live"):  "current ",
		hydrated("other"): "behind: Argo CD has yet to compare",
		"spec: {source: {targetRevision: 1.18.x}}":                        "behind: Argo CD has yet to compare",
		"spec: {source: {helm: {values: b}}}":                             "behind: Argo CD has yet to compare",
		"spec: {destination: {namespace: b}}":                             "behind: Argo CD has yet to compare",
		"status: null":                                                    "behind: Argo CD has yet to compare",
		`status: {reconciledAt: "2026-03-02T11:00:00Z"}`:                  "behind: Argo CD has not looked",
		"operation: {sync: {}}":                                           "behind: a sync",
		"status: {operationState: {phase: Running}}":                      "behind: a sync",
		"status: {sync: {status: OutOfSync}}":                             "behind: it is not Synced",
		"status: {health: {status: Progressing}}":                         "behind: its health",
		"status: {health: {status: Degraded}}":                            "failed: its health",
		"status: {operationState: {phase: Failed}}":                       "failed: its last sync",
		"status: {conditions: [{type: ComparisonError}]}":                 "failed: it has the condition",
		`spec: {destination: {server: "https://api.test:6443"}}`:          "refused: its spec.destination",
		`spec: {destination: {server: "https://kubernetes.default.svc"}}`: "refused: its spec.destination",
		"status: {resources: 3}":                                          "refused: its field status.resources",
	} {
		g, now := NewWithT(t), time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
		g.Expect(verdict(Application(edited(g, sound, change), v1alpha1.ArgoCDReference{}, Cluster{Name: "demo", Endpoint: "api.test:443", Remote: true}, now))).To(HavePrefix(want), change)
	}

	g := NewWithT(t)
	inputs := func(change string) string {
		report, err := Application(edited(g, sound, change), v1alpha1.ArgoCDReference{}, Cluster{Endpoint: "api.test:443", Remote: true}, time.Now())
		g.Expect(err).NotTo(HaveOccurred())
		return report.Inputs
	}
	g.Expect(inputs("status: {sync: {comparedTo: {source: {helm: {values: b}}}}}")).NotTo(Equal(inputs("")), "other values are a change")
	g.Expect(inputs("status: {health: {status: Progressing}}")).To(Equal(inputs("")))
}

func TestHelmRelease(t *testing.T) {
	const sound = `{kind: HelmRelease, metadata: {namespace: team, generation: 2}, spec: {kubeConfig: {secretRef: {name: demo-kubeconfig}}},
  status: {observedGeneration: 2, conditions: [{type: Ready, status: "True"}], history: [{name: old, version: 1}, {name: cilium, version: 2}]}}`
	for change, want := range map[string]string{
		"":                              "current team/cilium",
		"status: {storageNamespace: b}": "current b/cilium",
		"metadata: {generation: 3}":     "behind: Flux has yet",
		"spec: {suspend: true}":         "behind: it is suspended",
		"status: {history: null}":       "behind: it has made no release",
		"status: {conditions: [{type: Ready, status: Unknown, reason: Progressing}]}":            "behind: it is not ready",
		`status: {conditions: [{type: Ready, status: "False", reason: RollbackSucceeded}]}`:      "failed: it is not ready (RollbackSucceeded)",
		`status: {conditions: [{type: Ready, status: "True"}, {type: Stalled, status: "True"}]}`: "failed",
		"spec: {kubeConfig: null}":                                  "refused: it has no spec.kubeConfig",
		"spec: {kubeConfig: {secretRef: {name: other-kubeconfig}}}": "refused: its spec.kubeConfig",
	} {
		g := NewWithT(t)
		var report Report
		flux, err := DecodeFlux(edited(g, sound, change), Cluster{Name: "demo", Remote: true})
		if err == nil {
			report = flux.Release()
			report.Version = report.Stored.String()
		}
		g.Expect(verdict(report, err)).To(HavePrefix(want), change)
	}
}

func TestWorkload(t *testing.T) {
	const sound = `{kind: StatefulSet, spec: {replicas: 2, template: {spec: {containers: [{name: app, image: "host:5000/app:1.2@sha256:ab"}]}}}, status: {updatedReplicas: 2}}`
	for change, want := range map[string]string{
		"":                             "current 1.2",
		"status: {updatedReplicas: 1}": "behind",
		`spec: {template: {spec: {containers: [{name: app, image: "host:5000/app@sha256:ab"}]}}}`: "refused: the image of its container app has no tag",
		"spec: {template: {spec: {containers: [{name: other}]}}}":                                 "refused: it has no container called app",
	} {
		g := NewWithT(t)
		g.Expect(verdict(Workload(edited(g, sound, change), "app"))).To(HavePrefix(want), change)
	}
}
