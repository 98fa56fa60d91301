package kamaji

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/finding/findingtest"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/storage/etcd"
)

func TestFaultOnRecordNeedsNoStore(t *testing.T) {
	keys := []string{"secrets/app/key"}
	for want, found := range map[string]etcd.Comparison{
		"Failed/MigrationLostData":    {Compared: true, Recreated: keys},
		"Failed/MigrationRevivedData": {Compared: true, Revived: keys},
		"Failed/MigrationStaleData":   {Compared: true, RolledBack: keys},
	} {
		last := &v1alpha1.MigrationRecord{From: "a", To: "b"}
		record(last, found)
		findingtest.Expect(t, judgeRecorded("tenant", "/p/", last, ""), keys[0], want)
		record(last, etcd.Comparison{Compared: true})
		NewWithT(t).Expect(last).To(Equal(&v1alpha1.MigrationRecord{From: "a", To: "b", Verified: true}))
	}
}

func TestCarriedLosses(t *testing.T) {
	g, first := NewWithT(t), v1alpha1.MigrationLoss{From: "a", To: "b", LostKeys: []string{"one"}}
	recorded := &v1alpha1.MigrationRecord{From: "b", To: "c", EarlierLosses: []v1alpha1.MigrationLoss{first}}
	g.Expect(carriedLosses(recorded, "d")).To(ConsistOf(first))
	recorded.LostKeys = []string{"two"}
	g.Expect(carriedLosses(recorded, "d")).To(HaveLen(2))
	g.Expect(carriedLosses(recorded, "a")).To(ConsistOf(HaveField("From", "b")), "the store that has a key is back in use")
	g.Expect(carriedLosses(nil, "b")).To(BeEmpty())
}
