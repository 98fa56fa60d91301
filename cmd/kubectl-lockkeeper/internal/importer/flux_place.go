package importer

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/manifest"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeconfig"
)

// local reports whether it is for a workload cluster's own Flux. Its namespace and all that it refers to are then in that cluster.
func (r *fluxRelease) local() bool { return r.Spec.KubeConfig == nil }

func (r *fluxRelease) applyPlace(d *draft, addon *v1alpha1.HelmAddon, selector *metav1.LabelSelector) {
	from, spec := r.Spec, &addon.Spec
	secret := ""
	if !r.local() {
		secret = from.KubeConfig.SecretRef.Name
	}
	switch cluster, named := strings.CutSuffix(secret, kubeconfig.Suffix); {
	case named:
		spec.ClusterSelector.MatchLabels = map[string]v1alpha1.LabelValue{clusterv1.ClusterNameLabel: v1alpha1.LabelValue(cluster)}
		d.note(Changed, "spec.kubeConfig", "the Cluster is selected by its label %s, which one without a ClusterClass may lack", clusterv1.ClusterNameLabel)
	case selector != nil:
		spec.ClusterSelector = selectorOf(*selector)
	default:
		d.note(Skipped, "spec.kubeConfig", "it names no Cluster's kubeconfig: say which Clusters have it with --cluster-selector")
	}
	spec.Namespace, spec.ReleaseName = cmp.Or(from.TargetNamespace, addon.Namespace), cmp.Or(from.ReleaseName, strings.TrimPrefix(from.TargetNamespace+"-"+addon.Name, "-"))
	spec.Adoption, spec.ProtectValues = v1alpha1.AdoptRelease, true
	if stored := cmp.Or(from.StorageNamespace, addon.Namespace); stored != spec.Namespace {
		spec.Adoption, spec.Suspend = v1alpha1.AdoptObjects, true
		d.note(ActionNeeded, "spec.storageNamespace", "its history is stored in namespace %s, so a HelmAddon installs it anew over its objects, and cannot protect its values. "+
			"It is suspended: compare the values, then remove spec.suspend", stored)
	}
}

// moveToClusters puts the addon of a local HelmRelease where it can select Clusters.
// It comes last, since Flux's defaults go by the HelmRelease's own namespace.
func (im *importer) moveToClusters(d *draft, addon *v1alpha1.HelmAddon) {
	if im.Namespace == "" {
		d.note(ActionNeeded, "metadata.namespace", "a HelmAddon selects only Clusters of its own namespace, here %s: give that of the Clusters with --namespace", addon.Namespace)
	}
	addon.Namespace = cmp.Or(im.Namespace, addon.Namespace)
	var sources []string
	for _, ref := range addon.Spec.ValuesFrom {
		if source := string(ref.Kind) + " " + ref.Name; !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	if len(sources) > 0 {
		// An optional source would be passed over, and another of the same name would be read.
		addon.Spec.Suspend = true
		d.note(ActionNeeded, "spec.valuesFrom", "copy %s from the workload cluster into the addon's namespace in the management cluster. "+
			"It is suspended: see to that, then remove spec.suspend", strings.Join(sources, " and "))
	}
}

// fluxDependencies keeps those whose addons come to be in the same namespace.
func (im *importer) fluxDependencies(d *draft, release *fluxRelease, addon *v1alpha1.HelmAddon, all []manifest.Document) {
	for _, dependency := range release.Spec.DependsOn {
		movesToo := release.local() && im.Namespace != "" && slices.ContainsFunc(all, func(document manifest.Document) bool {
			var other fluxRelease
			return document.Kind == FluxRelease().Kind && document.Namespace == dependency.Namespace && document.Name == dependency.Name &&
				json.Unmarshal(document.JSON, &other) == nil && other.local()
		})
		if movesToo || cmp.Or(dependency.Namespace, addon.Namespace) == addon.Namespace {
			addon.Spec.DependsOn = append(addon.Spec.DependsOn, dependency.Name)
		} else {
			d.note(Changed, "spec.dependsOn", "%s/%s is in another namespace, and was left out", dependency.Namespace, dependency.Name)
		}
	}
}
