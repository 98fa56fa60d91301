package source

import (
	"context"
	"io"
	"sync"
)

// The manager has a download in memory until a worker has read it, so the large ones take turns.
const (
	smallBytes        = 1 << 20
	largeAtOnce       = 6
	largePerNamespace = 2
)

// turns counts the large downloads.
type turns struct {
	mu          sync.Mutex
	total       int
	byNamespace map[string]int
	// freed is closed, and replaced, when a turn ends.
	freed chan struct{}
}

func newTurns() *turns { return &turns{byNamespace: map[string]int{}, freed: make(chan struct{})} }

// turn is that of one chart's download. It is taken only once a response proves large, so that a server which
// does not answer keeps no other waiting.
type turn struct {
	turns     *turns
	namespace string
	taken     bool
}

// tryTake returns nil if it has the turn, and else a channel that says when to try again.
func (t *turn) tryTake() <-chan struct{} {
	all := t.turns
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.total >= largeAtOnce || all.byNamespace[t.namespace] >= largePerNamespace {
		return all.freed
	}
	all.total++
	all.byNamespace[t.namespace]++
	t.taken = true
	return nil
}

func (t *turn) take(ctx context.Context) error {
	for !t.taken {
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
	all.total--
	if all.byNamespace[t.namespace]--; all.byNamespace[t.namespace] == 0 {
		delete(all.byNamespace, t.namespace)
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
