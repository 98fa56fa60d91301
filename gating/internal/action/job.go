package action

import (
	"cmp"
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// A Job outlasts a change of leader, so that its result is seen, and by default is there for a day to read its logs.
const minJobTTL, defaultJobTTL = 3600, 24 * 3600

// followJob looks at the action's Jobs, and creates one if none has run for this attempt and none still runs.
func followJob(ctx context.Context, c call) outcome {
	if c.subject.Workload == nil {
		return running(v1alpha1.ReasonObservationFailed, "there is no connection to the cluster")
	}
	cluster, job := c.subject.Workload.Client, newJob(c)
	var jobs batchv1.JobList
	// Anyone can copy the label, so only those who may write in this namespace are believed.
	if err := cluster.List(ctx, &jobs, client.InNamespace(job.Namespace), client.MatchingLabels(job.Labels)); err != nil {
		return running(v1alpha1.ReasonObservationFailed, "listing Jobs: "+err.Error())
	}
	if result, found := judgeJobs(jobs.Items, nameOf(job), c.record.Job); found {
		return result
	}
	switch err := client.IgnoreAlreadyExists(cluster.Create(ctx, job)); {
	case apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsBadRequest(err):
		return failed(v1alpha1.ReasonActionFailed, "the cluster refuses the Job: "+err.Error())
	case err != nil:
		return running(v1alpha1.ReasonObservationFailed, "creating the Job: "+err.Error())
	default:
		return judgeJob(job)
	}
}

// judgeJobs is given the names of this attempt's Job, and of the one that was last seen.
func judgeJobs(jobs []batchv1.Job, own, seen string) (result outcome, found bool) {
	var failure outcome
	for i := range jobs {
		switch judged := judgeJob(&jobs[i]); {
		case judged.state == v1alpha1.ActionSucceeded:
			return judged, true
		case judged.state == v1alpha1.ActionRunning:
			if result = judged; judged.job != own {
				result.message = "Job " + judged.job + " of an earlier attempt has not finished. Deleting it lets this attempt begin"
			}
		case judged.job == own:
			failure = judged
		}
	}
	if result = cmp.Or(result, failure); result.state == "" && seen == own {
		result = failed(v1alpha1.ReasonActionFailed, "Job "+own+" was deleted before it was seen to succeed")
	}
	return result, result.state != ""
}

func judgeJob(job *batchv1.Job) outcome {
	name := nameOf(job)
	result := running(v1alpha1.ReasonActionRunning, "Job "+name+" has not finished")
	for _, c := range job.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobComplete:
			result = succeeded("Job " + name + " succeeded")
		case c.Type == batchv1.JobFailed:
			result = failed(v1alpha1.ReasonActionFailed, "Job "+name+" failed: "+cmp.Or(c.Message, c.Reason))
		}
	}
	result.job = name
	return result
}

func nameOf(job *batchv1.Job) string { return client.ObjectKeyFromObject(job).String() }

// newJob needs a valid action.
func newJob(c call) *batchv1.Job {
	spec, _ := jobSpec(c.Job, nil)
	spec.TTLSecondsAfterFinished = new(max(ptr.Deref(spec.TTLSecondsAfterFinished, defaultJobTTL), minJobTTL))
	// The cluster ends a Job that has timed out, so that a retry need not wait for it.
	limit := max(1, int64(timeout(c.Action).Seconds()))
	spec.ActiveDeadlineSeconds = new(min(ptr.Deref(spec.ActiveDeadlineSeconds, limit), limit))
	pod, about := &spec.Template.Spec, describe(c)
	pod.RestartPolicy = cmp.Or(pod.RestartPolicy, corev1.RestartPolicyNever)
	env := []corev1.EnvVar{
		{Name: "LOCKKEEPER_CLUSTER_NAME", Value: about.Cluster.Name}, {Name: "LOCKKEEPER_CLUSTER_NAMESPACE", Value: about.Cluster.Namespace},
		{Name: "LOCKKEEPER_STAGE", Value: string(about.Stage)}, {Name: "LOCKKEEPER_FROM_VERSION", Value: about.FromVersion},
		{Name: "LOCKKEEPER_STEP_VERSION", Value: about.StepVersion}, {Name: "LOCKKEEPER_TARGET_VERSION", Value: about.TargetVersion},
	}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			containers[i].Env = slices.Concat(env, containers[i].Env)
		}
	}
	return &batchv1.Job{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: cmp.Or(c.Job.Namespace, metav1.NamespaceDefault), Name: "lockkeeper-" + c.Name + "-" + digest(5, c.record.ID, c.record.Attempt),
		Labels: map[string]string{v1alpha1.ActionIDLabel: c.record.ID},
	}}
}
