package inventory

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

// +kubebuilder:rbac:groups=lockkeeper.cluster.x-k8s.io,resources=observedaddons;fleetaddons,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch

// Addons returns a namespace's addons of every kind, and every FleetAddon as it is for that namespace.
// They share their data with the cache.
func Addons(ctx context.Context, cache client.Reader, namespace string) ([]*v1alpha1.HelmAddon, error) {
	own, errOwn := ownAddons(ctx, cache, client.InNamespace(namespace))
	fleet, errFleet := fleetAddons(ctx, cache, namespace)
	if err := errors.Join(errOwn, errFleet); err != nil {
		return nil, fmt.Errorf("listing addons: %w", err)
	}
	return append(own, fleet...), nil
}

func ownAddons(ctx context.Context, cache client.Reader, options ...client.ListOption) (all []*v1alpha1.HelmAddon, _ error) {
	var managed v1alpha1.HelmAddonList
	var observed v1alpha1.ObservedAddonList
	options = append(options, client.UnsafeDisableDeepCopy)
	err := errors.Join(cache.List(ctx, &managed, options...), cache.List(ctx, &observed, options...))
	for i := range managed.Items {
		all = append(all, &managed.Items[i])
	}
	for i := range observed.Items {
		all = append(all, observed.Items[i].AsAddon())
	}
	return all, err
}

func fleetAddons(ctx context.Context, cache client.Reader, namespace string) (all []*v1alpha1.HelmAddon, _ error) {
	var fleet v1alpha1.FleetAddonList
	if err := cache.List(ctx, &fleet, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	for i := range fleet.Items {
		addon, err := FleetAddonIn(ctx, cache, &fleet.Items[i], namespace)
		if err != nil {
			return nil, err
		}
		all = append(all, addon)
	}
	return all, nil
}

// FleetAddonIn returns a FleetAddon as it is for a namespace.
func FleetAddonIn(ctx context.Context, cache client.Reader, fleet *v1alpha1.FleetAddon, namespace string) (*v1alpha1.HelmAddon, error) {
	labels, err := NamespaceLabels(ctx, cache, namespace)
	if err != nil {
		return nil, err
	}
	return stored.FleetAddonIn(fleet, namespace, labels), nil
}

func (r *Reader) addons(ctx context.Context, state *stored.Objects) error {
	found, err := candidates(ctx, r.cache, state)
	if err != nil {
		return err
	}
	state.SetAddons(found)
	state.ValueRevisions = map[string][]string{}
	for _, addon := range state.Addons {
		if state.ValueRevisions[addon.Name], err = r.revisions(ctx, stored.ValueReferences(addon, client.ObjectKeyFromObject(state.Cluster))); err != nil {
			return err
		}
		revisions, err := r.revisions(ctx, stored.ChartReferences(addon))
		if err != nil {
			return err
		}
		state.ChartRevisions = append(state.ChartRevisions, revisions...)
	}
	return nil
}

// revisions has "" for an object that does not exist.
func (r *Reader) revisions(ctx context.Context, references []stored.Reference) (versions []string, _ error) {
	for _, ref := range references {
		from, source := r.cache, Metadata(ref.Kind)
		// A FleetAddon's may lie outside the only namespace that is cached.
		if _, cached := r.namespaces[ref.Namespace]; len(r.namespaces) > 0 && !cached {
			from = r.live
		}
		if err := from.Get(ctx, ref.NamespacedName, source); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading %s %s: %w", ref.Kind, ref.NamespacedName, err)
		}
		versions = append(versions, source.ResourceVersion)
	}
	return versions, nil
}
