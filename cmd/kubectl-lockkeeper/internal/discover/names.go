package discover

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/paged"
)

// readNames takes the names of a namespace's addons, whichever Clusters they select. It takes those of all FleetAddons too,
// since one wins over an addon of its name as soon as it selects the Cluster.
func (f *Facts) readNames(ctx context.Context, c client.Reader, namespace string, warn func(string)) error {
	for _, in := range []struct{ kind, namespace string }{
		{v1alpha1.ObservedAddonKind, namespace}, {v1alpha1.HelmAddonKind, namespace}, {v1alpha1.FleetAddonKind, metav1.NamespaceAll},
	} {
		empty := &metav1.PartialObjectMetadataList{}
		empty.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(in.kind + "List"))
		err := paged.Each(ctx, c, empty, func(page *metav1.PartialObjectMetadataList) error {
			for _, addon := range page.Items {
				f.Taken = append(f.Taken, addon.Name)
			}
			return nil
		}, client.InNamespace(in.namespace))
		if apierrors.IsForbidden(err) {
			warn(fmt.Sprintf("a name may be that of an existing %s: %v", in.kind, err))
		} else if err != nil && !meta.IsNoMatchError(err) {
			return err
		}
	}
	return nil
}
