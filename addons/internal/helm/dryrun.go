package helm

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	helmrelease "helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/parallel"
)

const (
	// dryRunsAtOnce is low because each calls the cluster's admission webhooks.
	dryRunsAtOnce = 16
	maxObjections = 100
)

// attempt is one write that a new revision would make.
type attempt struct {
	// stored is nil if the running revision does not have the object.
	stored, wanted *unstructured.Unstructured
	// A hook is made anew whatever exists.
	hook bool
	// write is set for an object of the crds folder, which is sent in a way of its own. Then wanted only names it.
	write func(context.Context) error
}

// dryRun has the API server judge the crds folder, and each object that a new revision adds or changes, as Helm would
// send it. next is nil if there is no new revision. Nothing is stored.
func (s *session) dryRun(ctx context.Context, next *record, trial Trial, crds folder) ([]release.Objection, error) {
	var attempts []attempt
	if next != nil {
		var err error
		if attempts, err = s.attempts(next, trial.Upgrade); err != nil {
			return nil, err
		}
	}
	attempts = append(attempts, s.folderAttempts(crds, trial.CRDs == v1alpha1.CRDsCreateReplace)...)
	c := client.NewDryRunClient(s.release.Client)
	if !s.Lenient {
		c = client.WithFieldValidation(c, metav1.FieldValidationStrict)
	}
	var objections []release.Objection
	for batch := range slices.Chunk(attempts, dryRunsAtOnce) {
		for _, objection := range parallel.Map(batch, func(a attempt) *release.Objection { return s.tryWrite(ctx, c, a) }) {
			if objection != nil {
				objections = append(objections, *objection)
			}
		}
	}
	// Those that say the least are the first to go.
	slices.SortStableFunc(objections, func(a, b release.Objection) int { return cmp.Compare(min(b.Cause, 1), min(a.Cause, 1)) })
	return objections[:min(len(objections), maxObjections)], ctx.Err()
}

func (s *session) folderAttempts(crds folder, replace bool) (attempts []attempt) {
	c := client.NewDryRunClient(s.release.Client)
	for _, crd := range crds.crds {
		named := &unstructured.Unstructured{}
		named.SetGroupVersionKind(crd.metadata().GroupVersionKind())
		named.SetName(crd.name)
		attempts = append(attempts, attempt{wanted: named, write: func(ctx context.Context) error {
			if replace {
				return crd.replace(ctx, c)
			}
			if err := c.Get(ctx, client.ObjectKey{Name: crd.name}, crd.metadata()); !apierrors.IsNotFound(err) {
				return err
			}
			return client.IgnoreAlreadyExists(s.creation(crd).Param("dryRun", metav1.DryRunAll).Do(ctx).Error())
		}})
	}
	for _, object := range crds.others {
		attempts = append(attempts, attempt{wanted: object, write: func(ctx context.Context) error { return s.createIfMissing(ctx, c, object) }})
	}
	return attempts
}

func (s *session) attempts(next *record, upgrade bool) (attempts []attempt, _ error) {
	type identity struct{ group, kind, namespace, name string }
	identify := func(o *unstructured.Unstructured) identity {
		return identity{o.GroupVersionKind().Group, o.GetKind(), cmp.Or(o.GetNamespace(), s.Namespace), o.GetName()}
	}
	stored := map[identity]*unstructured.Unstructured{}
	if running := s.history.Running(); running != nil {
		previous, err := s.load(running)
		if err != nil {
			return nil, err
		}
		// It has just been parsed for its Content.
		objects, _ := parse(previous.Manifest)
		for _, object := range objects {
			stored[identify(object)] = object
		}
	}
	objects, errObjects := parse(next.Manifest)
	for _, wanted := range objects {
		// A revision that failed may have failed at any object.
		if before := stored[identify(wanted)]; !s.history.Running().Deployed() || !equality.Semantic.DeepEqual(before, wanted) {
			attempts = append(attempts, attempt{stored: before, wanted: wanted})
		}
	}
	pre, post := helmrelease.HookPreInstall, helmrelease.HookPostInstall
	if upgrade {
		pre, post = helmrelease.HookPreUpgrade, helmrelease.HookPostUpgrade
	}
	fired := slices.DeleteFunc(slices.Clone(next.Hooks), func(hook *helmrelease.Hook) bool { return !firesOn(hook, pre) && !firesOn(hook, post) })
	hooks, errHooks := parse(hookManifest(fired))
	for _, wanted := range hooks {
		attempts = append(attempts, attempt{wanted: wanted, hook: true})
	}
	return attempts, cmp.Or(errObjects, errHooks)
}

// tryWrite returns nil if the object would be taken. c must be a dry run client.
func (s *session) tryWrite(ctx context.Context, c client.Client, a attempt) *release.Objection {
	wanted := a.wanted.DeepCopy()
	objection := &release.Objection{Object: release.Object{GVK: wanted.GroupVersionKind(), Namespace: cmp.Or(wanted.GetNamespace(), s.Namespace), Name: wanted.GetName()}}
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(wanted.GroupVersionKind())
	namespaced, err := c.IsObjectNamespaced(wanted)
	objection.ClusterWide = err == nil && !namespaced
	if wanted.SetNamespace(""); namespaced {
		wanted.SetNamespace(objection.Object.Namespace)
	}
	if err == nil && !a.hook && a.write == nil && wanted.GetName() != "" {
		s.release.SetOwner(wanted)
		err = c.Get(ctx, client.ObjectKeyFromObject(wanted), live)
		objection.Exists, err = err == nil, client.IgnoreNotFound(err)
	}
	switch foreign := objection.Exists && !s.TakeObjects && !s.release.Owns(live); {
	case err != nil:
	case a.write != nil:
		err = a.write(ctx)
	case !objection.Exists:
		err = client.IgnoreAlreadyExists(c.Create(ctx, wanted))
	case foreign && a.stored == nil:
		objection.Cause, objection.Message = release.Foreign, "it exists, and "+ownerOf(live)
		return objection
	case foreign && release.OwnerOf(live) != "":
		// It is left to the release that has taken it.
	default:
		var patch client.Patch
		if patch, err = helmPatch(cmp.Or(a.stored, wanted), wanted, live); err == nil {
			err = c.Patch(ctx, live, patch)
		}
	}
	if err == nil {
		return nil
	}
	objection.Cause, objection.Message = causeOf(err, a), err.Error()
	return objection
}

// helmPatch is the patch that Helm makes: a three-way merge for Kubernetes' own kinds, and for others a two-way one.
func helmPatch(stored, wanted, live *unstructured.Unstructured) (client.Patch, error) {
	from, errFrom := stored.MarshalJSON()
	to, errTo := wanted.MarshalJSON()
	current, errCurrent := live.MarshalJSON()
	if err := errors.Join(errFrom, errTo, errCurrent); err != nil {
		return nil, err
	}
	typed, err := scheme.Scheme.New(wanted.GroupVersionKind())
	if err != nil || release.IsCRD(wanted.GroupVersionKind()) {
		data, err := jsonpatch.CreateMergePatch(from, to)
		return client.RawPatch(types.MergePatchType, data), err
	}
	rules, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil, err
	}
	data, err := strategicpatch.CreateThreeWayMergePatch(from, to, current, rules, true)
	return client.RawPatch(types.StrategicMergePatchType, data), err
}

func causeOf(err error, a attempt) release.ObjectionCause {
	message := err.Error()
	says := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(message, part) })
	}
	switch {
	case meta.IsNoMatchError(err) && !a.hook:
		return release.Unserved
	// A Pod is forbidden for want of a ServiceAccount that the same revision may make.
	case says("does not support dry run"), apierrors.IsForbidden(err) && a.wanted.GetKind() == "Pod":
		return release.Unanswered
	case apierrors.IsForbidden(err), says("denied the request", "denied request"):
		return release.Denied
	case !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !apierrors.IsRequestEntityTooLargeError(err):
		return release.Unanswered
	case release.IsCRD(a.wanted.GroupVersionKind()) && says("status.storedVersions"):
		return release.StoredVersion
	// A later Kubernetes has more CEL functions.
	case release.IsCRD(a.wanted.GroupVersionKind()) && says("undeclared reference"):
		return release.TooNew
	case says("unknown field") && hasOnlyKnownFields(a.wanted), apierrors.HasStatusCause(err, metav1.CauseTypeFieldValueNotSupported):
		return release.TooNew
	default:
		return release.Invalid
	}
}

// hasOnlyKnownFields goes by the Kubernetes libraries that are linked in.
func hasOnlyKnownFields(object *unstructured.Unstructured) bool {
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	return err == nil && runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true) == nil
}
