package controller

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/progress"
	"github.com/lockkeeper-capi/lockkeeper/internal/requeue"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

// schedule passes the standing readiness between two controllers. The gate controller says when its inputs change,
// and writes the answer, since a status has one writer. It never waits for one. A nil schedule asks nothing.
type schedule struct {
	interval time.Duration

	mu      sync.Mutex
	queue   queue
	entries map[client.ObjectKey]*scheduled
}

// scheduled is kept for a Cluster while it has no upgrade under way.
type scheduled struct {
	uid    types.UID
	inputs string
	// due is when to try next, and changedAt when the oldest change that has not been tried was seen.
	due, changedAt time.Time
	answer         *v1alpha1.NextMinor
	// stop ends the try that is under way.
	stop context.CancelFunc
}

// atRest reports whether a Cluster has a version to go on from.
func atRest(o *stored.Objects, p *progress.Progress) bool {
	started := o.ControlPlane != nil && ptr.Deref(o.Cluster.Status.Initialization.ControlPlaneInitialized, false)
	return started && !p.Upgrading() && !p.Rolling && !o.Deleting()
}

// consult returns the latest answer for the version that the Cluster runs, or nil.
func (s *schedule) consult(o *stored.Objects, p *progress.Progress, statuses []v1alpha1.AddonStatus, now time.Time) *v1alpha1.NextMinor {
	key := client.ObjectKeyFromObject(o.Cluster)
	if s == nil || !atRest(o, p) {
		s.forget(key)
		return nil
	}
	inputs := fmt.Sprint(o.Inputs(), o.ControlPlane.Version, o.ControlPlane.Object.GetGeneration(), o.Gate.Status.Migration)
	for _, addon := range statuses {
		inputs += fmt.Sprint(addon.State, addon.Reason, addon.Revision)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	entry := s.entries[key]
	if entry == nil || entry.uid != o.Cluster.UID {
		entry = &scheduled{uid: o.Cluster.UID, answer: o.Gate.Status.NextMinor}
		s.entries[key] = entry
	}
	if entry.answer != nil && entry.answer.FromVersion != o.ControlPlane.Version {
		entry.answer = nil
	}
	switch {
	// A new leader spreads the fleet's tries out.
	case entry.inputs == "" && entry.answer != nil && p.WithoutClass:
		s.planLocked(key, entry, now.Add(rand.N(requeue.AdmissionSpread))) //nolint:gosec // Only a spread in time.
	case entry.inputs == "" && entry.answer != nil:
		s.planLocked(key, entry, now.Add(rand.N(min(s.interval, requeue.ReadinessSpread)))) //nolint:gosec // Only a spread in time.
	case entry.inputs != inputs:
		s.changedLocked(key, entry, now)
	}
	entry.inputs = inputs
	return entry.answer
}

// changed has a Cluster tried again for a cause that the gate controller does not see.
func (s *schedule) changed(key client.ObjectKey, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry := s.entries[key]; entry != nil {
		s.changedLocked(key, entry, now)
	}
}

func (s *schedule) changedLocked(key client.ObjectKey, entry *scheduled, now time.Time) {
	if entry.changedAt.IsZero() {
		entry.changedAt = now
	}
	s.planLocked(key, entry, requeue.ReadinessAfterChange(entry.changedAt, now))
}

func (s *schedule) planLocked(key client.ObjectKey, entry *scheduled, due time.Time) {
	if entry.due = due; s.queue != nil {
		s.queue.AddAfter(ctrl.Request{NamespacedName: key}, time.Until(due))
	}
}

// start takes in the Clusters that the gate controller has met before the other had started.
func (s *schedule) start(_ context.Context, q queue) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = q
	for key, entry := range s.entries {
		s.planLocked(key, entry, entry.due)
	}
	return nil
}

// begin returns what is kept of a Cluster that is due. For any other it returns nil, and how soon it will be if at all.
func (s *schedule) begin(key client.ObjectKey, stop context.CancelFunc, now time.Time) (*scheduled, time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry := s.entries[key]
	if entry == nil {
		return nil, 0
	}
	if entry.due.After(now) {
		return nil, entry.due.Sub(now)
	}
	entry.stop, entry.changedAt = stop, time.Time{}
	return new(*entry), 0
}

// end keeps a try's result. If the inputs changed meanwhile, the next try is planned already.
func (s *schedule) end(key client.ObjectKey, result *scheduled, next time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry := s.entries[key]
	if entry == nil || entry.uid != result.uid {
		return
	}
	if entry.answer, entry.stop = result.answer, nil; entry.changedAt.IsZero() {
		s.planLocked(key, entry, next)
	}
}

// forget also stops a try that is under way, so that it takes nothing from the Cluster's gates.
func (s *schedule) forget(key client.ObjectKey) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry := s.entries[key]; entry != nil && entry.stop != nil {
		entry.stop()
	}
	delete(s.entries, key)
}
