package etcd

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// The formats of a snapshot.
const (
	FormatSnapshot = "EtcdSnapshot"
	// FormatLines has a JSON object on each line, with key and value in base64.
	FormatLines = "KeyValueLines"
)

// Source is where a cluster's data is.
type Source struct {
	Endpoints []Endpoint
	// Prefix is set if the store may hold other data, which must then stay out of a snapshot. It ends with a slash.
	Prefix string
}

// Format says what Save writes.
func (s Source) Format() string {
	if s.Prefix != "" {
		return FormatLines
	}
	return FormatSnapshot
}

// Saved says where a snapshot came from.
type Saved struct {
	Member, Version string
	Revision        int64
}

// Save writes a snapshot. What it has written is of no use unless the error is nil.
func (s Source) Save(ctx context.Context, out io.Writer) (Saved, error) {
	probing, cancel := context.WithTimeout(ctx, 4*callTimeout)
	reports := Probe(probing, s.Endpoints, s.Prefix+SystemNamespaceKey)
	cancel()
	// A snapshot is one member's state, with no quorum read, so it has to be the leader's. A read of keys has a quorum anyway.
	i := slices.IndexFunc(reports, func(r Report) bool { return r.Serves() && (s.Prefix != "" || r.Status != nil && r.Status.Leads) })
	switch {
	case slices.ContainsFunc(reports, func(r Report) bool { return r.Corrupt }):
		return Saved{}, errors.New("etcd reports that its data is corrupt")
	case i < 0 && len(reports) > 0 && reports[0].Down != nil:
		return Saved{}, fmt.Errorf("no leader of etcd can be reached: at %s, %s", reports[0].Endpoint, reports[0].Down.Detail)
	case i < 0:
		return Saved{}, errors.New("no leader of etcd can be reached")
	}
	c, failure := open(ctx, s.Endpoints[i])
	if failure != nil {
		return Saved{}, failure
	}
	defer c.close()
	saved := Saved{Member: reports[i].Endpoint}
	if reports[i].Status != nil {
		saved.Version, saved.Revision = reports[i].Status.Version, reports[i].Status.Revision
	}
	var err error
	if s.Prefix == "" {
		err = c.saveStore(ctx, out)
	} else {
		saved.Revision, err = c.saveKeys(ctx, s.Prefix, out)
	}
	return saved, err
}

func (c *conn) saveStore(ctx context.Context, out io.Writer) error {
	stream, err := pb.NewMaintenanceClient(c.grpc).Snapshot(ctx, &pb.SnapshotRequest{})
	if err != nil {
		return c.explain(err)
	}
	return copyVerified(out, func() ([]byte, error) {
		part, err := stream.Recv()
		if err != nil && !errors.Is(err, io.EOF) {
			err = c.explain(err)
		}
		return part.GetBlob(), err
	})
}

// copyVerified copies a stream that ends in the SHA-256 of all that came before. etcd's client does not check that.
func copyVerified(out io.Writer, next func() ([]byte, error)) error {
	hash, hashed := sha256.New(), 0
	var tail []byte
	for {
		part, err := next()
		switch {
		case errors.Is(err, io.EOF) && hashed > 0 && bytes.Equal(tail, hash.Sum(nil)):
			return nil
		case errors.Is(err, io.EOF):
			return errors.New("the snapshot does not match its own digest")
		case err != nil:
			return err
		}
		if _, err := out.Write(part); err != nil {
			return err
		}
		tail = append(tail, part...)
		content := max(0, len(tail)-sha256.Size)
		hash.Write(tail[:content])
		tail, hashed = slices.Delete(tail, 0, content), hashed+content
	}
}

// saveKeys reads all pages at one revision. Keys with a lease, such as Events, are left out: restored, they would never expire.
func (c *conn) saveKeys(ctx context.Context, prefix string, out io.Writer) (revision int64, _ error) {
	lines, isCluster := json.NewEncoder(out), false
	for from, limit := prefix, int64(keysPerPage); ; {
		page, err := c.Get(ctx, from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithLimit(limit), clientv3.WithRev(revision))
		if status.Code(err) == codes.ResourceExhausted && limit > 1 {
			limit = max(limit/4, 1)
			continue
		}
		if err != nil {
			return 0, c.explain(err)
		}
		if revision = cmp.Or(revision, page.Header.GetRevision()); revision == 0 {
			return 0, errors.New("the store's answer has no revision")
		}
		for _, kv := range page.Kvs {
			from, isCluster = string(kv.Key)+"\x00", isCluster || string(kv.Key) == prefix+SystemNamespaceKey
			if kv.Lease != 0 {
				continue
			}
			if err := lines.Encode(map[string][]byte{"key": kv.Key, "value": kv.Value}); err != nil {
				return 0, err
			}
		}
		switch last := !page.More || len(page.Kvs) == 0; {
		case last && !isCluster:
			return 0, errors.New("the store holds no cluster below " + prefix)
		case last:
			return revision, nil
		}
	}
}
