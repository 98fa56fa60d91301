package bench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	hooks "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/cluster-api/exp/runtime/server"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/process"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/servers"
)

// startRival registers a handler that holds a Cluster while retries has a duration under its name. With no
// round trip Cluster API calls it directly.
func (r *rig) startRival(ctx context.Context, shard string, roundTrip time.Duration, retries *sync.Map) error {
	var port process.Port
	dir := filepath.Join(r.Dir, shard)
	_, err := r.CA.WriteServing(dir, rival)
	if err := errors.Join(err, r.Ports.Reserve(&port)); err != nil {
		return err
	}
	s, err := newExtension(dir, int(port), server.ExtensionHandler{
		Name: rival, Hook: hooks.BeforeClusterUpgrade,
		HandlerFunc: func(_ context.Context, request *hooks.BeforeClusterUpgradeRequest, response *hooks.BeforeClusterUpgradeResponse) {
			response.Status = hooks.ResponseStatusSuccess
			if retry, held := retries.Load(request.Cluster.Name); held {
				response.RetryAfterSeconds = int32(retry.(time.Duration) / time.Second)
			}
		},
	})
	if err != nil {
		return err
	}
	// If it fails, discovery says so.
	go func() { _ = s.Start(ctx) }()
	if roundTrip > 0 {
		network := &servers.Proxy{RoundTrip: roundTrip}
		network.Switch(port)
		r.OnStop(network.Cut)
		if err := errors.Join(r.Ports.Reserve(&network.Port), network.Restore()); err != nil {
			return err
		}
		port = network.Port
	}
	config := &runtimev1.ExtensionConfig{ObjectMeta: metav1.ObjectMeta{Name: shard}, Spec: runtimev1.ExtensionConfigSpec{
		ClientConfig:      runtimev1.ClientConfig{URL: "https://" + port.Address(), CABundle: r.CA.CertPEM},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{sandbox.ShardLabel: shard}},
	}}
	if err := r.Client.Create(ctx, config); err != nil {
		return err
	}
	return sandbox.Wait(ctx, "Cluster API to discover the rival", func(ctx context.Context) error {
		err := r.Client.Get(ctx, client.ObjectKeyFromObject(config), config)
		if err == nil && !meta.IsStatusConditionTrue(config.Status.Conditions, runtimev1.ExtensionConfigDiscoveredCondition) {
			err = fmt.Errorf("its conditions are %v", config.Status.Conditions)
		}
		return err
	})
}
