package addons

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	k8sruntime "k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/test/tools"
)

const (
	applying  = v1alpha1.ReasonApplying
	exhausted = v1alpha1.ReasonRetriesExhausted
)

// inHook starts an install, and leaves it waiting for its pre-install hook.
func (r *rig) inHook() {
	r.release("1.0.0", configMap("body"), pod("pre", hook("pre-install")))
	r.await(applying, "waits for hook Pod pre")
}

func TestHooks(t *testing.T) {
	scenarios(t, Options{}, map[string]func(*rig){
		"they run by weight, and are cleaned up by policy": func(r *rig) {
			r.release("1.0.0", configMap("body"), configMap("after", hook("post-install")), configMap("unrelated", hook("pre-upgrade")),
				pod("second", hook("pre-install")), configMap("third", hook("pre-install"), "helm.sh/hook-weight: '1'"),
				configMap("zeroth", hook("pre-install"), "helm.sh/hook-weight: '-1'", "helm.sh/hook-delete-policy: hook-succeeded"))
			r.await(applying, "waits for hook Pod second")
			r.Expect(r.writes()).To(Equal([]string{"POST configmaps/zeroth", "POST pods/second"}))
			r.setPhase("second", corev1.PodSucceeded)
			r.ready()
			r.Expect(r.writes()).To(Equal([]string{"POST configmaps/third", "DELETE configmaps/zeroth", "POST configmaps/body", "POST configmaps/after"}))
		},
		"a restart resumes a hook, and does not run it again": func(r *rig) {
			r.inHook()
			r.engine.Forget(client.ObjectKeyFromObject(r.cluster.Object))
			r.setPhase("pre", corev1.PodSucceeded)
			r.ready()
			r.Expect(r.writes()).To(Equal([]string{"POST pods/pre", "POST configmaps/body"}))
		},
		"one with a generated name keeps its place, and its failure": func(r *rig) {
			r.addon.Spec.Remediation.Retries = new(int32(0))
			generated := func(prefix string) string {
				return strings.Replace(pod(prefix, hook("pre-install")), "{name:", "{generateName:", 1)
			}
			r.release("1.0.0", generated("first-"), generated("second-"))
			status := r.await(applying, "waits for hook Pod first-")
			_, name, _ := strings.Cut(status.Message, "hook Pod ")
			r.setPhase(name, corev1.PodFailed)
			r.await(exhausted, "hook Pod first-")
		},
		"suspend after the objects are applied does not count as settled": func(r *rig) {
			r.release("1.0.0", configMap("body"), pod("post", hook("post-upgrade")))
			r.ready()
			r.addon.Spec.Values = &k8sruntime.RawExtension{Raw: []byte(`{"a": 1}`)}
			r.await(applying, "waits for hook Pod post")
			r.addon.Spec.Suspend = true
			r.Expect(r.await(v1alpha1.ReasonSuspended).State).To(Equal(v1alpha1.AddonPending))
		},
		"nor does suspending an install that failed": func(r *rig) {
			r.addon.Spec.Remediation.Retries = new(int32(0))
			r.inHook()
			r.ahead = defaultTimeout + time.Second
			r.await(exhausted)
			r.addon.Spec.Suspend = true
			r.Expect(r.await(v1alpha1.ReasonSuspended).State).To(Equal(v1alpha1.AddonPending))
		},
		"an addon that returns during its post-delete hook is installed anew": func(r *rig) {
			r.release("1.0.0", configMap("body"), configMap("pre", hook("pre-install")), pod("bye", hook("post-delete")))
			r.ready()
			r.remove = true
			r.await(v1alpha1.ReasonUninstalling, "waits for hook Pod bye")
			r.remove = false
			r.writes()
			r.setPhase("bye", corev1.PodSucceeded)
			r.ready()
			r.Expect(r.writes()).To(ContainElements("POST configmaps/pre", "POST configmaps/body"))
		},
		"a removal during a pre-upgrade hook deletes what is deployed": func(r *rig) {
			r.release("1.0.0", configMap("old"), configMap("kept"))
			r.ready()
			r.release("2.0.0", configMap("new"), configMap("kept", "helm.sh/resource-policy: keep"), pod("pre", hook("pre-upgrade")))
			r.await(applying, "waits for hook Pod pre")
			r.remove = true
			r.await(v1alpha1.ReasonUninstalled)
			r.Expect([]string{r.version("old"), r.version("kept")}).To(Equal([]string{"", "1.0.0"}))
		},
		"one that does not end times out": func(r *rig) {
			r.addon.Spec.Remediation.Retries = new(int32(0))
			r.inHook()
			r.ahead = defaultTimeout + time.Second
			r.await(exhausted, "failed pre-install", "timed out after 5m0s")
			r.Expect(r.version("body")).To(BeEmpty())
		},
		"one that vanishes has not succeeded": func(r *rig) {
			r.addon.Spec.Remediation.Retries = new(int32(0))
			r.inHook()
			r.Expect(r.server.Client.Delete(r.ctx, &corev1.Pod{ObjectMeta: named("pre")})).To(Succeed())
			r.await(exhausted, "never seen to succeed")
		},
		"suspend stops the install, and is no reason to go on with an upgrade": func(r *rig) {
			r.inHook()
			r.addon.Spec.Suspend = true
			r.setPhase("pre", corev1.PodSucceeded)
			r.Expect(r.await(v1alpha1.ReasonSuspended).State).To(Equal(v1alpha1.AddonPending))
			r.Expect(r.version("body")).To(BeEmpty())
			r.addon.Spec.Suspend = false
			r.await(applying, "waits for hook Pod pre")
		},
		"an addon that goes leaves no pending revision": func(r *rig) {
			r.inHook()
			r.engine.Sync(r.ctx, r.cluster, nil)
			r.Eventually(r.revisions, time.Minute).Should(Equal([]string{"failed"}))
		},
		"a post hook that needs the objects is run again when they are ready": func(r *rig) {
			r.release("1.0.0", pod("server"), pod("post", hook("post-install")))
			r.await(applying, "waits for hook Pod post")
			r.setPhase("post", corev1.PodFailed)
			r.await(applying, "run again once the objects are ready", "Pod server")
			r.setPhase("server", corev1.PodSucceeded)
			r.await(applying, "waits for hook Pod post")
			r.setPhase("post", corev1.PodSucceeded)
			r.ready()
			r.Expect(r.revisions()).To(Equal([]string{"deployed"}))
		},
		"objects that need a post hook get another run of it": func(r *rig) {
			r.addon.Spec.Remediation.Retries = new(int32(0))
			r.release("1.0.0", pod("server"), pod("post", hook("post-install")))
			r.await(applying, "waits for hook Pod post")
			r.setPhase("post", corev1.PodFailed)
			r.await(applying, "run again")
			r.ahead = time.Minute
			r.await(applying, "waits for hook Pod post")
			r.ahead = 0
			r.setPhase("post", corev1.PodFailed)
			r.await(applying, "run again")
			r.ahead = defaultTimeout + time.Second
			r.await(exhausted, "failed post-install", "not ready within 5m0s")
		},
		"beforePostHooks waits for the objects first": func(r *rig) {
			r.addon.Spec.Readiness.BeforePostHooks = true
			r.release("1.0.0", pod("server"), configMap("post", hook("post-install")))
			r.await(applying, "its hooks wait for Pod server")
			r.Expect(r.version("post")).To(BeEmpty())
			r.setPhase("server", corev1.PodSucceeded)
			r.ready()
			r.Expect(r.version("post")).To(Equal("1.0.0"))
		},
		"the retry of a late failure runs the post-install hooks that are left, and no others": func(r *rig) {
			r.release("1.0.0", configMap("body"), configMap("pre", hook("pre-install")), configMap("done", hook("post-install")),
				"{{ if .Release.IsInstall }}\n"+configMap("left", hook("post-install"))+"\n{{ end }}")
			r.server.Refuse(refusing("POST configmaps/left"))
			r.await(v1alpha1.ReasonApplyFailed, "failed post-install")
			r.writes()
			r.server.Refuse(nil)
			r.ahead = time.Minute
			r.ready()
			r.Expect(r.writes()).To(Equal([]string{"POST configmaps/left"}))
		},
	})
}

func refusing(prefix string) func(string) error {
	return func(write string) error {
		if strings.HasPrefix(write, prefix) {
			return errors.New("refused")
		}
		return nil
	}
}

func TestOnlyWhatIsOursIsChanged(t *testing.T) {
	scenarios(t, Options{}, map[string]func(*rig){
		"an upgrade": func(r *rig) {
			r.release("1.0.0", configMap("dropped"), configMap("moved"), configMap("shared"))
			r.ready()
			r.giveAway("moved")
			r.giveAway("shared")
			r.release("2.0.0", configMap("shared"))
			r.ready()
			r.Expect([]string{r.version("dropped"), r.version("moved"), r.version("shared")}).To(Equal([]string{"", "1.0.0", "1.0.0"}))
		},
		"a rollback": func(r *rig) {
			r.addon.Spec.Remediation = v1alpha1.Remediation{Rollback: true, Retries: new(int32(0))}
			r.release("1.0.0", configMap("body"), configMap("moved"))
			r.ready()
			r.giveAway("moved")
			r.server.Refuse(refusing("POST configmaps/post"))
			r.release("2.0.0", configMap("body"), configMap("post", hook("post-upgrade")))
			r.await(exhausted, "rolled back to 1.0.0")
			r.Expect(r.writes()).NotTo(ContainElement(MatchRegexp("(PATCH|DELETE) configmaps/moved")))
		},
		"an uninstall": func(r *rig) {
			r.release("1.0.0", configMap("own"), configMap("moved"), configMap("kept", "helm.sh/resource-policy: keep"))
			r.ready()
			r.giveAway("moved")
			r.remove = true
			r.await(v1alpha1.ReasonUninstalled)
			r.Expect([]string{r.version("own"), r.version("moved"), r.version("kept")}).To(Equal([]string{"", "1.0.0", "1.0.0"}))
			r.Expect(r.revisions()).To(BeEmpty())
		},
		"another addon's release": func(r *rig) {
			r.release("1.0.0", configMap("body"))
			r.ready()
			r.addon.Name, r.addon.Spec.ReleaseName = "b", "a"
			r.await(v1alpha1.ReasonReleaseNotOwned)
			r.remove = true
			r.await(v1alpha1.ReasonUninstalled, "left alone")
			r.Expect(r.version("body")).To(Equal("1.0.0"))
		},
		"an object that has a hook's name": func(r *rig) {
			r.Expect(r.server.Client.Create(r.ctx, &corev1.ConfigMap{ObjectMeta: named("mine"), Data: map[string]string{"version": "mine"}})).To(Succeed())
			r.release("1.0.0", configMap("mine", hook("pre-install")))
			r.await(v1alpha1.ReasonApplyFailed, "already exists")
			r.Expect(r.version("mine")).To(Equal("mine"))
		},
		"a release that is stored elsewhere": func(r *rig) {
			r.release("2.0.0", configMap("body"))
			r.ready()
			stored := &corev1.Secret{ObjectMeta: named("sh.helm.release.v1.a.v1")}
			r.Expect(r.server.Client.Get(r.ctx, client.ObjectKeyFromObject(stored), stored)).To(Succeed())
			r.Expect(r.server.Client.Delete(r.ctx, stored)).To(Succeed())
			stored.Namespace, stored.ResourceVersion = "flux-system", ""
			r.Expect(r.server.Client.Create(r.ctx, stored)).To(Succeed())
			r.release("1.0.0", configMap("body"))
			r.await(v1alpha1.ReasonReleaseNotOwned, "flux-system")
			r.Expect(r.version("body")).To(Equal("2.0.0"))
		},
	})
}

func TestStorage(t *testing.T) {
	scenarios(t, Options{}, map[string]func(*rig){
		"nothing is applied that cannot be recorded": func(r *rig) {
			r.release("1.0.0", configMap("body"))
			r.server.Refuse(refusing("POST secrets"))
			r.await(v1alpha1.ReasonApplyFailed, "refused")
			r.Expect(r.writes()).To(BeEmpty())
		},
		"an install whose end was not recorded is run again": func(r *rig) {
			r.release("1.0.0", configMap("body"), configMap("password", hook("pre-install")))
			applied, refused := false, false
			r.server.Refuse(func(write string) error {
				applied = applied || write == "POST configmaps/body"
				if strings.HasPrefix(write, "PUT secrets") && applied && !refused {
					refused = true
					return errors.New("refused")
				}
				return nil
			})
			r.ready()
			r.Expect(r.revisions()).To(Equal([]string{"superseded", "deployed"}))
			r.Expect(r.writes()).To(Equal([]string{"POST configmaps/password", "POST configmaps/body"}), "its hook is not")
		},
		"ten revisions are kept, and the one that runs among them": func(r *rig) {
			r.addon.Spec.Remediation.Retries = new(int32(0))
			r.release("1.0.0", configMap("body"))
			r.ready()
			r.server.Refuse(refusing("PATCH configmaps"))
			for i := range 11 {
				r.release(fmt.Sprint("2.0.", i), configMap("body"))
				r.await(exhausted, fmt.Sprint("2.0.", i, " after"))
			}
			r.Expect(r.revisions()).To(And(HaveLen(10), ContainElement("deployed")))
		},
		"an uninstall that cannot record its end backs off": func(r *rig) {
			r.release("1.0.0", configMap("body"))
			r.ready()
			deleted := false
			r.server.Refuse(func(write string) error {
				if deleted = deleted || write == "DELETE configmaps/body"; deleted && strings.HasPrefix(write, "PUT secrets") {
					return errors.New("refused")
				}
				return nil
			})
			r.remove, r.ahead = true, -time.Minute
			r.await(v1alpha1.ReasonUninstallFailed, "interrupted")
			r.server.Refuse(nil)
			r.ahead = time.Minute
			r.await(v1alpha1.ReasonUninstalled)
		},
		"its own failed uninstall does not lock the release": func(r *rig) {
			r.release("1.0.0", configMap("body"), configMap("bye", hook("pre-delete")))
			r.ready()
			r.server.Refuse(refusing("POST configmaps/bye"))
			r.remove = true
			r.await(v1alpha1.ReasonUninstallFailed, "pre-delete")
			r.remove = false
			r.ready()
		},
		"the retry annotation renders again, and only a difference makes a revision": func(r *rig) {
			r.release("1.0.0", configMap("body"), `{{ if lookup "v1" "ConfigMap" "default" "late" }}`+"\n"+configMap("optional")+"\n{{ end }}")
			r.ready()
			r.addon.Annotations = map[string]string{v1alpha1.RetryAnnotation: "1"}
			r.ready()
			r.Expect(r.revisions()).To(HaveLen(1))
			r.Expect(r.server.Client.Create(r.ctx, &corev1.ConfigMap{ObjectMeta: named("late")})).To(Succeed())
			r.addon.Annotations = map[string]string{v1alpha1.RetryAnnotation: "2"}
			r.ready()
			r.Expect(r.version("optional")).To(Equal("1.0.0"))
		},
	})
}

func TestTemplateThatIsKilledNamesItsLimit(t *testing.T) {
	scenarios(t, Options{}, map[string]func(*rig){
		"memory": func(r *rig) {
			if runtime.GOOS != "linux" {
				tools.Skip(r.t, "limits are enforced only on Linux")
			}
			r.addon.Spec.ValuesTemplate = `{{ repeat 2000000000 "a" }}`
			r.release("1.0.0", configMap("body"))
			r.await(v1alpha1.ReasonInvalidValues, "limit of 8 MiB", "limit of 64 MiB of memory")
		},
	})
}
