package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/snapshot"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/terminal"
)

// History is the output of history. Its lists have the newest first.
type History struct {
	Namespace string     `json:"namespace"`
	Name      string     `json:"name"`
	Upgrades  []Run      `json:"upgrades"`
	Approvals []Approval `json:"approvals"`
	// AddonChanges are those that no stage of an upgrade made.
	AddonChanges []v1alpha1.AddonChange `json:"addonChanges,omitempty"`
}

// Approval is a person's decision.
type Approval struct {
	Name string `json:"name"`
	// Kind is FleetApproval, or empty.
	Kind string `json:"kind,omitempty"`
	v1alpha1.GateApprovalSpec
	// CreatedAt is absent if the GateApproval has been deleted, and UsedAt if no upgrade on record needed it.
	CreatedAt *metav1.Time `json:"createdAt,omitempty"`
	UsedAt    *metav1.Time `json:"usedAt,omitempty"`
}

// Recall joins the record with the GateApprovals. Each has decisions that the other lacks.
func Recall(c *snapshot.Cluster, approvals []v1alpha1.GateApproval) History {
	h := History{Namespace: c.Namespace, Name: c.Name, Upgrades: []Run{}, Approvals: []Approval{}}
	for _, a := range approvals {
		h.Approvals = append(h.Approvals, Approval{Name: a.Name, GateApprovalSpec: a.Spec, CreatedAt: &a.CreationTimestamp})
	}
	note := func(decisions []v1alpha1.OverrideRecord, version string) {
		for _, used := range decisions {
			// A name can be used again, by an approval that is younger than this use.
			i := slices.IndexFunc(h.Approvals, func(a Approval) bool {
				return a.Name == used.Approval && used.Kind == "" && a.CreatedAt != nil && !used.UsedAt.Before(a.CreatedAt)
			})
			if i < 0 {
				i, h.Approvals = len(h.Approvals), append(h.Approvals, Approval{Name: used.Approval, Kind: used.Kind, GateApprovalSpec: SpecOf(used, c.Name, version)})
			}
			h.Approvals[i].UsedAt = &used.UsedAt
		}
	}
	for _, record := range c.Gate.Status.History {
		h.Upgrades = append(h.Upgrades, timeline(record, planOf(c)))
		note(record.Overrides, record.ToVersion)
	}
	h.AddonChanges = c.Gate.Status.AddonHistory
	for _, change := range h.AddonChanges {
		note(change.Decisions, "")
	}
	slices.SortStableFunc(h.Approvals, func(a, b Approval) int { return b.time().Compare(a.time()) })
	return h
}

func (a Approval) time() time.Time { return cmp.Or(a.CreatedAt, a.UsedAt).Time }

// SpecOf returns the decision of which a record is the copy.
func SpecOf(used v1alpha1.OverrideRecord, cluster, version string) v1alpha1.GateApprovalSpec {
	return v1alpha1.GateApprovalSpec{Cluster: cluster, Version: version, Edit: used.Edit, Override: used.Checks, Approve: used.Stages, Author: used.Author, Reason: used.Reason}
}

// Decision words what a GateApproval lets happen.
func Decision(spec v1alpha1.GateApprovalSpec) string {
	if spec.Machine != "" {
		return "lets Machine " + spec.Machine + " go"
	}
	var parts []string
	if len(spec.Approve) > 0 {
		parts = append(parts, "approves "+join(spec.Approve))
	}
	if len(spec.Override) > 0 {
		parts = append(parts, "overrides "+join(spec.Override))
	}
	what := strings.Join(parts, " and ") + " for " + spec.Version
	if edit := spec.Edit; edit != nil {
		what = fmt.Sprintf("approves edit %s to addon %s", edit.Content, edit.Addon)
		if len(parts) > 0 {
			what = fmt.Sprintf("%s for edit %s to addon %s", parts[0], edit.Content, edit.Addon)
		}
	}
	if spec.ExpiresAt != "" {
		what += " until " + string(spec.ExpiresAt)
	}
	return what
}

func join[T ~string](items []T) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = string(item)
	}
	return strings.Join(words, ", ")
}

func stamp(t time.Time) terminal.Span { return plain(t.UTC().Format(time.RFC3339)) }

// Print writes a row for each upgrade or, with stages, its timeline. The decisions follow.
func (h History) Print(p *terminal.Printer, stages bool, now time.Time) {
	switch {
	case len(h.Upgrades) == 0:
		p.Printf(terminal.Plain, "No upgrade of Cluster %s/%s is on record.", h.Namespace, h.Name)
	case stages:
		for i, run := range h.Upgrades {
			if i > 0 {
				p.Blank()
			}
			p.Printf(terminal.Strong, "%s", run.headline(now))
			run.printStages(p, now)
		}
	default:
		var rows [][]terminal.Span
		for _, run := range h.Upgrades {
			rows = append(rows, []terminal.Span{
				stamp(run.StartedAt.Time), orDash(run.FromVersion), plain(run.ToVersion), Word(run.Result),
				plain(span(&run.StartedAt, run.FinishedAt, now)), orDash(run.heldBy(now)),
			})
		}
		p.Table([]string{"STARTED", "FROM", "TO", "RESULT", "TIME", "HELD BY"}, rows)
	}
	var rows [][]terminal.Span
	for _, c := range h.AddonChanges {
		rows = append(rows, []terminal.Span{stamp(c.StartedAt.Time), plain(c.Name), orDash(c.Before.Version), orDash(c.After.Version), Word(c.State)})
	}
	section(p, []string{"STARTED", "ADDON", "FROM", "TO", "RESULT"}, rows)
	rows = nil
	for _, a := range h.Approvals {
		decision := fmt.Sprintf("%s %s: %s", a.Name, Decision(a.GateApprovalSpec), a.Reason)
		if a.Kind != "" {
			decision = a.Kind + " " + decision
		} else if a.CreatedAt == nil {
			decision += " (since deleted)"
		}
		rows = append(rows, []terminal.Span{stamp(a.time()), orDash(a.Author), plain(decision)})
	}
	section(p, []string{"DECIDED", "BY", "GATEAPPROVAL"}, rows)
}

// heldBy words the time that each check held the run, longest first. The findings of one check can overlap,
// so it counts for no more than its stage took.
func (r Run) heldBy(now time.Time) string {
	totals := map[v1alpha1.CheckName]time.Duration{}
	for _, stage := range r.Stages {
		here := map[v1alpha1.CheckName]time.Duration{}
		for _, w := range stage.Waits {
			if d := Waited(w, now); w.Effect == v1alpha1.EffectHeld && d >= time.Second {
				here[w.Check] += d
			}
		}
		for check, d := range here {
			totals[check] += min(d, cmp.Or(stage.FinishedAt, &metav1.Time{Time: now}).Sub(stage.StartedAt.Time))
		}
	}
	var parts []string
	for _, check := range slices.SortedFunc(maps.Keys(totals), func(a, b v1alpha1.CheckName) int {
		return cmp.Or(cmp.Compare(totals[b], totals[a]), cmp.Compare(a, b))
	}) {
		parts = append(parts, fmt.Sprintf("%s %s", check, terminal.Duration(totals[check])))
	}
	return strings.Join(parts, ", ")
}
