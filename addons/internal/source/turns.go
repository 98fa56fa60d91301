package source

import (
	"context"
	"io"
	"slices"
	"sync"
)

// The manager has a download in memory until a worker has read it, so the large ones take turns.
const (
	smallBytes        = 1 << 20
	largeAtOnce       = 6
	largePerHost      = 2
	largePerNamespace = 4
)

// share bounds the large downloads that have something in common.
type share struct {
	key string
	max int
}

// turns counts the large downloads.
type turns struct {
	mu      sync.Mutex
	running map[share]int
	// freed is closed, and replaced, when a turn ends.
	freed chan struct{}
}

func newTurns() *turns { return &turns{running: map[share]int{}, freed: make(chan struct{})} }

// turn is that of one chart's download. It is taken only once a response proves large, so that a server which
// does not answer keeps no other waiting.
type turn struct {
	turns     *turns
	namespace string
	shares    []share
	taken     bool
}

// tryTake returns nil if it has the turn, and else a channel that says when to try again.
func (t *turn) tryTake() <-chan struct{} {
	all := t.turns
	all.mu.Lock()
	defer all.mu.Unlock()
	if slices.ContainsFunc(t.shares, func(s share) bool { return all.running[s] >= s.max }) {
		return all.freed
	}
	for _, s := range t.shares {
		all.running[s]++
	}
	t.taken = true
	return nil
}

// take charges the host that is answering, so that neither a slow server nor one namespace can have all the turns.
func (t *turn) take(ctx context.Context, host string) error {
	for !t.taken {
		t.shares = []share{{"", largeAtOnce}, {t.namespace, largePerNamespace}, {host, largePerHost}}
		if freed := t.tryTake(); freed != nil {
			select {
			case <-freed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

func (t *turn) end() {
	if !t.taken {
		return
	}
	all := t.turns
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, s := range t.shares {
		if all.running[s]--; all.running[s] == 0 {
			delete(all.running, s)
		}
	}
	close(all.freed)
	all.freed = make(chan struct{})
}

// pacedBody is a response that waits for its download's turn once it has proved large.
type pacedBody struct {
	io.ReadCloser
	wait func() error
	read int
}

func (b *pacedBody) Read(into []byte) (int, error) {
	if b.read > smallBytes {
		if err := b.wait(); err != nil {
			return 0, err
		}
	}
	n, err := b.ReadCloser.Read(into)
	b.read += n
	return n, err
}
