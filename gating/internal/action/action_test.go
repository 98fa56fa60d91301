package action

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/internal/recovery"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

func TestOnlyAnExplicitYesSucceeds(t *testing.T) {
	for _, tt := range []struct {
		status int
		body   string
		want   v1alpha1.ActionState
	}{
		{200, `{"decision": "yes"}`, v1alpha1.ActionSucceeded},
		{202, `{"decision": "notYet"}`, v1alpha1.ActionRunning},
		{503, `{"decision": "yes", "reason": "private"}`, v1alpha1.ActionRunning},
		{200, `{"decision": "no"}`, v1alpha1.ActionFailed},
		{200, `<html>private`, v1alpha1.ActionFailed},
		{200, `{"reason": "private"}`, v1alpha1.ActionFailed},
		{200, `{"decision": "yes", "reason": 1}`, v1alpha1.ActionFailed},
		{204, ``, v1alpha1.ActionFailed},
		{302, `{"decision": "yes"}`, v1alpha1.ActionFailed},
	} {
		g, got := NewWithT(t), sender{url: "http://127.0.0.1/private"}.judge(tt.status, []byte(tt.body))
		g.Expect(got.state).To(Equal(tt.want), tt.body)
		g.Expect(got.message).NotTo(ContainSubstring("private"))
	}
}

func TestAJobIsCreatedOnlyIfNoneRunsOrHasRun(t *testing.T) {
	job := func(name string, end batchv1.JobConditionType) batchv1.Job {
		return batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: name},
			Status:     batchv1.JobStatus{Conditions: []batchv1.JobCondition{{Type: end, Status: corev1.ConditionTrue}}},
		}
	}
	for name, tt := range map[string]struct {
		jobs []batchv1.Job
		seen string
		want v1alpha1.ActionState
	}{
		"none yet":               {nil, "", ""},
		"an earlier one failed":  {[]batchv1.Job{job("old", batchv1.JobFailed)}, "n/old", ""},
		"an earlier one runs":    {[]batchv1.Job{job("old", batchv1.JobSuspended)}, "", v1alpha1.ActionRunning},
		"an earlier one is done": {[]batchv1.Job{job("old", batchv1.JobComplete)}, "", v1alpha1.ActionSucceeded},
		"it failed":              {[]batchv1.Job{job("own", batchv1.JobFailed)}, "", v1alpha1.ActionFailed},
		"it has vanished":        {nil, "n/own", v1alpha1.ActionFailed},
	} {
		got, found := judgeJobs(tt.jobs, "n/own", tt.seen)
		NewWithT(t).Expect(got.state).To(Equal(tt.want), name)
		NewWithT(t).Expect(found).To(Equal(tt.want != ""), name)
	}
}

func jobCall(existing ...client.Object) call {
	return call{
		Action:  v1alpha1.Action{Name: "smoke", Job: &v1alpha1.JobAction{Spec: runtime.RawExtension{Raw: []byte(`{"template": {"spec": {"containers": [{"name": "a"}]}}}`)}}},
		record:  v1alpha1.ActionRecord{ID: "id", Attempt: "2", State: v1alpha1.ActionRunning},
		subject: &check.Subject{Cluster: &clusterv1.Cluster{}, Workload: &check.Workload{Client: fake.NewClientBuilder().WithObjects(existing...).Build()}},
	}
}

func TestAJobInAnotherNamespaceProvesNothing(t *testing.T) {
	forged := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: "tenant", Name: "forged", Labels: map[string]string{v1alpha1.ActionIDLabel: "id"}},
		Status:     batchv1.JobStatus{Conditions: []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}},
	}
	NewWithT(t).Expect(followJob(t.Context(), jobCall(forged)).state).To(Equal(v1alpha1.ActionRunning))
}

func TestAJobHasItsWholeTimeoutAfterAnEarlierOne(t *testing.T) {
	g, c := NewWithT(t), jobCall()
	c.record.Job, c.record.StartedAt = "default/earlier", stamp(time.Now().Add(-24*time.Hour))
	runner, err := New(Options{Changed: func(client.ObjectKey) {}})
	g.Expect(err).NotTo(HaveOccurred())
	g.Eventually(func() v1alpha1.ActionRecord {
		return runner.follow(t.Context(), Stage{Objects: &stored.Objects{Cluster: c.subject.Cluster}, Subject: c.subject, Now: time.Now()}, c)
	}, time.Minute).Should(And(HaveField("Job", HavePrefix("default/lockkeeper-smoke")), HaveField("State", v1alpha1.ActionRunning)))
}

func TestAPanicInASnapshotFailsOnlyThatSnapshot(t *testing.T) {
	g := NewWithT(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
	}))
	defer server.Close()
	s3, err := minio.New(server.Listener.Addr().String(), &minio.Options{Region: "here", Creds: credentials.NewStaticV4("id", "secret", "")})
	g.Expect(err).NotTo(HaveOccurred())
	err = (&bucket{client: s3, name: "snapshots"}).stream(t.Context(), "key", func(context.Context, io.Writer) error { panic("malformed") })
	g.Expect(err).To(MatchError(recovery.ErrPanicked))
}

func TestRefusals(t *testing.T) {
	g := NewWithT(t)
	runner, err := New(Options{Kinds: []string{v1alpha1.ActionHTTP}, Hosts: []string{"127.0.0.1:1"}})
	g.Expect(err).NotTo(HaveOccurred())
	job := func(spec string) v1alpha1.Action {
		return v1alpha1.Action{Job: &v1alpha1.JobAction{Spec: runtime.RawExtension{Raw: []byte(spec)}}}
	}
	for says, a := range map[string]v1alpha1.Action{
		"does not allow job":                      job(`{"template": {"spec": {"containers": [{"name": "a"}]}}}`),
		`containers[0].cmd"`:                      job(`{"template": {"spec": {"containers": [{"cmd": ["a"]}]}}}`),
		"job.spec.completions":                    job(`{"completions": 0, "template": {"spec": {"containers": [{}]}}}`),
		"127.0.0.1:2 is not among":                {HTTP: &v1alpha1.HTTPEndpoint{URL: "http://127.0.0.1:2"}},
		"http.url: is not a URL":                  {HTTP: &v1alpha1.HTTPEndpoint{URL: "http://127.0.0.1:x"}},
		"recipients[0]: is not an age public key": {EtcdSnapshot: &v1alpha1.EtcdSnapshotAction{Endpoint: "http://127.0.0.1:1", Recipients: []string{"age1cut"}}},
	} {
		g.Expect(runner.refuse(a)).To(HaveField("Message", ContainSubstring(says)))
	}
	g.Expect(runner.refuse(v1alpha1.Action{HTTP: &v1alpha1.HTTPEndpoint{URL: "http://127.0.0.1:1/ask"}})).To(BeNil())
}
