package discover

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/addons"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/helmrelease"
	"github.com/lockkeeper-capi/lockkeeper/internal/paged"
)

// Facts are what has been read of a Cluster.
type Facts struct {
	Releases  []helmrelease.Kinds
	Workloads []Workload
	// Owners has those of the workload cluster first.
	Owners []Owner
	// Taken are the names of the addons that exist.
	Taken []string
}

// Workload is a Deployment, a DaemonSet or a StatefulSet, with the image of its first container.
type Workload struct {
	metav1.ObjectMeta
	Kind, Image string
}

// Owner is an object of Flux or Argo CD.
type Owner struct {
	Kind string
	v1alpha1.OwnerReference
}

// Read leaves out the owners and addons of a kind that is not served, or that may not be listed. warn is told of the latter.
func Read(ctx context.Context, cluster client.Object, management, workload client.Client, warn func(string)) (f Facts, err error) {
	// Releases are decoded in workers here too, since anyone in that cluster can write one.
	engine, err := addons.NewEngine(addons.Options{})
	if err != nil {
		return f, err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	go func() { _ = engine.Start(running) }()
	if f.Releases, err = engine.Releases(ctx, cluster, workload, nil); err != nil {
		return f, fmt.Errorf("reading the workload cluster's Helm releases: %w", err)
	}
	return f, errors.Join(f.readWorkloads(ctx, workload), f.readOwners(ctx, workload, v1alpha1.InWorkload, warn), f.readOwners(ctx, management, v1alpha1.InManagement, warn),
		f.readNames(ctx, management, cluster.GetNamespace(), warn))
}

func (f *Facts) readWorkloads(ctx context.Context, c client.Reader) error {
	add := func(kind string, metadata metav1.ObjectMeta, template corev1.PodTemplateSpec) {
		if containers := template.Spec.Containers; len(containers) > 0 {
			f.Workloads = append(f.Workloads, Workload{metadata, kind, containers[0].Image})
		}
	}
	return errors.Join(
		paged.Each(ctx, c, &appsv1.DaemonSetList{}, func(page *appsv1.DaemonSetList) error {
			for _, w := range page.Items {
				add("DaemonSet", w.ObjectMeta, w.Spec.Template)
			}
			return nil
		}),
		paged.Each(ctx, c, &appsv1.DeploymentList{}, func(page *appsv1.DeploymentList) error {
			for _, w := range page.Items {
				add("Deployment", w.ObjectMeta, w.Spec.Template)
			}
			return nil
		}),
		paged.Each(ctx, c, &appsv1.StatefulSetList{}, func(page *appsv1.StatefulSetList) error {
			for _, w := range page.Items {
				add("StatefulSet", w.ObjectMeta, w.Spec.Template)
			}
			return nil
		}))
}

func (f *Facts) readOwners(ctx context.Context, c client.Reader, in v1alpha1.Location, warn func(string)) error {
	for _, kind := range []schema.GroupVersionKind{
		{Group: "helm.toolkit.fluxcd.io", Version: "v2", Kind: "HelmRelease"},
		{Group: "kustomize.toolkit.fluxcd.io", Version: "v1", Kind: "Kustomization"},
		{Group: "argoproj.io", Version: "v1alpha1", Kind: "Application"},
	} {
		empty := &metav1.PartialObjectMetadataList{}
		empty.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		err := paged.Each(ctx, c, empty, func(page *metav1.PartialObjectMetadataList) error {
			for _, o := range page.Items {
				f.Owners = append(f.Owners, Owner{kind.Kind, v1alpha1.OwnerReference{Cluster: in, Namespace: v1alpha1.NamePattern(o.Namespace), Name: v1alpha1.NamePattern(o.Name)}})
			}
			return nil
		})
		if apierrors.IsForbidden(err) {
			warn("some owners may not be named: " + err.Error())
		} else if err != nil && !meta.IsNoMatchError(err) {
			return err
		}
	}
	return nil
}
