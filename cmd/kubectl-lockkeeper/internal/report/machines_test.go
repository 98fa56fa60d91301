package report

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/snapshot"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/terminal"
)

type approvalReader struct {
	client.Reader
	items []v1alpha1.GateApproval
	err   error
}

func (r approvalReader) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*v1alpha1.GateApprovalList).Items = r.items
	return r.err
}

func TestMachineDecisions(t *testing.T) {
	day := func(n int) *metav1.Time { return &metav1.Time{Time: time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC)} }
	approval := func(cluster, machine string, made int) v1alpha1.GateApproval {
		return v1alpha1.GateApproval{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: *day(made)}, Spec: v1alpha1.GateApprovalSpec{Cluster: cluster, Machine: machine}}
	}
	cluster := &snapshot.Cluster{Cluster: &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "demo"}}}
	cluster.Gate.Status.History = []v1alpha1.UpgradeRun{
		{ToVersion: "v1.33.0", Result: v1alpha1.RunInProgress, StartedAt: *day(5)},
		{ToVersion: "v1.32.0", Result: v1alpha1.RunCompleted, StartedAt: *day(1), FinishedAt: day(3)},
	}
	render := func(version string, reader approvalReader) string {
		r := OfCluster(cluster, version, day(9).Time)
		NewWithT(t).Expect(r.ReadMachineDecisions(t.Context(), reader)).To(Succeed())
		var out strings.Builder
		r.Markdown(&terminal.Printer{Out: &out})
		return out.String()
	}
	reader := approvalReader{items: []v1alpha1.GateApproval{
		approval("demo", "m2", 2), approval("demo", "m4", 4), approval("demo", "m6", 6), approval("demo", "", 6), approval("other", "m7", 7),
	}}
	for version, want := range map[string]string{"": "m6 m4 m2", "v1.33.0": "m6 m4", "v1.32.0": "m2", "v1.31.0": ""} {
		got := regexp.MustCompile(`\bm\d\b`).FindAllString(render(version, reader), -1)
		NewWithT(t).Expect(strings.Join(got, " ")).To(Equal(want), version)
	}
	forbidden := approvalReader{err: apierrors.NewForbidden(schema.GroupResource{}, "", nil)}
	NewWithT(t).Expect(render("", forbidden)).To(ContainSubstring("Not checked: decisions about single Machines"))
}
