package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
)

const (
	// watchEvery lets a job overshoot its memory by a few tens of MiB at most.
	watchEvery = 25 * time.Millisecond
	// usualCPU is more than kube-prometheus-stack takes to render.
	usualCPU = 3 * time.Second
	// maxDuration ends a job that a slow cluster keeps waiting, request after request.
	maxDuration = 15 * time.Minute
	// grace is how long a job that has committed may go on once it is no longer wanted. The manager gets 30 s to shut down.
	grace = 15 * time.Second
)

// Limit names what a job was killed for.
type Limit int

// The limits. Only the first three say something about the job's input.
const (
	Memory Limit = iota
	CPU
	Output
	Container
	Duration
)

// Killed is the error of a job that passed a limit.
type Killed struct {
	Limit Limit
	// Refused means that it did not run, as the same input was killed a short while ago.
	Refused bool
	message string
}

func (k *Killed) Error() string { return k.message }

// run is one job in one worker.
type run struct {
	pool   *Pool
	worker *process
	turn   *turn
	job    Job
	limits Limits
	ctx    context.Context

	mu        sync.Mutex
	committed bool
	proxy     *proxy
}

// commit fails if the job has been cancelled, so that it is either stopped before its changes or given time for them.
func (r *run) commit() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.committed = r.ctx.Err() == nil; r.committed {
		r.turn.fits()
	}
	return r.committed
}

func (r *run) hasCommitted() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.committed
}

// supervise hands the job over, and waits for its reply. After an error the worker must be killed.
func (r *run) supervise(job request) (*reply, error) {
	r.worker.running.Store(r)
	defer r.worker.running.Store(nil)
	pid := r.worker.command.Process.Pid
	began, cpuBefore := time.Now(), cpuOf(pid)
	watch := time.NewTicker(watchEvery)
	defer watch.Stop()

	var graceOver <-chan time.Time
	for jobs, cancelled := r.worker.jobs, r.ctx.Done(); ; {
		select {
		case jobs <- job:
			jobs = nil
		case data := <-r.worker.replies:
			return r.decode(data)
		case <-r.worker.exited:
			return nil, r.crash()
		case <-cancelled:
			if !r.hasCommitted() {
				return nil, r.ctx.Err()
			}
			cancelled, graceOver = nil, time.After(grace)
		case <-graceOver:
			return nil, r.ctx.Err()
		case now := <-watch.C:
			r.worker.memory.Store(memoryOf(pid))
			took := now.Sub(began)
			if !r.worker.yielded && r.heavy(took, cpuBefore) {
				r.worker.yielded = true
				lowerPriority(pid)
			}
			switch {
			case r.worker.memory.Load() > r.limits.MemoryBytes:
				return nil, r.killed(Memory)
			// A worker runs Go code on one thread, so it cannot pass that limit much sooner.
			case took > r.limits.CPU/2 && cpuOf(pid)-cpuBefore > r.limits.CPU:
				return nil, r.killed(CPU)
			case r.pool.crowds(r.worker):
				return nil, r.killed(Container)
			case took > maxDuration:
				return nil, r.killed(Duration)
			}
		}
	}
}

// heavy reports whether a job has cost more than most, with no change made yet. It may be on its way to a limit, and
// must not slow the hooks or other jobs meanwhile.
func (r *run) heavy(took, cpuBefore time.Duration) bool {
	if r.hasCommitted() {
		return false
	}
	return r.worker.memory.Load() > UsualBytes || took > usualCPU && cpuOf(r.worker.command.Process.Pid)-cpuBefore > usualCPU
}

func (r *run) decode(data []byte) (*reply, error) {
	// Decoded, a value takes some tens of bytes however short its text is.
	const maxValues = 1 << 20
	values := bytes.Count(data, []byte(",")) + bytes.Count(data, []byte("{")) + bytes.Count(data, []byte("["))
	if len(data) > maxReplyBytes || values > maxValues {
		return nil, r.killed(Output)
	}
	answer := &reply{}
	return answer, json.Unmarshal(data, answer)
}

func (r *run) killed(limit Limit) *Killed {
	return &Killed{Limit: limit, message: "the job was stopped at " + map[Limit]string{
		Memory:    fmt.Sprintf("the limit of %d MiB of memory", r.limits.MemoryBytes>>20),
		CPU:       fmt.Sprintf("the limit of %s of CPU time", r.limits.CPU),
		Output:    fmt.Sprintf("the limit of %d MiB, or a million values, for its result", maxReplyBytes>>20),
		Container: fmt.Sprintf("the container's limit of %d MiB of memory, as the largest that was running", r.pool.containerBytes>>20),
		Duration:  fmt.Sprintf("the limit of %s in all", maxDuration),
	}[limit]}
}

// crash explains a worker that ended by itself.
func (r *run) crash() error {
	// What comes before the stack may be a panic's value, which could quote a secret.
	cause, stack, _ := bytes.Cut(r.worker.stderr.data, []byte("\ngoroutine "))
	if bytes.Contains(cause, []byte("out of memory")) || bytes.Contains(cause, []byte("stack overflow")) {
		return r.killed(Memory)
	}
	err := fmt.Errorf("the worker ended abruptly (%s)", r.worker.command.ProcessState)
	ctrl.LoggerFrom(r.ctx).Error(err, "A worker crashed", "stack", string(stack))
	return err
}
