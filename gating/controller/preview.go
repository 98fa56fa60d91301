package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/addons"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/finding"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/orders"
	"github.com/lockkeeper-capi/lockkeeper/internal/crdschema"
	"github.com/lockkeeper-capi/lockkeeper/internal/inventory"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// +kubebuilder:rbac:groups=lockkeeper.cluster.x-k8s.io,resources=upgradepreviews,verbs=get;list;watch;delete

// errUnusablePreview is a fault of the preview itself, which another try would meet again.
var errUnusablePreview = errors.New("spec.preview")

// previewed is what an UpgradePreview has for one Cluster.
type previewed struct {
	cluster    *clusterv1.Cluster
	addons     []*v1alpha1.HelmAddon
	policies   []v1alpha1.UpgradePolicy
	configMaps map[string]*corev1.ConfigMap
}

func (r preflightReconciler) readPreview(ctx context.Context, live *clusterv1.Cluster, name string) (*previewed, error) {
	var preview v1alpha1.UpgradePreview
	if err := r.live.Get(ctx, client.ObjectKey{Namespace: live.Namespace, Name: name}, &preview); client.IgnoreNotFound(err) != nil {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: UpgradePreview %s does not exist", errUnusablePreview, name)
	}
	p := &previewed{cluster: live.DeepCopy(), configMaps: map[string]*corev1.ConfigMap{}}
	decoder := serializer.NewCodecFactory(r.client.Scheme()).UniversalDeserializer()
	for i, raw := range preview.Spec.Objects {
		if err := validPreviewed(ctx, raw.Raw); err != nil {
			return nil, fmt.Errorf("%w: spec.objects[%d]: %w", errUnusablePreview, i, err)
		}
		decoded, _, err := decoder.Decode(raw.Raw, nil, nil)
		if object, ok := decoded.(client.Object); err != nil || !ok || !p.add(object, preview) {
			return nil, fmt.Errorf("%w: spec.objects[%d] is not a HelmAddon, ObservedAddon, UpgradePolicy, ConfigMap or Cluster in the version that Lockkeeper reads", errUnusablePreview, i)
		}
	}
	// Whoever may preview need not be allowed to read another namespace's templates.
	if p.cluster.Spec.Topology.IsDefined() && p.cluster.GetClassKey().Namespace != cmp.Or(live.GetClassKey().Namespace, live.Namespace) {
		return nil, fmt.Errorf("%w: a move to a ClusterClass of another namespace cannot be previewed", errUnusablePreview)
	}
	return p, nil
}

// validPreviewed holds an object to its CRD, which the API server does not do for one that is embedded.
// The schema's limits are all that bounds the work of a policy's checks and actions.
func validPreviewed(ctx context.Context, data []byte) error {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(data); err != nil {
		return err
	}
	if schema := crdschema.Of(object.GetKind()); schema != nil {
		if mistakes, _ := schema.Validate(ctx, object.Object); len(mistakes) > 0 {
			return errors.New(text.Line(mistakes[0].Field+": "+mistakes[0].Message, maxNote))
		}
	}
	return nil
}

func (p *previewed) add(object client.Object, preview v1alpha1.UpgradePreview) bool {
	// An object must not reach past the preview's namespace, nor pass for the live one in any cache.
	object.SetNamespace(preview.Namespace)
	object.SetUID(preview.UID + "/" + object.GetUID())
	switch object := object.(type) {
	case *v1alpha1.HelmAddon:
		p.addons = append(p.addons, object)
	case *v1alpha1.ObservedAddon:
		p.addons = append(p.addons, object.AsAddon())
	case *v1alpha1.UpgradePolicy:
		p.policies = append(p.policies, *object)
	case *corev1.ConfigMap:
		p.configMaps[object.Name] = object
	case *clusterv1.Cluster:
		if object.Name == p.cluster.Name {
			p.cluster.Labels, p.cluster.Annotations, p.cluster.Spec.Topology = object.Labels, object.Annotations, object.Spec.Topology
		}
	default:
		return false
	}
	return true
}

// applyPreview returns the objects as they would be with a preview applied, and tells the dry run of it.
func (r preflightReconciler) applyPreview(ctx context.Context, live *stored.Objects, name string, d *dryRun) (*stored.Objects, error) {
	p, err := r.readPreview(ctx, live.Cluster, name)
	if err != nil {
		return nil, err
	}
	var all selecting
	here := client.InNamespace(live.Cluster.Namespace)
	if err := errors.Join(r.client.List(ctx, &all.policies, here), r.client.List(ctx, &all.fleets), r.client.List(ctx, &all.halts, here), r.client.List(ctx, &all.fleetHalts)); err != nil {
		return nil, err
	}
	if all.addons, err = inventory.Addons(ctx, r.client, live.Cluster.Namespace); err != nil {
		return nil, err
	}
	objects := p.over(live, all)
	d.preview = &addons.Preview{ConfigMaps: p.configMaps, Applied: live.Addons}
	// An edit that comes together with a version waits for its stage.
	d.editsFirst = objects.Target() == live.Target()
	for _, addon := range live.Addons {
		if objects.Addon(addon.Name) == nil {
			d.notes = append(d.notes, deselected(addon))
		}
	}
	for _, addon := range p.addons {
		if winner := objects.Addon(addon.Name); winner != nil && winner != addon && objects.Selects(addon) {
			d.notes = append(d.notes, finding.As(v1alpha1.ResultWarning, finding.Failed(v1alpha1.ReasonShadowed, orders.Ref(addon),
				orders.Ref(winner)+" takes its place, so it would have no effect", "Give it another name, or edit that one")))
		}
	}
	return objects, nil
}

// selecting is all that could select a Cluster, if it had other labels.
type selecting struct {
	addons     []*v1alpha1.HelmAddon
	policies   v1alpha1.UpgradePolicyList
	fleets     v1alpha1.FleetPolicyList
	halts      v1alpha1.HaltList
	fleetHalts v1alpha1.FleetHaltList
}

func (p *previewed) over(live *stored.Objects, all selecting) *stored.Objects {
	o := *live
	o.Cluster = p.cluster
	o.SetAddons(append(slices.DeleteFunc(all.addons, func(applied *v1alpha1.HelmAddon) bool {
		return slices.ContainsFunc(p.addons, func(edited *v1alpha1.HelmAddon) bool {
			return edited.Name == applied.Name && edited.AddonKind() == applied.AddonKind()
		})
	}), p.addons...))
	o.Policy = stored.SelectPolicy(o.Cluster, append(slices.DeleteFunc(all.policies.Items, func(applied v1alpha1.UpgradePolicy) bool {
		return slices.ContainsFunc(p.policies, func(edited v1alpha1.UpgradePolicy) bool { return edited.Name == applied.Name })
	}), p.policies...))
	o.SetFleets(all.fleets.Items)
	o.SetHalts(all.halts.Items, all.fleetHalts.Items)
	return &o
}

func deselected(addon *v1alpha1.HelmAddon) check.Finding {
	fate := "is left as it is, and no longer upgraded"
	if addon.Spec.DeletionPolicy == v1alpha1.DeletionUninstall {
		fate = "is uninstalled"
	}
	return finding.As(v1alpha1.ResultWarning, finding.Failed(v1alpha1.ReasonDeselected, orders.Ref(addon),
		"it would no longer select the Cluster, so its release "+fate, "If that is not meant, correct the selector or the Cluster's labels"))
}
