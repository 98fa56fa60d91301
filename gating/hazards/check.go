// Package hazards is the check for known causes of broken upgrades. Most are data: see builtin.yaml and removals.yaml.
package hazards

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/finding"
	"github.com/lockkeeper-capi/lockkeeper/internal/helmrelease"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
	"github.com/lockkeeper-capi/lockkeeper/internal/parallel"
)

const (
	// observeTimeout leaves time to say what did not answer.
	observeTimeout = check.Timeout - time.Second
	// keepFor spares a Cluster that is held, and asked about every second, some thirty reads each time.
	keepFor = 10 * time.Second
)

// Releases reads the Helm releases of a workload cluster. An addons.Engine does.
type Releases interface {
	Releases(ctx context.Context, cluster client.Object, workload client.Client, skip []client.ObjectKey) ([]helmrelease.Kinds, error)
}

// New returns the check.
func New(releases Releases) check.Check {
	return checker{releases: releases, kept: cache.NewExpiring()}
}

type checker struct {
	releases Releases
	kept     *cache.Expiring
}

type observation struct {
	began    time.Time
	findings []check.Finding
}

func (checker) Name() v1alpha1.CheckName { return v1alpha1.CheckHazards }

func (c checker) Run(ctx context.Context, subject *check.Subject) []check.Finding {
	request := subject.Request
	if subject.ControlPlane == nil || !subject.BeforeControlPlane() && request.Hook != v1alpha1.BeforeWorkersUpgrade {
		return finding.Only(check.NotApplicable("no Machine is replaced after this stage"))
	}
	// Settings are plain data, which always encodes.
	settings, _ := json.Marshal(subject.Policy.Checks.Hazards)
	key := fmt.Sprint(subject.Cluster.UID, subject.Cluster.Generation, request.Hook, request.ToVersion, request.RequestedAt.Unix(), string(settings))
	if kept, ok := c.kept.Get(key); ok && !kept.(observation).began.Before(subject.NotBefore) {
		return slices.Clone(kept.(observation).findings)
	}

	ctx, cancel := subject.WithTimeout(ctx, observeTimeout)
	defer cancel()
	began, r := time.Now(), &run{Subject: subject, catalog: catalogFor(subject.Policy.Checks.Hazards), releases: c.releases}
	findings := r.conclude(r.observe(ctx))
	complete := !slices.ContainsFunc(findings, func(f check.Finding) bool { return f.Result.Holds() && f.Result != v1alpha1.ResultFailed })
	// A dry run has no time of request, and always looks anew.
	if complete && !request.RequestedAt.IsZero() {
		c.kept.Set(key, observation{began, slices.Clone(findings)}, keepFor)
	}
	return findings
}

// run is one search for hazards.
type run struct {
	*check.Subject
	catalog
	releases Releases
}

// newMinor reports whether the rest of the upgrade reaches another minor version.
func (r *run) newMinor() bool {
	return kubeversion.Minor(r.Request.FromVersion) != kubeversion.Minor(r.Request.TargetVersion)
}

func (r *run) observe(ctx context.Context) []check.Finding {
	parts := []func(context.Context) []check.Finding{r.checkMachines}
	var findings []check.Finding
	switch {
	// A hold before the workers' step freezes their repair, so it is only for what would keep them from starting.
	case !r.BeforeControlPlane():
	case r.Workload == nil:
		findings = append(r.judgeAge(r.Request.TargetVersion), check.Unreachable(r.Cluster))
	default:
		findings = r.judgeAge(r.Request.TargetVersion)
		parts = append(parts, r.checkWebhooks, r.checkAPIServices, r.checkCertificates, r.checkReleases)
	}
	return append(findings, slices.Concat(parallel.Map(parts, func(part func(context.Context) []check.Finding) []check.Finding { return part(ctx) })...)...)
}

// checkMachines judges what the Machines of each step will be made from.
func (r *run) checkMachines(ctx context.Context) (findings []check.Finding) {
	groups, err := r.readGroups(ctx)
	if err != nil {
		return r.unread(templatesUnread, "the templates of "+r.clusterRef(), err)
	}
	for _, g := range groups {
		steps, err := g.configurations(ctx)
		if err != nil {
			findings = append(findings, r.unread(templatesUnread, "the templates of "+g.object, err)...)
			continue
		}
		// It takes a read, and is seldom needed.
		current := sync.OnceValue(func() []setting {
			settings, err := g.currentSettings(ctx)
			if err != nil {
				findings = append(findings, r.unread(templatesUnread, "the templates of "+g.object, err)...)
			}
			return settings
		})
		refused := r.judgeSettings(g.object, g.running, steps, current)
		findings = append(findings, refused...)
		if g.controlPlane && r.Workload != nil {
			findings = append(findings, r.checkEtcd(ctx, steps)...)
		}
	}
	if r.BeforeControlPlane() && r.Workload != nil {
		findings = append(findings, r.checkNodes(ctx, groups)...)
	}
	return findings
}

func (r *run) unread(name v1alpha1.HazardName, object string, err error) []check.Finding {
	return finding.Only(under(name, check.Unobserved(object, err)))
}

func (r *run) clusterRef() string { return check.Ref("Cluster", r.Cluster.Namespace, r.Cluster.Name) }
