package bench

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/servers"
)

const idleSyncPeriod = 10 * time.Second

var (
	writeVerb = regexp.MustCompile(`verb="(POST|PUT|PATCH|APPLY|DELETE|DELETECOLLECTION)"`)
	// Leases are the API servers' own, and the reviews, which store nothing, come from reading the manager's metrics.
	notAWrite = regexp.MustCompile(`resource="(leases|tokenreviews|subjectaccessreviews)"`)
)

// idle counts the writes and downloads across a restart and a full resync of a settled fleet.
func (r *run) idle(ctx context.Context) (err error) {
	f, err := r.settle(ctx, "idle", r.Sizes.Fleet/10, fleetCharts()...)
	if err != nil {
		return err
	}
	defer f.close(&err)
	if err := f.awaitQuiet(ctx); err != nil {
		return err
	}
	before, err := f.writes(ctx)
	if err != nil {
		return err
	}
	asked := f.Charts.Requests()

	r.logf("  restarting the manager")
	if err := f.manager.Stop(); err != nil {
		return err
	}
	if err := f.manager.Start(ctx, "--sync-period="+idleSyncPeriod.String()); err != nil {
		return err
	}
	fleet := float64(len(f.clusters))
	connected, err := f.awaitMetrics(ctx, "every connection", func(page metrics) bool {
		return page.connected() == fleet
	})
	if err != nil {
		return err
	}
	// Up to one pass for each Cluster may still be owed to the restart, and one to its connection.
	if _, err := f.awaitMetrics(ctx, "a resync", func(page metrics) bool { return page.passes() >= connected.passes()+3*fleet }); err != nil {
		return err
	}
	if err := f.manager.Stop(); err != nil {
		return err
	}
	after, err := f.writes(ctx)
	if err == nil {
		r.record("idle_writes", after-before)
		r.record("idle_repository_requests", float64(f.Charts.Requests()-asked))
	}
	return err
}

// awaitQuiet waits until the summaries and events that follow the last install have been written.
func (f *settledFleet) awaitQuiet(ctx context.Context) error {
	err := until(ctx, "the addons' summaries", func(ctx context.Context) error {
		var addons v1alpha1.HelmAddonList
		if err := f.Client.List(ctx, &addons); err != nil {
			return err
		}
		for _, addon := range addons.Items {
			if !meta.IsStatusConditionTrue(addon.Status.Conditions, v1alpha1.ReadyCondition) {
				return fmt.Errorf("HelmAddon %s/%s is not ready", addon.Namespace, addon.Name)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	last := -1.0
	return until(ctx, "the writes to end", func(ctx context.Context) error {
		if err := sleep(ctx, 2*time.Second); err != nil {
			return err
		}
		now, err := f.writes(ctx)
		if err == nil && now != last {
			last, err = now, fmt.Errorf("there were %v more", now-last)
		}
		return err
	})
}

func (f *settledFleet) awaitMetrics(ctx context.Context, what string, test func(metrics) bool) (page metrics, _ error) {
	err := until(ctx, what, func(ctx context.Context) (err error) {
		if page, err = f.manager.metrics(ctx); err == nil && !test(page) {
			err = fmt.Errorf("the manager's metrics do not show %s", what)
		}
		return err
	})
	return page, err
}

// writes counts what the servers have seen, even if it changed nothing or was refused.
func (f *settledFleet) writes(ctx context.Context) (float64, error) {
	total := float64(f.Charts.Requests())
	for _, server := range []*servers.APIServer{f.Management, f.workload} {
		config := server.LocalConfig()
		c, err := rest.HTTPClientFor(config)
		if err != nil {
			return 0, err
		}
		page, err := fetch(ctx, c, http.MethodGet, config.Host+"/metrics", nil)
		if err != nil {
			return 0, err
		}
		seen := metrics(page).sum("apiserver_request_total", func(labels string) bool {
			return writeVerb.MatchString(labels) && !notAWrite.MatchString(labels)
		})
		if seen == 0 {
			return 0, fmt.Errorf("the metrics of %s show no write at all", config.Host)
		}
		total += seen
	}
	return total, nil
}
