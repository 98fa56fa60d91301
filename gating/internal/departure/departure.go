// Package departure decides which of the Machines that wait at the gate between Machines may be drained. Nothing here does I/O.
package departure

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/permission"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/progress"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/verdict"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// Situation is all that the decisions rest on.
type Situation struct {
	Objects *stored.Objects
	// Deployments and Sets are the Cluster's. Unread is set if they could not be listed.
	Deployments []clusterv1.MachineDeployment
	Sets        []clusterv1.MachineSet
	Unread      error
	// LostPolicies is the CRD of UpgradePolicy, if the policy that put the hooks on may have been deleted with it.
	LostPolicies *stored.Definition
	// Evidence are the reports on the addons and the custom checks. It is nil until they have been run.
	Evidence []check.Report
	Now      time.Time
}

// Decision is what becomes of one Machine that waits.
type Decision struct {
	Machine *clusterv1.Machine
	// Condition is its SafeToDrain condition. If that is True, the Machine is let go.
	Condition metav1.Condition
	// Fault means that the hold will not end by itself. NotBefore, if set, is when time alone will end it.
	Fault     bool
	NotBefore time.Time
	// InRollout means that it is held as outdated, and not merely because its owner cannot be read.
	InRollout bool
}

// Releases reports whether the Machine is let go.
func (d Decision) Releases() bool { return d.Condition.Status == metav1.ConditionTrue }

// judge makes the decisions of one Situation, each in the light of those before it.
type judge struct {
	Situation
	progress *progress.Progress
	groups   groups
	// released has the Machines that have just been let go, by name.
	released map[string]bool
}

// Decide returns a decision for each Machine that waits, unless one depends on Evidence that the Situation lacks.
func Decide(s Situation) (decisions []Decision, needsEvidence bool) {
	j := &judge{Situation: s, progress: progress.Of(s.Objects), groups: groupsOf(s), released: map[string]bool{}}
	var gated []*clusterv1.Machine
	for _, machine := range waiting(s.Objects.Machines) {
		if reason, message := j.exemption(machine); reason != "" {
			decisions = append(decisions, j.release(machine, reason, message))
		} else {
			gated = append(gated, machine)
		}
	}
	// What holds the first Machine of a group holds the rest, and what the evidence says holds every Machine.
	heldGroups, evidenceHolds := map[*group]bool{}, false
	for _, machine := range gated {
		view, group := s.Objects.ForMachine(machine), j.groups.of(machine)
		findings := j.weigh(view, j.reports(machine, evidenceHolds || heldGroups[group]))
		// A dead Node is often the reason why the evidence is bad, and has nothing left to drain.
		asksEvidence := s.Objects.GatesMachines() && !dead(machine, s.Now) && view.OverridesOfAll() == nil
		if asksEvidence && !verdict.Held(findings) {
			if s.Evidence == nil {
				return nil, true
			}
			findings = withoutPassingWait(verdict.Ranked(append(findings, j.weigh(view, s.Evidence)...)))
			evidenceHolds = evidenceHolds || verdict.Held(findings)
		}
		heldGroups[group] = heldGroups[group] || verdict.Held(findings)
		decisions = append(decisions, j.conclude(machine, view, findings))
	}
	return decisions, false
}

// Unobserved stands for Evidence that cannot be read. It holds under every rule, since any might have found a fault.
func Unobserved(o *stored.Objects, cause error) []check.Report {
	unknown := check.Unobserved("the addons and checks of "+o.ClusterRef(), cause)
	findings := []check.Finding{unknown}
	for _, floor := range o.Floors() {
		unknown.RequiredBy = floor.Name
		findings = append(findings, unknown)
	}
	return []check.Report{{Check: v1alpha1.CheckAll, Findings: findings}}
}

// waiting puts the control plane first, whose provider repairs nothing while one of its Machines waits.
func waiting(machines []clusterv1.Machine) (line []*clusterv1.Machine) {
	for i := range machines {
		if machine := &machines[i]; stored.WaitsToDrain(machine) && !annotations.HasPaused(machine) {
			line = append(line, machine)
		}
	}
	rank := func(m *clusterv1.Machine) int {
		if util.IsControlPlaneMachine(m) {
			return 0
		}
		return 1
	}
	slices.SortFunc(line, func(a, b *clusterv1.Machine) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.DeletionTimestamp.Compare(b.DeletionTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return line
}

// reports has all that can be judged from the management cluster. queued means that another Machine is held ahead of this one.
func (j *judge) reports(machine *clusterv1.Machine, queued bool) (reports []check.Report) {
	if obstacles := j.obstacles(machine, queued); len(obstacles) > 0 {
		reports = append(reports, check.Report{Check: v1alpha1.CheckMachines, Findings: obstacles})
	}
	if dead(machine, j.Now) {
		return reports
	}
	if lost := j.LostPolicies; lost != nil {
		reports = append(reports, check.Report{Check: v1alpha1.CheckAll, Findings: []check.Finding{{
			Result: v1alpha1.ResultFailed, Reason: v1alpha1.ReasonCRDsReplaced, Object: text.Ref("CustomResourceDefinition", "", lost.Name),
			Message: "it is missing or newer than the Machine, so the policy that asked for this gate may be lost",
			Remedy:  "Create an UpgradePolicy that selects the Cluster. One that sets nothing else turns the gate off",
		}}})
	}
	// Halts and doubts stand before this gate as they do before the hook that comes closest.
	request := v1alpha1.HookRequest{Hook: v1alpha1.BeforeWorkersUpgrade}
	if util.IsControlPlaneMachine(machine) {
		request.Hook = v1alpha1.AfterControlPlaneUpgrade
	}
	return slices.Concat(reports, permission.Doubts(j.Objects, j.progress, request, j.Now), permission.Halts(j.Objects, j.progress, request))
}

func (j *judge) weigh(view *stored.Objects, reports []check.Report) []v1alpha1.CheckStatus {
	return verdict.Ranked(verdict.Weigh(view, v1alpha1.HookRequest{Hook: v1alpha1.BetweenMachines}, reports, j.Now))
}

// withoutPassingWait drops the wait for a new observation, which comes and goes, if anything else holds.
func withoutPassingWait(findings []v1alpha1.CheckStatus) []v1alpha1.CheckStatus {
	others := slices.DeleteFunc(slices.Clone(findings), func(c v1alpha1.CheckStatus) bool { return c.Reason == v1alpha1.ReasonAwaitingEvidence })
	if verdict.Held(others) || !verdict.Held(findings) {
		return others
	}
	return findings
}

func (j *judge) conclude(machine *clusterv1.Machine, view *stored.Objects, findings []v1alpha1.CheckStatus) Decision {
	if verdict.Held(findings) {
		main, cluster := findings[0], j.Objects.Cluster
		// The Machine may itself be why a check fails, as when a bad image is rolled back.
		override := fmt.Sprintf(" To let it go regardless, run: kubectl lockkeeper override %s -n %s --machine %s --reason ...", cluster.Name, cluster.Namespace, machine.Name)
		d := Decision{Machine: machine, Fault: main.Result != v1alpha1.ResultWaiting, InRollout: j.unreadOwner(machine) == nil, Condition: metav1.Condition{
			Type: v1alpha1.SafeToDrainCondition, Status: metav1.ConditionFalse, Reason: main.Reason,
			Message: verdict.Message(findings, verdict.MaxMessage-len(override)) + override,
		}}
		if main.Result == v1alpha1.ResultUnknown {
			d.Condition.Status = metav1.ConditionUnknown
		}
		if main.NotBefore != nil {
			d.NotBefore = main.NotBefore.Time
		}
		return d
	}
	overrides := view.OverridesOfAll()
	var audited []v1alpha1.CheckStatus
	for _, c := range findings {
		if c.Effect == v1alpha1.EffectOverridden {
			overrides = append(overrides, view.Rule(c).Overrides...)
		}
		if c.Effect == v1alpha1.EffectAudited {
			audited = append(audited, c)
		}
	}
	switch {
	case len(overrides) > 0:
		return j.release(machine, v1alpha1.ReasonOverridden, stored.ApprovalRef(overrides[0])+" lets it go")
	case len(audited) > 0:
		return j.release(machine, v1alpha1.ReasonAudited, "It would have been held by "+verdict.Describe(audited[0], verdict.MaxMessage/2))
	case dead(machine, j.Now):
		return j.release(machine, v1alpha1.ReasonPassed, "Its Node is dead, so it waits for no check")
	case slices.ContainsFunc(findings, func(c v1alpha1.CheckStatus) bool { return c.Reason == v1alpha1.ReasonRepairFirst }):
		return j.release(machine, v1alpha1.ReasonRepairFirst, "The Cluster is halted, but a worker awaits a repair that Cluster API makes only once the workers have caught up")
	default:
		return j.release(machine, v1alpha1.ReasonPassed, "Nothing is in the way of its drain")
	}
}

func (j *judge) release(machine *clusterv1.Machine, reason, message string) Decision {
	j.released[machine.Name] = true
	return Decision{Machine: machine, Condition: metav1.Condition{Type: v1alpha1.SafeToDrainCondition, Status: metav1.ConditionTrue, Reason: reason, Message: message}}
}
