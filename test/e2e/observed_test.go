package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/test/charts"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/kubelet"
)

// observe creates an ObservedAddon from the fields of its spec. By default any version from 1.0 on fits.
func (r *addonRig) observe(name, spec string) *v1alpha1.HelmAddon {
	r.t.Helper()
	object := r.decoded(fmt.Sprintf("{apiVersion: %s, kind: ObservedAddon, metadata: {name: %s}, spec: {clusterSelector: {}, %s}}", v1alpha1.GroupVersion, name, spec))
	if _, given, _ := unstructured.NestedSlice(object.Object, "spec", "versions"); !given {
		r.Expect(unstructured.SetNestedSlice(object.Object, []any{map[string]any{"kubernetes": "*", "version": ">=1.0"}}, "spec", "versions")).To(Succeed())
	}
	r.create(object)
	// await needs no more of it.
	return &v1alpha1.HelmAddon{ObjectMeta: metav1.ObjectMeta{Name: name, Generation: 1}}
}

// lookAgain spares a test the time between two looks at an owner.
func (r *addonRig) lookAgain(addon *v1alpha1.HelmAddon, reason string, words ...string) v1alpha1.AddonStatus {
	r.t.Helper()
	r.Eventually(func() error { return r.cluster.Annotate(r.ctx, "lockkeeper.test/look", time.Now().String()) }).Should(Succeed())
	return r.await(addon, reason, words...)
}

func publishedIn(c client.Reader, key client.ObjectKey) func(context.Context) (map[string]string, error) {
	return func(ctx context.Context) (map[string]string, error) {
		var published corev1.ConfigMap
		err := c.Get(ctx, key, &published)
		return published.Data, err
	}
}

// The helm CLI owns two releases. A person moves one, and the other follows what is published, as Flux would have it.
func TestObservedAddonGatesUpgrade(t *testing.T) {
	t.Parallel()
	env := shared(t)
	r, sh, from, to := newAddonRig(t, env, env.NewCluster(sandbox.ClusterOptions{})), newCLIShell(t, env), env.Versions[0], env.Versions[1]
	r.helm("install", "cilium", r.packed(charts.New("cilium", "1.17.4")))
	r.helm("install", "csi", r.packed(charts.New("csi", "1.17.0")))
	ranges := fmt.Sprintf(`versions: [{kubernetes: %q, version: 1.17.x}, {kubernetes: %q, version: 1.18.x}]`, sandbox.Minor(from), sandbox.Minor(to))
	cni := r.observe("cni", "stage: BeforeControlPlaneUpgrade, helmRelease: {namespace: default, name: cilium}, "+ranges)
	csi := r.observe("csi", "helmRelease: {namespace: default, name: csi}, publish: {cluster: Workload, namespace: default, name: versions}, "+ranges)
	mesh := env.NewAddon("mesh", plainEntry(from, "1.0.0"), plainEntry(to, "1.1.0"))
	mesh.Spec.Stage, mesh.Spec.DependsOn = v1alpha1.BeforeControlPlaneUpgrade, []string{"cni"}
	r.install(mesh)
	r.Expect(r.ready(cni)).To(And(HaveField("Kind", "ObservedAddon"), HaveField("RunningVersion", "1.17.4"), HaveField("WantedVersion", "1.17.x")))
	r.ready(csi)
	published := publishedIn(r.cluster.Workload.Client, client.ObjectKey{Namespace: "default", Name: "versions"})
	before := map[string]string{"CSI_KUBERNETES_VERSION": from, "CSI_KUBERNETES_MINOR": sandbox.Minor(from), "CSI_VERSION": "1.17.x"}
	r.Expect(published(r.ctx)).To(Equal(before))
	r.Expect(sh.run("kubectl -n %s wait observedaddon/cni --for=condition=Ready --timeout=5m", env.Namespace)).To(cliExits(0))

	r.Expect(sh.plugin("check cluster --to %s", to)).To(cliExits(0, "addon cni 1.17.4 -> 1.18.x, by its owner", "until someone changes Helm release default/cilium"))
	r.Expect(sh.plugin("check cluster --to %s", env.Versions[2])).To(cliExits(1, "ObservedAddon "+env.Namespace+"/cni", v1alpha1.ReasonNoFittingVersion))

	t.Log("the hold names the version and the object, and what depends on the addon waits")
	r.Expect(r.cluster.Upgrade(r.ctx, to)).To(Succeed())
	r.Expect(r.cluster.WaitHeld(r.ctx, "BeforeControlPlaneUpgrade", "it runs 1.17.4, and Kubernetes "+to+" needs 1.18.x", "Change Helm release default/cilium")).Error().NotTo(HaveOccurred())
	r.await(mesh, v1alpha1.ReasonWaitingForDependency)
	r.Expect(published(r.ctx)).To(Equal(before))

	t.Log("neither a failed upgrade opens the gate, nor one that Helm calls deployed while its Pods are not ready")
	r.Expect(r.helmCommand("upgrade", "cilium", r.packed(charts.New("cilium", "1.18.1", charts.WithTemplate("bad.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: Bad_Name}}")))).Run()).NotTo(Succeed())
	r.await(cni, v1alpha1.ReasonOwnerFailed, "revision 2 is failed")
	r.helm("upgrade", "cilium", r.packed(charts.New("cilium", "1.18.2")), "--set", "image="+kubelet.ImageGated)
	r.await(cni, v1alpha1.ReasonNotReady, "Deployment cilium")
	r.Expect(r.cluster.ControlPlaneVersion(r.ctx)).To(Equal(from))
	r.letRun(releaseDeployment("cilium"), kubelet.ImageGated)

	t.Log("the next version is published only at the addon's own stage")
	r.Expect(r.cluster.WaitHeld(r.ctx, "AfterControlPlaneUpgrade", "to take 1.18.x from ConfigMap default/versions")).Error().NotTo(HaveOccurred())
	r.Expect(published(r.ctx)).To(And(HaveKeyWithValue("CSI_VERSION", "1.18.x"), HaveKeyWithValue("CSI_KUBERNETES_VERSION", to)))
	r.helm("upgrade", "csi", r.packed(charts.New("csi", "1.18.0")))
	r.Expect(r.cluster.WaitUpgraded(r.ctx, to)).To(Succeed())
	r.Expect(r.ready(mesh).RunningVersion).To(Equal("1.1.0"))

	var stored corev1.SecretList
	r.Expect(r.cluster.Workload.Client.List(r.ctx, &stored, client.MatchingLabels{"name": "cilium"})).To(Succeed())
	r.Expect(stored.Items).To(And(HaveLen(3), HaveEach(HaveField("ManagedFields", HaveEach(HaveField("Manager", "Helm"))))))
}

// ownerCRD takes any fields, and keeps the status with them, as Argo CD's does.
func ownerCRD(group, version, kind, plural string) *apiextensionsv1.CustomResourceDefinition {
	crd := anyFieldCRD(schema.GroupVersionKind{Group: group, Version: version, Kind: kind}, apiextensionsv1.NamespaceScoped)
	crd.Name, crd.Spec.Names.Plural, crd.Spec.Versions[0].Subresources = plural+"."+group, plural, nil
	return crd
}

// playOwner creates or replaces an owner's object. Its status is current if it has no observedGeneration of its own.
func (r *addonRig) playOwner(c client.Client, manifest string) {
	r.t.Helper()
	r.Eventually(func() error {
		object, live := r.decoded(manifest), r.decoded(manifest)
		if c.Get(r.ctx, client.ObjectKeyFromObject(live), live) != nil {
			live.SetGeneration(0)
		}
		if _, given, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration"); !given {
			_ = unstructured.SetNestedField(object.Object, live.GetGeneration()+1, "status", "observedGeneration")
		}
		if object.SetResourceVersion(live.GetResourceVersion()); live.GetGeneration() == 0 {
			return c.Create(r.ctx, object)
		}
		return c.Update(r.ctx, object)
	}).Should(Succeed())
}

// No Flux or Argo CD runs here. Their objects are written as those controllers' sources say that they would be.
func TestObservedOwners(t *testing.T) {
	t.Parallel()
	env := isolated(t, sandbox.LockkeeperOptions{})
	r := newAddonRig(t, env, env.NewCluster(sandbox.ClusterOptions{}))
	workload := r.cluster.Workload.Client
	deployment := func(r *addonRig, name, labels, image string) {
		r.createLive(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: default, name: %[1]s, labels: {%[2]s}},
  spec: {selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: %[3]q}]}}}}`, name, labels, image))
	}
	const ready = "conditions: [{type: Ready, status: 'True'}]"
	r.together(map[string]func(*addonRig){
		"a HelmRelease whose CRD comes later": func(r *addonRig) {
			addon := r.observe("release", "flux: {kind: HelmRelease, cluster: Workload, namespace: default, name: release}")
			r.await(addon, v1alpha1.ReasonOwnerNotFound, "does not serve that kind")
			r.Expect(workload.Create(r.ctx, ownerCRD("helm.toolkit.fluxcd.io", "v2", "HelmRelease", "helmreleases"))).To(Succeed())
			r.helm("install", "stored", r.packed(charts.New("stored", "2.1.0+1234567890ab")))
			labelled := releaseDeployment("stored")
			r.editLive(labelled, func() {
				labelled.Labels = map[string]string{"helm.toolkit.fluxcd.io/namespace": "default", "helm.toolkit.fluxcd.io/name": "release"}
			})
			play := func(status string) {
				r.playOwner(workload, "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {namespace: default, name: release}, status: {"+status+"}}")
			}
			play(ready + ", observedGeneration: 0, history: [{name: stored, version: 1}]")
			r.lookAgain(addon, v1alpha1.ReasonOwnerNotCurrent, "yet to act on its latest spec")
			play(ready + ", history: [{name: stored, version: 2}]")
			r.lookAgain(addon, v1alpha1.ReasonOwnerNotCurrent, "it knows revision 2")
			play(ready + ", history: oops")
			r.lookAgain(addon, v1alpha1.ReasonOwnerMalformed, "HelmRelease default/release", "history")
			play(ready + ", history: [{name: stored, version: 1}]")
			r.Expect(r.lookAgain(addon, v1alpha1.ReasonReady).RunningVersion).To(Equal("2.1.0+1234567890ab"))
		},
		"a Kustomization": func(r *addonRig) {
			r.Expect(workload.Create(r.ctx, ownerCRD("kustomize.toolkit.fluxcd.io", "v1", "Kustomization", "kustomizations"))).To(Succeed())
			r.Expect(workload.Create(r.ctx, ownerCRD("source.toolkit.fluxcd.io", "v1", "GitRepository", "gitrepositories"))).To(Succeed())
			deployment(r, "dns", "kustomize.toolkit.fluxcd.io/namespace: default, kustomize.toolkit.fluxcd.io/name: base", "example.invalid:5000/dns:v1.11.3-eks.1")
			commit := func(revision string) {
				r.playOwner(workload, "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {namespace: default, name: git}, status: {artifact: {revision: "+revision+"}}}")
			}
			commit("newer")
			r.playOwner(workload, `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {namespace: default, name: base}, spec: {sourceRef: {kind: GitRepository, name: git}},
  status: {`+ready+`, lastAppliedRevision: applied, inventory: {entries: [{id: default_cache_apps_Deployment, v: v1}, {id: default_app_source.toolkit.fluxcd.io_GitRepository, v: v1}]}}}`)
			addon := r.observe("dns", "flux: {kind: Kustomization, cluster: Workload, namespace: default, name: base}, workload: {kind: Deployment, namespace: default, name: dns}")
			r.await(addon, v1alpha1.ReasonOwnerNotCurrent, "the revision that its source has")
			commit("applied")
			r.lookAgain(addon, v1alpha1.ReasonNotReady, "Deployment cache: does not exist")
			deployment(r, "cache", "", "example.invalid/cache:latest")
			const app = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {namespace: default, name: app}, status: {%s}}"
			r.playOwner(workload, fmt.Sprintf(app, "conditions: [{type: Ready, status: 'False', reason: Refused, message: hunter2}]"))
			r.Expect(r.lookAgain(addon, v1alpha1.ReasonNotReady, "Ready is False (Refused)").Message).NotTo(ContainSubstring("hunter2"))
			r.playOwner(workload, fmt.Sprintf(app, ready))
			r.Expect(r.lookAgain(addon, v1alpha1.ReasonReady).RunningVersion).To(Equal("v1.11.3-eks.1"))
			r.await(r.observe("cache", "workload: {kind: Deployment, namespace: default, name: cache}"), v1alpha1.ReasonVersionUnreadable, `"latest" is not a version`)
		},
		"an Application in another namespace": func(r *addonRig) {
			argo := env.Namespace + "-argo"
			r.Expect(env.InstallCRDs(r.ctx, ownerCRD("argoproj.io", "v1alpha1", "Application", "applications"))).To(Succeed())
			r.Expect(env.EnsureNamespace(r.ctx, argo)).To(Succeed())
			deployment(r, "ingress", "", "example.invalid/ingress:4.12.1")
			play := func(observers, destination string) {
				spec := "source: {chart: ingress, targetRevision: 4.x}, destination: {name: " + destination + "}"
				r.playOwner(env.Client, fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {namespace: %s, name: cluster-ingress, annotations: {%s: %q}}, spec: {%s},
  status: {reconciledAt: %q, health: {status: Healthy}, sync: {status: Synced, revision: 4.12.1, comparedTo: {%[4]s}}, resources: [{group: apps, version: v1, kind: Deployment, namespace: default, name: ingress}]}}`,
					argo, v1alpha1.ObserversAnnotation, observers, spec, time.Now().UTC().Format(time.RFC3339)))
			}
			addon := r.observe("app", "argoCD: {cluster: Management, namespace: "+argo+", name: $(CLUSTER_NAME)-ingress}")
			absent := r.await(addon, v1alpha1.ReasonOwnerNotAllowed)
			play("others", "cluster")
			r.Consistently(func() v1alpha1.AddonStatus { return r.lookAgain(addon, v1alpha1.ReasonOwnerNotAllowed) }, "2s", "500ms").Should(Equal(absent))
			play("others, "+env.Namespace, "elsewhere")
			r.lookAgain(addon, v1alpha1.ReasonOwnerMismatch)
			play("others, "+env.Namespace, "cluster")
			r.Expect(r.lookAgain(addon, v1alpha1.ReasonReady).RunningVersion).To(Equal("4.12.1"))
		},
		"a version that was published for an upgrade that is called off": func(r *addonRig) {
			from, to := env.Versions[0], env.Versions[1]
			deployment(r, "early", "", "example.invalid/early:1.18.0")
			addon := r.observe("early", fmt.Sprintf("workload: {kind: Deployment, namespace: default, name: early}, publish: {cluster: Workload, namespace: default, name: early}, "+
				"versions: [{kubernetes: %q, version: 1.17.x}, {kubernetes: %q, version: 1.18.x}]", sandbox.Minor(from), sandbox.Minor(to)))
			r.await(addon, v1alpha1.ReasonVersionNeeded)
			board := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "early"}}
			atItsStage := map[string]string{"EARLY_KUBERNETES_VERSION": to, "EARLY_KUBERNETES_MINOR": sandbox.Minor(to), "EARLY_VERSION": "1.18.x"}
			r.editLive(board, func() { board.Data = maps.Clone(atItsStage) })
			r.lookAgain(addon, v1alpha1.ReasonNewerVersionRunning)
			r.Expect(publishedIn(workload, client.ObjectKeyFromObject(board))(r.ctx)).To(Equal(atItsStage))
		},
		"publishing in the management cluster": func(r *addonRig) {
			deployment(r, "agent", "", "example.invalid/agent:1.2.3")
			const source = "workload: {kind: Deployment, namespace: default, name: agent}, "
			r.create(valuesConfigMap("taken", "mine"))
			r.await(r.observe("squatter", source+"publish: {cluster: Management, name: taken}"), v1alpha1.ReasonPublishFailed, "was not made for this addon")
			addon := r.observe("2nd-agent", source+"publish: {cluster: Management, name: $(CLUSTER_NAME)-agent}")
			r.await(addon, v1alpha1.ReasonPublishFailed, "forbidden")
			rendered, err := sandbox.RenderChart("lockkeeper", "lockkeeper-system", "rbac: {publishVersions: true}")
			r.Expect(err).NotTo(HaveOccurred())
			for _, object := range rendered {
				if object.GetKind() == "ClusterRole" && object.GetName() == "lockkeeper-manager" {
					role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: env.Lockkeeper.Role}}
					rules, err := json.Marshal(object.Object["rules"])
					r.Expect(err).NotTo(HaveOccurred())
					r.edit(role, func() { role.Rules = nil; r.Expect(json.Unmarshal(rules, &role.Rules)).To(Succeed()) })
				}
			}
			r.lookAgain(addon, v1alpha1.ReasonReady)
			r.Expect(publishedIn(env.Client, env.Key("cluster-agent"))(r.ctx)).To(HaveKeyWithValue("_2ND_AGENT_KUBERNETES_VERSION", env.Versions[0]))
		},
	})

	t.Log("what discover prints can be applied, and is ready")
	r.helm("install", "plain", r.packed(charts.New("plain", "3.0.0")))
	r.install(r.addon("own"))
	sh := newCLIShell(t, env)
	r.Expect(sh.plugin("discover cluster > found.yaml")).To(And(cliExits(0), HaveField("Stderr", And(
		MatchRegexp(`Helm release default/own +1.0.0 +Lockkeeper +none`), MatchRegexp(`Helm release default/plain +3.0.0 +Helm +plain\n`),
		MatchRegexp(`default/stored .* HelmRelease default/release \(workload\) +stored\n`), MatchRegexp(`default/dns .* Kustomization default/base \(workload\) +dns-2\n`),
		MatchRegexp(`Deployment default/cache +latest +- +none`)))))
	r.Expect(sh.run("kubectl-lockkeeper lint found.yaml && kubectl create -f found.yaml && kubectl wait -f found.yaml --for=jsonpath={.status.readyClusters}=1 --timeout=5m")).To(cliExits(0, "plain condition met"))
}
