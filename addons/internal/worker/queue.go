package worker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"github.com/lockkeeper-capi/lockkeeper/internal/requeue"
)

const rememberedInputs = 8192

// queue decides which job runs next.
type queue struct {
	now func() time.Time

	mu      sync.Mutex
	waiting []*turn
	// running counts the jobs that hold each share.
	running map[string]int
	// fitting has the inputs and families of which a job has been seen to fit, and kills a *kills for each input that has not.
	fitting, kills *lru.Cache
	// suspects has, for each origin, two at most of the inputs that have been killed since one fitted.
	suspects *lru.Cache
}

// kills is what has happened to an input since it last fitted.
type kills struct {
	cause  Killed
	count  int
	owners []string
	until  time.Time
}

// turn is one job's time in the queue, and then in a worker.
type turn struct {
	queue *queue
	job   Job
	// decided gets nil when the job may start, or why it may not.
	decided chan error
	// trials are the shares that it holds because its input is not known to fit.
	trials []Share
}

func newQueue(now func() time.Time) *queue {
	return &queue{now: now, running: map[string]int{}, fitting: lru.New(rememberedInputs), kills: lru.New(rememberedInputs), suspects: lru.New(rememberedInputs)}
}

func (q *queue) acquire(ctx context.Context, job Job) (*turn, error) {
	t := &turn{queue: q, job: job, decided: make(chan error, 1)}
	q.update(func() {
		at := len(q.waiting)
		if first := slices.IndexFunc(q.waiting, func(w *turn) bool { return job.Urgent && !w.job.Urgent }); first >= 0 {
			at = first
		}
		q.waiting = slices.Insert(q.waiting, at, t)
	})
	select {
	case err := <-t.decided:
		return t, err
	case <-ctx.Done():
	}
	q.update(func() {
		if i := slices.Index(q.waiting, t); i >= 0 {
			q.waiting = slices.Delete(q.waiting, i, i+1)
		} else if <-t.decided == nil {
			q.count(slices.Concat(job.Shares, t.trials), -1)
		}
	})
	return nil, ctx.Err()
}

// update makes a change, and then starts or refuses the jobs that it allows to.
func (q *queue) update(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	// Thousands may wait for the same few workers, and are passed over without a look once those are taken.
	var taken Share
	noRefusals := q.kills.Len() == 0
	q.waiting = slices.DeleteFunc(q.waiting, func(t *turn) bool {
		if len(t.job.Shares) == 0 {
			return q.decide(t)
		}
		if t.job.Shares[0] == taken && noRefusals {
			return false
		}
		if !q.hasRoom(t.job.Shares[:1]) {
			taken = t.job.Shares[0]
		}
		return q.decide(t)
	})
}

func (q *queue) decide(t *turn) bool {
	if refusal := q.refusal(t.job); refusal != nil {
		t.decided <- refusal
		return true
	}
	if !q.hasRoom(t.job.Shares) {
		return false
	}
	trials := q.trials(t.job)
	if !q.hasRoom(trials) {
		return false
	}
	t.trials = trials
	q.count(slices.Concat(t.job.Shares, trials), +1)
	t.decided <- nil
	return true
}

// trials returns the further shares that a job needs for as long as it is not known to fit.
func (q *queue) trials(job Job) (shares []Share) {
	unknown := true
	for _, key := range []string{job.Input, job.Family} {
		if _, fits := q.fitting.Get(key); key == "" || fits {
			unknown = false
			continue
		}
		shares = append(shares, Share{Key: "trial/" + key, Max: 1})
	}
	if !unknown || job.Origin.Key == "" {
		return shares
	}
	if len(q.suspectsOf(job)) > 1 {
		job.Origin.Max = 1
	}
	return append(shares, job.Origin)
}

func (q *queue) suspectsOf(job Job) []string {
	entry, _ := q.suspects.Get(job.Origin.Key)
	inputs, _ := entry.([]string)
	return inputs
}

// refusal spares the others a kill only once two owners have had it, since one cluster can make any input costly for itself.
func (q *queue) refusal(job Job) *Killed {
	entry, found := q.kills.Get(job.Input)
	if !found {
		return nil
	}
	known := entry.(*kills)
	if concerned := len(known.owners) > 1 || slices.Contains(known.owners, job.Owner); !concerned || q.now().After(known.until) {
		return nil
	}
	refusal := known.cause
	refusal.Refused = true
	return &refusal
}

func (q *queue) hasRoom(shares []Share) bool {
	return !slices.ContainsFunc(shares, func(s Share) bool { return q.running[s.Key] >= s.Max })
}

func (q *queue) count(shares []Share, by int) {
	for _, share := range shares {
		if q.running[share.Key] += by; q.running[share.Key] == 0 {
			delete(q.running, share.Key)
		}
	}
}

// standAside lets similar jobs start, although this one has shown nothing yet.
func (t *turn) standAside() {
	t.queue.update(t.endTrials)
}

func (t *turn) endTrials() {
	t.queue.count(t.trials, -1)
	t.trials = nil
}

// fits notes that the job's input is within the limits.
func (t *turn) fits() {
	t.queue.update(func() {
		t.queue.fitting.Add(t.job.Input, true)
		t.queue.fitting.Add(t.job.Family, true)
		t.queue.kills.Remove(t.job.Input)
		// A job that was known to fit says nothing new about the others.
		if len(t.trials) > 0 {
			t.queue.suspects.Remove(t.job.Origin.Key)
		}
		t.endTrials()
	})
}

// ended notes what the job's end shows of its input. err is nil if it replied, even with a failure of its own.
func (t *turn) ended(err error) {
	if err == nil {
		t.fits()
	}
	killed, ok := errors.AsType[*Killed](err)
	if !ok || killed.Limit > Output || t.job.Input == "" {
		return
	}
	q := t.queue
	q.update(func() {
		q.fitting.Remove(t.job.Input)
		q.fitting.Remove(t.job.Family)
		if inputs := q.suspectsOf(t.job); len(inputs) < 2 && !slices.Contains(inputs, t.job.Input) {
			q.suspects.Add(t.job.Origin.Key, append(inputs, t.job.Input))
		}
		known := &kills{}
		if entry, found := q.kills.Get(t.job.Input); found {
			known = entry.(*kills)
		}
		if len(known.owners) < 2 && !slices.Contains(known.owners, t.job.Owner) {
			known.owners = append(known.owners, t.job.Owner)
		}
		known.count++
		known.cause, known.until = *killed, q.now().Add(requeue.AfterKill(known.count))
		q.kills.Add(t.job.Input, known)
	})
}

func (t *turn) release() {
	t.queue.update(func() {
		t.endTrials()
		t.queue.count(t.job.Shares, -1)
	})
}
