package command

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/snapshot"
)

// run is for what needs no cluster. test/e2e has the rest.
func run(t *testing.T, stdin string, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	t.Setenv("KUBECONFIG", os.DevNull)
	var out, errOut bytes.Buffer
	code = Run(t.Context(), args, genericiooptions.IOStreams{In: strings.NewReader(stdin), Out: &out, ErrOut: &errOut})
	return code, out.String(), errOut.String()
}

// sample returns a file of testdata, with each pair of texts replaced once.
func sample(t *testing.T, name string, pairs ...string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	text := string(data)
	for pair := range slices.Chunk(pairs, 2) {
		NewWithT(t).Expect(text).To(ContainSubstring(pair[0]))
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

func TestMisuseIsRefusedBeforeConnecting(t *testing.T) {
	for line, want := range map[string]string{
		"stauts":                               "status",
		"status -o table":                      "must be json or yaml",
		"history demo -o wide":                 "only status has a wide form",
		"halt -A":                              "say why",
		"approve demo --content c1 --reason x": "--content needs --addon",
		"status a b":                           "takes one Cluster",
		"status team/demo":                     "namespace with -n",
		"status demo -A":                       "cannot be combined",
		"status -l a==(":                       "--selector",
		"explain":                              "name a Cluster",
		"check demo":                           "--to must be a full Kubernetes version",
		"check demo --to 1.34":                 "--to must be a full Kubernetes version",
		"check --to v1.34.3":                   "name a Cluster",
		"approve fleetupgrade/spring -l env=test --reason x": "--selector cannot go with",
		"approve demo":                                     "--reason",
		"override demo --reason x":                         "either --check",
		"override demo --check vip":                        "--reason",
		"override demo --check all --machine m --reason x": "either --check",
		"lint":                         "name a file",
		"lint testdata/missing":        "testdata/missing",
		"lint -":                       "no document",
		"import -A testdata":           "cannot be combined",
		"import testdata/objects.yaml": "found no HelmChartProxy",
		"import testdata/stack/clusteraddon.yaml":               "--repository and --cluster-selector",
		"import testdata/proxy.yaml --chart-version typo=1.0.0": `nothing to import is called "typo"`,
	} {
		t.Run(line, func(t *testing.T) {
			g := NewWithT(t)
			code, stdout, stderr := run(t, "", strings.Fields(line)...)
			g.Expect(stderr).To(And(HavePrefix("error: "), ContainSubstring(want)))
			g.Expect(stdout).To(BeEmpty())
			g.Expect(code).To(Equal(exitError))
		})
	}
}

func TestEmptyNameIsNotTheFleet(t *testing.T) {
	_, _, stderr := run(t, "", "check", "", "--to", "v1.34.3")
	NewWithT(t).Expect(stderr).To(ContainSubstring("name a Cluster"))
}

func TestSuggestedCommandsKeepTheContextAndDropCredentials(t *testing.T) {
	g, a := NewWithT(t), newApp(genericiooptions.NewTestIOStreamsDiscard())
	g.Expect(a.root.ParseFlags([]string{"--context", "eu prod", "--token", "hunter2", "-n", "ignored", "--as", "me", "--as-group", "ops"})).To(Succeed())
	g.Expect(a.kubectl().Command("team", "get", "pods")).To(Equal("kubectl get pods -n team '--context=eu prod' --as=me --as-group=ops"))
}

func TestCompletionOfAList(t *testing.T) {
	_, stdout, _ := run(t, "", "__complete", "approve", "demo", "--stage", "BeforeClusterUpgrade,BeforeW")
	NewWithT(t).Expect(stdout).To(Equal("BeforeClusterUpgrade,BeforeWorkersUpgrade\n:4\n"))
}

func TestCompletionOffersOnlyChecksThatCanBeOverridden(t *testing.T) {
	cluster := &snapshot.Cluster{}
	cluster.Gate.Status.Checks = []v1alpha1.CheckStatus{{Name: v1alpha1.CheckVIP}, {Name: v1alpha1.CheckCustom}}
	NewWithT(t).Expect(checksOf(t.Context(), nil, cluster)).To(Equal([]string{"all", "vip"}))
}

func TestVersion(t *testing.T) {
	g := NewWithT(t)
	code, text, _ := run(t, "", "version")
	_, json, _ := run(t, "", "version", "-o", "json")
	g.Expect(code).To(BeZero())
	g.Expect(strings.TrimSpace(text)).NotTo(BeEmpty())
	g.Expect(json).To(MatchJSON(`{"version": "` + strings.TrimSpace(text) + `"}`))
}
