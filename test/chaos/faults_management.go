package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/pki"
)

func (r *rig) restart(ctx context.Context, struck, kill func(), start func(context.Context) error) error {
	r.restarting.Lock()
	defer r.restarting.Unlock()
	defer r.disturbed.touch()
	kill()
	struck()
	return start(ctx)
}

func (r *rig) awaitClusterAPI(ctx context.Context) error {
	return sandbox.Wait(ctx, "Cluster API", func(ctx context.Context) error {
		_, err := get(ctx, "http://"+r.ClusterAPI.HealthPort.Address()+"/readyz")
		return err
	})
}

func (r *rig) reissue() error {
	_, err := r.issuer.Load().WriteServing(r.lockkeeper.CertDir, "lockkeeper")
	return err
}

// replaceCA serves a certificate of a new CA. As with cert-manager's injector, the callers learn of that CA only after a lag.
func (r *rig) replaceCA(ctx context.Context, lag func()) error {
	ca, err := pki.NewCA("replacement")
	if err != nil {
		return err
	}
	if _, err := ca.WriteServing(r.lockkeeper.CertDir, "lockkeeper"); err != nil {
		return err
	}
	lag()
	r.issuer.Store(ca)
	validating := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: r.lockkeeper.Name}}
	mutating := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: validating.ObjectMeta}
	return sandbox.Wait(ctx, "the webhooks to take the new CA", func(ctx context.Context) error {
		return errors.Join(sandbox.Edit(ctx, r.Client, validating, func() {
			for i := range validating.Webhooks {
				validating.Webhooks[i].ClientConfig.CABundle = ca.CertPEM
			}
		}), sandbox.Edit(ctx, r.Client, mutating, func() {
			for i := range mutating.Webhooks {
				mutating.Webhooks[i].ClientConfig.CABundle = ca.CertPEM
			}
		}))
	})
}

var leading = regexp.MustCompile(`(?m)^leader_election_master_status\{.*\} 1$`)

func (r *rig) leader(ctx context.Context) (leader *sandbox.Manager, _ error) {
	err := sandbox.Wait(ctx, "a leader", func(ctx context.Context) error {
		for _, replica := range r.lockkeeper.Replicas {
			if metrics, err := get(ctx, replica.MetricsURL()); err == nil && leading.Match(metrics) {
				r.search("", "the metrics", metrics)
				leader = replica
				return nil
			}
		}
		return errors.New("no replica leads")
	})
	return leader, err
}

// freezeLeader stops the leader and its workers for as long as last takes, which may outlast its Lease.
func (r *rig) freezeLeader(ctx context.Context, last func()) error {
	defer r.disturbed.touch()
	leader, err := r.leader(ctx)
	if err != nil {
		return err
	}
	process := leader.Process()
	thaw, err := process.Freeze(ctx)
	defer thaw()
	// Another fault may have killed it just now.
	if err != nil && process.Running() {
		return err
	}
	last()
	return nil
}

// killWorkers goes on for a time, so that it meets some in the middle of a job.
func (r *rig) killWorkers(ctx context.Context, lasts time.Duration) {
	defer r.disturbed.touch()
	for end := time.Now().Add(lasts); time.Now().Before(end) && ctx.Err() == nil; pause(ctx, 300*time.Millisecond) {
		for _, replica := range r.lockkeeper.Replicas {
			// A replica that is down has none, and a worker may have ended by itself.
			workers, _ := replica.Process().Children()
			for _, worker := range workers {
				if process, err := os.FindProcess(worker.PID); err == nil {
					_ = process.Kill()
				}
			}
		}
	}
}

// killLeader deletes the dead leader's Lease after a time, or most of a run would be spent waiting for it to expire.
// A shorter Lease would be lost by a live leader on a busy machine.
func (r *rig) killLeader(ctx context.Context, last func()) error {
	defer r.disturbed.touch()
	leader, err := r.leader(ctx)
	if err != nil {
		return err
	}
	leader.Kill()
	lease := &coordinationv1.Lease{}
	unread := r.Client.Get(ctx, client.ObjectKey{Namespace: r.lockkeeper.LeaseNamespace, Name: "lockkeeper-manager"}, lease)
	if last(); unread == nil {
		// If this fails, the Lease has been taken over or will expire.
		_ = r.Client.Delete(ctx, lease, client.Preconditions{ResourceVersion: &lease.ResourceVersion})
	}
	return nil
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
