package kamaji

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/finding"
	kamajiv1 "github.com/lockkeeper-capi/lockkeeper/internal/kamaji"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
	"github.com/lockkeeper-capi/lockkeeper/internal/parallel"
)

// hosted is a tenant's objects in the cluster that hosts it.
type hosted struct {
	host   *kamajiv1.Host
	tenant *kamajiv1.Tenant
	// store is the DataStore in use, and target another that is asked for. Either is nil if it does not exist.
	store, target *kamajiv1.DataStore
	deployment    *appsv1.Deployment
	pods          []corev1.Pod
	replicaSets   []metav1.PartialObjectMetadata
	jobs          []batchv1.Job
}

func (p *Provider) checkStore(ctx context.Context, r *run) []check.Finding {
	owner, host, unobserved := p.locate(ctx, r.Subject)
	if host == nil {
		return unobserved
	}
	h, unobserved := p.observeHosted(ctx, host, owner.Spec.DataStoreName)
	if h != nil && h.migration("", owner).leftOver() {
		// The tenant is read before its Jobs, so a migration that began in between has a Job that nothing asked for.
		h, unobserved = p.observeHosted(ctx, host, owner.Spec.DataStoreName)
	}
	if h == nil {
		return unobserved
	}
	// A dry run, whose request has no time, starts no watch: reconciling its idle Cluster would call Forget, and cancel a comparison.
	if !r.Request.RequestedAt.IsZero() {
		p.watches.follow(ctx, client.ObjectKeyFromObject(r.Cluster), host)
	}
	if r.cause = judgeSleep(h.tenant, r.ControlPlane.Ref()); r.cause != nil {
		return nil
	}
	current := h.tenant.Status.Storage.DataStoreName
	if current == "" {
		return finding.Only(finding.Lagging(finding.LongGrace, v1alpha1.ReasonDatastoreNotSetUp, h.tenantRef(), "has no datastore yet", "Check that Kamaji is running, and read its log"))
	}

	m := h.migration(r.ControlPlane.Ref(), owner)
	var view tenantView
	var health storeHealth
	var topology topologyStore
	var overrides, upcoming []check.Finding
	parallel.Do(
		func() { view = observeTenantView(ctx, r, h.tenant) },
		func() { health = probeDataStore(ctx, r, h, current, h.store) },
		func() { overrides = probeOverrides(ctx, r, h) },
		func() {
			topology = observeTopology(ctx, r)
			m.next, upcoming = checkUpcoming(ctx, r, h, m, topology)
		},
	)
	m.frozen, m.fromClass = view.frozen, topology.name != ""
	findings, last := judgeMigration(m), h.lastMigration(r.Migration)
	// While a migration is under way the stores are expected to differ, and without the API server's view nothing can be verified.
	seen := !view.born.IsZero()
	if seen && !slices.ContainsFunc(findings, underWay) {
		findings = append(findings, p.verify(ctx, r, h, m, view, health, last)...)
		if last != nil && r.settings.Probe != v1alpha1.DatastoreProbeAPIServer {
			findings = append(findings, verifyEarlier(ctx, h, m.tenantRef, health.serving, last)...)
		}
	}
	// A fault that has been found explains why nothing is written. A missing route to the store does not.
	failed := func(f check.Finding) bool { return f.Result == v1alpha1.ResultFailed }
	if seen && !finding.AnyHolds(findings) && !slices.ContainsFunc(health.findings, failed) {
		findings = append(findings, judgeWrites(m, view.renewed, time.Now())...)
	}
	findings = append(findings, health.findings...)
	over := seen && settled(m, last, findings, time.Now())
	if last != nil {
		last.Settled = over
	}
	p.observed.Store(client.ObjectKeyFromObject(r.Cluster), observed{record: last, unsettled: !over})
	return slices.Concat(findings, upcoming, overrides)
}

// underWay reports whether a finding of judgeMigration means that the stores may still change. A freeze that is left
// behind does not: it waits for a person, and the new store's history would be compacted meanwhile.
func underWay(f check.Finding) bool {
	return f.Result.Holds() && f.Reason != v1alpha1.ReasonMigrationFreezeLeftBehind
}

// observeHosted returns nil, and why, unless everything could be read. want is the store that the tenant's owner names, if any.
func (p *Provider) observeHosted(ctx context.Context, host *kamajiv1.Host, want string) (*hosted, []check.Finding) {
	h := &hosted{host: host}
	var err error
	if h.tenant, err = host.ReadTenant(ctx); err != nil {
		return nil, finding.Only(check.Unobserved(h.tenantRef(), err))
	}
	if h.tenant == nil {
		return nil, finding.Only(finding.Lagging(finding.ShortGrace, v1alpha1.ReasonDatastoreNotSetUp, h.tenantRef(), "does not exist, so its datastore is not known",
			"Check that Kamaji and its Cluster API provider are installed and running"))
	}
	current, wanted := h.tenant.Status.Storage.DataStoreName, cmp.Or(want, h.tenant.Spec.DataStore)
	type read struct {
		object string
		do     func() error
	}
	reads := []read{
		{h.deploymentRef(), func() (err error) { h.deployment, err = host.ReadDeployment(ctx); return }},
		{"the pods of " + h.tenantRef(), func() (err error) { h.pods, err = host.ReadPods(ctx); return }},
		{"the ReplicaSets of " + h.tenantRef(), func() (err error) { h.replicaSets, err = host.ReadReplicaSets(ctx); return }},
		{"the Jobs of " + h.tenantRef(), func() (err error) { h.jobs, err = p.readJobs(ctx, h); return }},
	}
	if current != "" {
		reads = append(reads, read{storeRef(current), func() (err error) { h.store, err = host.ReadDataStore(ctx, current); return }})
	}
	if wanted != "" && wanted != current {
		reads = append(reads, read{storeRef(wanted), func() (err error) { h.target, err = host.ReadDataStore(ctx, wanted); return }})
	}
	for i, err := range parallel.Map(reads, func(r read) error { return r.do() }) {
		if err != nil {
			return nil, finding.Only(check.Unobserved(reads[i].object, err))
		}
	}
	return h, nil
}

// readJobs takes the Jobs' names from the watch, which saves listing every namespace. While a migration is asked for
// it lists them all the same, since the watch may not have seen the new Job yet.
func (p *Provider) readJobs(ctx context.Context, h *hosted) ([]batchv1.Job, error) {
	if keys, known := p.watches.jobs(h.host); known && h.tenant.Spec.DataStore == h.tenant.Status.Storage.DataStoreName {
		return h.host.ReadJobs(ctx, keys)
	}
	return h.host.FindJobs(ctx)
}

func (h *hosted) tenantRef() string {
	return check.Ref(kamajiv1.TenantKind.Kind, h.host.Tenant.Namespace, h.host.Tenant.Name)
}

func (h *hosted) deploymentRef() string {
	return check.Ref("Deployment", h.host.Tenant.Namespace, h.host.Tenant.Name)
}

func storeRef(name string) string { return check.Ref(kamajiv1.DataStoreKind.Kind, "", name) }

// prefix is where the tenant's keys are in etcd.
func (h *hosted) prefix() string { return "/" + h.tenant.Status.Storage.Setup.Schema + "/" }

// migration reduces the objects to the facts that judgeMigration needs.
func (h *hosted) migration(ownerRef string, owner *kamajiv1.ControlPlane) migration {
	storage := h.tenant.Status.Storage
	m := migration{
		ownerRef: ownerRef, tenantRef: h.tenantRef(), deploymentRef: h.deploymentRef(),
		want: owner.Spec.DataStoreName, spec: cmp.Or(h.tenant.Spec.DataStore, storage.DataStoreName), status: storage.DataStoreName,
		phase: h.tenant.Phase(), paused: h.tenant.Paused(), job: h.job(), prefix: h.prefix(),
		newMinor: kubeversion.Minor(h.tenant.Spec.Kubernetes.Version) != kubeversion.Minor(h.tenant.Status.KubernetesResources.Version.Version),
	}
	if m.target() != m.status {
		m.targetFault = targetFault(h.store, h.target)
	}
	if h.deployment != nil {
		m.template = h.deployment.Spec.Template.Labels[kamajiv1.StoreLabel]
	}
	// With kine the store is named only in a Secret, so the label alone does not show what a pod started with.
	throughKine := h.store != nil && h.store.Spec.Driver != kamajiv1.DriverEtcd
	for _, pod := range h.pods {
		checksum := pod.Annotations[kamajiv1.ConfigAnnotation]
		outdated := throughKine && checksum != "" && storage.Config.Checksum != "" && checksum != storage.Config.Checksum
		if pod.Labels[kamajiv1.StoreLabel] != m.status || outdated {
			m.oldPods = append(m.oldPods, pod.Name)
		} else if slices.ContainsFunc(pod.Status.Conditions, isReady) {
			m.newPodReady = true
		}
	}
	return m
}

func isReady(c corev1.PodCondition) bool {
	return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
}

// targetFault says why Kamaji cannot migrate to target, if it cannot.
func targetFault(current, target *kamajiv1.DataStore) string {
	switch {
	case target == nil:
		return "does not exist"
	case target.Status.Ready != nil && !*target.Status.Ready:
		return "is not ready"
	case current != nil && current.Spec.Driver != target.Spec.Driver:
		return "has driver " + string(target.Spec.Driver) + ", and Kamaji cannot migrate to it from " + string(current.Spec.Driver)
	}
	return ""
}

// job returns the one Job that Kamaji looks at. Those of an earlier tenant of the same name have another UID.
func (h *hosted) job() *job {
	for _, name := range []string{"migrate-" + string(h.tenant.UID), "migrate-" + h.tenant.Namespace + "-" + h.tenant.Name} {
		if i := slices.IndexFunc(h.jobs, func(j batchv1.Job) bool { return j.Name == name }); i >= 0 {
			return decodeJob(&h.jobs[i])
		}
	}
	return nil
}

func decodeJob(j *batchv1.Job) *job {
	decoded := &job{ref: check.Ref("Job", j.Namespace, j.Name), created: j.CreationTimestamp.Time}
	if j.Status.CompletionTime != nil {
		decoded.completed = j.Status.CompletionTime.Time
	}
	for _, container := range j.Spec.Template.Spec.Containers {
		for _, arg := range container.Args {
			if target, found := strings.CutPrefix(arg, "--target-datastore="); found {
				decoded.target = target
			}
		}
	}
	for _, condition := range j.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			decoded.complete = decoded.complete || condition.Type == batchv1.JobComplete
			decoded.failed = decoded.failed || condition.Type == batchv1.JobFailed
		}
	}
	return decoded
}

// origin returns the store that the tenant last left, and the ReplicaSet that shows it. Kamaji records it nowhere else.
func (h *hosted) origin() (store, evidence string) {
	newest := -1
	for i := range h.replicaSets {
		set := &h.replicaSets[i]
		revision, _ := strconv.Atoi(set.Annotations["deployment.kubernetes.io/revision"])
		name := set.Labels[kamajiv1.StoreLabel]
		own := h.deployment != nil && metav1.IsControlledBy(set, h.deployment)
		if own && name != h.tenant.Status.Storage.DataStoreName && revision > newest {
			newest, store, evidence = revision, name, string(set.UID)+"/"+strconv.Itoa(revision)
		}
	}
	return store, evidence
}
