package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	// idleFor is how long a worker waits for another job. Starting one takes about as much CPU as a small install.
	idleFor = time.Minute
	// UsualBytes is what a worker is expected to need. One that has grown past it is not used again.
	UsualBytes = 128 << 20
)

// Pool starts workers as jobs need them. The jobs' Shares bound how many there are.
type Pool struct {
	limits Limits
	// containerBytes is zero if the container has no limit.
	containerBytes int64
	queue          *queue

	mu         sync.Mutex
	idle, busy []*process
}

// NewPool returns a pool whose jobs have these limits. If containerBytes is set, the largest worker is killed before
// the manager and its workers together reach it.
func NewPool(limits Limits, containerBytes int64) *Pool {
	return &Pool{limits: limits, containerBytes: containerBytes, queue: newQueue(time.Now)}
}

// Close ends the idle workers.
func (p *Pool) Close() {
	p.mu.Lock()
	idle := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, worker := range idle {
		worker.kill()
	}
}

func (p *Pool) run(ctx context.Context, kind string, job Job, in any) (*reply, error) {
	turn, err := p.queue.acquire(ctx, job)
	if err != nil {
		return nil, err
	}
	defer turn.release()
	input, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	worker, err := p.take()
	if err != nil {
		return nil, err
	}
	defer p.giveBack(worker)

	r := &run{pool: p, worker: worker, turn: turn, job: job, ctx: ctx, limits: Limits{
		MemoryBytes: min(cmp.Or(job.Limits.MemoryBytes, p.limits.MemoryBytes), p.limits.MemoryBytes),
		CPU:         min(cmp.Or(job.Limits.CPU, p.limits.CPU), p.limits.CPU),
	}}
	answer, err := r.supervise(request{kind: kind, input: input, blob: job.Blob})
	if err != nil {
		// The turn is released only once its memory has been.
		worker.kill()
	}
	turn.ended(err)
	return answer, err
}

// take prefers the worker that ran last, so that the others can end.
func (p *Pool) take() (worker *process, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle = slices.DeleteFunc(p.idle, func(w *process) bool { return !w.alive() }); len(p.idle) > 0 {
		worker, p.idle = p.idle[len(p.idle)-1], p.idle[:len(p.idle)-1]
		worker.idle.Stop()
	} else if worker, err = startProcess(p.limits.MemoryBytes); err != nil {
		return nil, err
	}
	p.busy = append(p.busy, worker)
	return worker, nil
}

func (p *Pool) giveBack(worker *process) {
	worker.memory.Store(memoryOf(worker.command.Process.Pid))
	if worker.yielded || worker.memory.Load() > min(UsualBytes, p.limits.MemoryBytes/2) {
		worker.kill()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy = slices.DeleteFunc(p.busy, func(w *process) bool { return w == worker })
	if worker.alive() {
		p.idle = append(p.idle, worker)
		worker.idle = time.AfterFunc(idleFor, func() { p.retire(worker) })
	}
}

func (p *Pool) retire(worker *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.idle, worker); i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
		worker.kill()
	}
}

// crowds reports whether the container is nearly full, and this is the largest worker that has a job.
func (p *Pool) crowds(worker *process) bool {
	if p.containerBytes == 0 {
		return false
	}
	total := memoryOf(os.Getpid())
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, other := range slices.Concat(p.idle, p.busy) {
		total += other.memory.Load()
	}
	largest := slices.MaxFunc(p.busy, func(a, b *process) int { return cmp.Compare(a.memory.Load(), b.memory.Load()) })
	return largest == worker && total > p.containerBytes/10*9
}
