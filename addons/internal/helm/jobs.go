// Package helm is the only user of Helm's SDK. All that it does with a chart or a stored release runs in a worker.
// This file has the jobs, and client.go the manager's way to run them.
package helm

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/helm/chartfile"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/index"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/manifestdiff"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/values"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/worker"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// A worker is the manager's own program. This makes that hold for any program that uses an addons.Engine, a test included.
func init() {
	worker.ServeIfWorker(indexJob, checkJob, templateJob, contentJob, valuesJob, manifestJob, tryJob, documentsJob, tokensJob,
		applyJob, rollBackJob, uninstallJob, testJob, resumeJob, failJob)
}

// Target is a release, and its addon's settings.
type Target struct {
	Namespace, Name string
	// Seen is the Version of the latest revision, on which the manager has decided.
	Seen string
	// Lenient lets the API server drop the fields of a manifest that it does not know.
	Lenient bool
	// TakeObjects takes over existing objects, whoever manages them.
	TakeObjects bool
	// ProtectCRDs and BeforePostHooks are as in the addon's spec.
	ProtectCRDs, BeforePostHooks bool
	Patches                      []v1alpha1.ManifestPatch
}

type templateInput struct {
	Source string
	Data   values.TemplateData
}

// The jobs that change nothing.
var (
	indexJob = worker.Kind[string, []index.Entry]{Name: "index", Run: func(_ context.Context, env worker.Env, chart string) ([]index.Entry, error) {
		return index.Read(env.Blob, chart)
	}}
	checkJob = worker.Kind[struct{}, chartfile.Metadata]{Name: "check", Run: func(_ context.Context, env worker.Env, _ struct{}) (chartfile.Metadata, error) {
		return chartfile.Check(env.Blob)
	}}
	templateJob = worker.Kind[templateInput, []byte]{Name: "template", Run: func(_ context.Context, _ worker.Env, in templateInput) ([]byte, error) {
		return values.Render(in.Source, in.Data)
	}}
	contentJob   = worker.Kind[string, *release.Content]{Name: "content", Run: readContent}
	valuesJob    = worker.Kind[struct{}, map[string]any]{Name: "values", Run: readValues}
	manifestJob  = worker.Kind[Target, []*unstructured.Unstructured]{Name: "manifest", Run: readManifest}
	tryJob       = worker.Kind[Trial, *Rendering]{Name: "try", Run: try}
	documentsJob = worker.Kind[struct{}, manifestdiff.Documents]{Name: "documents", Run: readDocuments}
	tokensJob    = worker.Kind[struct{}, []string]{Name: "tokens", Run: readTokens}
)

// The jobs that change a release. Each returns an error only if no revision records it.
var (
	applyJob     = changeJob("apply", apply)
	rollBackJob  = changeJob("rollback", rollBack)
	uninstallJob = changeJob("uninstall", uninstall)
	testJob      = changeJob("test", test)
	resumeJob    = changeJob("resume", resume)
	failJob      = changeJob("fail", fail)
)

type changeInput[In any] struct {
	Target Target
	In     In
}

func changeJob[In any](name string, change func(context.Context, *session, In) error) worker.Kind[changeInput[In], *reading] {
	return worker.Kind[changeInput[In], *reading]{Name: name, Run: func(ctx context.Context, env worker.Env, in changeInput[In]) (*reading, error) {
		s, err := open(ctx, env, in.Target)
		if err != nil || s.outdated() {
			return nil, err
		}
		if err := change(ctx, s, in.In); err != nil {
			return nil, err
		}
		return s.readBack(), nil
	}}
}
