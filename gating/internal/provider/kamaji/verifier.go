package kamaji

import (
	"context"
	"fmt"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/gating/internal/storage"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/storage/etcd"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/storage/fault"
	"github.com/lockkeeper-capi/lockkeeper/internal/background"
	"github.com/lockkeeper-capi/lockkeeper/internal/requeue"
)

const (
	// maxComparisons bounds the memory, and the load on shared stores, when a fleet upgrades.
	maxComparisons    = 4
	comparisonTimeout = 15 * time.Minute
	// comparisonWait is how long a run waits for a comparison that it began. Small clusters need less.
	comparisonWait = 1500 * time.Millisecond
)

// comparison is the work of verifying one migration.
type comparison struct {
	// id changes with every migration.
	id      string
	old     []etcd.Endpoint
	current etcd.Endpoint
	prefix  string
	// recorded are the faults that an earlier process found.
	recorded etcd.Comparison
}

type outcome struct {
	etcd.Comparison
	err     error
	pending bool
}

func (o outcome) faulty() bool {
	return o.Lost > 0 || len(o.Recreated) > 0 || len(o.Revived) > 0 || len(o.RolledBack) > 0
}

// outOfReach reports whether a store could not be opened at all.
func (o outcome) outOfReach() bool {
	failure, ok := o.err.(*fault.Error) //nolint:errorlint // A wrapped one came in mid-read.
	return ok && failure.Of(fault.Unreachable)
}

// verifier runs comparisons, which may take longer than a check, in the background.
// A lost outcome is worked out again from the stores and the ClusterGate's record.
type verifier struct {
	slots chan struct{}
	group background.Group

	mu       sync.Mutex
	clusters map[client.ObjectKey]*verification
}

type verification struct {
	id      string
	task    background.Task[struct{}]
	outcome outcome
	// again is when a bad outcome is next worked out anew.
	again time.Time
}

func newVerifier() *verifier {
	return &verifier{slots: make(chan struct{}, maxComparisons), clusters: map[client.ObjectKey]*verification{}}
}

// result returns the latest outcome of the task, and starts it if it has none or a bad one.
func (v *verifier) result(ctx context.Context, cluster client.ObjectKey, task comparison) outcome {
	state, done := v.ensure(ctx, cluster, task)
	if done != nil {
		background.Await(ctx, done, comparisonWait)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if last, _ := state.task.State(); last != nil && last.Err != nil && !state.outcome.faulty() {
		return outcome{err: fmt.Errorf("internal error: %w", last.Err)}
	}
	return state.outcome
}

func (v *verifier) ensure(ctx context.Context, cluster client.ObjectKey, task comparison) (_ *verification, started <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	state := v.clusters[cluster]
	if state == nil || state.id != task.id {
		v.drop(cluster)
		state = &verification{id: task.id, outcome: outcome{Comparison: task.recorded}}
		// A loss that is on record stands until a comparison finds otherwise.
		state.outcome.pending = !state.outcome.faulty()
		v.clusters[cluster] = state
	}
	good := !state.outcome.pending && state.outcome.err == nil && !state.outcome.faulty()
	if _, running := state.task.State(); good || running || time.Now().Before(state.again) {
		return state, nil
	}
	known := task.recorded
	if state.outcome.Compared {
		known = state.outcome.Comparison
	}
	state.again = time.Now().Add(requeue.Comparison(0))
	return state, state.task.Start(ctx, &v.group, nil, func(ctx context.Context) (struct{}, error) {
		result, took := v.compare(ctx, task, known, func() { v.reached(state) })
		v.mu.Lock()
		defer v.mu.Unlock()
		// An error does not replace a loss that was proved, and means nothing once the comparison has been cancelled.
		reportsError := !state.outcome.faulty() && ctx.Err() == nil
		if result.err == nil || reportsError {
			state.outcome = result
		}
		state.again = time.Now().Add(requeue.Comparison(took))
		return struct{}{}, nil
	})
}

// reached sets an outcome of "out of reach" back to pending. That outcome only warns, so it would leave the gate open
// while the store is being read.
func (v *verifier) reached(state *verification) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if state.outcome.outOfReach() {
		state.outcome = outcome{pending: true}
	}
}

func (v *verifier) compare(ctx context.Context, task comparison, known etcd.Comparison, opened func()) (result outcome, took time.Duration) {
	// A store that hangs is found out here, before it can take a slot from the others.
	pair, failure := etcd.OpenPair(ctx, task.old, task.current, task.prefix, storage.ProbeTimeout)
	if failure != nil {
		return outcome{err: failure}, 0
	}
	// No connection stays open during the wait for a slot, as a whole fleet may be waiting for the same two stores.
	pair.Close()
	opened()
	select {
	case v.slots <- struct{}{}:
		defer func() { <-v.slots }()
	case <-ctx.Done():
		return outcome{err: ctx.Err()}, 0
	}
	ctx, cancel := context.WithTimeout(ctx, comparisonTimeout)
	defer cancel()
	start := time.Now()
	if pair, failure = etcd.OpenPair(ctx, task.old, task.current, task.prefix, storage.ProbeTimeout); failure != nil {
		return outcome{err: failure}, 0
	}
	defer pair.Close()
	result.Comparison, result.err = pair.Compare(ctx, known)
	return result, time.Since(start)
}

func (v *verifier) forget(cluster client.ObjectKey) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.drop(cluster)
}

func (v *verifier) drop(cluster client.ObjectKey) {
	if state := v.clusters[cluster]; state != nil {
		state.task.Cancel()
	}
	delete(v.clusters, cluster)
}
