package e2e

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/test/charts"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
)

// A fault that was seen of someone else's addon does not end with a change that mends nothing.
func TestObservedFaultOutlastsAnUnrelatedChange(t *testing.T) {
	t.Parallel()
	env := shared(t)
	r := newAddonRig(t, env, env.NewCluster(sandbox.ClusterOptions{Workers: 2}))
	staysUnready := func(r *addonRig, addon *v1alpha1.HelmAddon) {
		r.t.Helper()
		r.Consistently(func() (v1alpha1.AddonStatus, error) {
			r.Eventually(func() error { return r.cluster.Annotate(r.ctx, "lockkeeper.test/look", time.Now().String()) }).Should(Succeed())
			return r.cluster.Addon(r.ctx, addon.Name)
		}, aFewRetries, "500ms").Should(HaveField("State", Not(Equal(v1alpha1.AddonReady))))
	}
	r.together(map[string]func(*addonRig){
		"a Node that fell sick": func(r *addonRig) {
			chart := r.packed(charts.New("agent", "1.0.0", charts.WithTemplate(charts.DeploymentTemplate, `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent},
  spec: {selector: {matchLabels: {app: agent}}, template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: agent, image: "example.invalid/agent:1.0"}]}}}}`)))
			r.helm("install", "agent", chart)
			r.checkWorkerHealth(false)
			machines, err := r.cluster.Machines(r.ctx)
			r.Expect(err).NotTo(HaveOccurred())
			// These times are in whole seconds.
			time.Sleep(2 * time.Second)
			r.Expect(r.cluster.KillNode(r.ctx, machines[0].Name)).To(Succeed())
			r.Eventually(r.ctx, r.unhealthyMachines).Should(HaveLen(1))
			addon := r.observe("agent", "helmRelease: {namespace: default, name: agent}")
			r.await(addon, v1alpha1.ReasonNotReady, "this release may be why")

			time.Sleep(2 * time.Second)
			r.helm("upgrade", "agent", chart, "--set", "unrelated=true")
			staysUnready(r, addon)
			r.Expect(r.cluster.Addon(r.ctx, "agent")).To(HaveField("Revision", BeEquivalentTo(2)))
			r.Expect(env.Client.Delete(r.ctx, &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace, Name: machines[0].Name}})).To(Succeed())
			r.Eventually(r.ctx, r.unhealthyMachines).Should(BeEmpty())
			r.Expect(r.lookAgain(addon, v1alpha1.ReasonReady).SuspectedSince).To(BeNil())
		},
		"a Job that failed": func(r *addonRig) {
			r.helm("install", "app", r.packed(charts.New("app", "1.0.0", charts.WithTemplate("job.yaml",
				`{apiVersion: batch/v1, kind: Job, metadata: {name: setup}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: example.invalid/fail}]}}}}`))),
				"--set", "image=example.invalid/app:1.0.0")
			job := r.awaitJob("setup", jobFailed())
			addon := r.observe("app", "helmRelease: {namespace: default, name: app}, workload: {kind: Deployment, namespace: default, name: app}")
			r.await(addon, v1alpha1.ReasonReadinessFailed, "Job setup")
			r.Expect(r.cluster.Workload.Client.Delete(r.ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
			scaled := releaseDeployment("app")
			r.editLive(scaled, func() { scaled.Spec.Replicas = new(int32(3)) })
			staysUnready(r, addon)
		},
	})
}
