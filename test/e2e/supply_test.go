package e2e

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/test/charts"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
	"github.com/lockkeeper-capi/lockkeeper/test/tools"
)

// signer runs the real helm and cosign in a folder of its own.
type signer struct {
	*addonRig
	dir string
}

func (s signer) run(program string, args ...string) {
	s.t.Helper()
	command := exec.CommandContext(s.ctx, tools.Require(s.t, program), args...)
	// Loopback bypasses a proxy, and this one refuses all else, so neither can reach a public service.
	command.Dir, command.Env = s.dir, []string{"HOME=" + s.dir, "COSIGN_PASSWORD=", "HTTPS_PROXY=" + s.env.Charts.URL(), "HTTP_PROXY=" + s.env.Charts.URL()}
	output, err := command.CombinedOutput()
	s.Expect(err).NotTo(HaveOccurred(), string(output))
}

func (s signer) file(name string) []byte {
	s.t.Helper()
	data, err := os.ReadFile(filepath.Join(s.dir, name))
	s.Expect(err).NotTo(HaveOccurred())
	return data
}

// newKeyring writes a secret keyring for Helm, and returns the public key, in binary and armoured.
func (s signer) newKeyring(name string) (binary, armoured string) {
	entity, err := openpgp.NewEntity(name, "", name+"@lockkeeper.test", nil)
	s.Expect(err).NotTo(HaveOccurred())
	var secret, public, text bytes.Buffer
	s.Expect(entity.SerializePrivate(&secret, nil)).To(Succeed())
	s.Expect(os.WriteFile(filepath.Join(s.dir, name), secret.Bytes(), 0o600)).To(Succeed())
	s.Expect(entity.Serialize(&public)).To(Succeed())
	encoder, err := armor.Encode(&text, openpgp.PublicKeyType, nil)
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(entity.Serialize(encoder)).To(Succeed())
	s.Expect(encoder.Close()).To(Succeed())
	return public.String(), text.String()
}

// pack has helm package and sign a chart, and returns the archive's file.
func (s signer) pack(name, version, key string) string {
	s.Expect(chartutil.SaveDir(charts.New(name, version), s.dir)).To(Succeed())
	s.run(tools.Helm, "package", name, "--sign", "--key", key, "--keyring", key)
	return name + "-" + version + ".tgz"
}

func (s signer) verified(name, repository string, provider v1alpha1.SignatureProvider, keys map[string]string) *v1alpha1.HelmAddon {
	secret := secretWith(name, nil)
	secret.Data = map[string][]byte{}
	for entry, key := range keys {
		secret.Data[entry] = []byte(key)
	}
	s.create(secret)
	addon := s.addon(name)
	addon.Spec.Chart = v1alpha1.ChartSource{
		Repository: repository, Name: name, PlainHTTP: strings.HasPrefix(repository, "oci://"),
		Verify: &v1alpha1.Verification{Provider: provider, SecretRef: v1alpha1.SecretReference{Name: name}},
	}
	return addon
}

func (s signer) refuses(addon *v1alpha1.HelmAddon, version, reason string, words ...string) {
	s.t.Helper()
	before := s.revisions(addon.Name)
	s.moveTo(addon, version)
	s.await(addon, reason, words...)
	s.Expect(s.revisions(addon.Name)).To(Equal(before))
}

func TestUnsignedChartIsRefused(t *testing.T) {
	t.Parallel()
	tools.Require(t, tools.Cosign)
	env, registry := shared(t), charts.NewRegistry()
	defer registry.Close()
	r := newAddonRig(t, env, env.NewCluster(sandbox.ClusterOptions{}))
	cases := map[string]func(*addonRig){"provenance": func(r *addonRig) { signer{r, r.t.TempDir()}.provenance(registry) }}
	for name, newFormat := range map[string]string{"bundle": "true", "tag": "false"} {
		cases["cosign "+name] = func(r *addonRig) { signer{r, r.t.TempDir()}.cosign(registry, name, newFormat) }
	}
	cases["cosign with the referrers API"] = func(r *addonRig) { signer{r, r.t.TempDir()}.referrersAPI() }
	r.together(cases)

	t.Log("the plan finds an unsigned version before the control plane moves, although another addon has it in the cache")
	s := signer{r, t.TempDir()}
	key, _ := s.newKeyring("key")
	addon := s.verified("later", env.Charts.URL(), v1alpha1.SignedByHelm, map[string]string{"key.gpg": key})
	file := s.pack("later", "1.0.0", "key")
	env.Charts.AddRaw("later", "1.0.0", s.file(file))
	env.Charts.AddProvenance("later", "1.0.0", s.file(file+".prov"))
	r.publish(charts.New("later", "1.1.0"))
	trusting := r.addon("trusting")
	trusting.Spec.Chart.Name, trusting.Spec.Versions = "later", onlyVersion("1.1.0")
	r.install(trusting)
	addon.Spec.Versions = []v1alpha1.AddonVersion{plainEntry(env.Versions[0], "1.0.0"), plainEntry(env.Versions[1], "1.1.0")}
	r.install(addon)
	r.Expect(r.cluster.Upgrade(r.ctx, env.Versions[1])).To(Succeed())
	r.Eventually(r.ctx, r.obstacles).Should(Equal(map[string]string{"later": v1alpha1.ReasonChartUnsigned}))

	t.Log("a plan that has passed falls with its key, while something else holds")
	file = s.pack("later", "1.2.0", "key")
	env.Charts.AddRaw("later", "1.2.0", s.file(file))
	env.Charts.AddProvenance("later", "1.2.0", s.file(file+".prov"))
	r.create(upgradePolicy("holds", v1alpha1.UpgradePolicySpec{Checks: v1alpha1.Checks{Custom: []v1alpha1.CustomCheck{{
		Name: "never", Stages: []v1alpha1.Hook{v1alpha1.BeforeClusterUpgrade}, CEL: &v1alpha1.CELCheck{APIVersion: "v1", Kind: "Namespace", Name: "default", Expression: "false"},
	}}}}))
	r.Eventually(r.ctx, r.cluster.Gate).Should(HaveField("Status.Policy", "holds"))
	r.edit(addon, func() { addon.Spec.Versions[1].Version = "1.2.0" })
	r.Eventually(r.ctx, r.cluster.Gate).Should(HaveField("Status.Checks", ContainElement(HaveField("Reason", v1alpha1.ReasonPlanPossible))))
	keys := secretWith("later", nil)
	keys.Namespace = env.Namespace
	other, _ := s.newKeyring("other")
	r.edit(keys, func() { keys.Data["key.gpg"] = []byte(other) })
	r.Eventually(r.ctx, r.obstacles).Should(Equal(map[string]string{"later": v1alpha1.ReasonSignatureInvalid}))
}

func (s signer) provenance(registry *charts.Registry) {
	binary, armoured := s.newKeyring("ours")
	s.newKeyring("theirs")
	repository := s.env.Charts
	addon := s.verified("served", repository.URL(), v1alpha1.SignedByHelm, map[string]string{"ours.gpg": binary})
	for version, key := range map[string]string{"1.0.0": "ours", "1.0.1": "theirs", "1.0.2": "ours"} {
		file := s.pack("served", version, key)
		repository.AddRaw("served", version, s.file(file))
		repository.AddProvenance("served", version, s.file(file+".prov"))
	}
	s.install(addon)
	s.refuses(addon, "1.0.1", v1alpha1.ReasonSignatureInvalid, "not signed by any of the keys")
	// It is no archive at all, and is never unpacked.
	repository.AddRaw("served", "1.0.2", []byte("replaced"))
	s.refuses(addon, "1.0.2", v1alpha1.ReasonSignatureInvalid, "another archive")
	repository.AddRaw("served", "1.0.3", s.file("served-1.0.0.tgz"))
	s.refuses(addon, "1.0.3", v1alpha1.ReasonChartUnsigned)
	repository.AddRaw("served", "1.0.4", s.file("served-1.0.0.tgz"))
	repository.AddProvenance("served", "1.0.4", s.file("served-1.0.0.tgz.prov"))
	s.refuses(addon, "1.0.4", v1alpha1.ReasonChartInvalid, "holds another chart")

	// The key is as Windows would save it.
	pushed := s.verified("pushed", registry.URL(), v1alpha1.SignedByHelm, map[string]string{"ours.asc": "\ufeff" + strings.ReplaceAll(armoured, "\n", "\r\n")})
	s.run(tools.Helm, "push", s.pack("pushed", "1.0.0", "ours"), registry.URL(), "--plain-http")
	s.Expect(registry.Push(charts.New("pushed", "1.0.1"))).Error().NotTo(HaveOccurred())
	s.install(pushed)
	s.refuses(pushed, "1.0.1", v1alpha1.ReasonChartUnsigned)
}

func (s signer) cosign(registry *charts.Registry, name, newFormat string) {
	for _, key := range []string{"ours", "theirs"} {
		s.run(tools.Cosign, "generate-key-pair", "--output-key-prefix", key)
	}
	s.Expect(os.WriteFile(filepath.Join(s.dir, "report.json"), []byte("{}"), 0o600)).To(Succeed())
	format := "--new-bundle-format=" + newFormat
	s.signed(registry, name, "1.0.0", "sign", format, "--key", "ours.key")
	s.Expect(registry.Push(charts.New(name, "1.0.1"))).Error().NotTo(HaveOccurred())
	s.signed(registry, name, "1.0.2", "sign", format, "--key", "theirs.key")
	s.signed(registry, name, "1.0.3", "attest", format, "--key", "ours.key", "--predicate", "report.json")
	addon := s.verified(name, registry.URL(), v1alpha1.SignedByCosign, map[string]string{"ours.pub": string(s.file("ours.pub"))})
	s.install(addon)
	s.refuses(addon, "1.0.1", v1alpha1.ReasonChartUnsigned)
	s.refuses(addon, "1.0.3", map[string]string{"true": v1alpha1.ReasonSignatureInvalid, "false": v1alpha1.ReasonChartUnsigned}[newFormat])
	s.refuses(addon, "1.0.2", v1alpha1.ReasonSignatureInvalid, "not signed by any of the keys")

	keys := secretWith(name, nil)
	keys.Namespace = s.env.Namespace
	s.edit(keys, func() { keys.Data["theirs.pub"] = s.file("theirs.key") })
	s.await(addon, v1alpha1.ReasonInvalidKeys, "theirs.pub is not a public key")
	s.Expect(s.published()).NotTo(ContainSubstring("PRIVATE KEY"))
	s.edit(keys, func() { keys.Data["theirs.pub"] = s.file("theirs.pub") })
	s.Expect(s.ready(addon).RunningVersion).To(Equal("1.0.2"))
}

// Distribution has no referrers API. Here the index that cosign has left under the fallback tag is served as one, and the tag is not.
func (s signer) referrersAPI() {
	var signed, failing atomic.Bool
	registry := charts.NewRegistry(charts.WithMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			repository, digest, asked := strings.Cut(request.URL.Path, "/referrers/")
			switch {
			case !signed.Load():
			case asked && failing.Load():
				w.WriteHeader(http.StatusBadGateway)
				return
			case asked:
				request.URL.Path = repository + "/manifests/" + strings.Replace(digest, ":", "-", 1)
				request.Header.Set("Accept", "application/vnd.oci.image.index.v1+json")
			case strings.Contains(request.URL.Path, "/manifests/sha256-"):
				http.NotFound(w, request)
				return
			}
			next.ServeHTTP(w, request)
		})
	}))
	defer registry.Close()
	s.run(tools.Cosign, "generate-key-pair")
	s.signed(registry, "listed", "1.0.0", "sign", "--key", "cosign.key")
	signed.Store(true)
	failing.Store(true)
	addon := s.verified("listed", registry.URL(), v1alpha1.SignedByCosign, map[string]string{"cosign.pub": string(s.file("cosign.pub"))})
	s.create(addon)
	s.await(addon, v1alpha1.ReasonChartUnavailable, "502")
	failing.Store(false)
	s.ready(addon)
}

// signed pushes a chart, and runs a command of cosign on it.
func (s signer) signed(registry *charts.Registry, name, version string, command ...string) {
	digest, err := registry.Push(charts.New(name, version))
	s.Expect(err).NotTo(HaveOccurred())
	s.run(tools.Cosign, append(command, "--yes", "--tlog-upload=false", "--use-signing-config=false", "--allow-http-registry", registry.Host()+"/charts/"+name+"@"+digest)...)
}

func TestAddonIsPatchedAndMirrored(t *testing.T) {
	t.Parallel()
	upstream, mirror := charts.NewRepository(), charts.NewRegistry()
	defer upstream.Close()
	defer mirror.Close()
	env := isolated(t, sandbox.LockkeeperOptions{Args: []string{"--chart-mirrors=" + upstream.URL() + "=" + strings.Replace(mirror.URL(), "oci", "oci+http", 1)}})
	r := newAddonRig(t, env, env.NewCluster(sandbox.ClusterOptions{}))
	r.Expect(mirror.Push(charts.New("app", "1.0.0"))).Error().NotTo(HaveOccurred())
	addon := r.addon("app")
	addon.Spec.Chart.Repository, addon.Spec.Drift.Mode = upstream.URL(), v1alpha1.DriftWarn
	r.install(addon)
	r.Expect(upstream.Requests()).To(BeZero())

	t.Log("patches make a revision, which the dry run shows")
	patches := []v1alpha1.ManifestPatch{
		{Patch: "{apiVersion: v1, kind: ConfigMap, metadata: {name: app, namespace: default}, data: {merged: here}}"},
		{Patch: "[{op: add, path: /spec/template/spec/priorityClassName, value: urgent}]", Target: &v1alpha1.PatchTarget{Kind: "Deployment"}},
	}
	sh, edited := newCLIShell(t, env), addon.DeepCopy()
	edited.Spec.Patches = patches
	sh.writeAddon("app.yaml", edited)
	r.Expect(sh.plugin("check -f app.yaml --diff")).To(cliExits(0, "+  merged: here", "+      priorityClassName: urgent"))
	r.edit(addon, func() { addon.Spec.Patches = patches })
	r.Expect(r.ready(addon).Revision).To(BeEquivalentTo(2))
	r.Expect(r.configMap("app").Data).To(HaveKeyWithValue("merged", "here"))
	r.Expect(r.helm("get", "manifest", "app")).To(ContainSubstring("priorityClassName: urgent"))

	r.edit(addon, func() { addon.Spec.Patches[1].Patch = "[{op: replace, path: /spec/no/such, value: 1}]" })
	r.await(addon, v1alpha1.ReasonPatchFailed, "spec.patches[1]", "/spec/no/such")
	r.edit(addon, func() { addon.Spec.Patches = nil })
	r.Expect(r.ready(addon).Revision).To(BeEquivalentTo(3))
	r.Expect(r.configMap("app").Data).NotTo(HaveKey("merged"))
}
