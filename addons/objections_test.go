package addons

import (
	"cmp"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/helm"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// An objection holds only if nothing that the plan does first can end it. Any other is a warning.
func TestWhichObjectionsHold(t *testing.T) {
	const holds, warns = v1alpha1.ReasonManifestRefused, v1alpha1.ReasonNotTried
	job := release.Object{GVK: schema.GroupVersionKind{Group: "batch", Version: "v1", Kind: "Job"}, Name: "a"}
	dial := release.Object{GVK: schema.GroupVersionKind{Group: "example.test", Version: "v1", Kind: "Dial"}, Name: "a"}
	own, other, entry := &v1alpha1.HelmAddon{}, &v1alpha1.HelmAddon{}, leg{entry: &candidate{}}
	own.Name, other.Name = "own", "other"
	after := func(addon *v1alpha1.HelmAddon, rendering helm.Rendering) func(*outlook) {
		return func(o *outlook) { o.earlier = []revision{{addon: addon, leg: entry, Rendering: &rendering}} }
	}
	definesDial := func(storage string) []release.Definition {
		return []release.Definition{{Name: "dials", Kind: dial.GVK.GroupKind(), Versions: []string{storage}, Storage: storage}}
	}
	inFolder := definesDial("v1")
	inFolder[0].IfMissing = true
	unchanged := func(*outlook) {}
	for name, tc := range map[string]struct {
		object release.Object
		cause  release.ObjectionCause
		plan   func(*outlook)
		want   string
	}{
		"invalid":                        {job, release.Invalid, unchanged, holds},
		"invalid on any minor":           {job, release.Invalid, func(o *outlook) { o.newMinor = true }, holds},
		"a hook may delete it first":     {job, release.Invalid, func(o *outlook) { o.HasPreHook = true }, warns},
		"an earlier revision deletes it": {job, release.Invalid, after(own, helm.Rendering{}), warns},
		"an earlier revision keeps it":   {job, release.Invalid, after(own, helm.Rendering{Objects: []release.Object{job}}), holds},
		"a field of a later minor":       {job, release.TooNew, unchanged, holds},
		"on that minor":                  {job, release.TooNew, func(o *outlook) { o.newMinor = true }, warns},
		"its CRD changes first":          {dial, release.Invalid, after(other, helm.Rendering{Definitions: definesDial("v1")}), warns},
		"an unserved kind":               {dial, release.Unserved, after(other, helm.Rendering{}), holds},
		"which an operator may define":   {dial, release.Unserved, func(o *outlook) { after(other, helm.Rendering{})(o); o.needs = map[string]bool{"other": true} }, warns},
		"denied":                         {job, release.Denied, unchanged, holds},
		"by a webhook that may change":   {job, release.Denied, after(other, helm.Rendering{}), warns},
		"another's object":               {job, release.Foreign, unchanged, holds},
		"after an unrelated revision":    {job, release.Foreign, after(other, helm.Rendering{}), holds},
		"after that of a dependency":     {job, release.Foreign, func(o *outlook) { after(other, helm.Rendering{})(o); o.needs = map[string]bool{"other": true} }, warns},
		"after its owner drops it":       {job, release.Foreign, func(o *outlook) { after(other, helm.Rendering{})(o); o.earlier[0].before = []release.Object{job} }, warns},
		"from another namespace": {job, release.Foreign, func(o *outlook) {
			after(other, helm.Rendering{})(o)
			o.earlier[0].before, o.Objections[0].ClusterWide = []release.Object{{GVK: job.GVK, Namespace: "theirs", Name: job.Name}}, true
		}, warns},
		"a CRD that only an edit of crds replaces": {dial, release.Invalid, func(o *outlook) {
			after(other, helm.Rendering{Definitions: definesDial("v1")})(o)
			o.earlier[0].folderOnly = true
		}, warns},
		"which changes no webhook":       {job, release.Denied, func(o *outlook) { after(other, helm.Rendering{})(o); o.earlier[0].folderOnly = true }, holds},
		"a CRD that is not replaced":     {dial, release.Invalid, func(o *outlook) { o.Definitions = inFolder }, holds},
		"unless a hook does that":        {dial, release.Invalid, func(o *outlook) { o.Definitions, o.HasPreHook, o.Objections[0].Exists = inFolder, true, false }, warns},
		"another's that is not replaced": {dial, release.Invalid, after(other, helm.Rendering{Definitions: inFolder}), holds},
		"unless its hook does that":      {dial, release.Invalid, after(other, helm.Rendering{Definitions: inFolder, Hooks: []release.Object{job}}), warns},
		"no answer":                      {job, release.Unanswered, unchanged, warns},
		"a stored version":               {dial, release.StoredVersion, unchanged, v1alpha1.ReasonStoredVersionDropped},
		"which a hook may migrate":       {dial, release.StoredVersion, func(o *outlook) { o.HasPreHook = true }, warns},
		"one that the plan itself will add": {job, release.Unanswered, func(o *outlook) {
			after(own, helm.Rendering{Definitions: definesDial("v1")})(o)
			o.Definitions = definesDial("v2")
		}, v1alpha1.ReasonStoredVersionDropped},
	} {
		t.Run(name, func(t *testing.T) {
			o := outlook{served: func(release.Object) bool { return false }, revision: revision{
				addon: own, leg: entry, Rendering: &helm.Rendering{Objections: []release.Objection{{Object: tc.object, Cause: tc.cause, Exists: true}}},
			}}
			tc.plan(&o)
			fault, doubt := o.judge()
			NewWithT(t).Expect(cmp.Or(fault, doubt).reason).To(Equal(tc.want))
		})
	}
}
