package addons

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/helm"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

func TestCRDIsSafeOnlyIfTakenOverInTime(t *testing.T) {
	const droppedAt = 2
	crd := []release.Object{{GVK: release.CRDKind, Name: "dials"}}
	for takenAt, lost := range map[int]int{1: 0, droppedAt: 0, 3: 1} {
		whole := &rehearsal{addon: &v1alpha1.HelmAddon{Spec: v1alpha1.HelmAddonSpec{DependsOn: []string{"split"}}}, stored: release.Content{Objects: crd}}
		whole.noteDropped(nil, leg{at: droppedAt, entry: &candidate{}})
		split := &rehearsal{addon: &v1alpha1.HelmAddon{Spec: v1alpha1.HelmAddonSpec{Adoption: v1alpha1.AdoptObjects}}}
		split.addon.Name = "split"
		split.note(leg{at: takenAt}, &helm.Rendering{Objects: crd})
		split.stored.Objects = crd
		NewWithT(t).Expect(droppedCRDs([]*rehearsal{whole, split})).To(HaveLen(lost), "taken over at %d", takenAt)
	}
}
