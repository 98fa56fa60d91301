package addons

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/helm"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/owner"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/neterror"
	"github.com/lockkeeper-capi/lockkeeper/internal/observedversion"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// +kubebuilder:rbac:groups=helm.toolkit.fluxcd.io,resources=helmreleases,verbs=get
// +kubebuilder:rbac:groups=kustomize.toolkit.fluxcd.io,resources=kustomizations,verbs=get
// +kubebuilder:rbac:groups=source.toolkit.fluxcd.io,resources=gitrepositories;ocirepositories;buckets;externalartifacts,verbs=get
// +kubebuilder:rbac:groups=argoproj.io,resources=applications,verbs=get

// sighting is what has been read of an observed addon.
type sighting struct {
	owner.Report
	// object names what has to be edited to change the addon.
	object string
	// applied is the Change of its owner or its Helm release alone.
	applied string
	// history is that of its Helm release, if it has one.
	history release.History
}

// looker reads one observed addon of a Cluster that has a connection.
type looker struct {
	engine  *Engine
	cluster *Cluster
	addon   *v1alpha1.HelmAddon
}

// look gives what it has found so far even with a problem. earlier spares it the decoding of a release that has not changed.
func (l looker) look(ctx context.Context, earlier release.History) (sighting, *problem) {
	spec, s := l.addon.Origin.Observed, sighting{}
	var err error
	switch {
	case spec.HelmRelease != nil:
		s.Stored = l.key(spec.HelmRelease.Namespace, spec.HelmRelease.Name)
		s.object = "Helm release " + s.Stored.String()
	case spec.Flux != nil:
		err = l.readFlux(ctx, *spec.Flux, &s)
	case spec.ArgoCD != nil:
		err = l.readApplication(ctx, *spec.ArgoCD, &s)
	}
	if err == nil && s.Stored.Name != "" {
		err = l.readStorage(ctx, earlier, &s)
	}
	about := s.object
	s.applied = s.Change
	if err == nil && spec.Workload != nil {
		about, err = l.readWorkload(ctx, *spec.Workload, &s)
	}
	switch {
	case neterror.Late(err):
		return s, problemf(v1alpha1.ReasonObservationFailed, "the reading of %s timed out", about)
	case err != nil:
		fault := problemOf(err, v1alpha1.ReasonObservationFailed, nil)
		return s, problemf(fault.reason, "%s: %s", about, fault.message)
	case s.Version == "" && s.Behind == "":
		return s, problemf(v1alpha1.ReasonVersionUnreadable, "%s: it does not have exactly one chart to take a version from", about)
	case s.Version != "" && observedversion.Parse(s.Version) == nil:
		return s, problemf(v1alpha1.ReasonVersionUnreadable, "%s: %.100q is not a version such as 1.17.4", about, s.Version)
	case len(s.Objects) == 0 && s.history == nil:
		s.Behind = cmp.Or(s.Behind, "it lists no objects")
	}
	return s, nil
}

func (l looker) key(namespace, name v1alpha1.NamePattern) client.ObjectKey {
	c := l.cluster.Object
	return client.ObjectKey{Namespace: cmp.Or(namespace.For(c.Namespace, c.Name), c.Namespace), Name: name.For(c.Namespace, c.Name)}
}

func (l looker) reader(in v1alpha1.Location) client.Reader {
	if in == v1alpha1.InManagement {
		return l.engine.management
	}
	return l.cluster.Workload.Client
}

func (l looker) target(ref v1alpha1.OwnerReference) owner.Cluster {
	c := l.cluster.Object
	return owner.Cluster{Name: c.Name, Endpoint: c.Spec.ControlPlaneEndpoint.String(), Remote: ref.Cluster == v1alpha1.InManagement}
}

func getObject(ctx context.Context, from client.Reader, kind schema.GroupVersionKind, key client.ObjectKey) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	switch err := from.Get(ctx, key, object); {
	case meta.IsNoMatchError(err):
		return nil, problemf(v1alpha1.ReasonOwnerNotFound, "its cluster does not serve that kind")
	case apierrors.IsNotFound(err):
		return nil, problemf(v1alpha1.ReasonOwnerNotFound, "it does not exist")
	case err != nil:
		return nil, err
	default:
		return object, nil
	}
}

func (l looker) readOwner(ctx context.Context, kind schema.GroupVersionKind, ref v1alpha1.OwnerReference, s *sighting) (*unstructured.Unstructured, error) {
	key, own := l.key(ref.Namespace, ref.Name), l.cluster.Object.Namespace
	s.object = text.Ref(kind.Kind, key.Namespace, key.Name) + " in the " + strings.ToLower(string(ref.Cluster)) + " cluster"
	object, err := getObject(ctx, l.reader(ref.Cluster), kind, key)
	// Only an administrator can write a FleetAddon, or the manager's flags.
	open := ref.Cluster == v1alpha1.InWorkload || key.Namespace == own || l.addon.AddonKind() == v1alpha1.FleetAddonKind || slices.Contains(l.engine.observable, key.Namespace)
	if unread := err != nil && problemOf(err, "", nil).reason != v1alpha1.ReasonOwnerNotFound; open || unread {
		return object, err
	}
	if err == nil && slices.ContainsFunc(strings.Split(object.GetAnnotations()[v1alpha1.ObserversAnnotation], ","), func(allowed string) bool {
		return strings.TrimSpace(allowed) == own || strings.TrimSpace(allowed) == "*"
	}) {
		return object, nil
	}
	// Not even its existence is told.
	return nil, problemf(v1alpha1.ReasonOwnerNotAllowed, "it does not exist, or does not allow namespace %s to read it", own)
}

func (l looker) readFlux(ctx context.Context, ref v1alpha1.FluxReference, s *sighting) error {
	object, err := l.readOwner(ctx, owner.FluxKind(ref.Kind), ref.OwnerReference, s)
	if err != nil {
		return err
	}
	flux, err := owner.DecodeFlux(object, l.target(ref.OwnerReference))
	if err != nil {
		return err
	}
	if ref.Kind == "HelmRelease" {
		s.Report = flux.Release()
		return nil
	}
	var source *unstructured.Unstructured
	kinds, key := flux.Source()
	for _, kind := range kinds {
		if source, err = getObject(ctx, l.reader(ref.Cluster), kind, key); err == nil {
			break
		} else if problemOf(err, "", nil).reason != v1alpha1.ReasonOwnerNotFound {
			return fmt.Errorf("reading its source: %w", err)
		}
	}
	s.Report, err = flux.Kustomization(source)
	return err
}

func (l looker) readApplication(ctx context.Context, ref v1alpha1.ArgoCDReference, s *sighting) error {
	object, err := l.readOwner(ctx, owner.ApplicationKind(), ref.OwnerReference, s)
	if err == nil {
		ref.Destination = l.key("", v1alpha1.NamePattern(ref.Destination)).Name
		s.Report, err = owner.Application(object, ref, l.target(ref.OwnerReference), l.engine.now())
	}
	return err
}

func (l looker) readStorage(ctx context.Context, earlier release.History, s *sighting) (err error) {
	stored := release.Release{Client: l.cluster.Workload.Client, Namespace: s.Stored.Namespace, Name: s.Stored.Name}
	if s.history, err = stored.History(ctx, earlier, l.engine.helm.Decoder(helm.Caller{Cluster: string(l.cluster.Object.UID)})); err != nil {
		return err
	}
	running, latest := s.history.Running(), s.history.Latest()
	if running == nil {
		return problemf(v1alpha1.ReasonOwnerNotFound, "Helm's storage in the workload cluster has no release %s", stored)
	}
	s.Version, s.Objects, s.Change = running.Content.ChartVersion, running.Content.Objects, fmt.Sprint(running.Number, running.CreatedAt.Unix())
	switch {
	case s.Failed:
	case !latest.Deployed():
		s.Behind, s.Failed = fmt.Sprintf("its revision %d is %s", latest.Number, latest.Status), !latest.Busy()
	case s.Revision != 0 && s.Revision != latest.Number:
		s.Behind = cmp.Or(s.Behind, fmt.Sprintf("it knows revision %d, and Helm's storage has %d", s.Revision, latest.Number))
	}
	return nil
}

func (l looker) readWorkload(ctx context.Context, ref v1alpha1.WorkloadReference, s *sighting) (about string, _ error) {
	key := l.key(ref.Namespace, ref.Name)
	about = text.Ref(ref.Kind, key.Namespace, key.Name)
	s.object = cmp.Or(s.object, about+" in the workload cluster")
	object, err := getObject(ctx, l.cluster.Workload.Client, appsv1.SchemeGroupVersion.WithKind(ref.Kind), key)
	if err != nil {
		return about, err
	}
	report, err := owner.Workload(object, ref.Container)
	s.Version, s.Behind, s.Change, s.Objects = report.Version, cmp.Or(s.Behind, report.Behind), s.Change+report.Change, slices.Concat(report.Objects, s.Objects)
	return about, err
}
