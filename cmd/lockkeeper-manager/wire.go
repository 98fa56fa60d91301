package main

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/lockkeeper-capi/lockkeeper/addons"
	"github.com/lockkeeper-capi/lockkeeper/gating"
	"github.com/lockkeeper-capi/lockkeeper/gating/controller"
	"github.com/lockkeeper-capi/lockkeeper/gating/controlplane"
	"github.com/lockkeeper-capi/lockkeeper/gating/custom"
	"github.com/lockkeeper-capi/lockkeeper/gating/datastore"
	"github.com/lockkeeper-capi/lockkeeper/gating/deprecation"
	"github.com/lockkeeper-capi/lockkeeper/gating/disruption"
	"github.com/lockkeeper-capi/lockkeeper/gating/hazards"
	"github.com/lockkeeper-capi/lockkeeper/gating/machineguard"
	"github.com/lockkeeper-capi/lockkeeper/gating/vip"
	"github.com/lockkeeper-capi/lockkeeper/handlers"
	"github.com/lockkeeper-capi/lockkeeper/handlers/author"
	"github.com/lockkeeper-capi/lockkeeper/handlers/clusterversion"
	"github.com/lockkeeper-capi/lockkeeper/handlers/controlplaneversion"
	"github.com/lockkeeper-capi/lockkeeper/handlers/machinedeletion"
	"github.com/lockkeeper-capi/lockkeeper/handlers/tenantcontrolplane"
	"github.com/lockkeeper-capi/lockkeeper/internal/inventory"
	"github.com/lockkeeper-capi/lockkeeper/internal/metrics"
)

// newChecks has a line for each check.
func newChecks(mgr ctrl.Manager, engine *addons.Engine) (checks []gating.Check, _ error) {
	for _, newCheck := range []func(ctrl.Manager) (gating.Check, error){
		controlplane.New,
		datastore.New,
		vip.New,
		disruption.New,
		deprecation.New,
		custom.New,
	} {
		check, err := newCheck(mgr)
		if err != nil {
			return nil, err
		}
		checks = append(checks, check)
	}
	return append(checks, hazards.New(engine)), nil
}

func wire(ctx context.Context, mgr ctrl.Manager, s *servers, o *options) error {
	reader, err := inventory.NewReader(ctx, mgr, cacheOptions(o))
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("%w (are Cluster API's and Lockkeeper's CRDs installed?)", err)
	} else if err != nil {
		return err
	}
	if err := metrics.Setup(ctx, mgr, o.scope, o.extensionConfig); err != nil {
		return err
	}
	gatekeeper, err := handlers.NewGatekeeper(ctx, mgr, reader, o.scope)
	if err != nil {
		return err
	}
	if err := gatekeeper.Register(s.hooks); err != nil {
		return err
	}

	if err := machineguard.Setup(ctx, mgr, o.scope, o.extensionConfig); err != nil {
		return err
	}
	if s.admission != nil {
		machinedeletion.Register(s.admission, mgr.GetCache(), mgr.GetAPIReader(), o.scope)
	}

	gates := controller.GateOptions{
		Inventory: reader, Scope: o.scope, Concurrency: o.clusterConcurrency, ReadinessInterval: o.readinessInterval, ExtensionConfig: o.extensionConfig,
		AllowedActions: o.allowedActions, ActionHosts: o.actionHosts, JudgesEdits: s.admission != nil,
	}
	if gates.Addons, err = addons.NewEngine(addons.Options{
		Management: mgr.GetAPIReader(), Publisher: mgr.GetClient(), ObservableNamespaces: o.observable, Installation: o.extensionConfig,
		AllowedHosts: o.allowedHosts, Mirrors: o.mirrors, CacheBytes: o.chartCacheMiB << 20, Concurrency: o.helmConcurrency,
		JobMemoryBytes: o.helmMemoryMiB << 20, JobCPU: o.helmCPU, ContainerMemoryBytes: containerMemory(),
	}); err != nil {
		return fmt.Errorf("--allowed-chart-hosts or --chart-mirrors: %w", err)
	}
	if err := mgr.Add(gates.Addons); err != nil {
		return err
	}
	if gates.Checks, err = newChecks(mgr, gates.Addons); err != nil {
		return err
	}
	if gates.ReadinessChecks, err = newChecks(mgr, gates.Addons); err != nil {
		return err
	}
	if err := controller.SetupGates(ctx, mgr, gates); err != nil {
		return err
	}
	if err := controller.SetupPolicies(mgr, custom.Validate); err != nil {
		return err
	}
	if s.admission != nil {
		author.RegisterWithGroups(s.admission, mgr.GetScheme(), mgr.GetAPIReader())
		clusterversion.Register(s.admission, mgr, reader, o.scope)
		controlplaneversion.Register(s.admission, controller.NewVersionEdits(mgr, reader, o.scope).Judge)
		tenantcontrolplane.Register(s.admission, mgr)
	}
	return controller.SetupAddons(mgr, o.scope)
}
