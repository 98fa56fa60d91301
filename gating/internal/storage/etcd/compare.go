package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/lockkeeper-capi/lockkeeper/gating/internal/storage/fault"
	"github.com/lockkeeper-capi/lockkeeper/internal/parallel"
)

// Pair is a tenant's prefix in the store that it left and in the one that it uses.
type Pair struct {
	prefix       string
	old, current *conn
	// present says whether the old store still has the tenant.
	present  bool
	frozenAt int64
}

// OpenPair connects to both stores. The old one is read through any endpoint that answers within timeout.
// ctx must last until Close.
func OpenPair(ctx context.Context, old []Endpoint, current Endpoint, prefix string, timeout time.Duration) (*Pair, *fault.Error) {
	p := &Pair{prefix: prefix}
	first, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	type attempt struct {
		conn    *conn
		found   int64
		failure *fault.Error
	}
	attempts := parallel.Map(old, func(endpoint Endpoint) (a attempt) {
		if a.conn, a.failure = open(ctx, endpoint); a.failure != nil {
			return a
		}
		var err error
		a.found, err = a.conn.lastWrite(first, prefix+SystemNamespaceKey, 0)
		if a.failure = a.conn.explain(err); a.failure == nil {
			cancel()
		}
		return a
	})
	failure := fault.New(fault.Unreachable, "it has no endpoint that Lockkeeper can reach")
	for _, a := range attempts {
		if a.failure == nil && p.old == nil {
			p.old, p.present = a.conn, a.found != 0
			continue
		}
		if a.conn != nil {
			a.conn.close()
		}
		// Any other failure says more than a missing route.
		if failure.Of(fault.Unreachable) {
			failure = cmp.Or(a.failure, failure)
		}
	}
	if p.old == nil {
		return nil, failure
	}
	if p.current, failure = open(ctx, current); failure != nil {
		p.old.close()
		return nil, failure
	}
	return p, nil
}

// Close ends both connections.
func (p *Pair) Close() {
	p.old.close()
	p.current.close()
}

// Compare reads the prefix from both stores, holding one page of each at a time.
// The LostKeys of an earlier comparison stay lost while they are missing. If it was exact, no other key is.
func (p *Pair) Compare(ctx context.Context, earlier Comparison) (Comparison, error) {
	if !p.present {
		return Comparison{}, nil
	}
	if err := p.findFreeze(ctx); err != nil {
		return Comparison{}, fmt.Errorf("reading the old store: %w", err)
	}
	t := &tally{frozenAt: p.frozenAt, earlier: earlier, absent: func(keys []string, revision int64) ([]string, error) { return p.absent(ctx, keys, revision) }}
	olds, currents := newCursor(p.old, p.prefix), newCursor(p.current, p.prefix)
	for {
		old, err := olds.peek(ctx)
		if err != nil {
			return Comparison{}, fmt.Errorf("reading the old store: %w", err)
		}
		current, err := currents.peek(ctx)
		if err != nil {
			return Comparison{}, fmt.Errorf("reading the new store: %w", err)
		}
		switch {
		case old == nil && current == nil:
			result, err := t.finish()
			if err != nil {
				return Comparison{}, fmt.Errorf("reading the new store: %w", err)
			}
			return result, nil
		case precedes(old, current):
			current = nil
			olds.advance()
		case precedes(current, old):
			old = nil
			currents.advance()
		default:
			olds.advance()
			currents.advance()
		}
		if err := t.add(old, current); err != nil {
			return Comparison{}, fmt.Errorf("reading the new store: %w", err)
		}
	}
}

// Missing returns those of the keys that a store lacks below a prefix.
func Missing(ctx context.Context, endpoint Endpoint, prefix string, keys []string) ([]string, error) {
	c, failure := open(ctx, endpoint)
	if failure != nil {
		return nil, failure
	}
	defer c.close()
	return (&Pair{prefix: prefix, current: c}).absent(ctx, keys, 0)
}

// precedes reports whether a comes before b in key order. nil is the end of a store, and comes last.
func precedes(a, b *entry) bool {
	if a == nil {
		return false
	}
	return b == nil || a.key < b.key
}

func (p *Pair) findFreeze(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := p.old.Get(ctx, p.prefix+freezeKey, clientv3.WithKeysOnly())
	if err != nil {
		return p.old.explain(err)
	}
	if len(response.Kvs) > 0 {
		p.frozenAt = response.Kvs[0].CreateRevision
	}
	return nil
}

var errCompacted = errors.New("the history is compacted")

// keysPerTxn stays below etcd's default --max-txn-ops.
const keysPerTxn = 64

// absent returns those of the keys that the new store lacked at a revision.
func (p *Pair) absent(ctx context.Context, keys []string, revision int64) (lacked []string, _ error) {
	for batch := range slices.Chunk(keys, keysPerTxn) {
		var reads []clientv3.Op
		for _, key := range batch {
			reads = append(reads, clientv3.OpGet(p.prefix+key, clientv3.WithRev(revision), clientv3.WithCountOnly()))
		}
		call, cancel := context.WithTimeout(ctx, callTimeout)
		response, err := p.current.Txn(call).Then(reads...).Commit()
		cancel()
		switch {
		case errors.Is(err, rpctypes.ErrCompacted):
			return nil, errCompacted
		case err != nil:
			return nil, p.current.explain(err)
		}
		for i, read := range response.Responses {
			if read.GetResponseRange().GetCount() == 0 {
				lacked = append(lacked, batch[i])
			}
		}
	}
	return lacked, nil
}
