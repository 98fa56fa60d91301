package action

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/provider"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/storage/etcd"
)

// snapshotsAtOnce bounds the memory of a fleet's snapshots, each of which has one part in hand. A namespace cannot
// take the last place, since its snapshots may stall for as long as its policy likes.
const snapshotsAtOnce, snapshotsInNamespace = 4, 3

func (r *Runner) snapshot(ctx context.Context, c call) outcome {
	own, _ := r.namespaceSnapshots.LoadOrStore(c.subject.Cluster.Namespace, make(chan struct{}, snapshotsInNamespace))
	for _, places := range []chan struct{}{own.(chan struct{}), r.snapshots} {
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
		case <-ctx.Done():
			return outcome{}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout(c.Action))
	defer cancel()
	record, err := r.ensureSnapshot(ctx, c)
	switch {
	case err == nil:
		result := succeeded("the snapshot is at " + record.Location)
		result.snapshot = record
		return result
	case ctx.Err() != nil:
		return failed(v1alpha1.ReasonActionTimedOut, fmt.Sprintf("the snapshot was not stored within %s", timeout(c.Action)))
	case errors.Is(err, provider.ErrNoEtcd):
		return failed(v1alpha1.ReasonSnapshotUnsupported, err.Error())
	default:
		return failed(v1alpha1.ReasonActionFailed, err.Error())
	}
}

func (r *Runner) etcdOf(ctx context.Context, s *check.Subject) (etcd.Source, error) {
	snapshotter, ok := r.providers.For(s.ControlPlane).(provider.Snapshotter)
	if !ok {
		return etcd.Source{}, fmt.Errorf("%w: a %s gives no access to its store", provider.ErrNoEtcd, s.ControlPlane.Object.GetKind())
	}
	return snapshotter.EtcdOf(ctx, s)
}

// ensureSnapshot writes the manifest last, under a name that any leader can work out. So a snapshot with a manifest is
// whole, and is found again although its record was lost.
func (r *Runner) ensureSnapshot(ctx context.Context, c call) (*v1alpha1.SnapshotRecord, error) {
	source, err := r.etcdOf(ctx, c.subject)
	if err != nil {
		return nil, err
	}
	store, err := openBucket(ctx, c)
	if err != nil {
		return nil, err
	}
	base := path.Join(c.EtcdSnapshot.Prefix, c.subject.Cluster.Namespace, c.subject.Cluster.Name, c.record.Version+"-"+c.Name+"-"+c.record.ID)
	if record := store.find(ctx, base+".json"); record != nil && !tooOld(c.subject, record, time.Now()) {
		return record, nil
	}
	record := &v1alpha1.SnapshotRecord{Format: source.Format(), KubernetesVersion: c.subject.ControlPlane.Version, TakenAt: stamp(time.Now())}
	// No try overwrites another's object, not even that of a leader which has yet to learn that it is deposed.
	key := base + "-" + strings.ToLower(rand.Text()[:8]) + ".age"
	record.Location = store.location(key)
	if err := store.stream(ctx, key, func(ctx context.Context, out io.Writer) error { return encrypt(ctx, c, source, out, record) }); err != nil {
		return nil, err
	}
	return record, store.describe(ctx, base+".json", record)
}

// encrypt writes the snapshot, and completes its record.
func encrypt(ctx context.Context, c call, source etcd.Source, out io.Writer, record *v1alpha1.SnapshotRecord) error {
	readers, err := recipients(c.EtcdSnapshot, nil)
	if err != nil {
		return err
	}
	encrypted, err := age.Encrypt(out, readers...)
	if err != nil {
		return err
	}
	hash := sha256.New()
	saved, err := source.Save(ctx, io.MultiWriter(encrypted, hash, counter{&record.Size}))
	if err != nil {
		return fmt.Errorf("reading the snapshot: %w", err)
	}
	record.SHA256, record.Revision, record.EtcdVersion, record.Member = hex.EncodeToString(hash.Sum(nil)), saved.Revision, saved.Version, saved.Member
	return encrypted.Close()
}

type counter struct{ bytes *int64 }

func (c counter) Write(p []byte) (int, error) {
	*c.bytes += int64(len(p))
	return len(p), nil
}
