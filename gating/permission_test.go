package gating

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

func TestWindowIsNotAskedForWhileWorkersTrail(t *testing.T) {
	g, s, request := NewWithT(t), stateAt(v33, v32, end), callFor(beforeStep, v32, v33, v33)
	s.Policy.Spec.Maintenance = &v1alpha1.Maintenance{Windows: []v1alpha1.Window{{Start: "01:00", End: "02:00"}}}
	g.Expect(s.Permission(request, noon)).To(HaveLen(1))
	s.addWorker(v31)
	g.Expect(s.Permission(request, noon)).To(BeEmpty())
	s.Policy.Spec.Maintenance.WhileWorkersTrail = true
	g.Expect(s.Permission(request, noon)).To(HaveLen(1))
}

func TestSlotIsNotAskedForWhileWorkersTrailEvenWithoutARecord(t *testing.T) {
	g, s, request := NewWithT(t), stateAt(v33, v32, end), callFor(beforeStep, v32, v33, v33)
	s.Fleets = []*v1alpha1.FleetPolicy{{}}
	g.Expect(s.UpgradeSlot(request)).NotTo(BeNil())
	s.addWorker(v31)
	g.Expect(s.UpgradeSlot(request)).To(BeNil())
	s.Gate.Status.History = []v1alpha1.UpgradeRun{{ToVersion: v32, Result: v1alpha1.RunSuperseded}}
	g.Expect(s.UpgradeSlot(request)).NotTo(BeNil(), "the earlier waves have not tried a new target")

	for result, asks := range map[string]bool{v1alpha1.ReasonUnobserved: true, v1alpha1.ReasonPassed: false} {
		s.Gate.Status.History = []v1alpha1.UpgradeRun{
			{ToVersion: v33, Result: v1alpha1.RunInProgress, Stages: []v1alpha1.StageRecord{{Hook: beforeStep, Version: v32, Result: result, FinishedAt: &metav1.Time{}}}},
			{ToVersion: v32, Result: v1alpha1.RunSuperseded},
		}
		g.Expect(s.UpgradeSlot(request) != nil).To(Equal(asks), "after a step that was %s for the new target", result)
	}
	s.Gate.Status.History = []v1alpha1.UpgradeRun{
		{ToVersion: v32, Result: v1alpha1.RunInProgress, Stages: []v1alpha1.StageRecord{{Hook: beforeStep, Version: v32, FinishedAt: &metav1.Time{}}}},
	}
	g.Expect(s.UpgradeSlot(request)).NotTo(BeNil(), "before the new target is on record")
}

func TestSoakStartsAgainAfterAFailureOrALostRecord(t *testing.T) {
	g, s, call := NewWithT(t), stateAt(v32, v32, end), callFor(end, "", v32, v32)
	s.Policy.Spec.Soak = []v1alpha1.Soak{{Stage: end, Duration: "10m"}}
	openAt := func(minute int, finding Finding) bool {
		now := noon.Add(time.Duration(minute) * time.Minute)
		s.call(call, now)
		s.decide(now, finding)
		return s.call(call, now).Open
	}
	g.Expect(openAt(0, healthy)).To(BeFalse())
	g.Expect(openAt(9, broken)).To(BeFalse())
	g.Expect(openAt(11, healthy)).To(BeFalse())
	s.Gate.Status = v1alpha1.ClusterGateStatus{}
	g.Expect(openAt(22, healthy)).To(BeFalse())
	g.Expect(openAt(30, Finding{Result: v1alpha1.ResultFailed, Reason: "Down", Grace: time.Minute})).To(BeFalse())
	g.Expect(openAt(33, healthy)).To(BeFalse(), "a fault counts even within its grace")
	g.Expect(openAt(35, Finding{Result: v1alpha1.ResultFailed, Reason: v1alpha1.ReasonVIPLeaseNotRenewed, Grace: time.Minute})).To(BeFalse())
	g.Expect(openAt(36, Finding{Result: v1alpha1.ResultWaiting, Reason: v1alpha1.ReasonMigrationVerifying})).To(BeFalse())
	g.Expect(openAt(43, healthy)).To(BeFalse())
	g.Expect(openAt(44, healthy)).To(BeTrue())
}

func TestWindowIsAskedForOnlyBeforeAStep(t *testing.T) {
	g, s := NewWithT(t), stateAt(v32, v32, end, afterStep)
	s.Policy.Spec.Maintenance = &v1alpha1.Maintenance{Windows: []v1alpha1.Window{{Start: "01:00", End: "02:00"}}, WhileWorkersTrail: true}
	for _, hook := range []v1alpha1.Hook{afterStep, beforeNodes, afterNodes, end} {
		g.Expect(s.Permission(callFor(hook, "", v32, v32), noon)).To(BeEmpty(), "at %s", hook)
	}
}

func TestLongestSoakOfTheCoveredStagesApplies(t *testing.T) {
	for _, soaks := range [][]v1alpha1.Soak{
		{{Stage: start, Duration: "1h"}, {Stage: beforeStep, Duration: "1m"}},
		{{Stage: start, Duration: "1m"}, {Stage: beforeStep, Duration: "1h"}, {Stage: end, Duration: "2h"}},
	} {
		s := stateAt(v32, v31, end)
		s.Policy.Spec.Soak = soaks
		NewWithT(t).Expect(s.Soak(callFor(beforeStep, v31, v32, v32), nil, noon)).To(ConsistOf(
			HaveField("Findings", ConsistOf(HaveField("NotBefore", BeTemporally("~", noon.Add(time.Hour), time.Second))))))
	}
}
