package action

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/provider/registry"
	"github.com/lockkeeper-capi/lockkeeper/internal/background"
	"github.com/lockkeeper-capi/lockkeeper/internal/hosts"
)

// Options say what the manager allows. With no kinds, nothing is run or posted.
type Options struct {
	Kinds, Hosts []string
	Providers    registry.Providers
	// Changed is called when a Cluster's action has news.
	Changed func(client.ObjectKey)
}

// Runner has the tries that are under way.
type Runner struct {
	kinds     []string
	hosts     hosts.AllowList
	providers registry.Providers
	changed   func(client.ObjectKey)
	// snapshots and notices each have a place for one that is being sent.
	snapshots, notices chan struct{}
	// namespaceSnapshots has such a channel for each namespace.
	namespaceSnapshots sync.Map

	group background.Group
	mu    sync.Mutex
	// tasks are by Cluster and by the action's ID.
	tasks map[client.ObjectKey]map[string]*background.Task[outcome]
}

// New returns a Runner.
func New(options Options) (*Runner, error) {
	known := []string{v1alpha1.ActionEtcdSnapshot, v1alpha1.ActionJob, v1alpha1.ActionHTTP}
	for _, kind := range options.Kinds {
		if !slices.Contains(known, kind) {
			return nil, fmt.Errorf("--allowed-actions: %q is not one of %s", kind, strings.Join(known, ", "))
		}
	}
	allowed, err := hosts.Parse(options.Hosts)
	if err != nil {
		return nil, fmt.Errorf("--allowed-action-hosts: %w", err)
	}
	return &Runner{
		kinds: options.Kinds, hosts: allowed, providers: options.Providers, changed: options.Changed,
		snapshots: make(chan struct{}, snapshotsAtOnce), notices: make(chan struct{}, noticesAtOnce),
		tasks: map[client.ObjectKey]map[string]*background.Task[outcome]{},
	}, nil
}

// Start implements manager.Runnable. It ends all work with the manager.
func (r *Runner) Start(ctx context.Context) error {
	<-ctx.Done()
	r.group.Stop()
	return nil
}

// Forget cancels a Cluster's tries. A Job is left to finish.
func (r *Runner) Forget(cluster client.ObjectKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, task := range r.tasks[cluster] {
		task.Cancel()
	}
	delete(r.tasks, cluster)
}

func (r *Runner) task(cluster client.ObjectKey, id string) *background.Task[outcome] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tasks[cluster] == nil {
		r.tasks[cluster] = map[string]*background.Task[outcome]{}
	}
	if r.tasks[cluster][id] == nil {
		r.tasks[cluster][id] = &background.Task[outcome]{}
	}
	return r.tasks[cluster][id]
}

// call is all that one try needs.
type call struct {
	v1alpha1.Action
	subject *check.Subject
	record  v1alpha1.ActionRecord
}

// outcome is what one try came to. While its state is Running, another follows.
type outcome struct {
	state           v1alpha1.ActionState
	reason, message string
	job             string
	snapshot        *v1alpha1.SnapshotRecord
}

func running(reason, message string) outcome {
	return outcome{state: v1alpha1.ActionRunning, reason: reason, message: message}
}

func failed(reason, message string) outcome {
	return outcome{state: v1alpha1.ActionFailed, reason: reason, message: message}
}

func succeeded(message string) outcome {
	return outcome{state: v1alpha1.ActionSucceeded, reason: v1alpha1.ReasonActionSucceeded, message: message}
}

// try takes a whole snapshot, but looks at a Job or asks a server only once.
func (r *Runner) try(ctx context.Context, c call) outcome {
	if c.EtcdSnapshot != nil {
		return r.snapshot(ctx, c)
	}
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	if c.Job != nil {
		return followJob(ctx, c)
	}
	return ask(ctx, c)
}

const tryTimeout = 30 * time.Second
