package report

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/status"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/terminal"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// active matches what Markdown, or a ticket system that renders it, could act on in the middle of a line:
// emphasis, links, HTML, cells, formulas, mentions and addresses.
var active = regexp.MustCompile("[\\\\`*_\\[\\]<>|#~&$@]|://|(?i:www\\.)")

// plain returns text as one line that renders as itself.
func plain(s string) string {
	const longest = 4096
	return active.ReplaceAllStringFunc(text.Line(s, longest), func(match string) string {
		last := len(match) - 1
		return match[:last] + `\` + match[last:]
	})
}

// document is the only way to write. It takes every argument and every cell as text.
type document struct{ p *terminal.Printer }

func (d document) paragraph(format string, args ...any) {
	for i, arg := range args {
		args[i] = plain(fmt.Sprint(arg))
	}
	d.p.Verbatim(0, terminal.Plain.Of(fmt.Sprintf(format, args...)))
	d.p.Blank()
}

// table writes nothing if there are no rows.
func (d document) table(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	line := func(cells []string) {
		escaped := make([]string, len(cells))
		for i, cell := range cells {
			escaped[i] = plain(cmp.Or(cell, "-"))
		}
		d.p.Verbatim(0, terminal.Plain.Of("| "+strings.Join(escaped, " | ")+" |"))
	}
	line(header)
	d.p.Verbatim(0, terminal.Plain.Of(strings.Repeat("|---", len(header))+"|"))
	for _, row := range rows {
		line(row)
	}
	d.p.Blank()
}

func stamp(t *metav1.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// Markdown writes the report.
func (r Report) Markdown(p *terminal.Printer) {
	d := document{p}
	d.paragraph("# Lockkeeper report")
	d.paragraph("Written at %s.", stamp(&r.GeneratedAt))
	if u := r.FleetUpgrade; u != nil {
		d.paragraph("## FleetUpgrade %s to %s", u.Name, u.Version)
		d.paragraph("State: %s. Done: %v of %v. %s", u.State, u.Done, u.Total, u.Message)
		var rows [][]string
		for _, c := range u.Clusters {
			rows = append(rows, []string{c.Namespace + "/" + c.Name, status.WaveName(c.Wave), string(c.State), stamp(c.GivenAt), cmp.Or(c.Message, c.Reason)})
		}
		d.table([]string{"Cluster", "Wave", "State", "Given the version", "Detail"}, rows)
	}
	for _, c := range r.Clusters {
		d.paragraph("## Cluster %s/%s", c.Namespace, c.Name)
		d.paragraph("Its UID is %s, and it runs %s.", c.UID, cmp.Or(c.Version, "a version that is not known"))
		if len(c.Upgrades)+len(c.AddonChanges) == 0 {
			d.paragraph("No such change is on record.")
		}
		for _, run := range c.Upgrades {
			d.upgrade(run, r.GeneratedAt.Time)
		}
		for _, change := range c.AddonChanges {
			d.addonChange(change)
		}
		d.machineDecisions(c.MachineDecisions)
		for _, unchecked := range c.Unchecked {
			d.paragraph("Not checked: %s.", unchecked)
		}
	}
}

func (d document) upgrade(run v1alpha1.UpgradeRun, now time.Time) {
	d.paragraph("### Upgrade from %s to %s", cmp.Or(run.FromVersion, "an unknown version"), run.ToVersion)
	d.table([]string{"Result", "Began", "Ended"}, [][]string{{string(run.Result), stamp(&run.StartedAt), stamp(run.FinishedAt)}})
	d.policies(run.Policies)
	var rows [][]string
	for _, s := range run.Stages {
		var waits []string
		for _, w := range s.Waits {
			waits = append(waits, fmt.Sprintf("%s %s (%s, %ds)", w.Check, w.Reason, w.Effect, int64(status.Waited(w, now).Seconds())))
		}
		if s.PolicyChange != "" {
			waits = append(waits, s.PolicyChange)
		}
		rows = append(rows, []string{string(s.Hook), s.Version, s.Result, stamp(&s.StartedAt), stamp(s.FinishedAt), checks(s.Checks), strings.Join(waits, "; ")})
	}
	d.table([]string{"Stage", "Step", "Result", "Began", "Ended", "Checks", "Waited for"}, rows)
	d.addons(run.Addons...)
	rows = nil
	for _, a := range run.Actions {
		rows = append(rows, []string{a.Name, string(a.Stage), a.Version, string(a.State), stamp(&a.StartedAt), stamp(a.FinishedAt), a.Message})
	}
	d.table([]string{"Action", "Stage", "Step", "Result", "Began", "Ended", "Detail"}, rows)
	d.decisions(run.Overrides, run.ToVersion)
}

func (d document) addonChange(change v1alpha1.AddonChange) {
	d.paragraph("### Change to addon %s", change.Name)
	d.table([]string{"Result", "Reason", "Began", "Ended", "Checks"},
		[][]string{{string(change.State), change.Reason, stamp(&change.StartedAt), stamp(change.FinishedAt), checks(change.Checks)}})
	d.policies(change.Policies)
	d.addons(change.AddonRecord)
	d.decisions(change.Decisions, "")
}

func (d document) machineDecisions(approvals []status.Approval) {
	if len(approvals) == 0 {
		return
	}
	d.paragraph("### Decisions about Machines")
	var rows [][]string
	for _, a := range approvals {
		rows = append(rows, []string{v1alpha1.GateApprovalKind + " " + a.Name, a.Author, stamp(a.CreatedAt), status.Decision(a.GateApprovalSpec), a.Reason})
	}
	d.table([]string{"Decision", "By", "Made", "What", "Why"}, rows)
}

func checks(records []v1alpha1.CheckRecord) string {
	words := make([]string, len(records))
	for i, c := range records {
		words[i] = fmt.Sprintf("%s %s (%s)", c.Name, c.Result, strings.TrimSuffix(c.Reason+", "+string(c.Effect), ", "))
	}
	return strings.Join(words, "; ")
}

func (d document) policies(policies []v1alpha1.PolicyRecord) {
	if len(policies) == 0 {
		d.paragraph("No policy is on record as having been in force.")
	}
	var rows [][]string
	for _, policy := range policies {
		generation := ""
		if policy.Generation > 0 {
			generation = fmt.Sprint(policy.Generation)
		}
		rows = append(rows, []string{status.PolicyName(policy), generation, strings.Join(policy.Demands, "; ")})
	}
	d.table([]string{"In force", "Generation", "Demands"}, rows)
}

func (d document) addons(addons ...v1alpha1.AddonRecord) {
	var rows [][]string
	for _, addon := range addons {
		for i, r := range []v1alpha1.AddonRevision{addon.Before, addon.After} {
			rows = append(rows, []string{addon.Name, []string{"before", "after"}[i], cmp.Or(r.Version, "none"), fmt.Sprint(r.Revision), r.ChartDigest, r.Content})
		}
	}
	d.table([]string{"Addon", "When", "Version", "Revision", "Chart digest", "Content"}, rows)
}

func (d document) decisions(decisions []v1alpha1.OverrideRecord, version string) {
	var rows [][]string
	for _, used := range decisions {
		rows = append(rows, []string{
			cmp.Or(used.Kind, v1alpha1.GateApprovalKind) + " " + used.Approval, used.Author, stamp(&used.UsedAt), status.Decision(status.SpecOf(used, "", version)), used.Reason,
		})
	}
	d.table([]string{"Decision", "By", "Took effect", "What", "Why"}, rows)
}
