package kamaji

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	kamajiv1 "github.com/lockkeeper-capi/lockkeeper/internal/kamaji"
	"github.com/lockkeeper-capi/lockkeeper/internal/parallel"
)

// aftermath is how long after its copy a migration is watched if it cannot be verified. A store that is out of reach
// may come back, and kine may fail late. After that the history has been compacted anyway.
const aftermath = 15 * time.Minute

// observed is what the latest run saw of a tenant's migration.
type observed struct {
	// record is nil if the tenant has never moved.
	record    *v1alpha1.MigrationRecord
	unsettled bool
}

// FollowMigration implements provider.MigrationFollower. What cannot be read is left to the next hook, where it holds.
func (p *Provider) FollowMigration(ctx context.Context, subject *check.Subject) (findings []check.Finding, again bool) {
	owner, host, _ := p.locate(ctx, subject)
	if host == nil {
		return nil, true
	}
	cluster := client.ObjectKeyFromObject(subject.Cluster)
	if !p.recall(cluster).unsettled {
		if moved, err := hasMoved(ctx, host, owner, subject.Migration); err != nil || !moved {
			return nil, err != nil
		}
	}
	// This stands if the run ends early, for want of an object.
	p.observed.Store(cluster, observed{record: p.recall(cluster).record, unsettled: true})
	report := p.CheckStore(ctx, subject)
	if report.Cause != nil || !p.recall(cluster).unsettled {
		return nil, false
	}
	p.watches.follow(ctx, cluster, host)
	return slices.DeleteFunc(report.Findings, func(f check.Finding) bool { return !holdsForMigration(f) }), true
}

// Migration implements provider.MigrationFollower.
func (p *Provider) Migration(cluster client.ObjectKey) *v1alpha1.MigrationRecord {
	return p.recall(cluster).record
}

func (p *Provider) recall(cluster client.ObjectKey) observed {
	value, _ := p.observed.Load(cluster)
	last, _ := value.(observed)
	return last
}

// hasMoved reports whether a migration is under way, or has ended and is not on record as settled.
// It reads less than a check does, as it is asked of every idle tenant.
func hasMoved(ctx context.Context, host *kamajiv1.Host, owner *kamajiv1.ControlPlane, recorded *v1alpha1.MigrationRecord) (bool, error) {
	h := &hosted{host: host}
	var tenantErr, deploymentErr, setsErr error
	parallel.Do(
		func() { h.tenant, tenantErr = host.ReadTenant(ctx) },
		func() { h.deployment, deploymentErr = host.ReadDeployment(ctx) },
		func() { h.replicaSets, setsErr = host.ReadReplicaSets(ctx) },
	)
	if err := cmp.Or(tenantErr, deploymentErr, setsErr); err != nil || h.tenant == nil || h.tenant.Status.Storage.DataStoreName == "" {
		return false, err
	}
	m := h.migration("", owner)
	underWay := m.target() != m.status || m.spec != m.status || m.phase == kamajiv1.PhaseMigrating
	last := h.lastMigration(recorded)
	return underWay || (last != nil && !last.Settled), nil
}

// lastMigration returns the tenant's latest migration with what is on record of it, or nil. The caller may change it.
func (h *hosted) lastMigration(recorded *v1alpha1.MigrationRecord) *v1alpha1.MigrationRecord {
	from, id := h.origin()
	to := h.tenant.Status.Storage.DataStoreName
	// A Deployment keeps only so many ReplicaSets.
	same := from == "" || (recorded != nil && recorded.ID == id)
	switch {
	case recorded != nil && recorded.To == to && same:
		return recorded.DeepCopy()
	case from == "":
		return nil
	}
	return &v1alpha1.MigrationRecord{ID: id, From: from, To: to, EarlierLosses: carriedLosses(recorded, to)}
}

// settled reports whether a migration needs no more watching, given all that a run found.
func settled(m migration, last *v1alpha1.MigrationRecord, findings []check.Finding, now time.Time) bool {
	recent := m.job != nil && m.job.target == m.status && now.Sub(m.job.completed) < aftermath
	verified := last != nil && last.Verified
	return !slices.ContainsFunc(findings, holdsForMigration) && (verified || !recent)
}

// holdsForMigration leaves out what is wrong with a store whether or not the tenant has moved.
func holdsForMigration(f check.Finding) bool {
	consequence := slices.Contains([]string{
		v1alpha1.ReasonDatastoreWritesNotLanding, v1alpha1.ReasonDatastoreSequenceBehind, v1alpha1.ReasonDatastoreNotInUse, v1alpha1.ReasonDatastoreDataMissing,
	}, f.Reason)
	return f.Result.Holds() && (consequence || strings.HasPrefix(f.Reason, "Migration"))
}
