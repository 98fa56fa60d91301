package kamaji

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/finding"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/storage"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/storage/etcd"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/storage/fault"
	kamajiv1 "github.com/lockkeeper-capi/lockkeeper/internal/kamaji"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// verify checks the data of a tenant whose objects say that no migration is under way. It notes in last what it learns.
func (p *Provider) verify(ctx context.Context, r *run, h *hosted, m migration, view tenantView, health storeHealth, last *v1alpha1.MigrationRecord) []check.Finding {
	if findings := judgeRecreated(m, h.tenant.CreationTimestamp.Time, view.born); findings != nil {
		return findings
	}
	// A store that has lost a member or nears its quota can be compared all the same, and its history does not wait.
	if health.serving == nil {
		return judgeRecorded(m.tenantRef, h.prefix(), last, r.settings.Probe)
	}
	if findings := checkInUse(ctx, h, *health.serving, view.witnesses); findings != nil || last == nil {
		return findings
	}
	moved := move{tenantRef: m.tenantRef, from: last.From, to: last.To, prefix: h.prefix()}
	if last.Verified {
		return judgeComparison(moved, outcome{Comparison: etcd.Comparison{Compared: true}})
	}
	old, err := h.host.ReadDataStore(ctx, last.From)
	if err != nil {
		return judgeComparison(moved, outcome{err: err})
	}
	if old == nil || old.Spec.Driver != kamajiv1.DriverEtcd || slices.Equal(old.Spec.Endpoints, h.store.Spec.Endpoints) {
		record(last, etcd.Comparison{})
		return nil
	}
	if localToHost(h.host, old) != "" {
		return judgeComparison(moved, outcome{err: fault.New(fault.Unreachable, "its endpoints belong to the hosting cluster")})
	}
	credentials, err := h.host.Credentials(ctx, old)
	if err != nil {
		return judgeComparison(moved, outcome{err: err})
	}
	result := p.verifier.result(ctx, client.ObjectKeyFromObject(r.Cluster), comparison{
		id: last.ID + "/" + last.To, old: etcdEndpoints(old, credentials), current: *health.serving, prefix: h.prefix(),
		recorded: recordedFaults(last),
	})
	if !result.pending && result.err == nil {
		record(last, result.Comparison)
	}
	return judgeComparison(moved, result)
}

// judgeRecorded keeps a fault that was found from passing for want of a route to the new store.
func judgeRecorded(tenantRef, prefix string, last *v1alpha1.MigrationRecord, probe v1alpha1.DatastoreProbe) []check.Finding {
	if last == nil || probe == v1alpha1.DatastoreProbeAPIServer {
		return nil
	}
	return judgeComparison(move{tenantRef: tenantRef, from: last.From, to: last.To, prefix: prefix}, outcome{Comparison: recordedFaults(last)})
}

// judgeRecreated needs no access to either store: an API server that finds its store empty starts a new cluster in it.
func judgeRecreated(m migration, tenantCreated, born time.Time) []check.Finding {
	if j := m.job; j == nil || j.target != m.status || j.created.Before(tenantCreated) || !born.After(j.created) {
		return nil
	}
	return finding.Only(finding.Failed(v1alpha1.ReasonMigrationLostData, m.tenantRef,
		"its namespace kube-system is newer than its migration to DataStore "+m.status+", so the API server found no data there and began an empty cluster",
		"Restore the data from the old store, where Kamaji has left it; to accept the loss, delete "+m.job.ref))
}

func checkInUse(ctx context.Context, h *hosted, endpoint etcd.Endpoint, witnesses []etcd.Witness) []check.Finding {
	ctx, cancel := context.WithTimeout(ctx, storage.ProbeTimeout)
	defer cancel()
	object := storeRef(h.store.Name)
	switch presence, failure := etcd.Locate(ctx, endpoint, h.prefix(), witnesses); {
	case failure != nil:
		// The store has just answered a probe, so this is a fault and not a missing route.
		return finding.Only(finding.As(v1alpha1.ResultFailed, storage.JudgeFault(object, endpoint.Name, failure)))
	case presence == etcd.Absent:
		return finding.Only(storage.JudgeFault(object, endpoint.Name, fault.New(fault.Missing, "there is no cluster below prefix "+h.prefix())))
	case presence == etcd.Elsewhere:
		return finding.Only(finding.Lagging(finding.ShortGrace, v1alpha1.ReasonDatastoreNotInUse, object,
			"has a copy of the tenant's data, but the API server writes to another store",
			"Compare its endpoints with --etcd-servers in the pods of "+h.deploymentRef()+" before any pod restarts"))
	}
	return nil
}

// move is a finished migration.
type move struct{ tenantRef, from, to, prefix string }

func judgeComparison(m move, o outcome) []check.Finding {
	route := fmt.Sprintf("its migration from DataStore %s to %s", m.from, m.to)
	accept := fmt.Sprintf("to accept the difference, delete prefix %s from DataStore %s", m.prefix, m.from)
	restore := "Restore what is missing from the old store; " + accept
	switch {
	case o.pending:
		return finding.Only(finding.As(v1alpha1.ResultWaiting, finding.Failed(v1alpha1.ReasonMigrationVerifying, m.tenantRef, route+" is being verified", "Wait while both stores are read")))
	case o.err != nil:
		result := finding.As(v1alpha1.ResultUnknown, finding.Failed(v1alpha1.ReasonMigrationUnverified, m.tenantRef, route+" cannot be verified: "+o.err.Error(),
			fmt.Sprintf("Make DataStores %[1]s and %[2]s readable; if %[1]s is retired, delete it", m.from, m.to)))
		if o.outOfReach() {
			result.Result = v1alpha1.ResultWarning
		}
		return finding.Only(result)
	case len(o.Recreated) > 0:
		return finding.Only(finding.Failed(v1alpha1.ReasonMigrationLostData, m.tenantRef,
			route+" did not bring the same cluster: the new store has another "+keys(o.Recreated), restore))
	case o.faulty():
		return judgeDifferences(m.tenantRef, route, accept, o.Comparison)
	case o.Compared:
		return finding.Only(finding.Passed(v1alpha1.ReasonMigrationVerified, m.tenantRef, route+" is verified: the new store has the same cluster, and is the one being written"))
	}
	return nil
}

// judgeDifferences reports every kind at once, since the repair of one can remove the evidence of another.
func judgeDifferences(object, route, accept string, c etcd.Comparison) (findings []check.Finding) {
	if c.Lost > 0 {
		findings = append(findings, finding.Failed(v1alpha1.ReasonMigrationLostData, object,
			fmt.Sprintf("%s left %d or more objects behind; the new store lacks %s", route, c.Lost, keys(c.LostKeys)), "Restore what is missing from the old store; "+accept))
	}
	if len(c.RolledBack) > 0 {
		findings = append(findings, finding.Failed(v1alpha1.ReasonMigrationStaleData, object,
			route+" switched to a stale copy: the old store has newer versions of objects such as "+keys(c.RolledBack), "Apply those objects again as the old store has them; "+accept))
	}
	if len(c.Revived) > 0 {
		findings = append(findings, finding.Failed(v1alpha1.ReasonMigrationRevivedData, object,
			route+" brought back deleted objects from an earlier copy, such as "+keys(c.Revived), "Delete those objects from the cluster; "+accept))
	}
	return findings
}

func keys(names []string) string { return text.Line(text.List(names), 300) }
