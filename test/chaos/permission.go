package chaos

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
)

const (
	// cacheLag is how long a manager is given to see a new object.
	cacheLag    = time.Second
	actionStage = v1alpha1.BeforeControlPlaneUpgrade
)

// having keeps an object in the management cluster for as long as during takes.
func (r *rig) having(ctx context.Context, object client.Object, during func() error) error {
	err := sandbox.Wait(ctx, "a creation", func(ctx context.Context) error { return client.IgnoreAlreadyExists(r.Client.Create(ctx, object)) })
	if err != nil {
		return err
	}
	pause(ctx, cacheLag)
	return errors.Join(during(), sandbox.Wait(ctx, "a deletion", func(ctx context.Context) error { return client.IgnoreNotFound(r.Client.Delete(ctx, object)) }))
}

func (l *life) halt(ctx context.Context, last func()) error {
	l.permitting.Lock()
	defer l.permitting.Unlock()
	l.needsPerson.Store(true)
	defer l.needsPerson.Store(false)
	halt := &v1alpha1.Halt{ObjectMeta: metav1.ObjectMeta{Namespace: l.lane.namespace, Name: "halt"}, Spec: v1alpha1.HaltSpec{Reason: "chaos"}}
	return l.lane.rig.having(ctx, halt, func() error {
		l.observer.expectHold("the Cluster was halted", "", last)
		return nil
	})
}

// requireApproval brings in a policy that demands an approval, gives that after a time, and takes both away again.
func (l *life) requireApproval(ctx context.Context, hook v1alpha1.Hook, last func()) error {
	l.permitting.Lock()
	defer l.permitting.Unlock()
	l.needsPerson.Store(true)
	defer l.needsPerson.Store(false)
	r, policy := l.lane.rig, newPolicy(l.lane.namespace, "passing")
	policy.Spec.Priority, policy.Spec.Approval = 1, &v1alpha1.ApprovalRule{Stages: []v1alpha1.Hook{hook}}
	version := r.Versions[slices.IndexFunc(r.Versions, func(v string) bool { return minorOf(v) == l.target.Load() })]
	approval := &v1alpha1.GateApproval{
		ObjectMeta: metav1.ObjectMeta{Namespace: l.lane.namespace, Name: "approval"},
		Spec:       v1alpha1.GateApprovalSpec{Cluster: clusterName, Version: version, Approve: []v1alpha1.Hook{hook}, Reason: "chaos"},
	}
	if hook == v1alpha1.BeforeClusterUpgrade {
		// The wait moves on at once, and must not get lost on the way.
		hook = v1alpha1.BeforeControlPlaneUpgrade
	}
	return r.having(ctx, policy, func() error {
		l.observer.expectHold("nobody had approved it", hook, last)
		return r.having(ctx, approval, func() error {
			pause(ctx, 3*time.Second)
			return nil
		})
	})
}

func newPolicy(namespace, name string) *v1alpha1.UpgradePolicy {
	policy := &v1alpha1.UpgradePolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	policy.Spec.HandoverAfter = v1alpha1.Duration(handoverAfter.String())
	return policy
}

// desk is what one Cluster's http action has been asked and told.
type desk struct {
	// deferred counts the faults that have it answer "not yet".
	deferred atomic.Int64
	// keys has each step's idempotency key, and consents the steps that have had a yes, by minor version.
	keys, consents sync.Map
}

// answer plays the outside system of the lane's action.
func (l *lane) answer(w http.ResponseWriter, request *http.Request) {
	var question struct {
		StepVersion string `json:"stepVersion"`
	}
	life, decision := l.life.Load(), "notYet"
	if life == nil || json.NewDecoder(request.Body).Decode(&question) != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	step, key := minorOf(question.StepVersion), request.Header.Get("Idempotency-Key")
	if l.BrokenKeys {
		key += rand.Text()
	}
	if first, _ := life.desk.keys.LoadOrStore(step, key); first != key {
		l.rig.violated(ActionsRunOnce, l.namespace, fmt.Sprintf("the step to 1.%d was asked about under two keys", step))
	}
	if life.desk.deferred.Load() == 0 {
		decision = "yes"
		life.desk.consents.Store(step, true)
	}
	fmt.Fprintf(w, `{"decision": %q}`, decision)
}

// slot follows the Clusters that share a FleetPolicy with room for one.
type slot struct {
	mu    sync.Mutex
	users []string
}

func (r *rig) limitFleet(ctx context.Context) error {
	var members []v1alpha1.LabelValue
	for namespace, lane := range r.lanes {
		if lane.Fleet {
			members = append(members, v1alpha1.LabelValue(namespace))
		}
	}
	if len(members) == 0 {
		return nil
	}
	policy := &v1alpha1.FleetPolicy{ObjectMeta: metav1.ObjectMeta{Name: "one-at-a-time"}, Spec: v1alpha1.FleetPolicySpec{MaxConcurrent: new(int32(1))}}
	policy.Spec.NamespaceSelector.MatchExpressions = []v1alpha1.LabelRequirement{{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: members}}
	return r.Client.Create(ctx, policy)
}

// take returns the others that have it.
func (s *slot) take(namespace string) (rivals []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rivals = slices.DeleteFunc(slices.Clone(s.users), func(user string) bool { return user == namespace })
	s.users = append(slices.Clone(rivals), namespace)
	return rivals
}

func (s *slot) free(namespace string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users = slices.DeleteFunc(s.users, func(user string) bool { return user == namespace })
}
