package observedversion

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

func TestAPublishedRangeStaysUnlessTheAddonIsSeenOutsideIt(t *testing.T) {
	g := NewWithT(t)
	ranges, err := ParseRanges([]v1alpha1.ObservedVersion{{Kubernetes: "1.32", Version: "1.17.x"}, {Kubernetes: "1.33", Version: "1.18.x"}})
	g.Expect(err).NotTo(HaveOccurred())
	for running, want := range map[string]*Range{"1.18.2": ranges[1], "": ranges[1], "1.17.4": nil} {
		g.Expect(ranges.Ahead(ranges[0], "1.18.x", Parse(running))).To(Equal(want), "while it runs %q", running)
	}
	g.Expect(ranges.Ahead(ranges[0], "1.17.x", Parse("1.18.2"))).To(BeNil(), "its owner moved it unasked")
}
