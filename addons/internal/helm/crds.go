package helm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

const crdTimeout = time.Minute

// applyCRDs handles the chart's crds folder, whose objects Helm itself creates once and never updates.
func (s *session) applyCRDs(ctx context.Context, resolved *chart.Chart, policy v1alpha1.CRDPolicy) error {
	if policy == v1alpha1.CRDsSkip {
		return nil
	}
	folder, err := readFolder(s.Memo, resolved)
	if err != nil {
		return err
	}
	awaited := make([]release.Definition, len(folder.crds))
	for i, crd := range folder.crds {
		if awaited[i], err = s.applyCRD(ctx, crd, policy == v1alpha1.CRDsCreateReplace); err != nil {
			return fmt.Errorf("applying CustomResourceDefinition %s: %w", crd.name, err)
		}
	}
	for _, crd := range awaited {
		err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, crdTimeout, true, func(context.Context) (bool, error) {
			served := s.serves(crd)
			if !served {
				s.mapper.Reset()
			}
			return served, nil
		})
		if err != nil {
			return fmt.Errorf("waiting for CustomResourceDefinition %s to be served: %w", crd.Name, err)
		}
	}
	for _, object := range folder.others {
		if err := s.createIfMissing(ctx, s.release.Client, object); err != nil {
			return fmt.Errorf("creating %s %s of the crds folder: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// applyCRD returns what the cluster has afterwards, which is not the chart's CRD if an existing one stays.
func (s *session) applyCRD(ctx context.Context, crd folderCRD, replace bool) (release.Definition, error) {
	if replace {
		return crd.definition, crd.replace(ctx, s.release.Client)
	}
	key := client.ObjectKey{Name: crd.name}
	err := s.release.Client.Get(ctx, key, crd.metadata())
	if apierrors.IsNotFound(err) {
		err = s.creation(crd).Do(ctx).Error()
		if !apierrors.IsAlreadyExists(err) {
			return crd.definition, err
		}
	} else if err != nil || s.serves(crd.definition) {
		return crd.definition, err
	}
	// Helm adds this type to client-go's scheme.
	var live apiextensionsv1.CustomResourceDefinition
	err = s.release.Client.Get(ctx, key, &live)
	return describeCRD(&live), err
}

func (s *session) creation(crd folderCRD) *rest.Request {
	return s.discovery.RESTClient().Post().AbsPath("/apis", crd.apiVersion, "customresourcedefinitions").
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(crd.data)
}

func (c folderCRD) metadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{
		TypeMeta: metav1.TypeMeta{APIVersion: c.apiVersion, Kind: "CustomResourceDefinition"}, ObjectMeta: metav1.ObjectMeta{Name: c.name},
	}
}

// replace uses server-side apply, which keeps what others own, such as an injected CA bundle.
func (c folderCRD) replace(ctx context.Context, writer client.Writer) error {
	return writer.Patch(ctx, c.metadata(), client.RawPatch(types.ApplyPatchType, c.data), client.FieldOwner("lockkeeper"), client.ForceOwnership)
}

func (s *session) createIfMissing(ctx context.Context, c client.Client, object *unstructured.Unstructured) error {
	object = object.DeepCopy()
	object.SetNamespace(cmp.Or(object.GetNamespace(), s.Namespace))
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(object.GroupVersionKind())
	err := c.Get(ctx, client.ObjectKeyFromObject(object), live)
	if apierrors.IsNotFound(err) {
		err = client.IgnoreAlreadyExists(c.Create(ctx, object))
	}
	return err
}

// serves goes by discovery, where a CRD appears only once it is established.
func (s *session) serves(crd release.Definition) bool {
	return crd.Name != "" && !slices.ContainsFunc(crd.Served, func(version string) bool {
		mapping, err := s.mapper.RESTMapping(crd.Kind, version)
		// Another CRD may have the kind, and then this one is never established.
		return err != nil || mapping.Resource.GroupResource().String() != crd.Name
	})
}

// definitions describes the CRDs among the objects.
func definitions(objects []*unstructured.Unstructured) (all []release.Definition) {
	for _, object := range objects {
		if d, isCRD := definitionOf(object); isCRD {
			all = append(all, d)
		}
	}
	return all
}

func definitionOf(object *unstructured.Unstructured) (_ release.Definition, isCRD bool) {
	var crd apiextensionsv1.CustomResourceDefinition
	if !release.IsCRD(object.GroupVersionKind()) || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd) != nil {
		return release.Definition{}, false
	}
	return describeCRD(&crd), true
}

func describeCRD(crd *apiextensionsv1.CustomResourceDefinition) release.Definition {
	d := release.Definition{Name: crd.Name, Kind: schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}}
	for _, version := range crd.Spec.Versions {
		if d.Versions = append(d.Versions, version.Name); version.Served {
			d.Served = append(d.Served, version.Name)
		}
		if version.Storage {
			d.Storage = version.Name
		}
	}
	return d
}
