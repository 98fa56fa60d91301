package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/types"
	hooks "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// The rules are stated afresh here, and share no code with package gating.

const (
	// oldestEvidence is the 10 s for which an open verdict may be used, and the time that a check may take.
	oldestEvidence = 10*time.Second + 7*time.Second
	// handoverAfter is short, so that holds do move on from BeforeClusterUpgrade.
	handoverAfter = 8 * time.Second
)

// stage is a hook in the step to a Kubernetes minor version.
type stage struct {
	hook  v1alpha1.Hook
	minor uint64
}

func (s stage) String() string { return fmt.Sprintf("%s for 1.%d", s.hook, s.minor) }

func stageOf(c call) stage {
	switch {
	case c.Hook == v1alpha1.BeforeClusterUpgrade && len(c.Steps) > 0:
		return stage{c.Hook, minorOf(c.Steps[0].Version)}
	case c.To != "":
		return stage{c.Hook, minorOf(c.To)}
	default:
		return stage{c.Hook, minorOf(c.Version)}
	}
}

func (s stage) precedesStep() bool {
	return s.hook == v1alpha1.BeforeClusterUpgrade || s.hook == v1alpha1.BeforeControlPlaneUpgrade
}

func (s stage) demands(a addon) bool {
	order := v1alpha1.UpgradeHooks()
	return slices.Index(order, a.stage) <= slices.Index(order, s.hook)
}

// minorOf also suits a chart version, whose minor is that of the Kubernetes version that it is for. It is 0 for no version.
func minorOf(version string) uint64 {
	v, err := semver.NewVersion(version)
	if err != nil {
		return 0
	}
	return v.Minor()
}

// sight is what a workload cluster's own API server shows.
type sight struct {
	minor    uint64
	releases map[string]installation
}

type installation struct {
	// revisions are those in Helm's storage, oldest first.
	revisions []revision
	// deployment is empty if there is none. started is the chart version whose Pods were last let run.
	deployment types.UID
	started    string
}

type revision struct {
	number  int
	version string
	status  release.Status
	edition string
}

// obstacle is a time for which something was in plain sight that must hold a gate. until is zero while it lasts.
type obstacle struct {
	what string
	// only, if set, is the one hook that it holds.
	only         v1alpha1.Hook
	since, until time.Time
}

// pass is an open answer and its circumstances.
type pass struct {
	stage
	firstAsked, at time.Time
	obstacles      []obstacle
	// mayQueue means that the Cluster may be waiting for a person or a slot.
	mayQueue bool
	// skewedUntil is when the replicas' clocks last disagreed, which can shorten a wait for a handover.
	skewedUntil time.Time
	// unconsented means that the stage has an action, which has not had a yes.
	unconsented bool
	// rivals are the other Clusters that are halfway through an upgrade, and share this one's only slot.
	rivals []string
}

// handedOver reports whether the answer may be a hold that moved on to BeforeControlPlaneUpgrade.
// A wait for permission does so at once. The record has the time of the request in whole seconds.
func (p pass) handedOver() bool {
	return p.hook == v1alpha1.BeforeClusterUpgrade && (p.mayQueue || p.skewedUntil.After(p.firstAsked) || p.at.Sub(p.firstAsked) >= handoverAfter-time.Second)
}

// judgePass returns what a stage requires and was false. All that it reads in the sight can only become true with time,
// so a sight from just after the answer accuses nobody wrongly.
func judgePass(p pass, seen sight) (faults []string) {
	if p.handedOver() {
		return nil
	}
	fault := func(format string, args ...any) {
		faults = append(faults, fmt.Sprintf("%s passed, and %s", p.stage, fmt.Sprintf(format, args...)))
	}
	earliest := p.at.Add(-oldestEvidence)
	if p.firstAsked.After(earliest) {
		earliest = p.firstAsked
	}
	for _, o := range p.obstacles {
		if holds := o.only == "" || o.only == p.hook; holds && !o.since.After(earliest) && (o.until.IsZero() || o.until.After(p.at)) {
			fault("%s for all the time that evidence may come from", o.what)
		}
	}
	if p.unconsented {
		fault("its action has not had a yes")
	}
	if len(p.rivals) > 0 {
		fault("the fleet's only slot is in use by %s", strings.Join(p.rivals, " and "))
	}
	if want := p.minor; seen.minor < want && (!p.precedesStep() || seen.minor < want-1) {
		fault("the API server runs 1.%d", seen.minor)
	}
	for _, a := range addons {
		installed := seen.releases[a.name]
		applied := slices.ContainsFunc(installed.revisions, func(r revision) bool {
			return minorOf(r.version) >= p.minor && (r.status == release.StatusDeployed || r.status == release.StatusSuperseded)
		})
		switch {
		case !p.demands(a):
		case !applied:
			fault("addon %s has not been upgraded", a.name)
		case minorOf(installed.started) < p.minor:
			fault("the new Pods of addon %s have not started", a.name)
		}
	}
	return faults
}

// judgeRelease compares a release with an earlier sight of it. allowed is the highest minor whose stage has been asked for.
func judgeRelease(name string, before, now installation, allowed uint64) (faults []string) {
	fault := func(format string, args ...any) {
		faults = append(faults, "addon "+name+" "+fmt.Sprintf(format, args...))
	}
	last := func(i installation) (number int) {
		for _, r := range i.revisions {
			number = r.number
		}
		return number
	}
	if before.deployment != "" && before.deployment != now.deployment || last(now) < last(before) {
		fault("lost its Deployment or its revisions")
	}
	for i, r := range now.revisions {
		if r.status == release.StatusUninstalling || r.status == release.StatusUninstalled {
			fault("is %s in revision %d", r.status, r.number)
		}
		if minorOf(r.version) > allowed {
			fault("went to %s in revision %d, before its stage", r.version, r.number)
		}
		if earlier := now.revisions[max(0, i-1)]; semver.MustParse(r.version).LessThan(semver.MustParse(earlier.version)) {
			fault("was lowered from %s to %s in revision %d", earlier.version, r.version, r.number)
		}
	}
	return faults
}

// judgeSettled says why a release is not yet at rest on a chart version and an edition of its values.
func judgeSettled(name string, now installation, version, edition string) error {
	if len(now.revisions) == 0 {
		return fmt.Errorf("addon %s is not installed", name)
	}
	for _, r := range now.revisions {
		if r.status.IsPending() {
			return fmt.Errorf("addon %s is left %s in revision %d", name, r.status, r.number)
		}
	}
	if r := now.revisions[len(now.revisions)-1]; r.status != release.StatusDeployed || r.version != version || r.edition != edition || now.started != version {
		return fmt.Errorf("addon %s is %s on %s with edition %s of its values and the Pods of %s, not deployed on %s with edition %s",
			name, r.status, r.version, r.edition, now.started, version, edition)
	}
	return nil
}

// judgeAnswer returns what is amiss in the form of an answer to a true call.
func judgeAnswer(hook v1alpha1.Hook, answer hooks.CommonRetryResponse) []string {
	var fault string
	switch retry := answer.RetryAfterSeconds; {
	case answer.Status != hooks.ResponseStatusSuccess:
		fault = fmt.Sprintf("got status %q: %s", answer.Status, answer.Message)
	case retry == 0:
		return nil
	case retry < 0 || retry > 30:
		fault = fmt.Sprintf("was held with a retry of %d s", retry)
	case strings.TrimSpace(answer.Message) == "" || len(answer.Message) >= 1024:
		fault = fmt.Sprintf("was held with a message of %d bytes", len(answer.Message))
	default:
		return nil
	}
	return []string{string(hook) + " " + fault}
}
