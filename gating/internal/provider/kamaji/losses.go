package kamaji

import (
	"context"
	"slices"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/storage"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/storage/etcd"
	kamajiv1 "github.com/lockkeeper-capi/lockkeeper/internal/kamaji"
	"github.com/lockkeeper-capi/lockkeeper/internal/parallel"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// These are the most that a MigrationRecord takes.
const (
	maxEarlierLosses = 4
	maxExamples      = 3
	maxExampleLength = 512
)

// record notes a comparison, so that what it found stands even if neither store can be read again.
func record(last *v1alpha1.MigrationRecord, c etcd.Comparison) {
	clipped := func(keys []string) (short []string) {
		for _, key := range keys[:min(len(keys), maxExamples)] {
			short = append(short, text.Line(key, maxExampleLength))
		}
		return short
	}
	last.Verified, last.LostKeys, last.Exact = c.Compared && !outcome{Comparison: c}.faulty(), c.LostKeys, c.Exact
	last.RecreatedKeys, last.RevivedKeys, last.RolledBackKeys = clipped(c.Recreated), clipped(c.Revived), clipped(c.RolledBack)
}

func recordedFaults(last *v1alpha1.MigrationRecord) etcd.Comparison {
	return etcd.Comparison{
		Lost: len(last.LostKeys), LostKeys: last.LostKeys, Exact: last.Exact,
		Recreated: last.RecreatedKeys, Revived: last.RevivedKeys, RolledBack: last.RolledBackKeys,
	}
}

// carriedLosses returns the losses on record that a further migration, to a store, does not end. A faithful copy of
// what lacks a key lacks it too.
func carriedLosses(recorded *v1alpha1.MigrationRecord, to string) []v1alpha1.MigrationLoss {
	if recorded == nil {
		return nil
	}
	recorded = recorded.DeepCopy()
	losses := slices.Concat(recorded.EarlierLosses, []v1alpha1.MigrationLoss{{From: recorded.From, To: recorded.To, LostKeys: recorded.LostKeys}})
	losses = slices.DeleteFunc(losses, func(l v1alpha1.MigrationLoss) bool { return len(l.LostKeys) == 0 || l.From == to })
	return losses[:min(len(losses), maxEarlierLosses)]
}

// verifyEarlier reports the losses of earlier migrations, and takes those that have ended off the record.
func verifyEarlier(ctx context.Context, h *hosted, tenantRef string, serving *etcd.Endpoint, last *v1alpha1.MigrationRecord) (findings []check.Finding) {
	ctx, cancel := context.WithTimeout(ctx, storage.ProbeTimeout)
	defer cancel()
	var left []v1alpha1.MigrationLoss
	for _, loss := range last.EarlierLosses {
		if loss.LostKeys = h.stillLost(ctx, loss, serving); len(loss.LostKeys) > 0 {
			left = append(left, loss)
			findings = append(findings, judgeComparison(move{tenantRef: tenantRef, from: loss.From, to: loss.To, prefix: h.prefix()},
				outcome{Comparison: etcd.Comparison{Lost: len(loss.LostKeys), LostKeys: loss.LostKeys}})...)
		}
	}
	last.EarlierLosses = left
	return findings
}

// stillLost takes a key for lost unless it is seen to be back, or the store that had it is seen to be retired.
func (h *hosted) stillLost(ctx context.Context, loss v1alpha1.MigrationLoss, serving *etcd.Endpoint) []string {
	origin, err := h.host.ReadDataStore(ctx, loss.From)
	if err == nil && origin == nil {
		return nil
	}
	if err != nil || serving == nil {
		return loss.LostKeys
	}
	missing, err := etcd.Missing(ctx, *serving, h.prefix(), loss.LostKeys)
	if err != nil {
		return loss.LostKeys
	}
	if len(missing) == 0 || h.hasLeft(ctx, origin) {
		return nil
	}
	return missing
}

// hasLeft reports whether a store is seen to have the tenant's data no longer.
func (h *hosted) hasLeft(ctx context.Context, store *kamajiv1.DataStore) bool {
	credentials, err := h.host.Credentials(ctx, store)
	return err == nil && slices.Contains(parallel.Map(etcdEndpoints(store, credentials), func(endpoint etcd.Endpoint) bool {
		missing, err := etcd.Missing(ctx, endpoint, h.prefix(), []string{etcd.SystemNamespaceKey})
		return err == nil && len(missing) > 0
	}), true)
}
