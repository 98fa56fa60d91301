package controller

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

func soaks(stage v1alpha1.Hook, length v1alpha1.Duration) v1alpha1.UpgradePolicySpec {
	return v1alpha1.UpgradePolicySpec{Soak: []v1alpha1.Soak{{Stage: stage, Duration: length}}}
}

// passFirstStep takes the Cluster through the gate before the step to v1.32.
func (r *rig) passFirstStep() {
	r.Expect(r.ask()).To(BeEmpty())
	r.at(afterStep, v32)
}

func TestSoakCountsOnlyObservedTime(t *testing.T) {
	const gap = time.Hour
	for name, interrupt := range map[string]func(*rig){
		"a pause": func(r *rig) {
			r.objects.Cluster.Spec.Paused = new(true)
			r.reconcile()
			r.wait(gap)
			r.objects.Cluster.Spec.Paused = nil
		},
		"no leader":       func(r *rig) { r.wait(gap); r.reconciler.memory = newMemory() },
		"a frozen leader": func(r *rig) { r.wait(gap) },
		"an unreadable control plane": func(r *rig) {
			r.objects.Unreadable = errors.New("forbidden")
			r.reconcile()
			r.wait(gap)
			r.objects.Unreadable = nil
		},
		"a policy that is gone for a while": func(r *rig) {
			policies := r.policies
			r.policies = nil
			r.Expect(r.askFor(50 * time.Second)).NotTo(BeEmpty())
			r.policies = policies
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.addPolicy("p", soaks(afterStep, "10m"))
			r.passFirstStep()
			r.Expect(r.askFor(6 * time.Minute)).To(Equal(v1alpha1.ReasonSoak))
			interrupt(r)
			r.Expect(r.askFor(210 * time.Second)).To(Equal(v1alpha1.ReasonSoak))
			r.Expect(r.askFor(90*time.Second)).To(BeEmpty(), "the time that was observed still counts")
		})
	}
}

func TestSoakIsQuietAndOnTime(t *testing.T) {
	r := newRig(t)
	r.addPolicy("p", soaks(afterStep, "10m"))
	r.passFirstStep()
	r.ask()
	written := r.gate().ResourceVersion
	r.askFor(20 * time.Second)
	r.Expect(r.gate().ResourceVersion).To(Equal(written))
	r.Expect(r.askFor(580 * time.Second)).To(Equal(v1alpha1.ReasonSoak))
	r.Expect(r.askFor(10 * time.Second)).To(BeEmpty())
}

func TestVerdictIsBoundToAllThatItRead(t *testing.T) {
	for name, tt := range map[string]struct {
		change func(*rig)
		stands bool
	}{
		"nothing changes":         {func(*rig) {}, true},
		"Cluster API takes notes": {func(r *rig) { r.objects.Cluster.Annotations[clusterv1.ClusterTopologyUpgradeStepAnnotation] = v31 }, true},
		"the clocks nearly agree": {func(r *rig) { r.wait(-time.Second) }, true},
		"it is from the future":   {func(r *rig) { r.wait(-time.Minute) }, false},
		"a label":                 {func(r *rig) { r.objects.Cluster.Labels = map[string]string{"cni": "other"} }, false},
		"an annotation":           {func(r *rig) { r.objects.Cluster.Annotations["mtu"] = "9000" }, false},
		"another signing key":     {func(r *rig) { r.objects.ChartRevisions = []string{"2"} }, false},
		"another object":          {func(r *rig) { r.objects.OtherRevisions = []string{"2"} }, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.Expect(r.ask()).To(BeEmpty())
			tt.change(r)
			r.Expect(r.answer().Open).To(Equal(tt.stands))
			r.Expect(r.ask()).To(BeEmpty(), "a new verdict opens the gate")
		})
	}
}

func (r *rig) addWorker(version, kubelet string) {
	r.objects.Cluster.Spec.Topology.Workers.MachineDeployments = []clusterv1.MachineDeploymentTopology{{Name: "md"}}
	r.objects.Machines = []clusterv1.Machine{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "worker", Labels: map[string]string{clusterv1.ClusterTopologyMachineDeploymentNameLabel: "md"}},
		Spec:       clusterv1.MachineSpec{Version: version},
		Status:     clusterv1.MachineStatus{NodeInfo: &corev1.NodeSystemInfo{KubeletVersion: kubelet}},
	}}
}

func (r *rig) addPool(version, kubelet string) {
	r.objects.Cluster.Spec.Topology.Workers.MachinePools = []clusterv1.MachinePoolTopology{{Name: "mp"}}
	pool := clusterv1.MachinePool{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "pool", Labels: map[string]string{clusterv1.ClusterTopologyMachinePoolNameLabel: "mp"}}}
	pool.Spec.Template.Spec.Version, pool.Status.Versions = version, []clusterv1.StatusVersion{{Version: kubelet}}
	r.objects.MachinePools = []clusterv1.MachinePool{pool}
}

func TestWorkersCountOnlyOnceTheirKubeletsHaveMoved(t *testing.T) {
	for name, tt := range map[string]struct {
		arrange func(*rig)
		awaited string
	}{
		"a Machine that was replaced":     {func(r *rig) { r.addWorker(v33, v33+"+k3s1") }, ""},
		"a Machine without a Node":        {func(r *rig) { r.addWorker(v33, "") }, ""},
		"a Machine that updates in place": {func(r *rig) { r.addWorker(v33, v31) }, "Machine ns/worker still has version " + v31},
		"a pool that has moved":           {func(r *rig) { r.addPool(v33, v33) }, ""},
		"a pool that has not begun":       {func(r *rig) { r.addPool(v31, v31) }, "MachinePool ns/pool still has version " + v31},
		"a pool that is rolling":          {func(r *rig) { r.addPool(v33, v31) }, "MachinePool ns/pool still has version " + v31},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.at(v1alpha1.AfterWorkersUpgrade, v33)
			tt.arrange(r)
			answer := r.answer()
			r.Expect(answer.Contradicted).To(Equal(tt.awaited != ""))
			r.Expect(answer.Message).To(ContainSubstring(tt.awaited))
		})
	}
}

func TestTrailingPoolsAreNotLeftWaitingForAWindow(t *testing.T) {
	r := newRig(t)
	r.addPolicy("p", v1alpha1.UpgradePolicySpec{Maintenance: &v1alpha1.Maintenance{Windows: []v1alpha1.Window{{Start: "01:00", End: "02:00"}}}})
	r.at(beforeStep, v32)
	r.addPool(v32, v32)
	r.Expect(r.ask()).To(Equal(v1alpha1.ReasonOutsideWindow))
	r.addPool(v31, v31)
	r.health = []check.Finding{broken()}
	r.Expect(r.ask()).To(Equal("Broken"))
	r.Expect(r.answer().Message).NotTo(ContainSubstring("repairs no worker"), "that limit is the MachineSet's")
}

func TestNextGateDemandsWhatWasSkipped(t *testing.T) {
	for name, tt := range map[string]struct {
		policy v1alpha1.UpgradePolicySpec
		// workers is their version once the hooks after the step to v1.32 have been lost.
		workers string
		reason  string
	}{
		"an approval":                              {needsApproval(afterStep), v31, v1alpha1.ReasonApprovalNeeded},
		"a soak":                                   {soaks(afterStep, "1h"), v31, v1alpha1.ReasonSoak},
		"an approval for workers that moved":       {needsApproval(beforeWorkers), v32, v1alpha1.ReasonApprovalNeeded},
		"none for workers that skip the step":      {needsApproval(beforeWorkers), v31, ""},
		"none of a stage that has yet to be asked": {needsApproval(afterUpgrade), v32, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.addPolicy("p", tt.policy)
			r.addWorker(v31, v31)
			r.Expect(r.ask()).To(BeEmpty())
			r.at(beforeStep, v32)
			r.reconcile()
			r.addWorker(tt.workers, tt.workers)
			r.Expect(r.askFor(time.Minute)).To(Equal(tt.reason))
		})
	}

	t.Run("at the last gate", func(t *testing.T) {
		r := newRig(t)
		r.addPolicy("p", needsApproval(afterStep))
		r.at(beforeStep, v32)
		r.Expect(r.ask()).To(BeEmpty())
		r.at(afterUpgrade, v33)
		r.Expect(r.ask()).To(Equal(v1alpha1.ReasonApprovalNeeded))
		r.Expect(r.answer().Message).To(ContainSubstring("--stage AfterControlPlaneUpgrade"))
		r.addApproval(v1alpha1.GateApprovalSpec{Approve: []v1alpha1.Hook{afterStep}})
		r.Expect(r.ask()).To(BeEmpty())
		r.Expect(r.subjects[len(r.subjects)-1].Covers([]v1alpha1.Hook{afterStep})).To(BeTrue(), "that stage's custom checks run too")
	})

	t.Run("and nothing that passed", func(t *testing.T) {
		r := newRig(t)
		r.addPolicy("p", soaks(afterStep, "1m"))
		r.passFirstStep()
		r.Expect(r.askFor(2 * time.Minute)).To(BeEmpty())
		r.at(beforeStep, v32)
		r.Expect(r.ask()).To(BeEmpty())
	})
}

func TestAddonThatMissedItsStageCatchesUpBeforeTheNextStep(t *testing.T) {
	for name, recordLost := range map[string]bool{"with the record": false, "without it": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.addAddon("cni", afterStep).Spec.Versions = []v1alpha1.AddonVersion{{Kubernetes: "1.31", Version: "1.0.0"}, {Kubernetes: ">=1.32", Version: "2.0.0"}}
			r.running["cni"] = "1.0.0"
			r.Expect(r.ask()).To(BeEmpty())
			r.Expect(r.orders["cni"].Frozen).To(BeTrue())

			r.at(beforeStep, v32)
			if recordLost {
				r.loseRecord()
				r.Expect(r.ask()).To(Equal(v1alpha1.ReasonCatchingUp))
			}
			r.states["cni"] = v1alpha1.AddonProgressing
			r.Expect(r.ask()).To(Equal("AddonProgressing"))
			r.Expect(r.orders["cni"]).To(And(HaveField("Frozen", false), HaveField("Follows.ToVersion", v32)))
			r.running["cni"] = "2.0.0"
			r.Expect(r.askFor(time.Minute)).To(Equal("AddonProgressing"), "it has to become ready too")
			delete(r.states, "cni")
			r.Expect(r.ask()).To(BeEmpty())
		})
	}
}

func TestDemandsOutlastAShortAbsence(t *testing.T) {
	for name, tt := range map[string]struct {
		// arrange returns how to take the object away.
		arrange func(*rig) func()
		reason  string
	}{
		"a policy": {func(r *rig) func() {
			r.addPolicy("p", needsApproval(beforeStep))
			return func() { r.policies = nil }
		}, v1alpha1.ReasonApprovalNeeded},
		"a policy over one that audits": {func(r *rig) func() {
			r.addPolicy("lax", v1alpha1.UpgradePolicySpec{Mode: v1alpha1.ModeAudit, Priority: -1})
			r.addPolicy("p", needsApproval(beforeStep))
			return func() { r.policies = r.policies[:1] }
		}, v1alpha1.ReasonApprovalNeeded},
		"the label that a policy selects": {func(r *rig) func() {
			r.objects.Cluster.Labels = map[string]string{"env": "prod"}
			r.addPolicy("p", needsApproval(beforeStep)).Spec.ClusterSelector.MatchLabels = map[string]v1alpha1.LabelValue{"env": "prod"}
			return func() { r.objects.Cluster = r.objects.Cluster.DeepCopy(); r.objects.Cluster.Labels = nil }
		}, v1alpha1.ReasonApprovalNeeded},
		"a fleet": {func(r *rig) func() {
			r.addFleet(0)
			return func() { r.objects.Fleets = nil }
		}, v1alpha1.ReasonQueued},
		"an addon": {func(r *rig) func() {
			r.states[r.addAddon("cni", beforeStep).Name] = v1alpha1.AddonFailed
			return func() { r.objects.Addons = nil }
		}, "AddonFailed"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			remove := tt.arrange(r)
			r.Expect(r.ask()).To(Equal(tt.reason))
			objects, policies := r.objects, r.policies

			remove()
			r.Expect(r.answer().Open).To(BeFalse(), "even before the controller has noticed")
			r.Expect(r.askFor(50 * time.Second)).To(Equal(v1alpha1.ReasonRecentlyRemoved))
			r.objects, r.policies = objects, policies
			r.Expect(r.askFor(time.Minute)).To(Equal(tt.reason))
			r.Expect(r.gate().Status.Removed).To(BeEmpty())
			r.Expect(r.gate().Status.History[0].Stages).To(HaveEach(HaveField("PolicyChange", "")))

			remove()
			r.Expect(r.askFor(time.Minute)).To(Equal(v1alpha1.ReasonRecentlyRemoved))
			r.Expect(r.askFor(30*time.Second)).To(BeEmpty(), "a removal that lasts was meant")
		})
	}
}

func TestPolicyThatIsPrunedAsTheUpgradeBeginsIsAwaited(t *testing.T) {
	r := newRig(t)
	r.addPolicy("p", needsApproval(beforeStep))
	r.reconcile()
	r.policies = nil
	r.reconcile()
	r.Expect(r.result.RequeueAfter).To(BeNumerically("~", stored.RemovalGrace, time.Second), "the note expires without a hook call")
	r.Expect(r.ask()).To(Equal(v1alpha1.ReasonRecentlyRemoved))
}

func TestEditsWaitForAFleetThatMayReturn(t *testing.T) {
	r := newRig(t)
	r.objects.Cluster.Spec.Topology.Version, r.objects.Cluster.Annotations = v31, nil
	r.addAddon("cni", afterStep)
	r.addFleet(0)
	r.reconcile()
	r.objects.Fleets = nil
	r.reconcile()
	r.Expect(r.orders["cni"].Rationed).To(BeTrue())
	r.wait(r.result.RequeueAfter)
	r.reconcile()
	r.Expect(r.result.RequeueAfter).To(BeNumerically(">", 0))
	r.reconcile()
	r.Expect(r.orders["cni"].Rationed).To(BeFalse())
}

func TestHistorySaysWhenAChangeOfPolicyOpenedAGate(t *testing.T) {
	for name, tt := range map[string]struct {
		change func(*rig)
		noted  bool
	}{
		"deleted":   {func(r *rig) { r.policies = nil }, true},
		"edited":    {func(r *rig) { r.policies[0].Spec.Approval = nil }, true},
		"audited":   {func(r *rig) { r.policies[0].Spec.Mode = v1alpha1.ModeAudit }, true},
		"outranked": {func(r *rig) { r.addPolicy("lax", v1alpha1.UpgradePolicySpec{Priority: 1}) }, true},
		"approved, along with an edit": {func(r *rig) {
			r.policies[0].Spec.HandoverAfter = "1m"
			r.addApproval(v1alpha1.GateApprovalSpec{Approve: []v1alpha1.Hook{beforeStep}})
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.addPolicy("p", needsApproval(beforeStep))
			r.ask()
			tt.change(r)
			r.Expect(r.askFor(2 * time.Minute)).To(BeEmpty())
			r.at(afterStep, v32)
			r.reconcile()

			note := ContainSubstring("approval (ApprovalNeeded) UpgradePolicy ns/p")
			if !tt.noted {
				note = Not(ContainSubstring("policy"))
			}
			status := r.gate().Status
			r.Expect(status.History[0].Stages[1]).To(And(HaveField("Hook", beforeStep), HaveField("PolicyChange", note)))
			r.Expect(meta.FindStatusCondition(status.Conditions, string(beforeStep)).Message).To(note)
		})
	}
}

func TestReplacedCRDsOpenNothing(t *testing.T) {
	r := newRig(t)
	r.objects.Cluster.Status.Conditions = []metav1.Condition{{
		Type: clusterv1.ClusterTopologyReconciledCondition, Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(r.clock()),
	}}
	r.objects.Definitions.HelmAddon.CreatedAt = r.clock().Add(-time.Hour)
	r.Expect(r.ask()).To(BeEmpty())

	r.objects.Definitions.FleetPolicy.Gone = true
	r.Expect(r.askFor(time.Hour)).To(Equal(v1alpha1.ReasonCRDsReplaced))
	r.objects.Definitions.FleetPolicy = stored.Definition{CreatedAt: r.clock()}
	r.loseRecord()
	r.Expect(r.askFor(time.Hour)).To(Equal(v1alpha1.ReasonCRDsReplaced))

	r.addPolicy("p", v1alpha1.UpgradePolicySpec{})
	r.Expect(r.askFor(50*time.Second)).To(Equal(v1alpha1.ReasonCRDsReplaced), "the other objects may come a little later")
	r.Expect(r.askFor(20 * time.Second)).To(BeEmpty())
}

func TestAddonThatIsDeletedWithItsCRDIsNotUninstalled(t *testing.T) {
	for name, tt := range map[string]struct {
		definition  stored.Definition
		uninstalled bool
	}{
		"by itself":               {stored.Definition{}, true},
		"with its CRD":            {stored.Definition{Gone: true}, false},
		"before the CRD was made": {stored.Definition{CreatedAt: time.Now()}, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			addon := r.addAddon("cni", afterStep)
			addon.Spec.DeletionPolicy, addon.DeletionTimestamp = v1alpha1.DeletionUninstall, &metav1.Time{}
			r.objects.Addons, r.objects.Bystanders, r.objects.Definitions.HelmAddon = nil, r.objects.Addons, tt.definition
			r.reconcile()
			r.Expect(r.orders["cni"].Remove).To(Equal(tt.uninstalled))
		})
	}
}
