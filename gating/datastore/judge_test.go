package datastore

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/finding"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/finding/findingtest"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/provider"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/storage"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/storage/fault"
)

func TestJudgeEvidence(t *testing.T) {
	of := func(kind fault.Kind) []check.Finding {
		return finding.Only(storage.JudgeFault("store", "host:1", fault.New(kind, "why")))
	}
	healthy := finding.Only(finding.Passed(v1alpha1.ReasonDatastoreHealthy, "store", ""))
	for _, tc := range []struct {
		name  string
		store []check.Finding
		api   readiness
		probe v1alpha1.DatastoreProbe
		want  []string
	}{
		{"both agree", healthy, ready, "", []string{"Passed/DatastoreHealthy"}},
		{"the API server cannot use a healthy store", healthy, notReady, "", []string{"Passed/DatastoreHealthy", "Failed/DatastoreNotReady"}},
		{"no connection", healthy, notConnected, "", []string{"Passed/DatastoreHealthy", "Unknown/ClusterUnreachable"}},
		{"no route, so the API server speaks", of(fault.Unreachable), ready, "", []string{"Passed/DatastoreReadyByAPIServer"}},
		{"unless the policy forbids it", of(fault.Unreachable), ready, v1alpha1.DatastoreProbeDirect, []string{"Unknown/DatastoreUnreachable"}},
		{"or it has nothing to say", of(fault.Unreachable), notOffered, "", []string{"Unknown/DatastoreUnreachable"}},
		{"down for both", of(fault.Unreachable), notReady, "", []string{"Failed/DatastoreUnreachable", "Failed/DatastoreNotReady"}},
		{"a hang is not excused", of(fault.Silent), ready, "", []string{"Failed/DatastoreNotAnswering"}},
		{"nor a certificate", of(fault.TLS), ready, "", []string{"Failed/DatastoreTLSFailed"}},
		{"nor a refusal", of(fault.Denied), ready, "", []string{"Failed/DatastoreAccessDenied"}},
		{"an unknown provider", nil, ready, v1alpha1.DatastoreProbeDirect, []string{"Passed/DatastoreReadyByAPIServer"}},
		{"nothing to look at", nil, notOffered, "", []string{"Passed/NotApplicable"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			findingtest.Expect(t, judgeEvidence(tc.store, tc.api, tc.probe, &clusterv1.Cluster{}), "", tc.want...)
		})
	}
}

func TestJudgeBackup(t *testing.T) {
	now := time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)
	var snapshots *provider.Snapshots
	judge := func(hook v1alpha1.Hook, maxAge v1alpha1.Duration, value string) []check.Finding {
		subject := &check.Subject{Cluster: &clusterv1.Cluster{}, Request: v1alpha1.HookRequest{Hook: hook}}
		subject.Policy.Checks.Datastore.MaxBackupAge = maxAge
		if value != "" {
			subject.Cluster.Annotations = map[string]string{v1alpha1.LastBackupAnnotation: value}
		}
		return judgeBackup(subject, snapshots, now)
	}
	const before = v1alpha1.BeforeControlPlaneUpgrade
	findingtest.Expect(t, judge(before, "", ""), "")
	findingtest.Expect(t, judge(v1alpha1.AfterControlPlaneUpgrade, "1h", ""), "")
	findingtest.Expect(t, judge(before, "1h", "2030-01-02T01:30:00+02:00"), "")
	findingtest.Expect(t, judge(before, "1h", ""), "no backup", "Failed/BackupMissing")
	findingtest.Expect(t, judge(before, "1h", "yesterday"), "not in RFC 3339", "Failed/BackupMissing")
	findingtest.Expect(t, judge(before, "1h", "2099-01-01T00:00:00Z"), "future", "Failed/BackupMissing")
	findingtest.Expect(t, judge(v1alpha1.BeforeClusterUpgrade, "1h", "2030-01-01T22:59:00Z"), "more than 1h", "Failed/BackupTooOld")

	snapshots = &provider.Snapshots{Kind: "Record", Taken: []time.Time{now.Add(time.Hour)}}
	findingtest.Expect(t, judge(before, "1h", ""), "no Record can be restored", "Failed/BackupMissing")
	snapshots.Taken = append(snapshots.Taken, now.Add(-2*time.Hour))
	findingtest.Expect(t, judge(before, "1h", ""), "Take an etcd snapshot", "Failed/BackupTooOld")
	findingtest.Expect(t, judge(before, "3h", "2020-01-01T00:00:00Z"), "")
	snapshots.Err = errors.New("refused")
	findingtest.Expect(t, judge(before, "1h", ""), "refused", "Unknown/ObservationFailed")
	findingtest.Expect(t, judge(before, "1h", "2030-01-01T23:30:00Z"), "")
}

func TestJudgeStorageVersions(t *testing.T) {
	one := func(name, resource string, day int, condition string) storageVersionMigration {
		var m servedMigration
		NewWithT(t).Expect(json.Unmarshal(fmt.Appendf(nil, `{"spec":{"resource":{"resource":%q}},"status":{"conditions":[{"type":%q,"status":"True"}]}}`, resource, condition), &m)).To(Succeed())
		m.Name, m.CreationTimestamp = name, metav1.Date(2030, 1, day, 0, 0, 0, 0, time.UTC)
		return m.kept(storageVersionGroups[0])
	}
	judge := func(all ...storageVersionMigration) []check.Finding { return judgeStorageVersions(all) }
	const running, broken = "Waiting/StorageVersionMigrationRunning", "Failed/StorageVersionMigrationFailed"
	findingtest.Expect(t, judge(one("a", "pods", 1, "Failed"), one("b", "pods", 2, "Succeeded")), "")
	findingtest.Expect(t, judge(one("a", "pods", 1, "Failed"), one("b", "pods", 2, "Running")), "k8s.io b:", running)
	findingtest.Expect(t, judge(one("a", "pods", 2, "Failed"), one("b", "pods", 1, "Succeeded")), "k8s.io a:", broken)
	findingtest.Expect(t, judge(one("a", "pods", 1, "Failed"), one("b", "secrets", 2, "Succeeded"), one("c", "jobs", 2, "")), "", broken, running)
}
