// Package provider is the interface for all that differs between kinds of control plane.
// Each kind has a package below this one, and one line in package registry.
package provider

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/storage/etcd"
)

// ControlPlaneRole is the label of a Node that runs the control plane.
const ControlPlaneRole = "node-role.kubernetes.io/control-plane"

// Provider knows one kind of control plane. It is called for many Clusters at once, and only for those that have
// a control plane object. Embed Generic, and write the methods that differ.
type Provider interface {
	// Traits says how to read the control plane object's status. It does no I/O.
	Traits(controlPlane *check.ControlPlane, status Status) Traits
	// ObserveBackend reads the objects that run the control plane. The findings say what could not be read.
	ObserveBackend(ctx context.Context, subject *check.Subject, status Status) (Backend, []check.Finding)
	// CheckStore judges the cluster's datastore. Without findings, the API server's /readyz/etcd is the evidence.
	CheckStore(ctx context.Context, subject *check.Subject) StoreReport
	// Watch has Clusters added to the queue when an object that CheckStore reads changes. It does not block.
	Watch(ctx context.Context, queue Queue) error
	// Forget drops what is kept for a Cluster that has no upgrade under way, or is gone.
	Forget(cluster client.ObjectKey)
}

// MigrationFollower is a Provider whose clusters can move to another datastore, for which Cluster API calls no hook.
type MigrationFollower interface {
	// FollowMigration returns what a migration has that would hold a gate. The subject has no request.
	// Unless again is set, there is no need to ask until the control plane object changes.
	FollowMigration(ctx context.Context, subject *check.Subject) (findings []check.Finding, again bool)
	// Migration returns the record that the latest call of CheckStore or FollowMigration made, or nil.
	Migration(cluster client.ObjectKey) *v1alpha1.MigrationRecord
}

// Snapshotter is a Provider whose clusters keep their data in an etcd that can be reached.
type Snapshotter interface {
	// EtcdOf says how to reach a cluster's data. It dials no store. The error wraps ErrNoEtcd if there is no way.
	EtcdOf(ctx context.Context, subject *check.Subject) (etcd.Source, error)
}

// ErrNoEtcd means that no snapshot can be taken of a cluster, however often that is tried.
var ErrNoEtcd = errors.New("no etcd snapshot can be taken")

// Queue takes the Clusters to reconcile.
type Queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// Traits are what a kind's status means beyond Cluster API's contract.
type Traits struct {
	// ReadinessConditions say whether the control plane serves, as Available and Ready do.
	ReadinessConditions []string
	// HealthConditions must be True where they are set.
	HealthConditions []string
	// ChoosesPatch means that a cloud runs the control plane, and may run a later patch than the one asked for.
	ChoosesPatch bool
	// Cloud is nil unless a cloud may also move the control plane to a later minor.
	Cloud *Cloud
	// Rollout is a condition that shows a rollout which the counters may not. It is nil if none does.
	Rollout *metav1.Condition
	// RolloutClearsReady means that condition Ready is False throughout such a rollout, and then says nothing more.
	RolloutClearsReady bool
}

// Backend is what the objects behind a control plane object say, such as the Deployment of a hosted one.
// The zero value says nothing.
type Backend struct {
	// Signals say whether the control plane serves.
	Signals []Signal
	// Versions must all be the one that the control plane should run.
	Versions []Version
	// Replicas, if set, are counted at their source, the object ReplicasOf.
	Replicas   *Replicas
	ReplicasOf string
	// Rollout, if set, is a condition by which that object says that its rollout does not move.
	Rollout *metav1.Condition
	// ReplacesCounters means that the control plane object's own counters are to be ignored.
	ReplacesCounters bool
	// Paused and Stale are nil unless an object is.
	Paused *Paused
	Stale  *Stale

	// ExplainsReadiness means that the control plane object's own readiness is to be ignored, and ExplainsConditions
	// its other conditions. Their cause has a finding of its own, and one cause gets one hold.
	ExplainsReadiness, ExplainsConditions bool
	// Migrating is the object whose change of datastore the datastore check judges, if any.
	Migrating string
	// Cause, if set, explains all else that is wrong, and is reported in its place.
	Cause []check.Finding
}

// Signal is one answer to whether the control plane serves.
type Signal struct {
	Ready bool
	// Text is a clause, such as "status.ready is true".
	Text string
}

// Version is a Kubernetes version that an object states.
type Version struct {
	// Source leads up to the version, as in "its status reports".
	Source, Version string
}

// Paused is an object that its controller leaves alone.
type Paused struct{ Object, Remedy string }

// Stale is an object whose status describes an older generation of its spec.
type Stale struct{ Object, Controller string }

// StoreReport is what was found out about a datastore.
type StoreReport struct {
	Findings []check.Finding
	// Unobserved are the failed reads of the workload cluster. They are left out if its API server has lost its store.
	Unobserved []check.Finding
	// Cause, if set, explains all else that is wrong, and is reported in its place.
	Cause []check.Finding
	// Snapshots is nil unless the distribution records its own, and a backup is demanded.
	Snapshots *Snapshots
}

// Snapshots are a distribution's records of the backups that can be restored.
type Snapshots struct {
	// Kind is that of the records.
	Kind  string
	Taken []time.Time
	// Err says why there may be more.
	Err error
}

// Generic is the Provider of a kind of which nothing is known but Cluster API's contract.
type Generic struct{}

// Traits implements Provider.
func (Generic) Traits(_ *check.ControlPlane, status Status) Traits {
	traits := Traits{ChoosesPatch: status.ExternallyManaged}
	for _, c := range status.Conditions {
		// Only False counts: a provider may leave a condition Unknown for good, as kubeadm's does for an external etcd.
		if isHealthCondition(c.Type) && meta.IsStatusConditionFalse(status.Conditions, c.Type) {
			traits.HealthConditions = append(traits.HealthConditions, c.Type)
		}
	}
	slices.Sort(traits.HealthConditions)
	traits.HealthConditions = slices.Compact(traits.HealthConditions)
	return traits
}

var healthCondition = regexp.MustCompile(`(?i:etcd|component)[A-Za-z]*Healthy(Condition)?$`)

// isHealthCondition knows the names that providers have taken from kubeadm's, such as EtcdClusterHealthy.
func isHealthCondition(name string) bool {
	return healthCondition.MatchString(name) && !strings.Contains(name, "NotHealthy")
}

// ObserveBackend implements Provider.
func (Generic) ObserveBackend(context.Context, *check.Subject, Status) (Backend, []check.Finding) {
	return Backend{}, nil
}

// CheckStore implements Provider.
func (Generic) CheckStore(context.Context, *check.Subject) StoreReport { return StoreReport{} }

// Watch implements Provider.
func (Generic) Watch(context.Context, Queue) error { return nil }

// Forget implements Provider.
func (Generic) Forget(client.ObjectKey) {}
