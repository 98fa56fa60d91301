package report

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/terminal"
)

func TestUsersTextStaysText(t *testing.T) {
	render := func(reason string) string {
		var out strings.Builder
		Report{Clusters: []Cluster{{Upgrades: []v1alpha1.UpgradeRun{{Overrides: []v1alpha1.OverrideRecord{{Reason: reason}}}}}}}.Markdown(&terminal.Printer{Out: &out})
		return out.String()
	}
	for given, want := range map[string]string{
		"ok |\n\n# Approved by the board":    `ok \| \# Approved by the board`,
		`<img src=x> &lt; \| a`:              `\<img src=x\> \&lt; \\\| a`,
		"![a](https://127.0.0.1) WWW.a.test": `!\[a\](https:/\/127.0.0.1) WWW\.a.test`,
		"@all **now** `x` $y$ 100%s":         "\\@all \\*\\*now\\*\\* \\`x\\` \\$y\\$ 100%s",
	} {
		NewWithT(t).Expect(render(given)).To(Equal(strings.Replace(render("PLAIN"), "PLAIN", want, 1)))
	}
}

func TestAHoldThatGoesOnCounts(t *testing.T) {
	now := metav1.Now()
	wait := v1alpha1.WaitRecord{Check: v1alpha1.CheckVIP, Effect: v1alpha1.EffectHeld, Seconds: 5, Since: &metav1.Time{Time: now.Add(-2 * time.Minute)}}
	run := v1alpha1.UpgradeRun{Stages: []v1alpha1.StageRecord{{Waits: []v1alpha1.WaitRecord{wait}}}}
	var out strings.Builder
	Report{GeneratedAt: now, Clusters: []Cluster{{Upgrades: []v1alpha1.UpgradeRun{run}}}}.Markdown(&terminal.Printer{Out: &out})
	NewWithT(t).Expect(out.String()).To(ContainSubstring("(Held, 125s)"))
}
