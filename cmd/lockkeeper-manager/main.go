// Command lockkeeper-manager serves Cluster API's lifecycle hooks, and runs the controllers behind them.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"
	logsv1 "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/lockkeeper-capi/lockkeeper/internal/neterror"
	"github.com/lockkeeper-capi/lockkeeper/internal/version"
)

func main() {
	err := run(ctrl.SetupSignalHandler(), os.Args[1:])
	klog.Flush()
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "lockkeeper-manager:", neterror.Explain("the management cluster's API server", err))
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) > 0 && slices.Contains([]string{registerJob, unregisterJob}, args[0]) {
		return runJob(ctx, args[0], args[1:])
	}
	o, err := parseFlags(args)
	if err != nil {
		return err
	}
	if o.version {
		fmt.Println("lockkeeper-manager", version.String())
		return nil
	}
	if err := logsv1.ValidateAndApply(o.logs, nil); err != nil {
		return err
	}
	ctrl.SetLogger(klog.Background())
	ctrl.Log.Info("Starting Lockkeeper", "version", version.String())
	go paceCollector(ctx)

	mgr, servers, err := newManager(o)
	if err != nil {
		return err
	}
	if o.namespaceSelector != "" {
		if o.scope.Shard, err = shard(ctx, mgr, o.namespaceSelector); err != nil {
			return err
		}
	}
	if err := wire(ctx, mgr, servers, o); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
