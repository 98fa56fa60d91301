package status

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/terminal"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

func plain(text string) terminal.Span { return terminal.Plain.Of(text) }

// Word colours a state or a result. The kinds share their vocabulary.
func Word[T ~string](word T) terminal.Span {
	tone := terminal.Plain
	switch word {
	case "Ready", "Passed", "Completed", done:
		tone = terminal.Good
	case "Held", "Blocked", "Failed", "Stalled", "WouldHold", "Invalid", "Error", "Failing", "Reverted", "ClustersFailing":
		tone = terminal.Bad
	case "Upgrading", "InProgress", "Progressing", "Removing", "Deleting", "Waiting", rolling:
		tone = terminal.Busy
	case "AddonsNotReady", "Unprotected", "Paused", "Unknown", "Warning", "Overridden", "Audited", "HandedOver", "Unobserved", "Superseded", "Suspended":
		tone = terminal.Caution
	case "Pending":
		tone = terminal.Faint
	}
	return tone.Of(string(word))
}

func orDash(s string) terminal.Span { return plain(cmp.Or(s, "-")) }

// span is the time from start to end or, without an end, to now.
func span(start, end *metav1.Time, now time.Time) string {
	if start.IsZero() {
		return ""
	}
	if end != nil {
		now = end.Time
	}
	return terminal.Duration(now.Sub(start.Time))
}

// Arrow words a change of version. Either side may be unknown.
func Arrow(from, to string) string {
	if from == "" || to == "" || from == to {
		return cmp.Or(to, from)
	}
	return from + " -> " + to
}

// narrowWidth is what the fleet's table fits in on a terminal, unless it is asked to be wide.
const narrowWidth = 80

// Print writes the fleet's table. No cell has a space, so that awk and cut can read it.
func (f Fleet) Print(p *terminal.Printer, namespaces, wide bool, now time.Time) {
	first := 1
	if namespaces {
		first = 0
	}
	// Scripts count the columns, so a pipe gets all of them, and new ones go at the end.
	wide = wide || p.Width == 0
	header, limit := []string{"NAMESPACE", "NAME", "STATE", "VERSION", "TARGET", "DETAIL"}, narrowWidth
	if wide {
		header, limit = append(header[:5], "STAGE", "FOR", "ADDONS", "REASON", "NEXT-MINOR", "WAVE"), 0
	}
	rows := make([][]terminal.Span, len(f.Items))
	for i, s := range f.Items {
		row := []terminal.Span{plain(s.Namespace), plain(s.Name), Word(s.State), orDash(s.Version), orDash(s.Target)}
		switch {
		case wide:
			row = append(row, orDash(s.Stage), orDash(span(s.Since, nil, now)), plain(fmt.Sprintf("%d/%d", s.ReadyAddons, s.TotalAddons)),
				orDash(s.Reason), s.Upgradeable.cell(), orDash(s.Wave))
		case s.Reason+s.Stage != "":
			row = append(row, plain(cmp.Or(s.Reason, s.Stage)))
		default:
			row = append(row, s.Upgradeable.cell())
		}
		rows[i] = row[first:]
	}
	p.Rows(header[first:], rows, limit)
}

func (u *Upgradeable) tone() terminal.Tone {
	return map[metav1.ConditionStatus]terminal.Tone{metav1.ConditionTrue: terminal.Good, metav1.ConditionFalse: terminal.Bad, metav1.ConditionUnknown: terminal.Caution}[u.Status]
}

func (u *Upgradeable) cell() terminal.Span {
	if u == nil {
		return plain("-")
	}
	return u.tone().Of(kubeversion.Minor(u.Version) + ":" + u.Reason)
}

func (d Detail) printNextMinor(p *terminal.Printer) {
	answer := map[metav1.ConditionStatus]string{metav1.ConditionTrue: "It could go to %s now.", metav1.ConditionFalse: "It is not ready for %s."}[d.Upgradeable.Status]
	p.Blank()
	p.Printf(d.Upgradeable.tone(), cmp.Or(answer, "It is not known whether it is ready for %s."), d.Upgradeable.Version)
	if len(d.NextMinor) > 0 {
		PrintChecks(p, d.NextMinor)
	}
	for _, c := range d.NextMinor {
		if stored.InTheWay(c) {
			p.Hang(0, terminal.Strong.Of("Remedy: "), plain(Evidence(c.Object, c.Remedy)))
		}
	}
}

// Headline words a summary as one sentence.
func (s Summary) Headline(now time.Time) terminal.Span {
	words := map[State]string{
		Ready: "is ready", Unprotected: "is ready, and no gate protects it (" + s.Reason + ")",
		AddonsNotReady: "has addons that are not ready", Upgrading: "is upgrading", Held: "is held",
		Blocked: "is blocked", Paused: "is paused", Deleting: "is being deleted", Unknown: "is in an unknown state",
	}
	line := fmt.Sprintf("Cluster %s/%s %s", s.Namespace, s.Name, words[s.State])
	switch {
	case s.Stage == machineGuard:
		line += " by the Machine guard"
	case s.Stage != "":
		line += " at " + s.Stage
	case s.State == Ready && s.Version != "":
		line += " at " + s.Version
	}
	if s.Step != "" {
		line += " of " + s.Step
	}
	if since := span(s.Since, nil, now); since != "" {
		line += ", for " + since
	}
	return Word(s.State).Tone.Of(line + ".")
}

// Print writes one Cluster's timeline, addons and checks.
func (d Detail) Print(p *terminal.Printer, kubectl terminal.Kubectl, now time.Time) {
	p.Hang(0, terminal.Span{}, d.Headline(now))
	if d.Upgrade != nil {
		line := d.Upgrade.headline(now)
		if d.Policy != "" {
			line += " Policy: " + d.Policy + "."
		}
		p.Printf(terminal.Plain, "%s", line)
		p.Blank()
		d.Upgrade.printStages(p, now)
	}
	if len(d.Addons) > 0 {
		var rows [][]terminal.Span
		for _, a := range d.Addons {
			detail := a.Message
			if a.Reason != "" && a.Reason != v1alpha1.ReasonReady {
				detail = strings.TrimSuffix(a.Reason+": "+a.Message, ": ")
			}
			rows = append(rows, []terminal.Span{plain(a.Name), Word(a.State), orDash(a.RunningVersion), orDash(a.WantedVersion), plain(detail)})
		}
		p.Blank()
		p.Table([]string{"ADDON", "STATE", "RUNNING", "WANTED", "DETAIL"}, rows)
	}
	if len(d.Checks) > 0 {
		p.Blank()
		PrintChecks(p, d.Checks)
	}
	PrintInForce(p, d.InForce)
	if d.Upgradeable != nil {
		d.printNextMinor(p)
	}
	if d.State != Ready && d.State != Upgrading && d.State != Deleting {
		p.Blank()
		p.Verbatim(0, plain("Why, and what to do: "+kubectl.Command(d.Namespace, "lockkeeper", "explain", d.Name)))
	}
}

// PrintChecks writes findings as a table. Those that passed keep to their reason.
func PrintChecks(p *terminal.Printer, checks []v1alpha1.CheckStatus) {
	var rows [][]terminal.Span
	for _, c := range checks {
		result, detail := Word(c.Result), c.Reason
		if c.Effect != "" && c.Effect != v1alpha1.EffectHeld {
			result = Word(c.Effect)
		}
		if c.Result != v1alpha1.ResultPassed {
			detail += ": " + Evidence(c.Object, c.Message)
		}
		rows = append(rows, []terminal.Span{plain(string(c.Name)), result, plain(detail)})
	}
	p.Table([]string{"CHECK", "RESULT", "DETAIL"}, rows)
}

// Evidence words what was seen on an object. Either may be empty.
func Evidence(object, message string) string {
	if object == "" || message == "" {
		return object + message
	}
	return object + ": " + message
}

func (r Run) headline(now time.Time) string {
	versions := Arrow(r.FromVersion, r.ToVersion)
	if r.FromVersion == "" {
		versions = "to " + versions
	}
	if r.FinishedAt == nil {
		return fmt.Sprintf("Upgrade %s, begun %s ago.", versions, span(&r.StartedAt, nil, now))
	}
	return fmt.Sprintf("Upgrade %s was %s %s ago, after %s.",
		versions, strings.ToLower(string(r.Result)), span(r.FinishedAt, nil, now), span(&r.StartedAt, r.FinishedAt, now))
}

func (r Run) printStages(p *terminal.Printer, now time.Time) {
	var rows [][]terminal.Span
	shown := ""
	for _, s := range r.Stages {
		step := ""
		if once := s.Name == string(v1alpha1.BeforeClusterUpgrade) || s.Name == string(v1alpha1.AfterClusterUpgrade); once {
			step = "-"
		} else if s.Version != shown {
			step, shown = s.Version, s.Version
		}
		name := plain(s.Name)
		if s.StartedAt == nil {
			name.Tone = terminal.Faint
		}
		var waits []string
		for _, w := range s.Waits {
			wait := fmt.Sprintf("%s %s %s", w.Check, w.Reason, terminal.Duration(Waited(w, now)))
			if w.Effect != v1alpha1.EffectHeld {
				wait += " (" + strings.ToLower(string(w.Effect)) + ")"
			} else if w.Since == nil && w.Seconds == 0 {
				continue
			}
			waits = append(waits, wait)
		}
		if s.PolicyChange != "" {
			waits = append(waits, s.PolicyChange)
		}
		rows = append(rows, []terminal.Span{plain(step), name, Word(s.Result), plain(span(s.StartedAt, s.FinishedAt, now)), plain(strings.Join(waits, ", "))})
	}
	p.Table([]string{"STEP", "STAGE", "RESULT", "TIME", "WAITED FOR"}, rows)
}

// Waited is the time spent on a cause, with the spell that has not ended.
func Waited(w v1alpha1.WaitRecord, now time.Time) time.Duration {
	total := time.Duration(w.Seconds) * time.Second
	if w.Since != nil {
		total += max(0, now.Sub(w.Since.Time))
	}
	return total
}
