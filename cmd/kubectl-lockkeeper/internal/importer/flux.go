package importer

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/manifest"
)

// FluxRelease is the API of a HelmRelease.
func FluxRelease() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "helm.toolkit.fluxcd.io", Version: "v2", Kind: "HelmRelease"}
}

const fluxHandover = "Set spec.suspend on each HelmRelease before you apply its HelmAddon, and keep it set when you delete it: Flux uninstalls any other."

type fluxReference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

// fluxRelease has the fields that are carried over, or that mean nothing to a HelmAddon. Any other is noted.
type fluxRelease struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            struct {
		Chart struct {
			Spec struct {
				Chart             string        `json:"chart"`
				Version           string        `json:"version"`
				SourceRef         fluxReference `json:"sourceRef"`
				Verify            *fluxVerify   `json:"verify"`
				Interval          string        `json:"interval"`
				ReconcileStrategy string        `json:"reconcileStrategy"`
			} `json:"spec"`
		} `json:"chart"`
		ChartRef   *fluxReference `json:"chartRef"`
		KubeConfig *struct {
			SecretRef struct {
				Name string `json:"name"`
				Key  string `json:"key"`
			} `json:"secretRef"`
		} `json:"kubeConfig"`
		ReleaseName      string                `json:"releaseName"`
		TargetNamespace  string                `json:"targetNamespace"`
		StorageNamespace string                `json:"storageNamespace"`
		DependsOn        []fluxReference       `json:"dependsOn"`
		Values           *runtime.RawExtension `json:"values"`
		ValuesFrom       []struct {
			Kind       v1alpha1.ValuesKind `json:"kind"`
			Name       string              `json:"name"`
			ValuesKey  string              `json:"valuesKey"`
			TargetPath string              `json:"targetPath"`
			Optional   bool                `json:"optional"`
		} `json:"valuesFrom"`
		PostRenderers []struct {
			Kustomize struct {
				Patches []v1alpha1.ManifestPatch `json:"patches"`
			} `json:"kustomize"`
		} `json:"postRenderers"`
		Install fluxAction `json:"install"`
		Upgrade fluxAction `json:"upgrade"`
		Test    struct {
			Enable bool `json:"enable"`
		} `json:"test"`
		DriftDetection struct {
			Mode string `json:"mode"`
		} `json:"driftDetection"`
		Timeout  v1alpha1.Duration `json:"timeout"`
		Suspend  bool              `json:"suspend"`
		Interval string            `json:"interval"`
	} `json:"spec"`
	Status json.RawMessage `json:"status"`
}

func (im *importer) fluxRelease(ctx context.Context, document manifest.Document, all []manifest.Document) {
	d := &draft{source: "HelmRelease " + strings.TrimPrefix(document.Namespace+"/"+document.Name, "/")}
	addon := im.newAddon(document.Namespace, document.Name)
	var release fluxRelease
	switch err := d.decode(document, &release); {
	case document.APIVersion != FluxRelease().GroupVersion().String():
		d.note(Skipped, "apiVersion", "only %s is known", FluxRelease().GroupVersion())
	case err != nil:
		d.note(Skipped, "", "%s: %v", document.Place(), err)
	case release.Metadata.DeletionTimestamp != nil:
		d.note(Skipped, "metadata.deletionTimestamp", "it is being deleted, and a HelmAddon would install its release again")
	case release.local() && document.Namespace == "" && (release.Spec.TargetNamespace == "" || release.Spec.StorageNamespace == ""):
		d.note(Skipped, "metadata.namespace", "the release's own namespace depends on it, and --namespace is that of the Clusters: set it in the file")
	case addon.Namespace == "":
		d.note(Skipped, "metadata.namespace", "the release's own namespace depends on it: give it with --namespace")
	default:
		// What it leaves out may change the manifest.
		addon.Spec.Suspend = len(d.notes) > 0
		im.fluxChart(d, &release, &addon, all)
		release.applyPlace(d, &addon, im.Selector)
		release.applyContent(d, &addon.Spec)
		im.fluxDependencies(d, &release, &addon, all)
		release.applyOptions(d, &addon.Spec)
		if release.local() {
			im.moveToClusters(d, &addon)
		}
	}
	addon.Name = fitName(d, addon.Name)
	im.finish(ctx, d, addon)
}

func (r *fluxRelease) applyContent(d *draft, spec *v1alpha1.HelmAddonSpec) {
	from := r.Spec
	hold := func(field, cause string) {
		spec.Suspend = true
		d.note(ActionNeeded, field, "%s. It is suspended: see to that, then remove spec.suspend", cause)
	}
	if spec.Values = from.Values; from.Values != nil {
		var values any
		if json.Unmarshal(from.Values.Raw, &values) == nil && hasNull(values) {
			d.note(Changed, "spec.values", "they have a null, which only kubectl apply --server-side keeps")
		}
		if bytes.Contains(from.Values.Raw, []byte("${")) {
			hold("spec.values", "they have a ${variable}, which nothing will replace")
		}
	}
	for _, ref := range from.ValuesFrom {
		spec.ValuesFrom = append(spec.ValuesFrom, v1alpha1.ValuesReference{Kind: ref.Kind, Name: ref.Name, Key: ref.ValuesKey, TargetPath: ref.TargetPath, Optional: ref.Optional})
	}
	if from.Values != nil && slices.ContainsFunc(spec.ValuesFrom, func(ref v1alpha1.ValuesReference) bool { return ref.TargetPath == "" }) {
		hold("spec.valuesFrom", "where both set a value, Flux takes that of values, and Lockkeeper that of valuesFrom")
	}
	if slices.ContainsFunc(spec.ValuesFrom, func(ref v1alpha1.ValuesReference) bool { return ref.TargetPath != "" }) {
		d.note(Changed, "spec.valuesFrom", "a targetPath always sets a string, where Flux reads numbers, booleans and lists")
	}
	for _, renderer := range from.PostRenderers {
		spec.Patches = append(spec.Patches, renderer.Kustomize.Patches...)
	}
}
